"""Selects among thousands of correlated candidates by orthogonal least squares (Chen, Billings and Luo 1989).

Each candidate enters as a few bounded basis functions, so that monotone and V-shaped effects are found whatever its
distribution. The strongest simple candidates are kept without a test, since a small sample cannot rank them reliably.
Any other must add to those, by a margin that grows with its complexity. One forward pass finds a minimal set. Later
passes start again without it, and so add the near-duplicates whose average is less noisy than any one of them.
"""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prepwise.ops.base import IndexArray

Matrix = NDArray[np.float32]  # one row per variable

_QUANTILE_SAMPLE_SIZE = 400
_LINEAR_LIMIT = 20  # robust standard deviations at which the linear basis function is clipped
_MIN_NOVEL_VARIANCE = 0.005  # of a basis function, that the selected ones must leave unexplained
_MAX_SIMPLE_CORRELATION = 0.97
_RIDGE = 0.02
_PASS_COUNT = 3
_PREFETCH_COUNT = 12  # rows of the Gram matrix that cost little more than one, which is bound by memory bandwidth


class SelectionSettings(NamedTuple):
    """See the parameters of the step `aggregate_rows`."""

    max_features: int
    simple_features: int
    min_z_score: float
    complexity_penalty: float
    prior_rows: int


def select_candidates(
    variables: Matrix,
    complexities: IndexArray,
    target: Any,
    periods: IndexArray,
    settings: SelectionSettings,
    *,
    continuous: bool,
) -> dict[int, float]:
    """Return the indices of the candidates that predict `target`, each with its z-score on entering.

    `variables` holds one candidate per entry of `complexities`, then the features that the model has anyway. `target`
    has one row per observation. `periods` is sorted; means are removed within each, so that a candidate gains nothing
    from sharing a trend with the target.
    """
    candidate_count = len(complexities)
    basis = _expand_basis(variables, continuous)
    owners = np.arange(len(basis)) % len(variables)
    target = np.array(target.T, dtype=np.float32)
    for matrix in (basis, target):
        _standardize_within(matrix, periods)
    regression = _Regression(basis, target)
    regression.add_functions(np.arange(candidate_count, len(variables)))
    selected = _select_simple(regression, np.flatnonzero(complexities == 0), len(variables), settings)

    penalty = settings.complexity_penalty + settings.prior_rows / basis.shape[1]
    thresholds = settings.min_z_score**2 + penalty * np.pad(complexities, (0, len(variables) - candidate_count))[owners]
    pass_size = max((settings.max_features - len(selected)) // 2, 1)
    for _ in range(_PASS_COUNT):
        state, max_count = copy(regression), min(len(selected) + pass_size, settings.max_features)
        is_available = ~np.isin(owners, list(selected))
        while len(selected) < max_count:
            scores = state.compute_scores()
            margins = np.where(is_available, scores - thresholds, -np.inf)
            best = int(margins.argmax())
            if margins[best] <= 0:
                break
            state.add_functions([best], prefetch=np.argsort(-margins)[:_PREFETCH_COUNT])
            if owners[best] < candidate_count:
                selected.setdefault(int(owners[best]), float(np.sqrt(scores[best])))
    return selected


def _select_simple(
    regression: "_Regression", indices: IndexArray, variable_count: int, settings: SelectionSettings
) -> dict[int, float]:
    """Return those of `indices` with the highest marginal z-scores, and add them to `regression`.

    A constant, or a near-duplicate of a stronger candidate, is skipped.
    """
    scores = regression.compute_scores().reshape(-1, variable_count).max(axis=0)
    max_count = min(settings.simple_features, settings.max_features)
    ranked = indices[np.argsort(-scores[indices], kind="stable")][: 4 * max_count]
    correlations = np.abs(regression.basis[ranked] @ regression.basis[ranked].T)
    is_duplicate = np.tril(correlations > _MAX_SIMPLE_CORRELATION, -1).any(axis=1)
    ranked = ranked[~is_duplicate & (scores[ranked] > 0)][:max_count]
    regression.add_functions(ranked)
    return dict(zip(ranked.tolist(), np.sqrt(scores[ranked]).tolist(), strict=True))


def _expand_basis(values: Matrix, continuous: bool) -> Matrix:
    """Return the softsign of the robust z-scores, its absolute value and, for a continuous target, clipped z-scores."""
    sample = np.sort(values[:, :: max(values.shape[1] // _QUANTILE_SAMPLE_SIZE, 1)], axis=1)
    last_indices = (np.count_nonzero(~np.isnan(sample), axis=1) - 1).clip(0)[:, None]
    low, median, high = np.take_along_axis(sample, (last_indices * [0.15, 0.5, 0.85]).astype(np.intp), axis=1).T
    scale = (high - low) / 2
    mean_deviation = np.nansum(np.abs(sample - median[:, None]), axis=1) / (last_indices[:, 0] + 1)
    scale = np.where(scale > 0, scale, np.where(mean_deviation > 0, mean_deviation, 1)).astype(np.float32)
    basis = np.empty((2 + continuous, *values.shape), np.float32)
    with np.errstate(all="ignore"):
        z_scores = np.subtract(values, median[:, None], out=basis[-1])
        z_scores /= scale[:, None]
    np.copyto(z_scores, 0, where=~np.isfinite(z_scores))
    np.abs(z_scores, out=basis[0])
    basis[0] += 1
    np.divide(z_scores, basis[0], out=basis[0])
    if continuous:
        z_scores.clip(-_LINEAR_LIMIT, _LINEAR_LIMIT, out=z_scores)
    np.abs(basis[0], out=basis[1])
    return basis.reshape(-1, values.shape[1])


def _standardize_within(matrix: Matrix, periods: IndexArray) -> None:
    """Center each row of `matrix` within each period, and scale it to norm 1, in place. A constant row becomes 0."""
    for part in np.split(matrix, np.flatnonzero(np.diff(periods)) + 1, axis=1):
        part -= part.mean(axis=1, keepdims=True)
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None]
    matrix *= np.where(norms > 1e-3, 1 / norms.clip(1e-3), 0)


class _Regression:
    """A least squares fit that grows one basis function at a time, by rank-one updates of a Cholesky factor.

    Updates rebind the attributes, so a shallow copy is an independent fit that shares the rows of the Gram matrix.
    """

    def __init__(self, basis: Matrix, target: Matrix) -> None:
        self.basis = basis
        self._gram_rows: dict[int, Any] = {}
        self._covariances = basis @ target.T  # with the residuals
        self._novel_variances = np.einsum("ij,ij->i", basis, basis)
        self._residual_variance = float(np.sum(target**2))
        self._factor = np.empty((0, len(basis)), np.float32)

    def compute_scores(self) -> Any:
        """Return the squared z-score with which each basis function would enter."""
        explained = np.sum(self._covariances**2, axis=1) / (self._novel_variances.clip(0) + _RIDGE)
        is_novel = self._novel_variances > _MIN_NOVEL_VARIANCE
        residual_count = max(self.basis.shape[1] - len(self._factor), 0)
        return explained * is_novel * (residual_count / max(self._residual_variance, 1e-4))

    def add_functions(self, indices: Any, prefetch: Any = ()) -> None:
        """Add the basis functions `indices`, except the redundant ones. Those in `prefetch` are likely to follow."""
        if any(index not in self._gram_rows for index in indices):
            missing = [index for index in {*indices, *prefetch} if index not in self._gram_rows]
            self._gram_rows.update(zip(missing, (self.basis @ self.basis[missing].T).T, strict=True))
        for index in indices:
            if self._novel_variances[index] <= _MIN_NOVEL_VARIANCE:
                continue
            norm = np.sqrt(self._novel_variances[index])
            row = (self._gram_rows[index] - self._factor[:, index] @ self._factor) / norm
            coefficients = self._covariances[index] / norm
            self._covariances = self._covariances - np.outer(row, coefficients)
            self._novel_variances = self._novel_variances - row**2
            self._residual_variance -= float(coefficients @ coefficients)
            self._factor = np.vstack([self._factor, row])
            self._novel_variances[index] = 0
