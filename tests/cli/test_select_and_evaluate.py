import io
import json

import numpy as np
import pandas as pd
import pytest

FORMULA = "=cmd|\x1b[31m"


@pytest.fixture
def file(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=80)
    table = {"id": range(80), FORMULA: y + rng.normal(size=80) / 2, "noise": rng.normal(size=80), "y": y}
    pd.DataFrame(table).to_csv(path := tmp_path / "table.csv", index=False)
    return path


def test_select_ranks_keeps_and_explains(cli, file, tmp_path):
    command = "select", file, "-t", "y", "--method", "dcor", "--count", 1
    columns = json.loads(cli(*command, "--format", "json")[1])["columns"]
    assert [(record["column"], record["kept"]) for record in columns] == [
        (FORMULA, True),
        ("noise", False),
        ("id", False),
    ]
    assert columns[2] == {"column": "id", "score": None, "kept": False, "note": "not scored: it is an identifier"}
    assert pd.read_csv(io.StringIO(cli(*command, "--format", "csv")[1]))["column"][0].startswith("'=")
    code, out, _ = cli(*command, "--chart", tmp_path / "chart.svg")
    assert (code, "\x1b" in out) == (0, False)
    assert "<svg" in (tmp_path / "chart.svg").read_text()


def test_evaluate_prints_and_writes(cli, file, tmp_path):
    command = "evaluate", file, "-t", "y", "-m", "knn,bayes", "--folds", 2, "--metric", "f1", "--no-search"
    code, out, _ = cli(*command, "--format", "json", "-o", tmp_path / "scores.csv")
    summary, scores = json.loads(out)["summary"], pd.read_csv(tmp_path / "scores.csv")
    assert (code, [record["model"] for record in summary]) == (0, ["knn", "bayes"])
    assert summary[0]["advice"] == pytest.approx(scores.query("model == 'knn' and contender == 'advice'")["f1"].mean())
    assert cli(*command, "--all", "--format", "markdown")[1].count("| power+minmax+standardize+dummies") == 2
    without_signal = json.loads(cli(*command, "--exclude", FORMULA, "--exportable", "--format", "json")[1])["summary"]
    assert max(without_signal[0]["advice"], without_signal[0]["best"]) < 0.7 < summary[0]["best"]
    page = cli(*command, "--no-treatments", "--format", "html")[1]
    assert (page.count("<td>plain</td>"), page.count("<td>textbook</td>")) == (2, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["select", "--method", "pearsn"], "did you mean 'pearson'"),
        (["select", "--thresholds", 1, 1, 1], "goes with --method correlations"),
        (["select", "--chart", "chart.doc"], "must end in"),
        (["evaluate", "-m", "linear", "--monotone", "noise=up"], "unknown direction"),
        (["evaluate", "-m", "knn", "-o", "table.csv"], "is an input"),
        (["evaluate", "-m", "knn", "-o", "absent/scores.csv"], "cannot write"),
        (["evaluate", "-m", "knn", "--resume", "table.csv/cache"], "cannot create the resume directory"),
        (["evaluate", "-m", "knn", "--time", "id", "--repeats", 2], "cannot be combined with repeats=2"),
    ],
)
def test_invalid_usage_exits_2_and_keeps_input(cli, file, arguments, message, monkeypatch):
    monkeypatch.chdir(file.parent)
    before = file.read_bytes()
    code, _, err = cli(*arguments, file, "-t", "y")
    assert (code, file.read_bytes()) == (2, before)
    assert message in err
