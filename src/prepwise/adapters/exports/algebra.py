"""The functions that turn scores into predictions, which each export format implements for its own expressions."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import scipy

from prepwise.ops.base import FloatArray

# An expression with one value per row. It supports +, -, * and / with another column or a float on its right.
Column = Any


class Algebra:
    """Evaluates the functions on numpy arrays. A subclass builds expressions instead."""

    def exp(self, x: Column) -> Column:
        return np.exp(x)

    def log(self, x: Column) -> Column:
        return np.log(x)

    def logistic(self, x: Column) -> Column:
        return scipy.special.expit(x)

    def softmax(self, columns: Sequence[Column]) -> list[Column]:
        return list(scipy.special.softmax(columns, axis=0))

    def clip(self, x: Column, low: float, high: float) -> Column:
        return np.clip(x, low, high)

    def is_zero(self, x: Column) -> Column:
        """Return 1 where `x` is 0, and 0 elsewhere."""
        return 1.0 * (x == 0)

    def count_edges_below(self, edges: FloatArray, x: Column) -> Column:
        """Count the ascending `edges` that are less than `x`."""
        return np.searchsorted(edges, x)

    def get_element(self, values: FloatArray, index: Column) -> Column:
        return values[index]

    def sum_columns(self, columns: Sequence[Column]) -> Column:
        return reduce(add, columns)
