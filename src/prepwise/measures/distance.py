"""Distance correlation (Székely, Rizzo and Bakirov 2007), exact, in n log n time and without the n × n matrices.

Numbers are |a − b| apart; categories are 0 or 1 apart.
"""

import numpy as np

from prepwise.measures.variable import FloatArray, IndexArray, Variable, count_category_pairs


def compute_distance_correlation(x: Variable, y: Variable) -> float:
    x_sums, y_sums = _sum_row_distances(x), _sum_row_distances(y)
    covariance = _compute_centered_product(_sum_distance_products(x, y), x_sums, y_sums)
    variances = _compute_centered_product(_sum_squared_distances(x), x_sums, x_sums) * _compute_centered_product(
        _sum_squared_distances(y), y_sums, y_sums
    )
    return float(np.sqrt(np.clip(covariance / np.sqrt(variances), 0, 1)))


def _compute_centered_product(products: float, a: FloatArray, b: FloatArray) -> float:
    """Return the inner product of two double-centered distance matrices, from the raw one and their row sums."""
    return float(products - 2 * (a @ b) / len(a) + a.sum() * b.sum() / len(a) ** 2)


def _sum_row_distances(x: Variable) -> FloatArray:
    """Return each row's summed distance to all rows."""
    row_count = len(x)
    if x.nominal:
        return (row_count - x.counts[x.codes]).astype(np.float64)
    order = np.argsort(x.z_scores)
    ordered = x.z_scores[order]
    sums = np.empty(row_count)
    sums[order] = (2 * np.arange(1, row_count + 1) - row_count) * ordered - 2 * np.cumsum(ordered) + ordered.sum()
    return sums


def _sum_squared_distances(x: Variable) -> float:
    return float(len(x) ** 2 - x.counts @ x.counts) if x.nominal else 2.0 * len(x) ** 2


def _sum_distance_products(x: Variable, y: Variable) -> float:
    """Sum, over all ordered pairs of rows, the distance in `x` times the distance in `y`."""
    if x.nominal and y.nominal:
        pair_counts = count_category_pairs(x, y)[0]
        return float(len(x) ** 2 - x.counts @ x.counts - y.counts @ y.counts + pair_counts @ pair_counts)
    if x.nominal or y.nominal:
        numbers, categories = (y, x) if x.nominal else (x, y)
        return float(_sum_row_distances(numbers).sum() - _sum_within_categories(numbers.z_scores, categories))
    order = np.argsort(x.z_scores)
    a, b = x.z_scores[order], y.z_scores[order]
    # Concordant pairs count with a plus and the others with a minus; all pairs with their signs give n a·b.
    return 2 * (2 * _sum_concordant_products(a, b) - len(a) * float(a @ b))


def _sum_within_categories(numbers: FloatArray, categories: Variable) -> float:
    order = np.lexsort((numbers, categories.codes))
    sizes = np.repeat(categories.counts, categories.counts)
    rank_in_category = np.arange(len(numbers)) - np.repeat(
        np.cumsum(categories.counts) - categories.counts, categories.counts
    )
    return 2 * float((2 * rank_in_category - sizes + 1) @ numbers[order])


def _sum_concordant_products(a: FloatArray, b: FloatArray) -> float:
    """Sum (a[i] − a[j]) (b[i] − b[j]) over j < i with b[j] below b[i].

    A radix sort on the ranks of b meets each such pair once: at the first bit in which the two ranks differ. Padding
    to a power of two, with weight 0, makes all groups at one bit equally long, so that they are the rows of an array.
    """
    row_count = len(a)
    size = 1 << (row_count - 1).bit_length()
    ranks: IndexArray = np.arange(size)
    ranks[np.argsort(b)] = np.arange(row_count)
    terms = np.zeros((4, size))
    terms[:, :row_count] = np.ones(row_count), a, b, a * b
    total, half = 0.0, size // 2
    while half:
        upper = (ranks & half).astype(bool)
        low, high = np.flatnonzero(~upper), np.flatnonzero(upper)
        order = np.concatenate([low, high])
        ranks, terms = ranks[order], terms.take(order, axis=1)
        running = np.zeros((4, size // 2 // half, half + 1))
        np.cumsum(terms[:, : size // 2].reshape(4, -1, half), axis=2, out=running[:, :, 1:])
        # For each upper row, the sums over the lower rows that precede it in its group.
        position = np.arange(size // 2)
        before = running.reshape(4, -1).take(high - position + position // half, axis=1)
        count_before, a_before, b_before, ab_before = before
        weight, a_upper, b_upper, ab_upper = terms[:, size // 2 :]
        total += ab_upper @ count_before - b_upper @ a_before - a_upper @ b_before + weight @ ab_before
        half //= 2
    return float(total)
