"""Numeric operations. A missing value is NaN, and propagates unless the operation states otherwise."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy

from prepwise.ops.base import FloatArray, IndexArray, Integers, Numbers, Operation

# The exports use the same limits.
OVERFLOW_LIMIT = 1e300  # infinite inputs are clipped to this magnitude where the result must be finite
MIN_RECIPROCAL_INPUT = 1e-150  # the reciprocal of a smaller magnitude is missing


def _apply_to_stored_values(block: Any, function: Callable[[FloatArray], FloatArray]) -> Any:
    """Apply `function` elementwise. For a sparse `block` it must map 0 to 0, and the result stays sparse."""
    if isinstance(block, np.ndarray):
        return function(block)
    result = block.copy()
    result.data = function(block.data)
    return result


class Affine(Operation):
    """Compute (x − centre) / unit."""

    op: Literal["affine"] = "affine"
    centre: Numbers
    unit: Numbers

    def run(self, block: Any) -> Any:
        if not isinstance(block, np.ndarray):
            # Only steps with centre = 0 receive a sparse block.
            return block @ scipy.sparse.diags(1 / self.unit)
        scaled = block - self.centre
        scaled /= self.unit
        return scaled

    def get_statistics(self) -> dict[str, Any]:
        return {"centre": self.centre, "unit": self.unit}


class Clip(Operation):
    """Clip x to the interval [low, high]."""

    op: Literal["clip"] = "clip"
    low: Numbers
    high: Numbers

    def run(self, block: FloatArray) -> FloatArray:
        clipped = np.maximum(block, self.low)
        return np.minimum(clipped, self.high, out=clipped)

    def get_statistics(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high}


class SoftClip(Operation):
    """Keep x between its two fences, and compute fence + knee · asinh((x − fence) / knee) beyond either."""

    op: Literal["soft_clip"] = "soft_clip"
    fences: Numbers  # shape (2, width): the lower fences, then the upper fences
    knees: Numbers  # same layout as `fences`

    def run(self, block: FloatArray) -> FloatArray:
        is_outside = (block < self.fences[0]) | (block > self.fences[1])
        flat_indices = is_outside.T.ravel().nonzero()[0]
        if not len(flat_indices):
            return block
        columns, rows = np.divmod(flat_indices, len(block))
        outliers = block[rows, columns].clip(-OVERFLOW_LIMIT, OVERFLOW_LIMIT)
        tail_indices = (outliers > self.fences[1, columns]).astype(np.intp)
        fence, knee = self.fences[tail_indices, columns], self.knees[tail_indices, columns]
        result = block.copy(order="F")
        result[rows, columns] = fence + knee * np.arcsinh((outliers - fence) / knee)
        return result

    def get_statistics(self) -> dict[str, Any]:
        return {"lower fence": self.fences[0], "upper fence": self.fences[1]}


def _compute_soft_log(x: FloatArray) -> FloatArray:
    x = x.clip(-OVERFLOW_LIMIT, OVERFLOW_LIMIT)
    return np.log1p(np.maximum(x, 0)) + np.minimum(x, 0)


FunctionName = Literal[
    "log", "log1p", "soft_log", "expm1", "sqrt", "reciprocal", "arctan", "logistic", "sin", "cos", "floor", "is_gap"
]
_FUNCTIONS: dict[FunctionName, Callable[[FloatArray], Any]] = {
    "log": np.log,
    "log1p": lambda x: np.log1p(np.maximum(x, 0)),
    "soft_log": _compute_soft_log,
    "expm1": np.expm1,
    "sqrt": lambda x: np.sqrt(np.maximum(x, 0)),
    "reciprocal": lambda x: np.where(np.abs(x) < MIN_RECIPROCAL_INPUT, np.nan, 1 / x),
    "arctan": np.arctan,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "is_gap": lambda x: np.isnan(x).astype(np.float64),
}


class Function(Operation):
    """Apply an elementwise function.

    log1p and sqrt treat a negative x as 0. soft_log is log1p(x) for x ≥ 0 and x otherwise. reciprocal is missing for
    |x| < 1e-150. is_gap is 1 for a missing value and 0 otherwise.
    """

    op: Literal["function"] = "function"
    name: FunctionName

    def run(self, block: Any) -> Any:
        return _apply_to_stored_values(block, _FUNCTIONS[self.name])


class Fill(Operation):
    """Replace the missing values of each column with its entry in `values`."""

    op: Literal["fill"] = "fill"
    values: Numbers

    def run(self, block: Any) -> Any:
        if not isinstance(block, np.ndarray):
            return _apply_to_stored_values(block, lambda stored: np.where(np.isnan(stored), 0, stored))
        is_missing = np.isnan(block)
        if not is_missing.any():
            return block
        return np.where(is_missing, self.values, block)

    def get_statistics(self) -> dict[str, Any]:
        return {"fill": self.values}


class Bin(Operation):
    """Compute the bin index: the number of the column's ascending `edges` that are less than x."""

    op: Literal["bin"] = "bin"
    edges: list[Numbers]

    def run(self, block: FloatArray) -> FloatArray:
        bins = np.array([edges.searchsorted(values) for edges, values in zip(self.edges, block.T, strict=True)]).T
        return np.where(np.isnan(block), np.nan, bins)


