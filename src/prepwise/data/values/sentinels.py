"""Detect sentinel values, such as -999, that encode a missing value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prepwise.data.values.column import Codes, Floats, parse_numeric_sentinels

_SYMMETRIC_SENTINELS = [999.9, 9999.9, *(10.0**digit_count - 1 for digit_count in range(3, 11))]
_NEGATIVE_SENTINELS = [-99, -99.9, -999.25, -998, -9998, *(-value for value in _SYMMETRIC_SENTINELS)]
COMMON_SENTINELS = frozenset(parse_numeric_sentinels([*_NEGATIVE_SENTINELS, *_SYMMETRIC_SENTINELS]))

_MIN_DISTANCE_RATIO = 3  # a sentinel's distance from the other values, as a multiple of their range
# The frequency that a sentinel must have unless it is in COMMON_SENTINELS.
_MIN_ROW_FRACTION, _MIN_ROW_COUNT = 0.02, 5
_MAX_CATEGORICAL_DISTINCT = 10  # with no more distinct values than this, an isolated value is just another category
_MAX_SENTINELS_PER_TAIL = 3  # as in 97, 98 and 99
_SAMPLE_SIZE = 2000


def is_far_outside_range(value: float, minimum: float, maximum: float) -> bool:
    """Return whether `value` is negative while `minimum` is not, or lies far outside [`minimum`, `maximum`]."""
    if value < 0 <= minimum:
        return True
    margin = _MIN_DISTANCE_RATIO * (maximum - minimum)
    return maximum > minimum and not minimum - margin <= value <= maximum + margin


def find_sentinels(values: NDArray[Any], minimum: float, maximum: float) -> list[float]:
    """Return the sentinels among the finite `values`, whose extremes are `minimum` and `maximum`."""
    candidates = _find_frequent_extremes(values, minimum, maximum)
    if not candidates and minimum not in COMMON_SENTINELS and maximum not in COMMON_SENTINELS:
        return []
    is_candidate = np.isin(values, [*COMMON_SENTINELS, *candidates])
    regular_values = values[~is_candidate]
    if not len(regular_values):
        return []
    regular_min, regular_max = regular_values.min(), regular_values.max()
    if regular_min == regular_max:
        return []
    candidates = np.unique(values[is_candidate]).tolist()
    return [value for value in candidates if is_far_outside_range(value, float(regular_min), float(regular_max))]


def _find_frequent_extremes(values: NDArray[Any], minimum: float, maximum: float) -> list[float]:
    """Return the values in either tail that are frequent and isolated from the other values."""
    min_row_count = max(_MIN_ROW_FRACTION * len(values), _MIN_ROW_COUNT)
    min_extreme_count = min_row_count / _MAX_SENTINELS_PER_TAIL
    if all(np.count_nonzero(values == extreme) < min_extreme_count for extreme in (minimum, maximum)):
        return []
    # A systematic sample of the sorted values, so that the result does not depend on the row order.
    sample = np.sort(values).astype(np.float64, copy=False)[:: max(len(values) // _SAMPLE_SIZE, 1)]
    run_starts = np.flatnonzero(np.concatenate([[True], sample[1:] != sample[:-1], [True]]))
    distinct_values, counts = sample[run_starts[:-1]], np.diff(run_starts)
    if len(distinct_values) <= _MAX_CATEGORICAL_DISTINCT:
        return []
    lower_tail = _find_tail_sentinels(distinct_values, counts, len(values), min_row_count)
    upper_tail = _find_tail_sentinels(distinct_values[::-1], counts[::-1], len(values), min_row_count)
    return lower_tail + upper_tail


def _find_tail_sentinels(distinct_values: Floats, counts: Codes, row_count: int, min_row_count: float) -> list[float]:
    """Return the longest prefix of the sorted `distinct_values` that is frequent and isolated from the rest."""
    opposite_tail_start = len(distinct_values) - _count_leading_repeats(counts[::-1])
    for size in range(_count_leading_repeats(counts), 0, -1):
        candidates: list[float] = distinct_values[:size].tolist()
        regular_values = distinct_values[size:opposite_tail_start]
        fraction = counts[:size].sum() / counts.sum()
        is_zero_inflated = 0 in candidates and fraction > 0.5  # then the zeros are valid values
        is_frequent = fraction * row_count >= min_row_count
        if is_frequent and not is_zero_inflated and _is_isolated(candidates[-1], regular_values):
            return candidates
    return []


def _count_leading_repeats(counts: Codes) -> int:
    """Count the leading values that occur more than once, up to `_MAX_SENTINELS_PER_TAIL`."""
    return [*counts[:_MAX_SENTINELS_PER_TAIL].tolist(), 1].index(1)


def _is_isolated(candidate: float, regular_values: Floats) -> bool:
    """Return whether `candidate` is far from `regular_values`, which are sorted from nearest to farthest."""
    nearest = regular_values[0]
    distance = abs(nearest - candidate)
    if candidate < 0 <= nearest:
        # Next to non-negative values, a negative value is isolated if it is several steps below them.
        step = abs(regular_values[1] - nearest)
        distance_to_median = abs(regular_values[len(regular_values) // 2] - nearest)
        if distance > max(2 * step, distance_to_median / 4):
            return True
    return bool(distance > _MIN_DISTANCE_RATIO * abs(regular_values[-1] - nearest))
