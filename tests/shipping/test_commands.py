import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import prepwise
from examples.customers import customers
from prepwise.data.files import delimited

TABLE = customers(300)
X, Y = TABLE.drop(columns="churned"), TABLE["churned"]


@pytest.fixture(scope="module")
def fitted():
    return prepwise.AdvisedClassifier("linear").fit(X, Y)


@pytest.fixture
def saved(fitted, tmp_path):
    prepwise.save(fitted, path := tmp_path / "churn.prepwise")
    return path


@pytest.fixture
def file(tmp_path):
    TABLE.to_csv(path := tmp_path / "customers.csv", index=False)
    return path


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 4000)


def run_predict(cli, *arguments, **read_options):
    code, out, err = cli("predict", *arguments)
    assert code == 0, err
    return pd.read_csv(io.StringIO(out), **read_options)


def test_fit_validates_then_saves_fit_on_all_rows(cli, file, fitted, tmp_path):
    code, out, _ = cli("fit", file, "-t", "churned", "-m", "linear", "-o", tmp_path / "saved")
    loaded = prepwise.load(tmp_path / "saved")
    auc = loaded.notes_["validation"]["scores"]["auc"]
    assert (code, loaded.notes_["target"]) == (0, "churned")
    assert all(0.65 < auc[name] < 0.9 and f"{auc[name]:.4g}" in out for name in ("advice", "plain"))
    np.testing.assert_allclose(loaded.predict_proba(X), fitted.predict_proba(X))


def test_fit_splits_by_groups(cli, tmp_path):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"who": range(60), "a": rng.normal(size=60), "y": rng.integers(2, size=60)})
    visits = people.loc[people.index.repeat(5)].assign(a=lambda rows: rows["a"] + rng.normal(size=300) / 1e4)
    visits.to_csv(file := tmp_path / "visits.csv", index=False)
    command = "fit", file, "-t", "y", "-m", "tree", "-o", tmp_path / "saved", "--groups", "who", "--format", "json"
    assert json.loads(cli(*command)[1])["validation"]["scores"]["auc"]["advice"] < 0.7


def test_fit_regressor_skips_rows_without_target(cli, file, tmp_path):
    code, _, err = cli("fit", file, "-t", "income", "-m", "linear", "-o", tmp_path / "saved", "--no-validate")
    assert (code, f"Left out {X['income'].isna().sum()} rows" in err) == (0, True)
    actual = run_predict(cli, tmp_path / "saved", file)
    assert list(actual.columns) == ["prediction"]
    np.testing.assert_allclose(actual["prediction"], prepwise.load(tmp_path / "saved").predict(TABLE))


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.parametrize("target", ["plan", "age"])
def test_boosting_libraries(cli, file, library, target, tmp_path):
    pytest.importorskip(library)
    assert cli("fit", file, "-t", target, "-m", library, "-o", tmp_path / "saved", "--no-validate")[0] == 0
    actual = run_predict(cli, tmp_path / "saved", file)["prediction"]
    assert "column.drift_importance" in prepwise.drift(prepwise.load(tmp_path / "saved"), TABLE).columns[0].facts
    expected = np.ravel(prepwise.load(tmp_path / "saved").predict(TABLE))
    if target == "age":
        np.testing.assert_allclose(actual, expected, rtol=1e-6)
    else:
        assert (actual.tolist(), (actual == TABLE[target]).mean() > 0.8) == (expected.tolist(), True)


def test_predict_keeps_order_and_keys_over_many_batches(cli, fitted, saved, small_blocks, tmp_path):
    new = customers(3000, seed=1).assign(key=[f"{index:06}" for index in range(3000)])
    (file := tmp_path / "new.csv.gz").write_bytes(gzip.compress(new.to_csv(index=False).encode()))
    actual = run_predict(cli, saved, file, "--keep", "key", dtype={"key": str})
    assert list(actual.columns) == ["key", "prediction", "probability_no", "probability_yes"]
    assert (actual["key"].tolist(), actual["prediction"].tolist()) == (
        new["key"].tolist(),
        fitted.predict(new).tolist(),
    )
    np.testing.assert_allclose(actual.iloc[:, 2:], fitted.predict_proba(new))


