"""Point-in-time aggregates from running totals. Each costs two array reads per main row, for any history."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prepwise.data.values.column import Floats
from prepwise.relational.aggregates import Aggregate
from prepwise.relational.keys import Indices
from prepwise.relational.timeline import Timeline

# Multiplying by 2**12 + 1 rounds a float to 41 bits (Veltkamp's splitting), which needs only arithmetic in SQL too.
ROUNDING_FACTOR = 4097.0


class Measure(NamedTuple):
    """What an aggregate reads of each row. Aggregates of the same measure share its running totals."""

    column: str | None
    minus: str | None
    where: tuple[str, str] | None
    kind: str  # "number", "time", "category" (a code), or "indicator" (1 in the category, 0 in any other)

    @classmethod
    def from_aggregate(cls, aggregate: Aggregate) -> "Measure":
        kind = _KIND_BY_STATISTIC.get(aggregate.statistic, "number")
        return cls(aggregate.column, aggregate.minus, aggregate.where, kind)


_KIND_BY_STATISTIC = {
    "count": "time",
    "rate": "time",
    "time_since_last": "time",
    "time_since_first": "time",
    "distinct": "category",
    "fraction": "indicator",
}


class History:
    """The running totals of a timeline, computed on first use.

    `read_measure` returns one float per row of the related table, with NaN for a row that the measure skips.
    """

    def __init__(self, timeline: Timeline, read_measure: Callable[[Measure], Floats]) -> None:
        self.timeline = timeline
        self._read_measure = read_measure
        self._totals: dict[tuple[Measure, str], NDArray[Any]] = {}
        self._latest_values: tuple[Measure, Floats] | None = None

    def get_totals(self, measure: Measure, name: str) -> NDArray[Any]:
        """Return the running total `name`. Element `i + 1` includes event `i`, and element 0 stands for no events."""
        if (totals := self._totals.get((measure, name))) is None:
            latest = self._latest_values
            if latest is None or latest[0] != measure:
                self._latest_values = latest = measure, self._read_measure(measure).take(self.timeline.row_indices)
            totals = self._totals[measure, name] = self._compute_totals(latest[1], name)
        return totals

    def clear_cache(self, *, keep_totals: bool) -> None:
        self._latest_values = None
        if not keep_totals:
            self._totals = {}

    def _compute_totals(self, values: Floats, name: str) -> NDArray[Any]:
        """`values` are in the timeline's order."""
        timeline, is_missing = self.timeline, np.isnan(values)
        if name in ("min", "max"):
            ufunc = np.fmin if name == "min" else np.fmax
            return timeline.accumulate(ufunc, timeline.reduce_events(ufunc, values), np.nan)
        if name == "count":
            return self._count_rows(~is_missing)
        if name == "distinct":
            codes = np.where(is_missing, -1, values).astype(np.int64)
            pairs = self._expand_keys(np.arange(len(timeline.key_offsets) - 1)) * (codes.max(initial=0) + 2) + codes
            return self._count_rows((codes >= 0) & ~pd.Index(pairs).duplicated())
        if name == "sum":
            return timeline.accumulate(np.add, timeline.reduce_events(np.add, np.where(is_missing, 0.0, values)), 0)
        # The variance is computed from deviations, since raw squares would cancel. The origin is the minimum of the
        # key's first event with a value, which every main row that sees any value also sees.
        origins = self._find_first_values(timeline.reduce_events(np.fmin, values))
        deviations = np.where(is_missing, 0.0, values - self._expand_keys(origins))
        terms = deviations if name == "deviation_sum" else deviations**2
        return timeline.accumulate(np.add, timeline.reduce_events(np.add, terms), 0)

    def _count_rows(self, mask: NDArray[np.bool_]) -> NDArray[Any]:
        """Count the sorted rows of `mask` up to each event. Integers are exact, so keys need no restart."""
        if mask.all():
            return self.timeline.row_offsets
        counts = np.zeros(len(mask) + 1, np.min_scalar_type(-len(mask) - 1))
        np.cumsum(mask, out=counts[1:])
        return counts.take(self.timeline.row_offsets)

    def _find_first_values(self, event_values: Floats) -> Floats:
        """Return each key's first value that is not NaN. The result is arbitrary for a key without one."""
        present_indices = np.flatnonzero(~np.isnan(event_values))
        positions = present_indices.searchsorted(self.timeline.key_offsets[:-1])
        return np.append(event_values[present_indices], 0.0)[positions]

    def _expand_keys(self, key_values: NDArray[Any]) -> NDArray[Any]:
        """Repeat each key's value for all its sorted rows."""
        return key_values.repeat(np.diff(self.timeline.row_offsets[self.timeline.key_offsets]))


