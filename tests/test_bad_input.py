import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from prepwise import Plan, PrepwiseError, advise, build_pipeline
from prepwise.core import limits

X = pd.DataFrame({"age": np.arange(12.0) ** 2, "town": list("abc") * 4})
Y = pd.Series([0, 1] * 6)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model": "kmm"}, "unknown model"),
        ({"model": None}, "model"),
        ({"model": Ridge}, "instance|class"),
        ({"rules": "papr"}, "unknown rule pack 'papr'; did you mean 'paper'"),
        ({"X": X[:0], "y": Y[:0]}, "the table is empty"),
        ({"X": X[[]]}, "the table is empty"),
        ({"X": "data.csv"}, "read_table"),
        ({"X": X.set_axis(["a", "a"], axis=1)}, "duplicate column names: 'a'"),
        ({"X": X.assign(age=1, town="a")}, "nothing to learn from"),
        ({"X": np.zeros((2, limits.MAX_COLUMNS + 1))}, "past the limit"),
        ({"y": Y * 0}, "only one class"),
        ({"y": Y[:5]}, "12 rows and the target has 5"),
        ({"y": None}, "the target y is None"),
        ({"y": "age"}, "not its name"),
        ({"y": pd.DataFrame({"a": Y, "b": Y})}, "one target column"),
        ({"y": Y + 0.5 * X.age, "model": LogisticRegression()}, "continuous"),
        ({"y": X.town, "model": Ridge()}, "numeric target"),
        ({"task": "regression", "model": LogisticRegression()}, "is a classifier"),
        ({"roles": {"agee": "numeric"}}, "did you mean 'age'"),
        ({"roles": {"age": "numerical"}}, "did you mean 'numeric'"),
        ({"roles": ["age"]}, "roles must be a dict"),
        ({"roles": {"town": ["S", "M", "L"]}}, "'town': none of its 3 categories"),
        ({"missing": [-999]}, "missing must be a dict"),
        ({"overrides": "minmax"}, "overrides must be a dict"),
        ({"task": ["regression"]}, "unknown task"),
        ({"random_state": -1}, "between 0 and"),
        ({"missing": {"height": [0]}}, "unknown column 'height'"),
        ({"overrides": {"age": {"scale": "min_max"}}}, "did you mean 'minmax'"),
        ({"overrides": {"town": {"scale": "minmax"}}}, "this one is nominal"),
    ],
)
def test_advise_error_names_cause_in_one_line(changes, cause):
    with pytest.raises(PrepwiseError, match=cause) as caught:
        advise(**{"X": X, "y": Y, "model": "knn"} | changes)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("a,y\n1,0\n2,1\n", ["--target", "z"], "unknown target column 'z'"),
        ("a,y\n1,0\n2,1\n", ["--target", "a,y"], "one target"),
        ("a,y\n1,0\n2,1\n", ["--target", "a", "--target", "y"], "one target"),
        ("a,y\n1,0\n2,1\n", ["--target", "7"], "position 7"),
        ("a,y\n1,0\n2,1\n", ["--model", "magic"], "unknown model"),
        ("a,y\n1,0\n2,1\n", ["--rules", "nope"], "unknown rule pack"),
        ("a,y\n1,0\n2,1\n", ["--role", "a"], "COL=ROLE"),
        ("a,y\n1,0\n2,0\n", [], "only one class"),
        ("a,a,y\n1,2,0\n2,3,1\n", [], "duplicate column names"),
        ("a,y\n", [], "no data"),
        ("", [], "empty"),
        (None, [], "table.csv"),
    ],
)
def test_command_line_exits_2_with_one_line(cli, tmp_path, text, flags, cause):
    if text is not None:
        (tmp_path / "table.csv").write_text(text)
    target = [] if "--target" in flags else ["--target", "y"]
    code, out, err = cli("advise", tmp_path / "table.csv", *target, "--model", "knn", *flags)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


@pytest.mark.slow
@pytest.mark.parametrize("command", ["--help", "rules list", "rules show role-binary"])
def test_quick_commands_import_neither_pandas_nor_sklearn(command):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "prepwise", *command.split()], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.returncode == 0
    assert "typer" in imported and not {"pandas", "sklearn"} & imported


def test_plan_with_unknown_parameter_raises():
    stored = advise(X, Y, "knn", rules="paper").plan.to_json().replace('"clip"', '"clamp"')
    with pytest.raises(PrepwiseError, match="'minmax' the unknown parameter 'clamp'"):
        build_pipeline(Plan.from_json(stored), "knn")


def test_polars_type_without_arrow_equivalent_raises():
    with pytest.raises(PrepwiseError, match="cast it first"):
        advise(pl.DataFrame({"a": pl.Series(range(12), dtype=pl.Int128)}), Y, "knn")
