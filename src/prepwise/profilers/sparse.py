"""Facts about the columns of a sparse matrix, without densifying it. Facts that need quantiles stay unknown."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prepwise.core.facts import Value
from prepwise.profilers.numbers import compute_range_facts

_CONSTANT_FACTS: dict[str, Value] = {
    "name_hint": "none",
    "storage": "number",
    "declared_order": False,
    "declared_format": False,
    "number_share": 1.0,
}
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15  # Fibonacci hashing: 2**64 divided by the golden ratio


class _NonzeroValues:
    """The finite nonzero values of a CSC matrix, in column order."""

    def __init__(self, matrix: Any) -> None:
        finite_matrix = matrix.copy()
        finite_matrix.data[~np.isfinite(finite_matrix.data)] = 0
        finite_matrix.eliminate_zeros()
        self.values = finite_matrix.data
        self.offsets = finite_matrix.indptr[:-1]
        self.counts = np.diff(finite_matrix.indptr)

    def reduce_by_column(self, function: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Reduce `values`, which align with `self.values`, within each column. An empty column gives 0."""
        result = np.zeros(len(self.counts))
        has_values = self.counts > 0
        result[has_values] = function.reduceat(values, self.offsets[has_values], dtype=np.float64)
        return result

    def count_distinct(self) -> NDArray[Any]:
        """Count each column's distinct values.

        Each 64-bit key packs the column index above a hash of the value, since that sorts far faster than pairs.
        """
        value_bits = self.values.view(np.uint64)
        index_width = len(self.counts).bit_length()
        keys = ((value_bits ^ (value_bits >> 32)) * _HASH_MULTIPLIER) >> index_width
        keys |= np.arange(len(self.counts), dtype=np.uint64).repeat(self.counts) << (64 - index_width)
        keys.sort()
        is_first_occurrence = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
        return self.reduce_by_column(np.add, is_first_occurrence).astype(np.intp)


def compute_sparse_facts(matrix: Any) -> list[dict[str, Value]]:
    """Return the facts of each column of a CSC `matrix`, with the `column.` prefix."""
    row_count = matrix.shape[0]
    nonzero = _NonzeroValues(matrix)
    missing_indices = np.flatnonzero(~np.isfinite(matrix.data))
    present_counts = row_count - np.diff(missing_indices.searchsorted(matrix.indptr))
    zero_counts = present_counts - nonzero.counts
    minimums = nonzero.reduce_by_column(np.minimum, nonzero.values)
    maximums = nonzero.reduce_by_column(np.maximum, nonzero.values)
    minimums = np.where(zero_counts > 0, minimums.clip(max=0), minimums)
    maximums = np.where(zero_counts > 0, maximums.clip(0), maximums)
    statistics = {
        "present": present_counts,
        "distinct": nonzero.count_distinct() + (zero_counts > 0),
        "whole": nonzero.reduce_by_column(np.add, nonzero.values != np.rint(nonzero.values)) == 0,
        "missing_share": 1 - present_counts / row_count,
        "zero_share": zero_counts / present_counts,
        **_compute_moment_statistics(nonzero, present_counts, zero_counts),
    }
    range_fact_names = list(compute_range_facts(0, 0))
    names = [f"column.{name}" for name in (*_CONSTANT_FACTS, *statistics, *range_fact_names)]
    statistic_lists = [values.tolist() for values in statistics.values()]
    columns = []
    for minimum, maximum, *column_statistics in zip(
        minimums.tolist(), maximums.tolist(), *statistic_lists, strict=True
    ):
        fact_values = (*_CONSTANT_FACTS.values(), *column_statistics, *compute_range_facts(minimum, maximum).values())
        columns.append(dict(zip(names, fact_values, strict=True)))
    unknown_masks = {name: ~np.isfinite(values) for name, values in statistics.items()}
    unknown_masks |= dict.fromkeys(range_fact_names, present_counts == 0)
    for name, is_unknown in unknown_masks.items():
        for column_index in np.flatnonzero(is_unknown).tolist():
            del columns[column_index][f"column.{name}"]
    return columns


def _compute_moment_statistics(
    nonzero: _NonzeroValues, present_counts: NDArray[Any], zero_counts: NDArray[Any]
) -> dict[str, NDArray[Any]]:
    """Compute each column's mean, variance, skewness and excess kurtosis, including its implicit zeros."""
    means = nonzero.reduce_by_column(np.add, nonzero.values) / present_counts
    deviations = nonzero.values - means.repeat(nonzero.counts)
    powers = deviations.copy()
    central_moments = []
    for order in (2, 3, 4):
        powers *= deviations
        central_moments.append(
            (nonzero.reduce_by_column(np.add, powers) + zero_counts * (-means) ** order) / present_counts
        )
    m2, m3, m4 = central_moments
    skewness = m3 / m2**1.5
    return {
        "mean": means,
        "variance": m2,
        "skewness": skewness,
        "abs_skewness": np.abs(skewness),
        "kurtosis": np.maximum(m4 / m2**2 - 3, -2),
    }
