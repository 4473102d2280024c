"""dHSIC of two variables (Pfister, Bühlmann, Schölkopf and Peters 2018), through low-rank factors of the kernels.

Numbers get a Gaussian kernel with the median heuristic; categories get the delta kernel.
"""

from typing import Any

import numpy as np
from scipy import sparse

from prepwise.measures.variable import FloatArray, Variable

_CHOLESKY_TOLERANCE = 1e-10


def compute_dhsic(x: Variable, y: Variable) -> float:
    """Return the biased estimate trace(K H L H) / n²."""
    a, b = _factorize_kernel(x), _factorize_kernel(y)
    covariance = a.T @ b / len(x) - np.outer(a.mean(axis=0), b.mean(axis=0))
    return float(np.sum(covariance**2))


def _factorize_kernel(x: Variable) -> Any:
    """Return a matrix F with one row per observation, such that F Fᵀ is the kernel matrix."""
    if x.nominal:
        return sparse.csr_array((np.ones(len(x)), x.codes, np.arange(len(x) + 1)))
    distinct = np.empty(len(x.counts))
    distinct[x.codes] = x.z_scores
    return _compute_pivoted_cholesky(distinct / _compute_median_distance(np.sort(x.z_scores)))[x.codes]


def _compute_pivoted_cholesky(values: FloatArray) -> FloatArray:
    """Factor exp(−(a − b)²). In one dimension a few dozen columns usually reach the tolerance."""
    factors = np.empty((32, len(values)))
    residual = np.ones(len(values))
    rank = 0
    while residual[pivot := residual.argmax()] > _CHOLESKY_TOLERANCE:
        if rank == len(factors):
            factors = np.concatenate([factors, np.empty_like(factors)])
        column = np.exp(-((values - values[pivot]) ** 2)) - factors[:rank, pivot] @ factors[:rank]
        factors[rank] = column / np.sqrt(residual[pivot])
        residual -= factors[rank] ** 2
        rank += 1
    return factors[:rank].T


def _compute_median_distance(ordered: FloatArray) -> float:
    """Return the median distance between unequal values, by bisection, so that no pair is ever listed."""
    ties = np.searchsorted(ordered, ordered, "right").sum()
    half = (len(ordered) ** 2 - ties + 1) // 2
    differences = np.diff(ordered)
    low, high = differences[differences > 0].min(), ordered[-1] - ordered[0]
    while high > low * (1 + 1e-7):
        middle = np.sqrt(low) * np.sqrt(high)
        if np.searchsorted(ordered, ordered + middle, "right").sum() - ties >= half:
            high = middle
        else:
            low = middle
    return float(high)
