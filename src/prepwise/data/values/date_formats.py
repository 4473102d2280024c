"""The supported formats of dates and times of day. All input strings are lower case."""

import datetime
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepwise.data.arrow_strings import unpack_string_buffers
from prepwise.data.values.column import Codes
from prepwise.data.values.durations import parse_duration
from prepwise.data.values.time_zones import UTC_OFFSET_HOURS

_MONTH_NAMES = "january february march april may june july august september october november december".split()
MONTH_ABBREVIATIONS = [name[:3] for name in _MONTH_NAMES]

_MONTH = rf"(?P<month_name>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTH_NAMES)}|sept)\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"'?(?P<year>\d\d(?:\d\d)?)"
_FULL_YEAR = r"(?P<year>\d{4})"
_RECENT_YEAR = r"(?P<year>(?:19|20|21)\d\d)"
DATE_FORMATS = [
    re.compile(pattern)
    for pattern in (
        rf"{_FULL_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)\.?",
        rf"{_WEEKDAY}(?P<month_or_day>\d\d?)[-/](?P<day>\d\d?)[-/]{_YEAR}",
        # The lookahead excludes 1.2.10, which is more likely a version number than a date.
        rf"{_WEEKDAY}(?=\d\d\.\d\d\.|.*\d{{4}})(?P<month_or_day>\d\d?)\. ?(?P<day>\d\d?)\. ?{_YEAR}\.?",
        rf"{_WEEKDAY}{_DAY}\.?(?:[- /]| of )?{_MONTH}[- /,]*{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[- /]+{_DAY}[-/, ]+{_YEAR}",
        rf"{_MONTH}[- /,]*{_YEAR}",
        rf"{_FULL_YEAR}[- /]?{_MONTH}(?:[- /]?{_DAY})?",
        rf"{_FULL_YEAR}(?:-|/|m)(?P<month>\d\d)",
        rf"(?P<month>\d\d?)[-/]{_RECENT_YEAR}",
        rf"{_FULL_YEAR}[年년] ?(?P<month>\d\d?)[月월](?: ?(?P<day>\d\d?)[日일])?",
        rf"{_FULL_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[- ]{_YEAR}",
        rf"{_FULL_YEAR}-?w(?P<week>\d\d)(?:-?(?P<weekday>[1-7]))?",
        rf"{_FULL_YEAR}(?P<month>\d\d)(?P<day>\d\d)?",
    )
]
COMPACT_TIMESTAMP = re.compile(
    r"(?P<date>\d{8})(?P<separator>[t _-]?)(?P<hours>\d\d)(?P<minutes>\d\d)?(?P<seconds>\d\d(?:\.\d+)?)?"
    r"(?P<zone> ?[-+a-z].*)?"
)
_DATE_TIME_SEPARATOR = re.compile(
    r"(?:,? +(?:at |- )?|[t_:-])(?=\d\d?:\d\d|\d\d? ?[ap]\.?m)|(?<=\d{4}-\d\d-\d\d)[t ](?=\d\d$)"
)
CTIME_TIMESTAMP = re.compile(r"(?P<month_and_day>[a-z].* \d\d?) (?P<time>\d\d?:\d\d.*) (?P<year>\d{4})")
TIME_FIRST_TIMESTAMP = re.compile(r"(?P<time>\d\d?:[\d:]+(?: ?[ap]m)?),? (?P<date>.*\d{4}.*)")
TIME_OF_DAY = re.compile(
    r"(?P<clock>[\d:.,]+(?: ?[ap]\.?m\.?)?) ?(?P<zone>[a-z]*) ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: ?(?:[a-z]+|\[.*\]|\(.*\)))?)?"
)
_NAN = float("nan")
_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_MIN_VECTORIZED_COUNT = 100  # strings that must share a template to be split with Arrow


class DateFields(NamedTuple):
    """The fields of one date, before the day/month order and the century are resolved."""

    year: int = 0
    month: int = 0  # 0 if the string is not a date
    day: int = 0
    has_short_year: bool = False  # the century is omitted
    needs_order: bool = False  # all fields are numeric, and were assigned as month, day, year


class SplitTimestamps(NamedTuple):
    """The date and time parts of strings. The concatenated chunks correspond to the strings at `indices`."""

    indices: Codes
    date_chunks: list[pa.Array]
    time_chunks: list[pa.Array]


