"""Parse strings as numbers, with decimal commas, thousands separators, currencies, percentages, units and durations."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from prepwise.data.missing_tokens import NUMERIC_MISSING_TOKENS
from prepwise.data.values import units
from prepwise.data.values.amounts import (
    AMOUNT_PATTERN,
    Numbers,
    NumberStyle,
    can_dots_group_thousands,
    infer_amount_style,
    parse_amounts,
)
from prepwise.data.values.column import (
    RARE_FORMAT_FRACTION,
    Codes,
    StringColumn,
    match_regex,
    normalize_strings,
    to_numpy_mask,
    to_string_array,
    try_cast,
)
from prepwise.data.values.durations import DURATION_PATTERN, infer_clock_format, parse_duration

__all__ = [
    "DURATION_STYLE",
    "NUMERIC_MISSING_TOKEN_ARRAY",
    "NumberStyle",
    "Numbers",
    "match_numeric_missing_tokens",
    "parse_numbers",
]

DURATION_STYLE = NumberStyle(unit="s", durations=True, family="time")

_SENTINEL_DATES = "0000-00-00 0001-01-01 9999-12-31 31.12.9999 31/12/9999 12/31/9999".split()
_SENTINEL_TIMESTAMPS = [date + time for date in _SENTINEL_DATES for time in ("", " 00:00:00", " 23:59:59")]
NUMERIC_MISSING_TOKEN_ARRAY = to_string_array([*NUMERIC_MISSING_TOKENS, *_SENTINEL_TIMESTAMPS])

# Substitutions that bring a string into a form that `AMOUNT_PATTERN` accepts.
SUBSTITUTIONS = {
    "  +": " ",
    r"^(.*\d)\+$": r">\1",
    # With fewer than three decimals, E11.9 is more likely a diagnosis code than a longitude.
    r"^([NSEW]) ?(\d+\.\d{3,}°?)$": r"\2\1",
}
_BOOLEAN_LITERALS = to_string_array(["false", "true"])
_STYLE_SAMPLE_SIZE = 200  # strings inspected to infer the style of clock values or compound quantities


def match_numeric_missing_tokens(column: StringColumn) -> NDArray[np.bool_]:
    """Return a mask of the dictionary entries that denote a missing value in a column of numbers or dates."""
    return column.is_missing_token | to_numpy_mask(pc.is_in(column.keys, NUMERIC_MISSING_TOKEN_ARRAY))


def parse_numbers(column: StringColumn, style: NumberStyle | None = None, decimal_comma: bool | None = None) -> Numbers:
    """Parse each dictionary entry as a number in `style`, or by default in the style that most rows use.

    With an explicit `style`, the number for an entry does not depend on the other entries.
    """
    parsed = column.parse_cache.get(style)
    if parsed is None:
        parsed = _parse_dictionary(column, style, style.decimal_comma if style else decimal_comma)
        column.parse_cache[style or parsed.style] = parsed
    return parsed


def _parse_dictionary(column: StringColumn, style: NumberStyle | None, decimal_comma: bool | None) -> Numbers:
    values = pc.index_in(column.keys, _BOOLEAN_LITERALS).to_numpy(zero_copy_only=False).astype(np.float64)
    candidate_indices = np.flatnonzero(match_regex(column.keys, r"^(\S{0,4} *[-−(]?[.,]?\d)"))
    if not len(candidate_indices):
        return Numbers(values, style or NumberStyle(bool(decimal_comma)))
    strings = normalize_strings(column.dictionary.take(candidate_indices))

    # Fast path: Arrow casts the strings if all of them are float literals.
    can_cast = not decimal_comma and not (style and style.durations)
    floats = try_cast(strings, pa.float64()) if can_cast else None
    if floats is not None:
        is_ambiguous = not style and can_dots_group_thousands(strings)
        parsed = Numbers(
            floats.to_numpy(), style or NumberStyle(), ambiguous=is_ambiguous, separator_undetermined=is_ambiguous
        )
    else:
        if match_regex(strings, "|".join(SUBSTITUTIONS)).any():
            for pattern, replacement in SUBSTITUTIONS.items():
                strings = pc.replace_substring_regex(strings, pattern, replacement)
        parsed = _parse_formatted_numbers(strings, column.counts[candidate_indices], style, decimal_comma)
    values[candidate_indices] = parsed.values
    return parsed._replace(values=np.where(np.isinf(values), np.nan, values))


def _parse_formatted_numbers(
    strings: pa.Array, counts: Codes, style: NumberStyle | None, decimal_comma: bool | None
) -> Numbers:
    """Parse each string as a clock value (1:30), a compound quantity (1h 20m) or a single amount ($5)."""
    lowercase = pc.ascii_lower(strings)
    matches = pc.extract_regex(strings, AMOUNT_PATTERN)
    is_clock = match_regex(lowercase, DURATION_PATTERN)
    is_amount = to_numpy_mask(matches.is_valid()) & ~is_clock & ~match_regex(strings, units.FEET_AND_INCHES_PATTERN)
    is_compound = match_regex(strings, units.COMPOUND_PATTERN) & ~is_clock & ~is_amount
    matches = matches.filter(is_amount)

    if style:
        parsed = Numbers(np.empty(0), style)
    else:
        parsed = infer_amount_style(matches, counts[is_amount], decimal_comma)
        # Unless they are rare, clock values and compounds determine the unit family: next to 1h 20m, 45m is minutes.
        rare_threshold = RARE_FORMAT_FRACTION * counts.sum()
        if counts[is_clock].sum() > rare_threshold:
            parsed = _apply_clock_style(parsed, lowercase.filter(is_clock))
            if parsed.style.durations and counts[match_regex(strings, r"^[\d.]+$")].sum() > rare_threshold:
                parsed = parsed._replace(clock_ambiguous=True)
        elif counts[is_compound].sum() > rare_threshold:
            parsed = _apply_compound_style(parsed, strings.filter(is_compound))
        style = parsed.style

    values = np.full(len(strings), np.nan)
    unit_factor = units.get_unit_factor(style.unit, style.family) or 1
    if is_amount.any():
        values[is_amount] = parse_amounts(matches, style)
    if style.family:
        totals = [units.parse_compound(text, style.family) for text in strings.filter(is_compound).to_pylist()]
        values[is_compound] = np.divide(totals, unit_factor)
    if style.family == "time":
        seconds = [parse_duration(text, style.minutes_first) for text in lowercase.filter(is_clock).to_pylist()]
        values[is_clock] = np.divide(seconds, unit_factor)
    return parsed._replace(values=values)


def _apply_clock_style(parsed: Numbers, clock_strings: pa.Array) -> Numbers:
    """Switch `parsed` to the duration style, unless none of the first `clock_strings` is a valid duration."""
    if np.isnan([parse_duration(text) for text in clock_strings[:_STYLE_SAMPLE_SIZE].to_pylist()]).all():
        return parsed
    minutes_first, is_ambiguous = infer_clock_format(clock_strings.to_pylist())
    style = DURATION_STYLE._replace(decimal_comma=parsed.style.decimal_comma, minutes_first=minutes_first)
    affix_kind = "converted" if minutes_first else None
    return Numbers(parsed.values, style, clock_ambiguous=is_ambiguous, affix_kind=affix_kind)


def _apply_compound_style(parsed: Numbers, compound_strings: pa.Array) -> Numbers:
    """Switch `parsed` to the unit family of `compound_strings`, if they have one."""
    sample = compound_strings[:_STYLE_SAMPLE_SIZE].to_pylist()
    unit_counts = Counter(unit for text in sample for _, unit in units.split_compound(text).terms)
    family = units.infer_unit_family(unit_counts)
    if not family or family in units.DIMENSIONLESS_FAMILIES:
        return parsed
    first_unit = next(unit for unit in unit_counts if units.get_unit_factor(unit, family))
    style = DURATION_STYLE if family == "time" else NumberStyle(unit=first_unit, family=family)
    style = style._replace(decimal_comma=parsed.style.decimal_comma)
    return Numbers(parsed.values, style, affix_kind=None if style.durations else "converted")
