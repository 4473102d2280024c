"""Inferences about the rows are visible, can be switched off, and are harmless when they are wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVR

import prepwise
from prepwise import AdvisedClassifier, AdvisedRegressor

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def get_statistics(fitted, step):
    return [record.values for record in prepwise.freeze(fitted).learned if record.step == step]


def make_oversampled_table(rng):
    X = pd.DataFrame({"shop": [f"s{code}" for code in rng.integers(200, size=1500)], "x": rng.normal(size=1500)})
    y = rng.random(1500) < 0.05
    rows = np.arange(1500).repeat(np.where(y, 10, 1))
    return X.iloc[rows], y[rows]


def make_entity_table(rng):
    entity_ids = rng.integers(80, size=800)
    X = pd.DataFrame(rng.normal(size=(80, 4))[entity_ids], columns=list("abcd")).assign(visit=rng.normal(size=800))
    return X, X.a + rng.normal(size=800)


@pytest.mark.parametrize("sort_key", ["rooms", "opened", "shop"])
def test_sorting_by_an_attribute_of_a_category_does_not_increase_the_error(rng, sort_key):
    codes = rng.integers(200, size=1400)
    X = pd.DataFrame({"x": rng.normal(size=1400), "shop": [f"s{code}" for code in codes], "rooms": codes // 20})
    X["opened"] = pd.Timestamp("2001-01-01") + pd.to_timedelta(codes * 30, "D")
    y = X.x + 3 * rng.normal(size=200)[codes] + rng.normal(0, 0.5, 1400)
    shuffled_error, sorted_error = (
        root_mean_squared_error(y[1000:], AdvisedRegressor(Ridge()).fit(X.loc[rows], y[rows]).predict(X[1000:]))
        for rows in (X.index[:1000], X[:1000].sort_values(sort_key).index)
    )
    assert sorted_error < 1.1 * shuffled_error


def test_sorted_and_contiguous_columns_raise_findings_until_declared(rng):
    X = pd.DataFrame({"week": np.arange(400) // 8, "shop": [f"s{index // 5}" for index in range(400)]})
    y = rng.normal(size=400)

    def list_findings(table, **options):
        findings = prepwise.advise(table, y, "linear", **options).findings
        return {(finding.kind, finding.column) for finding in findings if finding.kind in ("time", "groups")}

    assert list_findings(X) == {("time", "week"), ("groups", "shop")}
    assert not list_findings(X, time="week", groups="shop")
    assert not list_findings(X.sample(frac=1, random_state=0))


def test_latest_date_is_planned_and_recorded(rng):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=2000), "D")
    X, y = pd.DataFrame({"born": days - pd.Timedelta(9000, "D"), "sold": days[::-1]}), rng.normal(size=2000)
    advice = prepwise.advise(X, y, HistGradientBoostingRegressor())
    assert advice.plan.table["row_order"][0].name == "latest_date"
    assert get_statistics(advice.preprocessor().fit(X, y), "latest_date") == [{"time_column": "sold"}]


@pytest.mark.parametrize("is_date", [False, True])
def test_forest_gets_no_projection_that_extrapolates_time(rng, is_date):
    days = np.r_[np.arange(300), 400, 900]
    X = pd.DataFrame(rng.normal(size=(302, 2)), columns=["a", "b"])
    X.loc[300:] = 0.0
    y = X.a + X.b + days / 100
    X["t"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D") if is_date else days + 0.5
    steps = prepwise.advise(X[:300], y[:300], "forest").preprocessor().set_output(transform="pandas")
    projections = steps.fit(X[:300], y[:300]).transform(X[300:]).filter(like="direction")
    assert projections.nunique().tolist() == ([] if is_date else [1])


@pytest.mark.parametrize(
    ("make_table", "slot", "step", "phrase"),
    [
        (make_oversampled_table, "row_repeats", "repeats", "rows are copies"),
        (make_entity_table, "row_groups", "entities", "80 entities"),
    ],
)
def test_inference_is_explained_and_can_be_switched_off(rng, make_table, slot, step, phrase):
    X, y = make_table(rng)
    advice = prepwise.advise(X, y, "linear")
    assert advice.plan.table[slot][0].name == step
    assert phrase in " ".join(str(advice.explain(fitted=advice.pipeline().fit(X, y))).split())
    disabled = prepwise.advise(X, y, "linear", overrides={"*": {slot: "none"}})
    assert not get_statistics(disabled.pipeline().fit(X, y), step)


def test_oversampling_after_the_advice_is_detected(rng):
    X, y = make_oversampled_table(rng)
    is_original = ~X.index.duplicated()
    advice = prepwise.advise(X[is_original], y[is_original], "linear")
    assert "row_repeats" not in advice.plan.table
    assert get_statistics(advice.pipeline().fit(X, y), "repeats") == [{"copied_rows": (~is_original).sum()}]


def test_copies_of_a_continuous_target_are_detected(rng):
    X, y = pd.DataFrame({"x": rng.normal(size=300), "z": rng.normal(size=300)}), rng.normal(size=300)
    rows = np.arange(300).repeat(3)
    assert get_statistics(AdvisedRegressor(Ridge()).fit(X.iloc[rows], y[rows]), "repeats") == [{"copied_rows": 600}]


@pytest.mark.parametrize("noise", [0, 1])
def test_repeated_products_are_ordinary_data(rng, noise):
    codes = rng.integers(100, size=3000)
    X = pd.DataFrame({"product": [f"p{code}" for code in codes], "family": [f"f{code // 2}" for code in codes]})
    y = rng.normal(size=100)[codes] + noise * rng.normal(size=3000) > 0
    fitted = AdvisedClassifier(LogisticRegression()).fit(X[:2000], y[:2000])
    assert not get_statistics(fitted, "repeats")
    assert fitted.score(X[2000:], y[2000:]) > 0.7


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(
    "model",
    [SVR(), GridSearchCV(SVR(), {"C": [1]}, cv=2), RandomForestRegressor(5, random_state=0)],
    ids=["svm", "search", "forest"],
)
def test_zero_weight_rows_do_not_change_the_model(rng, model, portable):
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    y, has_weight = 500 * X.a, np.arange(200) % 4 > 0
    estimator = AdvisedRegressor(model, portable=portable)
    expected = estimator.fit(X[has_weight], y[has_weight], sample_weight=np.ones(150)).predict(X)
    estimator.fit(X, y.where(has_weight, 1e9), sample_weight=has_weight.astype(float))
    np.testing.assert_allclose(estimator.predict(X), expected)


def test_zero_weights_keep_classes_and_predefined_splits(rng):
    X, y = pd.DataFrame({"a": rng.normal(size=90)}), np.arange(90) % 3
    weights = (y < 2).astype(float)
    assert AdvisedClassifier(LogisticRegression()).fit(X, y, sample_weight=weights).classes_.tolist() == [0, 1, 2]
    search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=PredefinedSplit(np.arange(90) % 2))
    assert AdvisedRegressor(search).fit(X, X.a, sample_weight=weights).score(X, X.a) > 0.9
