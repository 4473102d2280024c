import inspect

import numpy as np
import pytest
from scipy import stats
from sklearn import calibration, compose, ensemble, frozen, model_selection, multiclass, naive_bayes, neighbors, svm
from sklearn import discriminant_analysis as discriminant
from sklearn import gaussian_process as gaussian
from sklearn import linear_model as linear
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators, get_tags

import prepwise
from prepwise.core.facts import FACTS
from prepwise.profilers.model import compute_model_facts

pytestmark = pytest.mark.filterwarnings("ignore")

Histogram = ensemble.HistGradientBoostingClassifier
Search = model_selection.GridSearchCV


class RandomForestLookalike(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self


class CustomNeighbors(neighbors.KNeighborsClassifier):
    pass


class DuckTypedRegressor:
    def fit(self, X, y):
        self.mean = np.mean(y) + 0 * np.asarray(X, dtype=float).sum()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean)


def assert_model_facts(model, expected):
    facts = compute_model_facts(model)
    assert {name: facts.get(f"model.{name}") for name in expected} == expected


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            linear.LogisticRegression(C=4),
            {"family": "linear", "penalty": "l2", "penalty_strength": 0.25},
        ),
        (linear.LogisticRegression(C=np.inf), {"penalty": "none"}),
        (linear.LogisticRegression(l1_ratio=1), {"penalty": "l1"}),
        (linear.LogisticRegression(l1_ratio=0.5), {"penalty": "both"}),
        (linear.LogisticRegressionCV(), {"penalty": "l2", "tunes_penalty": True, "penalty_strength": None}),
        (linear.LinearRegression(), {"penalty": "none", "kind": "regressor"}),
        (linear.Lasso(0.1), {"penalty": "l1", "penalty_strength": 0.1, "tunes_penalty": False}),
        (linear.LassoLarsIC(), {"penalty": "l1", "tunes_penalty": True}),
        (linear.ElasticNetCV(l1_ratio=[0.1, 1]), {"penalty": "both", "tunes_penalty": True}),
        (linear.SGDClassifier(), {"penalty": "l2"}),
        (linear.Perceptron(), {"penalty": "none"}),
        (linear.PoissonRegressor(), {"transforms_target": True}),
        (linear.TweedieRegressor(), {"transforms_target": False}),
        (linear.TweedieRegressor(power=1.5), {"transforms_target": True}),
        (linear.RANSACRegressor(neighbors.KNeighborsRegressor()), {"family": "knn"}),
        (svm.SVC(), {"family": "svm", "kernel": "rbf", "is_linear": False}),
        (svm.SVC(kernel="linear"), {"family": "svm", "kernel": "linear", "is_linear": True}),
        (svm.LinearSVC(penalty="l1"), {"kernel": "linear", "penalty": "l1"}),
        (KernelRidge(kernel="poly"), {"family": "svm", "kernel": "other"}),
        (gaussian.GaussianProcessRegressor(2 * gaussian.kernels.RBF()), {"kernel": "rbf"}),
        (gaussian.GaussianProcessRegressor(gaussian.kernels.Matern()), {"kernel": "other"}),
        (discriminant.LinearDiscriminantAnalysis(), {"family": "discriminant", "is_linear": True}),
        (discriminant.QuadraticDiscriminantAnalysis(), {"family": "discriminant", "is_linear": False}),
        (naive_bayes.ComplementNB(), {"likelihood": "counts", "accepts_negative": False}),
        (neighbors.KNeighborsClassifier(metric="nan_euclidean"), {"accepts_missing": True}),
        (
            Histogram(),
            {"family": "boosting", "accepts_missing": True, "accepts_categories": True, "accepts_sparse": False},
        ),
        (Histogram(categorical_features=None), {"accepts_categories": False}),
        (Histogram(max_bins=32), {"accepts_categories": False}),
        (Histogram(interaction_cst="pairwise"), {"column_parameter": None}),
        (ensemble.HistGradientBoostingRegressor(loss="poisson"), {"transforms_target": True}),
        (ensemble.GradientBoostingRegressor(), {"family": "boosting", "accepts_missing": False}),
        (ensemble.RandomForestClassifier(2).fit([[0], [1]], [0, 1]), {"family": "forest"}),
        (CustomNeighbors(), {"family": "knn", "name": "CustomNeighbors"}),
        (RandomForestLookalike(), {"family": "unknown", "kind": "classifier"}),
        (DuckTypedRegressor(), {"family": "unknown", "kind": None, "accepts_missing": False, "accepts_sparse": False}),
        # Wrappers
        (ensemble.BaggingClassifier(), {"family": "forest", "accepts_missing": True}),
        (ensemble.BaggingClassifier(svm.SVC()), {"family": "svm", "kernel": "rbf", "name": "SVC"}),
        (ensemble.BaggingClassifier(Histogram()), {"family": "boosting", "accepts_categories": False}),
        (ensemble.BaggingClassifier(naive_bayes.MultinomialNB()), {"accepts_negative": False}),
        (ensemble.AdaBoostRegressor(), {"family": "boosting", "accepts_missing": False}),
        (calibration.CalibratedClassifierCV(), {"kernel": "linear"}),
        (calibration.CalibratedClassifierCV(Histogram()), {"accepts_missing": True, "accepts_categories": True}),
        (multiclass.OneVsOneClassifier(Histogram()), {"accepts_categories": False}),
        (Search(svm.SVC(), {"kernel": ["linear"]}), {"kernel": "linear", "kind": "classifier"}),
        (Search(svm.SVC(), [{"kernel": ["linear"]}, {"gamma": [1]}]), {"family": "svm", "kernel": None}),
        (Search(linear.Ridge(), {"alpha": np.logspace(-2, 2)}), {"tunes_penalty": True, "penalty_strength": None}),
        (Search(linear.Ridge(), {"tol": [0.1, 0.2]}), {"tunes_penalty": False, "penalty_strength": 1.0}),
        (model_selection.RandomizedSearchCV(svm.SVR(), {"C": stats.expon()}), {"tunes_penalty": True}),
        (Search(Pipeline([("m", svm.SVC())]), {"m": [CustomNeighbors(), Histogram()]}), {"family": "unknown"}),
        (make_pipeline(StandardScaler(), Histogram()), {"family": "boosting", "accepts_categories": False}),
        (ensemble.VotingClassifier([("a", CustomNeighbors()), ("b", "drop")]), {"family": "knn"}),
        (
            ensemble.VotingClassifier([("a", CustomNeighbors()), ("b", Histogram())]),
            {"family": "unknown", "accepts_missing": False},
        ),
        (
            ensemble.StackingClassifier([("a", ensemble.ExtraTreesClassifier()), ("b", Histogram())]),
            {"family": "forest", "accepts_missing": True, "accepts_sparse": False},
        ),
        (compose.TransformedTargetRegressor(), {"family": "linear", "transforms_target": False}),
        (
            Search(compose.TransformedTargetRegressor(svm.SVR(), transformer=StandardScaler()), {"regressor__C": [1]}),
            {"family": "svm", "transforms_target": True, "kind": "regressor"},
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_model_facts_match_class_and_parameters(model, expected):
    assert_model_facts(model, expected)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (svm.SVC, "estimator instance"),
        (svm.SVC(kernel="precomputed"), "precomputed"),
        (calibration.CalibratedClassifierCV(frozen.FrozenEstimator(svm.SVC())), "never refitted"),
        (Search(Histogram(interaction_cst=[[0]]), {}), "interaction_cst"),
    ],
)
def test_advise_rejects_model_that_cannot_take_new_features(customers, model, cause):
    with pytest.raises(prepwise.PrepwiseError, match=cause):
        prepwise.advise(*customers, model)


