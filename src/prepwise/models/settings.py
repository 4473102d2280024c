"""The model facts that follow from a leaf estimator's class and parameters."""

from typing import Any

from prepwise.core.facts import Value
from prepwise.models.allowlist import Guarantee
from prepwise.models.classes import is_instance_of
from prepwise.models.column_settings import find_unmappable_parameter
from prepwise.models.parameters import Params, get_loss_tokens
from prepwise.models.registry import BOOSTER_LIBRARIES, LIBRARIES, get_library
from prepwise.models.sklearn import hyperparameters

# A third-party estimator may forward its parameters to any library, so every library's names are checked.
_LOSS_PARAMETERS = {name for library in LIBRARIES for name in library.loss_parameters}
_LINK_LOSSES = {loss for library in LIBRARIES for loss in library.link_losses}


def infer_family(params: Params, class_family: str) -> str:
    """Return the model family that `params` select, or `class_family` if they select none."""
    for library in LIBRARIES:
        family = library.infer_family(params)
        if family is not None:
            return family
    return class_family


def compute_parameter_facts(model: Any, params: Params, family: str) -> dict[str, Value | None]:
    """Return facts about `model` by name, without the prefix `model.`. None means that a fact is absent."""
    library = get_library(model)
    kernel = hyperparameters.get_kernel_name(params, family)
    has_linear_form = family == "linear" or kernel == "linear"
    is_linear = has_linear_form or is_instance_of(model, "sklearn.discriminant_analysis.LinearDiscriminantAnalysis")
    # A linear model is refitted until its coefficients have the right signs.
    has_constraints = is_linear or bool(library.get_monotone_parameters(model))
    column_parameter = find_unmappable_parameter(model, params) or hyperparameters.find_per_column_parameter(
        params, family
    )
    # These facts are either true or absent.
    flags = {
        "takes_monotone": has_constraints and library.supports(model, Guarantee.MONOTONE),
        "stops_early": family == "boosting" and library.stops_early(params),
        "no_intercept": has_linear_form and not params.get("fit_intercept", True),
        "positive_weights": has_linear_form and bool(params.get("positive")),
        "needs_full_rank": hyperparameters.requires_full_rank(params),
        "compares_raw_values": family == "knn" and hyperparameters.uses_raw_metric(params),
    }
    facts: dict[str, Value | None] = {
        "accepts_categories": library.accepts_categories(model, params),
        "kernel": kernel,
        "is_linear": is_linear,
        "likelihood": hyperparameters.get_likelihood(model),
        "transforms_target": _has_link_or_scaling(model, params),
        "column_parameter": column_parameter,
        "non_monotone_setting": library.find_unsupported_setting(model, Guarantee.MONOTONE)
        if has_constraints
        else None,
        "unscalable_setting": library.find_unsupported_setting(model, Guarantee.SCALED_TARGET),
        "target_unit_setting": min(library.convert_target_units(model, scale=1), default=None),
        **{name: is_set or None for name, is_set in flags.items()},
        "tunes_penalty": False,
    }
    if has_linear_form or family == "svm":
        facts |= hyperparameters.compute_penalty_facts(model, params)
    facts["library"] = library.name if library.name in BOOSTER_LIBRARIES else None
    return facts


def _has_link_or_scaling(model: Any, params: Params) -> bool:
    """Return whether `model` is a regressor with a link function or its own scaling of the target."""
    if is_instance_of(model, "sklearn.base.ClassifierMixin"):
        return False
    has_link_loss = not _LINK_LOSSES.isdisjoint(get_loss_tokens(params, _LOSS_PARAMETERS))
    return has_link_loss or hyperparameters.has_target_transform(model, params)
