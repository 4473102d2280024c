"""Fitting of the steps inside the folds of a model that cross-validates, so that they never see its validation rows.

While the meta-estimator is fitted, each of its members is wrapped together with the steps. The members are unwrapped
afterwards, so that a search's `best_estimator_` is an instance of the user's own class.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import joblib
import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils.metadata_routing import get_routing_for_object

from prepwise.data.tables import as_table
from prepwise.data.tables.rows import take_rows
from prepwise.fitting.offsets import adjust_target_for_offset
from prepwise.fitting.training import configure_metadata_routing, fit_model, fit_steps
from prepwise.models.classes import clone_estimator, is_instance_of
from prepwise.models.target_units import convert_target_units
from prepwise.models.wrappers import get_member_parameter, get_parameter_grids, uses_cross_validation


class FittedSteps(NamedTuple):
    """The steps that were fitted on one fold, and that fold's training features."""

    steps: Any
    features: Any


@dataclass(frozen=True)
class RowSubset:
    """A selection of the rows of a table and its groups, which scikit-learn can split without converting the table."""

    X: Any
    row_indices: Any
    groups: Any = None
    fit_function: Callable[..., Any] = fit_steps
    # Shared by all subsets of the table, so that a search fits the steps once per fold and not once per candidate.
    fit_cache: dict[str, FittedSteps] = field(default_factory=dict)

    @classmethod
    def from_table(cls, X: Any, groups: Any = None, fit_function: Callable[..., Any] = fit_steps) -> Self:
        """Return the subset with all rows of `X`. `fit_function` fits steps on a subset, as `fit_steps` does."""
        return cls(X, np.arange(as_table(X).row_count), groups, fit_function)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_indices), 1

    def __len__(self) -> int:
        return len(self.row_indices)

    def __getitem__(self, key: Any) -> Self:
        return replace(self, row_indices=self.row_indices[key])

    def select_rows(self, values: Any) -> Any:
        """Return this subset of `values`, which is None or has one entry per row of the full table."""
        if values is None or np.array_equal(self.row_indices, np.arange(as_table(self.X).row_count)):
            return values
        return take_rows(values, self.row_indices)


class FoldMember:
    """The unfitted steps and one member of a meta-estimator. A subclass adds scikit-learn's estimator protocol."""

    steps_: Any  # the fitted steps
    key_: str  # a hash of the rows, target and weights that they were fitted on
    target_scale = 1.0  # what an enclosing target transform has divided the target by

    def __init__(self, steps: Any, model: Any) -> None:
        self.steps = steps
        self.model = model

    def __sklearn_is_fitted__(self) -> bool:
        return "steps_" in vars(self)

    def _fit_fold(self, X: Any, y: Any, sample_weight: Any, params: dict[str, Any]) -> None:
        """Fit the steps on `X`, unless they are cached for these rows, and then fit the model."""
        rows = X if isinstance(X, RowSubset) else RowSubset.from_table(X)
        step_y, step_weights = adjust_target_for_offset(self.model, y, sample_weight, params)
        key = joblib.hash((rows.row_indices, np.asarray(step_y), step_weights))
        if key not in rows.fit_cache:
            steps = clone(self.steps)
            fold_X, fold_groups = rows.select_rows(rows.X), rows.select_rows(rows.groups)
            features = rows.fit_function(steps, fold_X, step_y, step_weights, fold_groups)
            rows.fit_cache[key] = FittedSteps(steps, features)
        self.steps_, features = rows.fit_cache[key]
        self.key_ = key
        if sample_weight is not None:
            params = params | {"sample_weight": sample_weight}
        with convert_target_units(self.model, self.target_scale):
            fit_model(self.model, self.steps_, features.copy(), y, params)

    def _transform_rows(self, X: Any) -> Any:
        if isinstance(X, RowSubset):
            X = X.select_rows(X.X)
        return self.steps_.transform(X)


class FittedMetaEstimator(NamedTuple):
    """The result of `fit_steps_in_folds`."""

    model: Any
    # The steps, fitted on all rows. None if the members were fitted on different rows, and so keep their own steps.
    shared_steps: Any | None


