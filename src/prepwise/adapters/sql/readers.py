"""Translates the operations that read numbers and dates to SQL.

Each reader lists the column types that it can read as the pipeline would. Any other type aborts the query, because
treating its values as missing would silently produce a wrong feature.
"""

from collections.abc import Callable, Sequence
from math import nan
from typing import Any

from prepwise.adapters.exports.reader_constants import (
    MAX_TIMESTAMP,
    MIN_TIMESTAMP,
    compute_number_constants,
    compute_utc_offset,
    convert_epoch_count,
    parse_sentinel_timestamps,
    to_dense_reader,
)
from prepwise.adapters.sql.categories import translate_categories
from prepwise.adapters.sql.columns import NUMBER_KINDS, Branch, InputColumn, mask_missing
from prepwise.adapters.sql.date_text import ParsedTimestamp, parse_timestamp_text
from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import Sql, build_case
from prepwise.adapters.sql.number_text import NUMBER_LITERAL_PATTERN, parse_number_text
from prepwise.adapters.sql.operations import MIN_TIMESTAMP_MAGNITUDE, UNDERFLOW_LIMIT, Expressions, build_clip
from prepwise.data.values.column import parse_numeric_sentinels
from prepwise.data.values.numbers import NumberStyle
from prepwise.data.values.units import get_unit_factor
from prepwise.ops.categories import ReadCategories
from prepwise.ops.readers import ReadDates, ReadNumbers, ReadSparse

_NO_DIGIT_PATTERN = "[^0-9０-９]*"
_MAX_COMPACT_TIMESTAMP = 1e15  # 20240131093000 has 14 digits
_MIN_DISTINGUISHABLE_TICKS = 1e6  # from this resolution on, a count of seconds is not a plausible count of ticks


def _translate_numbers(operation: ReadNumbers | ReadSparse, dialect: Dialect) -> Expressions:
    reader = to_dense_reader(operation)
    outputs = []
    for index, (name, constants) in enumerate(zip(reader.columns, compute_number_constants(reader), strict=True)):
        column = InputColumn(name, dialect)
        if index in reader.origins:
            x = _read_long_integer(column, reader.origins[index])
        else:
            x = _read_number(column, reader, index)
        x = mask_missing(x, constants.sentinels, dialect)
        if constants.unit != 1:
            x = dialect.flush_to_zero(x, UNDERFLOW_LIMIT * constants.unit) / constants.unit
        outputs.append(build_clip(x, constants.low, constants.high))
    return outputs


def _read_long_integer(column: InputColumn, origin: int) -> Sql:
    """Subtract `origin` as a decimal, because the integers exceed the precision of a double."""
    dialect = column.dialect
    is_integer = dialect.matches_regex(column.to_text(), r" *-?[0-9]{1,30}(?:\.0*)? *")
    template = "CAST(CAST(TRIM({0}) AS DECIMAL(31, 0)) - ({1}) AS {2})"
    branches: list[Branch] = [
        (
            Sql("{0} AND {1}", column.has_type("exact_number", "text"), is_integer),
            Sql(template, column.to_text(), str(origin), dialect.double_type),
        ),
        (dialect.matches_regex(column.to_text(), _NO_DIGIT_PATTERN), nan),
    ]
    return build_case(branches, column.raise_error("must contain integers of an exact type"))


def _read_number(column: InputColumn, reader: ReadNumbers, index: int) -> Sql:
    style = reader.styles.get(index, NumberStyle(decimal_comma=True) if reader.decimal_comma else None)
    dialect, branches = column.dialect, column.list_precision_branches()
    is_duration = style is not None and style.family == "time"
    if style is not None and is_duration:
        branches += _list_duration_branches(column, reader, index, style)
    if style is not None and style.decimal_comma and dialect.comma_dropping_type:
        drops_comma = dialect.matches_regex(dialect.get_type_name(column.reference), dialect.comma_dropping_type)
        branches.append((drops_comma, column.raise_error("had a decimal comma in training, so it must be text")))
    if index in reader.dotted:
        branches.append(_build_thousands_separator_branch(column, float(reader.low[index])))
    number = dialect.to_double(column.reference, may_be_temporal=is_duration)
    branches.append((column.has_type(*NUMBER_KINDS, "boolean"), number))
    if style is None:
        branches.append((column.has_type("text"), _parse_number_literal(column)))
    else:
        text = column.mask_sentinels(column.normalized_text, reader.missing)
        branches.append((column.has_type("text"), parse_number_text(column, text, style)))
    return build_case(branches, column.raise_error("must contain numbers"))


