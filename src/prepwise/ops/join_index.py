"""Runs a fitted join on a related table. The table is indexed once, so that a later row costs a few binary searches."""

import warnings
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from prepwise.data.tables import Table
from prepwise.errors import DataError, PrepwiseWarning, UsageError, format_name_list
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.ops.calendar import Calendar
from prepwise.ops.joins import Join, JoinTime, parse_column, replace_fields
from prepwise.relational.aggregates import SECONDS_PER_DAY, Aggregate, CalendarPeriod
from prepwise.relational.history import History, Measure, VisibleRows
from prepwise.relational.keys import NO_KEY, KeyIndex, combine_codes
from prepwise.relational.related import Related
from prepwise.relational.tables import take_table_rows, take_values
from prepwise.relational.timeline import Timeline

_MIN_EXPECTED_MATCHES = 10  # below which a batch without matches may be chance
MIN_MIDNIGHT_FRACTION = 0.9
_PERIOD_CODE_COUNT = 24

Partition = tuple[str | None, CalendarPeriod | None]  # an aggregate's `same_column` and `same_period`
_BY_KEY: Partition = (None, None)


class MainRows(NamedTuple):
    """The main table, with each row's key number in the related table, its time and its cutoff."""

    table: Table
    codes: IndexArray
    times: FloatArray
    cutoffs: FloatArray


