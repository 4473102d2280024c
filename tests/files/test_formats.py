import io
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from prepwise.data.files import read_table
from prepwise.data.missing_tokens import READER_MISSING_TOKENS
from prepwise.errors import DataError, UsageError

SHEET = [
    ["zip", "at", "mass", "n"],
    ["01234", date(2024, 1, 31), 1.234, 3],
    ["20500", datetime(2024, 2, 1, 9), None, "4"],
]
SHEET_VALUES = {
    "zip": ["01234", "20500"],
    "at": [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01 09:00")],
    "mass": [1.234, None],
    "n": [3, 4],
}


def build_workbook(merge=None, **sheets):
    excel_file = openpyxl.Workbook()
    excel_file.remove(excel_file.active)
    for name, rows in sheets.items():
        sheet = excel_file.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    buffer = io.BytesIO()
    excel_file.save(buffer)
    return buffer.getvalue()


def to_parquet_bytes(table, **options):
    buffer = io.BytesIO()
    pq.write_table(table, buffer, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": SHEET},
        {"data": [[], *([None, *row] for row in SHEET)]},
        {"data": [["Deliveries"], ["Printed", date(2024, 3, 1)], [], *SHEET, [], ["Total", None, 1.234, 7]]},
        {"about": [["Read me"], ["Made by hand"]], "data": SHEET, "empty": []},
    ],
)
def test_read_table_locates_table_in_workbook(read_content, to_columns, sheets):
    assert to_columns(read_content(build_workbook(**sheets))) == SHEET_VALUES


def test_workbook_with_several_tables_requires_sheet(read_content, to_columns):
    content = build_workbook(first=[["a", "b"], [1, 2], [3, 4]], second=SHEET)
    with pytest.raises(DataError, match=r"\('first', 'second'\); pass --sheet"):
        read_content(content)
    for sheet in ("second", 1, "1"):
        assert to_columns(read_content(content, sheet=sheet)) == SHEET_VALUES
    with pytest.raises(UsageError, match="did you mean 'second'"):
        read_content(content, sheet="Secnd")


def test_merged_cell_fills_all_its_rows(read_content):
    content = build_workbook("A2:A3", data=[["city", "n"], ["Oslo", 1], [None, 2], [None, 3]])
    assert read_content(content)["city"].fillna("").tolist() == ["Oslo", "Oslo", ""]


def test_excel_number_is_not_reparsed_with_decimal_comma(read_content):
    assert read_content(build_workbook(data=[["a", "b"], ["1,5", 1.234]]))["b"].tolist() == [1.234]


