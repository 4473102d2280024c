"""Time zones as transition tables, so that a fitted pipeline needs no time zone database."""

import zoneinfo
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# Zone abbreviations and their hours east of UTC. An ambiguous abbreviation gets one of its meanings, which preserves
# the local times of a column that uses it consistently.
_ABBREVIATION_DEFINITIONS = (
    "z utc gmt ut wet 0, bst cet met west wat 1, cest mest eet sast cat 2, eest msk eat trt 3, gst 4, pkt 5, "
    "ist 5.5, ict wib 7, sgt hkt awst pht myt 8, jst kst 9, acst 9.5, aest 10, acdt 10.5, aedt 11, nzst 12, "
    "nzdt 13, brt art adt -3, ndt -2.5, nst -3.5, ast edt -4, est cdt -5, cst mdt -6, mst pdt -7, pst akdt -8, "
    "akst -9, hst -10"
)
UTC_OFFSET_HOURS = {
    abbreviation: float(hours)
    for *abbreviations, hours in map(str.split, _ABBREVIATION_DEFINITIONS.split(", "))
    for abbreviation in abbreviations
}
_SECONDS_PER_WEEK = 7 * 86_400
_SECONDS_PER_MINUTE = 60
# Transitions are tabulated from about 1950 to 2100. Outside that range, the nearest offset applies.
_TABLE_START, _TABLE_END = -20 * 52 * _SECONDS_PER_WEEK, 130 * 52 * _SECONDS_PER_WEEK
_CHECK_SAMPLE_SIZE = 60  # transitions, and evenly spaced timestamps, at which a candidate zone is checked


class Zone(NamedTuple):
    """A transition table: the UTC offset is `offsets[i]` seconds after the first `i` of the `changes`."""

    name: str
    changes: tuple[int, ...] = ()
    offsets: tuple[int, ...] = (0,)

    def to_local_seconds(self, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert UTC `seconds` since 1970 to local time."""
        return np.asarray(seconds + np.take(self.offsets, np.searchsorted(self.changes, seconds, side="right")))


def tabulate_zone(time_zone: tzinfo) -> Zone:
    """Return the transition table of `time_zone`."""
    fixed_offset = time_zone.utcoffset(None)
    if fixed_offset is not None:
        return Zone(str(time_zone), (), (int(fixed_offset.total_seconds()),))
    name = getattr(time_zone, "key", None) or getattr(time_zone, "zone", None)  # zoneinfo or pytz
    return _load_zone(name) if name else _find_transitions(time_zone)


@lru_cache
def _load_zone(name: str) -> Zone:
    return _find_transitions(zoneinfo.ZoneInfo(name))


def _find_transitions(time_zone: tzinfo) -> Zone:
    """Sample the UTC offset weekly, then locate each transition to the minute by bisection."""

    def compute_offsets(seconds: NDArray[Any]) -> NDArray[Any]:
        local_times = pd.DatetimeIndex(seconds.astype("M8[s]"), tz=UTC).tz_convert(time_zone).tz_localize(None)
        return np.asarray(local_times.to_numpy("M8[s]").view(np.int64) - seconds)

    week_starts = np.arange(_TABLE_START, _TABLE_END, _SECONDS_PER_WEEK)
    weekly_offsets = compute_offsets(week_starts)
    transition_weeks = np.flatnonzero(np.diff(weekly_offsets))
    lower, upper = week_starts[transition_weeks], week_starts[transition_weeks + 1]
    while (upper - lower > _SECONDS_PER_MINUTE).any():
        midpoints = (lower + upper) // (2 * _SECONDS_PER_MINUTE) * _SECONDS_PER_MINUTE
        is_before = compute_offsets(midpoints) == weekly_offsets[transition_weeks]
        lower, upper = np.where(is_before, midpoints, lower), np.where(is_before, upper, midpoints)
    offsets = (int(weekly_offsets[0]), *weekly_offsets[transition_weeks + 1].tolist())
    return Zone(str(time_zone), tuple(upper.tolist()), offsets)


def infer_zone(seconds: NDArray[np.float64], offsets: NDArray[np.float64]) -> Zone | None:
    """Return a zone that has the UTC `offsets` at the timestamps `seconds`, or None, as for rows from several zones."""
    distinct_offsets = np.unique(offsets)
    if len(distinct_offsets) == 1:
        return Zone(f"UTC{distinct_offsets[0] / 3600:+g}", (), (int(distinct_offsets[0]),))
    if len(distinct_offsets) > 2 or np.ptp(distinct_offsets) > 3600:
        return None
    time_order = np.argsort(seconds)
    transitions = np.flatnonzero(np.diff(offsets[time_order]))[:_CHECK_SAMPLE_SIZE]
    evenly_spaced = np.linspace(0, len(time_order) - 1, _CHECK_SAMPLE_SIZE, dtype=int)
    sample_indices = time_order[np.concatenate([transitions, transitions + 1, evenly_spaced])]
    samples = [(datetime.fromtimestamp(seconds[index], UTC), offsets[index]) for index in sample_indices]
    for name in sorted(zoneinfo.available_timezones()):
        zone = zoneinfo.ZoneInfo(name)
        if all(zone.utcoffset(time.astimezone(zone)) == pd.Timedelta(seconds=offset) for time, offset in samples):
            return _load_zone(name)
    return None
