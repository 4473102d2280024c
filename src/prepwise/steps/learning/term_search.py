"""A MARS-style forward search for hinge features and products that explain the residuals of a ridge regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prepwise.ops.base import FloatArray, IndexArray
from prepwise.steps.learning.forward_selection import ForwardSelector
from prepwise.steps.learning.statistics import Float32Array, compute_principal_axes, find_top_indices

_UNBOUNDED = 1e6  # a finite bound that no z-score reaches
_MAX_RESIDUAL_AXES = 4


class Ramp(NamedTuple):
    """A feature's z-score clipped to [low, high]. In a hinge, one bound is the knot and the other is unbounded."""

    column: int
    low: float
    high: float
    suffix: str = ""  # appended to the feature name


Term = tuple[int, ...]  # the indices of the ramps whose product is a new feature


class _ProductShortlist(NamedTuple):
    parent_indices: list[int]
    factor_indices: list[int]
    candidate_count: int  # the number of products that were ranked


def evaluate_ramps(z_scores: Any, ramps: Sequence[Ramp]) -> Any:
    """Return one column of clipped `z_scores` per ramp."""
    values = z_scores.T[np.array([ramp.column for ramp in ramps], np.intp)]
    low = np.array([ramp.low for ramp in ramps]).astype(z_scores.dtype)
    high = np.array([ramp.high for ramp in ramps]).astype(z_scores.dtype)
    return values.clip(low[:, None], high[:, None], out=values).T


