"""Parse clock values such as 1:30:00, and ISO 8601 durations, as seconds."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from prepwise.data.values.units import UNIT_FACTORS

# A prefilter for the strings that `parse_duration` may accept.
DURATION_PATTERN = r"\d:[0-5]\d|^\d\d? ?[ap]\.?m\.?$|^-?pt?\d[\d.,]*[ymwdhs]"

_NUMBER = r"\d+(?:[.,]\d+)?"
CLOCK = re.compile(
    r"(?:(?P<days>-?\d+)(?: days?,? \+?|\.))?(?P<minus>-?)(?P<first>\d+)"
    r"(?::(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?)?(?: ?(?P<meridiem>[ap])\.?m\.?)?"
)
ISO_DURATION = re.compile(rf"(?P<minus>-?)p(?P<date>(?:{_NUMBER}[ymwd])*)(?:t(?P<time>(?:{_NUMBER}[hms])+))?")
_ISO_TERM = re.compile(rf"({_NUMBER})(\w)")
_TWO_FIELD_CLOCK = re.compile(r"-?(\d+):\d\d")
_THREE_FIELD_CLOCK = re.compile(r"-?(\d+):\d\d:[\d.,]+")
_HOURS_PER_DAY = 24


class ClockFormat(NamedTuple):
    minutes_first: bool  # a value with two fields is minutes and seconds
    is_ambiguous: bool  # the choice is uncertain, and affects the scale relative to the values with three fields


def parse_duration(text: str, minutes_first: bool = False) -> float:
    """Parse the lower-case `text` as seconds, or return NaN. With `minutes_first`, 58:40 is minutes and seconds."""
    if iso_match := ISO_DURATION.fullmatch(text):
        return _convert_iso_duration(iso_match)
    match = CLOCK.fullmatch(text)
    if not match or not (match["second"] or match["meridiem"]):
        return float("nan")
    hours, minutes, seconds = (int(match[group] or 0) for group in ("first", "second", "third"))
    if match["meridiem"]:
        if hours > 12 and match["meridiem"] == "a":
            return float("nan")
        hours = hours % 12 + (12 if match["meridiem"] == "p" else 0)
    elif not match["third"] and (match["fraction"] or (minutes_first and not match["days"])):
        hours, minutes, seconds = 0, hours, minutes
    total = 3600 * hours + 60 * minutes + seconds + float((match["fraction"] or "0").replace(",", "."))
    return 86_400 * int(match["days"] or 0) + (-total if match["minus"] else total)


def _convert_iso_duration(match: re.Match[str]) -> float:
    # "m" means months in the date part and minutes in the time part.
    terms = [(amount, "mo" if unit == "m" else unit) for amount, unit in _ISO_TERM.findall(match["date"])]
    terms += _ISO_TERM.findall(match["time"] or "")
    seconds = sum(float(amount.replace(",", ".")) * UNIT_FACTORS["time"][unit] for amount, unit in terms)
    return -seconds if match["minus"] else seconds


def infer_clock_format(strings: Sequence[str]) -> ClockFormat:
    """Infer whether the clock values with two fields start with hours or with minutes."""
    two_field_starts = _extract_first_fields(strings, _TWO_FIELD_CLOCK)
    three_field_hours = _extract_first_fields(strings, _THREE_FIELD_CLOCK)
    if not two_field_starts or not three_field_hours:
        return ClockFormat(_HOURS_PER_DAY < max(two_field_starts, default=0) < 60, is_ambiguous=False)
    # If hours are omitted when they are 0, the explicit hours are positive and the minutes range well beyond them.
    minutes_first = min(three_field_hours) > 0 and max(two_field_starts) > 2 * max(three_field_hours)
    is_certain = minutes_first and max(two_field_starts) > _HOURS_PER_DAY
    return ClockFormat(minutes_first, is_ambiguous=not is_certain)


def _extract_first_fields(strings: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    return [int(match[1]) for match in map(pattern.fullmatch, strings) if match]
