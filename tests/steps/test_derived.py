"""Derive steps detect real signal, add few features on noise, and obey the rules."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import prepwise
from prepwise import AdvisedRegressor
from prepwise.rules.loader import load_rules_from_text

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")
ROWS = 3000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.lognormal(size=(ROWS, 4)), columns=["debt", "income", "age", "idle"])
    return X.assign(**{name: [f"{name}{index}" for index in rng.integers(15, size=ROWS)] for name in ("shop", "item")})


def fit_frozen(X, y, model="boosting", **options):
    return prepwise.freeze(prepwise.AdvisedTransformer(model, **options).fit(X, y))


def get_derived_sources(frozen):
    return [set(sources) for sources in frozen.lineage if len(sources) > 1]


def test_ratio_is_selected_and_named_after_its_columns(rng, table):
    y = np.sin(4 * np.log(table.debt / table.income)) + rng.normal(0, 0.3, ROWS)
    frozen = fit_frozen(table, y)
    index = next(index for index, name in enumerate(frozen.feature_names) if name in ("debt / income", "income / debt"))
    first, second = frozen.lineage[index]
    np.testing.assert_allclose(frozen.transform(table)[:, index], table[first] / table[second])
    assert not np.isinf(frozen.transform(table.assign(debt=0.0, income=0.0))).any()


def test_frozen_graph_omits_rejected_arithmetic_candidates(rng, table):
    frozen = fit_frozen(table, np.sin(4 * np.log(table.debt / table.income)) + rng.normal(0, 0.3, ROWS))
    clips = [operation for operation in frozen.operations if (operation.step, operation.op) == ("ratios", "clip")]
    selected_count = sum(record.step == "ratios" for record in frozen.learned)
    assert 0 < sum(operation.width for operation in clips) == selected_count


def test_feature_cross_is_selected_and_generalizes(rng, table):
    cross_codes = pd.factorize(table.shop + table.item)[0]
    y = rng.normal(size=225)[cross_codes] + rng.normal(0, 0.5, ROWS)
    model = HistGradientBoostingRegressor(max_iter=30)
    fitted = AdvisedRegressor(model).fit(table[:2400], y[:2400])
    assert {"shop", "item"} in get_derived_sources(prepwise.freeze(fitted))
    assert fitted.score(table[2400:], y[2400:]) > 0.65


def test_group_mean_deviation_is_selected(rng, table):
    group_mean = 5 * rng.normal(size=15)[pd.factorize(table.shop)[0]]
    X = table.assign(price=group_mean + (deviation := rng.normal(size=ROWS)))
    assert "price - mean by shop" in fit_frozen(X, np.sign(deviation) + rng.normal(0, 0.3, ROWS)).feature_names


def test_noise_target_adds_few_features_without_leakage(rng, table):
    y = rng.normal(size=ROWS)
    transformer = prepwise.AdvisedTransformer("boosting")
    values = pd.DataFrame(transformer.fit_transform(table, y))
    assert len(get_derived_sources(prepwise.freeze(transformer))) <= 10
    assert values.corrwith(pd.Series(y)).abs().max() < 0.08


def test_feature_cross_with_concept_drift_is_rejected(rng, table):
    cross_codes = pd.factorize(table.shop + table.item)[0]
    y = np.where(np.arange(ROWS) < 0.7 * ROWS, 1, -1) * rng.normal(size=225)[cross_codes] + rng.normal(0, 0.5, ROWS)
    X = table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(ROWS) // 10, "D"))
    order = rng.permutation(ROWS)
    assert {"shop", "item"} not in get_derived_sources(fit_frozen(X.iloc[order], y[order]))


@pytest.mark.parametrize("model", ["linear", "boosting"])
def test_geographic_encoding_stores_no_training_coordinates(rng, model):
    X = pd.DataFrame({"lat": rng.uniform(40, 41, ROWS), "lon": rng.uniform(-74, -73, ROWS)})
    y = np.sin(25 * (X.lat + X.lon)) * np.cos(17 * X.lat) + rng.normal(0, 0.1, ROWS)
    fitted = AdvisedRegressor(model).fit(X[:2400], y[:2400])
    assert fitted.score(X[2400:], y[2400:]) > 0.75
    text = prepwise.freeze(fitted).to_json()
    assert sum(repr(value) in text for value in X.lat) < 20  # a few are knots or range bounds
    assert np.isfinite(fitted.predict(pd.DataFrame({"lat": [None, -33.0], "lon": [-73.5, 151.0]}))).all()


def test_column_excluded_by_rule_is_not_in_derived_features(rng, table):
    rules = load_rules_from_text(
        "extends: default\nrules: [{id: alone, when: {column.name: debt}, then: {derive: none}}]"
    )
    y = np.sin(4 * np.log(table.debt / table.income))
    assert not any("debt" in sources for sources in get_derived_sources(fit_frozen(table, y, rules=rules)))


def test_frequency_encoding_excludes_own_training_row(rng):
    X = pd.DataFrame({"c": ["a"] * 6 + ["b"] * 3 + ["c"]})
    advice = prepwise.advise(X, np.arange(10.0), "tree", rules="base", overrides={"c": {"encode": "counts"}})
    steps = advice.preprocessor()
    np.testing.assert_allclose(steps.fit_transform(X)[[0, 6, 9], 0], [0.5, 0.2, 0])
    np.testing.assert_allclose(steps.transform(pd.DataFrame({"c": ["a", "c", "new"]}))[:, 0], [0.6, 0.1, 0])


@pytest.mark.slow
def test_lightgbm_keeps_only_predictive_native_categories(rng, table):
    X = table.assign(noise=[f"n{index}" for index in rng.integers(200, size=ROWS)])
    y = rng.normal(size=15)[pd.factorize(X.shop)[0]] + rng.normal(size=ROWS)
    frozen = fit_frozen(X, y, pytest.importorskip("lightgbm").LGBMRegressor(early_stopping_round=10))
    assert [frozen.feature_names[index] for index in frozen.categories] == ["shop"]


def test_latitudes_pair_with_matching_longitudes(rng):
    names = ["pickup_lat", "dropoff_lat", "pickup_lon", "dropoff_lon", "ema_long"]
    X = pd.DataFrame(rng.uniform(40, 41, (300, 5)), columns=names)
    frozen = fit_frozen(X, rng.normal(size=300), "linear", overrides={"*": {"interact": "none"}})
    assert set(map(frozenset, get_derived_sources(frozen))) == {frozenset(names[0:4:2]), frozenset(names[1:4:2])}


def test_group_mean_is_unaffected_by_oversampling(rng):
    X = pd.DataFrame({"x": rng.normal(size=6000), "branch": [f"b{index}" for index in rng.integers(250, size=6000)]})
    y = rng.random(6000) < 1 / (1 + np.exp(4 - X.x))
    rows = np.arange(6000).repeat(np.where(y, 30, 1))
    overrides = {"*": {"derive": {"group_gaps": {"evidence": -99}}}}
    frozen = fit_frozen(X.iloc[rows], y.iloc[rows], overrides=overrides)
    deviations = frozen.transform(X)[:, frozen.feature_names.index("x - mean by branch")]
    np.testing.assert_allclose(deviations, X.x - X.groupby("branch").x.transform("mean"), atol=0.1)
