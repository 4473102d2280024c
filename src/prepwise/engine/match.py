"""Evaluate rule conditions on all columns at once, with numpy masks."""

import operator
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prepwise.core.facts import Facts, Value
from prepwise.rules.conditions import ORDERINGS, All, Compare, Condition, Not
from prepwise.rules.patterns import Like
from prepwise.rules.rule import Rule

# One boolean per column, or a scalar if the condition has the same value for all columns.
Mask = bool | NDArray[np.bool_]


class _Factorization(NamedTuple):
    unique_values: list[Value | None]
    codes: NDArray[np.intp]  # for each column, an index into `unique_values`


class FactTable:
    """The working memory of the engine. Chaining adds derived facts; the input `facts` are never modified."""

    def __init__(self, facts: Facts) -> None:
        self.shared: dict[str, Value] = dict(facts.shared)
        self.column_count = len(facts.columns)
        self._input_columns = facts.columns
        self._input_fact_names: set[str] = set().union(*facts.columns)
        self._values: dict[str, list[Value | None]] = {}
        self._numeric_values: dict[str, NDArray[np.float64]] = {}
        self._factorizations: dict[tuple[str, type], _Factorization] = {}
        self._masks: dict[Compare, Mask] = {}

    def get_values(self, fact: str) -> list[Value | None]:
        """Return the value of the column fact `fact` for each column, with None where it is unknown."""
        if fact not in self._values:
            self._values[fact] = list(map(dict.get, self._input_columns, repeat(fact)))
        return self._values[fact]

    def set_values(self, fact: str, values: list[Value | None]) -> None:
        """Store a derived column fact. Stratification guarantees that no cached mask depends on it."""
        self._values[fact] = values

    def compute_mask(self, condition: Condition) -> Mask:
        """Return the mask of the columns that satisfy `condition`."""
        if isinstance(condition, Compare):
            if not condition.fact.startswith("column."):
                return condition.evaluate(self.shared.get(condition.fact))
            mask = self._masks.get(condition)
            if mask is None:
                mask = self._masks[condition] = _reduce_constant_mask(self._evaluate_comparison(condition))
            return mask
        if isinstance(condition, Not):
            mask = self.compute_mask(condition.part)
            return not mask if isinstance(mask, bool) else ~mask

        is_conjunction = isinstance(condition, All)
        identity, absorbing = is_conjunction, not is_conjunction
        result: Mask = identity
        for part in condition.parts:
            mask = self.compute_mask(part)
            if mask is absorbing:
                return mask
            if mask is identity:
                continue
            if result is identity:
                result = mask
            elif is_conjunction:
                result = result & mask
            else:
                result = result | mask
        return result

    def _evaluate_comparison(self, comparison: Compare) -> Mask:
        fact = comparison.fact
        if fact not in self._input_fact_names and fact not in self._values:
            return comparison.evaluate(None)
        if comparison.op == "known":
            return np.fromiter(map(operator.is_not, self.get_values(fact), repeat(None)), bool, self.column_count)
        if comparison.op in ORDERINGS:
            if fact not in self._numeric_values:
                # An unknown value becomes NaN, for which every comparison is false.
                self._numeric_values[fact] = np.array(self.get_values(fact), dtype=float)
            return ORDERINGS[comparison.op](self._numeric_values[fact], comparison.value)  # type: ignore[no-any-return]
        unique_values, codes = self._factorize_values(comparison)
        return np.array([comparison.evaluate(value) for value in unique_values], dtype=bool)[codes]

    def _factorize_values(self, comparison: Compare) -> _Factorization:
        """Factorize the values that `comparison` reads, so that it is evaluated once per unique value."""
        cache_key = (comparison.fact, type(comparison))
        if cache_key not in self._factorizations:
            values = self.get_values(comparison.fact)
            if isinstance(comparison, Like):
                values = [None if value is None else comparison.normalize_text(str(value)) for value in values]
            code_by_value = {value: code for code, value in enumerate(dict.fromkeys(values))}
            codes = np.fromiter(map(code_by_value.__getitem__, values), np.intp, self.column_count)
            self._factorizations[cache_key] = _Factorization(list(code_by_value), codes)
        return self._factorizations[cache_key]


def _reduce_constant_mask(mask: Mask) -> Mask:
    """Return a scalar if `mask` is equal for all columns, so that a condition can skip its remaining parts."""
    if isinstance(mask, bool):
        return mask
    match_count = np.count_nonzero(mask)
    return mask if 0 < match_count < len(mask) else bool(match_count)


Matcher = Callable[[Sequence[Rule], FactTable], list[Mask]]


def match_rules(rules: Sequence[Rule], table: FactTable) -> list[Mask]:
    """Return the mask of each rule's condition. The mask of a rule that is not `per_column` is a scalar bool."""
    return [table.compute_mask(rule.when) for rule in rules]
