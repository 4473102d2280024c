"""Continued training. The earlier trees or weights must keep receiving the features that they were fitted on."""

import warnings
from collections.abc import Mapping
from copy import copy, deepcopy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from prepwise.errors import PrepwiseWarning, UsageError
from prepwise.fitting.base import BasePreprocessor, Stage, get_stages
from prepwise.fitting.training import fit_steps
from prepwise.models.parameters import strip_step_prefix
from prepwise.models.registry import LIBRARIES, get_library
from prepwise.models.sklearn.hyperparameters import accumulates_training
from prepwise.models.wrappers import get_leaf_estimators, uses_cross_validation
from prepwise.steps.catalogue import get_step_entry

_CONTINUATION_KEYWORDS = {library.continuation_keyword for library in LIBRARIES}


class Continuation(NamedTuple):
    """An earlier fit that a call to `fit` continues."""

    setting: str  # the fit keyword or the parameter that requests it
    source: Any  # the fitted pipeline or Advised* estimator
    steps: Pipeline  # its fitted steps
    model: Any  # the model to fit
    params: dict[str, Any]  # the fit keywords, with the library's own booster in place of `source`


def find_continuation(fitted_owner: Any, model: Any, params: Mapping[str, Any]) -> Continuation | None:
    """Return the earlier fit that fitting `model` with the keywords `params` continues, or None.

    `fitted_owner` is the pipeline or Advised* estimator whose `fit` is called, or None if that is not fitted yet.
    """
    for keyword, value in params.items():
        if value is not None and strip_step_prefix(keyword) in _CONTINUATION_KEYWORDS:
            source = _resolve_source(fitted_owner, keyword, value)
            pipeline = _get_pipeline(source)
            for estimator in (model, pipeline[-1]):
                _check_continuable(estimator, keyword)
            booster = get_library(pipeline[-1]).copy_booster(pipeline[-1])  # `model` may own the original
            return Continuation(keyword, source, _copy_steps(pipeline), model, {**params, keyword: booster})

    if fitted_owner is None or not _has_warm_start(model):
        return None
    pipeline = _get_pipeline(fitted_owner)
    previous_model = pipeline[-1]
    if hasattr(previous_model, "regressor_"):
        _check_continuable(previous_model, "warm_start")
    is_fitted = any(hasattr(estimator, "n_features_in_") for estimator in get_leaf_estimators(previous_model))
    if not is_fitted or type(previous_model) is not type(model):
        return None
    if previous_model is not model:  # an Advised* estimator fits a copy of its model
        _check_continuable(model, "warm_start")
        model = deepcopy(previous_model).set_params(**model.get_params(deep=False))
    return Continuation("warm_start", fitted_owner, _copy_steps(pipeline), model, dict(params))


def compute_continued_features(continuation: Continuation, X: Any, y: Any, sample_weight: Any, groups: Any) -> Any:
    """Return the training features of `X` under the fitted steps of `continuation`, which stay unchanged."""
    steps = continuation.steps
    features = steps.transform(X)
    if not isinstance(steps[0], BasePreprocessor) or not _learns_from_target(steps[0]):
        return features

    # `transform` would show the model the targets of rows that the steps were fitted on. Fitting is deterministic, so
    # if these are the same rows, fitting again gives the same steps, and their cross-fitted features.
    refitted_steps = clone(steps)
    with warnings.catch_warnings(action="ignore", category=PrepwiseWarning):
        cross_fitted_features = fit_steps(refitted_steps, X, y, sample_weight, groups)
        if refitted_steps[0].frozen_ == steps[0].frozen_:
            return cross_fitted_features
        is_cross_fitted = not _are_features_close(cross_fitted_features, refitted_steps.transform(X))
    if is_cross_fitted:
        warnings.warn(
            f"{continuation.setting} reuses steps that learned from the target of the earlier rows; the model will "
            "overfit any of those rows that are in X, so pass only new rows, or fit a new model on all rows",
            PrepwiseWarning,
            stacklevel=4,
        )
    return features


def _get_pipeline(fitted: Any) -> Any:
    return getattr(fitted, "pipeline_", fitted)


def _resolve_source(fitted_owner: Any, keyword: str, value: Any) -> Any:
    """Return the fitted pipeline or Advised* estimator that the `value` of a continuation `keyword` belongs to."""
    pipeline = _get_pipeline(value)
    if isinstance(pipeline, Pipeline) and hasattr(pipeline[0], "n_features_in_"):
        return value
    if fitted_owner is not None:
        previous_model = _get_pipeline(fitted_owner)[-1]
        if value is previous_model or value is get_library(previous_model).get_booster(previous_model):
            return fitted_owner
    raise UsageError(
        f"{keyword} is a {type(value).__name__} without fitted steps, so its trees would receive other features than "
        f"they were fitted on; pass the fitted Advised* estimator or pipeline itself as {keyword}"
    )


def _check_continuable(model: Any, setting: str) -> None:
    if isinstance(model, TransformedTargetRegressor):
        raise UsageError(
            f"{setting} cannot continue a model with a target transform, which is refitted from the start; "
            "override the slot 'transform' with 'none'"
        )
    if get_leaf_estimators(model) != [model]:
        raise UsageError(f"{setting} cannot continue a model inside {type(model).__name__}; pass the model itself")


def _has_warm_start(model: Any) -> bool:
    """Return whether refitting `model` builds on its previous fit. A search clones its estimator, so it never does."""
    return not uses_cross_validation(model) and any(map(accumulates_training, get_leaf_estimators(model)))


def _copy_steps(pipeline: Pipeline) -> Pipeline:
    """Return shallow copies of the steps, so that refitting one pipeline leaves the other unchanged."""
    return type(pipeline)([(name, copy(step)) for name, step in pipeline.steps[:-1]])


def _learns_from_target(preprocessor: BasePreprocessor) -> bool:
    stages = [stage for route in preprocessor.routes for stage in get_stages(route)]
    return any(
        get_step_entry(stage.name).learns_target for stage in (*stages, *map(Stage.from_spec, preprocessor.table))
    )


def _are_features_close(first: Any, second: Any) -> bool:
    if hasattr(first, "nnz"):
        return bool(np.allclose((first - second).data, 0))
    return bool(np.allclose(np.asarray(first, float), np.asarray(second, float), equal_nan=True))
