"""Outer splits into training and test rows, and the inner splits of the training rows that a search uses.

A splitter passed as `cv` goes through scikit-learn's `check_cv`. The default splits are implemented here because
scikit-learn's splitters behave differently; each function states how.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from prepwise.errors import DataError, UsageError

IndexArray = NDArray[np.intp]
INNER_FOLD_COUNT = 3
PAPER_TEST_FRACTION = 0.3
_MIN_HOLDOUT_ROWS = 4


class Split(NamedTuple):
    train: IndexArray
    test: IndexArray


@dataclass(frozen=True)
class Splitter:
    """Shuffled folds, optionally stratified; grouped folds; an expanding window in time; or both of the last two.

    `groups` and `times` hold one code per row, and a larger time code is later. With `test_fraction`, each repeat is
    one holdout split instead of `fold_count` folds. `cv` is a scikit-learn splitter, or a list, of the outer splits.
    `original_rows` has the index of the row that each row duplicates, or its own; shuffled splits keep those together.
    """

    fold_count: int = 5
    repeats: int = 1
    test_fraction: float | None = None
    groups: IndexArray | None = None
    times: IndexArray | None = None
    cv: Any = None
    random_state: int = 0
    original_rows: IndexArray | None = None

    def __post_init__(self) -> None:
        if self.fold_count < 2:
            raise UsageError(f"cross-validation needs at least 2 folds, got {self.fold_count}")
        if not isinstance(self.repeats, Integral) or self.repeats < 1:
            raise UsageError(f"repeats must be an integer of at least 1, got {self.repeats!r}")
        if self.test_fraction and (self.groups is not None or self.times is not None):
            raise UsageError("protocol='paper' splits at random and cannot be combined with groups or time")
        if self.times is not None and self.repeats > 1:
            raise UsageError(f"a split by time is deterministic and cannot be combined with repeats={self.repeats}")
        if self.cv is not None:
            conflicts = {
                f"repeats={self.repeats}": self.repeats > 1,
                "protocol='paper'": bool(self.test_fraction),
                "time": self.times is not None,
            }
            for argument, is_set in conflicts.items():
                if is_set:
                    raise UsageError(
                        f"cv is a {type(self.cv).__name__} that defines the splits, "
                        f"and cannot be combined with {argument}"
                    )

    def make_outer_splits(self, y: NDArray[Any], stratify: bool) -> list[Split]:
        """Return the splits of all rows, for all repeats."""
        if self.cv is not None:
            return self._make_custom_splits(y)
        seeds = range(self.random_state, self.random_state + self.repeats)
        rows = np.arange(len(y))
        if self.test_fraction:
            distinct_rows, distinct_indices = self._find_distinct_rows(rows)
            masks = [_select_holdout_rows(y[distinct_rows], stratify, self.test_fraction, seed) for seed in seeds]
            return [Split(rows[~is_test[distinct_indices]], rows[is_test[distinct_indices]]) for is_test in masks]
        return [split for seed in seeds for split in self._make_folds(rows, y, stratify, self.fold_count, seed)]

    def make_inner_splits(self, train: IndexArray, y: NDArray[Any], stratify: bool) -> list[Split]:
        """Return folds of the rows `train`, which respect groups and time as the outer splits do."""
        if self.times is not None:
            min_fold_count, max_fold_count = 1, len(np.unique(self.times[train])) - 1
        elif self.groups is not None:
            min_fold_count, max_fold_count = 2, len(np.unique(self.groups[train]))
        else:
            min_fold_count, max_fold_count = 2, len(self._find_distinct_rows(train)[0])
        fold_count = max(min(INNER_FOLD_COUNT, max_fold_count), min_fold_count)
        return self._make_folds(train, y, stratify, fold_count, self.random_state)

    def describe(self) -> str:
        """Return a phrase such as "5 shuffled folds"."""
        if self.cv is not None:
            return f"the splits of {type(self.cv).__name__}" if hasattr(self.cv, "get_n_splits") else "your splits"
        if self.test_fraction:
            ratio = f"{100 - 100 * self.test_fraction:.0f}/{100 * self.test_fraction:.0f}"
            return f"{self.repeats} splits of {ratio}" if self.repeats > 1 else f"one {ratio} split"
        kinds = []
        if self.times is not None:
            kinds.append("time-ordered")
        if self.groups is not None:
            kinds.append("grouped")
        folds = f"{self.fold_count} {' and '.join(kinds) or 'shuffled'} folds"
        return f"{self.repeats} × {folds}" if self.repeats > 1 else folds

    def _make_custom_splits(self, y: NDArray[Any]) -> list[Split]:
        rows = np.arange(len(y))
        try:
            index_pairs = check_cv(self.cv).split(rows[:, None], y, self.groups)
            splits = [Split(rows[train], rows[test]) for train, test in index_pairs]
        except (ValueError, IndexError, TypeError) as error:
            raise UsageError(f"cv must be a number of folds, a splitter or a list of splits: {error}") from error
        if not splits:
            raise UsageError("cv must yield at least one split, got none")
        for index, (train, test) in enumerate(splits):
            if not len(train) or not len(test) or np.isin(test, train).any():
                raise UsageError(f"split {index} of cv must have non-empty, disjoint training and test rows")
        return splits

    def _make_folds(self, rows: IndexArray, y: NDArray[Any], stratify: bool, fold_count: int, seed: int) -> list[Split]:
        if self.times is not None:
            periods = _assign_periods(self.times[rows], fold_count + 1)
            splits = [Split(rows[periods < period], rows[periods == period]) for period in range(1, fold_count + 1)]
            if self.groups is None:
                return splits
            return [_separate_groups(split, self.groups, self.fold_count, seed) for split in splits]
        if self.groups is not None:
            row_folds = _assign_group_folds(self.groups[rows], fold_count, seed)
        else:
            distinct_rows, distinct_indices = self._find_distinct_rows(rows)
            row_folds = _assign_shuffled_folds(y[distinct_rows], stratify, fold_count, seed)[distinct_indices]
        return [Split(rows[row_folds != fold], rows[row_folds == fold]) for fold in range(fold_count)]

    def _find_distinct_rows(self, rows: IndexArray) -> tuple[IndexArray, IndexArray]:
        """Return `rows` without duplicates, and the index of each of `rows` in that array."""
        if self.original_rows is None:
            return rows, np.arange(len(rows))
        distinct_rows, distinct_indices = np.unique(self.original_rows[rows], return_inverse=True)
        return distinct_rows, distinct_indices


def _shuffle_rows(y: NDArray[Any], stratify: bool, seed: int) -> IndexArray:
    """Return a random permutation of the rows, sorted by class if `stratify`.

    Assigning rows round-robin in this order stratifies them. Unlike `StratifiedKFold` and `StratifiedShuffleSplit`,
    this accepts a class with a single row without a warning or an error.
    """
    order = np.random.default_rng(seed).permutation(len(y))
    return order[np.argsort(y[order], kind="stable")] if stratify else order


def _assign_shuffled_folds(y: NDArray[Any], stratify: bool, fold_count: int, seed: int) -> IndexArray:
    """Return the fold of each row."""
    if len(y) < 2 * fold_count:
        raise DataError(f"{len(y)} rows are too few for {fold_count} folds; at least {2 * fold_count} are required")
    row_folds = np.empty(len(y), dtype=np.intp)
    row_folds[_shuffle_rows(y, stratify, seed)] = np.arange(len(y)) % fold_count
    return row_folds


def _select_holdout_rows(y: NDArray[Any], stratify: bool, test_fraction: float, seed: int) -> NDArray[np.bool_]:
    """Return a mask of the test rows."""
    if len(y) < _MIN_HOLDOUT_ROWS:
        raise DataError(f"{len(y)} rows are too few for a holdout split; at least {_MIN_HOLDOUT_ROWS} are required")
    order = _shuffle_rows(y, stratify, seed)
    # Systematic sampling: the test rows are evenly spaced in `order`.
    is_test = np.empty(len(y), bool)
    is_test[order] = np.diff(np.ceil(test_fraction * np.arange(len(y) + 1))) > 0
    return is_test


def _assign_group_folds(groups: IndexArray, fold_count: int, seed: int) -> IndexArray:
    """Return the fold of each row. Groups are assigned, largest first, to the fold with the fewest rows.

    `GroupKFold` either balances the row counts or shuffles; repeated cross-validation needs both.
    """
    _, codes, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(group_sizes) < fold_count:
        raise DataError(f"{len(group_sizes)} groups are too few for {fold_count} folds")
    order = np.random.default_rng(seed).permutation(len(group_sizes))
    # Sizes within the same power of two are ties, so that repeats differ.
    order = order[np.argsort(-np.log2(group_sizes[order]).astype(int), kind="stable")]
    group_folds = np.empty(len(group_sizes), dtype=np.intp)
    fold_sizes = np.zeros(fold_count)
    for group in order:
        group_folds[group] = fold_sizes.argmin()
        fold_sizes[group_folds[group]] += group_sizes[group]
    return group_folds[codes]


def _separate_groups(split: Split, groups: IndexArray, fold_count: int, seed: int) -> Split:
    """Remove rows from a split by time so that no group is on both sides. scikit-learn has no such splitter.

    Of the groups on both sides, one in `fold_count` keeps only its test rows, and the others only their training rows.
    """
    train, test = split
    shared_groups = np.random.default_rng([seed, len(train)]).permutation(np.intersect1d(groups[train], groups[test]))
    train = train[~np.isin(groups[train], shared_groups[::fold_count])]
    if not len(train):
        raise DataError(
            f"cannot split by both time= and groups=: the earliest period has only {len(shared_groups):,} group(s), "
            "and each also has test rows"
        )
    return Split(train, test[~np.isin(groups[test], groups[train])])


def _assign_periods(times: IndexArray, period_count: int) -> IndexArray:
    """Return the period of each row. The periods have equally many distinct times.

    Rows with the same time are in the same period, whereas `TimeSeriesSplit` splits by row index.
    """
    distinct_times, codes = np.unique(times, return_inverse=True)
    if len(distinct_times) < period_count:
        raise DataError(f"{len(distinct_times)} distinct times are too few for {period_count - 1} folds")
    return codes * period_count // len(distinct_times)
