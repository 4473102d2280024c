"""Translate conditions to durable-rules expressions.

The engine's `none()` fires incorrectly, so conditions are converted to negation normal form, and each message holds
the facts of one column together with the shared facts.
"""

import hashlib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from prepwise.rules.conditions import All, Compare, Condition, Not
from prepwise.rules.patterns import Like

_OPERATORS = {"gt": "$gt", "ge": "$gte", "lt": "$lt", "le": "$lte"}
_NEGATED_OPERATORS = {"gt": "le", "ge": "lt", "lt": "ge", "le": "gt"}
# The operator and the `nextafter` direction of the equivalent comparison with the adjacent float.
_ADJACENT_COMPARISONS = {
    "gt": ("ge", math.inf),
    "le": ("lt", math.inf),
    "ge": ("gt", -math.inf),
    "lt": ("le", -math.inf),
}


@dataclass(frozen=True)
class Predicate:
    """A test of one message key."""

    operator: str
    key: str
    value: Any = 1

    predicate_count = 1
    group_count = 0
    path_count = 1

    def to_definition(self) -> dict[str, Any]:
        if self.operator == "$eq":
            return {self.key: self.value}
        return {self.operator: {self.key: self.value}}


@dataclass(frozen=True)
class Group:
    """A conjunction or disjunction."""

    operator: str  # $and or $or
    parts: tuple["Expression", ...]
    exclusive: bool = False  # at most one part is true

    @cached_property
    def predicate_count(self) -> int:
        return sum(part.predicate_count for part in self.parts)

    @cached_property
    def group_count(self) -> int:
        return 1 + sum(part.group_count for part in self.parts)

    @cached_property
    def path_count(self) -> int:
        """The maximum number of true branches on the engine's stack at one time."""
        path_counts = [part.path_count for part in self.parts]
        if self.operator == "$and":
            return 1 + sum(path_counts) - len(path_counts)
        return max(path_counts) if self.exclusive else sum(path_counts)

    def to_definition(self) -> dict[str, Any]:
        return {self.operator: [part.to_definition() for part in self.parts]}


Expression = Predicate | Group

# The engine also matches its session state, which has the key $s and would pass any test for an unknown fact.
ALWAYS = Predicate("$nex", "$s")
NEVER = Predicate("$ex", "never")  # no fact has this key, since every fact name contains a dot


def make_fact_key(fact: str) -> str:
    """Return a unique identifier for `fact`: `column.abs_skewness` becomes `column_abs_skewness`."""
    scope, _, name = fact.partition(".")
    escaped_name = re.sub("[^a-z0-9_]", lambda match: f"X{ord(match[0]):x}X", name)
    return f"{scope}_{escaped_name}"


def make_pattern_key(pattern: Like) -> str:
    """Return the key that a message has if `pattern` matches, since the engine does not support globs."""
    return f"pattern_{hashlib.sha256(repr(pattern).encode()).hexdigest()[:16]}"


def join_expressions(operator: str, parts: Iterable[Expression], *, exclusive: bool = False) -> Expression:
    """Combine `parts` with `operator`, and flatten nested conjunctions."""
    operands: list[Expression] = []
    for part in parts:
        if isinstance(part, Group) and part.operator == operator == "$and":
            operands.extend(part.parts)
        else:
            operands.append(part)
    if not operands:
        return ALWAYS if operator == "$and" else NEVER
    if len(operands) == 1:
        return operands[0]
    return Group(operator, tuple(operands), exclusive)


def translate_condition(condition: Condition, *, negated: bool = False) -> Expression:
    """Return the expression for `condition`, or for its negation if `negated`."""
    if isinstance(condition, Not):
        return translate_condition(condition.part, negated=not negated)
    if not isinstance(condition, Compare):
        operator = "$and" if isinstance(condition, All) != negated else "$or"
        return join_expressions(operator, (translate_condition(part, negated=negated) for part in condition.parts))
    existence_operator = "$nex" if negated else "$ex"
    if isinstance(condition, Like):
        return Predicate(existence_operator, make_pattern_key(condition))
    key = make_fact_key(condition.fact)
    if condition.op == "known":
        return Predicate(existence_operator, key)

    if condition.op != "in":
        op = _NEGATED_OPERATORS[condition.op] if negated else condition.op
        expression = _translate_ordering(op, key, float(condition.value))
    elif negated:
        inequalities = [_translate_equality(key, value, negated=True) for value in condition.value]
        expression = join_expressions("$and", inequalities or [Predicate("$ex", key)])
    else:
        equalities = [_translate_equality(key, value, negated=False) for value in dict.fromkeys(condition.value)]
        expression = join_expressions("$or", equalities, exclusive=True)
    if negated:
        # Every comparison is false for an unknown fact, so every negated comparison is true.
        return join_expressions("$or", [Predicate("$nex", key), expression], exclusive=True)
    return expression


def _is_parseable(number: float) -> bool:
    """Return whether the engine parses `repr(number)`, which its Python layer writes. It cannot parse `1e-05`."""
    return "." in repr(number)


def _translate_ordering(op: str, key: str, number: float) -> Expression:
    if not _is_parseable(number):
        op, direction = _ADJACENT_COMPARISONS[op]
        number = math.nextafter(number, direction)
    return Predicate(_OPERATORS[op], key, number)


def _translate_equality(key: str, value: Any, *, negated: bool) -> Expression:
    if not isinstance(value, bool | str):
        value = float(value)
        if not _is_parseable(value):
            operator, ops = ("$or", ("lt", "gt")) if negated else ("$and", ("ge", "le"))
            return join_expressions(operator, [_translate_ordering(op, key, value) for op in ops], exclusive=True)
    return Predicate("$neq" if negated else "$eq", key, value)