class JoinIndex:
    """A `join` bound to the table of `related`. With `is_training`, the join's time was inferred from this table."""

    max_cached_values = 300_000_000  # related rows times aggregates, above which running totals are not retained

    def __init__(self, join: Join, related: Related, *, is_training: bool = False) -> None:
        missing_names = [name for name in join.right_columns if name not in related.data.column_indices]
        if missing_names:
            raise DataError(f"related table {join.name!r} lacks the column(s) {format_name_list(missing_names)}")
        self.join, self.related, self._is_training = join, related, is_training
        self._histories: dict[Partition, History] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> "JoinIndex":
        return self

    @cached_property
    def keys(self) -> KeyIndex:
        return self.related.get_key_index(tuple(self.join.right_on))

    @cached_property
    def times(self) -> FloatArray:
        """The time of each related row; 0 for a table without a time."""
        if (time := self.join.time) is None:
            return np.zeros(self.related.data.row_count)
        return self.related.get_cached(self._time_signature, lambda: parse_column(time.right, self.related.data))

    def read_main_rows(self, table: Table) -> MainRows:
        codes = self.keys.find_codes(table, self.join.left_on)
        if self._time is None:
            return MainRows(table, codes, np.zeros(table.row_count), np.full(table.row_count, np.inf))
        times = parse_column(self._time.left, table)
        return MainRows(table, codes, times, self._time.compute_cutoffs(times))

    def compute_columns(self, table: Table) -> dict[str, Any]:
        """Return the columns that the join adds to the main `table`, by name."""
        rows = self.read_main_rows(table)
        if self.join.columns:
            self._warn_about_few_matches(rows.codes != NO_KEY)
            row_indices = self.lookup_rows[rows.codes]
            columns = [take_values(self.related.data.get_column(name), row_indices) for name in self.join.columns]
        else:
            visible = self.find_visible_rows(rows)
            self._warn_about_few_matches(visible.end > visible.first)
            self._warn_about_stale_history(rows.cutoffs)
            columns = self._compute_within_budget(rows, visible)
        return dict(zip(self.join.output_sources, columns, strict=True))

    def _compute_within_budget(self, rows: MainRows, visible: VisibleRows) -> list[Any]:
        """Retain the running totals if they fit in memory. Otherwise compute them for the batch's own keys."""
        row_count = self.related.data.row_count
        keep_totals = row_count * len(self.join.aggregates) <= self.max_cached_values
        if not keep_totals and 2 * len(row_indices := visible.find_row_indices()) < row_count:
            index = self.restrict_rows(row_indices)
            return index.compute_aggregates(index.read_main_rows(rows.table), keep_totals=False)
        return self.compute_aggregates(rows, keep_totals=keep_totals, visible=visible)

    def compute_aggregates(self, rows: MainRows, *, keep_totals: bool, visible: VisibleRows | None = None) -> list[Any]:
        """Return one array per aggregate of the join. With `keep_totals`, a later call reuses the running totals."""
        results: list[Any] = [None] * len(self.join.aggregates)
        visible_by_partition = {} if visible is None else {_BY_KEY: visible}
        for (partition, _), aggregates in self._aggregate_groups.items():
            if partition not in visible_by_partition:
                visible_by_partition[partition] = self.find_visible_rows(rows, partition)
            for index, aggregate in aggregates:
                results[index] = visible_by_partition[partition].compute_aggregate(aggregate)
            self._get_history(partition).clear_cache(keep_totals=keep_totals)
        return results

    def find_visible_rows(self, rows: MainRows, partition: Partition = _BY_KEY) -> VisibleRows:
        codes = self._refine_codes(rows.codes, partition, rows.times, rows.table)
        return VisibleRows(self._get_history(partition), codes, rows.times, rows.cutoffs, self._time_unit)

    def find_matched_rows(self, rows: MainRows) -> Any:
        """Return a mask of the main `rows` that see at least one related row."""
        if self.join.time is None:
            return rows.codes != NO_KEY
        visible = self.find_visible_rows(rows)
        return visible.end > visible.first

    def find_visible_row_indices(self, rows: MainRows) -> IndexArray:
        """Return the indices of the related rows that any of the main `rows` sees, in order of key and time."""
        return self.find_visible_rows(rows).find_row_indices()

    def restrict_rows(self, row_indices: IndexArray) -> "JoinIndex":
        """Return an index of only those related rows, with the same cutoffs."""
        related = Related(take_table_rows(self.related.data, row_indices), on=self.join.right_on)
        return JoinIndex(replace_fields(self.join, time=self._time), related, is_training=True)

    @cached_property
    def _time(self) -> JoinTime | None:
        """The join's time, with `whole_days` also set if only this table, and not the training one, lacks a clock."""
        time = self.join.time
        if time is not None and time.is_date and not self._is_training and has_whole_days(self.times):
            return time.model_copy(update={"whole_days": True})
        return time

    @property
    def _time_unit(self) -> float:
        return 1 if self.join.time is None else self.join.time.unit

    @cached_property
    def _time_signature(self) -> str | None:
        return None if self.join.time is None else self.join.time.right.model_dump_json()

    @cached_property
    def _aggregate_groups(self) -> dict[tuple[Partition, Measure], list[tuple[int, Aggregate]]]:
        """The aggregates with their indices, grouped by the running totals that they share."""
        groups: dict[tuple[Partition, Measure], list[tuple[int, Aggregate]]] = {}
        for index, aggregate in enumerate(self.join.aggregates):
            key = (aggregate.same_column, aggregate.same_period), Measure.from_aggregate(aggregate)
            groups.setdefault(key, []).append((index, aggregate))
        return groups

    @cached_property
    def lookup_rows(self) -> IndexArray:
        """The row of each key, then -1, which `NO_KEY` selects."""
        row_counts = self.keys.count_rows()
        if duplicate_count := np.count_nonzero(row_counts > 1):
            raise DataError(
                f"related table {self.join.name!r} is a lookup, with one row per {format_name_list(self.join.right_on)}"
                f" when the advice was made, but now has duplicate rows for {duplicate_count:,} key(s); remove them, "
                "or advise again so that the rows are aggregated"
            )
        row_indices = np.empty(len(row_counts) + 1, np.intp)
        row_indices[self.keys.codes] = np.arange(len(self.keys.codes))
        row_indices[NO_KEY] = -1
        return row_indices

    def _get_history(self, partition: Partition) -> History:
        if partition not in self._histories:
            signature = (tuple(self.join.right_on), self._time_signature, partition)
            timeline = self.related.get_cached(signature, lambda: self._build_timeline(partition))
            self._histories[partition] = History(timeline, self._read_measure)
        return self._histories[partition]

    def _build_timeline(self, partition: Partition) -> Timeline:
        if partition == _BY_KEY:
            return Timeline.from_rows(self.keys.codes, self.times)
        codes = self._refine_codes(self.keys.codes, partition, self.times, None)
        return self._get_history(_BY_KEY).timeline.split_keys(codes)

    def _refine_codes(self, codes: IndexArray, partition: Partition, times: FloatArray, main: Table | None) -> Any:
        """Extend the key `codes` of the `main` table, or else of the related one, by the column or the period."""
        same_column, same_period = partition
        if same_column is not None:
            index = self.related.get_key_index((same_column,))
            column_codes = index.codes if main is None else index.find_codes(main, [same_column])
            codes = combine_codes(codes, column_codes, index.key_count)
        if same_period is not None:
            periods = Calendar(parts=[same_period]).run(times[:, None])[:, 0]
            codes = combine_codes(codes, np.nan_to_num(periods, nan=NO_KEY).astype(np.intp), _PERIOD_CODE_COUNT)
        return codes

    def _read_measure(self, measure: Measure) -> FloatArray:
        data, parsers = self.related.data, self.join.parsers
        if measure.column is None:
            values = self.times
        elif measure.kind == "category":
            values = self._read_category_codes(measure.column)
        else:
            values = parse_column(parsers[measure.column], data)
        if measure.minus is not None:
            values = (values - parse_column(parsers[measure.minus], data)) / SECONDS_PER_DAY
        if measure.where is None:
            return values
        strings = data.get_column(measure.where[0]).as_strings()
        is_category = pc.equal(strings.keys, measure.where[1]).to_numpy(zero_copy_only=False)
        in_category = strings.expand_to_rows(is_category, False)
        return in_category.astype(np.float64) if measure.kind == "indicator" else np.where(in_category, values, np.nan)

    def _read_category_codes(self, name: str) -> FloatArray:
        strings = self.related.data.get_column(name).as_strings()
        codes = strings.keys.dictionary_encode().indices.to_numpy()
        return strings.expand_to_rows(np.where(strings.is_missing_token, np.nan, codes))

    def _warn_about_few_matches(self, is_matched: Any) -> None:
        expected_count = self.join.matched_fraction * len(is_matched)
        if expected_count >= _MIN_EXPECTED_MATCHES and np.count_nonzero(is_matched) < expected_count / 2:
            self._emit_warning(
                f"only {is_matched.mean():.0%} of the rows match any of its rows, against "
                f"{self.join.matched_fraction:.0%} in training; check the keys {format_name_list(self.join.left_on)}"
            )

    @cached_property
    def _last_time(self) -> float:
        return float(np.fmax.reduce(self.times, initial=-np.inf))

    def _warn_about_stale_history(self, cutoffs: FloatArray) -> None:
        time = self.join.time
        if time is None or time.max_staleness is None or np.isinf(self._last_time):
            return
        staleness = cutoffs - self._last_time
        is_stale = staleness > time.max_staleness
        if 2 * np.count_nonzero(is_stale) > len(cutoffs):
            self._emit_warning(
                f"its history ends {np.median(staleness[is_stale]) / time.unit:,.3g}{' days' * time.is_date} before "
                f"the rows' time {time.left.columns[0]!r}, so recent activity looks absent; pass a newer table to "
                "prepwise.with_related"
            )

    def _emit_warning(self, message: str) -> None:
        warnings.warn(f"related table {self.join.name!r}: {message}", PrepwiseWarning, stacklevel=4)


def make_missing_table_error(name: str) -> UsageError:
    return UsageError(
        f"related table {name!r} is needed, and stored plans and models hold none of its rows; supply it with "
        f"prepwise.with_related(pipeline, {name}=table)"
    )


def has_whole_days(seconds: FloatArray) -> bool:
    """Return whether the timestamps are dates without a clock, apart from a few."""
    present_count = np.count_nonzero(~np.isnan(seconds))
    days = seconds / SECONDS_PER_DAY
    return bool(np.count_nonzero(days == np.floor(days)) > MIN_MIDNIGHT_FRACTION * present_count)
