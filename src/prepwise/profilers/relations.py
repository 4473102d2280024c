"""Facts that relate a column to the other columns and to the target, computed on a seeded sample of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prepwise.data.tables import NumericColumn
from prepwise.data.values.column import Floats
from prepwise.profilers.columns import MeasuredColumn, get_row_values
from prepwise.profilers.leaks import add_leak_facts
from prepwise.profilers.target_dependence import compute_dependence_scores

_SAMPLE_SIZE = 1000
_MIN_ROWS = 30
_COLUMN_BATCH_SIZE = 250  # bounds memory
_MAX_CORRELATED_COLUMNS = 2000  # the correlation matrix is quadratic in the column count
_MAX_DUPLICATE_CANDIDATES = 20  # bounds the comparisons when thousands of columns have the same summary
_SUMMARY_FACTS = ("present", "distinct", "top_share", "mean", "words")


def add_relation_facts(columns: Mapping[str, MeasuredColumn], target: MeasuredColumn, row_count: int) -> None:
    """Add the duplicate, correlation and target dependence facts to `columns`, in place."""
    _add_duplicate_facts(columns)
    if row_count < _MIN_ROWS:
        return
    # The sample is shuffled, so that a table sorted by its target shows no dependence among tied values.
    rng = np.random.default_rng(0)
    row_indices = rng.choice(row_count, min(row_count, _SAMPLE_SIZE), replace=False)
    if row_count > _SAMPLE_SIZE and float(target.facts.get("imbalance", 1)) > _SAMPLE_SIZE / _MIN_ROWS:
        row_indices = _add_minority_rows(row_indices, target, row_count, rng)
    _add_correlation_facts(columns, row_indices)
    column_list = list(columns.values())
    y = get_row_values(target, row_indices)
    row_indices, y = row_indices[np.isfinite(y)], y[np.isfinite(y)]
    if len(y) < _MIN_ROWS:
        return
    for start in range(0, len(column_list), _COLUMN_BATCH_SIZE):
        _add_target_dependence_facts(column_list[start : start + _COLUMN_BATCH_SIZE], row_indices, target, y)
    add_leak_facts(columns, target, row_indices, y)


def _add_minority_rows(
    row_indices: NDArray[Any], target: MeasuredColumn, row_count: int, rng: np.random.Generator
) -> NDArray[Any]:
    """Add rows of the other target values if one value dominates the sample, since a leak shows only on those."""
    y = get_row_values(target, row_indices)
    values, counts = np.unique(y[np.isfinite(y)], return_counts=True)
    if not len(values) or counts.sum() - counts.max() >= _MIN_ROWS:
        return row_indices
    y = get_row_values(target, np.arange(row_count))
    minority_indices = np.flatnonzero(np.isfinite(y) & (y != values[counts.argmax()]))
    return rng.permutation(np.union1d(row_indices, rng.permutation(minority_indices)[:_MIN_ROWS]))


def _add_duplicate_facts(columns: Mapping[str, MeasuredColumn]) -> None:
    """Set `duplicate_of`. Only columns with equal summary facts are compared value by value."""
    names_by_summary: dict[tuple[Any, ...], list[str]] = {}
    for name, measured in columns.items():
        summary = tuple(measured.facts.get(fact) for fact in _SUMMARY_FACTS)
        candidates = names_by_summary.setdefault(summary, [])
        original = next((candidate for candidate in candidates if _has_same_values(columns[candidate], measured)), None)
        if original:
            measured.facts["duplicate_of"] = original
        elif len(candidates) < _MAX_DUPLICATE_CANDIDATES:
            candidates.append(name)


def _has_same_values(first: MeasuredColumn, second: MeasuredColumn) -> bool:
    left, right = first.column, second.column
    if isinstance(left, NumericColumn) and isinstance(right, NumericColumn):
        return np.array_equal(left.to_floats(), right.to_floats(), equal_nan=True)
    if isinstance(left, NumericColumn) or isinstance(right, NumericColumn):
        return False
    return bool(left.keys.equals(right.keys) and np.array_equal(left.codes, right.codes))


def _add_correlation_facts(columns: Mapping[str, MeasuredColumn], row_indices: NDArray[Any]) -> None:
    """Record each numeric column's most correlated column, by absolute Pearson correlation."""
    names = [name for name, column in columns.items() if column.facts.get("variance") and column.facts["number_share"]]
    if not 2 <= len(names) <= _MAX_CORRELATED_COLUMNS:
        return
    means, ranges = np.array([[columns[name].facts[fact] for name in names] for fact in ("mean", "range")])
    z = (np.array([get_row_values(columns[name], row_indices) for name in names]) - means[:, None]) / ranges[:, None]
    z[~(np.abs(z) <= 1)] = 0  # imputes missing values and sentinels with the mean
    z -= z.mean(axis=1, keepdims=True)
    z /= np.linalg.norm(z, axis=1, keepdims=True).clip(1e-300)
    correlations = np.abs(z @ z.T)
    np.fill_diagonal(correlations, -1)
    for name, best_index, correlation in zip(names, correlations.argmax(1), correlations.max(1).tolist(), strict=True):
        columns[name].facts["twin"] = names[best_index]
        columns[name].facts["twin_correlation"] = min(round(correlation, 9), 1.0)


def _add_target_dependence_facts(
    columns: list[MeasuredColumn], row_indices: NDArray[Any], target: MeasuredColumn, y: Floats
) -> None:
    sample = np.array([get_row_values(measured, row_indices) for measured in columns])
    for fact, scores in compute_dependence_scores(sample, y, bool(target.facts.get("variance"))).items():
        for measured, score in zip(columns, scores.tolist(), strict=True):
            measured.facts[fact] = round(score, 4)
