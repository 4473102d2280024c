"""The encodings of categories follow the settings of a tree model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier

import prepwise
from prepwise.profilers.model import compute_model_facts
from tests.steps.single_step import make_step_preprocessor


@pytest.fixture
def table():
    """A table with two large categories and 100 small ones, and a target of noise."""
    rng = np.random.default_rng(0)
    codes = np.where(rng.random(3000) < 0.7, rng.integers(2, size=3000), rng.integers(2, 102, size=3000))
    return pd.DataFrame({"c": [f"c{code}" for code in codes]}), rng.random(3000) < 0.1


def list_encoders(X, y, model):
    return [step.name for step in prepwise.advise(X, y, model).plan.columns[0].steps["encode"]]


def test_only_small_categories_are_cross_fitted(table):
    X, y = table
    step = make_step_preprocessor("effects", "c", large_rows=100)
    is_full_mean = np.isclose(step.fit_transform(X, y), step.transform(X))[:, 0]
    is_large = X.c.isin(["c0", "c1"])
    assert is_full_mean[is_large].all()
    assert is_full_mean[~is_large].mean() < 0.05


def test_forest_gets_no_one_hot_features(table):
    assert list_encoders(*table, RandomForestClassifier()) == ["effects"]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (HistGradientBoostingClassifier(early_stopping=True), True),
        (HistGradientBoostingClassifier(), None),
        (GradientBoostingClassifier(n_iter_no_change=5), True),
        (GradientBoostingClassifier(), None),
    ],
)
def test_early_stopping_is_a_fact(model, expected):
    assert compute_model_facts(model).get("model.stops_early") is expected


@pytest.mark.slow
def test_lightgbm_gets_native_categories_only_with_early_stopping(table):
    lightgbm = pytest.importorskip("lightgbm")
    assert list_encoders(*table, lightgbm.LGBMClassifier()) == ["effects"]
    assert list_encoders(*table, lightgbm.LGBMClassifier(early_stopping_rounds=5)) == ["effects", "native"]


def test_later_integer_gets_the_encoding_of_the_last_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"week": rng.integers(100, size=3000), "x": rng.normal(size=3000)})
    y = 3 * rng.normal(size=100)[X.week] + X.x
    step = make_step_preprocessor("crosses", ["week", "x"], task="regression", degree=1, trees=5).fit(X, y)
    encoded = step.set_output(transform="pandas").transform(pd.DataFrame({"week": [99, 120], "x": 0.0}))["week_effect"]
    assert encoded[0] == encoded[1] != 0
