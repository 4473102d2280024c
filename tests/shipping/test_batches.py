import gzip

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import prepwise
from prepwise.data.files import delimited
from prepwise.data.files.batches import read_batches, read_table_bounded
from prepwise.data.files.type_inference import to_frame
from prepwise.errors import DataError

ROWS = [(f"{index:04}", f"name {index % 7}", index % 13 + 0.5) for index in range(700)]


def format_rows(row_format, header):
    return header + "".join(row_format.format(*row) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (format_rows("{},{},{}", "key,name,size\n"), {}),
        (format_rows("{},{},{}", ""), {"header": False}),
        (format_rows("{}|{}|{}", "sep=|\nkey|name|size\n"), {}),
        (format_rows("{}\t{}\t{}", "key\tname\tsize\n"), {"separator": r"\t"}),
        (format_rows('{}   "{}"  {}', "key name size\n"), {}),
        (format_rows('"{}","{}",{}', '"name","size"\n'), {}),
        (
            format_rows('{}; "{}\nand more" ;{}', "Größen\n\nkey;name;size\n") + "\nSource: ours\n",
            {"encoding": "cp1252"},
        ),
    ],
    ids=["plain", "no header", "declared", "tabs", "aligned", "row names", "title and footer"],
)
def test_read_batches_matches_read_table(text, options, monkeypatch, tmp_path):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 3000)
    (path := tmp_path / "table.txt").write_text(text, encoding=options.get("encoding", "utf-8"))
    with read_batches(path, **options) as batches:
        tables = list(batches.tables)
    expected = prepwise.read_table(path, **options)
    assert (len(tables) > 1, batches.notes) == (True, expected.attrs.get("notes", []))
    pd.testing.assert_frame_equal(to_frame(pa.concat_tables(tables).columns, batches.names), expected)


def test_parquet_directory_unifies_schemas(tmp_path):
    pq.write_table(pa.table({"size": pa.array([1], pa.int32())}), tmp_path / "part.2.parquet")
    pq.write_table(pa.table({"size": [2.5], "name": ["late"]}), tmp_path / "part.10.parquet")
    (tmp_path / "_SUCCESS").touch()
    table = read_table_bounded(tmp_path)
    assert (table["size"].tolist(), table["name"].isna().tolist()) == ([1, 2.5], [True, False])


@pytest.mark.parametrize(
    ("corrupt_directory", "cause"),
    [
        (
            lambda directory: pq.write_table(pa.table({"size": ["big"]}), directory / "b.parquet"),
            "incompatible column types",
        ),
        (lambda directory: (directory / "b.parquet").write_bytes(b"PAR1\x15 truncated"), "corrupt"),
        (lambda directory: (directory / "_delta_log").mkdir(), "Delta table"),
    ],
)
def test_invalid_parquet_directory_raises_error(corrupt_directory, cause, tmp_path):
    pq.write_table(pa.table({"size": [1]}), tmp_path / "a.parquet")
    corrupt_directory(tmp_path)
    with pytest.raises(DataError, match=cause):
        read_table_bounded(tmp_path)


@pytest.mark.parametrize("empty_row", [",", " , ", '"",""', ",,"])
@pytest.mark.parametrize("first_field", ["bolt", '5" pipe'])
def test_read_batches_preserves_empty_rows_and_skips_blank_lines(first_field, empty_row, tmp_path):
    (path := tmp_path / "parts.csv").write_text(f"part,count\n{first_field},1\n{empty_row}\n\nnut,2\n{empty_row}\n")
    with read_batches(path) as batches:
        assert pa.concat_tables(batches.tables)["count"].to_pylist() == ["1", None, "2"]


def test_compressed_parquet_is_read_in_batches(tmp_path):
    table = pd.DataFrame({"n": range(70_000), "word": "same"})
    (path := tmp_path / "table.gz").write_bytes(gzip.compress(table.to_parquet()))
    with read_batches(path) as batches:
        tables = list(batches.iter_decoded_tables())
    assert len(tables) > 1
    pd.testing.assert_frame_equal(pa.concat_tables(tables).to_pandas(), table)
