"""Search for the columns that describe an entity with several rows, such as a patient with several visits.

The profiler measures the result, and the step `entities` applies it. Neither uses the target.
"""

from typing import Any, NamedTuple

import numpy as np

from prepwise.core.sampling import sample_row_indices
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.steps.learning.row_dependence import combine_codes, factorize_values
from prepwise.steps.learning.statistics import compute_moments

MAX_SEARCH_COLUMNS = 48
MIN_ENTITY_COUNT = 20  # with fewer, the agreement between rows cannot be estimated
NOISE_TOLERANCE = 0.1  # in standard deviations
_MAX_SEARCH_ROWS = 6000
_ROWS_PER_RUN_STEP = 20_000  # the sampled runs grow by one row for this many rows of the table
_NOISE_SEARCH_ROWS = 1000
_SEARCH_START_COUNT = 3  # columns from which the greedy search is started


class EntityKey(NamedTuple):
    """Columns in which rows agree together."""

    column_indices: IndexArray
    log_ratio: float  # log of the probability that two rows agree in all of them, over that for independent columns


def sample_search_rows(row_count: int) -> IndexArray:
    """Return the rows for `find_entity_key`.

    A large table is sampled in runs of consecutive rows, since single rows would seldom share an entity.
    """
    run_length = min(1 + row_count // _ROWS_PER_RUN_STEP, _MAX_SEARCH_ROWS // MIN_ENTITY_COUNT)
    run_indices = sample_row_indices(row_count // run_length, _MAX_SEARCH_ROWS // run_length, 0)
    return (run_indices[:, None] * run_length + np.arange(run_length)).ravel()


def count_distinct_values(sample: FloatArray) -> IndexArray:
    """Return the number of distinct values in each column of `sample`, counting NaN as one."""
    sorted_sample = np.sort(np.nan_to_num(sample, nan=np.inf), axis=0)
    return 1 + np.count_nonzero(sorted_sample[1:] != sorted_sample[:-1], axis=0)  # type: ignore[no-any-return]


def find_entity_key(sample: FloatArray) -> EntityKey | None:
    """Return the columns of `sample` in which rows agree most often relative to chance, or None."""
    distinct_counts = count_distinct_values(sample)
    repeating_columns = np.flatnonzero((distinct_counts > 1) & (distinct_counts < 0.75 * len(sample)))
    if len(repeating_columns) < 2 or len(sample) < MIN_ENTITY_COUNT:
        return None
    key = _search_key(np.array([factorize_values(sample[:, index]) for index in repeating_columns]))
    return None if key is None else key._replace(column_indices=repeating_columns[key.column_indices])


def get_leading_rows(row_count: int) -> IndexArray:
    """Return the rows for `find_stable_columns`."""
    return np.arange(min(row_count, _NOISE_SEARCH_ROWS))


def find_stable_columns(leading_rows: FloatArray, tolerance: float = NOISE_TOLERANCE) -> IndexArray:
    """Return the continuous columns that mostly change by under `tolerance` standard deviations from row to row.

    A column that the rows are sorted by also changes slowly, so a column must jump between runs in both directions.
    """
    if len(leading_rows) < 2 * MIN_ENTITY_COUNT:
        return np.empty(0, np.intp)
    with np.errstate(all="ignore"):
        changes = np.diff(leading_rows, axis=0) / compute_moments(leading_rows).std
    is_stable = (np.abs(changes) < tolerance).mean(axis=0) > 0.6
    has_jumps = (changes > 3 * tolerance).any(axis=0) & (changes < -3 * tolerance).any(axis=0)
    return np.flatnonzero(is_stable & has_jumps & (count_distinct_values(leading_rows) > MIN_ENTITY_COUNT))


def _search_key(codes: IndexArray) -> EntityKey | None:
    """Return the columns in which rows jointly agree most improbably, or None if there are none.

    `codes` has one row per table column.
    """
    row_count = codes.shape[1]
    codes = codes[:, np.random.default_rng(0).permutation(row_count)]
    # The probability that two random rows agree in each column.
    chance_agreement = np.array([(np.bincount(column) ** 2).sum() for column in codes]) / row_count**2
    best_key = None
    is_visited = np.zeros(len(codes), bool)
    for start_column in np.argsort(chance_agreement, kind="stable")[:_SEARCH_START_COUNT]:
        if is_visited[start_column]:
            continue
        is_key, groups = _refine_groups(codes, chance_agreement, codes[start_column])
        is_visited |= is_key
        joint_agreement = (np.bincount(groups) ** 2).sum() / row_count**2
        log_ratio = np.log(joint_agreement) - np.log(chance_agreement[is_key]).sum()
        is_best = best_key is None or log_ratio > best_key.log_ratio
        if is_key.any() and groups.max() >= MIN_ENTITY_COUNT and is_best:
            best_key = EntityKey(np.flatnonzero(is_key), float(log_ratio))
    return best_key


def _refine_groups(codes: IndexArray, chance_agreement: FloatArray, groups: IndexArray) -> tuple[Any, IndexArray]:
    """Split `groups` greedily by the column with the highest within-group agreement (Cohen's kappa).

    Return a mask of the columns that are constant within groups, and the groups, at the last iteration in which a
    column was constant without having been split on. The mask is all false if there was no such iteration.
    """
    is_key, key_groups = np.zeros(len(codes), bool), groups
    expected_constant_count = 1
    while groups.max() + 1 < 0.75 * len(groups):
        order = np.argsort(groups, kind="stable")
        pair_starts = np.flatnonzero(np.diff(groups[order]) == 0)[:: max(len(groups) // 500, 1)]
        agreement = (codes[:, order[pair_starts]] == codes[:, order[pair_starts + 1]]).mean(axis=1)
        kappa = (agreement - chance_agreement) / (1 - chance_agreement)
        is_constant = kappa > 0.98
        if np.count_nonzero(is_constant) > expected_constant_count:
            is_key, key_groups = is_constant, groups
        kappa[is_constant] = 0
        min_kappa = 0.5 if is_key.any() else 0.1
        if kappa.max() < min_kappa:
            break
        expected_constant_count = int(is_constant.sum()) + 1
        groups = combine_codes(groups, codes[kappa.argmax()])
    return is_key, key_groups
