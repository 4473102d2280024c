"""Translates point-in-time aggregates to running totals, as `relational.history` computes them.

The related rows of one key and time are grouped into an event. The main rows are appended to the events, and one
window over both gives each main row the totals of the events before its cutoff. An aggregate over a trailing range is
the difference of two such totals. No main row is joined with its history, so the cost is that of a few sorts.
"""

from collections import defaultdict
from functools import cached_property
from math import inf, nan
from typing import Literal, NamedTuple

import numpy as np

from prepwise.adapters.exports.calendar import compute_calendar_part
from prepwise.adapters.sql.common_tables import CommonTable, CommonTables
from prepwise.adapters.sql.expressions import ColumnReference, Sql, build_case
from prepwise.adapters.sql.join_keys import translate_category_key, translate_key
from prepwise.adapters.sql.readers import READER_TRANSLATORS
from prepwise.ops.base import FIRST_CATEGORY_CODE, ReadOperation
from prepwise.ops.categories import ReadCategories
from prepwise.ops.join_index import MIN_MIDNIGHT_FRACTION, Partition
from prepwise.ops.joins import Join
from prepwise.relational.aggregates import SECONDS_PER_DAY, Aggregate
from prepwise.relational.history import ROUNDING_FACTOR, Measure

Term = Literal["count", "nonzero", "sum", "min", "max", "distinct", "deviation_sum", "square_sum"]


class _Total(NamedTuple):
    """A running total of the events before the cutoff less `window`, without the `lag` latest ones."""

    measure: Measure
    term: Term
    window: float = 0
    lag: int = 0

    @property
    def function(self) -> str:
        return self.term.upper() if self.term in ("min", "max") else "SUM"


