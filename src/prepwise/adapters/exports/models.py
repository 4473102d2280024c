"""Extracts the final model of a pipeline, its target transform, and the parameters of a linear model."""

from typing import Any, NamedTuple

import numpy as np
import scipy
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from prepwise.adapters.sklearn.unwrapping import get_fitted_pipeline
from prepwise.models.export_errors import ModelExportError
from prepwise.models.registry import is_exportable
from prepwise.models.representation import Head, Link, list_model_classes
from prepwise.ops.base import FloatArray

_PROBE_ROW_COUNT = 20


class LinearModel(NamedTuple):
    """Computes scores = features @ weights + intercepts, and applies `head` to them."""

    weights: FloatArray  # shape (features, scores)
    intercepts: FloatArray
    head: Head


class InverseTargetTransform(NamedTuple):
    """Maps a prediction p to scale · p + offset, or to scale · exp(p) + offset if `is_exponential`."""

    scale: float = 1.0
    offset: float = 0.0
    is_exponential: bool = False


def unwrap_model(fitted: Any) -> tuple[Any, InverseTargetTransform]:
    """Return the model of `fitted` without hyperparameter searches and target transform, and that transform."""
    model = get_fitted_pipeline(fitted).named_steps.get("model")
    if model is None:
        raise ModelExportError("fitted is a preprocessor and has no model")
    model = _get_best_estimator(model)
    if not isinstance(model, TransformedTargetRegressor):
        return model, InverseTargetTransform()
    return _get_best_estimator(model.regressor_), _invert_target_transformer(model.transformer_)


def _get_best_estimator(model: Any) -> Any:
    return getattr(model, "best_estimator_", model)


def _invert_target_transformer(transformer: Any) -> InverseTargetTransform:
    if type(transformer) is StandardScaler and transformer.n_features_in_ == 1:
        scale = transformer.scale_[0] if transformer.with_std else 1
        offset = transformer.mean_[0] if transformer.with_mean else 0
        return InverseTargetTransform(float(scale), float(offset))
    if type(transformer) is FunctionTransformer:
        if transformer.inverse_func is None:
            return InverseTargetTransform()
        if transformer.inverse_func is np.exp:
            return InverseTargetTransform(is_exponential=True)
        if transformer.inverse_func is np.expm1:
            return InverseTargetTransform(offset=-1.0, is_exponential=True)
    raise ModelExportError(
        f"the target transform {type(transformer).__name__} cannot be exported "
        "(expected StandardScaler, or inverse_func=np.exp or np.expm1)"
    )


def extract_linear_model(model: Any) -> LinearModel | None:
    """Return the parameters of `model`, or None unless its coefficients and a known link reproduce its predictions."""
    if not is_exportable(model) or not hasattr(model, "coef_"):
        return None
    coefficients = model.coef_.toarray() if scipy.sparse.issparse(model.coef_) else model.coef_
    weights = np.atleast_2d(coefficients).astype(np.float64).T
    intercepts = np.broadcast_to(np.asarray(model.intercept_, np.float64), weights.shape[1])
    classes = list_model_classes(model)
    expected_score_count = len(classes) if classes and len(classes) > 2 else 1
    if weights.shape[1] != expected_score_count:
        return None
    link = _infer_link(model, weights, intercepts, is_classifier=classes is not None)
    if link is None:
        return None
    return LinearModel(weights, intercepts, Head(link, classes))


def _infer_link(model: Any, weights: FloatArray, intercepts: FloatArray, is_classifier: bool) -> Link | None:
    """Return the link that reproduces the predictions of `model` on random rows, if there is one.

    The link is inferred because it depends on the model's parameters and on the version of scikit-learn.
    """
    if is_classifier and not hasattr(model, "predict_proba"):
        return "none"
    # Scale the rows so that the scores are of order 1.
    rows = np.random.default_rng(0).normal(size=(_PROBE_ROW_COUNT, len(weights)))
    rows = rows / (np.abs(weights).max() or 1) / len(weights) ** 0.5
    scores = rows @ weights + intercepts
    if is_classifier:
        predictions = model.predict_proba(rows)
        candidates = _apply_probability_links(scores)
    else:
        predictions = model.predict(rows).reshape(scores.shape)
        candidates = _apply_regression_links(scores)
    for link, values in candidates.items():
        if np.allclose(values, predictions, rtol=1e-9, atol=1e-12):
            return link
    return None


def _apply_regression_links(scores: FloatArray) -> dict[Link, FloatArray]:
    with np.errstate(over="ignore"):
        return {"identity": scores, "exp": np.exp(scores)}


def _apply_probability_links(scores: FloatArray) -> dict[Link, FloatArray]:
    if scores.shape[1] == 1:
        return {"softmax": scipy.special.softmax(scores * [0, 1], axis=1)}
    sigmoids = scipy.special.expit(scores)
    return {
        "softmax": scipy.special.softmax(scores, axis=1),
        "one_vs_rest": sigmoids / sigmoids.sum(axis=1, keepdims=True),
    }
