"""Calendar parts by arithmetic alone, so that they do not depend on an engine's time zone or supported date range."""

from typing import Any

from prepwise.ops.calendar import EPOCH_WEEKDAY, SECONDS_PER_DAY, SECONDS_PER_YEAR, THURSDAY, CalendarPart

_DAYS_BEFORE_EPOCH = 719_468  # from 0000-03-01 to 1970-01-01
_DAYS_FROM_YEAR_1_TO_EPOCH = 719_162
_DAYS_IN_400_YEARS = 146_097
_DAYS_IN_4_YEARS = 1461
_DAYS_IN_5_MONTHS = 153


def compute_remainder(x: Any, divisor: float) -> Any:
    """Compute `x` modulo `divisor`, which is not negative."""
    return x - x // divisor * divisor


def compute_weekday(days: Any) -> Any:
    """Compute the weekday of `days` since 1970, where Monday is 0."""
    return compute_remainder(days + EPOCH_WEEKDAY, 7)


def count_days_since_epoch(year: Any, month: Any) -> Any:
    """Count the days from 1970 to the first day of `month`, which starts at 1 and may exceed 12."""
    months = year * 12 + month - 3
    march_year = months // 12
    leap_days = march_year // 4 - march_year // 100 + march_year // 400
    day_of_year = ((months - march_year * 12) * _DAYS_IN_5_MONTHS + 2) // 5
    return march_year * 365 + leap_days + day_of_year - _DAYS_BEFORE_EPOCH


def compute_calendar_part(seconds: Any, part: CalendarPart) -> Any:
    """Compute `part` of the Unix `seconds`, which may be any expression that supports +, -, *, / and //."""
    if part == "time":
        return seconds / SECONDS_PER_YEAR + 1970
    if part == "hour":
        return compute_remainder(seconds, SECONDS_PER_DAY) / 3600
    days = seconds // SECONDS_PER_DAY
    if part in ("weekday", "weekend"):
        weekday = compute_weekday(days)
        return weekday if part == "weekday" else weekday // 5
    if part == "week":
        thursday = (days + EPOCH_WEEKDAY) // 7 * 7 + (THURSDAY - EPOCH_WEEKDAY)
        return (_compute_day_of_year(thursday) + 6) // 7
    if part == "day_of_year":
        return _compute_day_of_year(days)
    return _compute_date_part(days, part)


def _compute_day_of_year(days: Any) -> Any:
    past_years = _compute_date_part(days, "year") - 1
    leap_days = past_years // 4 - past_years // 100 + past_years // 400
    return days + (_DAYS_FROM_YEAR_1_TO_EPOCH + 1) - past_years * 365 - leap_days


def _compute_date_part(days: Any, part: CalendarPart) -> Any:
    """Compute the "year", "month" or "day" of the `days` since 1970."""
    # A year that starts in March ends with its leap day, and its month lengths repeat every five months.
    days = days + _DAYS_BEFORE_EPOCH
    century = (days * 4 + 3) // _DAYS_IN_400_YEARS
    day_of_century = days - century * _DAYS_IN_400_YEARS // 4
    year_of_century = (day_of_century * 4 + 3) // _DAYS_IN_4_YEARS
    day_of_year = day_of_century - year_of_century * _DAYS_IN_4_YEARS // 4
    months_since_march = (day_of_year * 5 + 2) // _DAYS_IN_5_MONTHS
    if part == "year":
        return century * 100 + year_of_century + months_since_march // 10
    if part == "month":
        return compute_remainder(months_since_march + 2, 12) + 1
    return day_of_year - (months_since_march * _DAYS_IN_5_MONTHS + 2) // 5 + 1
