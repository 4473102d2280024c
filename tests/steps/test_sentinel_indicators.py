"""A detected sentinel keeps its own effect, in every model family."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error

import prepwise

pytestmark = pytest.mark.filterwarnings("ignore:.*may leak the target")  # the targets have no noise

ROW_COUNT = 600


def make_table(effects, fraction=0.12):
    """Return X and a noise-free target in which each key of `effects` fills `fraction` of the column `months`."""
    rng = np.random.default_rng(0)
    values = rng.integers(1, 80, ROW_COUNT).astype(float)
    y, draws = values / 40, rng.random(ROW_COUNT)
    for index, (sentinel, effect) in enumerate(effects.items()):
        is_selected = draws // fraction == index
        values[is_selected], y[is_selected] = sentinel, effect
    return pd.DataFrame({"months": values}), y


@pytest.mark.parametrize("family", ["linear", "svm", "knn", "mlp", "tree", "forest", "boosting"])
def test_several_sentinels_and_missing_values_stay_distinct(family):
    effects = {-9999: 5.0, -8888: -3.0, 999.9: 8.0}
    if family not in ("tree", "forest"):  # these get the median for NaN, with no indicator
        effects[np.nan] = -6.0
    X, y = make_table(effects)
    fitted = prepwise.AdvisedRegressor(family).fit(X, y)
    assert fitted.predict(pd.DataFrame({"months": list(effects)})) == pytest.approx(list(effects.values()), abs=0.6)


@pytest.mark.parametrize("family", ["bayes", "discriminant"])
def test_classifier_separates_two_sentinels(family):
    X, y = make_table({-99: 3.0, -98: -2.0})
    labels = y + np.random.default_rng(1).normal(size=ROW_COUNT) > 1
    fitted = prepwise.AdvisedClassifier(family).fit(X, labels)
    assert fitted.predict(pd.DataFrame({"months": [-99, -98]})).tolist() == [True, False]


@pytest.mark.parametrize("model", [Ridge(), RandomForestRegressor(10, random_state=0)])
def test_frequent_large_values_keep_their_effect(model):
    X, _ = make_table({500: 0, 1000: 0, 2000: 0}, fraction=0.03)
    fitted = prepwise.AdvisedRegressor(model).fit(X, X["months"])
    assert fitted.advice_.facts_of("months")["column.sentinels"] == 3
    assert root_mean_squared_error(X["months"], fitted.predict(X)) < 1


@pytest.mark.parametrize("family", ["linear", "tree"])
def test_sentinels_of_a_binary_column_stay_distinct(family):
    X, y = pd.DataFrame({"smokes": [0, 1, 999, 9999] * 50}), [0.0, 1.0, 5.0, -3.0] * 50
    assert prepwise.AdvisedRegressor(family).fit(X, y).predict(X[:4]) == pytest.approx(y[:4], abs=0.1)


def test_indicators_match_text_and_float32_and_omit_rare_sentinels():
    X, y = make_table({999.9: 3.0})
    X.loc[0, "months"] = -999
    steps = prepwise.advise(X, y, "linear", overrides={"*": {"interact": "none"}}).preprocessor().fit(X, y)
    assert steps.get_feature_names_out().tolist() == ["months=999.9", "months"]
    expected = steps.transform(X)
    np.testing.assert_allclose(steps.transform(X.astype("float32")), expected)
    np.testing.assert_allclose(steps.transform(X.astype(str)), expected)


def test_monotone_constraint_does_not_apply_to_sentinel_indicators():
    X, y = make_table({-99: 5.0, -98: -3.0})
    fitted = prepwise.AdvisedRegressor("linear", monotone={"months": "increasing"}).fit(X, y)
    assert fitted.predict(pd.DataFrame({"months": [-99, -98, 40]})) == pytest.approx([5, -3, 1], abs=0.1)


def test_portable_forest_keeps_its_sentinel():
    X, y = make_table({-999: 5.0})
    fitted = prepwise.AdvisedRegressor("tree", portable=True).fit(X, y)
    assert fitted.predict(pd.DataFrame({"months": [-999, 40]})) == pytest.approx([5, 1], abs=0.1)


def test_sql_and_onnx_keep_sentinels_distinct():
    duckdb, onnxruntime = pytest.importorskip("duckdb"), pytest.importorskip("onnxruntime")
    X, y = make_table({-9999: 5.0, -8888: -3.0, 999.9: 8.0, np.nan: -6.0})
    fitted = prepwise.AdvisedRegressor("linear", exportable=True).fit(X, y)
    expected = fitted.predict(X)
    connection = duckdb.connect()
    connection.register("loans", X)
    from_sql = connection.sql(prepwise.to_sql(fitted, "loans", dialect="duckdb")).df()["prediction"]
    np.testing.assert_allclose(from_sql, expected, atol=1e-9)
    session = onnxruntime.InferenceSession(prepwise.to_onnx(fitted).SerializeToString())
    np.testing.assert_allclose(
        session.run(["prediction"], {"months": X["months"].to_numpy()})[0].ravel(), expected, atol=1e-5
    )
