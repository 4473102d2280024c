"""Facts about a model, from its scikit-learn tags, classes and parameters, and from those of the models it wraps."""

from typing import Any

from sklearn.utils import InputTags, Tags

from prepwise.core.facts import Value
from prepwise.errors import UsageError
from prepwise.models.allowlist import Guarantee
from prepwise.models.classes import clone_estimator, is_instance_of
from prepwise.models.column_settings import get_remappable_settings
from prepwise.models.registry import BOOSTER_LIBRARIES, get_library
from prepwise.models.settings import compute_parameter_facts, infer_family
from prepwise.models.sklearn.internals import get_model_tags
from prepwise.models.wrappers import (
    INPUT_KINDS,
    TARGET_WRAPPER,
    WrapperInfo,
    get_leaf_estimators,
    get_member_parameter,
    has_column_transformer,
    inspect_wrapper,
    requires_nonnegative_input,
    uses_cross_validation,
)
from prepwise.profilers.extensions import compute_extension_facts
from prepwise.profilers.model_family import get_family_name

_Facts = dict[str, Any]  # by name without the prefix `model.`; None means that the fact is absent
_MemberValues = dict[str, set[Any]]  # by fact name, the distinct values among a meta-estimator's members

# A meta-estimator has each of these requirements if any of its members does.
_REQUIREMENT_FACTS = ("compares_raw_values", "needs_full_rank", "no_intercept", "positive_weights")
_SETTING_FACTS = ("non_monotone_setting", "target_unit_setting", "unscalable_setting")
_TREE_FAMILIES = {"tree", "forest", "boosting"}


def compute_model_facts(model: Any) -> dict[str, Value]:
    """Return the `model.*` facts of an estimator instance."""
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise UsageError(f"model must be an estimator instance or the name of a model family, got {model!r}")
    return {f"model.{name}": value for name, value in _compute_facts(model).items() if value is not None}


def _compute_facts(model: Any) -> _Facts:
    if is_instance_of(model, "sklearn.frozen"):
        raise UsageError(
            "a FrozenEstimator is never refitted, so it cannot learn from new features; pass the estimator it wraps"
        )
    wrapper = inspect_wrapper(model)
    tags = get_model_tags(model)
    if tags.input_tags.pairwise:
        raise UsageError(
            f"{type(model).__name__} expects a precomputed kernel or distance matrix, but preprocessing produces "
            "features; set its kernel or metric to another value"
        )
    facts = _compute_leaf_facts(model, tags) if wrapper is None else _compute_wrapper_facts(model, wrapper, tags)
    if tags.estimator_type in ("classifier", "regressor"):
        facts["kind"] = tags.estimator_type
    elif tags.estimator_type == "outlier_detector":
        facts["detects_outliers"] = True
    return facts


def _get_input_facts(tags: InputTags) -> _Facts:
    return {
        "accepts_missing": bool(tags.allow_nan),
        "accepts_negative": not tags.positive_only,
        "accepts_sparse": bool(tags.sparse),
        "accepts_categories": False,
    }


def _compute_leaf_facts(model: Any, tags: Tags) -> _Facts:
    family = get_family_name(model)
    params = {}
    if family != "unknown" and hasattr(model, "get_params"):  # an unknown class may use the same names differently
        params = model.get_params(deep=False)
    family = infer_family(params, family)
    facts = {
        "name": type(model).__name__,
        "family": family,
        **_get_input_facts(tags.input_tags),
        **compute_parameter_facts(model, params, family),
        "single_feature": tags.input_tags.one_d_array and not tags.input_tags.two_d_array,
    }
    facts["transforms_target"] = facts["transforms_target"] or bool(tags.target_tags.positive_only)
    extension_facts = compute_extension_facts("model", lambda: clone_estimator(model))
    return facts | {name.removeprefix("model."): value for name, value in extension_facts.items()}