class AggregateTranslator:
    """Adds the aggregates of `join` that have the same `partition` to a table of main rows."""

    def __init__(self, join: Join, partition: Partition, tables: CommonTables) -> None:
        self._join, self._partition, self._tables, self._dialect = join, partition, tables, tables.dialect
        self._total_names: dict[_Total, str] = {}
        self._main_time_name = tables.allocate_name()

    def add_aggregates(self, main: CommonTable, aggregates: dict[str, Aggregate]) -> CommonTable:
        """Return `main` with one more column for each of `aggregates`, which are keyed by quoted name."""
        outputs = {name: self._translate_aggregate(aggregate) for name, aggregate in aggregates.items()}
        rows, key_names, time_name, value_names = self._parse_related_rows()
        events = self._group_events(rows, key_names, time_name, value_names)

        main_time = self._translate_reader(self._join.time.left) if self._join.time else Sql("{0}", 0.0)
        main_keys = self._translate_keys(self._join.left_on, main_time)
        cutoff_name = self._tables.allocate_name()
        helpers = {self._main_time_name: main_time, cutoff_name: self._translate_cutoff(main_time, rows, time_name)}
        table = self._tables.add_projection(main, main.columns, helpers | dict(zip(key_names, main_keys, strict=True)))

        totals_by_window: dict[float, dict[str, _Total]] = defaultdict(dict)
        for total, name in self._total_names.items():
            totals_by_window[total.window][name] = total
        for window, totals in totals_by_window.items():
            position = f"{cutoff_name} - {self._dialect.format_number(window)}"
            table = self._read_totals(table, position, events, key_names, time_name, totals)
        return self._tables.add_projection(table, main.columns, outputs)

    # From totals to aggregates

    def _translate_aggregate(self, aggregate: Aggregate) -> Sql:
        statistic = aggregate.statistic
        if statistic in ("count", "distinct"):
            return self._sum_range(aggregate, statistic)
        if statistic in ("min", "max"):
            return self._get_total(aggregate, statistic)
        if statistic in ("time_since_last", "time_since_first"):
            return self._compute_elapsed(aggregate, "max" if statistic == "time_since_last" else "min")
        if statistic == "sum":
            return _round_mantissa(self._sum_values(aggregate))
        count = self._sum_range(aggregate, "count")
        if statistic == "rate":
            return _divide_or_null(count, self._compute_elapsed(aggregate, "min"))
        if statistic == "std":
            deviation_sum = self._get_total(aggregate, "deviation_sum")
            squares = self._get_total(aggregate, "square_sum") - _divide_or_null(deviation_sum * deviation_sum, count)
            variance = _divide_or_null(Sql("GREATEST({0}, {1})", squares, 0.0), count - 1.0)
            return _round_mantissa(build_case([(Sql("{0} > 1", count), Sql("SQRT({0})", variance))]))
        return _round_mantissa(_divide_or_null(self._sum_values(aggregate), count))

    def _get_total(self, aggregate: Aggregate, term: Term, window: float = 0, lag: int = 0) -> Sql:
        total = _Total(Measure.from_aggregate(aggregate), term, window, lag)
        if total not in self._total_names:
            self._total_names[total] = self._tables.allocate_name()
        return ColumnReference(self._total_names[total])

    def _sum_range(self, aggregate: Aggregate, term: Term) -> Sql:
        """Return the sum of `term` over the events in the range of `aggregate`, or 0 if there are none."""

        def read_total(term: Term, window: float = 0, lag: int = 0) -> Sql:
            return Sql("COALESCE({0}, {1})", self._get_total(aggregate, term, window, lag), 0.0)

        window, lag = aggregate.window or 0, aggregate.last or 0
        if not window and not lag:
            return read_total(term)
        if not window or not lag:
            return read_total(term) - read_total(term, window, lag)
        # The range starts at the later of the two limits.
        is_window_shorter = Sql("{0} > {1}", read_total("count", window=window), read_total("count", lag=lag))
        start_total = build_case([(is_window_shorter, read_total(term, window=window))], read_total(term, lag=lag))
        return read_total(term) - start_total

    def _sum_values(self, aggregate: Aggregate) -> Sql:
        # An engine may add in any order, so the difference of two totals is not exactly 0 over a range of zeros.
        has_nonzero = Sql("{0} > 0", self._sum_range(aggregate, "nonzero"))
        return build_case([(has_nonzero, self._sum_range(aggregate, "sum"))], 0.0)

    def _compute_elapsed(self, aggregate: Aggregate, extreme: Term) -> Sql:
        unit = self._join.time.unit if self._join.time else 1
        return (ColumnReference(self._main_time_name) - self._get_total(aggregate, extreme)) / unit

    # From related rows to events

    def _parse_related_rows(self) -> tuple[CommonTable, list[str], str, dict[Measure, str]]:
        """Return the parsed related rows, and the names of their key parts, their time and each measure."""
        keys = {self._tables.allocate_name(): key for key in self._translate_keys(self._join.right_on, self._row_time)}
        time_name = self._tables.allocate_name()
        measures = dict.fromkeys(total.measure for total in self._total_names)
        value_names = {measure: self._tables.allocate_name() for measure in measures}
        values = {name: self._translate_measure(measure) for measure, name in value_names.items()}
        source = CommonTable(self._dialect.quote_table_name(self._join.name), [])
        rows = self._tables.add_projection(source, [], keys | {time_name: self._row_time} | values)
        return rows, list(keys), time_name, value_names

    def _group_events(
        self, rows: CommonTable, key_names: list[str], time_name: str, value_names: dict[Measure, str]
    ) -> CommonTable:
        """Return one row per key and time, with each total's increment under the total's name."""
        keys, event_columns = ", ".join(key_names), [*key_names, time_name]
        terms = {
            name: _format_term(total.term, value_names[total.measure], keys, time_name)
            for total, name in self._total_names.items()
        }
        is_complete = " AND ".join(f"{name} IS NOT NULL" for name in event_columns)
        table = self._tables.add_select(rows, event_columns, terms, f"WHERE {is_complete}")
        increments = {
            name: f"CAST({total.function}({name}) AS {self._dialect.double_type})"
            for total, name in self._total_names.items()
        }
        table = self._tables.add_select(table, event_columns, increments, f"GROUP BY {', '.join(event_columns)}")
        lagged = {
            name: f"LAG({name}, {total.lag}) OVER (PARTITION BY {keys} ORDER BY {time_name})"
            for total, name in self._total_names.items()
            if total.lag
        }
        if not lagged:
            return table
        return self._tables.add_select(table, [name for name in table.columns if name not in lagged], lagged)

    def _read_totals(
        self,
        main: CommonTable,
        position: str,
        events: CommonTable,
        key_names: list[str],
        time_name: str,
        totals: dict[str, _Total],
    ) -> CommonTable:
        """Return `main` with the `totals` of the events whose time is before the expression `position`."""
        kind_name = self._tables.allocate_name()  # 0 for a main row, so that it precedes an event at the same time
        main_items = [*main.columns, f"{position} AS {time_name}", f"0 AS {kind_name}"]
        main_items += [f"{self._dialect.format_number(nan)} AS {name}" for name in totals]
        event_items = [*(name if name in key_names else "NULL" for name in main.columns), time_name, "1", *totals]
        merged = self._tables.add_query(
            f"SELECT {', '.join(main_items)} FROM {main.name}\n"
            f"UNION ALL SELECT {', '.join(event_items)} FROM {events.name}",
            [*main.columns, time_name, kind_name, *totals],
        )
        frame = (
            f"PARTITION BY {', '.join(key_names)} ORDER BY {time_name} NULLS FIRST, {kind_name} "
            "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
        )
        running = {name: f"{total.function}({name}) OVER history" for name, total in totals.items()}
        table = self._tables.add_select(merged, [*main.columns, kind_name], running, f"WINDOW history AS ({frame})")
        return self._tables.add_select(table, [*main.columns, *totals], {}, f"WHERE {kind_name} = 0")

    # Parsing

    def _translate_reader(self, reader: ReadOperation) -> Sql:
        return READER_TRANSLATORS[type(reader)](reader, self._dialect)[0]

    @cached_property
    def _row_time(self) -> Sql:
        return self._translate_reader(self._join.time.right) if self._join.time else Sql("{0}", 0.0)

    @cached_property
    def _parsed_columns(self) -> dict[str, Sql]:
        return {name: self._translate_reader(parser) for name, parser in self._join.parsers.items()}

    @cached_property
    def _category_tests(self) -> dict[tuple[str, str], Sql]:
        """The condition for each `where` of the aggregates. Each column is encoded once."""
        categories: dict[str, list[str]] = defaultdict(list)
        for name, category in dict.fromkeys(filter(None, (aggregate.where for aggregate in self._join.aggregates))):
            categories[name].append(category)
        tests: dict[tuple[str, str], Sql] = {}
        for name, keys in categories.items():
            code = self._translate_reader(ReadCategories(columns=[name], keys=[keys], novelty=np.zeros(1)))
            tests |= {
                (name, key): Sql("{0} = {1}", code, str(index)) for index, key in enumerate(keys, FIRST_CATEGORY_CODE)
            }
        return tests

    def _translate_keys(self, names: list[str], time: Sql) -> list[Sql]:
        same_column, same_period = self._partition
        keys = [translate_key(name, self._dialect) for name in (*names, *filter(None, [same_column]))]
        if same_period is not None:
            keys.append(compute_calendar_part(time, same_period) // 1.0)
        return keys

    def _translate_measure(self, measure: Measure) -> Sql:
        if measure.column is None:
            value = self._row_time
        elif measure.kind == "category":
            value = translate_category_key(measure.column, self._dialect)
        else:
            value = self._parsed_columns[measure.column]
        if measure.minus is not None:
            value = (value - self._parsed_columns[measure.minus]) / SECONDS_PER_DAY
        if measure.where is None:
            return value
        is_in_category = self._category_tests[measure.where]
        if measure.kind == "indicator":
            return build_case([(is_in_category, 1.0)], 0.0)
        return build_case([(is_in_category, value)])

    def _translate_cutoff(self, main_time: Sql, rows: CommonTable, time_name: str) -> Sql:
        time = self._join.time
        if time is None:
            return Sql("{0}", inf)
        cutoff = main_time - time.delay
        if not time.is_date:
            return cutoff
        midnight = cutoff // SECONDS_PER_DAY * SECONDS_PER_DAY
        if time.whole_days:
            return midnight
        # If the related table has lost its clock since training, a row of the same day may lie in the future.
        days = f"{time_name} / {self._dialect.format_number(SECONDS_PER_DAY)}"
        has_whole_days = (
            f"(SELECT COUNT(CASE WHEN {days} = FLOOR({days}) THEN 1 END) > "
            f"{MIN_MIDNIGHT_FRACTION} * COUNT({time_name}) FROM {rows.name})"
        )
        return build_case([(has_whole_days, midnight)], cutoff)


def _format_term(term: Term, value: str, keys: str, time: str) -> str:
    """Return one related row's increment of `term`, given the names of its columns."""
    if term == "count":
        return f"CASE WHEN {value} IS NOT NULL THEN 1 END"
    if term == "nonzero":
        return f"CASE WHEN {value} <> 0 THEN 1 END"
    if term == "distinct":
        occurrence = f"ROW_NUMBER() OVER (PARTITION BY {keys}, {value} ORDER BY {time})"
        return f"CASE WHEN {value} IS NOT NULL AND {occurrence} = 1 THEN 1 END"
    if term in ("deviation_sum", "square_sum"):
        # Deviations from the key's first value keep the squares from cancelling.
        origin = f"FIRST_VALUE({value}) OVER (PARTITION BY {keys} ORDER BY {value} IS NULL, {time}, {value})"
        deviation = f"({value} - {origin})"
        return deviation if term == "deviation_sum" else f"{deviation} * {deviation}"
    return value


def _divide_or_null(numerator: Sql, denominator: Sql) -> Sql:
    return numerator / Sql("NULLIF({0}, {1})", denominator, 0.0)


def _round_mantissa(value: Sql) -> Sql:
    scaled = value * ROUNDING_FACTOR
    return scaled - (scaled - value)