def _parse_number_literal(column: InputColumn) -> Sql:
    """Parse text in a column that was numeric in training. An engine reads a column with NA in it as text.

    This is much shorter than `parse_number_text`, which would slow the planning of a wide table.
    """
    dialect = column.dialect
    stripped = Sql("TRIM({0})", column.to_text())
    word = build_case([("'true'", 1.0), ("'false'", 0.0)], nan, subject=Sql("LOWER(TRIM({0}))", column.to_text()))
    branches: list[Branch] = [
        (
            dialect.matches_regex(column.to_text(), f" *{NUMBER_LITERAL_PATTERN} *"),
            Sql("CAST({0} AS {1})", stripped, dialect.double_type),
        ),
        (dialect.matches_regex(column.to_text(), _NO_DIGIT_PATTERN), word),
    ]
    return build_case(branches, column.raise_error("must contain plain numbers"))


def _build_thousands_separator_branch(column: InputColumn, training_minimum: float) -> Branch:
    """Return the CASE branch that aborts the query if the engine seems to have read 850.000 as 850."""
    dialect = column.dialect
    has_three_decimals = dialect.matches_regex(column.to_text(), r"-?[0-9]{1,3}\.[0-9]{2}[1-9]")
    is_small = Sql(
        "ABS({0}) BETWEEN 1 AND {1}", dialect.to_double(column.reference), min(999.999, training_minimum / 2)
    )
    is_misread = Sql("({0} OR {1})", has_three_decimals, is_small)
    condition = build_case([(column.has_type(*NUMBER_KINDS), is_misread)], "FALSE")
    return condition, column.raise_error("had '.' as the thousands separator in training, so it must be text")


def _list_duration_branches(column: InputColumn, reader: ReadNumbers, index: int, style: NumberStyle) -> list[Branch]:
    """Return the CASE branches for the types that hold a duration or a time of day."""
    dialect = column.dialect
    if style.minutes_first:
        error = column.raise_error("had minutes before the colon in training, so it must be text or seconds")
        return [(column.has_type("time", "interval"), error)]
    seconds_per_unit = get_unit_factor(style.unit, "time") or 1.0
    branches: list[Branch] = [
        (column.has_type("time"), dialect.to_time_seconds(column.reference) / seconds_per_unit),
        (column.has_type("interval"), column.to_interval_seconds() / seconds_per_unit),
    ]
    ticks_per_second = reader.ticks.get(index, 1.0)
    if ticks_per_second != 1:
        seconds = dialect.to_double(column.reference, may_be_temporal=True) / ticks_per_second
        max_seconds = max(-reader.low[index], reader.high[index])
        if ticks_per_second >= _MIN_DISTINGUISHABLE_TICKS and max_seconds < ticks_per_second:
            # As ticks, such a value would be below a millionth of the training range, and below a second.
            magnitude = Sql("ABS({0})", dialect.to_double(column.reference, may_be_temporal=True))
            error = column.raise_error(f"must count {ticks_per_second:.0f} ticks per second, or be a double of seconds")
            is_implausible = Sql("{0} BETWEEN 1 AND {1}", magnitude, float(max_seconds))
            seconds = build_case([(is_implausible, error)], seconds)
        branches.append((column.has_type("big_integer"), seconds))
    return branches


def _translate_dates(reader: ReadDates, dialect: Dialect) -> Expressions:
    outputs = []
    for index, name in enumerate(reader.columns):
        column = InputColumn(name, dialect)
        timestamp = _read_timestamp(column, reader, index)
        outputs.append(_convert_time_zone(timestamp, reader, index, dialect))
    return outputs


