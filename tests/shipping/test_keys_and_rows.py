"""`prepwise predict` copies keys unchanged and gives each row a prediction, in every file format."""

import csv
import io
import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import prepwise
from prepwise.data.files.batches import read_batches
from prepwise.errors import DataError

rng = np.random.default_rng(0)
X = pd.DataFrame({"size": rng.normal(size=60).round(2), "kind": rng.choice(list("abc"), 60)})
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.fixture(scope="module")
def fitted():
    return prepwise.AdvisedRegressor("linear").fit(X, X["size"] + (X["kind"] == "a") + rng.normal(size=60))


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    prepwise.save(fitted, path := tmp_path_factory.mktemp("saved") / "model.prepwise")
    return path


@pytest.fixture
def predict_column(cli, saved):
    """Return a function that runs `prepwise predict`, and returns the first column of the output as strings."""

    def run_predict(path, *arguments):
        code, out, err = cli("predict", saved, path, *arguments)
        assert code == 0, err
        return [row[0] for row in csv.reader(io.StringIO(out))][1:]

    return run_predict


@pytest.mark.parametrize("file_format", WRITERS)
@pytest.mark.parametrize("keys", [["+4412", "2e3", "1.50", "NA"], [" a", "b ", 'c"d', "007"]])
def test_string_keys_are_unchanged(predict_column, file_format, keys, tmp_path):
    WRITERS[file_format](X[:4].assign(key=keys), path := tmp_path / f"rows.{file_format}")
    assert predict_column(path, "--keep", "key") == keys


def test_padding_of_padded_file_is_not_part_of_key(predict_column, tmp_path):
    (path := tmp_path / "rows.csv").write_text("size, kind, key\n1, a, 007\n2, b, 008\n")
    assert predict_column(path, "--keep", "key") == ["007", "008"]


@pytest.mark.parametrize("keys", [["00501", "01234", "1234"], ["a b", "b/c", "c=d"], ["2", "10", "11"]])
def test_partition_keys_are_unchanged(predict_column, keys, tmp_path):
    X[:3].assign(key=keys).to_parquet(path := tmp_path / "rows", partition_cols=["key"])
    assert predict_column(path, "--keep", "key") == keys


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (pa.array([Decimal("123456789012345678.10"), None]), ["123456789012345678.10", ""]),
        (pa.array([2**53 + 1, None]), [str(2**53 + 1), ""]),
        (pa.array([123456789012.0, 0.5]), ["123456789012", "0.5"]),
        (pa.array([b"\xff\x00", b"=a"]), ["ff00", "'=a"]),
        (pa.array([[1, 2], None]), ["[1, 2]", ""]),
    ],
    ids=["decimal", "integer", "float", "binary", "list"],
)
def test_parquet_keys_keep_value_and_type(cli, predict_column, saved, keys, expected, tmp_path):
    pq.write_table(pa.table({"size": [1, 2], "kind": ["a", "b"], "key": keys}), path := tmp_path / "rows.parquet")
    assert predict_column(path, "--keep", "key") == expected
    cli("predict", saved, path, "--keep", "key", "-o", tmp_path / "scored.parquet")
    assert pq.read_table(tmp_path / "scored.parquet")["key"].equals(pq.read_table(path)["key"])


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([123456789012, None, 7], ["123456789012", "", "7"]),
        ([1.234, "A", 7], ["1.234", "A", "7"]),
        ([date(2024, 1, 31)] * 3, ["2024-01-31"] * 3),
    ],
)
def test_typed_workbook_keys_are_unchanged(predict_column, keys, expected, tmp_path):
    X[:3].assign(key=keys).to_excel(path := tmp_path / "rows.xlsx", index=False)
    assert predict_column(path, "--keep", "key") == expected


def test_arff_keys_are_unchanged(predict_column, tmp_path):
    attributes = ["size real", "kind {a,b}", "key integer", "day date 'dd/MM/yyyy'"]
    header = "@relation r\n" + "".join(f"@attribute {attribute}\n" for attribute in attributes)
    (path := tmp_path / "rows.arff").write_text(f"{header}@data\n1,a,{2**53 + 1},01/02/2024\n?,?,?,?\n")
    assert predict_column(path, "--keep", "key") == [str(2**53 + 1), ""]
    assert predict_column(path, "--keep", "day") == ["01/02/2024", ""]


def test_json_keys_of_mixed_types_are_unchanged(predict_column, tmp_path):
    rows = [{"size": 1, "kind": "a", "key": key} for key in (1.234, "1.2340", 2**70)]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert predict_column(path, "--keep", "key") == ["1.234", "1.2340", str(2**70)]


@pytest.mark.parametrize("file_format", WRITERS)
def test_empty_rows_and_upper_case_header_give_same_predictions(fitted, predict_column, file_format, tmp_path):
    rows = pd.DataFrame({"size": [None, 1, None, None, 2], "kind": [None, "a", None, None, "b"], "unused": None})
    WRITERS[file_format](rows.rename(columns=str.upper), path := tmp_path / f"rows.{file_format}")
    np.testing.assert_allclose(list(map(float, predict_column(path))), fitted.predict(rows))


@pytest.mark.parametrize(
    ("text", "expected"),
    [('size\n1\n\n""\n2\n', ["1", None, None, "2"]), ("size\n\n1\n\n2\n\n", ["1", "2"])],
    ids=["missing values", "double-spaced"],
)
def test_blank_line_in_single_column_is_missing_value(text, expected, tmp_path):
    (path := tmp_path / "rows.csv").write_text(text)
    with read_batches(path) as batches:
        assert pa.concat_tables(batches.tables)["size"].to_pylist() == expected


def test_leading_empty_row_without_header_is_preserved(tmp_path):
    (path := tmp_path / "rows.csv").write_text(",\n1,2\n3,4\n")
    with read_batches(path, header=False) as batches:
        assert pa.concat_tables(batches.tables)["0"].to_pylist() == [None, "1", "3"]


def test_skipped_rows_are_reported(cli, saved, tmp_path):
    (path := tmp_path / "rows.csv").write_text("size,kind\n1,a\nsize,kind\n2,b\n,\n")
    err = cli("predict", saved, path)[2]
    assert "skipped 1 repetition of the header\nskipped 1 empty row, below the table" in err


def test_frame_columns_match_in_another_letter_case(cli, fitted, saved, tmp_path):
    renamed = X.rename(columns=str.title)
    np.testing.assert_array_equal(fitted.predict(renamed), fitted.predict(X))
    np.testing.assert_array_equal(fitted.predict(X.assign(SIZE=0)), fitted.predict(X))
    with pytest.raises(DataError, match=r"lacks the column\(s\) 'size'"):
        fitted.predict(renamed.assign(SIZE=0))
    renamed.assign(unused=1).to_parquet(path := tmp_path / "rows.parquet")
    assert cli("drift", saved, path)[0] == 0


def test_other_training_column_does_not_replace_missing_column():
    training = X.assign(SIZE=rng.normal(size=60))
    fitted = prepwise.AdvisedRegressor("linear", exclude=["SIZE"]).fit(training, X["size"] + rng.normal(size=60))
    with pytest.raises(DataError, match=r"lacks the column\(s\) 'size'"):
        fitted.predict(training.drop(columns="size"))
