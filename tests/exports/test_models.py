"""An exported pipeline makes the same predictions on each engine as in Python."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from packaging.version import Version
from sklearn import ensemble, linear_model, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV

import prepwise
from prepwise.adapters.sql.engines import DIALECTS
from prepwise.models.export_errors import ExportError
from tests.exports.engines import assert_close

pytestmark = pytest.mark.filterwarnings("ignore")


def make_table(rows, seed):
    rng = np.random.default_rng(seed)
    city = rng.integers(40 + seed, size=rows)  # a higher seed adds unseen categories
    X = pd.DataFrame(
        {
            "size": rng.lognormal(size=rows).round(1),
            "change": rng.integers(-2, 3, rows) * 0.1,
            "city": [f"City {index}" for index in city],
            "age": rng.normal(50, 10, rows),
            "plan": rng.choice(["a", "b", "c"], rows),
        }
    )
    signal = np.log1p(X["size"]) + 5 * X["change"] + np.sin(city * 7) + (X["plan"] == "b") + rng.normal(0, 0.3, rows)
    is_missing = rng.random(X.shape) < [0.1, 0.05 * bool(seed), 0.05, 0, 0.05 * bool(seed)]
    return X.mask(is_missing), signal.to_numpy()


X, SIGNAL = make_table(600, 0)
NEW_ROWS = pd.concat([X[:200], make_table(300, 5)[0]], ignore_index=True)
TARGETS = {
    "continuous": 1000 * np.exp(SIGNAL / 3),
    "binary": np.where(SIGNAL > 1, "it's high", "low"),
    "boolean": SIGNAL > 1,
    "multiclass": np.digitize(SIGNAL, [0.5, 1.5]),
    "string_labels": np.array(["low", "middle", "high"])[np.digitize(SIGNAL, [0.5, 1.5])],
    "integer_labels": np.array([30, 10, 20])[np.digitize(SIGNAL, [0.5, 1.5])],
}
NATIVE = {"overrides": {"city": {"encode": "native"}, "plan": {"encode": "native"}}}
SCALED = {"overrides": {"*": {"transform": "standardize"}}}


def fit_pipeline(model, target, **options):
    y = TARGETS[target]
    task = "regression" if target == "continuous" else "classification"
    return prepwise.advise(X, y, model, task=task, **options).pipeline().fit(X, y)


def assert_predictions_match(engine, fitted, tolerance=1e-9):
    prediction, probabilities = engine.compute_predictions(fitted, NEW_ROWS)
    expected = fitted.predict(NEW_ROWS)
    if expected.dtype.kind == "f":
        assert_close(prediction, expected.astype(float), tolerance)
    else:
        assert prediction.tolist() == expected.tolist()
    assert (probabilities is not None) == hasattr(fitted, "predict_proba")
    if probabilities is not None:
        assert_close(probabilities, fitted.predict_proba(NEW_ROWS).astype(float), tolerance)


LINEAR_MODELS = [
    (linear_model.Ridge(), "continuous"),
    (linear_model.LogisticRegression(), "binary"),
    (linear_model.LogisticRegression(), "multiclass"),
    (linear_model.PoissonRegressor(), "continuous"),
    (linear_model.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0), "multiclass"),
    (linear_model.RidgeClassifier(), "boolean"),
    (svm.LinearSVC(), "multiclass"),
    (LinearDiscriminantAnalysis(), "binary"),
    (GridSearchCV(linear_model.Lasso(), {"alpha": [0.1, 1]}, cv=2), "continuous"),
    (TransformedTargetRegressor(linear_model.Ridge(), func=np.log1p, inverse_func=np.expm1), "continuous"),
]


def get_test_id(value):
    return value if isinstance(value, str) else type(value).__name__


@pytest.mark.slow
@pytest.mark.parametrize(("model", "target"), LINEAR_MODELS, ids=get_test_id)
def test_linear_model_export_matches_predictions(engine, model, target):
    if engine.dialect == "spark" and (model, target) not in LINEAR_MODELS[:3]:
        pytest.skip("Spark takes seconds per query, so it runs only the first three models")
    assert_predictions_match(engine, fit_pipeline(model, target))


SMALL_ENSEMBLE = {"n_estimators": 10, "random_state": 0}
TREE_MODELS = [
    (tree.DecisionTreeClassifier(random_state=0), "multiclass"),
    (tree.DecisionTreeRegressor(min_samples_split=10**6), "continuous"),
    (ensemble.RandomForestClassifier(min_samples_leaf=7, **SMALL_ENSEMBLE), "multiclass"),
    (ensemble.RandomForestClassifier(min_samples_leaf=7, **SMALL_ENSEMBLE), "binary"),
    (ensemble.ExtraTreesRegressor(**SMALL_ENSEMBLE), "continuous"),
    (ensemble.GradientBoostingClassifier(**SMALL_ENSEMBLE), "multiclass"),
    (ensemble.GradientBoostingClassifier(loss="exponential", **SMALL_ENSEMBLE), "boolean"),
    (ensemble.GradientBoostingRegressor(**SMALL_ENSEMBLE), "continuous"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "target"), TREE_MODELS, ids=get_test_id)
def test_sklearn_tree_export_matches_predictions(ensemble_engine, model, target):
    if ensemble_engine.dialect == "spark" and (model, target) not in TREE_MODELS[:3]:
        pytest.skip("Spark takes seconds per query, so it runs only the first three models")
    assert_predictions_match(ensemble_engine, fit_pipeline(model, target))


def make_booster(library, target, **settings):
    class_suffix = "Regressor" if target == "continuous" else "Classifier"
    if library == "sklearn":
        return getattr(ensemble, f"HistGradientBoosting{class_suffix}")(max_iter=20, **settings)
    class_prefix, default_params = {
        "lightgbm": ("LGBM", {"verbose": -1}),
        "xgboost": ("XGB", {"enable_categorical": True}),
    }[library]
    return getattr(pytest.importorskip(library), class_prefix + class_suffix)(
        n_estimators=20, **default_params, **settings
    )


TOLERANCES = {"sklearn": 1e-9, "lightgbm": 1e-9, "xgboost": 5e-6}  # XGBoost sums its leaves in float32


@pytest.mark.slow
@pytest.mark.parametrize("target", ["continuous", "binary", "multiclass"])
@pytest.mark.parametrize("library", TOLERANCES)
def test_booster_export_supports_native_categories(ensemble_engine, library, target):
    if ensemble_engine.dialect == "spark" and target != "binary":
        pytest.skip("Spark takes seconds per query, so it runs one target")
    if (library, target) == ("xgboost", "binary"):
        target = "boolean"  # XGBoost rejects string labels
    category_params = {"min_data_per_group": 5, "cat_smooth": 1} if library == "lightgbm" else {}
    fitted = fit_pipeline(make_booster(library, target, **category_params), target, **NATIVE)
    assert len(prepwise.freeze(fitted).categories) == 2
    assert_predictions_match(ensemble_engine, fitted, TOLERANCES[library])


@pytest.mark.parametrize("target", ["binary", "boolean", "string_labels", "integer_labels"])
@pytest.mark.parametrize("native", [False, True])
def test_labelled_xgboost_export_preserves_labels_and_categories(onnxruntime, tmp_path, target, native):
    pytest.importorskip("xgboost")
    from prepwise.adapters.sklearn.labelled_xgboost import XGBClassifier

    fitted = fit_pipeline(XGBClassifier(n_estimators=20, enable_categorical=True), target, **(NATIVE if native else {}))
    assert set(fitted.predict(NEW_ROWS)) == set(TARGETS[target])
    if native:  # there are splits on one category of `plan` and on category sets of `city`
        set_sizes = fitted[-1].get_booster().trees_to_dataframe()["Category"].dropna().map(len)
        assert set_sizes.min() == 1 < set_sizes.max()
    assert_predictions_match(onnxruntime, fitted, TOLERANCES["xgboost"])
    prepwise.save(fitted, tmp_path / "saved")
    assert_predictions_match(onnxruntime, prepwise.load(tmp_path / "saved"), TOLERANCES["xgboost"])


@pytest.mark.parametrize(
    ("library", "target", "settings"),
    [
        ("sklearn", "continuous", {"loss": "gamma"}),
        ("lightgbm", "continuous", {"objective": "tweedie"}),
        ("lightgbm", "binary", {"sigmoid": 2}),
        ("lightgbm", "multiclass", {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
        ("lightgbm", "continuous", {"boosting_type": "dart"}),
        ("xgboost", "continuous", {"objective": "count:poisson"}),
        ("xgboost", "multiclass", {"num_parallel_tree": 2}),
    ],
)
def test_booster_export_supports_non_default_parameters(onnxruntime, library, target, settings):
    assert_predictions_match(
        onnxruntime, fit_pipeline(make_booster(library, target, **settings), target), TOLERANCES[library]
    )


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_early_stopped_booster_exports_best_iteration(onnxruntime, library):
    model, y = make_booster(library, "continuous", early_stopping_rounds=3, learning_rate=1), SIGNAL
    fitted = prepwise.AdvisedRegressor(model).fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])])
    assert getattr(fitted.model_, "best_iteration_", None) or fitted.model_.best_iteration < 17
    assert_predictions_match(onnxruntime, fitted, TOLERANCES[library])


@pytest.mark.parametrize("model", ["linear", "boosting"])
def test_export_inverts_target_scaling(onnxruntime, duckdb, model):
    fitted = fit_pipeline(model, "continuous", **SCALED)
    assert isinstance(fitted[-1], TransformedTargetRegressor)
    for engine in (onnxruntime, duckdb):
        assert_predictions_match(engine, fitted)


@pytest.mark.parametrize("max_nodes", [0, 10**6], ids=["arrays", "case"])
def test_both_sql_forms_of_trees_match_predictions(database, monkeypatch, max_nodes):
    monkeypatch.setattr(DIALECTS[database.dialect], "max_unrolled_tree_nodes", max_nodes)
    booster = ensemble.HistGradientBoostingClassifier(max_iter=2, max_leaf_nodes=8)
    assert_predictions_match(database, fit_pipeline(booster, "multiclass", **NATIVE))
    forest = ensemble.RandomForestClassifier(2, max_leaf_nodes=20, random_state=0)
    assert_predictions_match(database, fit_pipeline(forest, "multiclass"))


def test_float32_rounding_selects_the_same_branch(engine):
    values = np.float32([-1e-45, 0, 0.1, 1, 1.0000002, 1.0000005, 3, 1e30]).astype(float)
    fitted = prepwise.AdvisedRegressor(tree.DecisionTreeRegressor(), rules="base", roles={"x": "numeric"})
    fitted.fit(pd.DataFrame({"x": values}), np.arange(8.0))
    thresholds = np.float32(fitted.model_.tree_.threshold)
    neighbors = np.float64([np.nextafter(thresholds, direction) for direction in np.float32([-np.inf, np.inf])])
    midpoints = ((neighbors + thresholds) / 2).ravel()
    rows = pd.DataFrame({"x": [*midpoints, *np.nextafter(midpoints, np.inf), *np.nextafter(midpoints, -np.inf)]})
    assert_close(engine.compute_predictions(fitted, rows)[0], fitted.predict(rows))


def test_split_at_training_value_of_rounded_feature_matches(engine):
    rng = np.random.default_rng(0)
    rows = pd.concat([pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))] * 3, ignore_index=True)
    overrides = {"*": {"rotate": "pca"}}
    fitted = prepwise.AdvisedRegressor(ensemble.HistGradientBoostingRegressor(max_iter=10), overrides=overrides)
    fitted.fit(rows, rows["a"] * rows["b"])
    assert_close(engine.compute_predictions(fitted, rows)[0], fitted.predict(rows))


LOGISTIC = linear_model.LogisticRegression()
SMALL_FOREST = ensemble.RandomForestClassifier(**SMALL_ENSEMBLE)
EXPONENTIAL_BOOSTER = ensemble.GradientBoostingClassifier(loss="exponential", **SMALL_ENSEMBLE)
POSTPROCESSED_MODELS = [
    (CalibratedClassifierCV(LOGISTIC, method="isotonic", cv=2), "string_labels"),
    (TunedThresholdClassifierCV(CalibratedClassifierCV(svm.LinearSVC(), cv=2, ensemble=False), cv=2), "binary"),
    (CalibratedClassifierCV(SMALL_FOREST, method="isotonic", cv=2), "binary"),
    (CalibratedClassifierCV(SMALL_FOREST, cv=2, ensemble=False), "multiclass"),
    (CalibratedClassifierCV(EXPONENTIAL_BOOSTER, cv=2, ensemble=False), "boolean"),
    (FixedThresholdClassifier(SMALL_FOREST, threshold=0.3, pos_label="it's high"), "binary"),
    (FixedThresholdClassifier(svm.LinearSVC(), threshold=0.4, pos_label=False), "boolean"),
    (TunedThresholdClassifierCV(LOGISTIC, scoring=make_scorer(f1_score, pos_label="it's high"), cv=2), "binary"),
]
if Version(sklearn.__version__) >= Version("1.8"):
    POSTPROCESSED_MODELS += [
        (CalibratedClassifierCV(LOGISTIC, method="temperature", cv=2, ensemble=False), "binary"),
        (CalibratedClassifierCV(SMALL_FOREST, method="temperature", cv=2, ensemble=False), "multiclass"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "target"), POSTPROCESSED_MODELS, ids=get_test_id)
def test_calibrated_or_thresholded_export_matches_predictions(ensemble_engine, model, target):
    if ensemble_engine.dialect == "spark" and (model, target) not in POSTPROCESSED_MODELS[:2]:
        pytest.skip("Spark takes seconds per query, so it runs only the first two models")
    assert_predictions_match(ensemble_engine, fit_pipeline(model, target))


@pytest.mark.slow
@pytest.mark.parametrize("library", TOLERANCES)
def test_calibrator_around_advised_estimator_exports(onnxruntime, duckdb, library):
    settings = {"sigmoid": 2} if library == "lightgbm" else {}
    advised = prepwise.AdvisedClassifier(make_booster(library, "boolean", **settings))
    fitted = FixedThresholdClassifier(CalibratedClassifierCV(advised, cv=2), threshold=0.7).fit(X, TARGETS["boolean"])
    for engine in (onnxruntime, duckdb):
        assert_predictions_match(engine, fitted, TOLERANCES[library])


class RoundingRidge(linear_model.Ridge):
    def predict(self, X):
        return super().predict(X).round()


class DoublingTree(tree.DecisionTreeRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("make_model", "target", "cause"),
    [
        (lambda: "knn", "binary", "KNeighborsClassifier"),
        (RoundingRidge, "continuous", "RoundingRidge"),
        (DoublingTree, "continuous", "DoublingTree"),
        (lambda: linear_model.SGDClassifier(loss="modified_huber"), "binary", "SGDClassifier"),
        (lambda: TransformedTargetRegressor(func=np.sqrt, inverse_func=np.square), "continuous", "target transform"),
        (lambda: make_booster("lightgbm", "continuous", linear_tree=True), "continuous", "linear_tree"),
        (lambda: make_booster("lightgbm", "continuous", reg_sqrt=True), "continuous", "sqrt"),
        (lambda: make_booster("xgboost", "continuous", booster="dart"), "continuous", "booster=.dart."),
    ],
)
def test_unsupported_model_raises_export_error(make_model, target, cause):
    fitted = fit_pipeline(make_model(), target)
    with pytest.raises(ExportError, match=f"{cause}.*prepwise.freeze"):
        prepwise.to_onnx(fitted)
    with pytest.raises(ExportError, match=r"prepwise\.freeze\(fitted\)"):
        prepwise.to_sql(fitted, "new_rows")


SERVING_SCRIPT = """
import importlib.util, sys
sys.path.insert(0, "site")
import numpy as np, onnxruntime
assert not any(map(importlib.util.find_spec, ["prepwise", "sklearn", "pandas", "onnx"]))
columns = dict(np.load("rows.npz"))
np.save("served.npy", onnxruntime.InferenceSession("model.onnx").run(["probabilities"], columns)[0])
"""


def test_onnx_model_runs_with_only_onnxruntime_and_numpy(tmp_path):
    fitted = fit_pipeline("boosting", "binary", **NATIVE)
    (tmp_path / "model.onnx").write_bytes(prepwise.to_onnx(fitted).SerializeToString())
    used = NEW_ROWS[prepwise.freeze(fitted).used_columns]
    np.savez(
        tmp_path / "rows.npz",
        **{name: column if column.dtype == float else column.fillna("").to_numpy(str) for name, column in used.items()},
    )
    (tmp_path / "site").mkdir()
    for name in ("numpy", "onnxruntime"):
        for directory in Path(find_spec(name).origin).parents[1].glob(f"{name}*"):
            (tmp_path / "site" / directory.name).symlink_to(directory)
    subprocess.run([sys.executable, "-I", "-S", "-c", SERVING_SCRIPT], cwd=tmp_path, check=True)
    assert_close(np.load(tmp_path / "served.npy"), fitted.predict_proba(NEW_ROWS))
