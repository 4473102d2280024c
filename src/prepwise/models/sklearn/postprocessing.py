"""Extraction of scikit-learn's probability calibrators and decision thresholds."""

import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from prepwise.models.base import make_export_error
from prepwise.ops.base import FloatArray

THRESHOLD_CLASSIFIERS = (FixedThresholdClassifier, TunedThresholdClassifierCV)
POSTPROCESSORS = (CalibratedClassifierCV, *THRESHOLD_CLASSIFIERS)


class Sigmoid(NamedTuple):
    """Maps a response r to 1 / (1 + exp(−(slope · r + intercept)))."""

    slope: float
    intercept: float


class Interpolation(NamedTuple):
    """A piecewise linear function of the response, which is constant outside its `knots`."""

    knots: FloatArray
    values: FloatArray


class Temperature(NamedTuple):
    """Multiplies the logits of all classes by `inverse_temperature`."""

    inverse_temperature: float


class Calibration(NamedTuple):
    """The calibrators of one fitted `estimator`, which read its `response_method`."""

    estimator: Any
    response_method: str
    # One per response column, by the index of its class. A binary classifier has one, for the second class.
    calibrators: dict[int, Sigmoid | Interpolation] | Temperature


class Threshold(NamedTuple):
    """The class at `positive_index` is predicted if its response from `estimator` is at least `value`."""

    estimator: Any
    response_method: str
    value: float
    positive_index: int


class _IdentityClassifier(ClassifierMixin, BaseEstimator):
    """A fitted classifier whose response is its input. It lets a wrapper be probed without the wrapped model."""

    def __init__(self, classes: Any, response_method: str) -> None:
        self.classes = self.classes_ = classes
        self.response_method = response_method

        def return_input(X: Any) -> Any:
            return X

        return_input.__name__ = response_method  # scikit-learn dispatches on it
        setattr(self, response_method, return_input)

    def fit(self, X: Any, y: Any) -> "_IdentityClassifier":
        return self


def _select_response_method(estimator: Any, names: Any) -> str:
    return next(name for name in ([names] if isinstance(names, str) else names) if hasattr(estimator, name))


def extract_calibrations(model: CalibratedClassifierCV) -> list[Calibration]:
    """Return the members of a fitted `model`, whose probabilities it averages."""
    calibrations = []
    for member in model.calibrated_classifiers_:
        calibrators: dict[int, Sigmoid | Interpolation] | Temperature
        class_indices = [1] if len(model.classes_) == 2 else np.searchsorted(model.classes_, member.estimator.classes_)
        pairs = [(int(index), calibrator) for index, calibrator in zip(class_indices, member.calibrators, strict=False)]
        if model.method == "sigmoid":
            calibrators = {index: Sigmoid(-float(fitted.a_), -float(fitted.b_)) for index, fitted in pairs}
        elif model.method == "isotonic":
            calibrators = {
                index: Interpolation(fitted.X_thresholds_.astype(float), fitted.y_thresholds_.astype(float))
                for index, fitted in pairs
            }
        elif model.method == "temperature":
            calibrators = Temperature(float(member.calibrators[0].beta_))
        else:
            raise make_export_error(model, f"method={model.method!r}")
        response_method = _select_response_method(member.estimator, ("decision_function", "predict_proba"))
        calibrations.append(Calibration(member.estimator, response_method, calibrators))
    return calibrations


def calibrate_responses(model: CalibratedClassifierCV, member_index: int, response_method: str, responses: Any) -> Any:
    """Return the probabilities of one member of `model` if its estimator's `response_method` gave `responses`."""
    member = copy.copy(model.calibrated_classifiers_[member_index])
    member.estimator = _IdentityClassifier(member.estimator.classes_, response_method)
    return member.predict_proba(responses)


def extract_threshold(model: Any) -> Threshold:
    """Return the decision rule of a fitted model of one of the `THRESHOLD_CLASSIFIERS`."""
    estimator = getattr(model, "estimator_", model.estimator)
    names = ("predict_proba", "decision_function") if model.response_method == "auto" else model.response_method
    response_method = _select_response_method(estimator, names)
    value = model.best_threshold_ if isinstance(model, TunedThresholdClassifierCV) else model.threshold
    if value == "auto":
        value = 0.5 if response_method == "predict_proba" else 0.0

    # A tuned model takes the positive class from its scorer, so it is found by probing at and below the threshold.
    probe = copy.copy(model)
    probe.estimator_ = _IdentityClassifier(model.classes_, response_method)
    for positive_index in (1, 0):
        responses = np.array([value, np.nextafter(float(value), -np.inf)], float)
        if response_method == "predict_proba":
            columns = [np.full(2, np.nan), responses]
            responses = np.column_stack(columns if positive_index else columns[::-1])
        elif not positive_index:
            responses = -responses
        if np.array_equal(probe.predict(responses), model.classes_[[positive_index, 1 - positive_index]]):
            return Threshold(estimator, response_method, float(value), positive_index)
    raise make_export_error(model, "its decision rule")
