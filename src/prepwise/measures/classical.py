"""ANOVA F, chi-square, the three correlations and the variance."""

import math

import numpy as np

from prepwise.measures.moments import compute_f_statistic
from prepwise.measures.variable import IndexArray, UnsupportedVariableError, Variable, count_category_pairs


def compute_anova_f(x: Variable, y: Variable) -> float:
    """Return the F statistic of the numeric variable grouped by the nominal one, or of a linear fit of two numbers."""
    if y.nominal and x.ordered:
        explained, degrees_of_freedom = _compute_explained_fraction(x, y)
    elif x.nominal and y.ordered:
        explained, degrees_of_freedom = _compute_explained_fraction(y, x)
    elif x.ordered and y.ordered:
        explained, degrees_of_freedom = compute_pearson(x, y) ** 2, 1
    else:
        raise UnsupportedVariableError("it and the target are both unordered categories")
    if explained >= 1:
        return np.inf
    return float(compute_f_statistic(explained, degrees_of_freedom, len(x)))


def _compute_explained_fraction(numbers: Variable, groups: Variable) -> tuple[float, int]:
    sums = np.bincount(groups.codes, numbers.z_scores)
    return float(np.sum(sums**2 / groups.counts) / len(numbers)), len(groups.counts) - 1


def compute_chi2(x: Variable, y: Variable) -> float:
    """Return Pearson's chi-square of the contingency table. A numeric `x` is read as counts, as in scikit-learn."""
    if x.nominal:
        observed, expected = count_category_pairs(x, y)
        return max(0.0, float(np.sum(observed**2 / expected)) - len(x))
    if x.dates:
        raise UnsupportedVariableError("dates cannot be counts")
    if x.values.min() < 0:
        raise UnsupportedVariableError("it has negative values, which cannot be counts")
    observed = np.bincount(y.codes, x.values)
    expected = y.counts * x.values.mean()
    return float(np.sum((observed - expected) ** 2 / expected))


def compute_pearson(x: Variable, y: Variable) -> float:
    _check_ordered(x)
    return min(1.0, abs(float(x.z_scores @ y.z_scores)) / len(x))


def compute_spearman(x: Variable, y: Variable) -> float:
    _check_ordered(x)
    return compute_pearson(_compute_average_ranks(x), _compute_average_ranks(y))


def compute_kendall(x: Variable, y: Variable) -> float:
    """Return Kendall's absolute tau-b. scipy spends most of its time on a stable sort, which integer keys avoid."""
    _check_ordered(x)
    row_count, bits = len(x), len(x).bit_length()
    low_mask = (1 << bits) - 1
    pairs = np.sort(x.codes << bits | y.codes)
    discordant = _count_inversions(np.sort((pairs & low_mask) << bits | np.arange(row_count)) & low_mask)
    pair_counts = np.diff(np.flatnonzero(np.r_[True, pairs[1:] != pairs[:-1], True]))
    untied_x, untied_y, untied_either = (
        (row_count**2 - int(counts @ counts)) // 2 for counts in (x.counts, y.counts, pair_counts)
    )
    return min(1.0, abs(untied_x + untied_y - untied_either - 2 * discordant) / math.sqrt(untied_x * untied_y))


def _count_inversions(permutation: IndexArray) -> int:
    """Count the out-of-order pairs. A radix sort visits each once, at the first bit in which the two differ."""
    size = 1 << (len(permutation) - 1).bit_length()  # padding makes the groups at one bit equally long
    ranks = np.arange(size, dtype=np.min_scalar_type(size))
    ranks[: len(permutation)] = permutation
    total, half = 0, size // 2
    while half:
        upper = ranks & half != 0
        lower = np.flatnonzero(~upper)
        total += int((lower & (2 * half - 1)).sum()) - size // 2 * (half - 1) // 2  # total displacement
        ranks = np.concatenate([ranks.take(lower), ranks.compress(upper)])
        half //= 2
    return total


def compute_variance(x: Variable) -> float:
    _check_ordered(x)
    return float(x.values.var())


def _compute_average_ranks(x: Variable) -> Variable:
    return Variable((np.cumsum(x.counts) - (x.counts - 1) / 2)[x.codes])


def _check_ordered(x: Variable) -> None:
    if not x.ordered:
        raise UnsupportedVariableError("its categories have no order")
