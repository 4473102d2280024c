"""Codes for equal rows, and the correlation between the rows of one cluster."""

from typing import Any

import numpy as np

from prepwise.ops.base import IndexArray


def factorize_values(values: Any) -> IndexArray:
    """Return codes 0, 1, 2, ... for the distinct `values`, in order of appearance."""
    import pandas as pd

    return pd.factorize(values, use_na_sentinel=False)[0]  # type: ignore[no-any-return]


def combine_codes(first: IndexArray, second: IndexArray) -> IndexArray:
    """Return one code for each distinct pair of codes."""
    return factorize_values(first.astype(np.int64) * (int(second.max()) + 1) + second)


def compute_intraclass_correlation(values: Any, cluster_ids: IndexArray) -> float:
    """Return the covariance of two rows of one cluster over the variance, or 0 if negative. `values` are centred."""
    cluster_sizes = np.bincount(cluster_ids)
    pair_count = cluster_sizes @ (cluster_sizes - 1)
    if not pair_count:
        return 0.0
    sum_of_squares = float(np.einsum("ij,ij->", values, values))
    if not sum_of_squares:
        return 0.0
    cross_products = sum((np.bincount(cluster_ids, column) ** 2).sum() for column in values.T) - sum_of_squares
    return max(float(cross_products / pair_count / (sum_of_squares / len(cluster_ids))), 0.0)


def hash_rows(matrix: Any, seed: int) -> Any:
    """Return a hash of each row: a random projection of a sparse matrix, or a multiplicative hash of a dense one."""
    if not isinstance(matrix, np.ndarray):
        return matrix @ np.random.default_rng(seed).normal(size=matrix.shape[1])
    hashes = np.zeros(len(matrix), np.uint64)
    for column in matrix.T:
        hashes = (hashes ^ hashes >> 29) * 0x9E3779B97F4A7C15 + np.asarray(column, np.float64).view(np.uint64)
    return hashes


def is_cluster_identifier(category_codes: IndexArray, cluster_ids: IndexArray) -> bool:
    """Return whether nearly every category occurs in one cluster only."""
    category_count = np.count_nonzero(np.bincount(category_codes))
    pair_count = combine_codes(category_codes, cluster_ids).max() + 1
    return bool(category_count > 0.8 * pair_count)
