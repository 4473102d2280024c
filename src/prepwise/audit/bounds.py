"""Regions of the input space: their data model and their text form."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from pydantic import computed_field

from prepwise.core.facts import Value
from prepwise.core.stored import Immutable
from prepwise.core.text import format_fact_value

DECLARED_PREFIX = "declared "  # before column.role or task.kind: the value that the user set, not the derived one
_OPERATOR_NAMES = {"gt": "over", "ge": "at least", "lt": "under", "le": "at most"}
_NEGATED_OPERATORS = {"gt": "le", "ge": "lt", "lt": "ge", "le": "gt"}


def format_exact_value(value: Value | None) -> str:
    """Format `value` without rounding, since 1.00001 and 1 may be on opposite sides of a threshold."""
    if not isinstance(value, int | float) or isinstance(value, bool):
        return format_fact_value(value)
    short_form = f"{value:g}"
    return short_form if float(short_form) == value else str(value).removesuffix(".0")


def _join_with_or(phrases: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(phrases[:-1]), phrases[-1])))


class Bound(Immutable):
    """The values of one fact that a region allows."""

    fact: str
    one_of: tuple[Value, ...] | None = None
    none_of: tuple[Value, ...] = ()
    interval: dict[str, int | float] = {}  # endpoints by operator: gt, ge, lt or le
    unknown: bool | None = None  # whether the fact may be unknown; None if it is always known
    like: tuple[str, ...] = ()  # globs
    words: tuple[str, ...] = ()  # word patterns
    matches: bool | None = None  # whether the text matches any pattern in `like` or `words`

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        if self.words:
            verb = "has" if self.matches else "lacks"
            return f"{self.fact} {verb} the words {_join_with_or([*map(repr, self.words)])}"
        if self.like:
            verb = "is" if self.matches else "is not"
            return f"{self.fact} {verb} like {_join_with_or(self.like)}"
        if self.one_of == () and self.fact.startswith(DECLARED_PREFIX):
            return f"{self.fact.removeprefix(DECLARED_PREFIX)} is not declared"
        return f"{self.fact} is {self._format_values()}"

    def _format_values(self) -> str:
        unknown = ["unknown"] if self.unknown else []
        if self.one_of is not None:
            return _join_with_or([*map(format_exact_value, self.one_of), *unknown])
        if self.none_of:
            prefix = "known and " if self.unknown is False else ""
            return f"{prefix}not {_join_with_or([*map(format_exact_value, self.none_of)])}"
        if self.unknown and list(self.interval) in (["le"], ["ge"]):
            # As in a rule, every comparison is false for an unknown fact, so the negated form includes it.
            ((op, endpoint),) = self.interval.items()
            return f"not {_OPERATOR_NAMES[_NEGATED_OPERATORS[op]]} {format_exact_value(endpoint)}"
        limits = [f"{_OPERATOR_NAMES[op]} {format_exact_value(endpoint)}" for op, endpoint in self.interval.items()]
        return _join_with_or([" but ".join(limits) or "known", *unknown])


Clause = tuple[Bound, ...]  # a disjunction


class FactoredRegion(NamedTuple):
    """The text of a region: `common` and any of `alternatives`."""

    common: str
    alternatives: list[str]


class Region(Immutable):
    """A union of boxes: every input within all bounds of some part is affected. If `complete`, no other input is.

    The region of a difference is restricted to the inputs for which the old pack gives the old value.
    """

    parts: tuple[tuple[Bound, ...], ...] = ()
    complete: bool = False

    @property
    def leading_facts(self) -> list[str]:
        """The facts of the first part, which contains the witness."""
        return [bound.fact for part in self.parts[:1] for bound in part]

    def format_factored(self) -> FactoredRegion:
        """Format the parts with their common clauses factored out. Parts that differ in one clause are merged."""
        parts = _merge_parts([[(bound,) for bound in part] for part in self.parts])
        common_clauses = [clause for clause in parts[0] if all(clause in part for part in parts)] if parts else []
        alternatives = [
            _format_conjunction([clause for clause in part if clause not in common_clauses]) for part in parts
        ]
        return FactoredRegion(_format_conjunction(common_clauses), alternatives if all(alternatives) else [])

    @computed_field  # type: ignore[prop-decorator]
    @property
    def words(self) -> str:
        if not self.parts:
            return ""
        common, alternatives = self.format_factored()
        disjunction = " or ".join(f"({alternative})" for alternative in alternatives)
        return "; and ".join(filter(None, (common, disjunction))) or "any input"


def _merge_parts(parts: list[list[Clause]]) -> list[list[Clause]]:
    for first, second in combinations(parts, 2):
        only_first, only_second = set(first) - set(second), set(second) - set(first)
        if len(only_first) == len(only_second) == 1:
            union = tuple(sorted({*only_first.pop(), *only_second.pop()}, key=str))
            merged = [clause if clause in second else union for clause in first]
            return _merge_parts([merged if part is first else part for part in parts if part is not second])
    return parts


def _format_conjunction(clauses: Sequence[Clause]) -> str:
    return "; ".join(map(_format_clause, clauses))


def _format_clause(bounds: Clause) -> str:
    """Format a disjunction. Bounds on one fact are combined into a list of values or an excluded interval."""
    if len(bounds) == 1:
        return str(bounds[0])
    fact = bounds[0].fact
    if all(bound.fact == fact for bound in bounds):
        if all(bound.one_of is not None for bound in bounds):
            values = tuple(dict.fromkeys(value for bound in bounds for value in bound.one_of or ()))
            return str(Bound(fact=fact, one_of=values, unknown=any(bound.unknown for bound in bounds)))
        excluded_interval = _format_excluded_interval(bounds) if len(bounds) == 2 else None
        if excluded_interval:
            prefix = "known and " if all(bound.unknown is False for bound in bounds) else ""
            return f"{fact} is {prefix}not {excluded_interval}"
    return f"either {', or '.join(map(str, bounds))}"


def _format_excluded_interval(bounds: Clause) -> str | None:
    """Format the interval between an upper-bounded and a lower-bounded half-line, or return None."""
    endpoints = {op: value for bound in bounds if len(bound.interval) == 1 for op, value in bound.interval.items()}
    less_op = next((op for op in endpoints if op in ("lt", "le")), None)
    greater_op = next((op for op in endpoints if op in ("gt", "ge")), None)
    if not (less_op and greater_op):
        return None
    low, high = endpoints[less_op], endpoints[greater_op]
    if isinstance(low, int):  # the bounds of an integer fact are always inclusive
        low, less_op = low + 1, "lt"
        high, greater_op = high - 1, "gt"
    if low >= high:
        is_single_point = (low, less_op, greater_op) == (high, "lt", "gt")
        return format_exact_value(low) if is_single_point else None
    return (
        f"both {_OPERATOR_NAMES[_NEGATED_OPERATORS[less_op]]} {format_exact_value(low)} "
        f"and {_OPERATOR_NAMES[_NEGATED_OPERATORS[greater_op]]} {format_exact_value(high)}"
    )