def fit_steps_in_folds(
    steps: Any,
    model: Any,
    X: Any,
    y: Any,
    groups: Any,
    params: Mapping[str, Any],
    member_class: type[FoldMember],
    fit_function: Callable[..., Any],
) -> FittedMetaEstimator:
    """Fit a clone of the meta-estimator `model`, with each member and `steps` wrapped in `member_class`."""
    meta_estimator = _wrap_members(clone_estimator(model), steps, member_class)
    if isinstance(X, Mapping):
        X = pd.DataFrame(X)
    group_values = _read_group_column(steps[0], X) if groups is None else groups
    if group_values is not None and _uses_group_splitter(model):
        params = {**params, "groups": np.asarray(group_values)}
    with configure_metadata_routing(meta_estimator):
        meta_estimator.fit(RowSubset.from_table(X, groups, fit_function), y, **params)

    fitted_members: list[FoldMember] = []

    def collect_or_unwrap(member: FoldMember) -> Any:
        if not member.__sklearn_is_fitted__():
            return member.model
        fitted_members.append(member)
        return member

    _replace_members(meta_estimator, collect_or_unwrap)
    if len({member.key_ for member in fitted_members}) > 1:
        return FittedMetaEstimator(meta_estimator, shared_steps=None)
    _replace_members(meta_estimator, lambda member: member.model)
    if fitted_members:
        return FittedMetaEstimator(meta_estimator, fitted_members[0].steps_)
    # A search with refit=False has no fitted member.
    fit_function(steps, X, *adjust_target_for_offset(model, y, params.get("sample_weight"), params), groups)
    return FittedMetaEstimator(meta_estimator, steps)


def set_target_scale(meta_estimator: Any, target_scale: float) -> None:
    """Tell each `FoldMember` in `meta_estimator` that the target is divided by `target_scale`."""

    def update_member(member: FoldMember) -> FoldMember:
        member.target_scale = target_scale
        return member

    _replace_members(meta_estimator, update_member)


def _read_group_column(preprocessor: Any, X: Any) -> Any:
    """Return the values of the column of `X` that `preprocessor.groups` names, or None if it names none."""
    name = getattr(preprocessor, "groups", None)
    if name is None:
        return None
    table = as_table(X)
    index = table.column_indices[name] if table.named else list(preprocessor.columns).index(name)
    return table.get_raw_column(index)


def _uses_group_splitter(model: Any) -> bool:
    if get_config()["enable_metadata_routing"]:
        return bool(get_routing_for_object(model).consumes("fit", ["groups"]))
    search = getattr(model, "regressor", model)
    if not is_instance_of(search, "sklearn.model_selection"):
        return False
    return bool(get_routing_for_object(search.cv).consumes("split", ["groups"]))


def _wrap_members(model: Any, steps: Any, member_class: type[FoldMember]) -> Any:
    """Wrap the outermost estimators in `model` that do not cross-validate. This modifies `model` in place."""
    if not uses_cross_validation(model):
        return member_class(steps, model) if hasattr(model, "fit") else model
    parameter = get_member_parameter(model)
    assert parameter is not None
    members: Any
    if _has_estimator_candidates(model):  # they would replace a wrapper at any deeper level
        members = member_class(steps, parameter.value)
    elif isinstance(parameter.value, list):
        members = [(name, _wrap_members(member, steps, member_class)) for name, member in parameter.value]
    else:
        members = _wrap_members(parameter.value, steps, member_class)
    setattr(model, parameter.name, members)
    return model


def _has_estimator_candidates(search: Any) -> bool:
    """Return whether the parameter grid of `search` has estimators as values."""
    for grid in get_parameter_grids(search):
        for candidates in grid.values():
            if isinstance(candidates, list | tuple) and any(hasattr(candidate, "fit") for candidate in candidates):
                return True
    return False


def _replace_members(value: Any, replace_member: Callable[[FoldMember], Any]) -> Any:
    """Return `value` with each `FoldMember` in it replaced, at any depth. Dicts and objects are modified in place."""
    if isinstance(value, FoldMember):
        return replace_member(value)
    if type(value) in (list, tuple):
        return type(value)(_replace_members(item, replace_member) for item in value)
    if isinstance(value, dict):
        value.update({key: _replace_members(item, replace_member) for key, item in value.items()})
    elif _can_contain_estimators(value):
        _replace_members(vars(value), replace_member)
    return value


def _can_contain_estimators(value: Any) -> bool:
    if isinstance(value, type) or not hasattr(value, "__dict__"):
        return False
    is_calibrator_or_scorer = type(value).__module__.startswith(("sklearn.calibration", "sklearn.metrics"))
    return is_calibrator_or_scorer or callable(getattr(value, "fit", None))