@pytest.mark.parametrize("file_format", ["parquet", "directory", "jsonl", "xlsx", "tsv"])
def test_predict_reads_every_format(cli, fitted, saved, file_format, tmp_path):
    path = tmp_path / f"new.{file_format}"
    {
        "parquet": lambda: X.set_index("customer_id").to_parquet(path, row_group_size=70),
        "directory": lambda: X.to_parquet(path, partition_cols=["plan"]),
        "jsonl": lambda: X.to_json(path, orient="records", lines=True, date_format="iso"),
        "xlsx": lambda: X.to_excel(path, index=False),
        "tsv": lambda: X.to_csv(path, sep="\t", index=False),
    }[file_format]()
    assert cli("predict", saved, path, "--keep", "customer_id", "-o", tmp_path / "out.parquet")[0] == 0
    actual = pd.read_parquet(tmp_path / "out.parquet").astype({"customer_id": int}).sort_values("customer_id")
    np.testing.assert_allclose(actual.iloc[:, 2:], fitted.predict_proba(X))


def test_prediction_does_not_depend_on_other_rows(cli, tmp_path):
    rows = [
        (
            "01100" if index % 2 else "A1100",
            ["0.50", "1.50", "2.50", "NA"][index % 4],
            f"{index % 7},{index % 10}00",
            index % 4 == 1,
        )
        for index in range(120)
    ]
    table = pd.DataFrame([*rows, ("A1100", "0.50", "1,5", False)], columns=["zip", "dose", "price", "y"])
    table.to_csv(full_file := tmp_path / "whole.csv", index=False)
    table[1:4:2].to_csv(small_file := tmp_path / "few.csv", index=False)
    cli(
        "fit", full_file, "-t", "y", "-m", "linear", "-o", tmp_path / "saved", "--role", "dose=nominal", "--no-validate"
    )
    expected = prepwise.load(tmp_path / "saved").predict_proba(prepwise.read_table(full_file))
    np.testing.assert_allclose(run_predict(cli, tmp_path / "saved", full_file).iloc[:, 1:], expected)
    np.testing.assert_allclose(run_predict(cli, tmp_path / "saved", small_file).iloc[:, 1:], expected[1:4:2])


def test_predict_keeps_all_missing_row_and_skips_blank_line(cli, fitted, saved, small_blocks, tmp_path):
    new = X.mask(pd.Series(X.index % 50 == 0), axis=0)
    lines = new.to_csv(index=False).splitlines()
    (file := tmp_path / "new.csv").write_text("\n".join([*lines[:20], "", *lines[20:], ",,,,,,,,", ""]))
    np.testing.assert_allclose(run_predict(cli, saved, file).iloc[:, 1:], fitted.predict_proba(new))


def test_predict_warns_once_per_column(cli, saved, small_blocks, tmp_path):
    customers(1000).assign(plan="gold").to_csv(file := tmp_path / "new.csv", index=False)
    err = cli("predict", saved, file)[2]
    assert (err.count("column 'plan'"), "more warnings" in err, "Predicted 1,000 rows" in err) == (1, True, True)


def test_predict_uses_model_threshold(cli, file, tmp_path):
    fitted = prepwise.AdvisedClassifier(FixedThresholdClassifier(LogisticRegression(), threshold=0.1)).fit(X, Y)
    prepwise.save(fitted, tmp_path / "saved")
    assert run_predict(cli, tmp_path / "saved", file)["prediction"].tolist() == fitted.predict(X).tolist()