def test_unknown_model_receives_finite_features(customers):
    X, _ = customers
    advice = prepwise.advise(X.drop(columns="age"), X["age"], DuckTypedRegressor())
    assert np.isfinite(advice.preprocessor().fit_transform(X, X["age"])).all()


def iter_sklearn_models():
    for name, cls in all_estimators(["classifier", "regressor"]):
        base = linear.LogisticRegression() if issubclass(cls, ClassifierMixin) else linear.Ridge()
        parameters = inspect.signature(cls).parameters
        params = {
            "n_estimators": 5,
            "radius": 1e3,
            "out_of_bounds": "clip",
            "n_components": 1,
            "reg_param": 0.1,
            "estimators": [("base", base)],
        }
        if "estimator" in parameters and not issubclass(cls, ensemble.BaseEnsemble | linear.RANSACRegressor):
            params["estimator"] = base
        yield pytest.param(cls(**{key: value for key, value in params.items() if key in parameters}), id=name)


SKLEARN_MODELS = list(iter_sklearn_models())


def test_every_sklearn_model_has_valid_facts_and_family():
    names_without_family = set()
    for (model,), *_ in SKLEARN_MODELS:
        facts = compute_model_facts(model)
        assert not any(FACTS[name].describe_type_error(value) for name, value in facts.items())
        assert all(name in facts for name, fact in FACTS.items() if name.startswith("model.") and not fact.optional)
        names_without_family |= {facts["model.name"]} if facts["model.family"] == "unknown" else set()
    assert names_without_family == {"DummyClassifier", "DummyRegressor", "IsotonicRegression"}


