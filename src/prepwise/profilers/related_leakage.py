"""Detects a related column that holds the main rows' own target."""

from typing import Any

import numpy as np
import pandas as pd

from prepwise.data.tables import Column, NumericColumn
from prepwise.data.values.numbers import parse_numbers
from prepwise.ops.base import IndexArray
from prepwise.relational.keys import combine_codes

_MIN_CONTAINED_FRACTION = 0.99
_MAX_MISS_RATIO = 0.02  # of the misses of a shuffled target
_MIN_CHANCE_MISSES = 10


class TargetMatcher:
    """Tests whether each main row's target occurs among the related rows of its group.

    `main_groups` and `related_groups` number the groups, with -1 for a row that is in none.
    """

    def __init__(self, target: Column, main_groups: IndexArray, related_groups: IndexArray) -> None:
        self._is_numeric = isinstance(target, NumericColumn)
        codes, distinct_values = pd.factorize(self._to_values(target))
        self._distinct_values = pd.Index(distinct_values)
        is_usable = (main_groups >= 0) & (codes >= 0)
        self._codes, self._main_groups, self._related_groups = codes[is_usable], main_groups[is_usable], related_groups

    def is_target(self, column: Column, has_target_name: bool) -> bool:
        """Return whether `column` contains the targets more often than chance explains.

        Large groups contain every class by chance. There, the target's name or equal totals per group decide.
        """
        if len(self._distinct_values) < 2 or not len(self._codes):
            return False
        codes = self._distinct_values.get_indexer(self._to_values(column))
        value_count = len(self._distinct_values)
        related_pairs = pd.unique(combine_codes(self._related_groups, codes, value_count))

        def count_misses(target_codes: IndexArray) -> int:
            pairs = pd.Index(combine_codes(self._main_groups, target_codes, value_count))
            return int(np.count_nonzero(~pairs.isin(related_pairs)))

        misses = count_misses(self._codes)
        if misses > (1 - _MIN_CONTAINED_FRACTION) * len(self._codes):
            return False
        chance_misses = count_misses(np.random.default_rng(0).permutation(self._codes))
        exceeds_chance = chance_misses >= _MIN_CHANCE_MISSES and misses <= _MAX_MISS_RATIO * chance_misses
        return has_target_name or exceeds_chance or self._has_equal_totals(codes)

    def _has_equal_totals(self, codes: IndexArray) -> bool:
        totals = np.bincount(self._main_groups, self._codes + 1)
        related_totals = np.bincount(self._related_groups + 1, codes + 1, len(totals) + 1)[1 : len(totals) + 1]
        has_enough_rows = np.count_nonzero(self._codes != np.bincount(self._codes).argmax()) >= _MIN_CHANCE_MISSES
        return bool(has_enough_rows and np.array_equal(totals[totals > 0], related_totals[totals > 0]))

    def _to_values(self, column: Column) -> Any:
        """Return one comparable value per row: a float for a numeric target, and otherwise a category key."""
        if not self._is_numeric:
            strings = column.as_strings()
            return strings.expand_to_rows(strings.keys.to_numpy(zero_copy_only=False), None)
        is_numeric = isinstance(column, NumericColumn)
        values = column.to_floats() if is_numeric else column.expand_to_rows(parse_numbers(column).values)  # type: ignore[union-attr,arg-type]
        return values.astype(np.float32)  # a copy of the target may have passed through float32 or text