def _read_timestamp(column: InputColumn, reader: ReadDates, index: int) -> ParsedTimestamp:
    dialect, epoch = column.dialect, reader.epochs.get(index)
    text = column.normalized_text
    if not epoch:
        text = Sql("COALESCE({0}, {1})", text, _format_compact_timestamp(column))
    text = column.mask_sentinels(text, reader.missing)
    parsed = parse_timestamp_text(text, reader.orders[index] or "mdy", reader.first_years[index], not epoch, dialect)
    parsed_seconds = Sql("COALESCE({0}, {1})", parsed.wall_seconds, column.check_normalized(text))
    if epoch:
        parsed_seconds = Sql(
            "COALESCE({0}, {1})", _read_epoch_count(column, text, epoch, reader.missing), parsed_seconds
        )

    branches = column.list_precision_branches() if epoch else []
    # Every engine guesses the meaning of a time zone abbreviation: to Spark, BST is Bangladesh's time.
    if index in reader.ambiguous and (dialect.guesses_date_format or index not in reader.naive):
        error = column.raise_error("had ambiguous dates in training, which an engine may misread, so it must be text")
        branches.append((column.has_type("timestamp", "zoned_timestamp"), error))
    sentinels = parse_sentinel_timestamps(reader)
    typed_seconds = build_case(
        [
            *branches,
            (column.has_type("timestamp"), dialect.to_wall_seconds(column.reference)),
            (column.has_type("zoned_timestamp"), _read_zoned_timestamp(column, reader, index)),
            (column.has_type("text", "exact_number", "float"), nan),
        ],
        column.raise_error("must contain dates"),
    )
    seconds = Sql("COALESCE({0}, {1})", mask_missing(typed_seconds, sentinels, dialect), parsed_seconds)
    seconds = Sql("CASE WHEN {0} >= {1} AND {0} < {2} THEN {0} END", seconds, MIN_TIMESTAMP, MAX_TIMESTAMP)
    return ParsedTimestamp(seconds, build_case([(column.has_type("zoned_timestamp"), 0.0)], parsed.utc_offset))


def _format_compact_timestamp(column: InputColumn) -> Sql:
    """Return the digits of a number such as 20240131, or NULL. An engine may print a double as 2.0240131E7."""
    dialect = column.dialect

    def to_double() -> Sql:
        return dialect.to_double(column.reference, may_be_temporal=True)

    digits = dialect.to_binary_text(Sql("CAST({0} AS BIGINT)", to_double()))
    is_compact = Sql("ABS({0}) < {1}", to_double(), _MAX_COMPACT_TIMESTAMP)
    is_integer = Sql("{0} = FLOOR({1})", to_double(), to_double())
    formatted = build_case([(is_compact, build_case([(is_integer, digits)]))])
    return build_case([(column.has_type("exact_number", "float"), formatted)])


def _read_zoned_timestamp(column: InputColumn, reader: ReadDates, index: int) -> Sql:
    dialect = column.dialect
    if reader.local and index in reader.zones and reader.zones[index] is None:
        # The type does not store the original offset.
        return column.raise_error("had several time zones in training, so it must be text with a UTC offset")
    if index not in reader.naive:
        return dialect.to_utc_seconds(column.reference)
    if dialect.adds_session_time_zone:
        return dialect.to_wall_seconds(column.reference)
    return column.to_naive_seconds()


def _read_epoch_count(column: InputColumn, text: Sql, epoch: str, sentinels: Sequence[Any]) -> Sql:
    dialect = column.dialect
    number = dialect.to_double(column.reference, may_be_temporal=True)
    count = build_case(
        [(column.has_type("exact_number", "float"), number)], parse_number_text(column, text, NumberStyle())
    )
    count = build_clip(mask_missing(count, parse_numeric_sentinels(sentinels), dialect), 0.0)
    seconds, low, high = convert_epoch_count(dialect.flush_to_zero(count, MIN_TIMESTAMP_MAGNITUDE), epoch)
    return Sql("CASE WHEN {0} > {1} AND {0} < {2} THEN {0} END", seconds, low, high)


def _convert_time_zone(timestamp: ParsedTimestamp, reader: ReadDates, index: int, dialect: Dialect) -> Sql:
    """Return the Unix seconds of `timestamp` or, for a local `reader`, its wall-clock time in the column's zone."""

    def evaluate_step_function(edges: Any, values: Any, x: Sql) -> Sql:
        return dialect.get_element(values, dialect.count_edges_below(edges, x))

    wall_seconds, utc_offset = timestamp
    zone = reader.zones.get(index)
    if zone is None:
        keeps_wall_clock = reader.local and index in reader.zones
        return wall_seconds if keeps_wall_clock else wall_seconds - Sql("COALESCE({0}, {1})", utc_offset, 0.0)
    if reader.local:
        utc_seconds = wall_seconds - utc_offset
        local_seconds = utc_seconds + compute_utc_offset(zone, utc_seconds, evaluate_step_function)
        return Sql("COALESCE({0}, {1})", local_seconds, wall_seconds)
    zone_offset = compute_utc_offset(zone, wall_seconds - zone.offsets[-1], evaluate_step_function)
    return wall_seconds - Sql("COALESCE({0}, {1})", utc_offset, zone_offset)


READER_TRANSLATORS: dict[type, Callable[[Any, Dialect], Expressions]] = {
    ReadNumbers: _translate_numbers,
    ReadSparse: _translate_numbers,
    ReadCategories: translate_categories,
    ReadDates: _translate_dates,
}
