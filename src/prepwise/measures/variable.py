"""One column or target, in the form that every measure takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]


class UnsupportedVariableError(Exception):
    """A measure does not apply to this pair. The message says why, and ends up in the result's notes."""


@dataclass(frozen=True)
class Variable:
    """Numbers, or category codes, with NaN for a missing value.

    A grade from 1 to 5 that serves as a class label is both `nominal` and `ordered`; so is any
    variable with two categories.
    """

    values: FloatArray
    nominal: bool = False
    ordered: bool = True
    dates: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def take_rows(self, rows: NDArray[np.bool_] | IndexArray) -> Self:
        return replace(self, values=self.values[rows])

    @cached_property
    def is_present(self) -> NDArray[np.bool_]:
        return np.isfinite(self.values)

    @cached_property
    def is_constant(self) -> bool:
        return bool(self.values.min() == self.values.max())

    @cached_property
    def codes(self) -> IndexArray:
        """Each row's index among the distinct values."""
        if self.nominal:  # a search among few categories is quicker than an argsort of the rows
            return np.unique(self.values).searchsorted(self.values)
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def counts(self) -> IndexArray:
        return np.bincount(self.codes)

    @cached_property
    def z_scores(self) -> FloatArray:
        """The z-scores. Dividing by the largest deviation first keeps the squares from overflowing or vanishing."""
        centered: FloatArray = self.values - self.values.mean()
        centered /= np.abs(centered).max()
        centered /= np.sqrt(centered @ centered / len(centered))
        return centered


def count_category_pairs(x: Variable, y: Variable) -> tuple[IndexArray, FloatArray]:
    """Return the observed count of each category pair that occurs, and its expected count under independence."""
    pairs, observed = np.unique(x.codes * len(y.counts) + y.codes, return_counts=True)
    row, column = np.divmod(pairs, len(y.counts))
    return observed, x.counts[row] * y.counts[column] / len(x)
