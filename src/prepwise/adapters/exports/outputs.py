"""Builds a predictor's predictions and probabilities from the scores of its models, in any `Algebra`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from prepwise.adapters.exports.algebra import Algebra, Column
from prepwise.adapters.exports.calibration import apply_calibration
from prepwise.adapters.exports.predictors import BasePredictor, CalibratedPredictor, Predictor, ThresholdPredictor

ScoreBuilder = Callable[[BasePredictor], list[Column]]


class ClassifierOutputs(NamedTuple):
    """The prediction is the entry of `ranked_classes` for the first maximum of `ranking_scores`."""

    classes: list[Any]
    ranking_scores: list[Column]
    ranked_classes: list[Any]
    responses: dict[str, list[Column]]  # by the name of the classifier's method

    @property
    def probabilities(self) -> list[Column]:
        """The probability of each of `classes`, or an empty list if the classifier has none."""
        return self.responses.get("predict_proba", [])


def build_outputs(predictor: Predictor, build_scores: ScoreBuilder, algebra: Algebra) -> ClassifierOutputs | Column:
    """Return the outputs of a classifier, or the prediction of a regressor."""
    if isinstance(predictor, BasePredictor) and predictor.classes is None:
        (prediction,) = build_scores(predictor)
        if predictor.scorer.head.link == "exp":
            prediction = algebra.exp(prediction)
        transform = predictor.target_transform
        if transform.is_exponential:
            prediction = algebra.exp(prediction)
        return prediction * transform.scale + transform.offset
    return _build_classifier_outputs(predictor, build_scores, algebra)


def _build_classifier_outputs(predictor: Predictor, build_scores: ScoreBuilder, algebra: Algebra) -> ClassifierOutputs:
    if isinstance(predictor, ThresholdPredictor):
        return _apply_threshold(predictor, _build_classifier_outputs(predictor.inner, build_scores, algebra))
    if isinstance(predictor, CalibratedPredictor):
        return _average_members(predictor, build_scores, algebra)

    link, classes = predictor.scorer.head.link, predictor.classes or []
    scores = build_scores(predictor)
    responses = {"decision_function": [score * predictor.decision_scale for score in scores]}
    # A single score is the margin of the second class, so the first one gets 0.
    is_margin = len(scores) < len(classes)
    if link == "identity":
        responses["predict_proba"] = scores
    elif link != "none" and is_margin:
        responses["predict_proba"] = [algebra.logistic(scores[0] * -1.0), algebra.logistic(scores[0])]
    elif link == "softmax":
        responses["predict_proba"] = algebra.softmax(scores)
    elif link == "one_vs_rest":
        sigmoids = [algebra.logistic(score) for score in scores]
        total = algebra.sum_columns(sigmoids)
        responses["predict_proba"] = [sigmoid / total for sigmoid in sigmoids]
    return ClassifierOutputs(classes, [scores[0] * 0.0, scores[0]] if is_margin else scores, classes, responses)


def _average_members(predictor: CalibratedPredictor, build_scores: ScoreBuilder, algebra: Algebra) -> ClassifierOutputs:
    member_probabilities = []
    for member, calibration in predictor.members:
        responses = _build_classifier_outputs(member, build_scores, algebra).responses[calibration.response_method]
        member_probabilities.append(apply_calibration(calibration, responses, len(predictor.classes), algebra))
    member_count = float(len(predictor.members))
    means = [algebra.sum_columns(columns) / member_count for columns in zip(*member_probabilities, strict=True)]
    return ClassifierOutputs(predictor.classes, means, predictor.classes, {"predict_proba": means})


def _apply_threshold(predictor: ThresholdPredictor, outputs: ClassifierOutputs) -> ClassifierOutputs:
    threshold = predictor.threshold
    responses = outputs.responses[threshold.response_method]
    if len(responses) == 2:
        response = responses[threshold.positive_index]
    else:
        response = responses[0] if threshold.positive_index else responses[0] * -1.0
    excess = response - threshold.value
    ranked_classes = predictor.classes[::-1] if threshold.positive_index else predictor.classes
    return outputs._replace(ranking_scores=[excess, excess * 0.0], ranked_classes=ranked_classes)
