"""Solver variables for facts.

The constants that rules compare a fact with divide its axis into intervals, within which no rule distinguishes values.
An exclusion is a formula that is false in one interval and true in the anchor interval. Regions consist of exclusions.
"""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from prepwise.audit.bounds import Bound
from prepwise.audit.solver import Assignment, Solver, Term
from prepwise.core.facts import Value
from prepwise.rules.conditions import Compare

Interval = Any  # a value of a ChoiceAxis, or an interval index of a NumberAxis; None if the fact is unknown
OTHER_TEXT = "(any other)"  # represents every string that no rule mentions


def to_fraction(number: float) -> Fraction:
    """Return the decimal value of `number`: 0.1 becomes exactly 1/10, which equals the engine's result for 1 / 10."""
    return Fraction(str(number))


class ChoiceAxis:
    """A categorical variable. `options` has a formula for each value, and exactly one of them is true."""

    def __init__(self, solver: Solver, options: Mapping[Any, Term]) -> None:
        self.solver = solver
        self.options = options

    def encode_equals(self, value: Any) -> Term:
        return self.options.get(value, self.solver.false)

    def encode_comparison(self, comparison: Compare) -> Term:
        return self.solver.make_or(formula for value, formula in self.options.items() if comparison.evaluate(value))

    def encode_differs(self, other: "ChoiceAxis") -> Term:
        solver = self.solver
        return solver.make_or(
            solver.make_and([formula, solver.make_not(other.encode_equals(value))])
            for value, formula in self.options.items()
            if formula is not other.encode_equals(value)
        )

    def read_value(self, model: Assignment) -> Any:
        return next(value for value, formula in self.options.items() if model.is_true(formula))

    def read_interval(self, model: Assignment) -> Interval:
        return self.read_value(model)

    def encode_exclusion(self, anchor: Interval, interval: Interval) -> Term:
        return self.solver.make_not(self.options[interval])

    def list_rays(self, anchor: Interval) -> list[Sequence[Interval]]:
        """Return each value other than `anchor` as a ray of length one. See `NumberAxis.list_rays`."""
        return [[value] for value in self.options if value != anchor]

    def to_bound(self, name: str, anchor: Interval, excluded: Collection[Interval]) -> Bound:
        unknown = None not in excluded if None in self.options else None
        known_values = [value for value in self.options if value is not None]
        one_of = tuple(value for value in known_values if value not in excluded)
        none_of = tuple(value for value in known_values if value in excluded)
        if OTHER_TEXT in none_of or (OTHER_TEXT not in one_of and len(one_of) <= len(none_of) + 1):
            return Bound(fact=name, one_of=one_of, unknown=unknown)
        return Bound(fact=name, none_of=none_of, unknown=unknown)


class Breakpoint(NamedTuple):
    """The boundary of two intervals. A number is above it if it is >= `value`, or > `value` if `strict`."""

    value: Fraction
    strict: bool


