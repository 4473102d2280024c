"""Duplicate rows stay in one fold, and rows that repeat by nature are split like any others."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold

import prepwise
from prepwise.data.tables import as_table
from prepwise.evaluator import validate
from prepwise.validation.duplicates import find_original_rows


def make_tripled_table(task):
    """Return rows that each occur three times, with a target that is pure noise."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 3)), columns=["length", "width", "height"])
    y = rng.normal(size=100) if task == "regression" else rng.integers(0, 2, 100)
    rows = rng.permutation(np.tile(np.arange(100), 3))
    return X.iloc[rows].reset_index(drop=True), y[rows]


@pytest.mark.parametrize(("task", "max_score"), [("regression", 0), ("classification", 0.65)])
@pytest.mark.parametrize("options", [{}, {"protocol": "paper", "grids": {"tree": {}}}])
def test_duplicates_with_distinct_ids_do_not_raise_the_score(task, max_score, options):
    X, y = make_tripled_table(task)
    with pytest.warns(prepwise.PrepwiseWarning, match="200 of 300 rows are duplicates"):
        result = validate(X.assign(row_id=np.arange(300)), y, "tree", **options)
    assert result.summary[["advice", "plain"]].max(axis=None) < max_score
    assert "200 duplicate rows" in result.protocol


def test_user_splits_are_kept_with_a_warning():
    X, y = make_tripled_table("regression")
    with pytest.warns(prepwise.PrepwiseWarning, match="scores may be too high"):
        result = validate(X, y, "tree", cv=KFold(3))
    assert result.summary["plain"].iloc[0] > 0.5


def test_sparse_duplicates_are_found():
    matrix = sparse.random(100, 200, density=0.05, format="csr", random_state=0)
    table = as_table(sparse.vstack([matrix, matrix]))
    original_rows = find_original_rows(table, table.names, np.arange(200) % 2)
    assert np.mean(original_rows == np.arange(200) % 100) > 0.95


@pytest.mark.parametrize("kind", ["few_values", "entities"])
def test_rows_that_repeat_by_nature_are_not_duplicates(kind):
    rng = np.random.default_rng(0)
    if kind == "few_values":
        X = rng.integers(0, 4, (500, 2))
        y = X.sum(axis=1) % 2
    else:
        X = rng.normal(size=(100, 3))[rng.integers(0, 100, 500)]
        y = X[:, 0] + rng.normal(size=500) > 1
    table = as_table(X)
    assert find_original_rows(table, table.names, y) is None
