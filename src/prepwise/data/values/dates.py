"""Parse strings and numbers as timestamps, with one day/month order and one century window per column."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from prepwise.data.values.column import (
    Codes,
    Floats,
    StringColumn,
    mask_sentinel_dates,
    match_regex,
    to_string_array,
    try_cast,
)
from prepwise.data.values.date_formats import MONTH_ABBREVIATIONS, parse_date_fields, parse_time, split_timestamps

_SECONDS_PER_DAY = 86_400
_SECONDS_PER_YEAR = 365.25 * _SECONDS_PER_DAY


class Epoch(NamedTuple):
    """An encoding of timestamps as numbers."""

    seconds_per_unit: float
    origin: int  # the number that encodes 1970-01-01


EPOCHS = {
    "days": Epoch(_SECONDS_PER_DAY, 25_569),  # spreadsheet serial numbers
    "seconds": Epoch(1, 0),
    "milliseconds": Epoch(1e-3, 0),
    "microseconds": Epoch(1e-6, 0),
    "nanoseconds": Epoch(1e-9, 0),
}

# The century of two-digit years is considered unambiguous if they all resolve to this range.
_MIN_UNAMBIGUOUS_YEAR, _MAX_UNAMBIGUOUS_YEAR = 1970, 2035
_MAX_INFERRED_YEAR = 2049
_MIN_DISTINCT_DAYS = 25  # this many distinct two-digit "years" from 1 to 31 are more likely days of the month
_DATE_PREFILTER = rf"\d\D+\d|\d{{4}}|{'|'.join(MONTH_ABBREVIATIONS)}"  # matches every supported date format
_SAMPLE_SIZE = 300


@dataclass(frozen=True)
class ParsedDates:
    """The timestamp of each dictionary entry of a column, and the conventions used to parse them."""

    local_seconds: Floats  # the local time as seconds since 1970; NaN if the entry does not parse
    offsets: Floats  # the explicit UTC offset in seconds; NaN if the entry has none
    order: str | None = None  # "dmy", "mdy" or "ymd"; None if no entry depends on it
    ambiguous: bool = False  # another order is about as likely
    first_year: int | None = None  # the start of the 100-year window for two-digit years; None if there are none
    century_ambiguous: bool = False

    @property
    def seconds(self) -> Floats:
        """Seconds since 1970 in UTC. A time without an offset is interpreted as UTC."""
        return self.local_seconds - np.nan_to_num(self.offsets)


class _DateArrays(NamedTuple):
    """The `DateFields` of the distinct dates of a column, as one array per field."""

    year: Codes
    month: Codes
    day: Codes
    has_short_year: NDArray[np.bool_]
    needs_order: NDArray[np.bool_]


class _TimestampParts(NamedTuple):
    """The part of a parse result that depends on neither the day/month order nor the century."""

    dates: _DateArrays
    date_codes: Codes  # for each dictionary entry, an index into `dates`
    times_of_day: Floats  # for each dictionary entry, in seconds
    utc_offsets: Floats


def can_contain_dates(column: StringColumn) -> bool:
    """Return whether `column` may hold dates. A large dictionary, as of identifiers, is only sampled."""
    if len(column.dictionary) > _SAMPLE_SIZE:
        sample = column.dictionary.take(np.linspace(0, len(column.dictionary) - 1, _SAMPLE_SIZE, dtype=int))
        parsed = parse_dates(StringColumn("text", np.arange(_SAMPLE_SIZE), sample))
        return not np.isnan(parsed.local_seconds).all()
    return any(map(re.compile(_DATE_PREFILTER).search, column.keys.to_pylist()))


def parse_dates(
    column: StringColumn, order: str | None = None, *, compact: bool = False, first_year: int | None = None
) -> ParsedDates:
    """Parse each dictionary entry as a timestamp.

    `order` and `first_year` are inferred from the column if they are None. With `compact`, 20240131 is also a date.
    """
    cache_key = ("dates", compact)
    if cache_key not in column.parse_cache:
        column.parse_cache[cache_key] = _parse_iso_timestamps(column) or _parse_timestamp_parts(column, compact)
    parts: ParsedDates | _TimestampParts = column.parse_cache[cache_key]
    if isinstance(parts, ParsedDates):
        return parts

    is_order_ambiguous = is_century_ambiguous = False
    if not parts.dates.needs_order.any():
        order = None
    elif order is None:
        row_counts = np.bincount(parts.date_codes, column.counts, len(parts.dates.year))
        uses_dots = bool(match_regex(column.keys, r"^\d\d?\.").any())
        order, is_order_ambiguous = _infer_order(parts.dates, row_counts, uses_dots)
    dates = _apply_order(parts.dates, order)
    if not dates.has_short_year.any():
        first_year = None
    elif first_year is None:
        first_year, is_century_ambiguous = _infer_century_window(np.unique(dates.year[dates.has_short_year]))
    local_seconds = _convert_dates_to_seconds(dates, first_year or 0)[parts.date_codes] + parts.times_of_day
    return ParsedDates(
        mask_sentinel_dates(local_seconds),
        parts.utc_offsets,
        order,
        ambiguous=is_order_ambiguous,
        first_year=first_year,
        century_ambiguous=is_century_ambiguous,
    )


def _parse_iso_timestamps(column: StringColumn) -> ParsedDates | None:
    """Parse with Arrow if all entries are ISO 8601, and all or none have an offset. Otherwise return None."""
    timestamps = try_cast(column.dictionary, pa.timestamp("us"))
    if timestamps is not None:
        seconds = timestamps.cast(pa.int64()).to_numpy() / 1e6
        return ParsedDates(mask_sentinel_dates(seconds), np.full(len(seconds), np.nan))
    timestamps = try_cast(column.dictionary, pa.timestamp("us", "UTC"))
    if timestamps is None:
        return None
    suffixes = pc.utf8_slice_codeunits(column.dictionary, -6).dictionary_encode()
    zone_suffixes = pc.replace_substring_regex(suffixes.dictionary, r"^.*?([-+][\d:]+|Z)$", r"\1").to_pylist()
    distinct_offsets = np.array([parse_time(f"0:00{suffix.lower()}")[1] for suffix in zone_suffixes])
    utc_offsets = distinct_offsets[suffixes.indices.to_numpy()]
    return ParsedDates(mask_sentinel_dates(timestamps.cast(pa.int64()).to_numpy() / 1e6 + utc_offsets), utc_offsets)


def _parse_timestamp_parts(column: StringColumn, compact: bool) -> _TimestampParts:
    """Parse each distinct date and each distinct time once: there are far fewer of them than distinct timestamps."""
    is_candidate = match_regex(column.keys, r"^.{0,24}\d\d") & match_regex(column.keys, _DATE_PREFILTER)
    candidate_indices = np.flatnonzero(is_candidate)
    split = split_timestamps(column.keys.take(candidate_indices), compact)

    # Code 0 is the empty string, which is the date and the time of the entries that are not candidates.
    empty_string = to_string_array([""])
    encoded_dates = pa.concat_arrays([empty_string, *split.date_chunks]).dictionary_encode()
    encoded_times = pa.concat_arrays([empty_string, *split.time_chunks]).dictionary_encode()
    entry_indices = candidate_indices[split.indices]
    date_codes, time_codes = np.zeros((2, len(column.dictionary)), np.intp)
    date_codes[entry_indices] = encoded_dates.indices.to_numpy()[1:]
    time_codes[entry_indices] = encoded_times.indices.to_numpy()[1:]

    distinct_times = np.array(list(map(parse_time, encoded_times.dictionary.to_pylist())))
    times_of_day, utc_offsets = distinct_times[time_codes].T
    distinct_dates = np.array(list(map(parse_date_fields, encoded_dates.dictionary.to_pylist())), dtype=np.int64)
    year, month, day, has_short_year, needs_order = distinct_dates.T
    dates = _DateArrays(year, month, day, has_short_year.astype(bool), needs_order.astype(bool))
    return _TimestampParts(dates, date_codes, times_of_day, utc_offsets)


def _apply_order(dates: _DateArrays, order: str | None) -> _DateArrays:
    """Reassign the fields of the all-numeric dates, which were parsed as month, day, year, according to `order`."""
    year, month, day = dates.year, dates.month, dates.day
    if order == "ymd":
        year, month, day = np.where(dates.needs_order & dates.has_short_year, [month, day, year], [year, month, day])
    elif order == "dmy":
        month, day = np.where(dates.needs_order, [day, month], [month, day])
    return _DateArrays(year, month, day, dates.has_short_year, dates.needs_order)


def _convert_dates_to_seconds(dates: _DateArrays, first_year: int = 1970) -> Floats:
    """Return midnight of each date in seconds since 1970, or NaN if the date does not exist."""
    year = np.where(dates.has_short_year, first_year + (dates.year - first_year) % 100, dates.year)
    months = ((year - 1970) * 12 + dates.month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (dates.day - 1)
    is_valid = (dates.month >= 1) & (dates.month <= 12) & (days.astype("M8[M]") == months)
    return np.where(is_valid, days.view(np.int64) * float(_SECONDS_PER_DAY), np.nan)


def _infer_order(dates: _DateArrays, row_counts: NDArray[Any], uses_dots: bool) -> tuple[str, bool]:
    """Return the field order under which most rows are valid dates, and whether it is ambiguous."""
    dmy, mdy, ymd = (_convert_dates_to_seconds(_apply_order(dates, order)) for order in ("dmy", "mdy", "ymd"))
    dmy_count, mdy_count, ymd_count = (row_counts[~np.isnan(seconds)].sum() for seconds in (dmy, mdy, ymd))
    last_fields = dates.year[dates.has_short_year & dates.needs_order]
    if ymd_count > max(dmy_count, mdy_count) or (ymd_count >= dmy_count and _has_day_of_month_range(last_fields)):
        return "ymd", bool(ymd_count == dmy_count)
    if dmy_count != mdy_count:
        order = "dmy" if dmy_count > mdy_count else "mdy"
        valid_count = row_counts[~np.isnan(dmy) | ~np.isnan(mdy)].sum()
        return order, bool(max(dmy_count, mdy_count) < 0.98 * valid_count)
    # On a tie, follow convention: dates with dots start with the day, and the others with the month.
    order = "dmy" if uses_dots else "mdy"
    return order, not np.array_equal(dmy, mdy, equal_nan=True)


def _has_day_of_month_range(short_years: Codes) -> bool:
    """Return whether `short_years` cover most of 1 to 31 and nothing else, as days of the month do."""
    if len(np.unique(short_years)) < _MIN_DISTINCT_DAYS:
        return False
    return bool(short_years.min() >= 1 and 28 <= short_years.max() <= 31)


def _infer_century_window(short_years: Codes) -> tuple[int, bool]:
    """Return the first year of the 100-year window for the sorted `short_years`, and whether it is ambiguous.

    The window starts in the middle of the longest unused interval modulo 100, which keeps the years contiguous.
    """
    intervals = np.diff(short_years, append=short_years[0] + 100)
    longest_index = int(intervals.argmax())
    longest_interval = int(intervals[longest_index])
    max_year = _MAX_INFERRED_YEAR - (_MAX_INFERRED_YEAR - int(short_years[longest_index])) % 100
    min_year = max_year - (100 - longest_interval)
    is_ambiguous = (
        min_year < _MIN_UNAMBIGUOUS_YEAR or max_year > _MAX_UNAMBIGUOUS_YEAR or _has_day_of_month_range(short_years)
    )
    return min_year - (longest_interval - 1) // 2, is_ambiguous


def center_century_window(seconds: Floats) -> int:
    """Return the first year of the 100-year window centered on the range of `seconds`, or 1970 if it is empty."""
    if not len(seconds):
        return 1970
    return 1920 + int((seconds.min() + seconds.max()) / 2 / _SECONDS_PER_YEAR)


def infer_epoch(minimum: float, maximum: float) -> str | None:
    """Return the key of `EPOCHS` under which numbers from `minimum` to `maximum` are plausible dates, if any."""
    for name, (seconds_per_unit, origin) in EPOCHS.items():
        first_year = 1970 + (minimum - origin) * seconds_per_unit / _SECONDS_PER_YEAR
        last_year = 1970 + (maximum - origin) * seconds_per_unit / _SECONDS_PER_YEAR
        min_plausible_year = 1915 if name == "days" else 1975
        if min_plausible_year <= first_year and 1975 <= last_year <= 2060:
            return name
    return None


def convert_epoch_to_seconds(numbers: Floats, epoch: str) -> Floats:
    """Convert `numbers` in the encoding `epoch` to seconds since 1970, or NaN where they are implausible."""
    seconds_per_unit, origin = EPOCHS[epoch]
    seconds = (numbers - origin) * seconds_per_unit
    # Exports write 0 or less for a missing date. A result after 2100, or a Unix time in 1970, has another unit.
    is_valid = (numbers > 0) & (seconds < 130 * _SECONDS_PER_YEAR)
    if epoch != "days":
        is_valid &= seconds > _SECONDS_PER_YEAR
    return np.where(is_valid, seconds, np.nan)
