import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import sklearn
import skops.io
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedKFold, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import prepwise
from examples.customers import customers
from prepwise import AdvisedClassifier, AdvisedRegressor, AdvisedTransformer
from prepwise.errors import FormatError, UsageError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = customers(150)
Y = X.pop("churned")
X_NEW = customers(60, seed=1).assign(plan=["gold", None, "pro"] * 20)


class CustomModel(LogisticRegression):
    pass


@pytest.fixture(scope="module")
def fitted():
    return AdvisedClassifier("linear").fit(X, Y)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "churn.prepwise"


def rewrite_member(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {item: archive.read(item) for item in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for item, content in members.items():
            archive.writestr(item, change(content) if item == name else content)


def edit_manifest(path, **fields):
    rewrite_member(path, "manifest.json", lambda text: json.dumps(json.loads(text) | fields))


def assert_round_trip(fitted, path):
    prepwise.save(fitted, path)
    loaded = prepwise.load(path)
    methods = [name for name in ("predict", "predict_proba", "decision_function") if hasattr(fitted, name)]
    for method in methods or ["transform"]:
        np.testing.assert_array_equal(getattr(loaded, method)(X_NEW), getattr(fitted, method)(X_NEW))
    return loaded


def mark_slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


@pytest.mark.parametrize(
    "family",
    [
        "linear",
        "knn",
        "tree",
        *mark_slow("svm", "bayes", "mlp", "forest", "boosting", "lightgbm", "xgboost", "catboost"),
    ],
)
def test_load_preserves_predictions_of_every_family(family, path):
    if family in ("lightgbm", "xgboost", "catboost"):
        pytest.importorskip(family)
    assert_round_trip(AdvisedClassifier(family).fit(X, Y == "yes" if family == "xgboost" else Y), path)
    if family != "bayes":
        assert_round_trip(AdvisedRegressor(family).fit(X, X["age"] + 40.5 * (Y == "yes")), path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        RandomizedSearchCV(LogisticRegression(), {"C": scipy.stats.loguniform(0.1, 10)}, n_iter=2, cv=2),
        CalibratedClassifierCV(RidgeClassifier(), cv=StratifiedKFold(2)),
        *mark_slow(
            TunedThresholdClassifierCV(LogisticRegression(), cv=2),
            StackingClassifier([("a", RidgeClassifier()), ("b", RandomForestClassifier(3))], cv=2),
            GaussianProcessClassifier(),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_load_preserves_predictions_of_meta_estimators(model, path):
    assert_round_trip(AdvisedClassifier(model).fit(X, Y), path)


def test_save_supports_search_inside_scaled_target(path):
    search = RandomizedSearchCV(SVR(), {"C": scipy.stats.loguniform(0.1, 10)}, n_iter=2, cv=2)
    fitted = AdvisedRegressor(search).fit(X, X["age"] * 350.5 + 9000 * (Y == "yes"))
    assert_round_trip(fitted, path)
    assert isinstance(fitted.model_.regressor_, RandomizedSearchCV)


@pytest.mark.parametrize(
    "make_estimator",
    [
        lambda advice: advice.pipeline(),
        lambda advice: advice.preprocessor(),
        lambda advice: AdvisedTransformer("knn"),
        lambda advice: GridSearchCV(advice.pipeline(), {"model__C": [0.1, 1]}, cv=2),
        lambda advice: make_pipeline(AdvisedTransformer(), LogisticRegression()),
        lambda advice: make_pipeline(advice.preprocessor(), StandardScaler(), LogisticRegression()),
    ],
)
def test_save_accepts_every_kind_of_fitted_object(make_estimator, path):
    assert_round_trip(make_estimator(prepwise.advise(X, Y, LogisticRegression())).fit(X, Y), path)


def test_loaded_pipeline_freezes_refits_and_keeps_notes(fitted, path):
    prepwise.save(fitted, path, notes={"auc": np.float32(0.75), "spread": np.nan})
    loaded = prepwise.load(path)
    assert loaded.notes_ == {"auc": 0.75, "spread": None}
    assert prepwise.freeze(loaded).to_json() == prepwise.freeze(fitted).to_json()
    np.testing.assert_allclose(clone(loaded).fit(X, Y).predict_proba(X_NEW), fitted.predict_proba(X_NEW))


def test_untrusted_type_raises_unless_listed_in_trusted(path):
    fitted, name = AdvisedClassifier(CustomModel()).fit(X, Y), f"{__name__}.CustomModel"
    with pytest.raises(UsageError, match=name):
        prepwise.save(fitted, path)
    assert not path.exists()
    prepwise.save(fitted, path, trusted=[name])
    with pytest.raises(FormatError, match=name):
        prepwise.load(path)
    assert isinstance(prepwise.load(path, trusted=[name])[-1], CustomModel)
    np.testing.assert_array_equal(
        prepwise.load(path, model=False).transform(X_NEW), fitted.preprocessor_.transform(X_NEW)
    )


def test_load_rejects_scipy_distribution(fitted, path):
    prepwise.save(fitted, path)
    rewrite_member(path, "model.skops", lambda _: skops.io.dumps(scipy.stats.loguniform(1, 2)))
    with pytest.raises(FormatError, match=r"scipy\.stats"):
        prepwise.load(path)


def test_corrupted_file_raises_or_predicts_the_same(path):
    fitted = AdvisedClassifier("tree").fit(X[["age", "plan"]], Y)
    prepwise.save(fitted, path)
    original_bytes, expected = path.read_bytes(), fitted.predict_proba(X_NEW)
    for offset in [
        *range(0, len(original_bytes), len(original_bytes) // 20),
        *range(len(original_bytes) - 120, len(original_bytes), 2),
    ]:
        path.write_bytes(original_bytes[:offset])
        with pytest.raises(FormatError, match="damaged"):
            prepwise.load(path)
        path.write_bytes(original_bytes[:offset] + bytes([original_bytes[offset] ^ 255]) + original_bytes[offset + 1 :])
        try:
            np.testing.assert_array_equal(prepwise.load(path).predict_proba(X_NEW), expected)
        except FormatError as error:
            assert "damaged" in str(error)


@pytest.mark.parametrize("directory", sorted(Path(__file__).with_name("samples").iterdir()), ids=lambda item: item.name)
def test_stored_sample_loads(directory):
    """Never edit a sample: a new format adds a directory."""
    rows, features = prepwise.read_table(directory / "rows.csv"), pd.read_csv(directory / "features.csv")
    probabilities = features.pop("probability")
    steps = prepwise.load(directory / "churn.prepwise", model=False)
    assert steps.get_feature_names_out().tolist() == list(features)
    np.testing.assert_allclose(steps.transform(rows), features, atol=1e-9)
    assert [item.column for item in prepwise.drift(steps, rows)] == ["plan"]
    try:
        loaded = prepwise.load(directory / "churn.prepwise")
    except FormatError as error:
        assert "sklearn 1.9.1" in str(error) and sklearn.__version__ != "1.9.1"
    else:
        np.testing.assert_allclose(loaded.predict_proba(rows)[:, 1], probabilities, atol=1e-9)


def test_load_preserves_monotone_columns_and_reasons(path):
    fitted = AdvisedClassifier("boosting", monotone={"income": "decreasing"}).fit(X, Y)
    pd.testing.assert_frame_equal(
        prepwise.reasons(assert_round_trip(fitted, path), X[:5]), prepwise.reasons(fitted, X[:5])
    )


def test_load_rejects_newer_format(fitted, path):
    prepwise.save(fitted, path)
    edit_manifest(path, format=99, something="new")
    with pytest.raises(FormatError, match=r"format 99.*upgrade prepwise"):
        prepwise.load(path)


def test_load_verifies_predictions_after_library_upgrade(fitted, path):
    prepwise.save(fitted, path)
    edit_manifest(path, libraries={"sklearn": "1.0"})
    np.testing.assert_array_equal(prepwise.load(path).predict(X_NEW), fitted.predict(X_NEW))
    other_model = clone(fitted.model_).fit(fitted.preprocessor_.transform(X), Y[::-1])
    rewrite_member(path, "model.skops", lambda _: skops.io.dumps(other_model))
    with pytest.raises(FormatError, match=r"sklearn 1\.0.*no longer gives the same predictions"):
        prepwise.load(path)
    empty_archive = io.BytesIO()
    zipfile.ZipFile(empty_archive, "w").close()
    rewrite_member(path, "model.skops", lambda _: empty_archive.getvalue())
    with pytest.raises(FormatError, match=r"sklearn 1\.0, cannot be deserialized.*model=False"):
        prepwise.load(path)


def test_failed_save_keeps_existing_file(fitted, path):
    prepwise.save(fitted, path)
    original_bytes = path.read_bytes()
    with pytest.raises(UsageError, match="value of type object"):
        prepwise.save(fitted, path, notes={"odd": object()})
    assert (path.read_bytes(), list(path.parent.iterdir())) == (original_bytes, [path])


@pytest.mark.parametrize(
    ("make_estimator", "cause"),
    [
        (AdvisedClassifier, "not fitted"),
        (lambda: AdvisedClassifier(portable=True).fit(X, Y), "portable"),
        (lambda: make_pipeline(StandardScaler(), LogisticRegression()).fit(X[["age"]], Y), "not a pipeline that"),
    ],
)
def test_save_rejects_unsupported_object(make_estimator, cause, path):
    with pytest.raises(UsageError, match=cause):
        prepwise.save(make_estimator(), path)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["linear", "boosting"])
def test_mlflow_round_trip_in_default_format(family, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow_sklearn = pytest.importorskip("mlflow.sklearn")
    pipeline = AdvisedClassifier(family).fit(X, Y).pipeline_
    mlflow_sklearn.save_model(
        pipeline, tmp_path / "model", skops_trusted_types=prepwise.trusted_types(), pip_requirements=[]
    )
    assert (tmp_path / "model" / "model.skops").exists()
    loaded = mlflow_sklearn.load_model(str(tmp_path / "model"))
    np.testing.assert_array_equal(loaded.predict_proba(X_NEW), pipeline.predict_proba(X_NEW))
    assert prepwise.drift(loaded, X_NEW) == prepwise.drift(pipeline, X_NEW)
