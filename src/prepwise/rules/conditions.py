"""The syntax tree of conditions: comparisons of a fact with constants, combined by all, any and not."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from prepwise.core.facts import Value
from prepwise.core.text import format_fact_value

ORDERINGS = {"gt": operator.gt, "ge": operator.ge, "lt": operator.lt, "le": operator.le}
_OPERATOR_SYMBOLS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


@dataclass(frozen=True)
class Compare:
    """`value` is a number for an ordering, a tuple for `in`, and None for `known`. An unknown fact fails them all."""

    fact: str
    op: Literal["gt", "ge", "lt", "le", "in", "known"]
    value: Any = None
    threshold: str | None = field(default=None, compare=False)  # the name of the threshold that supplied `value`

    def evaluate(self, fact_value: Value | None) -> bool:
        if fact_value is None:
            return False
        if self.op == "in":
            return fact_value in self.value
        return self.op == "known" or bool(ORDERINGS[self.op](fact_value, self.value))

    def __str__(self) -> str:
        if self.op == "known":
            return f"{self.fact} is known"
        if self.op == "in":
            return f"{self.fact} is {' or '.join(map(format_fact_value, self.value))}"
        return f"{self.fact} {_OPERATOR_SYMBOLS[self.op]} {self.value:.12g}"


@dataclass(frozen=True)
class All:
    parts: tuple["Condition", ...]

    def __str__(self) -> str:
        return " and ".join(map(_format_operand, self.parts)) or "always"


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]

    def __str__(self) -> str:
        return " or ".join(map(_format_operand, self.parts)) or "never"


@dataclass(frozen=True)
class Not:
    part: "Condition"

    def __str__(self) -> str:
        return f"not ({self.part})"


Condition = Compare | All | AnyOf | Not
ALWAYS = All(())


def _format_operand(condition: Condition) -> str:
    return f"({condition})" if isinstance(condition, All | AnyOf) else str(condition)


def make_membership_test(fact: str, *values: Value) -> Compare:
    return Compare(fact, "in", values)


def iter_comparisons(condition: Condition) -> Iterator[Compare]:
    if isinstance(condition, Compare):
        yield condition
    elif isinstance(condition, Not):
        yield from iter_comparisons(condition.part)
    else:
        for part in condition.parts:
            yield from iter_comparisons(part)


def evaluate_condition(condition: Condition, facts: Mapping[str, Value]) -> bool:
    """Return whether `condition` is true for `facts`: one column's facts merged with the table-level ones."""
    if isinstance(condition, Compare):
        return condition.evaluate(facts.get(condition.fact))
    if isinstance(condition, Not):
        return not evaluate_condition(condition.part, facts)
    combine = all if isinstance(condition, All) else any
    return combine(evaluate_condition(part, facts) for part in condition.parts)