class VisibleRows:
    """For each main row, the events of its key that are strictly before its cutoff.

    `times` are the main rows' own times, from which elapsed times are measured in multiples of `time_unit`.
    """

    def __init__(self, history: History, codes: Indices, times: Floats, cutoffs: Floats, time_unit: float) -> None:
        self._history, self._codes, self._times, self._cutoffs = history, codes, times, cutoffs
        self._time_unit = time_unit
        self.first = history.timeline.find_first_events(codes)
        self.end = history.timeline.find_end_events(codes, cutoffs)
        self._last_total = self._to_total_indices(self.end)
        self._starts: dict[tuple[float | None, int | None], tuple[Indices, Indices]] = {}

    def compute_aggregate(self, aggregate: Aggregate) -> Floats:
        """Return `aggregate` for each main row. Over no rows, a count or a sum is 0, and any other statistic NaN."""
        measure, statistic = Measure.from_aggregate(aggregate), aggregate.statistic
        with np.errstate(all="ignore"):
            if statistic in ("count", "distinct"):
                return self._compute_counts(measure, aggregate, statistic).astype(np.float64)
            if statistic in ("min", "max"):
                return self._read_total(measure, statistic)
            if statistic in ("time_since_last", "time_since_first"):
                return self._compute_elapsed(measure, "max" if statistic == "time_since_last" else "min")
            if statistic == "sum":
                return _round_mantissa(self._compute_sums(measure, aggregate))
            counts = self._compute_counts(measure, aggregate)
            if statistic == "rate":
                return counts / self._compute_elapsed(measure, "min")  # type: ignore[no-any-return]
            if statistic == "std":
                squares = self._read_total(measure, "square_sum")
                squares -= self._read_total(measure, "deviation_sum") ** 2 / counts
                return _round_mantissa(np.sqrt(np.where(counts > 1, squares.clip(0) / (counts - 1), np.nan)))
            return _round_mantissa(np.where(counts > 0, self._compute_sums(measure, aggregate) / counts, np.nan))

    def find_row_indices(self) -> Indices:
        """Return the indices of the related rows that any main row sees, in order of key and time."""
        timeline = self._history.timeline
        firsts, key_indices = np.unique(self.first, return_inverse=True)
        ends = firsts.copy()
        np.maximum.at(ends, key_indices, self.end)
        starts = timeline.row_offsets[firsts]
        lengths = timeline.row_offsets[ends] - starts
        positions = np.arange(lengths.sum()) + (starts - (lengths.cumsum() - lengths)).repeat(lengths)
        return timeline.row_indices.take(np.asarray(positions))

    def find_last_row_indices(self) -> Indices:
        """Return the index of one related row of each main row's last visible event, or -1 if it sees none."""
        timeline, is_matched = self._history.timeline, self.end > self.first
        row_indices = np.full(len(is_matched), -1)
        row_indices[is_matched] = timeline.row_indices[timeline.row_offsets[self.end[is_matched] - 1]]
        return row_indices

    def _to_total_indices(self, events: Indices) -> Indices:
        return np.where(events > self.first, events, 0)

    def _find_starts(self, aggregate: Aggregate) -> tuple[Indices, Indices]:
        """Return the first event in the range of `aggregate`, and the index of the total that precedes it."""
        key = aggregate.window, aggregate.last
        if key not in self._starts:
            starts = self.first
            if aggregate.window is not None:
                starts = self._history.timeline.find_end_events(self._codes, self._cutoffs - aggregate.window)
            if aggregate.last is not None:
                starts = np.maximum(starts, self.end - aggregate.last)
            self._starts[key] = starts, self._to_total_indices(starts)
        return self._starts[key]

    def _compute_counts(self, measure: Measure, aggregate: Aggregate, name: str = "count") -> NDArray[Any]:
        totals = self._history.get_totals(measure, name)
        return totals[self.end] - totals[self._find_starts(aggregate)[0]]  # type: ignore[no-any-return]

    def _compute_sums(self, measure: Measure, aggregate: Aggregate) -> Floats:
        totals = self._history.get_totals(measure, "sum")
        return totals[self._last_total] - totals[self._find_starts(aggregate)[1]]  # type: ignore[no-any-return]

    def _read_total(self, measure: Measure, name: str) -> Floats:
        return self._history.get_totals(measure, name)[self._last_total]

    def _compute_elapsed(self, measure: Measure, extreme: str) -> Floats:
        return (self._times - self._read_total(measure, extreme)) / self._time_unit


def _round_mantissa(values: Floats) -> Floats:
    """Round off the error of summation, so that equal values are equal again and a tree cannot split between them."""
    scaled = values * ROUNDING_FACTOR
    return scaled - (scaled - values)