def test_predict_escapes_spreadsheet_formulas(cli, tmp_path):
    keys = ["=1+1", "-5", 'a,"b"\nc', "@x"]
    table = X.assign(**{"=key": keys * 75})
    prepwise.save(prepwise.AdvisedClassifier().fit(X, Y.map({"yes": "=yes", "no": "no"})), tmp_path / "saved")
    table.to_csv(tmp_path / "new.csv", index=False)
    actual = run_predict(cli, tmp_path / "saved", tmp_path / "new.csv", "--keep", "=key")
    assert actual["'=key"][:4].tolist() == ["'=1+1", "-5", keys[2], "'@x"]
    assert set(actual["prediction"]) == {"'=yes", "no"}


def test_failure_on_late_row_keeps_old_output(cli, file, saved, small_blocks, tmp_path):
    lines = file.read_text().splitlines()
    file.write_text("\n".join([*lines, *lines[1:], "1,2,3,4,5,6,7,8,9,10,11", *lines[1:]]))
    (output := tmp_path / "out.csv").write_text("old")
    code, _, err = cli("predict", saved, file, "-o", output)
    assert (code, "line 602" in err, output.read_text()) == (2, True, "old")


def test_invalid_input_prints_one_line(cli, file, fitted, saved, tmp_path):
    X.drop(columns="age").to_csv(incomplete := tmp_path / "lacking.csv", index=False)
    X[:0].to_csv(empty := tmp_path / "empty.csv", index=False)
    (empty_directory := tmp_path / "nothing").mkdir()
    prepwise.save(fitted.preprocessor_, features := tmp_path / "features")
    for arguments, cause in [
        (("predict", saved, incomplete), "lacks the column(s) 'age'"),
        (("drift", saved, incomplete), "lacks the column(s) 'age'"),
        (("predict", saved, empty), "no data rows"),
        (("predict", saved, empty_directory), "no Parquet file"),
        (("predict", saved, tmp_path / "absent.csv"), "No such file"),
        (("predict", file, file), "prepwise.save did not write it"),
        (("predict", features, file), "no model"),
        (("predict", saved, file, "--keep", "customer"), "did you mean 'customer_id'"),
        (("predict", saved, file, "-o", file), "is an input"),
        (("predict", saved, file, "-o", tmp_path / "out.xlsx"), "not .xlsx"),
        (("fit", file, "-t", "churned", "-m", "linear", "-o", file), "is an input"),
    ]:
        code, out, err = cli(*arguments)
        assert (code, out, cause in err, err.count("\n")) == (2, "", True, 1), err


def test_model_that_cannot_predict_is_not_saved(cli, tmp_path):
    TABLE[:4].to_csv(file := tmp_path / "tiny.csv", index=False)
    code, _, err = cli("fit", file, "-t", "churned", "-m", "knn", "-o", tmp_path / "saved", "--no-validate")
    assert (code, "n_neighbors" in err, (tmp_path / "saved").exists()) == (2, True, False)


def test_drift_exits_1_on_warning(cli, saved, tmp_path):
    new = customers(300, seed=1)
    new.to_csv(same := tmp_path / "same.csv", index=False)
    new.assign(plan="gold").to_parquet(other := tmp_path / "other.parquet")
    assert cli("drift", saved, same)[0] == 0
    code, out, _ = cli("drift", saved, other, "--format", "json")
    assert (code, [finding["column"] for finding in json.loads(out)["findings"]]) == (1, ["plan"])
    assert "<html" in cli("drift", saved, other, "--format", "html")[1]


def test_value_parses_same_in_numeric_and_text_batches(cli, tmp_path):
    amounts = np.random.default_rng(0).integers(1000, 9000, 200)
    train = pd.DataFrame({"plain": amounts % 97 / 8, "german": [f"{n:,},50 €".replace(",", ".", 1) for n in amounts]})
    fitted = prepwise.AdvisedRegressor("linear").fit(train, amounts + 100 * train["plain"])
    prepwise.save(fitted, saved := tmp_path / "saved")
    new = pd.DataFrame({"plain": ["1.250", "NA", "+3", "1e1"], "german": ["1.250", "2.500", "3000", "4.125"]})
    new.to_csv(file := tmp_path / "new.csv", index=False)
    np.testing.assert_allclose(run_predict(cli, saved, file)["prediction"], fitted.predict(new))
