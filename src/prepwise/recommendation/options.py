"""The options of `prepwise.advise`: their declaration, and all validation that needs no table.

To add an option, add a field to `AdviceOptions` and, if it needs validation, a line to `parse_options`. A field that
`Request` also has reaches the rules without further code. The public functions and estimators name each option in
their signature, for documentation and for scikit-learn, and forward it with `select_options`.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import wraps
from numbers import Integral
from typing import Any, TypeVar, cast

from prepwise.core.facts import FACTS, ROLES, UNSUPERVISED
from prepwise.core.plan import DROP, SLOTS, Chain
from prepwise.errors import UsageError, format_unknown_name, is_exclude_synonym
from prepwise.profilers.related import collect_related_roles
from prepwise.profilers.table import check_column_mapping
from prepwise.relational.related import Related, check_related
from prepwise.rules.compiler import parse_step_chain
from prepwise.rules.loader import RulesLike, load_rules
from prepwise.rules.rulebase import RuleBase

ALL_COLUMNS_KEY = "*"  # the key of `overrides` for the table, the target and every column
_MAX_SEED = 2**32 - 1
_TASK_BY_NAME = {
    "classification": "classification",
    "binary": "classification",
    "multiclass": "classification",
    "regression": "regression",
    UNSUPERVISED: UNSUPERVISED,
}

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True, kw_only=True)
class AdviceOptions:
    """Validated options, as `parse_options` returns them. `prepwise.advise` documents each field.

    Columns are still identified by the caller's labels, which `build_request` resolves against a profile.
    """

    rules: RuleBase
    task: str | None = None
    roles: Mapping[Any, str | Sequence[Any]] = field(default_factory=dict)
    overrides: Mapping[Any, Mapping[str, Chain]] = field(default_factory=dict)
    missing: Mapping[Any, Any] = field(default_factory=dict)
    formats: Mapping[Any, str] = field(default_factory=dict)
    portable: bool = False
    interpretable: bool = False
    time: Any = None
    groups: Any = None
    exclude: tuple[Any, ...] = ()
    monotone: Mapping[Any, str] = field(default_factory=dict)
    exportable: bool = False
    max_features: int | None = None
    related: Mapping[str, Related] = field(default_factory=dict)
    random_state: int = 0
    log: str | os.PathLike[str] | None = None

    @property
    def ordinal_categories(self) -> dict[Any, Sequence[Any]]:
        """The entries of `roles` that list an ordinal column's categories instead of naming a role."""
        return {label: role for label, role in self.roles.items() if not isinstance(role, str)}


OPTION_NAMES = tuple(option.name for option in fields(AdviceOptions))


def select_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries of `arguments`, typically a function's `locals()`, that are options of `advise`."""
    return {name: arguments[name] for name in OPTION_NAMES if name in arguments}


def parse_options(rules: RulesLike = "default", **arguments: Any) -> AdviceOptions:
    """Validate and normalize the keyword arguments of `prepwise.advise`."""
    for name in arguments:
        if name not in OPTION_NAMES:
            raise TypeError(f"advise() got an unexpected keyword argument {name!r}{_format_exclude_hint(name)}")
    unparsed = AdviceOptions(rules=load_rules(rules), **arguments)
    related = check_related(unparsed.related)
    roles = {**collect_related_roles(related), **check_column_mapping("roles", unparsed.roles)}
    return replace(
        unparsed,
        related=related,
        task=_parse_task(unparsed.task),
        random_state=_parse_random_state(unparsed.random_state),
        roles=_parse_by_column("roles", roles, _parse_role),
        overrides=_parse_by_column("overrides", unparsed.overrides, _parse_override),
        missing=check_column_mapping("missing", unparsed.missing),
        formats=check_column_mapping("formats", unparsed.formats),
        time=_check_single_column("time", unparsed.time),
        groups=_check_single_column("groups", unparsed.groups),
        exclude=_parse_labels(unparsed.exclude),
        monotone=_parse_by_column("monotone", unparsed.monotone, _check_direction),
        exportable=bool(unparsed.exportable),
        max_features=_parse_max_features(unparsed.max_features, unparsed.portable),
    )


