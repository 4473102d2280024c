"""Invariants: constraints that every plan must satisfy, whichever rules or request produced it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from prepwise.core.facts import DROPPED_ROLES, ROLE, TASK, Fact
from prepwise.core.plan import DROP, NONE, SLOTS, StepSpec
from prepwise.rules.conditions import ALWAYS, All, AnyOf, Compare, Condition, Not, iter_comparisons
from prepwise.rules.rule import Rule
from prepwise.rules.source import SourceLocation
from prepwise.steps.catalogue import Entry

TRAITS = tuple(field.name for field in fields(Entry) if isinstance(field.default, bool))


class Constraint(NamedTuple):
    """The `subject` (a slot, the role or the task) must match one of `options` if `is_required`, and otherwise none."""

    subject: str
    options: tuple[Any, ...]  # for a slot: steps with only the constrained parameters, and NONE for an empty slot
    is_required: bool

    def matches_value(self, value: Any) -> bool:
        """Return whether `value`, a chain of steps or a fact's value, matches one of the options."""
        if self.subject not in SLOTS:
            return value in self.options
        if not value:
            return NONE in self.options
        return any(
            option.name == step.name and option.params.items() <= step.params.items()
            for option in self.options
            if isinstance(option, StepSpec)
            for step in value
        )


@dataclass(frozen=True, eq=False)
class Invariant:
    id: str
    when: Condition
    constraints: tuple[Constraint, ...]
    statement: str  # human-readable form
    because: str
    owner: str
    thresholds: Mapping[str, float]
    pack: str
    location: SourceLocation

    @cached_property
    def facts(self) -> frozenset[str]:
        """The names of the facts that the condition reads."""
        return frozenset(comparison.fact for comparison in iter_comparisons(self.when))

    @cached_property
    def per_column(self) -> bool:
        """Whether the condition selects columns. A table step is then checked for each selected input column."""
        return any(name.startswith("column.") for name in self.facts)

    @cached_property
    def drops_columns(self) -> bool:
        """Whether it requires the columns that it selects to be dropped, by their parse step or their role."""
        dropping_options = {"parse": (StepSpec(name=DROP),), ROLE: DROPPED_ROLES}
        return any(
            is_required and all(option in dropping_options.get(subject, ()) for option in options)
            for subject, options, is_required in self.constraints
        )


def inline_derived_facts(condition: Condition, facts: Mapping[str, Fact], rules: Sequence[Rule]) -> Condition:
    """Replace each derived fact in `condition`, except role and task, by the conditions of the `rules` that set it."""
    if isinstance(condition, Not):
        return Not(inline_derived_facts(condition.part, facts, rules))
    if not isinstance(condition, Compare):
        return type(condition)(tuple(inline_derived_facts(part, facts, rules) for part in condition.parts))
    fact = facts[condition.fact]
    if not fact.derived or fact.name in (ROLE, TASK):
        return condition
    # Start from the default value, then wrap the rules in ascending priority so that the highest is outermost.
    result: Condition = ALWAYS if condition.evaluate(fact.default) else Not(ALWAYS)
    setters = sorted((rule for rule in rules if fact.name in rule.derives), key=lambda rule: (rule.priority, rule.id))
    for is_satisfied, group in groupby(setters, key=lambda rule: condition.evaluate(rule.derives[fact.name])):
        any_fires = AnyOf(tuple(inline_derived_facts(rule.when, facts, rules) for rule in group))
        result = AnyOf((any_fires, result)) if is_satisfied else All((Not(any_fires), result))
    return result
