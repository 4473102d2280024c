"""Models that cross-validate, and models whose settings restrict the preprocessing."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import calibration, compose, ensemble, model_selection
from sklearn.base import clone
from sklearn.decomposition import NMF
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import prepwise
from prepwise import AdvisedClassifier, AdvisedRegressor
from prepwise.errors import UsageError

pytestmark = pytest.mark.filterwarnings("ignore")
LINEAR = LogisticRegression()
SEARCH = GridSearchCV(LINEAR, {"C": [0.1, 1]}, cv=3)
RECORDED_ROW_COUNTS = []


def record_row_count(values):
    RECORDED_ROW_COUNTS.append(len(values))
    return values


@pytest.fixture
def mixed_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.uniform(1, 9, 300), "b": rng.lognormal(size=300), "c": rng.choice(list("uvwx"), 300)})
    return X, (X.a / 2 + (X.c == "u") + rng.normal(size=300) / 3).to_numpy()


@pytest.mark.parametrize(
    "model",
    [
        SEARCH,
        model_selection.RandomizedSearchCV(
            make_pipeline(StandardScaler(), LINEAR), {"logisticregression__C": [1]}, cv=3
        ),
        calibration.CalibratedClassifierCV(LINEAR, cv=3, ensemble=False),
        model_selection.TunedThresholdClassifierCV(LINEAR, cv=3),
        ensemble.StackingClassifier([("a", LINEAR), ("b", LogisticRegression(C=0.1))], cv=3),
        ensemble.VotingClassifier([("a", SEARCH), ("b", LINEAR)], voting="soft"),
        OneVsRestClassifier(SEARCH),
    ],
    ids=lambda model: type(model).__name__,
)
def test_steps_are_fitted_in_each_fold_and_then_on_all_rows(mixed_table, model):
    X, y = mixed_table[0], (mixed_table[1] > 2.7).astype(int)
    prepwise.register_function("record_row_count", record_row_count)
    RECORDED_ROW_COUNTS.clear()
    fitted = AdvisedClassifier(model, overrides={"a": {"shape": {"function": {"name": "record_row_count"}}}}).fit(X, y)
    assert {200, 100} <= set(RECORDED_ROW_COUNTS) and b"inside_folds" not in pickle.dumps(fitted)
    expected = fitted.advice_.preprocessor().fit(X, y).transform(X)
    np.testing.assert_allclose(prepwise.freeze(fitted).transform(X), expected)
    np.testing.assert_array_equal(fitted.advice_.pipeline().fit(X, y).predict_proba(X), fitted.predict_proba(X))
    assert fitted.score(X, y) > 0.85


def test_search_keeps_parameter_names_and_does_not_leak_target():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(200, 200))), rng.integers(2, size=200)
    advised = AdvisedClassifier(SEARCH, overrides={"*": {"select": "anova"}})
    search = advised.set_params(model__estimator__max_iter=50).fit(X, y).model_
    assert search.best_score_ < 0.6 and set(search.best_params_) == {"C"}
    assert type(search.best_estimator_) is LogisticRegression and search.best_estimator_.max_iter == 50


def test_search_fits_on_scaled_target(mixed_table):
    X, y = mixed_table[0], 1000 * mixed_table[1]
    assert AdvisedRegressor(GridSearchCV(SVR(), {"C": [1, 2]}, cv=2)).fit(X, y).score(X, y) > 0.8


def test_calibrated_ensemble_predicts_but_cannot_be_frozen(mixed_table):
    X, y = mixed_table[0], mixed_table[1] > 2.7
    fitted = AdvisedClassifier(calibration.CalibratedClassifierCV(LINEAR, cv=3)).fit(X, y)
    np.testing.assert_allclose(fitted.predict_proba(X.iloc[0].to_dict()), fitted.pipeline_.predict_proba(X)[:1])
    np.testing.assert_allclose(clone(fitted.pipeline_).fit(X, y).predict_proba(X), fitted.predict_proba(X))
    assert fitted.preprocessor_.transform(X).shape[0] == 300
    with pytest.raises(UsageError, match="ensemble=False"):
        prepwise.freeze(fitted)


def test_model_with_builtin_cv_is_not_wrapped(mixed_table):
    assert type(AdvisedRegressor(RidgeCV(cv=3)).fit(*mixed_table).model_) is RidgeCV


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("by_name", [False, True])
def test_groups_reach_search_splitter(mixed_table, by_name, routing):
    (X, y), group_id = mixed_table, np.arange(300) // 10
    search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=routing):
        advised = AdvisedRegressor(search, groups="group_id" if by_name else None)
        fitted = advised.fit(X.assign(group_id=group_id), y) if by_name else advised.fit(X, y, groups=group_id)
    assert fitted.model_.n_splits_ == 3


def test_unrequested_sample_weight_raises_with_metadata_routing(mixed_table):
    with sklearn.config_context(enable_metadata_routing=True), pytest.raises(ValueError, match="set_fit_request"):
        AdvisedRegressor(Ridge().set_fit_request(sample_weight=None)).fit(*mixed_table, sample_weight=np.ones(300))


def test_pipeline_passes_model_sample_weight_to_steps(mixed_table):
    (X, y), weights = mixed_table, np.arange(300) % 2
    advice = prepwise.advise(X, y, Ridge())
    weighted = advice.pipeline().fit(X, y, model__sample_weight=weights)
    np.testing.assert_allclose(weighted.predict(X), advice.pipeline().fit(X[1::2], y[1::2]).predict(X))


def test_model_without_intercept_predicts_zero_at_origin(mixed_table):
    X = mixed_table[0][["a", "b"]]
    fitted = AdvisedRegressor(LinearRegression(fit_intercept=False)).fit(X, 80 * X.a + 3 * X.b)
    np.testing.assert_allclose(fitted.predict(pd.DataFrame({"a": [0, 1], "b": [0, 1]})), [0, 83], atol=1e-8)


def test_positive_coefficients_give_increasing_predictions(mixed_table):
    X = mixed_table[0][["a", "b"]]
    fitted = AdvisedRegressor(LinearRegression(positive=True)).fit(X, (X.a - 4) ** 2 + X.a * (1 - X.b))
    assert np.diff(fitted.predict(pd.DataFrame({"a": np.linspace(0, 10, 50), "b": 5.0}))).min() >= 0


@pytest.mark.parametrize("metric", ["haversine", "hamming", "jaccard"])
def test_raw_value_metric_receives_unchanged_columns(metric):
    rng = np.random.default_rng(0)
    values = {"haversine": rng.uniform(-1, 1, (200, 2)), "hamming": rng.integers(5, size=(200, 6))}
    X = pd.DataFrame(values.get(metric, rng.integers(2, size=(200, 8)))).add_prefix("v")
    model, y = KNeighborsRegressor(metric=metric), rng.normal(size=200)
    np.testing.assert_array_equal(AdvisedRegressor(model).fit(X, y).preprocessor_.transform(X), X)


@pytest.mark.parametrize(
    "model",
    [
        LinearDiscriminantAnalysis(solver="eigen"),
        make_pipeline(SelectKBest(chi2, k=3), LINEAR),
        make_pipeline(NMF(2), LINEAR),
    ],
)
def test_model_with_input_restrictions_fits_advised_features(mixed_table, model):
    X, y = mixed_table[0].assign(b=mixed_table[0].b - 1), mixed_table[1] > 2.7
    assert AdvisedClassifier(model).fit(X, y).score(X, y) > 0.7


def test_pipeline_with_column_transformer_raises(mixed_table):
    model = make_pipeline(compose.make_column_transformer((StandardScaler(), [0])), Ridge())
    with pytest.raises(prepwise.PrepwiseError, match="ColumnTransformer"):
        AdvisedRegressor(model).fit(*mixed_table)


def test_return_std_is_in_target_unit(mixed_table):
    X, y = mixed_table
    kernel = ConstantKernel() * RBF()  # the default kernel's amplitude is fixed in older versions of scikit-learn
    small, large = (
        AdvisedRegressor(GaussianProcessRegressor(kernel, alpha=0.1 * unit**2))
        .fit(X, unit * y)
        .predict(X, return_std=True)
        for unit in (1, 1000)
    )
    np.testing.assert_allclose(large, 1000 * np.array(small), rtol=1e-2)


def test_routed_sample_weight_reaches_search_and_named_model(mixed_table):
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        for estimator in (GridSearchCV(model, {"alpha": [1]}, cv=2), "linear"):
            assert (
                AdvisedRegressor(estimator).fit(*mixed_table, sample_weight=np.arange(300) % 3).score(*mixed_table)
                > 0.8
            )


def test_search_can_replace_nested_estimator(mixed_table):
    X, y = mixed_table[0], mixed_table[1] > 2.7
    search = GridSearchCV(calibration.CalibratedClassifierCV(LINEAR, cv=2), {"estimator": [LINEAR]}, cv=2)
    assert AdvisedClassifier(search).fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("transform_input", [None, ["X_val"]])
def test_eval_set_raises_if_it_would_skip_user_pipeline_steps(mixed_table, transform_input):
    user_pipeline = make_pipeline(StandardScaler(), Ridge(), transform_input=transform_input)
    with pytest.raises(UsageError, match="own pipeline"):
        AdvisedRegressor(user_pipeline).fit(*mixed_table, ridge__eval_set=[mixed_table])
