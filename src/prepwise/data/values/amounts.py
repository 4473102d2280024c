"""Parse a single number with its affixes: sign, currency, separators, multiplier and unit."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from prepwise.data.values import units
from prepwise.data.values.column import RARE_FORMAT_FRACTION, Codes, Floats, match_regex, to_numpy_mask, to_string_array

# Explicit ranges: Arrow compiles the pattern on every call, and the Unicode letter class takes milliseconds to compile.
_CURRENCY_SYMBOLS = "$¢-¥֏৳฿៛₠-⃀"
_LETTERS = rf"A-Za-zÀ-\x{{1FFF}}\x{{3040}}-\x{{D7FF}}{_CURRENCY_SYMBOLS}°"
_CURRENCY_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|KRW|RUB|AED|IDR"
_CURRENCY = rf"(?:US|[CARS]|CA|AU|NZ|HK)?[{_CURRENCY_SYMBOLS}]|{_CURRENCY_CODES}|(?:Rs|Rp|Fr|kr)\.?"
_MULTIPLIER = "|".join(units.UNIT_FACTORS["multiplier"])
_UNIT = (
    rf"(?:(?i:sq|square|cu|cubic|fl|deg|degrees|per|{_MULTIPLIER}|°)\.? |/)?"
    rf"[%‰{_LETTERS}][{_LETTERS}/]{{0,11}}[23.]?(?i: old| ago| (?:per|/) [a-z]+)?|['\"]"
)
AMOUNT_PATTERN = (
    rf"^(?P<bound>[<>]=? ?|[≤≥~] ?|)(?P<minus>[-−–(]?)\+?\s?(?P<currency>{_CURRENCY}|)\s?(?P<inner_minus>[-−(]?)"
    r"(?P<digits>\d(?:[\d.,'’ ]*[\d.])?|[.,]\d+)(?P<exponent>[eE][-+]?\d+|)"
    rf"\s?(?P<unit>{_UNIT}|)(?P<end_minus>[-)]?)$"
)
CURRENCY_SUFFIX = re.compile(rf"(?:((?i:{_MULTIPLIER}))\.? ?)?({_CURRENCY})")
_MULTIPLIED_UNIT_SUFFIX = re.compile(rf"((?i:{_MULTIPLIER})) (?!old|ago|per|/)(.+)")
_BOUND_DISTINCT_THRESHOLD = 20  # with no more distinct exact numbers than this, "<10" is a category
_EMPTY_STRING, _TAB, _NAN_LITERAL = to_string_array(["", "\t", "nan"])  # Arrow would convert a str on every call
BASIC_FACTORS = {"%": 0.01, "k": 1e3, "K": 1e3, "M": 1e6, "bn": 1e9}  # accepted in any column without a unit


def _build_digits_pattern(decimal_separator: str, thousands_separator: str) -> str:
    """Return a pattern for digits that are ungrouped, or grouped as 1,234,567 or 12,34,567."""
    group = rf"[{thousands_separator}'’ ]"
    integer_part = rf"\d*|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    return rf"^({integer_part})([{decimal_separator}]\d*)?$"


DECIMAL_POINT_DIGITS = _build_digits_pattern(".", ",")
DECIMAL_COMMA_DIGITS = _build_digits_pattern(",", ".")


class NumberStyle(NamedTuple):
    """The number format of a column. A value parses if its unit is `unit`, another unit of `family`, or absent."""

    decimal_comma: bool = False
    unit: str = ""
    currency: str = ""
    durations: bool = False  # values such as 1:30 parse as seconds, and a number without a unit is invalid
    bounds: bool = False  # a value such as <10 parses as 10
    family: str = ""
    minutes_first: bool = False  # 58:40 is minutes and seconds


class Numbers(NamedTuple):
    """The numbers of a string column, their style, and the ambiguities found while inferring it."""

    values: Floats  # for each dictionary entry; NaN if it does not parse
    style: NumberStyle = NumberStyle()
    unit_count: int = 0  # units or currencies that cannot be converted to each other
    ambiguous: bool = False  # the separator in 1,234 or 1.234 may be a decimal or a thousands separator
    separator_undetermined: bool = False  # some value has such a separator, and no value disambiguates it
    clock_ambiguous: bool = False  # 12:30 may be hours and minutes, or minutes and seconds
    has_bounds: bool = False  # some value such as <10 was parsed as its bound
    affix_kind: str | None = None  # "plain" if every affix is ignored or one of % k M bn, otherwise "converted"


class _Affixes(NamedTuple):
    multiplier: float  # 1 unless the suffix is unambiguously a multiplier
    currency: str
    unit: str
    suffix: str  # all the text after the number


class _UnitSummary(NamedTuple):
    unit: str
    currency: str
    family: str
    unit_count: int  # units or currencies that cannot be converted to each other


def _parse_affixes(currency_prefix: str, suffix: str) -> _Affixes:
    """Split `suffix` into a multiplier, a currency and a unit."""
    if match := CURRENCY_SUFFIX.fullmatch(suffix):
        multiplier = units.get_unit_factor(match[1] or "", "multiplier")
        return _Affixes(multiplier or 1, currency_prefix or match[2], "", suffix)
    if match := _MULTIPLIED_UNIT_SUFFIX.fullmatch(suffix):
        multiplier = units.get_unit_factor(match[1], "multiplier")
        return _Affixes(multiplier or 1, currency_prefix, match[2], suffix)
    # A short suffix such as "m" may also be a unit, unless the value has a currency.
    if currency_prefix or len(suffix) > 3:
        multiplier = units.get_unit_factor(suffix, "multiplier")
        if multiplier:
            return _Affixes(multiplier, currency_prefix, "", suffix)
    return _Affixes(1, currency_prefix, suffix, suffix)


def _encode_affixes(matches: pa.StructArray) -> tuple[list[_Affixes], Codes]:
    """Return the distinct affixes and, for each match, its index among them."""
    encoded = pc.binary_join_element_wise(matches.field("currency"), matches.field("unit"), _TAB).dictionary_encode()
    distinct_affixes = [_parse_affixes(*pair.split("\t")) for pair in encoded.dictionary.to_pylist()]
    return distinct_affixes, encoded.indices.to_numpy()


def _match_decimal_separators(digits: pa.Array) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return masks of the strings that are valid with a decimal point, and with a decimal comma."""
    return match_regex(digits, DECIMAL_POINT_DIGITS), match_regex(digits, DECIMAL_COMMA_DIGITS)