def _compute_wrapper_facts(model: Any, wrapper: WrapperInfo, tags: Tags) -> _Facts:
    """Combine the facts of a meta-estimator's members. By default, a fact is absent unless all members agree."""
    member_facts = [_compute_facts(member) for member in wrapper.members]
    fact_names = dict.fromkeys(name for facts in member_facts for name in facts)
    values = {name: {facts.get(name) for facts in member_facts} for name in fact_names}
    facts: _Facts = {name: member_facts[0].get(name) if len(values[name]) == 1 else None for name in fact_names}

    facts |= _combine_input_facts(model, wrapper, tags, values)
    facts |= {name: any(values[name]) or None for name in _REQUIREMENT_FACTS}
    is_search = is_instance_of(model, "sklearn.model_selection")
    searches_penalty = is_search and len(values.get("penalty_strength", ())) > 1
    has_target_transform = is_instance_of(model, TARGET_WRAPPER) and (
        model.transformer is not None or model.func is not None
    )
    facts |= {
        "takes_monotone": (_supports_member_constraints(model) and all(values["takes_monotone"])) or None,
        "single_feature": any(values["single_feature"]),
        "is_linear": all(values["is_linear"]),
        "tunes_penalty": all(values["tunes_penalty"]) or searches_penalty,
        "transforms_target": any(values["transforms_target"]) or has_target_transform,
        "column_parameter": _find_column_parameter(model, values),
        **_combine_setting_facts(model, wrapper, values),
        "name": facts["name"] or type(model).__name__,
    }
    if not facts["family"]:
        facts["family"] = "forest" if values["family"] <= _TREE_FAMILIES else "unknown"
    if wrapper.tree_ensemble_family and facts["family"] == "tree":
        facts |= {"family": wrapper.tree_ensemble_family, "name": type(model).__name__}
    return facts


def _combine_input_facts(model: Any, wrapper: WrapperInfo, tags: Tags, values: _MemberValues) -> _Facts:
    """Return the `accepts_*` facts. An input kind is accepted if the meta-estimator and all its members accept it."""
    facts = _get_input_facts(tags.input_tags)
    for kind in INPUT_KINDS:
        name = f"accepts_{kind}"
        facts[name] = all(values[name]) and (kind in wrapper.forwarded_inputs or facts[name])
    if requires_nonnegative_input(model):
        facts["accepts_negative"] = False
    # A fit keyword reaches a member only through a target transform, or where the steps are fitted inside the folds.
    requires_keyword = any(
        library.requires_categorical_keyword for name, library in BOOSTER_LIBRARIES.items() if name in values["library"]
    )
    if requires_keyword and not is_instance_of(model, TARGET_WRAPPER):
        facts["accepts_categories"] &= uses_cross_validation(model)
    return facts


def _combine_setting_facts(model: Any, wrapper: WrapperInfo, values: _MemberValues) -> _Facts:
    """Return the facts that name a setting. A meta-estimator has each of them if any of its members does."""
    settings = {name: set(values[name]) for name in _SETTING_FACTS}
    settings["unscalable_setting"].add(get_library(model).find_unsupported_setting(model, Guarantee.SCALED_TARGET))
    if get_member_parameter(model) is None and any(map(uses_cross_validation, wrapper.members)):
        # The inner search fits its candidates itself, so their parameters cannot be converted.
        settings["unscalable_setting"] |= settings["target_unit_setting"]
    return {name: min(filter(None, names), default=None) for name, names in settings.items()}


def _supports_member_constraints(model: Any) -> bool:
    """Return whether prepwise performs each fit of the member of `model`, and `model` keeps its predictions' order."""
    if is_instance_of(model, TARGET_WRAPPER):
        return True
    return is_instance_of(model, "sklearn.model_selection", "sklearn.calibration") and uses_cross_validation(model)


def _find_column_parameter(model: Any, values: _MemberValues) -> str | None:
    """Return a setting in a meta-estimator that refers to columns and cannot be remapped to the features, or None."""
    names = [name for name in values["column_parameter"] if name]
    if not _supports_member_constraints(model):
        names += [name for estimator in get_leaf_estimators(model) for name in get_remappable_settings(estimator)]
    if has_column_transformer(model):
        names.append("a ColumnTransformer")
    return min(names, default=None)
