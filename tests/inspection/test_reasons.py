from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, LinearSVC

import prepwise
from prepwise import AdvisedClassifier, AdvisedRegressor, effect_curve, importances, reasons
from prepwise.errors import DataError, UsageError

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::prepwise.PrepwiseWarning"
)
MODELS = ["linear", "svm", "knn", "mlp", "tree", "forest", "boosting", "lightgbm", "xgboost", "catboost"]


def predict_on_scale(fitted, X, scale):
    if scale == "target":
        return fitted.predict(X)
    if scale == "decision function":
        return fitted.decision_function(X)
    return {"log-odds": logit, "probability": np.asarray}[scale](fitted.predict_proba(X)[:, 1].astype(float))


def assert_additive(fitted, X, **options):
    contributions = reasons(fitted, X, orders=1, **options)
    scale = contributions.attrs["scale"]
    average = predict_on_scale(fitted, options.get("background", X), scale).mean()
    assert contributions.attrs["average"] == pytest.approx(average, abs=1e-4)
    np.testing.assert_allclose(contributions.sum(axis=1), predict_on_scale(fitted, X, scale) - average, atol=1e-4)
    return contributions


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=4)
@given(seed=st.integers(0, 99), classify=st.booleans(), interpretable=st.booleans(), use_background=st.booleans())
def test_reasons_sum_to_centered_prediction(
    make_loans, make_model, name, seed, classify, interpretable, use_background
):
    X, score = make_loans(200, seed)
    estimator_class, y = (AdvisedClassifier, score > 0) if classify else (AdvisedRegressor, score)
    fitted = estimator_class(make_model(name, estimator_class._task), interpretable=interpretable).fit(X, y)
    new_rows = make_loans(15, seed + 1)[0].set_axis(range(100, 115))
    contributions = assert_additive(fitted, new_rows, **({"background": X[:60]} if use_background else {}))
    assert (
        contributions.index.equals(new_rows.index) and list(contributions) == list(X) and not contributions["id"].any()
    )


@pytest.mark.parametrize(
    ("model", "options", "scale"),
    [
        (CalibratedClassifierCV(LinearSVC(), cv=2), {}, "probability"),
        (GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2), {}, "log-odds"),
        (LogisticRegression(), {"portable": True}, "log-odds"),
        (LinearSVC(), {"interpretable": True}, "decision function"),
        (PoissonRegressor(), {"interpretable": True}, "target"),
    ],
)
def test_reasons_are_additive_with_wrappers_and_links(make_loans, model, options, scale):
    X, score = make_loans(200)
    y = np.exp(score / 3) if scale == "target" else score > 0
    fitted = prepwise.advise(X, y, model, **options).pipeline().fit(X, y)
    assert assert_additive(fitted, X[:20]).attrs["scale"] == scale


@pytest.mark.parametrize("name", ["linear", "lightgbm", "xgboost", "catboost"])
@pytest.mark.parametrize("classes", [2, 3])
def test_native_contributions_do_not_depend_on_random_state(make_loans, make_model, name, classes):
    X, score = make_loans()
    y = pd.qcut(score, classes, labels=False)
    fitted = AdvisedClassifier(make_model(name, "classification"), interpretable=True).fit(X, y)
    first, second = (reasons(fitted, X[:30], orders=1, random_state=seed) for seed in (0, 1))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@pytest.mark.parametrize("model", ["linear", SVC(), "knn"])
@pytest.mark.parametrize("interpretable", [False, True])
def test_reasons_support_multiclass(make_loans, model, interpretable):
    X, score = make_loans(200)
    y = np.array(["low", "mid", "high"])[pd.qcut(score, 3, labels=False)]
    fitted, X = AdvisedClassifier(model, interpretable=interpretable).fit(X, y), X[:20]
    scores = getattr(fitted, "decision_function", getattr(fitted, "predict_proba", None))(X)
    centered_scores = scores - scores.mean(axis=0)
    np.testing.assert_allclose(reasons(fitted, X, label="low", orders=1).sum(axis=1), centered_scores[:, 1], atol=1e-9)
    predicted = centered_scores[np.arange(20), scores.argmax(axis=1)]
    np.testing.assert_allclose(reasons(fitted, X, orders=1).sum(axis=1), predicted, atol=1e-9)


def test_first_class_reasons_negate_second_class(make_loans):
    X, score = make_loans()
    fitted = AdvisedClassifier("tree").fit(X, np.where(score > 0, "bad", "good"))
    bad, good = (reasons(fitted, X[:20], label=label, orders=1) for label in ("bad", None))
    np.testing.assert_allclose(bad, -good)
    assert (good.attrs["label"], bad.attrs["average"]) == ("good", pytest.approx(1 - good.attrs["average"]))


@pytest.mark.slow
def test_sampled_reasons_approximate_exact_shapley_values(make_loans):
    X, score = make_loans()
    X = X[["income", "debt", "age"]]
    fitted, X = AdvisedRegressor("svm").fit(X, score), X[:16]

    def compute_coalition_value(coalition):
        return np.array([fitted.predict(X.assign(**X.loc[row, list(coalition)])).mean() for row in X.index])

    exact = pd.DataFrame(0.0, X.index, X.columns)
    for name in X:
        for size in range(3):
            for coalition in combinations(X.columns.drop(name), size):
                exact[name] += (
                    (compute_coalition_value([*coalition, name]) - compute_coalition_value(coalition))
                    * factorial(size)
                    * factorial(2 - size)
                    / 6
                )
    assert (reasons(fitted, X) - exact).abs().max(axis=None) < 0.05 * exact.abs().max(axis=None)


