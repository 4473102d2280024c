"""Applies the calibrators of a `CalibratedClassifierCV` to a classifier's responses, in any `Algebra`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from prepwise.adapters.exports.algebra import Algebra, Column
from prepwise.models.export_errors import ModelExportError
from prepwise.models.sklearn.postprocessing import Calibration, Interpolation, Sigmoid, Temperature, calibrate_responses

_LOG_OFFSET = 1e-12  # what temperature scaling adds to a probability before it takes the logarithm
_PROBE_ROW_COUNT = 64
_TOLERANCE = 1e-4  # a calibrator of XGBoost computes in float32


def apply_calibration(
    calibration: Calibration, responses: Sequence[Column], class_count: int, algebra: Algebra
) -> list[Column]:
    """Return the probability of each class. `responses` has a column per class, or one binary decision score."""
    calibrators = calibration.calibrators
    if isinstance(calibrators, Temperature):
        logits = responses
        if calibration.response_method == "predict_proba":
            logits = [algebra.log(probability + _LOG_OFFSET) for probability in responses]
        elif len(responses) == 1:
            logits = [responses[0] * -1.0, responses[0]]
        return algebra.softmax([logit * calibrators.inverse_temperature for logit in logits])
    if class_count == 2:
        probability = _apply_calibrator(calibrators[1], responses[-1], algebra)
        return [probability * -1.0 + 1.0, probability]

    numerators = {
        class_index: _apply_calibrator(calibrator, response, algebra)
        for (class_index, calibrator), response in zip(calibrators.items(), responses, strict=True)
    }
    total = algebra.sum_columns(list(numerators.values()))
    # If every calibrator gives 0, the classes are equally likely.
    is_zero = algebra.is_zero(total)
    denominator = total + is_zero * float(class_count)
    return [(is_zero + numerators.get(index, 0.0)) / denominator for index in range(class_count)]


def _apply_calibrator(calibrator: Sigmoid | Interpolation, response: Column, algebra: Algebra) -> Column:
    if isinstance(calibrator, Sigmoid):
        return algebra.logistic(response * calibrator.slope + calibrator.intercept)
    knots, values = calibrator
    x = algebra.clip(response, float(knots[0]), float(knots[-1]))
    # Segment i ends at knot i, so that a knot gets its value exactly.
    slopes = np.append(0.0, np.diff(values) / np.diff(knots))
    segment = algebra.count_edges_below(knots, x)
    slope, knot, value = (algebra.get_element(table, segment) for table in (slopes, knots, values))
    return slope * (x - knot) + value


def verify_calibration(model: Any, member_index: int, calibration: Calibration) -> None:
    """Raise `ModelExportError` unless `apply_calibration` reproduces one member of `model` on probe responses."""
    responses = np.random.default_rng(0).normal(0, 2, (_PROBE_ROW_COUNT, len(calibration.estimator.classes_)))
    if calibration.response_method == "predict_proba":
        responses = scipy.special.softmax(responses, axis=1)
    elif responses.shape[1] == 2:
        responses = responses[:, 1]
    responses = responses.astype(np.float32).astype(np.float64)
    expected = calibrate_responses(model, member_index, calibration.response_method, responses)
    columns = apply_calibration(calibration, list(np.atleast_2d(responses.T)), len(model.classes_), Algebra())
    if not np.allclose(np.column_stack(columns), expected, rtol=0, atol=_TOLERANCE):
        raise ModelExportError(f"the export differs from the calibrators of {type(model).__name__} on probe rows")
