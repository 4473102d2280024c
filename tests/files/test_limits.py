import gzip
import json
import tracemalloc

import pandas as pd
import pytest

from prepwise.core import limits
from prepwise.data.files.delimited import BLOCK_SIZE
from prepwise.errors import DataError, LimitError

WIDE = pd.DataFrame([range(10, 50)] * 3).add_prefix("c")


@pytest.fixture
def measure_error_memory(read_content):
    """Return a function that expects reading to raise an error, and returns the peak Python memory in bytes."""

    def measure_peak(content, error, message):
        tracemalloc.start()
        try:
            with pytest.raises(error, match=message):
                read_content(content)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    return measure_peak


@pytest.mark.parametrize(
    "content",
    [WIDE.to_csv(), WIDE.to_csv(quoting=1), WIDE.to_string(), WIDE.to_parquet(), WIDE.to_json(orient="records")],
    ids=["csv", "quoted", "aligned", "parquet", "json"],
)
def test_read_table_enforces_column_limit(read_content, monkeypatch, content):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 30)
    with pytest.raises(LimitError, match=r"cannot read .* at least (31|4[01]) columns, past the limit of 30"):
        read_content(content)


@pytest.mark.parametrize(
    ("start", "repeated_text", "error", "message"),
    [
        ("", "x", LimitError, "a line is past"),
        ("a,b\n" + "1,2\n" * 200, "x", LimitError, "a line is past"),
        ('{"a": 1}\n' * 200, "x", LimitError, "a line is past"),
        ('a,b\n1,"2\n', "x" * 99 + "\n", DataError, "line 2 opens a quote"),
    ],
    ids=["first line", "later line", "json", "open quote"],
)
def test_unterminated_line_or_quote_fails_in_bounded_memory(
    measure_error_memory, monkeypatch, start, repeated_text, error, message
):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 100_000)
    compressed = gzip.compress((start + repeated_text * (20_000_000 // len(repeated_text))).encode(), 1)
    assert measure_error_memory(compressed, error, message) < BLOCK_SIZE + 2_000_000


def test_json_array_is_exempt_from_line_limit(read_content, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 100)
    pd.testing.assert_frame_equal(read_content(WIDE.to_json(orient="records")), WIDE)


@pytest.mark.parametrize(
    "content",
    [
        "".join(json.dumps({f"key {index}": 1}) + "\n" for index in range(2000)),
        json.dumps([{f"outer {index % 50}": {f"inner {index}": 1}} for index in range(2000)]),
        "@relation r\n"
        + "".join(f"@attribute a{index} numeric\n" for index in range(2000))
        + "@data\n"
        + "{0 1}\n" * 2000,
    ],
    ids=["json lines", "nested", "arff"],
)
def test_sparse_file_is_not_expanded_past_dense_limit(measure_error_memory, monkeypatch, content):
    monkeypatch.setattr(limits, "MAX_DENSE_VALUES", 1_000_000)
    assert measure_error_memory(content, LimitError, "past the limit of 1,000,000 values") < 4_000_000


def test_large_parquet_footer_is_not_parsed(read_content, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PARQUET_FOOTER_BYTES", 1000)
    with pytest.raises(LimitError, match=r"footer has [\d,]+ bytes, past the limit of 1,000"):
        read_content(WIDE.to_parquet())


def test_deeply_nested_json_raises_error(read_content):
    with pytest.raises(DataError, match="nested too deeply"):
        read_content(('{"a":' * 700 + "1" + "}" * 700 + "\n") * 2)