def reject_exclude_synonyms(function: Function) -> Function:
    """Decorate `function` so that a keyword such as `drop=` or `ignore_columns=` raises an error naming `exclude=`."""

    @wraps(function)
    def call_checked(*args: Any, **keywords: Any) -> Any:
        for name in keywords:
            if name != "exclude" and (hint := _format_exclude_hint(name)):
                raise TypeError(f"{function.__qualname__}() got an unexpected keyword argument {name!r}{hint}")
        return function(*args, **keywords)

    return cast(Function, call_checked)


def _format_exclude_hint(*values: object) -> str:
    """Return a suffix for an error message if one of `values` looks like an attempt to exclude a column, else ""."""
    if any(is_exclude_synonym(value) for value in values):
        return "; to exclude a column, name it in exclude="
    return ""


def _parse_by_column(parameter: str, mapping: Any, parse_value: Callable[[Any, Any], Any]) -> dict[Any, Any]:
    """Apply `parse_value(label, value)` to each entry of an option that is keyed by column."""
    return {label: parse_value(label, value) for label, value in check_column_mapping(parameter, mapping).items()}


def _parse_task(task: object) -> str | None:
    if task is None:
        return None
    if str(task) not in _TASK_BY_NAME:
        raise UsageError(format_unknown_name("task", task, _TASK_BY_NAME))
    return _TASK_BY_NAME[str(task)]


def _parse_random_state(random_state: Any) -> int:
    if isinstance(random_state, bool) or not hasattr(random_state, "__index__"):
        raise UsageError(f"random_state must be an integer seed, since it is stored in the plan; got {random_state!r}")
    if not 0 <= random_state <= _MAX_SEED:
        raise UsageError(f"the seed (random_state) must be between 0 and {_MAX_SEED}, got {random_state}")
    return int(random_state)


def _parse_max_features(max_features: Any, portable: bool) -> int | None:
    if max_features is None:
        return None
    if isinstance(max_features, bool) or not isinstance(max_features, Integral) or max_features < 1:
        raise UsageError(f"max_features must be a positive integer or None, got {max_features!r}")
    if portable:
        raise UsageError(
            f"max_features={max_features} cannot be combined with portable=True, since scikit-learn has no such step"
        )
    return int(max_features)


def _parse_role(label: Any, role: Any) -> str | Sequence[Any]:
    if isinstance(role, list | tuple):
        return role
    if str(role) in ROLES:
        return str(role)
    if hint := _format_exclude_hint(role):
        raise UsageError(f"unknown role {role!r} for column {label!r}{hint}")
    raise UsageError(format_unknown_name("role", role, ROLES))


def _parse_override(label: Any, steps_by_slot: Any) -> dict[str, Chain]:
    if not isinstance(steps_by_slot, Mapping):
        raise UsageError(
            f"overrides[{label!r}] must map slots to steps, as in {{'scale': 'minmax'}}, "
            f"got {steps_by_slot!r}{_format_exclude_hint(steps_by_slot)}"
        )
    for slot, steps in steps_by_slot.items():
        # {"parse": "drop"} is the only valid way to drop a column with an override.
        is_misplaced_drop = (slot == "parse") != (steps == DROP)
        if (slot not in SLOTS or is_misplaced_drop) and (hint := _format_exclude_hint(slot, steps)):
            raise UsageError(f"column {label!r} cannot have the override {slot}={steps}{hint}")
        if slot not in SLOTS:
            raise UsageError(format_unknown_name("slot", slot, SLOTS))
    return {slot: parse_step_chain(slot, steps) for slot, steps in steps_by_slot.items()}


def _check_single_column(parameter: str, label: Any) -> Any:
    # A tuple is one label of a MultiIndex.
    if isinstance(label, Collection) and not isinstance(label, str | tuple):
        hint = "; pass an array of groups to fit" if parameter == "groups" else ""
        raise UsageError(f"{parameter} must be the name of one column of the table, got a {type(label).__name__}{hint}")
    return label


def _parse_labels(labels: Any) -> tuple[Any, ...]:
    """Convert None, one column label or a collection of labels to a tuple."""
    if labels is None:
        return ()
    if isinstance(labels, Collection) and not isinstance(labels, str):
        return tuple(labels)
    return (labels,)


def _check_direction(label: Any, direction: str) -> str:
    directions = FACTS["column.monotone"].choices
    if direction not in directions:
        raise UsageError(f"monotone[{label!r}]: {format_unknown_name('direction', direction, directions)}")
    return direction
