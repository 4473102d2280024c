"""The Arrow fast paths must match the Python parsers, or return None."""

import json

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prepwise.data.files import jsonlines
from prepwise.data.files.blocks import decode_lines, parse_block
from prepwise.data.files.tokenizer import MAX_QUOTED_FIELD_LENGTH, iter_records
from prepwise.errors import DataError

QUOTED_CONTENT = st.lists(st.sampled_from(["a", "1", ",", ", ", "\n", '""', "\\", "é"]), max_size=5).map("".join)
FIELDS = st.one_of(st.text("a1 ", max_size=2), QUOTED_CONTENT.map('"{}"'.format), st.text('a," \\\n', max_size=3))


def parse_text(text, field_count, excluded_row_count=0):
    return parse_block(pa.py_buffer(text.encode()), ",", field_count, excluded_row_count)


def strip_fields(rows):
    return [(line, [field.strip(" ") for field in fields]) for line, fields in rows]


@settings(max_examples=500)
@given(st.lists(st.tuples(FIELDS, FIELDS), min_size=1, max_size=4), st.integers(0, 1))
def test_parse_block_matches_tokenizer(rows, excluded_row_count):
    text = "".join(",".join(row) + "\n" for row in rows)
    if parsed := parse_text(text, 2, excluded_row_count):
        fields = zip(*(column.fill_null("").to_pylist() for column in parsed.columns), strict=True)
        arrow_rows = [[] if is_blank else list(row) for row, is_blank in zip(fields, parsed.is_blank_line, strict=True)]
        consumed_lines = decode_lines(text.encode()[: parsed.byte_count])
        assert strip_fields(zip(parsed.row_start_lines[:-1], arrow_rows, strict=True)) == strip_fields(
            iter_records(consumed_lines, ",", 0)
        )
        assert parsed.row_start_lines[-1] == len(consumed_lines)


def test_parse_block_accepts_multiline_fields_and_defers_unterminated_field():
    parsed = parse_text('1,"a\nb"\n\n2,"c ""d"""\n3,"e\n', 2)
    assert parsed.columns[1].to_pylist() == ["a\nb", None, 'c "d"']
    assert (parsed.row_start_lines.tolist(), parsed.is_blank_line.tolist()) == ([0, 2, 3, 4], [False, True, False])


@pytest.mark.parametrize(
    "field", ["a\n2,b\n3,c", "a" * MAX_QUOTED_FIELD_LENGTH + "\nb"], ids=["complete rows", "too long"]
)
def test_read_table_rejects_unbalanced_quotes_after_head(read_content, field):
    with pytest.raises(DataError, match="line 402 opens a quote"):
        read_content("n,word\n" + '1,"x\ny"\n' * 200 + f'1,"{field}"\n')


SCALARS = [
    st.integers(-5, 5),
    st.floats(),
    st.integers(),
    st.booleans(),
    st.sampled_from(["a", "7", "2024-01-31", ""]),
]
VALUE_STRATEGIES = [
    *SCALARS,
    st.lists(st.integers(), max_size=1),
    st.dictionaries(st.sampled_from("xy"), st.integers(0, 9)),
]


@pytest.mark.slow
@settings(max_examples=200)
@given(st.data())
def test_json_lines_match_json_array(read_content, data):
    strategies = data.draw(st.lists(st.sampled_from(VALUE_STRATEGIES), min_size=2, max_size=2))
    regular_objects = st.fixed_dictionaries(
        {"n": st.integers(0, 9)}, optional={"a": strategies[0], "b": strategies[1] | st.none()}
    )
    irregular_objects = st.dictionaries(st.sampled_from("abc"), st.one_of(VALUE_STRATEGIES), max_size=1)
    objects = data.draw(st.lists(regular_objects, min_size=4, max_size=8)) + data.draw(
        st.lists(irregular_objects, max_size=1)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonlines, "_SCHEMA_SAMPLE_LINES", 3)
        lines = read_content("\n".join(map(json.dumps, objects)))
    pd.testing.assert_frame_equal(lines, read_content(json.dumps(objects)), check_exact=True)


@pytest.mark.parametrize("line", ['{"x": Inf}', '{"x": -NaN}', "null", '{"x": 1.5}{"x": 2.5}', '{"x":\n1.5}'])
def test_read_table_rejects_invalid_json_that_arrow_accepts(read_content, line):
    with pytest.raises(DataError, match="line 1501"):
        read_content('{"x": 0.5}\n' * 1500 + line)


def test_parse_block_rejects_block_of_blank_lines():
    row = "1," * 39 + "1\n"
    assert parse_text(row + "\n" + row, 40)
    assert parse_text(row + "\n" * 1000, 40) is None
