"""Operations that read columns as numbers or timestamps."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from prepwise.core.facts import Value
from prepwise.core.stored import Since
from prepwise.data.tables import NumericColumn, Table
from prepwise.data.values.column import StringColumn, parse_numeric_sentinels
from prepwise.data.values.dates import convert_epoch_to_seconds, parse_dates
from prepwise.data.values.lists import Pick, extract_list_feature
from prepwise.data.values.numbers import NumberStyle, parse_numbers
from prepwise.data.values.sentinels import COMMON_SENTINELS, is_far_outside_range
from prepwise.data.values.time_zones import Zone, tabulate_zone
from prepwise.data.values.units import get_unit_factor
from prepwise.errors import DataError
from prepwise.ops.base import FloatArray, Numbers, ReadOperation
from prepwise.ops.input_validation import (
    MIN_ROWS_FOR_SHIFT_WARNING,
    warn_about_column,
    warn_if_mostly_missing,
    warn_if_unparseable,
)
from prepwise.ops.parse_cache import ParseCache

MAX_MAGNITUDE = 1e150  # its square is still finite

# Distances from the training range, in multiples of its width.
_CLIP_DISTANCE = 1e9  # values are clipped to this distance, so that later steps cannot overflow
_WARNING_DISTANCE = 20  # a batch of any size causes a warning if most of its values are beyond this distance
_ROUNDING_DISTANCE = 1e-6  # tolerated, because a cast to float32 can round a value across a bound


class ReadNumbers(ReadOperation):
    """Parse numbers, booleans, durations or text to floats, and compute (x − origin) / unit.

    Infinities and sentinel values become missing. The dicts are keyed by column index, and omit the columns that use
    the default.
    """

    op: Literal["numbers"] = "numbers"
    low: Numbers  # the training range
    high: Numbers
    missing: tuple[Value, ...] = ()  # declared sentinel values
    codes: dict[int, list[float]] = {}  # sentinel values detected in training
    decimal_comma: bool = False  # applies to the columns that contained no text in training
    styles: dict[int, NumberStyle] = {}
    strays: dict[int, float] = {}  # the fraction of unparseable values in training
    origins: dict[int, int] = {}
    units: dict[int, float] = {}
    picks: dict[int, Pick] = {}  # features of a list column, which appears in `columns` once per feature
    # The ticks per second of each column that had a duration dtype. Parquet readers show its ticks as integers.
    ticks: Annotated[dict[int, float], Since(2)] = {}
    # These lists of column indices only control warnings.
    complete: list[int] = []  # almost no missing values in training
    rising: list[int] = []  # years and other time counters, which are expected to exceed the training range
    dotted: list[int] = []  # a dot as thousands separator, as in 850.000, which other parsers read as 850

    @cached_property
    def _cache(self) -> ParseCache:
        return ParseCache(self.columns, self._parse_column)

    def run(self, table: Table) -> FloatArray:
        warned_indices: set[int] = set()
        block = self._parse_table(table, warned_indices)
        if self.missing:
            block[np.isin(block, parse_numeric_sentinels(self.missing))] = np.nan
        for index, unit in self.units.items():
            block[:, index] /= unit
        for index in self.dotted:
            self._warn_if_separator_misparsed(table, index, block[:, index])
        is_outside = (block < self.low) | (block > self.high)
        if is_outside.any():
            for index in np.flatnonzero(is_outside.any(axis=0)).tolist():
                rows = is_outside[:, index]
                block[rows, index] = self._handle_out_of_range(block[rows, index], index, table.row_count)
        warn_if_mostly_missing(self.columns, block, (index for index in self.complete if index not in warned_indices))
        return block

    def _parse_table(self, table: Table, warned_indices: set[int]) -> FloatArray:
        if not self.origins and not self.picks:
            numeric_block = table.to_float_matrix()
            if numeric_block is not None:
                return numeric_block
        block = np.empty((table.row_count, self.width), order="F")
        for index, name in enumerate(self.columns):
            numeric_column = None
            if table.python_columns and index not in self.origins and index not in self.picks:
                numeric_column = table.select_columns([name]).to_float_matrix()
            if numeric_column is None:
                block[:, index] = self._cache.parse_column(table, index, warned_indices)
            else:
                block[:, index] = numeric_column[:, 0]
        return block

    def _parse_column(self, table: Table, index: int, warned_indices: set[int]) -> FloatArray:
        name = self.columns[index]
        column = table.get_column(name)
        origin = self.origins.get(index, 0)
        style = self.styles.get(index, NumberStyle(decimal_comma=self.decimal_comma))
        training_fraction = self.strays.get(index, 0)

        if index in self.picks:
            column = column.as_strings().mask_sentinels(self.missing)
            values = extract_list_feature(column, self.picks[index])
            # The column is repeated for each feature, so only the first feature emits the warning.
            if index == 0 and warn_if_unparseable(name, column, values, training_fraction, "lists"):
                warned_indices.add(index)
            return column.expand_to_rows(values)

        if isinstance(column, NumericColumn):
            if column.storage == "datetime" and len(column.finite_values):
                raise DataError(
                    f"column {name!r} contains dates, but contained numbers in training; "
                    "pass numbers, or declare its role as 'datetime' and fit again"
                )
            if column.storage == "duration" and style.family == "time":
                return column.to_floats() / (get_unit_factor(style.unit, "time") or 1)
            return column.to_floats(origin)

        column = column.mask_sentinels(self.missing)
        values = parse_numbers(column, style).values
        if warn_if_unparseable(name, column, values, training_fraction, "numbers"):
            warned_indices.add(index)
        if origin:
            values = _subtract_origin(origin, column, values)
        return column.expand_to_rows(values)

    def _warn_if_separator_misparsed(self, table: Table, index: int, values: FloatArray) -> None:
        name = self.columns[index]
        column = table.get_column(name)
        has_float_dtype = isinstance(column, NumericColumn) and column.values.dtype.kind == "f"
        if has_float_dtype and np.fmax.reduce(abs(values), initial=np.nan) < 1000:
            warn_about_column(
                name,
                "the training data used '.' as the thousands separator, but all values are floats below 1000; "
                "check whether a value such as 850.000 was parsed as 850",
            )

    def _handle_out_of_range(self, values: FloatArray, index: int, row_count: int) -> FloatArray:
        """Replace infinities and sentinel values among the out-of-range `values` with NaN, and clip the others."""
        low, high = float(self.low[index]), float(self.high[index])
        missing_values = [np.inf, -np.inf, *self.codes.get(index, ())]
        values = np.where((values[:, None] == missing_values).any(axis=1), np.nan, values)
        message = self._describe_range_violation(values, index, row_count)
        if message:
            warn_about_column(self.columns[index], message)
        margin = _CLIP_DISTANCE * ((high - low) or 1)
        return values.clip(max(low - margin, -MAX_MAGNITUDE), min(high + margin, MAX_MAGNITUDE))

    def _describe_range_violation(self, values: FloatArray, index: int, row_count: int) -> str | None:
        """Return the warning message for the out-of-range `values` of a batch of `row_count` rows, if one applies."""
        low, high = float(self.low[index]), float(self.high[index])
        for sentinel in COMMON_SENTINELS.intersection(values.tolist()):
            if is_far_outside_range(sentinel, low, high):
                return f"{sentinel:.10g} is read as a number; if it is a sentinel value, declare it as missing"

        margin = _WARNING_DISTANCE * (high - low)
        if margin:
            fraction = np.count_nonzero((values < low - margin) | (values > high + margin)) / row_count
            if fraction > 0.5:
                return f"{fraction:.0%} of the values are far outside the training range; has the unit changed?"

        if row_count >= MIN_ROWS_FOR_SHIFT_WARNING:
            tolerance = _ROUNDING_DISTANCE * (high - low or abs(high))
            upper_bound = np.inf if index in self.rising else high + tolerance
            fraction = np.count_nonzero((values < low - tolerance) | (values > upper_bound)) / row_count
            if fraction > 0.5:
                return f"{fraction:.0%} of the values are outside the training range; has the unit changed?"
        return None


def _subtract_origin(origin: int, column: StringColumn, values: FloatArray) -> FloatArray:
    """Return `values` − `origin`, in integer arithmetic for integer entries, which may exceed float64 precision."""
    differences = [
        int(key) - origin if re.fullmatch(r"-?\d{1,30}", key) else float_difference
        for key, float_difference in zip(column.keys.to_pylist(), values - origin, strict=True)
    ]
    return np.array(differences, float)


class ReadSparse(ReadOperation):
    """Read a sparse or dense table as a sparse matrix. Infinities and declared sentinel values become missing."""

    op: Literal["sparse"] = "sparse"
    missing: tuple[Value, ...] = ()  # declared sentinel values

    def run(self, table: Table) -> Any:
        if table.is_sparse:
            matrix = table.matrix[:, list(table.column_indices.values())]
        else:
            bounds = np.full(self.width, MAX_MAGNITUDE)
            matrix = sparse.csc_matrix(ReadNumbers(columns=self.columns, low=-bounds, high=bounds).run(table))
        matrix.data[np.isinf(matrix.data) | np.isin(matrix.data, parse_numeric_sentinels(self.missing))] = np.nan
        return matrix


class _Timestamps(NamedTuple):
    wall_seconds: FloatArray  # wall-clock time, in seconds since 1970
    utc_offsets: FloatArray | float  # in seconds; NaN for a naive timestamp


class ReadDates(ReadOperation):
    """Parse dates, text or numbers to Unix seconds. With `local`, return the wall-clock time in the column's time zone.

    A naive timestamp is interpreted in the column's time zone. The dicts are keyed by column index.
    """

    op: Literal["dates"] = "dates"
    missing: tuple[Value, ...] = ()  # declared sentinel values
    orders: list[str | None]  # the order of day and month
    strays: list[float]  # the fraction of unparseable values in training
    first_years: list[int]  # the start of the 100-year window for two-digit years
    epochs: dict[int, str] = {}  # the epoch unit of each column that was numeric in training
    zones: dict[int, Zone | None] = {}  # UTC by default; None if each value keeps its own wall-clock time
    local: bool = False
    naive: Annotated[list[int], Since(2)] = []  # indices of the columns that had no time zone in training
    # Indices of the columns whose training text is also valid under another convention, which a database may assume.
    ambiguous: Annotated[list[int], Since(2)] = []
    # These fields only control warnings.
    complete: list[int] = []  # indices of the columns that had almost no missing values in training
    earliest: dict[int, float] = {}  # the start of the training range

    @cached_property
    def _cache(self) -> ParseCache:
        return ParseCache(self.columns, self._parse_column)

    def run(self, table: Table) -> FloatArray:
        warned_indices: set[int] = set()
        block = np.array([self._cache.parse_column(table, index, warned_indices) for index in range(self.width)]).T
        warn_if_mostly_missing(self.columns, block, (index for index in self.complete if index not in warned_indices))
        if table.row_count >= MIN_ROWS_FOR_SHIFT_WARNING:
            for index, earliest in self.earliest.items():
                fraction = np.mean(block[:, index] < earliest)
                if fraction > 0.5:
                    warn_about_column(self.columns[index], f"{fraction:.0%} of the dates are before the training range")
        return block

    def _parse_column(self, table: Table, index: int, warned_indices: set[int]) -> FloatArray:
        wall_seconds, utc_offsets = self._parse_timestamps(table, index, warned_indices)
        zone = self.zones.get(index)
        if zone is None:
            if self.local and index in self.zones:
                return wall_seconds
            return wall_seconds - np.nan_to_num(utc_offsets)
        # A naive timestamp gets the zone's offset at its approximate UTC time.
        approximate_utc = wall_seconds - zone.offsets[-1]
        zone_offsets = zone.to_local_seconds(approximate_utc) - approximate_utc
        is_naive = np.isnan(utc_offsets)
        utc_seconds = wall_seconds - np.where(is_naive, zone_offsets, utc_offsets)
        if self.local:
            return np.where(is_naive, wall_seconds, zone.to_local_seconds(utc_seconds))
        return utc_seconds

    def _parse_timestamps(self, table: Table, index: int, warned_indices: set[int]) -> _Timestamps:
        name, epoch = self.columns[index], self.epochs.get(index)
        column = table.get_column(name).mask_sentinels(self.missing)
        if isinstance(column, NumericColumn) and column.storage == "datetime":
            if column.zone is None:
                return _Timestamps(column.values, np.nan)
            if index in self.naive and any(tabulate_zone(column.zone).offsets):
                self._warn_about_added_zone(index, warned_indices)
            keeps_wall_clock = self.local and self.zones[index] is None
            if not keeps_wall_clock:
                return _Timestamps(column.values, 0.0)
            wall_seconds = tabulate_zone(column.zone).to_local_seconds(column.values)
            return _Timestamps(wall_seconds, wall_seconds - column.values)
        if isinstance(column, NumericColumn) and epoch:
            return _Timestamps(convert_epoch_to_seconds(column.to_floats(), epoch), np.nan)

        # If training determined no order of day and month, a fixed default keeps each row independent of its batch.
        column, order = column.as_strings(), self.orders[index]
        dates = parse_dates(column, order or "mdy", compact=not epoch, first_year=self.first_years[index])
        wall_seconds = dates.local_seconds
        if epoch:
            epoch_seconds = convert_epoch_to_seconds(parse_numbers(column, NumberStyle()).values, epoch)
            wall_seconds = np.fmax(wall_seconds, epoch_seconds)
        # A local reader is always paired with a UTC reader of the same column, which emits the warnings.
        if not self.local:
            if index in self.naive and np.nan_to_num(dates.offsets).any():
                self._warn_about_added_zone(index, warned_indices)
            if dates.order and not order:
                warn_about_column(
                    name,
                    "the training data did not determine the order of day and month, so the month is parsed first; "
                    "declare the order",
                )
                warned_indices.add(index)
            if warn_if_unparseable(name, column, wall_seconds, self.strays[index], "dates"):
                warned_indices.add(index)
        return _Timestamps(column.expand_to_rows(wall_seconds), column.expand_to_rows(dates.offsets))

    def _warn_about_added_zone(self, index: int, warned_indices: set[int]) -> None:
        warn_about_column(
            self.columns[index],
            "the timestamps have a time zone, but had none in training, so they are converted to UTC; if the training "
            "data was in local time, remove the zone, as with .dt.tz_localize(None)",
        )
        warned_indices.add(index)
