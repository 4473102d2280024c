"""Grouping of the columns that have the same steps in a plan, with each group's steps in execution order."""

import inspect
from functools import cache
from typing import Any, NamedTuple

from prepwise.core.naming import allocate_unique_name
from prepwise.core.plan import COLUMN_SLOTS, Chain, Declared, Plan, StepSpec
from prepwise.errors import FormatError
from prepwise.steps.catalogue import get_step_entry, resolve_factory


class PlannedStep(NamedTuple):
    """A step of a plan, with its slot."""

    slot: str
    step: StepSpec
    is_branch: bool = False  # its output is added to the features, and the next step receives the same input


class ColumnGroup(NamedTuple):
    """Columns with the same steps and declarations."""

    name: str
    role: str
    columns: list[str]
    steps: list[PlannedStep]
    declared: Declared

    @property
    def parser_name(self) -> str:
        return self.steps[0].step.name


def group_columns(plan: Plan) -> list[ColumnGroup]:
    """Return the groups of the columns that `plan` does not drop, in the order of their first columns."""
    groups: dict[tuple[Any, ...], ColumnGroup] = {}
    # Columns with the same decisions share their objects, so a lookup by identity avoids hashing the steps of each.
    groups_by_identity: dict[tuple[Any, ...], ColumnGroup] = {}
    used_names: set[str] = set()
    for column in plan.columns:
        identity = id(column.declared), column.role, id(column.steps)
        group = groups_by_identity.get(identity)
        if group is None:
            if column.dropped:
                continue
            key = (column.declared, column.role == "text", *column.steps.items())
            if key not in groups:
                name = allocate_unique_name(column.role, used_names)
                groups[key] = ColumnGroup(name, column.role, [], _list_column_steps(column.steps), column.declared)
            group = groups_by_identity[identity] = groups[key]
        group.columns.append(column.name)
    return list(groups.values())


def list_table_steps(plan: Plan) -> list[PlannedStep]:
    """Return the steps that `plan` applies to all features, in execution order."""
    return [PlannedStep(slot, step) for slot, chain in plan.table.items() for step in chain]


def resolve_step_params(step: StepSpec) -> dict[str, Any]:
    """Return all parameters of `step`, with defaults for any that were added after its plan was stored."""
    defaults = get_step_entry(step.name).params
    unknown_names = step.params.keys() - defaults.keys()
    if unknown_names:
        raise FormatError(
            f"the plan gives step {step.name!r} the unknown parameter {min(unknown_names)!r}; "
            f"its parameters are {list(defaults)}"
        )
    return {**defaults, **step.params}


def get_factory_arguments(step: StepSpec, plan: Plan, declared: Declared | None = None) -> dict[str, Any]:
    """Return the keywords for the factory of a third-party `step`, including the context that its signature names."""
    entry = get_step_entry(step.name)
    context = {"task": plan.task, "random_state": plan.random_state, "declared": declared}
    parameter_names = _get_parameter_names(resolve_factory(entry.factory))
    context_arguments = {name: context[name] for name in parameter_names if context.get(name) is not None}
    return {**context_arguments, **entry.fixed, **resolve_step_params(step)}


def _list_column_steps(chains: dict[str, Chain]) -> list[PlannedStep]:
    planned_steps = []
    for slot in COLUMN_SLOTS:
        chain = chains.get(slot, ())
        for index, step in enumerate(chain):
            # Every encoder reads the categories, so all but the last are branches.
            precedes_encoder = slot == "encode" and index < len(chain) - 1
            planned_steps.append(PlannedStep(slot, step, get_step_entry(step.name).branch or precedes_encoder))
    return planned_steps


@cache
def _get_parameter_names(factory: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(factory).parameters)
