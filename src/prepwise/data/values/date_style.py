"""Infer the timestamp format of a column from its training values."""

from typing import NamedTuple

import numpy as np

from prepwise.data.values.column import Column, Floats, NumericColumn, StringColumn, match_regex
from prepwise.data.values.dates import EPOCHS, ParsedDates, center_century_window, convert_epoch_to_seconds, parse_dates
from prepwise.data.values.numbers import parse_numbers
from prepwise.data.values.time_zones import Zone, infer_zone, tabulate_zone

_DATABASE_FIRST_YEARS = (1969, 1970)  # where the windows for two-digit years start in DuckDB and PostgreSQL


class DateStyle(NamedTuple):
    """The conventions with which the timestamps of a column are parsed."""

    order: str | None  # "dmy", "mdy" or "ymd"
    first_year: int  # the start of the 100-year window for two-digit years
    epoch: str | None = None  # a key of `EPOCHS` if the timestamps are encoded as numbers
    has_utc_offset: bool = False  # some timestamp has a nonzero UTC offset
    zone: Zone | None = None  # None for UTC, and if no single zone has the observed offsets
    parsed_strings: tuple[StringColumn, Floats] | None = None  # the column as strings, and each entry's timestamp
    is_naive: bool = False  # no timestamp has a time zone or a UTC offset
    is_ambiguous: bool = False  # see `has_other_interpretation`


def infer_date_style(column: Column, declared_order: str | None) -> DateStyle:
    """Infer the style of `column`. `declared_order` takes precedence over the inferred day/month order."""
    if isinstance(column, NumericColumn) and column.storage == "datetime":
        first_year = center_century_window(column.finite_values)
        zone = tabulate_zone(column.zone) if column.zone else None
        if zone and any(zone.offsets):
            return DateStyle(declared_order, first_year, has_utc_offset=True, zone=zone)
        return DateStyle(declared_order, first_year, is_naive=zone is None)

    strings = column.as_strings()
    dates = parse_dates(strings, declared_order, compact=True)
    seconds = dates.seconds
    order = declared_order or dates.order
    is_date = ~np.isnan(seconds) & (strings.counts > 0)
    date_row_count = strings.counts[is_date].sum()
    if 2 * date_row_count < strings.counts.sum():
        epoch_style = _infer_epoch_style(strings, order, date_row_count)
        if epoch_style is not None:
            return epoch_style

    has_offset = is_date & ~np.isnan(dates.offsets)
    has_utc_offset = bool(dates.offsets[has_offset].any())
    zone = infer_zone(seconds[has_offset], dates.offsets[has_offset]) if has_utc_offset else None
    first_year = dates.first_year or center_century_window(seconds[is_date])
    return DateStyle(
        order,
        first_year,
        has_utc_offset=has_utc_offset,
        zone=zone,
        parsed_strings=(strings, seconds),
        is_naive=not has_offset.any(),
        is_ambiguous=has_other_interpretation(strings, dates),
    )


def has_other_interpretation(strings: StringColumn, dates: ParsedDates) -> bool:
    """Return whether a database could convert all of `strings` to other timestamps than `dates`.

    Databases differ in the order of the fields, the century of a two-digit year, the meaning of a zone abbreviation,
    and the zone of a naive timestamp among aware ones.
    """
    is_date = ~np.isnan(dates.local_seconds) & (strings.counts > 0)
    has_offset = ~np.isnan(dates.offsets[is_date])
    if has_offset.any():
        is_abbreviated = match_regex(strings.keys, "[a-z]$") & (np.nan_to_num(dates.offsets) != 0)
        if not has_offset.all() or is_abbreviated.any():
            return True
    has_short_years = dates.first_year is not None
    if not dates.order and not has_short_years:
        return False
    for order in ("dmy", "mdy", "ymd") if has_short_years else ("dmy", "mdy"):
        for first_year in _DATABASE_FIRST_YEARS if has_short_years else (None,):
            seconds = parse_dates(strings, order, compact=True, first_year=first_year).local_seconds[is_date]
            if not np.isnan(seconds).any() and not np.array_equal(seconds, dates.local_seconds[is_date]):
                return True
    return False


def _infer_epoch_style(strings: StringColumn, order: str | None, date_row_count: int) -> DateStyle | None:
    """Return the style of the epoch under which most rows are valid, if those are more than `date_row_count`."""
    numbers = parse_numbers(strings).values
    row_counts = {epoch: strings.counts[~np.isnan(convert_epoch_to_seconds(numbers, epoch))].sum() for epoch in EPOCHS}
    best_epoch = max(row_counts, key=row_counts.__getitem__)
    if row_counts[best_epoch] <= date_row_count:
        return None
    seconds = convert_epoch_to_seconds(numbers, best_epoch)
    first_year = center_century_window(seconds[~np.isnan(seconds)])
    return DateStyle(order, first_year, best_epoch, parsed_strings=(strings, seconds))
