"""Parses text as timestamps in SQL. It mirrors `data.values.dates`, and uses the same patterns.

The result is computed by arithmetic, because an engine's own parser depends on the session's settings.
"""

import re
from math import nan
from typing import NamedTuple

from prepwise.adapters.exports.calendar import compute_remainder, compute_weekday, count_days_since_epoch
from prepwise.adapters.sql.columns import Branch
from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import Sql, build_case
from prepwise.adapters.sql.number_text import parse_clock
from prepwise.adapters.sql.patterns import (
    FIELD_SEPARATOR,
    build_match_branch,
    extract_groups,
    match_pattern,
    parse_digits,
    split_fields,
)
from prepwise.data.values import date_formats
from prepwise.data.values.time_zones import UTC_OFFSET_HOURS
from prepwise.ops.calendar import SECONDS_PER_DAY

_DATE_GROUPS = ("year", "month", "month_or_day", "month_name", "quarter", "day", "week", "weekday")
_LOOKAHEAD = re.compile(r"\(\?=([^()]*)\)")  # RE2 has none
# The forms of the separator in `date_formats`, without lookarounds.
_DATE_THEN_TIME = r"(?P<date>.{5,}?)(?:,? +(?:at |- )?|[t_:-])(?P<time>(?:\d\d?:\d\d|\d\d? ?[ap]\.?m).*)"
_DATE_THEN_HOUR = r"(?P<date>.*\d{4}-\d\d-\d\d)[t ](?P<time>\d\d)"


class ParsedTimestamp(NamedTuple):
    wall_seconds: Sql  # the wall-clock time in seconds since 1970, or NULL
    utc_offset: Sql  # in seconds; NULL if the text has none


def parse_timestamp_text(text: Sql, order: str, first_year: int, compact: bool, dialect: Dialect) -> ParsedTimestamp:
    """Parse the normalized `text`. The parameters are those of `dates.parse_dates`."""
    fields = split_fields(_split_timestamp(dialect.to_lowercase(text), compact, dialect))
    days = _parse_date(next(fields), order, first_year, dialect)
    seconds_of_day, utc_offset = _parse_time(next(fields), dialect)
    return ParsedTimestamp(days * float(SECONDS_PER_DAY) + seconds_of_day, utc_offset)


def _split_timestamp(text: Sql, compact: bool, dialect: Dialect) -> Sql:
    """Return the date and the time of day as joined fields. It mirrors `date_formats.split_timestamp`."""
    text = dialect.replace_regex(text, r"^([0-9]+)\.0+$", r"\1")
    branches: list[Branch] = [(dialect.matches_regex(text, "[0-9]{4}-[0-9]{2}-[0-9]{2}"), text)]
    if not compact:
        branches.append((dialect.matches_regex(text, "[0-9]+|[0-9]{10}.*"), "NULL"))
    is_compact, compact_fields = build_match_branch(
        text,
        date_formats.COMPACT_TIMESTAMP.pattern,
        ("date", "hours", "minutes", "seconds", "zone"),
        dialect,
        rf"\1{FIELD_SEPARATOR}\2:\3:\4\5",
    )
    # Absent minutes and seconds are zero.
    compact_fields = Sql("REPLACE({0}, '::', ':00:')", compact_fields)
    branches += [
        (is_compact, dialect.replace_regex(compact_fields, ":([- +a-z].*)?$", r":00\1")),
        build_match_branch(text, date_formats.TIME_FIRST_TIMESTAMP.pattern, ("date", "time"), dialect),
        build_match_branch(
            text,
            date_formats.CTIME_TIMESTAMP.pattern,
            ("month_and_day", "time", "year"),
            dialect,
            rf"\1 \3{FIELD_SEPARATOR}\2",
        ),
        build_match_branch(text, _DATE_THEN_TIME, ("date", "time"), dialect),
        build_match_branch(text, _DATE_THEN_HOUR, ("date", "time"), dialect),
    ]
    return build_case(branches, text)