@pytest.mark.parametrize(
    "content", [build_workbook(data=SHEET), to_parquet_bytes(pa.table({"a": range(99)}))], ids=["xlsx", "parquet"]
)
def test_truncated_binary_file_raises_error(read_content, content):
    with pytest.raises(DataError, match="corrupt"):
        read_content(content[: len(content) // 2])


def test_parquet_preserves_types_and_named_index(read_content):
    frame = pd.DataFrame(
        {"code": ["1", "2"], "size": pd.Categorical(["s", "l"], ["s", "l"], ordered=True), "id": [7, 8]}
    )
    pd.testing.assert_frame_equal(read_content(frame.set_index("id").to_parquet()), frame)
    pd.testing.assert_frame_equal(read_content(frame.set_axis([5, 5]).to_parquet()), frame)


def test_parquet_converts_types_unsupported_by_pandas(read_content, to_columns):
    table = pa.table(
        {"cost": [Decimal("1.10"), None], "id": [2**53 + 1, None], "at": [{"x": 1}, {"x": 2}], "tags": [["a"], None]}
    )
    expected = {"cost": [1.1, None], "id": [str(2**53 + 1), None], "at.x": [1, 2], "tags": ['["a"]', None]}
    assert to_columns(read_content(to_parquet_bytes(table))) == expected


def test_int96_timestamps_do_not_overflow(read_content):
    table = pa.table({"end": pa.array([datetime(9999, 12, 31), datetime(1500, 1, 1)], pa.timestamp("us"))})
    content = to_parquet_bytes(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_content(content)["end"].dt.year.tolist() == [9999, 1500]


def test_parquet_drops_unnamed_dask_index(read_content):
    assert list(
        read_content(pd.DataFrame({"a": [1, 2]}).rename_axis("__null_dask_index__").to_parquet(index=True))
    ) == ["a"]


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="older Arrow cannot write string views")
def test_string_views_can_be_sampled(read_content):
    frame = read_content(to_parquet_bytes(pa.table({"a": pa.array(["x", None] * 50, pa.string_view())})), sample=30)
    assert (len(frame), set(frame["a"].dropna())) == (30, {"x"})


@pytest.mark.parametrize("preamble", ["// exported in July", "# a, b", "Orders in July"])
def test_lines_above_json_are_skipped(read_content, preamble):
    frame = read_content(preamble + '\n{"n": 1}\n{"n": 2}\n')
    assert frame["n"].tolist() == [1, 2]
    assert frame.attrs["notes"] == [f"skipped line 1 ({preamble!r}), above the table"]


JSON_ROWS = ['{"n": 1, "x": 0.5, "zip": "012", "at": {"a": 1}}', '{"n": 2, "x": "tbd", "tags": ["é"], "zip": null}']


@pytest.mark.parametrize("text", ["\ufeff" + "\r\n\r\n".join(JSON_ROWS), "[\n" + ",\n".join(JSON_ROWS) + "\n]"])
def test_read_table_parses_json_lines_and_arrays(read_content, to_columns, text):
    expected = {"n": [1, 2], "x": ["0.5", "tbd"], "zip": ["012", None], "at.a": [1, None], "tags": [None, '["é"]']}
    assert to_columns(read_content(text)) == expected


@pytest.mark.parametrize(
    ("line", "message"), [('{"n": ', "line 3, column 6 is not valid JSON"), ("[1]", "line 3 is not")]
)
def test_invalid_json_error_names_line(read_content, line, message):
    with pytest.raises(DataError, match=message):
        read_content(f'{{"n": 1}}\n\n{line}\n')


@pytest.mark.parametrize("text", ['{"a": {"0": 1, "1": 2}}', '{"rows": [{"a": 1}]}', "[1, 2]\n[3, 4]\n"])
def test_json_without_row_objects_raises_error(read_content, text):
    with pytest.raises(DataError, match="object"):
        read_content(text)


ARFF = """% A comment
@RELATION\tvisits
@attribute 'the grade' {1, 2, 3}
@attribute n\tINTEGER
@attribute at date "yyyy-MM-dd"
@attribute note string
@data
3, 1.5, 2024-01-31, 'it\\'s, well'
?, ?, ?, ?
{1 4, 2 2024-02-01, 3 "x"}
"""


@pytest.mark.parametrize(
    ("pattern", "field", "expected_timestamp"),
    [('"dd/MM/yyyy"', "01/02/2020", "2020-02-01"), ("\"yyyy.dd.MM'T'HH:mm\"", "2020.01.02T09:30", "2020-02-01 09:30")],
)
def test_arff_date_uses_declared_pattern(read_content, pattern, field, expected_timestamp):
    frame = read_content(f"@relation r\n@attribute d date {pattern}\n@data\n{field}\n")
    assert pd.Timestamp(frame["d"][0]) == pd.Timestamp(expected_timestamp)


def test_arff_accepts_tabs_weights_and_indented_comment(read_content, to_columns):
    frame = read_content(
        "  % about\n@relation r\n@attribute n real\n@attribute s string\n@data\n1\t'a\tb'\n2,c,{5}\n{1 d}, {2}\n"
    )
    assert to_columns(frame) == {"n": [1, 2, 0], "s": ["a\tb", "c", "d"]}
    assert frame.attrs["notes"] == ["ignored the instance weights of 2 rows"]


def test_arff_preserves_declared_types(read_content, to_columns):
    frame = read_content(ARFF)
    assert list(frame["the grade"].cat.categories) == ["1", "2", "3"]
    assert to_columns(frame) == {
        "the grade": ["3", None, "1"],
        "n": [1.5, None, 4],
        "at": ["2024-01-31", None, "2024-02-01"],
        "note": ["it's, well", None, "x"],
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [("4,1,?,x", "does not declare"), ("1,5%,?,x", "text in a numeric"), ("1,2", "one value for each")],
)
def test_invalid_arff_error_names_line(read_content, row, message):
    with pytest.raises(DataError, match=f"line 11 .*{message}"):
        read_content(ARFF + row + "\n1,1,?,x\n")


@pytest.mark.parametrize(
    ("name", "shape", "column", "first_value"),
    [
        ("adult.data", (300, 15), "14", "<=50K"),
        ("auto-mpg.data", (398, 9), "8", "chevrolet chevelle malibu"),
        ("bank.csv", (299, 17), "balance", 1787),
        ("breast-cancer.arff", (286, 10), "deg-malig", "3"),
        ("crx.data", (690, 16), "13", "00202"),
        ("imports-85.data", (205, 26), "25", 13495),
        ("labor.arff", (57, 17), "working-hours", 40),
        ("processed.cleveland.data", (303, 14), "9", 2.3),
        ("winequality-red.csv", (299, 12), "fixed acidity", 7.4),
    ],
)
def test_read_table_parses_published_files(corpus, name, shape, column, first_value):
    frame = read_table(corpus / "raw" / name, header=not name.endswith(".data"))
    assert (frame.shape, frame[column][0], frame.attrs) == (shape, first_value, {})


@pytest.mark.slow
def test_corpus_values_match_pandas_read_csv(corpus):
    paths = sorted(corpus.glob("*/*.csv.gz"))
    assert paths
    for path in paths:
        actual, reference = read_table(path), pd.read_csv(path, dtype=str, keep_default_na=False)
        assert (list(actual), len(actual)) == ([name.strip() for name in reference], len(reference)), path
        for (name, column), (_, text) in zip(actual.items(), reference.items(), strict=True):
            text = text.str.strip().str.replace(r"\r\n?", "\n", regex=True)  # line ends are normalized in fields too
            is_missing = text.str.lower().isin(READER_MISSING_TOKENS if column.dtype.kind == "f" else [""])
            expected = text.mask(is_missing).astype(column.dtype)
            assert column.equals(expected), (path, name)
