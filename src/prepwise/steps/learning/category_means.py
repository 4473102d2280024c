"""Smoothed target means by category, their out-of-fold values, and a significance test for them."""

from typing import Annotated, Any

import numpy as np

from prepwise.ops.base import FloatArray, IndexArray
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter
from prepwise.steps.learning.folds import Folds, sum_by_code

# Settings for means that only screen a column and do not become a feature.
_SCREENING_FOLD_COUNT = 5
_SCREENING_PERIOD_COUNT = 20
_SCREENING_PRIOR_BOUNDS = (1.0, 50.0)

FoldCount = Annotated[int, Parameter("The number of folds for cross-fitting.", 2, 100)]
PeriodCount = Annotated[
    int, Parameter("The number of periods for time-ordered rows. Each is fitted on the earlier ones.", 2, 100)
]
MinPrior = Annotated[float, Parameter("The minimum smoothing: the weight of the global mean, in rows.", above=0)]
MaxPrior = Annotated[float, Parameter("The maximum smoothing: the weight of the global mean, in rows.", above=0)]
MinCategoryZScore = Annotated[
    float | None,
    Parameter("The minimum z-score of a column's out-of-fold predictions; null disables the test.", low=-np.inf),
]
MaxUntestedCategories = Annotated[
    int, Parameter("Columns with at most this many categories are exempt from the `evidence` test.", low=0)
]
LargeCategoryRows = Annotated[
    int | None,
    Parameter("Categories with this many independent rows are not cross-fitted; null cross-fits all.", low=1),
]
LargeCategoryEvents = Annotated[
    float, Parameter("The expected number of minority-class rows or outliers that such a category also needs.", low=0)
]


class CategoryMeans:
    """Empirical Bayes means of a standardized target by category: Σ y / (n + m).

    The smoothing m is the within-category variance over the between-category variance, both estimated by one-way
    ANOVA, and is clipped to `prior_bounds`.

    Attributes
    ----------
    counts : the total weight n of each code, as a column vector.
    category_count : the number of codes that occur.
    f_statistic : the ANOVA F statistic.
    smoothing : m, in rows.
    means : the smoothed means, with one row per code and one column per target column.
    """

    def __init__(
        self,
        codes: IndexArray,
        code_count: int,
        target: FloatArray,
        context: Context,
        prior_bounds: tuple[float, float] = _SCREENING_PRIOR_BOUNDS,
    ) -> None:
        self.codes = codes
        self.code_count = code_count
        self.target = target
        self.context = context
        self.counts, sums = sum_by_code(codes, code_count, target, context.effective_weights)
        self.category_count = int(np.count_nonzero(self.counts))

        # The target has variance 1, so its total sum of squares equals the total weight.
        total_weight = self.counts.sum()
        explained_squares = (sums**2 / self.counts.clip(1e-12)).sum()
        within_variance = 1.0
        if total_weight > self.category_count:
            within_variance = max((total_weight - explained_squares) / (total_weight - self.category_count), 1e-9)
        excess_squares = explained_squares - (self.category_count - 1) * within_variance
        between_variance = excess_squares / max(total_weight - (self.counts**2).sum() / total_weight, 1)
        self.f_statistic = float(explained_squares / max(self.category_count - 1, 1) / within_variance)
        self.smoothing = float(np.clip(within_variance / max(between_variance, 1e-9), *prior_bounds))
        self.means: FloatArray = sums / (self.counts + self.smoothing)

    def predict_out_of_fold(self, folds: Folds | None = None, axes: FloatArray | None = None) -> FloatArray:
        """Return each row's smoothed category mean on its fold's training rows, centred by their overall mean.

        If `axes` is passed, the target is first projected onto it.
        """
        if folds is None:
            folds = self._get_screening_folds()
        target = self.target if axes is None else self.target @ axes
        counts, sums = folds.sum_training_rows(self.codes, self.code_count, target)
        sums = sums - counts * sums.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True).clip(1e-12)
        row_keys = folds.fold_ids, self.codes
        return sums[row_keys] / (counts[row_keys] + self.smoothing)  # type: ignore[no-any-return]

    def predict_training_rows(self, folds: Folds, min_rows: float, axes: FloatArray | None = None) -> FloatArray:
        """Return `predict_out_of_fold`, but the full mean for categories with at least `min_rows` independent rows.

        Within a large category, the out-of-fold mean is lowest in the fold with the highest targets. A tree can split
        on those small differences and so recover the fold's targets, whereas one row barely moves the full mean.
        """
        values = self.predict_out_of_fold(folds, axes)
        if folds.cluster_ids is None and not folds.is_time_ordered:
            is_large = self.counts[self.codes, 0] >= min_rows
            means = self.means if axes is None else self.means @ axes
            values[is_large] = means[self.codes[is_large]]
        return values

    def compute_z_score(self) -> float:
        """Return the z-score of the covariance between the out-of-fold means and the target."""
        folds, context = self._get_screening_folds(), self.context
        products = np.einsum("ij,ij->i", self.predict_out_of_fold(folds), self.target)
        return compute_clustered_z_score(
            products, folds.cluster_ids, context.effective_weights, frequency_weights=context.has_frequency_weights
        )

    def _get_screening_folds(self) -> Folds:
        return self.context.get_folds(_SCREENING_FOLD_COUNT, _SCREENING_PERIOD_COUNT, self.codes)


def compute_target_kurtosis(context: Context) -> float:
    """Return the fourth moment of the standardized target, which approximates the rows per minority row or outlier."""
    return float(np.average((context.weighted_target**2).sum(axis=1) ** 2, weights=context.effective_weights))


def compute_large_category_size(context: Context, large_rows: int | None, large_events: float) -> float:
    """Return the number of rows from which a category is not cross-fitted."""
    if large_rows is None:
        return np.inf
    return max(large_rows, large_events * compute_target_kurtosis(context))


def compute_clustered_z_score(
    values: FloatArray,
    cluster_ids: IndexArray | None,
    weights: FloatArray | None = None,
    *,
    frequency_weights: bool = False,
) -> float:
    """Return the weighted sum of `values` over its cluster-robust standard error, under a null mean of 0."""
    weighted_values = values if weights is None else values * weights
    squares: Any
    if frequency_weights:
        squares = weighted_values * values
    elif cluster_ids is None:
        squares = weighted_values**2
    else:
        squares = np.bincount(cluster_ids, weighted_values) ** 2
    return float(weighted_values.sum() / (np.sqrt(squares.sum()) or 1))