def _extract_date_groups(text: Sql, dialect: Dialect) -> dict[str, Sql]:
    """Return the groups of the first date format that matches `text`."""
    branches = []
    for date_format in date_formats.DATE_FORMATS:
        pattern = date_format.pattern
        condition, joined = build_match_branch(text, _LOOKAHEAD.sub("", pattern), _DATE_GROUPS, dialect)
        if lookahead := _LOOKAHEAD.search(pattern):
            lookahead_pattern = f"{pattern[: lookahead.start()]}(?:{lookahead[1]}).*"
            condition = Sql("{0} AND {1}", condition, match_pattern(text, lookahead_pattern, dialect))
        branches.append((condition, joined))
    return dict(zip(_DATE_GROUPS, split_fields(build_case(branches)), strict=False))


def _parse_date(text: Sql, order: str, first_year: int, dialect: Dialect) -> Sql:
    """Return the days since 1970, or NULL if `text` is not a date that exists."""
    groups = _extract_date_groups(text, dialect)
    has_short_year = Sql("LENGTH({0}) = 2", groups["year"])
    year, first_field, week = (parse_digits(groups[name], dialect) for name in ("year", "month_or_day", "week"))
    day = parse_digits(groups["day"], dialect, 1.0)
    named_month = build_case(
        [(f"'{name}'", float(number)) for number, name in enumerate(date_formats.MONTH_ABBREVIATIONS, 1)],
        subject=Sql("SUBSTR({0}, 1, 3)", groups["month_name"]),
    )
    quarter_month = parse_digits(groups["quarter"], dialect) * 3.0 - 2.0
    template = "COALESCE({0}, {1}, {2}, {3}, {4})"
    month = Sql(template, parse_digits(groups["month"], dialect), first_field, named_month, quarter_month, 1.0)

    # An all-numeric date was read as month, day, year.
    is_reordered = Sql("{0} IS NOT NULL", first_field)
    if order == "dmy":
        month, day = build_case([(is_reordered, day)], month), build_case([(is_reordered, month)], day)
    elif order == "ymd":
        is_reordered = Sql("{0} AND {1}", is_reordered, has_short_year)
        pairs = [(month, year), (day, month), (year, day)]
        year, month, day = (build_case([(is_reordered, reordered)], original) for reordered, original in pairs)
    year = build_case([(has_short_year, compute_remainder(year - float(first_year), 100.0) + float(first_year))], year)

    month_start = count_days_since_epoch(year, month)
    days = month_start + day - 1.0
    template = "{0} BETWEEN 1 AND 12 AND {1} >= 1 AND {2} < {3}"
    exists = Sql(template, month, day, days, count_days_since_epoch(year, month + 1.0))

    # The first ISO week contains 4 January, and a week belongs to the year of its Thursday.
    monday = month_start + 3.0 - compute_weekday(month_start + 3.0) + (week - 1.0) * 7.0
    week_exists = Sql("{0} >= 1 AND {1} < {2}", week, monday + 3.0, count_days_since_epoch(year, month + 12.0))
    week_days = build_case([(week_exists, monday + parse_digits(groups["weekday"], dialect, 1.0) - 1.0)], nan)
    return build_case([(Sql("{0} IS NOT NULL", week), week_days), (exists, days)], nan)


def _parse_time(text: Sql, dialect: Dialect) -> tuple[Sql, Sql]:
    """Mirror `date_formats.parse_time`."""
    groups = extract_groups(
        dialect.replace_regex(Sql("NULLIF({0}, '')", text), "^([0-9]+)$", r"\1:00"),
        date_formats.TIME_OF_DAY.pattern,
        ("clock", "zone", "sign", "hours", "minutes"),
        dialect,
    )
    zone_offsets = [(f"'{name}'", 3600 * hours) for name, hours in UTC_OFFSET_HOURS.items()]
    zone_offset = build_case([("''", nan), *zone_offsets], nan, subject=groups["zone"])
    magnitude = parse_digits(groups["hours"], dialect) * 3600.0 + parse_digits(groups["minutes"], dialect, 0.0) * 60.0
    utc_offset = Sql("COALESCE({0}, {1})", magnitude * build_case([("'-'", -1.0)], 1.0, groups["sign"]), zone_offset)
    seconds = parse_clock(groups["clock"], False, dialect)
    template = "{0} <= {1} AND ({2} = '' OR {3} IS NOT NULL)"
    is_valid = Sql(template, seconds, float(SECONDS_PER_DAY), groups["zone"], zone_offset)
    return build_case([(Sql("{0} = ''", text), 0.0), (is_valid, seconds)], nan), utc_offset
