"""Joint fitting of the steps and the model, so that weights, groups and validation rows reach both."""

import logging
from collections.abc import Callable, Mapping
from inspect import signature
from itertools import chain
from types import MethodType
from typing import Any

from sklearn import config_context, get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.utils.validation import has_fit_parameter

from prepwise.core.threads import use_single_thread
from prepwise.errors import UsageError
from prepwise.fitting.base import BasePreprocessor
from prepwise.fitting.constraints import fit_constrained, unwrap_estimator
from prepwise.models.allowlist import Guarantee
from prepwise.models.classes import is_instance_of
from prepwise.models.parameters import strip_step_prefix
from prepwise.models.registry import LIBRARIES, get_library
from prepwise.models.wrappers import get_leaf_estimators

_VALIDATION_KEYWORDS = {name for library in LIBRARIES for name in library.validation_fit_keywords}

logger = logging.getLogger(__name__)


def fit_steps(steps: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
    """Fit a Preprocessor or a Pipeline of `steps`, and return the training features.

    The scikit-learn transformers of a portable pipeline receive only `X` and `y`.
    """
    first_step = _list_steps(steps)[0]
    if isinstance(first_step, BasePreprocessor):
        return first_step.fit_transform(X, y, sample_weight, groups)
    with use_single_thread():
        return steps.fit_transform(X, y)


def fit_model(model: Any, steps: Any, features: Any, y: Any, params: Mapping[str, Any]) -> None:
    """Fit `model` on the `features` from the fitted `steps`, with the fit keywords `params`.

    Validation rows in `params` are transformed by `steps`. The model is constrained in its monotone columns, and its
    library receives the feature names and the categorical features if it needs them.
    """
    extra_params = {
        name: _transform_validation_rows(steps, name, params[name]) for name in list_validation_keywords(params)
    }
    first_step, *other_steps = _list_steps(steps)
    is_preprocessor = isinstance(first_step, BasePreprocessor) and not other_steps
    library = get_library(unwrap_estimator(model))
    feature_names = None
    if is_preprocessor and library.stores_feature_names:
        feature_names = first_step.get_feature_names_out().tolist()
    extra_params |= library.get_fit_keywords(features, feature_names, params)

    def fit(X: Any, fit_params: Mapping[str, Any]) -> None:
        with configure_metadata_routing(model):
            model.fit(X, y, **{**fit_params, **extra_params})

    logger.info("Fitting %s on %d rows and %d features", type(unwrap_estimator(model)).__name__, *features.shape)
    if is_preprocessor:
        fit_constrained(model, first_step, features, params, fit)
    else:
        fit(features, params)
    if feature_names and not hasattr(features, "dtypes"):
        library.set_feature_names(unwrap_estimator(model), feature_names)


def check_fit_keywords(model: Any, params: Mapping[str, Any]) -> None:
    """Raise `UsageError` if a keyword in `params` would skip a transform of the training rows or of the target."""
    names = list_validation_keywords(params)
    if is_instance_of(model, "sklearn.pipeline.Pipeline") and len(model) > 1:
        transformed_names = ()
        if get_config()["enable_metadata_routing"]:
            transformed_names = model.transform_input or ()
        for name in names:
            if name not in transformed_names:
                raise UsageError(
                    f"the validation rows in {name} would skip the transformers of your own pipeline; "
                    "pass its final estimator as the model"
                )
    if not isinstance(model, TransformedTargetRegressor):
        return
    keywords = {strip_step_prefix(name): value for name, value in params.items()}
    unscalable_names = (
        get_library(estimator).find_unsupported_keyword(estimator, Guarantee.SCALED_TARGET, keywords)
        for estimator in get_leaf_estimators(model)
    )
    unscalable_name = next(filter(None, chain(names, unscalable_names)), None)
    if unscalable_name is not None:
        raise UsageError(
            f"{unscalable_name} cannot be combined with the target's transform; "
            "override the slot 'transform' with 'none'"
        )


def configure_metadata_routing(model: Any) -> Any:
    """Return a context that disables metadata routing if `model` is a target transform.

    The keywords have already been routed, and the user could not set requests on the wrapper that the plan added.
    """
    is_enabled = get_config()["enable_metadata_routing"] and not isinstance(model, TransformedTargetRegressor)
    return config_context(enable_metadata_routing=is_enabled)


class ConditionalWeightFit:
    """Decorator for a `fit` method, whose signature then has `sample_weight` only if the wrapped model's does.

    Ensembles and calibrators inspect that signature. The decorated class must implement `_get_base_model()`.
    """

    def __init__(self, fit: Callable[..., Any]) -> None:
        def fit_unweighted(instance: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
            if fit_params.get("sample_weight") is not None:
                _check_forwards_weights(instance._get_base_model())
            return fit(instance, X, y, **fit_params)

        fit_unweighted.__name__ = fit.__name__
        fit_unweighted.__doc__ = fit.__doc__
        self._fit_weighted = fit
        self._fit_unweighted = fit_unweighted

    def __get__(self, instance: Any, owner: Any = None) -> Callable[..., Any]:
        if instance is None:
            return self._fit_weighted
        if has_fit_parameter(instance._get_base_model(), "sample_weight"):
            return MethodType(self._fit_weighted, instance)
        return MethodType(self._fit_unweighted, instance)


def _check_forwards_weights(model: Any) -> None:
    """Raise `TypeError` if `sample_weight`, which is not a named parameter of `model.fit`, has no recipient.

    A meta-estimator may accept it in `**kwargs`, and metadata routing may send it to another estimator.
    """
    if not hasattr(model, "fit") or get_config()["enable_metadata_routing"]:
        return
    parameters = signature(model.fit).parameters.values()
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
        raise TypeError(f"{type(model).__name__}.fit does not accept sample_weight")


def _list_steps(steps: Any) -> list[Any]:
    """Return the estimators of a Pipeline, or a single estimator as a list."""
    if hasattr(steps, "steps"):
        return [step for _, step in steps.steps]
    return [steps]


def list_validation_keywords(params: Mapping[str, Any]) -> list[str]:
    """Return the names in `params` that hold validation rows."""
    return [
        name for name, value in params.items() if strip_step_prefix(name) in _VALIDATION_KEYWORDS and value is not None
    ]


def _transform_validation_rows(steps: Any, keyword: str, value: Any) -> Any:
    """Return the `value` of a validation `keyword` with each table transformed by `steps`."""
    if strip_step_prefix(keyword) != "eval_set":
        if isinstance(value, tuple):
            return tuple(steps.transform(X) for X in value)
        return steps.transform(value)
    if not isinstance(value, tuple | list):
        raise UsageError(f"eval_set must be (X, y) or a list of such pairs, got {type(value).__name__}")
    is_pair_list = all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in value)
    pairs = value if is_pair_list else [value]
    return [(steps.transform(X), y) for X, y in pairs]
