"""Folds for cross-fitting: a training row's feature is fitted only on rows that cannot leak its target."""

from typing import Any, NamedTuple

import numpy as np

from prepwise.ops.base import FloatArray, IndexArray


class CodeTotals(NamedTuple):
    """Weighted totals by code. The last axis of `counts` has length 1, so that it broadcasts against `sums`."""

    counts: FloatArray
    sums: FloatArray


class Folds(NamedTuple):
    """An assignment of rows to folds, and the training folds of each."""

    fold_ids: IndexArray  # the fold of each row
    training_mask: FloatArray  # [i, j] is 1 if fold i is fitted on fold j, and 0 otherwise
    cluster_ids: IndexArray | None  # no cluster is split between folds of one period
    is_time_ordered: bool
    weights: FloatArray | None = None
    split_weights: bool = False  # distribute frequency weights round-robin over the folds, starting at the row's fold

    def sum_training_rows(self, codes: IndexArray, code_count: int, values: FloatArray) -> CodeTotals:
        """Return the totals of `values` over each fold's training rows, indexed by fold and code."""
        fold_count = len(self.training_mask)
        totals = np.zeros((fold_count * code_count, 1 + values.shape[1]))
        for shift in range(fold_count if self.split_weights else 1):
            weights = self.weights
            if self.split_weights and weights is not None:
                weights = weights // fold_count + (shift < weights % fold_count)
            joint_codes = (self.fold_ids + shift) % fold_count * code_count + codes
            totals += _stack_totals(joint_codes, fold_count * code_count, values, weights)
        training_totals = (self.training_mask @ totals.reshape(fold_count, -1)).reshape(fold_count, code_count, -1)
        return CodeTotals(counts=training_totals[..., :1], sums=training_totals[..., 1:])


def sum_by_code(
    codes: IndexArray, code_count: int, values: FloatArray, weights: FloatArray | None = None
) -> CodeTotals:
    """Return each code's total weight, and its weighted sum of each column of `values`."""
    totals = _stack_totals(codes, code_count, values, weights)
    return CodeTotals(counts=totals[:, :1], sums=totals[:, 1:])


def _stack_totals(codes: IndexArray, code_count: int, values: FloatArray, weights: FloatArray | None) -> FloatArray:
    """Return one row per code: its total weight, followed by its weighted sums."""
    weighted_columns = values.T if weights is None else values.T * weights
    return np.array([np.bincount(codes, column, code_count) for column in (weights, *weighted_columns)], np.float64).T


def assign_periods(time: FloatArray, period_count: int) -> IndexArray:
    """Return each row's equal-frequency time bin. Rows with equal timestamps get the same period.

    A missing time sorts last, so that no row is fitted on it.
    """
    return np.sort(time).searchsorted(time) * period_count // len(time)


def make_folds(
    row_count: int,
    fold_count: int,
    period_count: int,
    cluster_ids: IndexArray | None,
    time: FloatArray | None,
    rng: np.random.Generator,
) -> Folds:
    """Return shuffled folds, grouped folds (with `cluster_ids`) or expanding-window periods (with `time`).

    With both, each period is divided into grouped folds, and a fold is fitted on other clusters in earlier periods.
    """
    fold_ids: Any = np.zeros(row_count, np.intp)
    training_mask: Any = np.ones((1, 1))
    if cluster_ids is not None:
        fold_ids = (rng.permutation(cluster_ids.max() + 1) % fold_count)[cluster_ids]
        training_mask = 1 - np.eye(fold_count)
    elif time is None:
        fold_ids = rng.permutation(row_count) % fold_count
        training_mask = 1 - np.eye(fold_count)
    if time is not None:
        fold_ids = assign_periods(time, period_count) * len(training_mask) + fold_ids
        training_mask = np.kron(np.tri(period_count, k=-1), training_mask)
    return Folds(fold_ids, training_mask, cluster_ids, is_time_ordered=time is not None)