class NumberAxis:
    """A number that may be unknown. A ratio has a separate `denominator`, which keeps every comparison linear."""

    def __init__(
        self,
        solver: Solver,
        comparisons: Iterable[Compare],
        is_known: Term,
        numerator: Term,
        denominator: Term | None = None,
    ) -> None:
        self.solver = solver
        self.is_known = is_known
        self.numerator = numerator
        self.denominator = denominator
        self.is_integer = denominator is None and bool(numerator.is_int())
        self.breakpoints = sorted({point for comparison in comparisons for point in self._iter_breakpoints(comparison)})
        self._breakpoint_literals: dict[Breakpoint, Term] = {}

    def encode_equals(self, value: Value | Fraction | None) -> Term:
        if value is None:
            return self.solver.make_not(self.is_known)
        return self.solver.make_and([self.is_known, self.numerator == Fraction(str(value))])

    def encode_comparison(self, comparison: Compare) -> Term:
        solver, points = self.solver, list(self._iter_breakpoints(comparison))
        if comparison.op == "known":
            return self.is_known
        if comparison.op == "in":
            return solver.make_or(
                solver.make_and([self._encode_known_above(low), self._encode_known_below(high)])
                for low, high in zip(points[::2], points[1::2], strict=True)
            )
        if comparison.op in ("gt", "ge"):
            return self._encode_known_above(points[0])
        return self._encode_known_below(points[0])

    def encode_above(self, point: Breakpoint) -> Term:
        """Return the literal for the number being above `point`, regardless of `is_known`."""
        if point not in self._breakpoint_literals:
            left, right = self.numerator, point.value
            if self.denominator is not None:
                left, right = self.numerator * point.value.denominator, self.denominator * point.value.numerator
            self._breakpoint_literals[point] = self.solver.to_literal(left > right if point.strict else left >= right)
        return self._breakpoint_literals[point]

    def read_value(self, model: Assignment) -> int | float | None:
        value = self._read_fraction(model)
        if value is None:
            return None
        if self.is_integer:
            return int(value)
        # Rounding to a float must not move a value across an adjacent breakpoint.
        rounded = float(value)
        if self.find_interval(to_fraction(rounded)) != self.find_interval(value):
            return math.nextafter(rounded, math.inf if value > to_fraction(rounded) else -math.inf)
        return rounded

    def read_interval(self, model: Assignment) -> Interval:
        value = self._read_fraction(model)
        return None if value is None else self.find_interval(value)

    def find_interval(self, value: Fraction) -> int:
        return bisect_right(self.breakpoints, Breakpoint(value, False))

    def encode_exclusion(self, anchor: Interval, interval: Interval) -> Term:
        """Exclude `interval` and all intervals farther from `anchor`. Unknown is ordered below every number."""
        if interval is None:
            return self.is_known
        if anchor is not None and interval < anchor:
            return self.solver.make_not(self._encode_known_below(self.breakpoints[interval]))
        if interval == 0:
            return self.solver.make_not(self.is_known)
        return self.solver.make_not(self._encode_known_above(self.breakpoints[interval - 1]))

    def list_rays(self, anchor: Interval) -> list[Sequence[Interval]]:
        """Return the other intervals as sequences that lead away from `anchor`. An exclusion covers a ray's tail."""
        interval_count = len(self.breakpoints) + 1
        if anchor is None:
            return [range(interval_count)]
        unknown = [] if self.is_known is self.solver.true else [None]
        rays: list[Sequence[Interval]] = [unknown, range(anchor - 1, -1, -1), range(anchor + 1, interval_count)]
        return [ray for ray in rays if ray]

    def to_bound(self, name: str, anchor: Interval, excluded: Collection[Interval]) -> Bound:
        if anchor is None and 0 in excluded:
            return Bound(fact=name, one_of=(), unknown=True)
        unknown = None if self.is_known is self.solver.true else None not in excluded
        indices = [index for index in excluded if index is not None]
        below = [index for index in indices if anchor is not None and index < anchor]
        above = [index for index in indices if index not in below]
        endpoints: dict[str, int | float] = {}
        if below:
            lower = self.breakpoints[max(below)]
            endpoints["gt" if lower.strict else "ge"] = int(lower.value) if self.is_integer else float(lower.value)
        if above:
            upper = self.breakpoints[min(above) - 1]
            if self.is_integer:
                endpoints["le"] = int(upper.value) - 1
            else:
                endpoints["le" if upper.strict else "lt"] = float(upper.value)
        unique_endpoints = set(endpoints.values())
        if len(endpoints) == 2 and len(unique_endpoints) == 1:
            return Bound(fact=name, one_of=tuple(unique_endpoints), unknown=unknown)
        return Bound(fact=name, interval=endpoints, unknown=unknown)

    def _read_fraction(self, model: Assignment) -> Fraction | None:
        if not model.is_true(self.is_known):
            return None
        denominator = 1 if self.denominator is None else model.evaluate_number(self.denominator)
        return model.evaluate_number(self.numerator) / denominator

    def _iter_breakpoints(self, comparison: Compare) -> Iterator[Breakpoint]:
        if comparison.op == "known":
            return
        if comparison.op == "in":
            boundaries = [(value, strict) for value in comparison.value for strict in (False, True)]
        else:
            boundaries = [(comparison.value, comparison.op in ("gt", "le"))]
        for value, strict in boundaries:
            if self.is_integer:
                yield Breakpoint(Fraction(math.floor(value) + 1 if strict else math.ceil(value)), False)
            else:
                yield Breakpoint(to_fraction(value), strict)

    def _encode_known_above(self, point: Breakpoint) -> Term:
        return self.solver.make_and([self.is_known, self.encode_above(point)])

    def _encode_known_below(self, point: Breakpoint) -> Term:
        return self.solver.make_and([self.is_known, self.solver.make_not(self.encode_above(point))])


Axis = ChoiceAxis | NumberAxis