def test_reasons_with_background_do_not_depend_on_batch(make_loans):
    X, score = make_loans(100)
    fitted = AdvisedRegressor("knn").fit(X, score)
    batch_reasons = reasons(fitted, X[:5], background=X, orders=2)
    np.testing.assert_allclose(
        reasons(fitted, X.iloc[3].to_dict(), background=X, orders=2), batch_reasons[3:4], atol=1e-9
    )


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix, pd.DataFrame, lambda X: pa.table(pd.DataFrame(X))])
@pytest.mark.parametrize("name", ["linear", "tree", "lightgbm"])
def test_inspection_accepts_all_table_types(make_model, convert, name):
    values = np.random.default_rng(0).poisson(1.0, (200, 3)) * 1.5
    X, y = convert(values), values[:, 1] * 2
    fitted = AdvisedRegressor(make_model(name, "regression")).fit(X, y)
    contributions = assert_additive(fitted, X)
    assert contributions.abs().mean().argmax() == 1 and importances(fitted, X, y).index[0] == contributions.columns[1]
    assert effect_curve(fitted, X, contributions.columns[1])["prediction"][:4.5].is_monotonic_increasing


@pytest.mark.parametrize("model", [Ridge(), "svm"])
def test_noise_column_has_no_importance_after_pca(make_loans, model):
    (X, y), (X_new, y_new) = make_loans(1000), make_loans(300, seed=1)
    fitted = AdvisedRegressor(model, overrides={"*": {"rotate": "pca"}}).fit(X, y)
    assert all("noise" in source_columns for source_columns in prepwise.freeze(fitted).lineage)
    result = importances(fitted, X_new, y_new)
    assert abs(result["noise"]) < 0.02 and result["id"] == 0 and min(result["debt"], result["income"]) > 0.1
    magnitudes = reasons(fitted, X_new[:40], orders=4).abs().mean()
    assert magnitudes["noise"] < 0.15 * magnitudes["debt"]


def test_importances_accept_string_labels(make_loans):
    X, score = make_loans()
    y = np.where(score > 0, "bad", "good")
    fitted = AdvisedClassifier(exclude="age").fit(X, y)
    result = importances(fitted, X.drop(columns="age"), y)
    assert set(result.index[:3]) == {"debt", "income", "region"} and result["age"] == 0


def test_effect_curve_uses_original_units():
    rng = np.random.default_rng(0)
    price, days, shop = rng.integers(1000, 9000, 400), rng.integers(0, 900, 400), rng.choice(list("aab"), 400)
    X = pd.DataFrame(
        {"price": [f"${value:,}" for value in price], "day": np.datetime64("2020-01-01") + days, "shop": shop}
    )
    X.loc[:19, "price"], X.loc[20, "shop"], X.loc[21:40, "shop"] = None, "a rare one", "c"
    fitted = AdvisedRegressor().fit(X, price / 100 + days / 10 + 7 * (X["shop"] == "b"))
    curve = effect_curve(fitted, X, "price")["prediction"]
    assert np.isnan(curve.index[-1]) and np.polyfit(curve.index[:-1], curve.iloc[:-1], 1)[0] == pytest.approx(
        0.01, 0.05
    )
    assert effect_curve(fitted, X, "day").index.year[[0, -1]].tolist() == [2020, 2022]
    category_curve = effect_curve(fitted, X, "shop")["prediction"]
    assert category_curve.index.tolist() == ["a", "b", "c"] and category_curve["b"] - category_curve[
        "a"
    ] == pytest.approx(7, abs=1)


def test_invalid_arguments_raise_errors_that_name_the_cause(make_loans):
    X, score = make_loans()
    fitted = AdvisedClassifier().fit(X, score > 0)
    for error, cause, call in [
        (UsageError, "background=", lambda: reasons(fitted, X[:1])),
        (UsageError, "unknown class", lambda: reasons(fitted, X, label="bad")),
        (UsageError, "has no model", lambda: reasons(fitted.preprocessor_, X)),
        (UsageError, "not fitted", lambda: reasons(AdvisedClassifier(), X)),
        (UsageError, "does not use", lambda: effect_curve(fitted, X, "id")),
        (DataError, "lacks the column", lambda: reasons(fitted, X.drop(columns="debt"))),
        (DataError, "model's classes", lambda: importances(fitted, X, score)),
        (DataError, "one value", lambda: importances(fitted, X, score > 99)),
    ]:
        with pytest.raises(error, match=cause):
            call()


def test_loaded_model_can_be_inspected_and_keeps_ordinal_order(customers, tmp_path):
    pytest.importorskip("skops")
    X, y = customers
    prepwise.save(fitted := AdvisedClassifier().fit(X, y), tmp_path / "model")
    loaded = prepwise.load(tmp_path / "model")
    pd.testing.assert_frame_equal(reasons(loaded, X[:5], orders=1), reasons(fitted, X[:5], orders=1))
    assert str(prepwise.formula(loaded)) == str(prepwise.formula(fitted))
    assert effect_curve(loaded, X, "satisfaction").index.tolist() == ["low", "medium", "high"]