def infer_amount_style(matches: pa.StructArray, counts: Codes, decimal_comma: bool | None) -> Numbers:
    """Infer the style that most rows use. The result has no `values` yet.

    `matches` holds the groups of `AMOUNT_PATTERN` for each dictionary entry, and `counts` the entries' row counts.
    """
    digits = matches.field("digits")
    fits_point, fits_comma = _match_decimal_separators(digits)
    point_row_count = counts[fits_point & ~fits_comma].sum()
    comma_row_count = counts[fits_comma & ~fits_point].sum()
    is_undetermined = not point_row_count and not comma_row_count and bool(match_regex(digits, "[.,]").any())
    # In a column that also has 987, the comma in 1,234 is a thousands separator.
    is_ambiguous = is_undetermined and (bool(match_regex(digits, ",").all()) or can_dots_group_thousands(digits))
    if decimal_comma is None:
        decimal_comma = bool(comma_row_count > point_row_count)

    distinct_affixes, affix_codes = _encode_affixes(matches)
    summary = _summarize_units(distinct_affixes, np.bincount(affix_codes, counts).astype(int).tolist())
    is_exact = to_numpy_mask(pc.equal(matches.field("bound"), _EMPTY_STRING))
    accepts_bounds = bool(is_exact.sum() > _BOUND_DISTINCT_THRESHOLD)
    style = NumberStyle(decimal_comma, summary.unit, summary.currency, bounds=accepts_bounds, family=summary.family)
    return Numbers(
        np.empty(0),
        style,
        unit_count=summary.unit_count,
        ambiguous=is_ambiguous,
        separator_undetermined=is_undetermined,
        has_bounds=accepts_bounds and not is_exact.all(),
        affix_kind=_classify_affixes(distinct_affixes, style) if is_exact.all() else "converted",
    )


