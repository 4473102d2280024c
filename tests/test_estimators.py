import pickle

import numpy as np
import pytest
import sklearn
from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

import prepwise
from prepwise import AdvisedClassifier, AdvisedRegressor, AdvisedTransformer

pytestmark = pytest.mark.filterwarnings("ignore")

WEIGHTS_REASON = "Weights reach the model only, so a row of weight 2 is not two rows to the profile or the steps."
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": WEIGHTS_REASON,
    "check_sample_weight_equivalence_on_sparse_data": WEIGHTS_REASON,
}
CROSS_FITTING = dict.fromkeys(
    ["check_transformer_general", "check_transformer_data_not_an_array"],
    "A step that learns from the target cross-fits in fit_transform, which then differs from transform.",
)
SCALED_TARGET = {"*": {"transform": "standardize"}}


@pytest.fixture
def small_data(customers):
    return [part[:150] for part in customers]


@pytest.mark.slow
@parametrize_with_checks(
    [
        AdvisedClassifier(LogisticRegression()),
        AdvisedRegressor(Ridge()),
        AdvisedTransformer(),
        AdvisedTransformer("forest"),
        AdvisedClassifier("knn"),
    ],
    expected_failed_checks=lambda advised: CROSS_FITTING if advised.model == "forest" else EXPECTED_FAILURES,
)
def test_sklearn_contract(estimator, check):
    check(estimator)


def test_classifier_matches_advised_pipeline_and_clones_model(small_data):
    X, y = small_data
    model = LogisticRegression()
    advised = AdvisedClassifier(model).fit(X, y)
    advice = prepwise.advise(X, y, model)
    assert advised.advice_.plan == advice.plan and not hasattr(model, "coef_")
    expected = advice.pipeline().fit(X, y).predict_proba(X)
    for predictor in (advised, advised.pipeline_, pickle.loads(pickle.dumps(advised))):
        np.testing.assert_array_equal(predictor.predict_proba(X), expected)
    assert list(advised.feature_names_in_) == list(X) and list(advised.classes_) == ["no", "yes"]
    np.testing.assert_allclose(advised.predict_proba(X.iloc[0].to_dict()), expected[:1])


def test_estimator_exposes_only_model_methods():
    def list_methods(model):
        return {name for name in ("predict_proba", "decision_function") if hasattr(AdvisedClassifier(model), name)}

    assert list_methods(SVC()) == list_methods("svm") == {"decision_function"}
    assert list_methods(KNeighborsClassifier()) == {"predict_proba"}
    assert [has_fit_parameter(AdvisedClassifier(name), "sample_weight") for name in ("svm", "knn")] == [True, False]
    assert is_classifier(AdvisedClassifier()) and is_regressor(AdvisedRegressor())


def test_grid_search_tunes_model_and_choices(small_data):
    X, y = small_data
    choices = prepwise.advise(X, y, "knn", rules="paper").search_space().grid["choices"][:2]
    advised = AdvisedClassifier(KNeighborsClassifier(), rules="paper")
    search = GridSearchCV(advised, {"model__n_neighbors": [3, 30], "choices": choices}, cv=2, scoring="roc_auc")
    assert len(set(search.fit(X, y).cv_results_["mean_test_score"])) == 4


@pytest.mark.parametrize("overrides", [None, SCALED_TARGET])
@pytest.mark.parametrize("routing", [False, True])
def test_sample_weight_is_passed_to_model(small_data, overrides, routing):
    X, _ = small_data
    weights = np.arange(len(X)) % 3
    with sklearn.config_context(enable_metadata_routing=routing):
        advised = AdvisedRegressor(DummyRegressor(), rules="base", overrides=overrides)
        if routing:
            advised.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        all_rows_split = [(np.arange(len(X)),) * 2]
        results = cross_validate(
            advised, X, X["age"], cv=all_rows_split, params={"sample_weight": weights}, return_estimator=True
        )
    assert results["estimator"][0].predict(X[:1]) == pytest.approx(np.average(X["age"], weights=weights))


def test_validation_rows_are_preprocessed(small_data):
    class Recorder(DummyRegressor):
        def fit(self, X, y, eval_set, X_val):
            self.seen_ = X, eval_set[0][0], X_val
            return super().fit(X, y)

    X, y = small_data[0], small_data[0]["age"]
    training, *validation = (
        AdvisedRegressor(Recorder(), rules="paper").fit(X, y, eval_set=[(X, y)], X_val=X).model_.seen_
    )
    np.testing.assert_allclose(validation, [training, training])
    with pytest.raises(prepwise.PrepwiseError, match="target's transform"):
        AdvisedRegressor(Recorder(), overrides=SCALED_TARGET).fit(X, y, X_val=X)


def test_predict_keywords_are_passed_to_model(small_data):
    X, _ = small_data
    _, standard_deviation = AdvisedRegressor(BayesianRidge(), rules="base").fit(X, X["age"]).predict(X, return_std=True)
    assert standard_deviation.shape == (len(X),)


@pytest.mark.parametrize("portable", [False, True])
def test_transformer_returns_named_frames(small_data, portable):
    X, y = small_data
    X = X.set_axis(X.index + 1000)
    transformer = AdvisedTransformer("knn", portable=portable).set_output(transform="pandas")
    pipeline = make_pipeline(transformer, KNeighborsClassifier()).fit(X, y)
    frame = transformer.transform(X)
    assert list(frame) == list(transformer.get_feature_names_out()) == list(pipeline[-1].feature_names_in_)
    assert frame.index.equals(X.index)


def test_integer_column_labels_are_accepted(small_data):
    X, y = small_data[0].set_axis(range(small_data[0].shape[1]), axis=1), small_data[1]
    assert AdvisedClassifier(portable=True).fit(X, y).score(X, y) > 0.6


def test_regressor_rejects_classifier(small_data):
    X, _ = small_data
    with pytest.raises(prepwise.PrepwiseError, match="is a classifier"):
        AdvisedRegressor(SVC()).fit(X, X["age"])
