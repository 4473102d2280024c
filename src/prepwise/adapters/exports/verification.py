"""Compares the representation that an export is built from with the model's own predictions, on probe rows."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from prepwise.adapters.exports.models import InverseTargetTransform, LinearModel
from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.adapters.sklearn.unwrapping import split_steps_and_model
from prepwise.models.evaluation import apply_link, compute_tree_scores, expand_class_scores
from prepwise.models.export_errors import ModelExportError
from prepwise.models.representation import LEAF, TreeEnsemble
from prepwise.ops.base import FloatArray

Scorer = LinearModel | TreeEnsemble

_PROBE_ROW_COUNT = 256
_MIN_PROBE_ROW_COUNT = 16
_MAX_PROBE_VALUES = 4_000_000  # bounds the memory for a wide table
_SPECIAL_VALUE_FRACTION = 0.1  # of the probe values that are 0, and of those that are missing
_MAX_PROBE_SCORE = 6.0  # a sigmoid is within 0.3% of its limit there
_MAX_THRESHOLD = 1e30  # a larger threshold stands for infinity: the split only separates the missing values
_DOUBLE_PRECISION_TOLERANCE = 1e-8
_SINGLE_PRECISION_TOLERANCE = 1e-4  # XGBoost sums its leaves in float32


def verify_export(fitted: Any, scorer: Scorer, target_transform: InverseTargetTransform) -> None:
    """Raise `ModelExportError` unless `scorer` and `target_transform` reproduce the model of `fitted` on probe rows.

    The rows are synthetic features. They lie on both sides of the trees' splits, or of a linear decision boundary.
    """
    preprocessor, model = split_steps_and_model(fitted)
    is_single_precision = isinstance(scorer, TreeEnsemble) and scorer.single_precision
    tolerance = _SINGLE_PRECISION_TOLERANCE if is_single_precision else _DOUBLE_PRECISION_TOLERANCE
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        features, model_input = _make_probe_rows(preprocessor, [scorer])
        scores = _compute_scores(scorer, features)
        link, classes = scorer.head.link, scorer.head.classes
        if classes is None:
            predictions = _invert_target_transform(apply_link(scores, link), target_transform)
            _check_values_match(model, "predict", model_input, predictions, tolerance)
            return
        scores = expand_class_scores(scores, len(classes))
        if link != "none":
            _check_values_match(model, "predict_proba", model_input, apply_link(scores, link), tolerance)
        _check_classes_match(model, model_input, scores, classes, tolerance)


def infer_decision_scale(fitted: Any, scorer: Scorer) -> float:
    """Return the ratio of the model's `decision_function` to the scores of `scorer`, which include a link's scale."""
    preprocessor, model = split_steps_and_model(fitted)
    with warnings.catch_warnings(action="ignore"):
        features, model_input = _make_probe_rows(preprocessor, [scorer])
        scores = _compute_scores(scorer, features)
        decisions = np.asarray(model.decision_function(model_input)).reshape(len(scores), -1)
        _check_output_count(model, "decision_function", decisions.shape[1], scores.shape[1])
        index = np.abs(scores).argmax()
        # Rounding removes the error of the division, so that a ratio of 1 is exact.
        scale = float(f"{decisions.flat[index] / (scores.flat[index] or 1):.12g}")
        _check_values_match(model, "decision_function", model_input, scores * scale, _DOUBLE_PRECISION_TOLERANCE)
    return scale


def _compute_scores(scorer: Scorer, features: FloatArray) -> FloatArray:
    if isinstance(scorer, LinearModel):
        return features @ scorer.weights + scorer.intercepts
    return compute_tree_scores(scorer, features)


def _invert_target_transform(predictions: FloatArray, transform: InverseTargetTransform) -> FloatArray:
    if transform.is_exponential:
        predictions = np.exp(predictions)
    return predictions * transform.scale + transform.offset


def _check_values_match(model: Any, method: str, model_input: Any, exported: FloatArray, tolerance: float) -> None:
    """Raise `ModelExportError` unless `method` of `model` returns the values `exported`, of shape (rows, outputs)."""
    expected = np.asarray(getattr(model, method)(model_input)).reshape(len(exported), -1)
    _check_output_count(model, method, expected.shape[1], exported.shape[1])
    typical_magnitude = np.abs(expected[np.isfinite(expected)]).mean()
    is_close = np.isclose(exported, expected, rtol=tolerance, atol=tolerance * typical_magnitude, equal_nan=True)
    _check_all_rows_match(model, method, is_close.all(axis=1))


def _check_classes_match(
    model: Any, model_input: Any, scores: FloatArray, classes: list[Any], tolerance: float
) -> None:
    """Raise `ModelExportError` unless `model` predicts the class with the highest of `scores`, up to rounding."""
    expected = np.asarray(model.predict(model_input)).reshape(len(scores), -1)
    _check_output_count(model, "predict", expected.shape[1], 1)
    is_predicted = expected.astype(object) == np.array(classes, dtype=object)
    is_highest = scores >= scores.max(axis=1, keepdims=True) - tolerance
    _check_all_rows_match(model, "predict", (is_predicted & is_highest).any(axis=1))


def _check_output_count(model: Any, method: str, output_count: int, exported_count: int) -> None:
    if output_count != exported_count:
        raise ModelExportError(
            f"{type(model).__name__}.{method} has {output_count} outputs per row, but the export has {exported_count}"
        )


def _check_all_rows_match(model: Any, method: str, is_match: Any) -> None:
    if not is_match.all():
        raise ModelExportError(
            f"the export differs from {type(model).__name__}.{method} on {np.count_nonzero(~is_match)} of "
            f"{len(is_match)} probe rows"
        )


def _make_probe_rows(preprocessor: Preprocessor, scorers: Sequence[Scorer]) -> tuple[FloatArray, Any]:
    """Return probe rows for `scorers` as a dense array, and in the format in which the model receives features."""
    frozen = preprocessor.frozen_
    rng = np.random.default_rng(0)
    feature_count = len(frozen.outputs)
    row_count = int(np.clip(_MAX_PROBE_VALUES // feature_count, _MIN_PROBE_ROW_COUNT, _PROBE_ROW_COUNT))
    features = np.empty((row_count, feature_count))
    for index, scorer in enumerate(scorers):
        rows = features[index :: len(scorers)]
        if isinstance(scorer, LinearModel):
            rows[:] = _draw_linear_rows(scorer, len(rows), rng)
        else:
            rows[:] = _draw_tree_rows(scorer, len(rows), feature_count, rng)

    # A row of missing values shows which features can be missing, and whether the features are sparse.
    missing_row = frozen.transform(dict.fromkeys([*frozen.columns, *frozen.joined_columns]))
    is_sparse = sparse.issparse(missing_row)
    can_be_missing = np.isnan(missing_row.toarray() if is_sparse else missing_row)
    features[can_be_missing & (rng.random(features.shape) < _SPECIAL_VALUE_FRACTION)] = np.nan
    for index, category_count in frozen.categories.items():
        features[:, index] = rng.integers(category_count, size=row_count)
    return features, sparse.csr_matrix(features) if is_sparse else preprocessor.to_model_input(features)


def _draw_linear_rows(model: LinearModel, row_count: int, rng: np.random.Generator) -> FloatArray:
    """Return random rows whose scores are spread around 0, where links and decision thresholds differ the most."""
    feature_count, score_count = model.weights.shape
    rows = rng.normal(size=(row_count, feature_count)) / (np.linalg.norm(model.weights) or 1)
    target_scores = rng.uniform(-_MAX_PROBE_SCORE, _MAX_PROBE_SCORE, (row_count, score_count))
    # The minimum-norm step that gives each row its target scores, whatever the intercepts are.
    steps = (target_scores - _compute_scores(model, rows)) @ np.linalg.pinv(model.weights, rcond=1e-6)
    return rows + steps


def _draw_tree_rows(ensemble: TreeEnsemble, row_count: int, feature_count: int, rng: np.random.Generator) -> FloatArray:
    """Return rows whose values are 0, or at or next to a random threshold of their feature."""
    split_features = np.concatenate([tree.features[tree.left != LEAF] for tree in ensemble.trees]).astype(np.intp)
    thresholds = np.concatenate([tree.thresholds[tree.left != LEAF] for tree in ensemble.trees])
    rows = np.zeros((row_count, feature_count))
    used_features, starts, counts = np.unique(np.sort(split_features), return_index=True, return_counts=True)
    indices = starts + rng.integers(counts, size=(row_count, len(used_features)))
    rows[:, used_features] = thresholds[np.argsort(split_features)[indices]]
    rows[~(np.abs(rows) < _MAX_THRESHOLD)] = 0
    # The larger steps cross a threshold in float32 too.
    rows += np.abs(rows) * rng.choice([0, 1e-15, 1e-6, -1e-6], rows.shape)
    rows[rng.random(rows.shape) < _SPECIAL_VALUE_FRACTION] = 0
    return rows