def _summarize_units(distinct_affixes: list[_Affixes], row_counts: list[int]) -> _UnitSummary:
    """Choose the column's unit, currency and unit family. Affixes that occur in only a few rows are ignored."""
    unit_counts: Counter[str] = Counter()
    currency_counts: Counter[str] = Counter()
    for affixes, row_count in zip(distinct_affixes, row_counts, strict=True):
        unit_counts[affixes.unit] += row_count
        currency_counts[affixes.currency] += row_count
    rare_threshold = RARE_FORMAT_FRACTION * sum(row_counts)
    unitless_row_count = unit_counts.pop("", 0)
    del currency_counts[""]

    family = units.infer_unit_family(unit_counts) if unit_counts.total() > rare_threshold else ""
    is_physical = family not in units.DIMENSIONLESS_FAMILIES
    # The units of the family convert to each other and form one group. Every other unit is a group by itself.
    group_counts: Counter[str] = Counter()
    for unit, row_count in unit_counts.items():
        group = family if units.get_unit_factor(unit, family) else units.normalize_unit(unit)
        group_counts[group] += row_count
    ranked_units = [unit for unit, _ in unit_counts.most_common() if not family or units.get_unit_factor(unit, family)]
    has_frequent_group = max(group_counts.values(), default=0) > rare_threshold
    main_unit = ranked_units[0] if is_physical and has_frequent_group else ""
    currency = currency_counts.most_common(1)[0][0] if currency_counts.total() > rare_threshold else ""

    group_count = 0
    if main_unit or family:
        # Numbers without a unit are one more group if their scale is unknown: next to 12%, 15 may be 15% or 1500%,
        # and next to grams and kilograms it may be either.
        has_several_scales = is_physical and len({units.get_unit_factor(unit, family) for unit in ranked_units}) > 1
        has_unknown_scale = unitless_row_count > rare_threshold and (main_unit == "%" or has_several_scales)
        group_count = len(group_counts) + has_unknown_scale
    return _UnitSummary(main_unit, currency, family, max(group_count, len(currency_counts)))


def _classify_affixes(distinct_affixes: list[_Affixes], style: NumberStyle) -> str | None:
    """Return the value of `Numbers.affix_kind`, which is None if there are no affixes."""
    if any(_compute_factor(affixes, style) != BASIC_FACTORS.get(affixes.suffix, 1) for affixes in distinct_affixes):
        return "converted"
    if any(affixes.currency or affixes.suffix for affixes in distinct_affixes):
        return "plain"
    return None


def _compute_factor(affixes: _Affixes, style: NumberStyle) -> float:
    """Return the factor that converts a number with `affixes` to `style`, or NaN if they are incompatible."""
    multiplier, currency, unit, _ = affixes
    if currency and style.currency not in ("", currency):
        return np.nan
    if not unit:
        return np.nan if style.durations else multiplier
    if unit_factor := units.get_unit_factor(unit, style.family):
        return multiplier * unit_factor / (units.get_unit_factor(style.unit, style.family) or 1)
    if units.normalize_unit(unit) == units.normalize_unit(style.unit):
        return multiplier * (0.01 if unit == "%" else 1)
    if style.unit or unit == "%":
        return np.nan
    return BASIC_FACTORS.get(unit, np.nan)


def parse_amounts(matches: pa.StructArray, style: NumberStyle) -> Floats:
    """Convert the groups of `AMOUNT_PATTERN` to numbers in the unit of `style`, or NaN where they are invalid."""
    digits = matches.field("digits")
    fits_point, fits_comma = _match_decimal_separators(digits)
    signs = pc.binary_join_element_wise(*map(matches.field, ("minus", "inner_minus", "end_minus")), _EMPTY_STRING)
    is_valid = (fits_comma | fits_point) & match_regex(signs, r"^([-−–]?|\(\))$")
    is_valid &= to_numpy_mask(pc.equal(matches.field("bound"), _EMPTY_STRING)) | style.bounds

    # `style.decimal_comma` decides only for the values that are valid with either separator.
    uses_comma = fits_comma & (style.decimal_comma | ~fits_point)
    comma_as_point = pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", ".")
    literals = pc.replace_substring_regex(pc.if_else(uses_comma, comma_as_point, digits), r"[^\d.]", "")
    literals = pc.binary_join_element_wise(literals, matches.field("exponent"), _EMPTY_STRING)
    magnitudes = pc.if_else(is_valid, literals, _NAN_LITERAL).cast(pa.float64()).to_numpy()

    distinct_affixes, affix_codes = _encode_affixes(matches)
    factors = np.array([_compute_factor(affixes, style) for affixes in distinct_affixes], dtype=float)
    signed_values = np.where(to_numpy_mask(pc.equal(signs, _EMPTY_STRING)), magnitudes, -magnitudes)
    return np.asarray(signed_values * factors[affix_codes])


def can_dots_group_thousands(strings: pa.Array) -> bool:
    """Return whether all `strings` have the form 12.500 or 987, so that the dot may be a thousands separator."""
    is_grouped = match_regex(strings, r"^-?[1-9]\d{0,2}\.\d{3}$")
    return bool(is_grouped.any() and (is_grouped | match_regex(strings, r"^-?\d{1,3}$")).all())
