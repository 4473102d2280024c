"""The operation that extracts calendar parts from timestamps."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from prepwise.ops.base import FloatArray, Operation

SECONDS_PER_DAY = 86_400.0
SECONDS_PER_YEAR = 365.25 * SECONDS_PER_DAY
THURSDAY = 3
EPOCH_WEEKDAY = THURSDAY  # of 1970-01-01

CalendarPart = Literal["time", "year", "month", "day", "weekday", "weekend", "hour", "day_of_year", "week"]


def _to_datetime64(seconds: FloatArray, unit: str) -> Any:
    """Convert Unix `seconds` to datetime64, rounded down to `unit` ("D", "M" or "Y")."""
    days = np.floor(seconds / SECONDS_PER_DAY).astype(np.int64)
    return days.view("M8[D]").astype(f"M8[{unit}]")


def _compute_weekday(seconds: FloatArray) -> Any:
    return (_to_datetime64(seconds, "D").view(np.int64) + EPOCH_WEEKDAY) % 7


def _compute_day_of_year(seconds: FloatArray) -> Any:
    return 1 + (_to_datetime64(seconds, "D") - _to_datetime64(seconds, "Y")).view(np.int64)


def _compute_iso_week(seconds: FloatArray) -> Any:
    """Return the ISO 8601 week number. A week belongs to the year of its Thursday."""
    thursday = (np.floor(seconds / SECONDS_PER_DAY) - _compute_weekday(seconds) + THURSDAY) * SECONDS_PER_DAY
    return (_compute_day_of_year(thursday) + 6) // 7


_EXTRACTORS: dict[CalendarPart, Callable[[FloatArray], Any]] = {
    "time": lambda seconds: 1970 + seconds / SECONDS_PER_YEAR,
    "year": lambda seconds: 1970 + _to_datetime64(seconds, "Y").view(np.int64),
    "month": lambda seconds: 1 + _to_datetime64(seconds, "M").view(np.int64) % 12,
    "day": lambda seconds: 1 + (_to_datetime64(seconds, "D") - _to_datetime64(seconds, "M")).view(np.int64),
    "weekday": _compute_weekday,
    "weekend": lambda seconds: _compute_weekday(seconds) >= 5,
    "hour": lambda seconds: seconds % SECONDS_PER_DAY / 3600,
    "day_of_year": _compute_day_of_year,
    "week": _compute_iso_week,
}


class Calendar(Operation):
    """Extract one calendar part from each input, which is in Unix seconds.

    `time` is in years of 365.25 days, `weekday` is 0 for Monday, `hour` is fractional, and `week` follows ISO 8601.
    """

    op: Literal["calendar"] = "calendar"
    parts: list[CalendarPart]

    @property
    def min_format(self) -> int:
        return 2 if {"day_of_year", "week"}.intersection(self.parts) else 1

    def run(self, block: FloatArray) -> FloatArray:
        is_missing = np.isnan(block)
        input_columns = np.where(is_missing, 0, block).T
        output_columns = [_EXTRACTORS[part](seconds) for part, seconds in zip(self.parts, input_columns, strict=True)]
        result = np.array(output_columns, dtype=np.float64).T
        result[is_missing] = np.nan
        return result
