"""Related rows sorted by key and time, with binary search and per-key running totals."""

from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prepwise.data.values.column import Floats
from prepwise.relational.keys import Indices


class Timeline:
    """The rows of one key and one time form an event. Events are numbered in order of key, then time.

    Since tied rows form one event, no aggregate depends on the order of the table's rows.
    """

    def __init__(self, row_indices: Indices, codes: Indices, time_ranks: Indices, distinct_times: Floats) -> None:
        self._distinct_times = distinct_times
        # One integer orders by key and then time, so a single sort and a single binary search serve all keys.
        self._stride = len(distinct_times) + 1
        sort_keys = codes * self._stride + time_ranks
        order = np.argsort(sort_keys, kind="stable")  # so that other rows cannot change the order of a summation
        self.row_indices, sort_keys = row_indices[order], sort_keys[order]
        # The offset of each event in `row_indices`, then the number of rows.
        self.row_offsets = np.append(np.flatnonzero(np.diff(sort_keys, prepend=-1)), len(sort_keys))
        self._event_keys = sort_keys[self.row_offsets[:-1]]

    @classmethod
    def from_rows(cls, codes: Indices, times: Floats) -> "Timeline":
        """Sort the rows by key code and time. Those with a negative code or a NaN time are omitted."""
        row_indices = np.flatnonzero((codes >= 0) & ~np.isnan(times))
        return cls(row_indices, codes[row_indices], *_rank_values(times[row_indices]))

    def split_keys(self, codes: Indices) -> "Timeline":
        """Return the timeline by `codes`, which subdivide the keys. The rows are nearly in order, so this is fast."""
        sorted_codes = codes.take(self.row_indices)
        time_ranks = (self._event_keys % self._stride).repeat(np.diff(self.row_offsets))
        has_code = sorted_codes >= 0
        return Timeline(self.row_indices[has_code], sorted_codes[has_code], time_ranks[has_code], self._distinct_times)

    @property
    def event_count(self) -> int:
        return len(self._event_keys)

    def find_first_events(self, codes: Indices) -> Indices:
        """Return the number of each key's first event."""
        return _search_sorted(self._event_keys, codes * self._stride)

    def find_end_events(self, codes: Indices, cutoffs: Floats) -> Indices:
        """Return the number that follows each key's last event strictly before the cutoff. A NaN cutoff sees none."""
        ranks = np.where(np.isnan(cutoffs), 0, _search_sorted(self._distinct_times, cutoffs))
        return _search_sorted(self._event_keys, codes * self._stride + ranks)

    def reduce_events(self, ufunc: np.ufunc, sorted_values: NDArray[Any]) -> NDArray[Any]:
        """Reduce `sorted_values`, one per entry of `row_indices`, to one per event."""
        if self.event_count == len(sorted_values):
            return sorted_values
        # `reduceat` has an overhead per event, and most events have one row.
        event_values = sorted_values.take(self.row_offsets[:-1])
        tied_rows, tied_events = self._ties
        with np.errstate(invalid="ignore"):
            ufunc.at(event_values, tied_events, sorted_values[tied_rows])
        return event_values

    @cached_property
    def _ties(self) -> tuple[Indices, Indices]:
        """The sorted rows that are not the first of their event, and the event of each."""
        is_tied = np.ones(len(self.row_indices), bool)
        is_tied[self.row_offsets[:-1]] = False
        tied_rows = np.flatnonzero(is_tied)
        return tied_rows, tied_rows - np.arange(1, len(tied_rows) + 1)

    def accumulate(self, ufunc: np.ufunc, event_values: Floats, initial: float) -> Floats:
        """Return `initial`, then the running result of `ufunc` at each event, restarted for each key.

        A global cumulative sum would carry rounding errors from one key's future into the next key's past.
        """
        result = np.append(initial, event_values)
        running = result[1:]
        long_ranges, short_starts, active_counts = self._key_partition
        for start, stop in long_ranges:
            ufunc.accumulate(running[start:stop], out=running[start:stop])
        previous = running[short_starts]
        for offset, active_count in enumerate(active_counts, 1):
            indices = short_starts[:active_count] + offset
            running[indices] = previous = ufunc(previous[:active_count], running[indices])
        return result

    @cached_property
    def key_offsets(self) -> Indices:
        """The first event of each key that has one, then the number of events."""
        return np.append(np.flatnonzero(np.diff(self._event_keys // self._stride, prepend=-1)), self.event_count)

    @cached_property
    def _key_partition(self) -> tuple[list[list[int]], Indices, list[int]]:
        """Split the keys: `accumulate` loops over the long keys, and over the offsets within all short keys at once.

        Returns the ranges of the long keys, the starts of the short keys by descending length, and for each offset the
        number of short keys that reach it.
        """
        starts, lengths = self.key_offsets[:-1], np.diff(self.key_offsets)
        is_long = lengths > min(isqrt(self.event_count) // 4, 64) + 1
        long_ranges = np.column_stack([starts, starts + lengths])[is_long].tolist()
        short_lengths = lengths[~is_long]
        active_counts = len(short_lengths) - np.bincount(short_lengths).cumsum()
        return long_ranges, starts[~is_long][np.argsort(-short_lengths, kind="stable")], active_counts[1:-1].tolist()


def _rank_values(values: Floats) -> tuple[Indices, Floats]:
    """Return the rank of each value among the distinct values, and those in ascending order."""
    if len(pd.unique(values[:: max(len(values) // 10_000, 1)])) < len(values[:10_000]) // 2:
        return pd.factorize(values, sort=True)  # type: ignore[no-any-return]  # hashing is faster for many ties
    distinct_values, ranks = np.unique(values, return_inverse=True)
    return ranks, distinct_values


def _search_sorted(haystack: NDArray[Any], needles: NDArray[Any]) -> Indices:
    """`searchsorted`, on sorted needles, which avoids a cache miss at each level of the search."""
    order = np.argsort(needles)
    indices = np.empty(len(needles), np.intp)
    indices[order] = haystack.searchsorted(needles[order])
    return indices
