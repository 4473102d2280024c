"""`advise`, `explain`, `rules list` and `rules show`."""

import json
import subprocess
import sys

import pytest


@pytest.fixture
def table(customers, tmp_path, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    X, y = customers
    path = tmp_path / "customers.csv"
    path.write_text("Private export for Jo\n\n" + X.assign(churned=y).to_csv(index=False))
    return path, "--target", "churned", "--model", "knn", "--rules", "paper"


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [
        ("text", "KNN compares distances"),
        ("markdown", "| **income** | numeric |"),
        ("json", '"rule": "knn-minmax"'),
        ("csv", "age,numeric,scale,minmax,knn-minmax,"),
        ("html", '<span class="plot after"><svg'),
        ("python", "def build_pipeline():"),
    ],
)
def test_advise_prints_each_format(cli, table, output_format, expected):
    code, out, _ = cli("advise", *table, "--format", output_format)
    assert code == 0 and expected in out and "\x1b" not in out


@pytest.mark.parametrize("output_format", ["text", "markdown", "json", "html"])
def test_advise_reports_sample_and_notes_without_quoting_file(cli, table, output_format):
    _, out, err = cli("advise", *table, "--sample", 100, "--format", output_format)
    assert "sample" in out and "600" in out and "skipped line 1" in out
    assert "Private export" in err and "Private export" not in out


def test_advise_appends_to_log_but_not_to_input(cli, table, tmp_path):
    for _ in range(2):
        assert cli("advise", *table, "--log", tmp_path / "log.jsonl")[0] == 0
    assert len((tmp_path / "log.jsonl").read_text().splitlines()) == 2
    before = table[0].read_bytes()
    assert cli("advise", *table, "--log", table[0])[0] == 2 and table[0].read_bytes() == before


def test_explain_fit_skips_rows_without_target(cli, customers, tmp_path):
    X, y = customers
    X.assign(churned=y.mask(X.index < 9)).to_csv(path := tmp_path / "missing_target.csv", index=False)
    code, out, _ = cli("explain", path, "-t", "churned", "-m", "linear", "--fit")
    assert code == 0 and "The target is missing in 9" in out and "coefficient" in out


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "Table and target"),
        ("-c income", "What would change it"),
        ("-c age --why-not maxabs", "The decision for scale is min-max scaling"),
        ("-c age --why-not maxabs --format html", "<!doctype html>"),
        ("--what-if model=forest", "With RandomForestClassifier, 2 decisions change."),
        ("--what-if strong_skew=9 --format json", '"before": "power"'),
        ("-c age --what-if column.skewness=2", "1 decision changes for age"),
        (
            "--what-if portable=true --format markdown",
            "| **income** | `power transform (power)` | `no distribution transform` |",
        ),
        ("--fit -c income", "λ"),
    ],
)
def test_explain(cli, table, flags, expected):
    code, out, _ = cli("explain", *table, *flags.split())
    assert code == 0 and expected in out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-c agee", "did you mean 'age'"),
        ("--what-if modle=svm", "did you mean 'model'"),
        ("--what-if strong_skew=much", "must be a number"),
        ("--what-if forest", "NAME=VALUE"),
        ("--fit --what-if model=svm", "one question at a time"),
    ],
)
def test_invalid_explain_option_exits_2(cli, table, flags, message):
    code, out, err = cli("explain", *table, *flags.split())
    assert (code, out) == (2, "") and message in err.splitlines()[-1]


def test_rules_list_and_show(cli):
    rules_by_id = {rule["id"]: rule for rule in json.loads(cli("rules", "list", "paper", "--format", "json")[1])}
    assert rules_by_id["knn-minmax"]["then"] == "scale: minmax" and "role-numbers" in rules_by_id
    assert "guard:portable" in cli("rules", "list", "--guards")[1]
    output = cli("rules", "show", "skewed", "--rules", "paper")[1]
    assert all(part in output for part in ("strong_skew = 1", "§4.1", "Evidence:", "does not fire on"))
    assert cli("rules", "show", "regression-all-three")[0] == 0
    code, _, err = cli("rules", "show", "knn-minmx")
    assert code == 2 and "did you mean 'knn-minmax'" in err


def test_listing_rules_imports_neither_pandas_nor_sklearn():
    program = (
        "import sys\nfrom prepwise.cli.app import build_app\n"
        "for words in (['list'], ['show', 'knn-minmax']): build_app()(['rules', *words], standalone_mode=False)\n"
        "assert not {'pandas', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
