"""Extracts a fitted pipeline as a tree of predictors, which `outputs.build_outputs` translates for each format."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from prepwise.adapters.exports.calibration import verify_calibration
from prepwise.adapters.exports.models import InverseTargetTransform, extract_linear_model, unwrap_model
from prepwise.adapters.exports.verification import Scorer, infer_decision_scale, verify_export
from prepwise.adapters.sklearn.advised_pipeline import InsideTheModel
from prepwise.adapters.sklearn.unwrapping import get_fitted_pipeline, get_frozen_features
from prepwise.errors import UsageError
from prepwise.fitting.folds import FoldMember
from prepwise.models.classes import is_instance_of
from prepwise.models.export_errors import ModelExportError
from prepwise.models.representation import TreeEnsemble, list_model_classes
from prepwise.models.sklearn.postprocessing import (
    POSTPROCESSORS,
    THRESHOLD_CLASSIFIERS,
    Calibration,
    Threshold,
    extract_calibrations,
    extract_threshold,
)
from prepwise.models.trees import extract_tree_ensemble
from prepwise.ops import arithmetic
from prepwise.ops.frozen import Frozen
from prepwise.ops.readers import ReadSparse

# Engines round these differently in the last digits.
_INEXACT_OPERATIONS = (arithmetic.MatrixProduct, arithmetic.Normalize, arithmetic.SoftClip)
_INEXACT_FUNCTIONS = ("log", "log1p", "soft_log", "expm1", "arctan", "logistic")
_ROUNDING_MARGIN = 1e-13


class BasePredictor(NamedTuple):
    """A linear model or trees, on the features of `frozen`."""

    frozen: Frozen
    scorer: Scorer
    target_transform: InverseTargetTransform
    decision_scale: float  # `decision_function` is this multiple of the scores

    @property
    def classes(self) -> list[Any] | None:
        return self.scorer.head.classes


class CalibratedPredictor(NamedTuple):
    """The mean of the calibrated probabilities of `members`."""

    members: list[tuple["Predictor", Calibration]]
    classes: list[Any]


class ThresholdPredictor(NamedTuple):
    """A binary classifier with a decision threshold."""

    inner: "Predictor"
    threshold: Threshold
    classes: list[Any]


Predictor: TypeAlias = BasePredictor | CalibratedPredictor | ThresholdPredictor


def extract_predictor(fitted: Any) -> Predictor:
    """Return the verified predictor of `fitted`, or raise `ModelExportError`."""
    return _extract_predictor(fitted, None, needs_decisions=False)


def list_frozen_features(predictor: Predictor) -> list[Frozen]:
    """Return the distinct features of the models in `predictor`. Each member of an ensemble may have its own."""
    if isinstance(predictor, BasePredictor):
        return [predictor.frozen]
    if isinstance(predictor, ThresholdPredictor):
        return list_frozen_features(predictor.inner)
    all_frozen = (frozen for member, _ in predictor.members for frozen in list_frozen_features(member))
    return list({id(frozen): frozen for frozen in all_frozen}.values())


def _extract_predictor(model: Any, preprocessor: Any, needs_decisions: bool) -> Predictor:
    """Extract `model`, which receives the features of `preprocessor`, or the table if that is None."""
    if isinstance(model, FoldMember):
        return _extract_predictor(model.model, model.steps_["columns"], needs_decisions)
    if type(model) is FrozenEstimator:
        return _extract_predictor(model.estimator, preprocessor, needs_decisions)
    if is_instance_of(model, "sklearn.model_selection") and "best_estimator_" in vars(model):
        return _extract_predictor(model.best_estimator_, preprocessor, needs_decisions)
    if type(model) in POSTPROCESSORS:
        return _extract_postprocessor(model, preprocessor, needs_decisions)
    if preprocessor is not None:
        return _extract_base_predictor(Pipeline([("columns", preprocessor), ("model", model)]), needs_decisions)

    pipeline = get_fitted_pipeline(model)
    if not isinstance(pipeline["columns"], InsideTheModel):
        get_frozen_features(pipeline)  # checks that it has no other steps
    if "model" not in pipeline.named_steps:
        raise ModelExportError("fitted is a preprocessor and has no model")
    return _extract_predictor(pipeline["model"], pipeline["columns"], needs_decisions)


def _extract_postprocessor(model: Any, preprocessor: Any, needs_decisions: bool) -> Predictor:
    classes = list_model_classes(model)
    if classes is None:
        raise UsageError(f"the {type(model).__name__} is not fitted yet; call fit first")
    if type(model) in THRESHOLD_CLASSIFIERS:
        threshold = extract_threshold(model)
        needs_decisions |= threshold.response_method == "decision_function"
        return ThresholdPredictor(
            _extract_predictor(threshold.estimator, preprocessor, needs_decisions), threshold, classes
        )
    members = []
    for index, calibration in enumerate(extract_calibrations(model)):
        uses_decisions = calibration.response_method == "decision_function"
        members.append((_extract_predictor(calibration.estimator, preprocessor, uses_decisions), calibration))
        verify_calibration(model, index, calibration)
    return CalibratedPredictor(members, classes)


def _extract_base_predictor(pipeline: Pipeline, needs_decisions: bool) -> BasePredictor:
    frozen = get_frozen_features(pipeline)
    model, target_transform = unwrap_model(pipeline)
    has_sparse_input = any(isinstance(operation, ReadSparse) for operation in frozen.operations)
    if has_sparse_input and is_instance_of(model, "xgboost.sklearn"):
        raise ModelExportError("XGBoost treats the implicit zeros of a sparse table as missing, but exports are dense")
    scorer = extract_linear_model(model) or extract_tree_ensemble(model)
    if scorer is None:
        raise ModelExportError(f"only linear models and trees can be exported, got {type(model).__name__}")
    verify_export(pipeline, scorer, target_transform)
    decision_scale = infer_decision_scale(pipeline, scorer) if needs_decisions else np.nan
    if isinstance(scorer, TreeEnsemble) and not scorer.single_precision:
        scorer = _add_rounding_margins(scorer, frozen)
    return BasePredictor(frozen, scorer, target_transform, decision_scale)


def _add_rounding_margins(ensemble: TreeEnsemble, frozen: Frozen) -> TreeEnsemble:
    """Raise the thresholds on the features that engines round differently by more than that difference.

    A threshold can equal a training value, which must go left whatever its last digit is.
    """
    is_inexact: list[bool] = []  # indexed by value id
    for operation in frozen.operations:
        is_inexact_operation = isinstance(operation, _INEXACT_OPERATIONS) or (
            isinstance(operation, arithmetic.Function) and operation.name in _INEXACT_FUNCTIONS
        )
        has_inexact_input = [is_inexact[value_id] for value_id in operation.inputs]
        if is_inexact_operation or not any(has_inexact_input):
            is_inexact += [is_inexact_operation] * operation.width
        else:
            is_inexact += [any(has_inexact_input[index] for index in parents) for parents in operation.get_parents()]
    margins = _ROUNDING_MARGIN * np.array(is_inexact)[frozen.outputs]
    if not margins.any():
        return ensemble
    trees = []
    for tree in ensemble.trees:
        magnitudes = np.nan_to_num(np.abs(tree.thresholds), posinf=0)
        trees.append(tree._replace(thresholds=tree.thresholds + margins[tree.features] * magnitudes))
    return ensemble._replace(trees=trees)