@dataclass(frozen=True)
class TermSearch:
    """The search settings. They are documented as the parameters of the step `pieces`."""

    degree: int
    max_features: int
    knots: int
    tail_knots: Sequence[float]
    tail_rows: int
    margin: float
    hinged: int
    factors: int
    factor_limit: float
    shortlist: int

    def select_terms(
        self,
        z_scores: FloatArray,
        is_nonbinary: Any,
        is_candidate: NDArray[np.bool_],
        target: Float32Array,
        cluster_ids: IndexArray | None,
    ) -> tuple[list[Ramp], list[Term]]:
        """Return all ramps and the selected terms.

        `is_nonbinary` marks the columns with more than two values, and `is_candidate` those that may occur in a term.
        """
        features = z_scores.astype(np.float32, order="F")
        # A rare binary feature has large z-scores, and would escape the penalty that the user's model applies to it.
        scales: Float32Array = np.where(is_nonbinary, 1, np.ptp(features, axis=0).clip(1))
        selector = ForwardSelector(features / scales, target, self.max_features, cluster_ids)
        linear_scores = ((features.T @ target) ** 2).sum(axis=1)
        hinge_columns = _find_top_columns(linear_scores, is_nonbinary & is_candidate, self.hinged)
        ramps = self._make_hinges(z_scores, hinge_columns)
        hinge_count = len(ramps)
        hinges: list[Term] = [(index,) for index in range(hinge_count)]
        # The buffer holds the hinges, followed by each round's products.
        buffer = np.empty((len(z_scores), hinge_count + self.shortlist), np.float32, order="F")
        for index, ramp in enumerate(ramps):
            features[:, ramp.column].clip(ramp.low, ramp.high, out=buffer[:, index])
        hinge_values = _standardize_in_place(buffer[:, :hinge_count])
        hinge_thresholds = np.full(hinge_count, _compute_threshold(hinge_count, self.margin, target.shape[1]))
        if self.degree < 2:
            selected_indices = selector.select_candidates(hinge_values, hinge_thresholds, self.max_features)
            return ramps, [hinges[index] for index in selected_indices]

        # The factors of products are the columns with the strongest linear and hinge effects.
        hinge_scores = ((hinge_values.T @ selector.residuals) ** 2).sum(axis=1)
        best_hinge_scores = np.zeros_like(linear_scores)
        np.maximum.at(best_hinge_scores, [ramp.column for ramp in ramps], hinge_scores)
        for column in _find_top_columns(linear_scores + best_hinge_scores, is_candidate, self.factors).tolist():
            ramps.append(self._bound_factor(Ramp(column, -_UNBOUNDED, _UNBOUNDED), z_scores))
        factors: list[Term] = [(index,) for index in range(hinge_count, len(ramps))]
        factor_values = _standardize_in_place(evaluate_ramps(features, ramps[hinge_count:]))

        # Each of two rounds tests the hinges, followed by a shortlist of products of a parent term and a factor.
        parents, parent_values = list(factors), factor_values
        terms: list[Term] = []
        for is_last_round in (False, True):
            parent_indices, factor_indices, candidate_count = _shortlist_products(
                parent_values, factor_values, selector.residuals, self.shortlist
            )
            pairs = zip(parent_indices, factor_indices, strict=True)
            products = [parents[parent_index] + factors[factor_index] for parent_index, factor_index in pairs]
            product_values = (parent_values.T[parent_indices] * factor_values.T[factor_indices]).T
            candidates = hinges + products
            candidate_values = buffer[:, : len(candidates)]
            candidate_values[:, hinge_count:] = product_values
            _standardize_in_place(candidate_values[:, hinge_count:])

            product_threshold = _compute_threshold(candidate_count, self.margin + 1, target.shape[1])
            thresholds = np.append(hinge_thresholds, np.full(len(products), product_threshold))
            for index, term in enumerate(candidates):
                if term in terms or _has_squared_binary_factor(term, ramps, is_nonbinary):
                    thresholds[index] = np.inf
            if is_last_round:
                max_count, reused_count = self.max_features - len(terms), hinge_count
            else:
                max_count, reused_count = self.max_features * 3 // 4, 0
            selected_indices = selector.select_candidates(candidate_values, thresholds, max_count, reused_count)
            terms += [candidates[index] for index in selected_indices]
            if is_last_round or not selected_indices:
                break

            # The selected terms become parents in the next round.
            parent_blocks = [parent_values]
            for index in selected_indices:
                if index < hinge_count:
                    ramps.append(self._bound_factor(ramps[index], z_scores))
                    parents.append((len(ramps) - 1,))
                    parent_blocks.append(_standardize_in_place(evaluate_ramps(features, ramps[-1:])))
                elif self.degree > 2:
                    parents.append(candidates[index])
                    parent_blocks.append(product_values[:, [index - hinge_count]])
            parent_values = np.vstack([block.T for block in parent_blocks]).T  # unlike np.hstack, stays column-major
        return ramps, terms

    def _make_hinges(self, z_scores: FloatArray, columns: IndexArray) -> list[Ramp]:
        """Return the candidate hinges of `columns`, with knots at quantiles.

        Each hinge is constant on the median's side of its knot, so the linear feature retains the central slope.
        """
        row_count = len(z_scores)
        sorted_columns = np.sort(z_scores[:, columns], axis=0).T
        quantiles = [index / (self.knots + 1) for index in range(1, self.knots + 1)]
        quantiles += [tail for tail in self.tail_knots if min(tail, 1 - tail) * row_count >= self.tail_rows]
        ranks = ((row_count - 1) * np.array([0, 1, 0.5, *quantiles])).astype(np.intp)
        hinges = []
        for column, values in zip(columns.tolist(), sorted_columns, strict=True):
            minimum, maximum, median, *knots = values[ranks].tolist()
            quantile_by_knot = {
                knot: quantile for knot, quantile in zip(knots, quantiles, strict=True) if minimum < knot < maximum
            }
            if not quantile_by_knot:  # the extremes fill most rows, so use the median of the interior values
                start, stop = values.searchsorted(minimum, "right"), values.searchsorted(maximum)
                quantile_by_knot = {values[(start + stop) // 2]: (start + stop) / 2 / row_count}
            for knot, quantile in quantile_by_knot.items():
                percentile = f"p{100 * quantile:.0f}"
                if knot >= median:
                    hinges.append(Ramp(column, knot, _UNBOUNDED, f"_above_{percentile}"))
                else:
                    hinges.append(Ramp(column, -_UNBOUNDED, knot, f"_below_{percentile}"))
        return hinges

    def _bound_factor(self, ramp: Ramp, z_scores: FloatArray) -> Ramp:
        """Return `ramp` clipped to the training range and to `factor_limit`, for use in products."""
        values = z_scores[:, ramp.column]
        low, high = max(ramp.low, values.min()), min(ramp.high, values.max())
        return ramp._replace(
            low=max(low, min(high, 0) - self.factor_limit), high=min(high, max(low, 0) + self.factor_limit)
        )


def _find_top_columns(scores: Float32Array, mask: NDArray[np.bool_], count: int) -> IndexArray:
    """Return the indices of the `count` highest `scores` among the columns in `mask`."""
    return np.flatnonzero(mask)[find_top_indices(scores[mask], count)]


def _standardize_in_place(matrix: Float32Array) -> Float32Array:
    matrix -= matrix.mean(axis=0)
    matrix /= np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / len(matrix)).clip(1e-4)
    return matrix


def _compute_threshold(candidate_count: int, margin: float, target_column_count: int) -> float:
    """Return approximately the highest score of `candidate_count` null candidates (2 ln n), plus `margin`.

    The null score concentrates around 1 as the number of target columns grows.
    """
    excess = 2 * np.log(candidate_count + 10) + margin - 1
    degrees_of_freedom = max(target_column_count - 1, 1)
    return float(1 + excess * (0.7 / np.sqrt(degrees_of_freedom) + 0.3 / degrees_of_freedom))


def _has_squared_binary_factor(term: Term, ramps: list[Ramp], is_nonbinary: NDArray[np.bool_]) -> bool:
    """Return whether `term` repeats a binary factor. Its square is redundant in training and arbitrary in between."""
    return term[-1] in term[:-1] and not is_nonbinary[ramps[term[-1]].column]


def _shortlist_products(
    parents: Float32Array, factors: Float32Array, residuals: Float32Array, count: int
) -> _ProductShortlist:
    """Return the `count` (parent, factor) pairs whose product is most correlated with `residuals`.

    The first columns of `parents` must be `factors`, so that symmetric pairs can be skipped.
    """
    if residuals.shape[1] > _MAX_RESIDUAL_AXES:
        residuals = residuals @ compute_principal_axes(residuals, _MAX_RESIDUAL_AXES)  # type: ignore[assignment]
    squared_covariances = sum(((parents.T * column) @ factors) ** 2 for column in residuals.T)
    scores = squared_covariances / ((parents**2).T @ factors**2 + 1)
    parent_grid, factor_grid = np.arange(parents.shape[1])[:, None], np.arange(factors.shape[1])
    parent_indices, factor_indices = np.nonzero((parent_grid <= factor_grid) | (parent_grid >= len(factor_grid)))
    best_pairs = find_top_indices(scores[parent_indices, factor_indices], count)
    return _ProductShortlist(
        parent_indices[best_pairs].tolist(), factor_indices[best_pairs].tolist(), len(parent_indices)
    )
