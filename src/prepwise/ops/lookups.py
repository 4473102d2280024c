"""Operations on category codes: 0 for an unseen category, 1 for a missing value, and 2 or more for a known category."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from prepwise.ops.base import (
    FIRST_CATEGORY_CODE,
    MISSING_CODE,
    UNSEEN_CODE,
    FloatArray,
    IndexArray,
    Integers,
    Numbers,
    Operation,
)


class _ConcatenatedTables:
    """The lookup tables of all columns in one array, so that a block of codes needs a single `take`."""

    def __init__(self, tables: Sequence[Any]) -> None:
        self.values = np.concatenate(tables)
        self.offsets = np.cumsum([0, *map(len, tables[:-1])])

    def get_values(self, codes: Any) -> Any:
        flat_indices = codes.astype(np.intp, copy=False) + self.offsets
        return self.values.take(flat_indices.T).T


class Lookup(Operation):
    """Replace each code with its entry in the column's lookup table."""

    op: Literal["lookup"] = "lookup"
    tables: list[Numbers]

    @cached_property
    def _tables(self) -> _ConcatenatedTables:
        return _ConcatenatedTables(self.tables)

    def run(self, block: Any) -> Any:
        return self._tables.get_values(block)


class OneHot(Operation):
    """One-hot encode the codes. A column's table maps each code to the output that it sets to 1, or to -1 for none."""

    op: Literal["one_hot"] = "one_hot"
    tables: list[Integers]

    @cached_property
    def _tables(self) -> _ConcatenatedTables:
        return _ConcatenatedTables(self.tables)

    @cached_property
    def width(self) -> int:
        return int(self._tables.values.max()) + 1

    def run(self, block: Any) -> FloatArray:
        # The extra last row receives the writes to index -1, and is discarded.
        indicators = np.zeros((self.width + 1, len(block)))
        indicators[self._tables.get_values(block).T, np.arange(len(block))] = 1
        return indicators[:-1].T

    def get_parents(self) -> Sequence[Sequence[int]]:
        parents = {output: (index,) for index, table in enumerate(self.tables) for output in table.tolist()}
        return [parents[output] for output in range(self.width)]


class Match(Operation):
    """Encode integers as categories: the code of x is 2 plus its index in the column's ascending `keys`."""

    op: Literal["match"] = "match"
    keys: list[Integers]

    def run(self, block: FloatArray) -> IndexArray:
        codes = np.full(block.shape, UNSEEN_CODE, order="F")
        for keys, values, column_codes in zip(self.keys, block.T, codes.T, strict=True):
            if len(keys):
                indices = keys.searchsorted(values).clip(max=len(keys) - 1)
                np.add(indices, FIRST_CATEGORY_CODE, out=column_codes, where=keys[indices] == values)
        codes[np.isnan(block)] = MISSING_CODE
        return codes
