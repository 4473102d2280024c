"""Fitted pipelines that release 0.2.0 wrote must load and predict the same. Never edit a sample."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression

import prepwise

SAMPLES = Path(__file__).parent / "models" / "0.2.0"
SAMPLE_SKLEARN_VERSION = "1.9.1"

# Saved files and MLflow models name these classes by module path, and restore these attributes.
PREPROCESSOR_ATTRIBUTES = (
    "routes table columns named task time groups random_state notices plain_names frozen_ profile_ n_features_in_"
)
STORED_CLASSES = {
    "prepwise.adapters.sklearn.advised_pipeline.AdvisedPipeline": "steps",
    "prepwise.adapters.sklearn.advised_pipeline.InsideTheModel": PREPROCESSOR_ATTRIBUTES,
    "prepwise.adapters.sklearn.inside_folds.Prepared": "steps model steps_ key_",
    "prepwise.adapters.sklearn.labelled_xgboost.XGBClassifier": "labels_",
    "prepwise.adapters.sklearn.preprocessor.Preprocessor": PREPROCESSOR_ATTRIBUTES,
    "prepwise.adapters.sklearn.scaled_target.ScaledTargetRegressor": "regressor regressor_ transformer transformer_",
    "prepwise.ops.frozen.Frozen": "format columns named operations outputs categories learned",
    "prepwise.profilers.training.Histograms": "columns edges counts present",
    "prepwise.profilers.training.LevelCounts": "codes counts present from_numbers novelty",
    "prepwise.profilers.training.TrainingProfile": "format rows counted texts histograms levels",
}

requires_sample_sklearn = pytest.mark.skipif(
    sklearn.__version__ != SAMPLE_SKLEARN_VERSION, reason="skops files are tied to the scikit-learn that wrote them"
)


@pytest.fixture(scope="module")
def rows():
    return pd.read_csv(SAMPLES / "rows.csv")


def assert_predictions_unchanged(pipeline, rows, name):
    actual = pipeline.predict(rows) if name == "svr" else pipeline.predict_proba(rows)[:, 1]
    np.testing.assert_allclose(actual, pd.read_csv(SAMPLES / "predictions.csv")[name], rtol=1e-6)


def iter_instances(value):
    """Yield `value` and every object that it holds, at any depth."""
    yield value
    if isinstance(value, dict):
        children = value.values()
    elif isinstance(value, list | tuple):
        children = value
    elif type(value).__module__.startswith(("prepwise", "sklearn")):
        children = getattr(value, "__dict__", {}).values()
    else:
        children = ()
    for child in children:
        yield from iter_instances(child)


@pytest.mark.parametrize("path", STORED_CLASSES)
def test_stored_class_keeps_its_path(path):
    assert path in prepwise.trusted_types()
    if "xgboost" in path:
        pytest.importorskip("xgboost")
    stored_class = resolve_name(path)
    assert f"{stored_class.__module__}.{stored_class.__name__}" == path


def test_stored_classes_keep_their_attributes(customers):
    X, y = customers
    estimators = [
        prepwise.AdvisedRegressor("svm").fit(X, X["age"] + 30 * (y == "yes")),
        prepwise.AdvisedClassifier(CalibratedClassifierCV(LogisticRegression(), cv=2)).fit(X, y),
    ]
    expected_paths = {path for path in STORED_CLASSES if "xgboost" not in path}
    if find_spec("xgboost"):
        estimators.append(prepwise.AdvisedClassifier("xgboost").fit(X, y))
        expected_paths = set(STORED_CLASSES)
    checked_paths = set()
    for instance in iter_instances([estimator.pipeline_ for estimator in estimators]):
        path = f"{type(instance).__module__}.{type(instance).__name__}"
        if path in STORED_CLASSES and vars(instance).keys() >= set(STORED_CLASSES[path].split()):
            checked_paths.add(path)
    assert checked_paths == expected_paths


@pytest.mark.parametrize("name", ["svr", "calibrated", "lightgbm", "xgboost"])
def test_saved_features_load_without_model_library(name, rows):
    features = prepwise.load(SAMPLES / f"{name}.prepwise", model=False).transform(rows)
    assert len(features) == len(rows)
    if name == "svr":
        np.testing.assert_allclose(features, pd.read_csv(SAMPLES / "features.csv"), atol=1e-9)


@requires_sample_sklearn
@pytest.mark.parametrize("name", ["svr", "calibrated", "lightgbm", "xgboost"])
def test_saved_model_predicts_the_same(name, rows):
    if name in ("lightgbm", "xgboost"):
        pytest.importorskip(name)
    assert_predictions_unchanged(prepwise.load(SAMPLES / f"{name}.prepwise"), rows, name)


@requires_sample_sklearn
@pytest.mark.parametrize("name", ["svr", "calibrated"])
def test_skops_file_as_mlflow_writes_it_predicts_the_same(name, rows):
    with warnings.catch_warnings(action="error", category=prepwise.PrepwiseWarning):
        pipeline = skops.io.load(SAMPLES / f"{name}.skops", trusted=prepwise.trusted_types())
    assert_predictions_unchanged(pipeline, rows, name)


def test_frozen_json_gives_the_same_features(rows):
    frozen = prepwise.Frozen.from_json((SAMPLES / "features.json").read_bytes())
    pd.testing.assert_frame_equal(frozen.to_frame(rows), pd.read_csv(SAMPLES / "features.csv"), atol=1e-9)
