"""Copula entropy and mutual information, in nats, from distances to nearest neighbours."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from prepwise.measures.variable import FloatArray, IndexArray, Variable, count_category_pairs

NEIGHBOR_COUNT = 3


def estimate_copula_entropy(x: Variable, y: Variable, rng: np.random.Generator) -> float:
    """Return minus the entropy of the empirical copula, which is the mutual information (Ma and Sun 2011).

    Ranks give the copula, and the Kozachenko-Leonenko estimator its entropy. Tied values are ranked in random order:
    equal ranks would pile the points on a line, which reads as strong dependence.
    """
    row_count = len(x)
    radii = _compute_knn_radii(_rank_with_random_ties(x, rng), _rank_with_random_ties(y, rng)) / row_count
    return float(digamma(NEIGHBOR_COUNT) - digamma(row_count) - 2 * np.log(2 * radii).mean())


def estimate_mutual_information(x: Variable, y: Variable, rng: np.random.Generator) -> float:
    if x.nominal and y.nominal:
        nats = _estimate_categorical(x, y)
    elif x.nominal or y.nominal:
        numbers, categories = (y, x) if x.nominal else (x, y)
        nats = _estimate_mixed(_add_jitter(numbers, rng), categories)
    else:
        nats = _estimate_continuous(_add_jitter(x, rng), _add_jitter(y, rng))
    return max(0.0, nats)


def _estimate_categorical(x: Variable, y: Variable) -> float:
    """Return the plug-in estimate less its first-order (Miller-Madow) bias, which favors high-cardinality columns."""
    observed, expected = count_category_pairs(x, y)
    bias = (len(x.counts) - 1) * (len(y.counts) - 1) / 2
    return float((observed @ np.log(observed / expected) - bias) / len(x))


def _estimate_continuous(x: FloatArray, y: FloatArray) -> float:
    """Apply the first estimator of Kraskov, Stögbauer and Grassberger (2004)."""
    radii = _compute_knn_radii(x, y)
    marginals = digamma(_count_within_radius(x, radii)) + digamma(_count_within_radius(y, radii))
    return float(digamma(len(x)) + digamma(NEIGHBOR_COUNT) - marginals.mean())


def _estimate_mixed(numbers: FloatArray, categories: Variable) -> float:
    """Apply the estimator of Ross (2014). A category that occurs once has no neighbour, and is left out."""
    has_neighbor = categories.counts[categories.codes] > 1
    numbers, codes = numbers[has_neighbor], categories.codes[has_neighbor]
    order = np.lexsort((numbers, codes))
    numbers, codes = numbers[order], codes[order]
    distances = np.full((len(numbers), 2 * NEIGHBOR_COUNT), np.inf)
    for offset in range(1, NEIGHBOR_COUNT + 1):
        distance = np.where(codes[offset:] == codes[:-offset], numbers[offset:] - numbers[:-offset], np.inf)
        distances[offset:, offset - 1] = distances[:-offset, -offset] = distance
    sizes = categories.counts[codes]
    neighbor_counts = np.minimum(sizes - 1, NEIGHBOR_COUNT)
    radii = np.sort(distances, axis=1)[np.arange(len(numbers)), neighbor_counts - 1]
    terms = digamma(neighbor_counts) - digamma(sizes) - digamma(_count_within_radius(numbers, radii))
    return float(digamma(len(numbers)) + terms.mean())


def _compute_knn_radii(x: FloatArray, y: FloatArray) -> FloatArray:
    """Return the distance from each point to its k-th nearest neighbor, under the maximum norm."""
    points = np.column_stack([x, y])
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    radii = np.empty(len(points))
    # Querying in the tree's own order keeps the search in cache.
    radii[tree.indices] = tree.query(points[tree.indices], k=[NEIGHBOR_COUNT + 1], p=np.inf)[0][:, 0]
    return radii


def _count_within_radius(values: FloatArray, radii: FloatArray) -> IndexArray:
    """Count the values strictly within each radius, the center included."""
    order = np.argsort(values)
    ordered = values[order]
    # The neighbour that set a radius must not slip inside it by rounding.
    inner_radii = np.maximum(radii[order] - 4 * np.spacing(np.abs(ordered) + radii[order]), 0)
    counts = np.empty(len(values), dtype=np.intp)
    counts[order] = np.searchsorted(ordered, ordered + inner_radii, "right") - np.searchsorted(
        ordered, ordered - inner_radii
    )
    return counts


def _rank_with_random_ties(x: Variable, rng: np.random.Generator) -> FloatArray:
    shuffled = rng.permutation(len(x))
    ranks = np.empty(len(x))
    ranks[shuffled[np.argsort(x.values[shuffled], kind="stable")]] = np.arange(len(x))
    return ranks


def _add_jitter(x: Variable, rng: np.random.Generator) -> FloatArray:
    return x.z_scores + 1e-9 * rng.standard_normal(len(x))
