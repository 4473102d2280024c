"""Writes a fitted linear pipeline as one formula in the input columns."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from prepwise.errors import UsageError
from prepwise.fitting.constraints import unwrap_estimator
from prepwise.inspection.expressions import CONSTANT, ExpressionBuilder, combine_linearly
from prepwise.inspection.predictor import Predictor
from prepwise.models.contributions import get_linear_coefficients
from prepwise.ops.base import FloatArray

_LINEARITY_TOLERANCE = 1e-4  # relative to the slope


@dataclass(frozen=True, repr=False)
class Formula:
    """The equation `scale` = `intercept` + Σ weight · term, where `terms` maps each term to its weight.

    A term may refer to the names in `definitions`.
    """

    scale: str
    intercept: float
    terms: dict[str, float]
    definitions: dict[str, str]
    digits: int = 7

    def __repr__(self) -> str:
        lines = [f"{self.scale} = {self.intercept:.{self.digits}g}"]
        for term, weight in self.terms.items():
            sign = "+" if weight > 0 else "-"
            lines.append(f"  {sign} {abs(weight):.{self.digits}g} * {term}")
        if self.definitions:
            lines.append("where")
            lines += [f"  {name} = {text}" for name, text in self.definitions.items()]
        # A column name may contain a line break or a terminal escape sequence.
        return "\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], line) for line in lines)


class _LinearFunction(NamedTuple):
    scale: str  # the quantity that is linear in the features
    intercept: float
    weights: FloatArray


def formula(fitted: Any, *, label: Any = None, digits: int = 7) -> Formula:
    """Return a linear model and its steps as one formula, with all knots, bins and category values in original units.

    Parameters
    ----------
    fitted : a fitted pipeline from advice, or an Advised* estimator, whose model is linear
    label : the class whose score is returned; by default the second of two classes
    digits : the number of significant digits of each number

    >>> import pandas as pd, prepwise
    >>> X = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0]})
    >>> prepwise.formula(prepwise.AdvisedRegressor("linear", rules="base").fit(X, [1.5, 2.5, 3.5, 6.5]))
    prediction = 0.5
      + 1 * fill(size, 3)
    """
    predictor = Predictor(fitted)
    frozen = predictor.frozen
    if frozen is None:
        raise UsageError(
            "formula requires a pipeline with one fitted prepwise preprocessor; "
            "a portable plan or an ensemble of cross-validation folds is not supported"
        )
    coefficients = get_linear_coefficients(unwrap_estimator(predictor.model), len(frozen.outputs))
    if coefficients is None or len(coefficients) != predictor.output_count:
        raise UsageError(f"{type(predictor.model).__name__} has no linear formula; use prepwise.effect_curve")
    is_multiclass = len(coefficients) > 1
    if label is None and is_multiclass:
        raise UsageError(
            f"the model has {len(coefficients)} classes, each with its own formula; select one with label="
        )
    class_index = len(predictor.classes) - 1 if label is None else predictor.get_class_index(label)

    scale, intercept, weights = _infer_linear_function(predictor, coefficients, class_index if is_multiclass else 0)
    if len(predictor.classes) == 2 and class_index == 0:
        intercept, weights = -intercept, -weights
    if predictor.classes:
        scale += f" of {predictor.classes[class_index]!r}"

    builder = ExpressionBuilder(frozen.input_graph, digits)
    addends = [
        (weight, builder.to_linear_combination(value_id))
        for weight, value_id in zip(weights, frozen.outputs.tolist(), strict=True)
        if weight
    ]
    total = combine_linearly(addends, intercept)
    terms = {term: float(weight) for term, weight in total.items() if term != CONSTANT and weight}
    return Formula(scale, float(total[CONSTANT]), terms, builder.definitions, digits)


def _infer_linear_function(predictor: Predictor, coefficients: FloatArray, output_index: int) -> _LinearFunction:
    """Return the scale on which the output is linear, with the intercept and the weights on that scale.

    The model is evaluated at a few points along its coefficient vector, which reveals a link or a target transform.
    """
    direction = coefficients[output_index]
    distances = np.array([0, 0.25, 0.5, 1])
    features = distances[:, None] * direction / (direction @ direction or 1)
    scores = predictor.compute_scores(features)[:, output_index]
    score_scale = predictor.infer_score_scale(features).replace("target", "prediction")
    with np.errstate(all="ignore"):
        for scale, values in ((score_scale, scores), (f"log({score_scale})", np.log(scores))):
            slope = values[-1] - values[0]
            if np.abs(values[0] + slope * distances - values).max() <= _LINEARITY_TOLERANCE * abs(slope):
                return _LinearFunction(scale, float(values[0]), direction * slope)
    raise UsageError(
        f"the target transform of {type(predictor.model).__name__} is neither linear nor logarithmic, "
        "so the model has no linear formula; use prepwise.effect_curve"
    )