def _copy_columns_as_rows(block: FloatArray, column_indices: IndexArray) -> FloatArray:
    return block.T[column_indices].astype(np.float64, copy=False)


class _TermColumn(NamedTuple):
    """One column of `terms`: the k-th term of every output."""

    input_indices: IndexArray
    # The `where` argument of the ufunc. It is True if no output is padded, because a masked ufunc is slow.
    is_used: Any


class _TermOperation(Operation):
    """Base class of the operations that combine a few inputs per output."""

    terms: Integers  # one row of input indices per output, padded with -1

    @property
    def width(self) -> int:
        return len(self.terms)

    def get_parents(self) -> Sequence[Sequence[int]]:
        return [[index for index in row if index >= 0] for row in self.terms.tolist()]

    @cached_property
    def _term_columns(self) -> list[_TermColumn]:
        term_columns = []
        for input_indices in self.terms.T:
            is_used = input_indices[:, None] >= 0
            term_columns.append(_TermColumn(input_indices, True if is_used.all() else is_used))
        return term_columns


class Sum(_TermOperation):
    """Compute each output as a weighted sum of a few inputs, added in the order of `terms`."""

    op: Literal["sum"] = "sum"
    weights: Numbers  # one per term

    def run(self, block: FloatArray) -> FloatArray:
        first_term, *other_terms = self._term_columns
        total = _copy_columns_as_rows(block, first_term.input_indices)
        total *= self.weights[:, :1]
        for term, weights in zip(other_terms, self.weights.T[1:, :, None], strict=True):
            addend = _copy_columns_as_rows(block, term.input_indices)
            addend *= weights
            np.add(total, addend, out=total, where=term.is_used)
        return total.T


class Product(_TermOperation):
    """Compute each output as the product of a few inputs."""

    op: Literal["product"] = "product"

    def run(self, block: FloatArray) -> FloatArray:
        first_term, *other_terms = self._term_columns
        product = _copy_columns_as_rows(block, first_term.input_indices)
        for term in other_terms:
            np.multiply(product, block.T[term.input_indices], out=product, where=term.is_used)
        return product.T


class MatrixProduct(Operation):
    """Compute x @ matrix − centre."""

    op: Literal["matrix_product"] = "matrix_product"
    matrix: Numbers
    centre: Numbers

    @property
    def width(self) -> int:
        return len(self.centre)

    def run(self, block: FloatArray) -> FloatArray:
        product: FloatArray = (self.matrix.T @ block.T).T  # transposed so that the result is column-major
        product -= self.centre
        return product

    def get_parents(self) -> Sequence[Sequence[int]]:
        return [range(len(self.inputs))] * self.width

    def get_label_parents(self) -> Sequence[Sequence[int]]:
        is_square = self.width == len(self.inputs)
        if is_square:
            return [(index,) for index in range(self.width)]
        return [(0,)] * self.width


class Normalize(Operation):
    """Divide each row by its norm. A row of zeros is unchanged."""

    op: Literal["normalize"] = "normalize"
    norm: Literal["l1", "l2", "max"]

    def run(self, block: Any) -> Any:
        order = {"l1": 1, "l2": 2, "max": np.inf}[self.norm]
        is_dense = isinstance(block, np.ndarray)
        compute_norm = np.linalg.norm if is_dense else scipy.sparse.linalg.norm
        norms = compute_norm(block, order, axis=1)
        norms[norms == 0] = 1
        if is_dense:
            return block / norms[:, None]
        return scipy.sparse.diags(1 / norms) @ block

    def get_parents(self) -> Sequence[Sequence[int]]:
        return [range(self.width)] * self.width

    def get_label_parents(self) -> Sequence[Sequence[int]]:
        return super().get_parents()
