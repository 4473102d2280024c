"""Infers how the times of a main table and a related table are parsed onto one clock."""

from typing import Any, Literal

import numpy as np

from prepwise.core.plan import Declared
from prepwise.core.relation import Relation
from prepwise.core.sampling import sample_row_indices
from prepwise.data.tables import Column, NumericColumn, Table
from prepwise.data.values.date_style import infer_date_style
from prepwise.data.values.dates import parse_dates
from prepwise.errors import DataError
from prepwise.ops.join_index import JoinIndex, has_whole_days
from prepwise.ops.joins import Join, JoinTime, make_unbounded_parser, parse_column, replace_fields
from prepwise.ops.readers import ReadDates
from prepwise.profilers.columns import measure_column
from prepwise.relational.related import Related
from prepwise.relational.tables import take_table_rows

_SAMPLE_SIZE = 1000
_MIN_STALENESS_FRACTION = 0.1  # of the history's span
_MIN_STALENESS_INTERVALS = 3  # times the longest interval between two related rows


def infer_time_type(table: Table, name: str) -> Literal["date", "encoded date", "number"]:
    """Return what the time column `name` holds. An encoded date is a number such as 20240131 or a Unix time."""
    sample = take_table_rows(table, sample_row_indices(table.row_count, _SAMPLE_SIZE, 0))
    facts = measure_column(name, sample.get_column(name), Declared()).facts
    if float(facts.get("date_share", 0)) > float(facts.get("number_share", 0)):
        return "date"
    return "encoded date" if facts.get("compact_dates") or "epoch" in facts else "number"


def make_date_parser(table: Table, name: str, date_order: str | None, *, local: bool) -> ReadDates:
    """Return a parser of the date column `name`. With `local`, a time with a zone is read on its own clock."""
    style = infer_date_style(table.get_column(name), date_order)
    return ReadDates(
        columns=[name],
        orders=[style.order],
        strays=[0],
        first_years=[style.first_year],
        epochs={0: style.epoch} if style.epoch else {},
        zones={0: style.zone} if style.has_utc_offset else {},
        local=local and style.has_utc_offset,
    )


def index_relation(relation: Relation, related: Related, main: Table, main_time: str | None) -> JoinIndex:
    """Return the index of a join that has the keys and the time of `relation`, and no outputs yet."""
    join = Join(name=relation.name, left_on=list(relation.left_on), right_on=list(relation.right_on))
    if relation.time is None or main_time is None:
        return JoinIndex(join, related)
    left: Any = make_unbounded_parser([main_time])
    right: Any = make_unbounded_parser([relation.time])
    if relation.time_is_date:
        left, right = _make_date_parsers(relation, related, main, main_time)
    time = JoinTime(left=left, right=right, delay=relation.delay)
    main_times = _check_times(parse_column(left, main), f"time={main_time!r}")
    times = JoinIndex(replace_fields(join, time=time), related).times
    _check_times(times, f"time={relation.time!r} of related table {relation.name!r}")
    # Rows after the last training row must not influence anything that is learned.
    past_times = times[times < np.nanmax(main_times)]
    learned = {
        "whole_days": relation.time_is_date and has_whole_days(past_times),
        "max_staleness": _compute_max_staleness(past_times),
    }
    return JoinIndex(replace_fields(join, time=replace_fields(time, **learned)), related, is_training=True)


def _make_date_parsers(
    relation: Relation, related: Related, main: Table, main_time: str
) -> tuple[ReadDates, ReadDates]:
    """Two zoned times are compared in UTC. A time without a zone, or a bare date, is on the other's local clock."""
    main_order, order = relation.date_orders
    name = str(relation.time)
    _check_date_order(main.get_column(main_time), main_time, main_order)
    left = make_date_parser(main, main_time, main_order, local=True)

    def make_right_parser() -> tuple[ReadDates, bool]:
        _check_date_order(related.data.get_column(name), relation.qualify(name), order)
        parser = make_date_parser(related.data, name, order, local=True)
        return parser, _has_zone(related.data.get_column(name)) and not has_whole_days(
            parse_column(parser, related.data)
        )

    right, is_zoned_timestamp = related.get_cached(("time parser", name, order), make_right_parser)
    if is_zoned_timestamp and _has_zone(main.get_column(main_time)):
        return replace_fields(left, local=False), replace_fields(right, local=False)
    return left, right


def _has_zone(column: Column) -> bool:
    if isinstance(column, NumericColumn):
        return column.zone is not None
    return not np.isnan(parse_dates(column).offsets).all()


def _check_date_order(column: Column, name: str, date_order: str | None) -> None:
    if date_order is None and not isinstance(column, NumericColumn) and parse_dates(column).ambiguous:
        raise DataError(
            f"the times in column {name!r} parse both day first and month first, and a wrong guess would reveal the "
            f"future; declare formats={{{name!r}: 'dmy'}} or 'mdy'"
        )


def _check_times(times: Any, description: str) -> Any:
    if np.isnan(times).all():
        raise DataError(f"{description} holds no value that parses as a date or a number")
    return times


def _compute_max_staleness(times: Any) -> float | None:
    distinct_times = np.unique(times)
    if len(distinct_times) < 2:
        return None
    span, max_interval = np.ptp(distinct_times), np.diff(distinct_times).max()
    return float(max(_MIN_STALENESS_FRACTION * span, min(_MIN_STALENESS_INTERVALS * max_interval, 2 * span)))
