"""Detects columns that repeat a calendar part of a date column, such as its month or whether it is a weekend."""

from typing import Any

import numpy as np
import pandas as pd

from prepwise.ops.base import FloatArray

_MIN_SUPPORTING_PAIRS = 10  # of rows with the same calendar part and a value other than the column's median
_SCREENING_PAIRS = 50


def find_calendar_parts(seconds: FloatArray, values: Any) -> Any:
    """Return a mask of the columns of `values` that are determined by a calendar part of the timestamps `seconds`.

    `values` holds numbers or category codes. A part with many values, such as the day of the year, must equal the
    column up to a constant, since in one year of data it would determine any daily measurement.
    """
    has_time = np.isfinite(seconds)
    dates, values = pd.DatetimeIndex(seconds[has_time].astype("M8[s]")), values[has_time]
    is_part = np.zeros(values.shape[1], bool)
    if len(dates) <= _MIN_SUPPORTING_PAIRS:
        return is_part
    for part in (dates.month, dates.day_of_week, dates.day, dates.hour):
        is_part[_find_functions_of(np.asarray(part), values)] = True
    for part in (dates.day_of_year, dates.isocalendar()["week"], dates.year):
        numbers = np.asarray(part, np.float64)[:, None]
        if np.ptp(numbers):
            indices = np.flatnonzero(np.ptp(values[:_SCREENING_PAIRS] - numbers[:_SCREENING_PAIRS], axis=0) == 0)
            is_part[indices] |= np.ptp(values[:, indices] - numbers, axis=0) == 0
    return is_part


def _find_functions_of(part: Any, values: Any) -> Any:
    """Return the indices of the integer columns of `values` that are equal wherever `part` is."""
    order = np.argsort(part, kind="stable")
    is_tied = part[order[1:]] == part[order[:-1]]
    first, second = order[:-1][is_tied], order[1:][is_tied]
    step = max(len(first) // _SCREENING_PAIRS, 1)
    indices = np.flatnonzero((values[first[::step]] == values[second[::step]]).all(axis=0))
    if not len(first) or not len(indices):
        return indices[:0]
    left, right = values[np.ix_(first, indices)], values[np.ix_(second, indices)]
    is_supported = np.count_nonzero(left != np.median(left, axis=0), axis=0) >= _MIN_SUPPORTING_PAIRS
    return indices[(left == right).all(axis=0) & (left == np.round(left)).all(axis=0) & is_supported]