def fit_and_predict(model, customers, **options):
    X, y = customers
    X = X.rename(columns={"city": 'city [a,"b"]: <c>'})
    if not is_classifier(model):
        X, y = X.drop(columns="age"), X["age"].astype(float)
    tags = get_tags(model)
    if options.get("portable") and not tags.input_tags.two_d_array:
        X = X[["support_calls"]]  # the model accepts one feature, and no portable step selects one
    y = (y == "yes").to_numpy(int) if is_classifier(model) else y.to_numpy()  # XGBoost accepts only integer labels
    if not tags.target_tags.single_output:
        y = y[:, None]
    pipeline = prepwise.advise(X[:300], y[:300], model, **options).pipeline().fit(X[:300], y[:300])
    X_new = X[300:].assign(support_calls=X["support_calls"][300:].mask(X.index[300:] % 7 == 0) * 3 - 1)
    predicted = pipeline.predict(X_new)
    assert len(predicted) == len(X_new)
    assert set(np.ravel(predicted)) <= set(np.ravel(y)) if is_classifier(model) else np.isfinite(predicted).all()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"portable": True}], ids=["default", "portable"])
@pytest.mark.parametrize("model", SKLEARN_MODELS)
def test_every_sklearn_model_fits_mixed_table(model, customers, options):
    fit_and_predict(model, customers, **options)


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", ["none", "search", "calibration", "bagging", "target"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_boosters_fit_alone_and_wrapped(library, wrapper, customers):
    prefix, params, accepts_categories = {
        "xgboost": ("XGB", {"enable_categorical": True, "n_jobs": 1}, True),
        "lightgbm": ("LGBM", {"verbose": -1, "n_jobs": 1}, True),
        "catboost": ("CatBoost", {"verbose": 0, "allow_writing_files": False, "thread_count": 1}, True),
    }[library]
    kind = "Regressor" if wrapper == "target" else "Classifier"
    model = getattr(pytest.importorskip(library), prefix + kind)(n_estimators=5, **params)
    model = {
        "none": model,
        "search": Search(model, {"max_depth": [2, 3]}, cv=2),
        "calibration": calibration.CalibratedClassifierCV(model, cv=2),
        "bagging": ensemble.BaggingClassifier(model, 2),
        "target": compose.TransformedTargetRegressor(model, transformer=StandardScaler()),
    }[wrapper]
    accepts_categories &= wrapper != "bagging"
    assert_model_facts(
        model,
        {"family": "boosting", "kind": kind.lower(), "accepts_missing": True, "accepts_categories": accepts_categories},
    )
    fit_and_predict(model, customers)
    if accepts_categories:
        fit_and_predict(model, customers, overrides={"*": {"encode": "native"}})


@pytest.mark.slow
def test_booster_parameters_determine_facts():
    xgboost, lightgbm, catboost = map(pytest.importorskip, ("xgboost", "lightgbm", "catboost"))
    assert_model_facts(
        xgboost.XGBClassifier(enable_categorical=False), {"accepts_categories": False, "transforms_target": False}
    )
    assert_model_facts(xgboost.XGBRFClassifier(), {"family": "forest"})
    assert_model_facts(xgboost.XGBRegressor(booster="gblinear"), {"family": "linear"})
    assert_model_facts(xgboost.XGBRegressor(objective="count:poisson"), {"transforms_target": True})
    assert_model_facts(
        lightgbm.LGBMRegressor(boosting_type="rf", objective="tweedie"), {"family": "forest", "transforms_target": True}
    )
    assert_model_facts(
        catboost.CatBoostRegressor(loss_function="Tweedie:variance_power=1.5"), {"transforms_target": True}
    )
    assert_model_facts(catboost.CatBoostClassifier(text_features=["note"]), {"column_parameter": "text_features"})
