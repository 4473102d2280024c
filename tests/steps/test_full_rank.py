"""An unpenalized linear model gets features of full rank."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge

import prepwise
from tests.steps.single_step import REGRESSION, make_step_preprocessor


@pytest.fixture(scope="module")
def table():
    """Nested categories, a rescaled copy, shared missing values, and two dates with their difference."""
    rng = np.random.default_rng(0)
    city = rng.choice(6, 600, p=[0.1, 0.1, 0.4, 0.1, 0.2, 0.1])
    X = pd.DataFrame({"city": np.array(list("abcdef"))[city], "region": np.array(list("xyz"))[city // 2]})
    X["colour"] = rng.choice(["red", "green", "blue"], 600, p=[0.2, 0.6, 0.2])
    X["metres"] = np.where(rng.random(600) < 0.1, np.nan, rng.normal(size=600))
    X["feet"] = X["metres"] / 0.3048
    for name in ("opened", "closed"):
        X[name] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 600), "D")
    return X, rng.poisson(1 + city + 3 * X["metres"].fillna(0).abs()).astype(float)


@pytest.mark.parametrize(
    "model", [LinearRegression(), LinearRegression(fit_intercept=False), PoissonRegressor(alpha=0)], ids=repr
)
def test_unpenalized_model_gets_full_rank_without_losing_span(table, model):
    def make_design_matrix(**options):
        features = prepwise.advise(*table, model, **options).preprocessor().fit_transform(*table)
        return np.c_[features, np.ones((len(features), int(model.fit_intercept)))]

    reduced, complete = make_design_matrix(), make_design_matrix(overrides={"*": {"rotate": "none", "select": "none"}})
    assert reduced.shape[1] < complete.shape[1]
    assert reduced.shape[1] == np.linalg.matrix_rank(reduced, 1e-7) == np.linalg.matrix_rank(complete, 1e-7)


@pytest.mark.parametrize(("model", "has_every_category"), [(LinearRegression(), False), (Ridge(), True)])
def test_most_frequent_category_is_reference_only_without_penalty(table, model, has_every_category):
    names = set(prepwise.advise(*table, model).preprocessor().fit(*table).get_feature_names_out())
    assert {"colour=red", "colour=blue"} <= names
    assert ("colour=green" in names) == has_every_category


@pytest.mark.parametrize(("X", "expected_count"), [(np.eye(4, 9), 9), (np.full((20, 9), 0.1), 1)])
def test_wide_table_is_unchanged_and_constant_table_keeps_one_feature(X, expected_count):
    step = make_step_preprocessor("full_rank", 9, **REGRESSION)
    assert step.fit_transform(X, np.arange(len(X))).shape[1] == expected_count
