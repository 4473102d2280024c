"""Replace the numbers of a solver model with consistent, short values that no rule distinguishes from them."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from prepwise.audit.axes import NumberAxis, to_fraction
from prepwise.audit.input_space import InputSpace
from prepwise.core.facts import Fact, Value
from prepwise.core.facts.relations import FORMULAS
from prepwise.engine.relations import evaluate_formula, find_violated_relations, propagate_changes


def simplify_values(
    space: InputSpace, values: dict[str, Value], fixed_names: Collection[str | None]
) -> dict[str, Value]:
    """Recompute the facts that have a formula, and round the continuous ones, except those in `fixed_names`."""
    for formula in FORMULAS:
        # The solver constrains only the interval of a ratio, not its value.
        value = evaluate_formula(formula, values) if formula.fact in values else None
        if value is not None:
            values = _substitute_first_valid(space, values, formula.fact, [value], fixed_names)
    computed_names = {formula.fact for formula in FORMULAS if formula.denominator or len(formula.inputs) > 1}
    for name, axis in space.number_axes.items():
        if name in values and not axis.is_integer and name not in computed_names:
            candidates = _generate_round_values(space.facts[name], axis, values[name])
            values = _substitute_first_valid(space, values, name, candidates, fixed_names)
    return values


def _substitute_first_valid(
    space: InputSpace,
    values: dict[str, Value],
    name: str,
    candidates: Iterable[float],
    fixed_names: Collection[str | None],
) -> dict[str, Value]:
    """Set `name` to the first candidate that keeps every fact in its interval and violates no additional relation."""

    def is_equivalent(fact_name: str, old_value: Any, new_value: Any) -> bool:
        if old_value == new_value:
            return True
        axis = space.number_axes.get(fact_name)
        if axis is None or fact_name in fixed_names or None in (old_value, new_value):
            return False
        return axis.find_interval(to_fraction(old_value)) == axis.find_interval(to_fraction(new_value))

    for candidate in candidates:
        if candidate == values[name]:
            break
        updated = propagate_changes(values, {name: candidate}, include_typical=True)
        if all(is_equivalent(key, values.get(key), updated.get(key)) for key in values | updated):
            violations = find_violated_relations(updated, include_typical=True)
            if violations <= find_violated_relations(values, include_typical=True):
                return updated
    return values


def _generate_round_values(fact: Fact, axis: NumberAxis, value: Any) -> Iterator[float]:
    """Yield values with few digits from the interval of `value`, since the solver's values are close to a threshold."""
    if float(f"{value:.3g}") == value:
        return
    interval = axis.find_interval(to_fraction(value))
    low = -math.inf if fact.low is None else fact.low
    high = math.inf if fact.high is None else fact.high
    if interval > 0:
        low = max(low, float(axis.breakpoints[interval - 1].value))
    if interval < len(axis.breakpoints):
        high = min(high, float(axis.breakpoints[interval].value))
    targets = [(low + high) / 2, low + max(abs(low), 1), high - max(abs(high), 1), value]
    for target in filter(math.isfinite, targets):
        for digit_count in range(1, 5):
            rounded = float(f"{target:.{digit_count}g}")
            if math.isfinite(rounded) and low <= rounded <= high:
                yield rounded
