"""The measures that need only sums and sums of squares, for all columns of a matrix at once, dense or sparse.

Raw sums are fast but numerically unstable. A column with missing values,
 extreme units or a large offset gets NaN here, and is then measured on its own.
"""

from typing import Any

import numpy as np
from scipy import sparse

from prepwise.measures.variable import FloatArray, Variable

_CANCELLATION_TOLERANCE = 1e-6  # a difference under this fraction of its terms has lost too many digits
_MIN_VARIANCE = 1e-280
_MAX_DENSE_CLASSES = 16  # up to here, a dense product beats a sparse one


def compute_variance(X: Any, y: Variable | None = None) -> FloatArray:
    return _compute_variance_from_sums(X, np.ones(X.shape[0]) @ X)


def compute_pearson(X: Any, y: Variable) -> FloatArray:
    sums, products = np.ones(len(y)) @ X, y.z_scores @ X
    return np.minimum(np.abs(products) / len(y) / np.sqrt(_compute_variance_from_sums(X, sums)), 1.0)  # type: ignore[no-any-return]


def compute_anova_f(X: Any, y: Variable) -> FloatArray:
    if y.nominal:
        sums = _sum_by_class(X, y)
        between = y.counts @ (sums / y.counts[:, None] - sums.sum(axis=0) / len(y)) ** 2
        explained, degrees_of_freedom = (
            between / len(y) / _compute_variance_from_sums(X, sums.sum(axis=0)),
            len(y.counts) - 1,
        )
    else:
        explained, degrees_of_freedom = compute_pearson(X, y) ** 2, 1
    stable_explained = np.where(explained < 1 - np.sqrt(_CANCELLATION_TOLERANCE), explained, np.nan)
    return np.asarray(compute_f_statistic(stable_explained, degrees_of_freedom, len(y)))


def compute_chi2(X: Any, y: Variable) -> FloatArray:
    observed = _sum_by_class(X, y)
    expected = np.outer(y.counts / len(y), observed.sum(axis=0))
    minimum = (X.data if sparse.issparse(X) else X).min(initial=0)
    if not minimum >= 0:  # only now by column, which takes several times as long
        minimum = X.min(axis=0).toarray().ravel() if sparse.issparse(X) else X.min(axis=0)
    statistic = np.sum((observed - expected) ** 2 / expected, axis=0)
    # A constant column gives only rounding.
    return np.where((minimum >= 0) & (statistic > _CANCELLATION_TOLERANCE**2 * observed.sum(axis=0)), statistic, np.nan)


def compute_f_statistic(explained: Any, degrees_of_freedom: int, row_count: int) -> Any:
    return explained / degrees_of_freedom / (1 - explained) * (row_count - degrees_of_freedom - 1)


def _compute_variance_from_sums(X: Any, sums: FloatArray) -> FloatArray:
    row_count = X.shape[0]
    squares = (np.ones(row_count) @ X.power(2) if sparse.issparse(X) else np.einsum("ij,ij->j", X, X)) / row_count
    variance = squares - (sums / row_count) ** 2
    return np.where(variance > np.maximum(_CANCELLATION_TOLERANCE * squares, _MIN_VARIANCE), variance, np.nan)


def _sum_by_class(X: Any, y: Variable) -> Any:
    class_indicators = sparse.csc_array((np.ones(len(y)), y.codes, np.arange(len(y) + 1)))
    sums = (class_indicators.toarray() if len(y.counts) <= _MAX_DENSE_CLASSES else class_indicators) @ X
    return sums.toarray() if sparse.issparse(sums) else sums
