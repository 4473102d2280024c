"""The adaptive steps detect real signal and add nothing on noise."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import SplineTransformer

import prepwise
from prepwise.errors import DataError
from prepwise.steps.rotate.ridge_projections import select_ridge_penalty
from tests.steps.single_step import REGRESSION, get_statistic, make_category_table, make_step_preprocessor

NAMES = list("abcdef")
TABLE_STEPS = ["pieces", "hinges", "metric", "relevance", "discriminants", "directions"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compute_holdout_score(step, model, X, y):
    half = len(X) // 2
    return model.fit(step.fit_transform(X[:half], y[:half]), y[:half]).score(step.transform(X[half:]), y[half:])


@pytest.mark.parametrize("outliers", [[1e7], [5000], [1e7, -1e6, 5e5], [1e300]])
def test_robust_scaling_preserves_inlier_variance(rng, outliers):
    x = np.append(rng.normal(50, 10, 300), outliers)[:, None]
    z = make_step_preprocessor("tame", 1).fit_transform(x)
    assert np.corrcoef(z[:300, 0], x[:300, 0])[0, 1] > 0.9999
    assert z[:300].std() > 0.5
    assert np.array_equal(z[:, 0].argsort(), x[:, 0].argsort())


def test_robust_scaling_clips_unsampled_outlier(rng):
    x = np.append(rng.normal(size=100_000), 1e9)[:, None]
    assert make_step_preprocessor("tame", 1).fit_transform(x).max() < 7


def test_robust_scaling_is_linear_on_heavy_tail(rng):
    x = rng.lognormal(size=(300, 1))
    assert np.corrcoef(make_step_preprocessor("tame", 1).fit_transform(x)[:, 0], x[:, 0])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("side", [1, -1])
def test_log_transform_reduces_skewness_and_preserves_order(rng, side):
    x = side * rng.lognormal(size=(1000, 1))
    step = make_step_preprocessor("unskew", 1).fit(x)
    assert abs(stats.skew(step.transform(x)[:, 0])) < 0.6
    assert (np.diff(step.transform(np.linspace(-100, 100, 99)[:, None])[:, 0]) > 0).all()


@given(arrays(float, st.tuples(st.integers(1, 40), st.just(2)), elements=st.floats(-1e150, 1e150) | st.just(np.nan)))
def test_robust_scaling_and_log_transform_preserve_missing_mask(X):
    new = np.vstack([X, [[-1.7e308, 1.7e308]]])
    for step in (make_step_preprocessor("squash", 2), make_step_preprocessor("unskew", 2)):
        assert np.array_equal(np.isfinite(step.fit(X).transform(new)), np.isfinite(new))


def test_hinge_search_finds_hinge_and_product(rng):
    X = rng.normal(size=(1200, 6))
    y = np.abs(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.1, len(X))
    step = make_step_preprocessor("pieces", NAMES, **REGRESSION)
    assert compute_holdout_score(step, Ridge(), pd.DataFrame(X, columns=NAMES), y) > 0.95
    added = dict(zip(step.frozen_.feature_names, step.frozen_.lineage, strict=True))
    assert added["b * c"] == ("b", "c")
    assert added["a_above_p50"] == ("a",)
    assert get_statistic(step, "added")["b * c"] == "product"


@pytest.mark.parametrize("noise", [0, 1])
def test_hinge_search_adds_few_features_for_linear_target(noise):
    tables = (np.random.default_rng(seed).normal(size=(400, 7)) for seed in range(10))
    step = make_step_preprocessor("pieces", 6, **REGRESSION)
    added = [step.fit_transform(X[:, :6], X[:, :3].sum(axis=1) + noise * X[:, 6]).shape[1] - 6 for X in tables]
    assert sum(added) <= 5 * noise


def test_hinge_features_have_one_source_column(rng):
    X = rng.normal(size=(600, 6))
    parents = (
        make_step_preprocessor("hinges", 6, **REGRESSION).fit(X, np.abs(X[:, 0]) + X[:, 1] * X[:, 2]).frozen_.lineage
    )
    assert len(parents) > 6
    assert {len(sources) for sources in parents} == {1}


def test_metric_learning_downweights_irrelevant_columns(rng):
    X = rng.normal(size=(1000, 20))
    y = np.sin(X[:, 0] + X[:, 1])
    baseline_score = KNeighborsRegressor().fit(X[:500], y[:500]).score(X[500:], y[500:])
    step = make_step_preprocessor("metric", 20, **REGRESSION)
    assert compute_holdout_score(step, KNeighborsRegressor(), X, y) > max(0.8, baseline_score + 0.4)
    assert set(pd.Series(get_statistic(step, "relative_weight")).nlargest(2).index) == {"x0", "x1"}


def test_discriminants_keep_only_mean_and_variance_axes(rng):
    X, y = rng.normal(size=(2000, 6)), rng.random(2000) < 0.5
    X[:, 0] += y
    X[:, 1] *= np.where(y, 4, 1)
    step = make_step_preprocessor("discriminants", 6)
    assert compute_holdout_score(step, GaussianNB(), X @ rng.normal(size=(6, 6)), y) > 0.78
    assert step.frozen_.feature_names == ["discriminant1", "spread1"]


def test_ridge_projection_is_added_only_for_multivariate_signal(rng):
    X = rng.normal(size=(500, 6))
    row_sums = X.sum(axis=1)
    X[::50, 0] = np.nan
    features = make_step_preprocessor("directions", 6, **REGRESSION).fit_transform(X, row_sums)
    assert np.array_equal(features[:, :6], X, equal_nan=True)
    assert np.corrcoef(features[:, 6], row_sums)[0, 1] > 0.98
    for y in (X[:, 1] > 0, rng.normal(size=500)):
        assert make_step_preprocessor("directions", 6, **REGRESSION).fit_transform(X, y).shape == X.shape


def test_ridge_r2_matches_explicit_leave_one_out(rng):
    z, target = rng.normal(size=(40, 3)), rng.normal(size=(40, 1))
    z -= z.mean(axis=0)
    target += z[:, :1]
    target = (target - target.mean()) / target.std()
    penalty, r2 = select_ridge_penalty(z, target)
    predictions = [
        Ridge(penalty).fit(np.delete(z, index, 0), np.delete(target, index)).predict(z[[index]])[0]
        for index in range(40)
    ]
    assert r2 == pytest.approx(1 - np.mean((predictions - target[:, 0]) ** 2))


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLE_STEPS)
def test_table_steps_accept_degenerate_and_wide_tables(rng, name):
    for X in (np.ones((9, 2)), rng.normal(size=(2, 3)), np.eye(4).repeat(3, axis=0), rng.normal(size=(30, 700))):
        for y in (np.arange(len(X)) % 2, np.arange(len(X)), np.zeros(len(X))):
            fitted = make_step_preprocessor(name, X.shape[1], **({"cross_fit": True} if name == "directions" else {}))
            assert np.isfinite(fitted.fit_transform(X, y)).all()
            features = fitted.transform(X + 1)
            assert np.isfinite(features).all()
            assert features.shape[1] == len(fitted.get_feature_names_out()) == len(fitted.frozen_.lineage)


@pytest.mark.parametrize("name", TABLE_STEPS)
def test_supervised_step_without_target_raises(name):
    with pytest.raises(DataError, match="target y is None"):
        make_step_preprocessor(name, 3).fit(np.eye(3))


def test_target_encoding_orders_categories_and_maps_unseen_to_zero(rng):
    values = rng.choice(["high", "low", "middle"], 300)
    y = pd.Series(values).map({"low": 0, "middle": 5, "high": 10}) + rng.normal(size=300)
    step = make_step_preprocessor("effects", "c", **REGRESSION).fit(make_category_table(values), y)
    low, middle, high, new = step.transform(make_category_table(["low", "middle", "high", "new"]))[:, 0]
    assert low < middle < high
    assert new == 0


def test_target_encoding_of_rare_categories_does_not_leak(rng):
    block, y = make_category_table([f"level {index % 500}" for index in range(1000)]), rng.normal(size=1000)
    step = make_step_preprocessor("effects", "c", **REGRESSION)
    assert abs(np.corrcoef(step.fit_transform(block, y)[:, 0], y)[0, 1]) < 0.12
    assert np.corrcoef(step.transform(block)[:, 0], y)[0, 1] > 0.6


def test_target_encoding_respects_max_components(rng):
    block = make_category_table(rng.choice(list("abcdefghij"), 900))
    assert make_step_preprocessor("effects", "c", max_components=3).fit_transform(
        block, rng.integers(40, size=900)
    ).shape == (900, 3)


@pytest.mark.parametrize("rows", [100, 10_000])
def test_supervised_text_encoding_detects_signal_and_ignores_noise(rng, rows):
    y = rng.random(300) < 0.5
    filler = rng.choice(["the", "parcel", "came", "today", "really", "box", "was"], (300, 6))
    values = [" ".join([*words, "excellent" if good else "terrible"]) for words, good in zip(filler, y, strict=True)]
    step = make_step_preprocessor("wording", "c", role="text", rows=rows)
    assert abs(np.corrcoef(step.fit_transform(make_category_table(values), y)[:, 0], y)[0, 1]) > 0.9
    good, bad, missing = step.transform(make_category_table(["Excellent box", "a terrible thing", None]))[:, 0]
    assert min(good, bad) < missing < max(good, bad)
    assert not step.fit_transform(make_category_table(values), rng.permutation(y)).any()


@pytest.mark.parametrize(("slot", "step"), [("parse", "date_spans"), ("derive", "spans")])
def test_date_differences_are_in_days(slot, step):
    X = pd.DataFrame({"sent": ["2024-01-01", "2024-02-01", None], "paid": ["2024-01-04", "2024-03-01", None]})
    overrides = {"*": {slot: step, "impute": "none", "scale": "none"}}
    advice = prepwise.advise(
        X, [1, 2, 3.5], "boosting", rules="base", roles=dict.fromkeys(X, "datetime"), overrides=overrides
    )
    features = advice.preprocessor().set_output(transform="pandas").fit_transform(X, [1, 2, 3.5])
    np.testing.assert_array_equal(features["days_from_sent_to_paid"], [3, 29, np.nan])


@pytest.mark.parametrize(("knots", "degree"), [(5, 2), (2, 1), (8, 3), (4, 0)])
def test_splines_match_sklearn(rng, knots, degree):
    x, new = rng.uniform(10, 20, (50, 2)), rng.uniform(*((0, 30) if degree else (11, 19)), (200, 2))
    reference = SplineTransformer(knots, degree, extrapolation="linear" if degree > 1 else "continue").fit(x)
    step = make_step_preprocessor("splines", 2, n_knots=knots, degree=degree).fit(x)
    np.testing.assert_allclose(step.transform(new), reference.transform(new), atol=1e-9)
    assert list(step.get_feature_names_out()) == list(reference.get_feature_names_out())


def test_winsorize_clips_to_quantiles():
    x = np.arange(101.0)[:, None]
    assert make_step_preprocessor("winsorize", 1, lower=0.05, upper=0.9).fit(x).transform(
        [[-9.0], [50], [999]]
    ).tolist() == [
        [5],
        [50],
        [90],
    ]
