"""Reject advice that violates an invariant or depends on a fact that was not measured."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from prepwise.core.facts import Facts
from prepwise.core.plan import COLUMN_SLOTS, DROP, SLOTS, TABLE_SLOTS
from prepwise.core.trace import Outcome, Trace
from prepwise.engine.chain import run_forward_chaining
from prepwise.engine.compare import DecidedValue, collect_decisions
from prepwise.engine.errors import InvariantError
from prepwise.engine.planning import infer_imputer
from prepwise.errors import DataError
from prepwise.extend import get_measures
from prepwise.rules.invariants import Constraint, Invariant
from prepwise.rules.rulebase import RuleBase
from prepwise.steps.catalogue import describe_chain


class Violation(NamedTuple):
    """A decision that violates an invariant."""

    invariant: Invariant
    column: str | None  # None for a table-level decision
    aspect: str
    decision: DecidedValue

    def __str__(self) -> str:
        value, rule_id = self.decision
        subject = "the table" if self.column is None else f"column {self.column!r}"
        formatted_value = describe_chain(value) if self.aspect in SLOTS else value
        cause = f" by rule {rule_id}" if rule_id else ""
        return f"{subject} gets {self.aspect}: {formatted_value}{cause}"


def check_facts_measured(rules: RuleBase, *measured_names: Collection[str]) -> None:
    """Raise `DataError` if `rules` read an extension's fact that is in none of `measured_names`.

    Such a rule would silently never fire on a profile that was created without the extension.
    """
    for scope in ("column", "table", "target"):
        for measure in get_measures(scope):
            name = measure.fact.name
            if name in rules.facts_read and not any(name in names for names in measured_names):
                raise DataError(
                    f"the rules read the fact {name}, which this profile never measured; profile the table again "
                    "with the extension that measures it installed"
                )


def enforce_invariants(rules: RuleBase, facts: Facts, trace: Trace) -> None:
    """Raise an `InvariantError` that names every invariant that `trace` violates."""
    first_violations: dict[str, Violation] = {}
    for violation in find_violations(rules, facts, trace):
        first_violations.setdefault(violation.invariant.id, violation)
    if first_violations:
        message = "; and ".join(map(_format_violation, first_violations.values()))
        raise InvariantError(message, next(iter(first_violations)))


def find_violations(rules: RuleBase, facts: Facts, trace: Trace) -> Iterator[Violation]:
    """Yield the invariant violations in `trace`, for the first matching column of each column group."""
    if not rules.invariants:
        return
    table = run_forward_chaining(rules, facts).table
    table_decisions = collect_decisions(trace.table)
    column_names = table.get_values("column.name")
    for invariant in rules.invariants:
        mask = table.compute_mask(invariant.when)
        visited_group_ids = set()
        for index in np.flatnonzero(np.broadcast_to(mask, table.column_count)).tolist():
            column_name = str(column_names[index])
            group = trace.by_column[column_name]
            if id(group) not in visited_group_ids:
                visited_group_ids.add(id(group))
                yield from _find_column_violations(invariant, column_name, group, table_decisions)


def _find_column_violations(
    invariant: Invariant, column_name: str, group: Outcome, table_decisions: Mapping[str, DecidedValue]
) -> Iterator[Violation]:
    column_decisions = collect_decisions(group)
    is_dropped = any(step.name == DROP for step in column_decisions["parse"].value)
    all_decisions = {**column_decisions, **table_decisions}
    imputer = infer_imputer({aspect: decision.value for aspect, decision in all_decisions.items() if aspect in SLOTS})
    if imputer:
        column_decisions["impute"] = DecidedValue(imputer)
    for constraint in invariant.constraints:
        if is_dropped and requires_retained_column(invariant, constraint):
            continue
        decision = column_decisions.get(constraint.subject) or table_decisions[constraint.subject]
        if constraint.matches_value(decision.value) != constraint.is_required:
            is_column_level = invariant.per_column or constraint.subject in column_decisions
            yield Violation(invariant, column_name if is_column_level else None, constraint.subject, decision)


def requires_retained_column(invariant: Invariant, constraint: Constraint) -> bool:
    """Return whether `constraint` is vacuous for a dropped column, which no step after `parse` receives."""
    return constraint.subject in COLUMN_SLOTS[1:] or (invariant.per_column and constraint.subject in TABLE_SLOTS)


def _format_violation(violation: Violation) -> str:
    invariant = violation.invariant
    origin = str(invariant.location)
    if invariant.owner:
        origin += f", owner {invariant.owner}"
    reason = f". {invariant.because}" if invariant.because else ""
    return f"the invariant {invariant.id} ({origin}) states {invariant.statement}, but {violation}{reason}"
