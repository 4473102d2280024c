"""Forward selection for ridge regression: greedily add the candidate that most reduces the squared error."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prepwise.ops.base import IndexArray
from prepwise.steps.learning.cholesky import compute_inverse_cholesky
from prepwise.steps.learning.row_dependence import compute_intraclass_correlation
from prepwise.steps.learning.statistics import Float32Array

_RIDGE_PENALTY = 1.0
_MIN_UNEXPLAINED_FRACTION = 0.005  # of a candidate's variance, given the current features
_MIN_NOISE_VARIANCE = 1e-3  # relative to the target's; below it, rounding error and bias would look like signal


class ForwardSelector:
    """A ridge regression that is extended by one feature at a time. Its hat matrix is `basis @ basis.T`.

    `features` and `target` must be centred. Rows with equal `cluster_ids` are dependent. Single precision is accurate
    enough for selection, and twice as fast.
    """

    def __init__(
        self, features: Float32Array, target: Float32Array, max_added: int, cluster_ids: IndexArray | None = None
    ) -> None:
        self._cluster_ids = cluster_ids
        row_count, self._basis_size = features.shape
        gram = (features.T @ features).astype(np.float64)
        gram[np.diag_indices_from(gram)] += _RIDGE_PENALTY + 1e-6 * np.trace(gram)
        inverse_factor = compute_inverse_cholesky(gram).astype(np.float32)
        self._basis = np.zeros((row_count, self._basis_size + max_added), np.float32, order="F")
        basis: Float32Array = np.matmul(inverse_factor, features.T, out=self._basis.T[: self._basis_size]).T
        # Refitting the residuals (twicing) removes the shrinkage bias, which any candidate that is correlated with a
        # current feature would otherwise appear to explain.
        first_residuals = target - basis @ (basis.T @ target)
        self.residuals: Float32Array = first_residuals - basis @ (basis.T @ first_residuals)
        self._leverage = np.einsum("ij,ij->i", basis, basis)
        # The inner product of each basis vector with each candidate of the previous call.
        self._projections = np.zeros((self._basis_size + max_added, 0), np.float32)

    def select_candidates(
        self, candidates: Float32Array, thresholds: NDArray[Any], max_count: int, reused_count: int = 0
    ) -> list[int]:
        """Add up to `max_count` columns of `candidates` to the fit, and return their indices.

        A candidate is added if its reduction of the squared error, divided by the noise variance, reaches its entry in
        `thresholds`. The noise variance is the mean of the overall estimate and one weighted by the squared candidate,
        so that fitting a few outliers does not qualify. The first `reused_count` candidates must be those of the
        previous call.
        """
        projections = np.zeros((self._basis.shape[1], candidates.shape[1]), np.float32)
        projections[:, :reused_count] = self._projections[:, :reused_count]
        projections[: self._basis_size, reused_count:] = (
            self._basis[:, : self._basis_size].T @ candidates[:, reused_count:]
        )
        self._projections = projections
        # The squared norm of each candidate's component orthogonal to the basis.
        unexplained = np.einsum("ij,ij->j", candidates, candidates) - np.einsum("ij,ij->j", projections, projections)
        covariances = candidates.T @ self.residuals
        is_eligible = unexplained > _MIN_UNEXPLAINED_FRACTION * len(candidates)
        selected_indices: list[int] = []
        row_variances = self._estimate_row_variances()
        while len(selected_indices) < max_count and is_eligible.any():
            squared_covariances = is_eligible * np.einsum("ij,ij->i", covariances, covariances)
            scores = squared_covariances / (np.maximum(unexplained, 0) + _RIDGE_PENALTY) / thresholds
            best_index = int(scores.argmax())
            overall_variance = max(row_variances.mean(), _MIN_NOISE_VARIANCE)
            if scores[best_index] < 0.7 * overall_variance:
                break
            is_eligible[best_index] = False
            component = candidates[:, best_index] - self._basis @ projections[:, best_index]
            squared_component = component * component
            local_variance = row_variances @ squared_component / max(squared_component.sum(), 1e-9)
            if scores[best_index] < (local_variance + overall_variance) / 2 * self._compute_design_effect(component):
                continue

            # One Gram-Schmidt step extends the basis and updates the statistics of all candidates.
            norm = np.sqrt(max(unexplained[best_index], 0) + _RIDGE_PENALTY)
            basis_vector = component / norm
            new_projections = basis_vector @ candidates
            self._basis[:, self._basis_size] = basis_vector
            projections[self._basis_size] = new_projections
            coefficients = covariances[best_index] / norm
            self.residuals = self.residuals - basis_vector[:, None] * coefficients
            covariances = covariances - new_projections[:, None] * coefficients
            unexplained = unexplained - new_projections**2
            self._leverage += basis_vector * basis_vector
            self._basis_size += 1
            selected_indices.append(best_index)
            row_variances = self._estimate_row_variances()
        return selected_indices

    def _estimate_row_variances(self) -> Float32Array:
        """Return each row's squared residual divided by 1 − leverage (the HC2 estimate)."""
        squared_residuals: Float32Array = np.einsum("ij,ij->i", self.residuals, self.residuals)
        return squared_residuals / np.maximum(1 - self._leverage, 0.02)  # type: ignore[no-any-return]

    def _compute_design_effect(self, candidate: Float32Array) -> float:
        """Return the factor by which within-cluster correlation of the residuals inflates the null score."""
        if self._cluster_ids is None:
            return 1.0
        clustering = (np.bincount(self._cluster_ids, candidate) ** 2).sum() / max(candidate @ candidate, 1e-9)
        correlation = compute_intraclass_correlation(self.residuals, self._cluster_ids)
        return float(1 + correlation * max(clustering - 1, 0))