def split_timestamp(text: str, compact: bool) -> tuple[str, str]:
    """Split `text` into its date and its time of day. Digits alone, such as 20240131, are a date only if `compact`."""
    if text[:8].isdecimal():
        match = COMPACT_TIMESTAMP.fullmatch(text)
        if match and (compact or match["separator"]):
            clock = f"{match['hours']}:{match['minutes'] or '00'}:{match['seconds'] or '00'}"
            return match["date"], clock + (match["zone"] or "")
    if text.isdecimal() and not compact:
        return "", ""
    if ":" in text[:3] and (match := TIME_FIRST_TIMESTAMP.fullmatch(text)):
        return match["date"], match["time"]
    if text[:1].isalpha() and (match := CTIME_TIMESTAMP.fullmatch(text)):
        return f"{match['month_and_day']} {match['year']}", match["time"]
    if separator := _DATE_TIME_SEPARATOR.search(text, 5):
        return text[: separator.start()], text[separator.end() :]
    return text, ""


def split_timestamps(strings: pa.Array, compact: bool) -> SplitTimestamps:
    """Apply `split_timestamp` to all `strings`.

    Strings that differ only in their digits have the same template and split at the same offsets. A frequent template
    is therefore split once, and its strings are sliced with Arrow.
    """
    templates = _replace_digits_with_zeros(strings).dictionary_encode()
    template_codes = templates.indices.to_numpy()
    index_chunks, date_chunks, time_chunks = [], [], []
    is_remaining = np.ones(len(strings), bool)
    for template_code in np.flatnonzero(np.bincount(template_codes) >= _MIN_VECTORIZED_COUNT).tolist():
        template = templates.dictionary[template_code].as_py()
        date, time = split_timestamp(template, compact)
        if template.startswith(date) and template.endswith(time) and len(date + time) <= len(template):
            indices = np.flatnonzero(template_codes == template_code)
            group = strings.take(indices)
            is_remaining[indices] = False
            index_chunks.append(indices)
            date_chunks.append(pc.utf8_slice_codeunits(group, 0, len(date)))
            time_chunks.append(pc.utf8_slice_codeunits(group, len(template) - len(time), len(template)))
    pairs = [split_timestamp(text, compact) for text in strings.filter(is_remaining).to_pylist()]
    index_chunks.append(np.flatnonzero(is_remaining))
    date_chunks.append(pa.array([date for date, _ in pairs], strings.type))
    time_chunks.append(pa.array([time for _, time in pairs], strings.type))
    return SplitTimestamps(np.concatenate(index_chunks), date_chunks, time_chunks)


def _replace_digits_with_zeros(strings: pa.Array) -> pa.Array:
    offsets, data = unpack_string_buffers(strings)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data.tobytes().translate(_DIGITS_TO_ZEROS))]
    return pa.Array.from_buffers(pa.large_string(), len(strings), buffers, null_count=0)


def parse_date_fields(text: str) -> DateFields:
    """Parse `text` with the first date format that matches. The result has month 0 if none does."""
    for date_format in DATE_FORMATS:
        if match := date_format.fullmatch(text):
            return _convert_date_groups(match.groupdict())
    return DateFields()


def _convert_date_groups(groups: dict[str, str]) -> DateFields:
    year = int(groups["year"])
    if week := groups.get("week"):
        try:
            date = datetime.date.fromisocalendar(year, int(week), int(groups["weekday"] or 1))
        except ValueError:
            return DateFields()
        return DateFields(date.year, date.month, date.day)
    if month_name := groups.get("month_name"):
        month = MONTH_ABBREVIATIONS.index(month_name[:3]) + 1
    elif quarter := groups.get("quarter"):
        month = 3 * int(quarter) - 2
    else:
        month = int(groups.get("month") or groups.get("month_or_day") or 0)
    day = int(groups.get("day") or 1)
    return DateFields(year, month, day, has_short_year=len(groups["year"]) == 2, needs_order="month_or_day" in groups)


def parse_time(text: str) -> tuple[float, float]:
    """Return the seconds since midnight (NaN if invalid) and the UTC offset in seconds (NaN if absent)."""
    if not text:
        return 0.0, _NAN
    match = TIME_OF_DAY.fullmatch(f"{text}:00" if text.isdecimal() else text)
    if not match or (match["zone"] and match["zone"] not in UTC_OFFSET_HOURS):
        return _NAN, _NAN
    utc_offset = _NAN
    if match["sign"]:
        sign = -1 if match["sign"] == "-" else 1
        utc_offset = sign * (3600 * int(match["hours"]) + 60 * int(match["minutes"] or 0))
    elif match["zone"]:
        utc_offset = 3600 * UTC_OFFSET_HOURS[match["zone"]]
    seconds = parse_duration(match["clock"])
    return (seconds if seconds <= 86_400 else _NAN), utc_offset
