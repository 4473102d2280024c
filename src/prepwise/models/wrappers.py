"""Inspection of meta-estimators: searches, calibrators, ensembles, pipelines and target transforms."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from pkgutil import resolve_name
from typing import Any, NamedTuple

from sklearn.base import clone

from prepwise.models.classes import expand_estimator_paths, is_instance_of
from prepwise.models.sklearn.families import make_sklearn_model

INPUT_KINDS = ("missing", "negative", "sparse", "categories")
_ARRAY_INPUT_KINDS = ("missing", "negative", "sparse")

TARGET_WRAPPER = "sklearn.compose.TransformedTargetRegressor"
_PIPELINE = "sklearn.pipeline.Pipeline"
_NAMED_ENSEMBLES = expand_estimator_paths("sklearn.ensemble.Voting", "sklearn.ensemble.Stacking")
# By family, the ensembles that belong to it when their base estimator is a single tree.
_TREE_ENSEMBLES = {
    "forest": expand_estimator_paths("sklearn.ensemble.Bagging"),
    "boosting": expand_estimator_paths("sklearn.ensemble.AdaBoost"),
}
# These pass X to their estimator without validating or converting it.
_FORWARDING_WRAPPERS = (
    "sklearn.model_selection",
    "sklearn.calibration.CalibratedClassifierCV",
    "sklearn.multiclass.OneVsRestClassifier",
    "sklearn.multiclass.OutputCodeClassifier",
)
# The estimator that each wrapper uses when its parameter is None.
_DEFAULT_ESTIMATORS = {
    "sklearn.calibration.CalibratedClassifierCV": "sklearn.svm:LinearSVC",
    TARGET_WRAPPER: "sklearn.linear_model:LinearRegression",
    "sklearn.linear_model.RANSACRegressor": "sklearn.linear_model:LinearRegression",
}
_NONNEGATIVE_INPUT_TRANSFORMERS = (
    "sklearn.feature_extraction.text.TfidfTransformer",
    "sklearn.kernel_approximation.SkewedChi2Sampler",
)
_NONNEGATIVE_INPUT_FUNCTIONS = {"chi2", "log1p", "sqrt"}
_NONNEGATIVE_OUTPUT_TRANSFORMERS = ("sklearn.preprocessing.MinMaxScaler", "sklearn.preprocessing.KBinsDiscretizer")


class WrapperInfo(NamedTuple):
    """The structure of a meta-estimator."""

    members: list[Any]  # the estimators that receive the features
    # The input kinds that it accepts whenever its members do. For other kinds its own tags also apply. This is listed
    # because scikit-learn's tags understate what a meta-estimator forwards.
    forwarded_inputs: tuple[str, ...] = ()
    tree_ensemble_family: str | None = None  # its family if its members are single trees


class MemberParameter(NamedTuple):
    """The parameter of a meta-estimator that holds its members."""

    name: str
    value: Any  # an estimator, or a list of (name, estimator) pairs


def inspect_wrapper(model: Any) -> WrapperInfo | None:
    """Return the structure of a meta-estimator, or None if `model` is a leaf estimator."""
    if is_instance_of(model, _PIPELINE):
        return _inspect_pipeline(model)
    if is_instance_of(model, *_NAMED_ENSEMBLES):
        return _inspect_named_ensemble(model)

    is_target_wrapper = is_instance_of(model, TARGET_WRAPPER)
    # `getattr` is avoided because some wrappers forward attribute lookups to their estimator.
    estimator = getattr(model, "__dict__", {}).get("regressor" if is_target_wrapper else "estimator")
    for family, paths in _TREE_ENSEMBLES.items():
        if is_instance_of(model, *paths):
            if estimator is None:
                task = "regression" if is_instance_of(model, "sklearn.base.RegressorMixin") else "classification"
                estimator = make_sklearn_model("tree", task)
            return WrapperInfo([estimator], tree_ensemble_family=family)
    if estimator is None:
        estimator = _make_default_member(model)
    # A forest has an attribute `estimator` that is not a parameter.
    if not hasattr(estimator, "fit") or is_instance_of(model, "sklearn.ensemble"):
        return None

    members = [estimator]
    if is_instance_of(model, "sklearn.model_selection"):
        members = list(_iter_candidates(estimator, get_parameter_grids(model))) or members
    forwards_input = is_target_wrapper or is_instance_of(model, *_FORWARDING_WRAPPERS)
    return WrapperInfo(members, INPUT_KINDS if forwards_input else ())


def get_leaf_estimators(model: Any) -> list[Any]:
    """Return the estimators in `model` that learn from the features and wrap no other estimator."""
    wrapper = inspect_wrapper(model)
    if wrapper is None:
        return [model]
    return [estimator for member in wrapper.members for estimator in get_leaf_estimators(member)]


def get_member_parameter(model: Any) -> MemberParameter | None:
    """Return the parameter that holds the members of `model`, or None unless it passes X to them unchanged."""
    if is_instance_of(model, _PIPELINE):
        return MemberParameter("steps", model.steps) if len(model.steps) == 1 else None
    if is_instance_of(model, *_NAMED_ENSEMBLES):
        if getattr(model, "passthrough", False):
            return None
        return MemberParameter("estimators", list(model.estimators))

    is_target_wrapper = is_instance_of(model, TARGET_WRAPPER)
    # A feature selector compares the same features across its folds, and a chain appends to them, so neither can have
    # separate preprocessing in each fold.
    is_search = "cv" in getattr(model, "__dict__", {}) and not (
        hasattr(model, "get_support") or is_instance_of(model, "sklearn.multioutput")
    )
    if not (is_target_wrapper or is_search or is_instance_of(model, *_FORWARDING_WRAPPERS)):
        return None
    wrapper = inspect_wrapper(model)
    if wrapper is None:
        return None
    name = "regressor" if is_target_wrapper else "estimator"
    estimator = vars(model).get(name)
    return MemberParameter(name, wrapper.members[0] if estimator is None else estimator)


def uses_cross_validation(model: Any) -> bool:
    """Return whether `model`, or an estimator in it, cross-validates on its training rows."""
    parameter = get_member_parameter(model)
    if parameter is None:
        return False
    cv = vars(model).get("cv", "prefit")
    if not (isinstance(cv, str) and cv == "prefit"):
        return True
    if isinstance(parameter.value, list):
        return any(uses_cross_validation(member) for _, member in parameter.value)
    return uses_cross_validation(parameter.value)


def get_parameter_grids(search: Any) -> list[Mapping[str, Any]]:
    """Return the parameter grids or distributions of `search`. The list is empty for any other estimator."""
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", None) or []
    return [grids] if isinstance(grids, Mapping) else list(grids)


def has_column_transformer(model: Any) -> bool:
    """Return whether `model` is a pipeline with a step that selects columns by name or index."""
    return any(is_instance_of(step, "sklearn.compose.ColumnTransformer") for step in _list_transformers(model))


def requires_nonnegative_input(model: Any) -> bool:
    """Return whether `model` is a pipeline with a step that rejects negative input, which its tags may not declare."""
    for step in _list_transformers(model):
        if is_instance_of(step, *_NONNEGATIVE_OUTPUT_TRANSFORMERS):
            return False
        function_names = {getattr(vars(step).get(name), "__name__", None) for name in ("score_func", "func")}
        has_positive_only_tag = hasattr(step, "__sklearn_tags__") and step.__sklearn_tags__().input_tags.positive_only
        if (
            has_positive_only_tag
            or function_names & _NONNEGATIVE_INPUT_FUNCTIONS
            or is_instance_of(step, *_NONNEGATIVE_INPUT_TRANSFORMERS)
        ):
            return True
    return False


def _inspect_pipeline(pipeline: Any) -> WrapperInfo | None:
    steps = _select_estimators(pipeline.steps)
    if not steps:
        return None
    return WrapperInfo(steps[-1:], INPUT_KINDS if len(steps) == 1 else ("negative",))


def _inspect_named_ensemble(ensemble: Any) -> WrapperInfo | None:
    members = _select_estimators(ensemble.estimators)
    if getattr(ensemble, "passthrough", False):  # the final estimator also receives the features
        final_estimator = ensemble.final_estimator
        if final_estimator is None:
            final_estimator = make_sklearn_model("linear", "regression")
        return WrapperInfo([*members, final_estimator], _ARRAY_INPUT_KINDS)
    return WrapperInfo(members, INPUT_KINDS) if members else None


def _make_default_member(model: Any) -> Any:
    for path, factory in _DEFAULT_ESTIMATORS.items():
        if is_instance_of(model, path):
            return resolve_name(factory)()
    return None


def _select_estimators(named_estimators: Iterable[tuple[str, Any]]) -> list[Any]:
    """Return the estimators of (name, estimator) pairs, without the placeholders "drop" and "passthrough"."""
    return [estimator for _, estimator in named_estimators if hasattr(estimator, "fit")]


def _list_transformers(model: Any) -> list[Any]:
    """Return the transformers of a Pipeline or FeatureUnion, at any depth, in order."""
    children = []
    if is_instance_of(model, "sklearn.pipeline.FeatureUnion"):
        children = [transformer for _, transformer in model.transformer_list]
    elif is_instance_of(model, _PIPELINE):
        children = [step for step in _select_estimators(model.steps) if hasattr(step, "transform")]
    return [transformer for child in children for transformer in (child, *_list_transformers(child))]


def _iter_candidates(estimator: Any, grids: Iterable[Mapping[str, Any]]) -> Iterator[Any]:
    """Yield search candidates that vary one parameter at a time, which shows each parameter's effect on the facts."""
    for grid in grids:
        values_by_name = {name: _select_representative_values(options) for name, options in grid.items()}
        base_params = {name: values[0] for name, values in values_by_name.items()}
        changes = [{name: value} for name, values in values_by_name.items() for value in values[1:]]
        for change in [{}, *changes]:
            yield clone(estimator).set_params(**clone(base_params | change, safe=False))


def _select_representative_values(options: Any) -> list[Any]:
    """Return two draws of a distribution, the extremes of a list of numbers, or else every option."""
    if hasattr(options, "rvs"):
        return [options.rvs(random_state=seed) for seed in (0, 1)]
    values = list(options)
    if all(isinstance(value, Number) for value in values):
        return [min(values), max(values)]
    return values
