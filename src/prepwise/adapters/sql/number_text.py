"""Parses text as numbers in SQL. It mirrors `data.values.numbers`, and uses the same patterns and unit tables."""

from collections.abc import Mapping
from math import nan

from prepwise.adapters.exports.unicode import get_compatibility_forms
from prepwise.adapters.sql.columns import Branch, InputColumn
from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import Sql, build_case, join_operands, reduce_terms
from prepwise.adapters.sql.patterns import (
    FIELD_SEPARATOR,
    build_match_branch,
    extract_groups,
    match_pattern,
    parse_digits,
    replace_groups,
    split_fields,
)
from prepwise.data.values import amounts, durations, units
from prepwise.data.values.numbers import SUBSTITUTIONS, NumberStyle
from prepwise.ops.calendar import SECONDS_PER_DAY

# The exponent is bounded, because an overflow is an error in PostgreSQL.
NUMBER_LITERAL_PATTERN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-2]?[0-9]{1,2})?"

_MAX_COMPOUND_TERMS = 4  # a replacement can refer to nine groups
_MULTIPLIERS = units.UNIT_FACTORS["multiplier"]
_ISO_UNITS = {"years": "y", "months": "mo", "weeks": "w", "days": "d", "hours": "h", "minutes": "m", "seconds": "s"}
_ISO_TERMS = [rf"(?:(?P<{name}>\d+(?:[.,]\d+)?){unit[0]})?" for name, unit in _ISO_UNITS.items()]
_ORDERED_ISO_DURATION = rf"(?P<minus>-?)p{''.join(_ISO_TERMS[:4])}(?:t{''.join(_ISO_TERMS[4:])})?"


def parse_number_text(column: InputColumn, text: Sql, style: NumberStyle) -> Sql:
    """Convert the normalized `text` of `column` to a double in `style`. As in the pipeline, invalid text gives NULL."""
    dialect = column.dialect
    branches: list[Branch] = [(Sql("LOWER({0}) = 'true'", text), 1.0), (Sql("LOWER({0}) = 'false'", text), 0.0)]
    if not style.decimal_comma and not style.durations:
        is_literal = dialect.matches_regex(text, NUMBER_LITERAL_PATTERN)
        branches.insert(0, (is_literal, Sql("CAST({0} AS {1})", text, dialect.double_type)))
        text = build_case([(is_literal, "NULL")], text)  # the patterns below are slower
    text = _apply_substitutions(text, style, dialect)

    unit_factor = units.get_unit_factor(style.unit, style.family) or 1.0
    lowercase = dialect.to_lowercase(text)
    is_clock = match_pattern(lowercase, f".*(?:{durations.DURATION_PATTERN}).*", dialect)
    if style.family == "time":
        branches.append((is_clock, _parse_duration(column, lowercase, style.minutes_first) / unit_factor))
    else:
        branches.append((is_clock, nan))
    amount = extract_groups(
        text,
        amounts.AMOUNT_PATTERN,
        ("bound", "minus", "currency", "inner_minus", "digits", "exponent", "unit", "end_minus"),
        dialect,
    )
    is_feet_and_inches = match_pattern(text, units.FEET_AND_INCHES_PATTERN, dialect)
    is_amount = Sql("{0} IS NOT NULL AND NOT {1}", amount["digits"], is_feet_and_inches)
    branches.append((is_amount, _convert_amount(amount, style, dialect)))
    if style.family:
        is_compound = match_pattern(text, units.COMPOUND_PATTERN, dialect)
        branches.append((is_compound, _parse_compound(column, text, style.family) / unit_factor))
    return Sql("COALESCE({0}, {1})", build_case(branches, nan), column.check_normalized(text))


def _apply_substitutions(text: Sql, style: NumberStyle, dialect: Dialect) -> Sql:
    for character, form in get_compatibility_forms().items():
        if len(form) > 1 and form == style.unit:  # such as ℃ and ㎏
            text = Sql("REPLACE({0}, {1}, {2})", text, dialect.format_string(character), dialect.format_string(form))
    for pattern, replacement in SUBSTITUTIONS.items():
        if pattern.startswith("^"):
            text = replace_groups(text, pattern, ("1", "2"), dialect, replacement)
        else:
            text = dialect.replace_regex(text, pattern, replacement, every_match=True)
    return text


def _convert_amount(amount: Mapping[str, Sql], style: NumberStyle, dialect: Dialect) -> Sql:
    """Mirror `amounts.parse_amounts`."""
    digits = amount["digits"]
    separators = [(amounts.DECIMAL_POINT_DIGITS, "."), (amounts.DECIMAL_COMMA_DIGITS, ",")]
    literal_branches = []
    for pattern, separator in reversed(separators) if style.decimal_comma else separators:
        stripped = dialect.replace_regex(digits, f"[^0-9{separator}]", "", every_match=True)
        literal_branches.append((match_pattern(digits, pattern, dialect), Sql("REPLACE({0}, ',', '.')", stripped)))
    # A larger exponent overflows or underflows. The pipeline reads the first as missing.
    is_finite = dialect.matches_regex(amount["exponent"], "(?:[eE][-+]?0*[0-2]?[0-9]{1,2})?")
    literal = build_case([(is_finite, Sql("({0} || {1})", build_case(literal_branches), amount["exponent"]))])

    signs = join_operands([amount["minus"], amount["inner_minus"], amount["end_minus"]], " || ", "({})")
    sign = _map_text({"": 1.0} | dict.fromkeys(["-", "−", "–", "()"], -1.0), signs, dialect)
    value = parse_digits(literal, dialect) * sign * _compute_factor(amount["currency"], amount["unit"], style, dialect)
    return value if style.bounds else build_case([(Sql("{0} = ''", amount["bound"]), value)], nan)


def _compute_factor(prefix: Sql, suffix: Sql, style: NumberStyle, dialect: Dialect) -> Sql:
    """Return the factor for the currency `prefix` and the `suffix` of an amount, or NULL if `style` rejects them."""
    multiplier_pattern = f"((?i:{'|'.join(_MULTIPLIERS)}))"
    is_multiplier = Sql(
        "({0} <> '' OR LENGTH({1}) > 3) AND {2} IS NOT NULL", prefix, suffix, _get_factor(suffix, "multiplier", dialect)
    )
    unit_only = Sql(f"('{FIELD_SEPARATOR * 2}' || {{0}})", suffix)
    affixes = build_case(
        [
            (Sql("{0} = ''", suffix), unit_only),
            build_match_branch(suffix, amounts.CURRENCY_SUFFIX.pattern, ("1", "2"), dialect),
            (match_pattern(suffix, f"{multiplier_pattern} (?:old|ago|per|/).*", dialect), unit_only),
            build_match_branch(suffix, f"{multiplier_pattern} (.+)", ("1", "", "2"), dialect),
            (is_multiplier, suffix),
        ],
        unit_only,
    )
    fields = split_fields(affixes)
    multiplier_name, currency_suffix, unit = next(fields), next(fields), next(fields)
    multiplier = build_case(
        [(Sql("{0} = ''", multiplier_name), 1.0)], _get_factor(multiplier_name, "multiplier", dialect)
    )

    branches: list[Branch] = []
    if style.currency:
        currency = Sql("COALESCE(NULLIF({0}, ''), {1})", prefix, currency_suffix)
        branches.append((Sql("{0} NOT IN ('', {1})", currency, dialect.format_string(style.currency)), nan))
    branches.append((Sql("{0} = ''", unit), nan if style.durations else multiplier))
    candidates = []
    if style.family:
        style_factor = units.get_unit_factor(style.unit, style.family) or 1.0
        candidates.append(multiplier * _get_factor(unit, style.family, dialect) / style_factor)
    if style.unit:
        factors = {units.normalize_unit(style.unit): 0.01 if style.unit == "%" else 1.0}
        candidates.append(multiplier * _map_text(factors, _normalize_unit(unit, dialect), dialect))
    else:
        factors = {name: factor for name, factor in amounts.BASIC_FACTORS.items() if name != "%"}
        candidates.append(_map_text(factors, unit, dialect))
    return build_case(branches, join_operands([*candidates, nan], template="COALESCE({})"))


def _map_text(mapping: Mapping[str, float], text: Sql, dialect: Dialect) -> Sql:
    return build_case([(dialect.format_string(key), value) for key, value in mapping.items()], nan, subject=text)


def _normalize_unit(unit: Sql, dialect: Dialect) -> Sql:
    """Mirror `units.normalize_unit`."""
    key = dialect.replace_regex(dialect.to_unicode_lowercase(unit), "[. ]", "", every_match=True)
    return dialect.replace_regex(key, "^(..+)s$", r"\1")


def _get_factor(unit: Sql, family: str, dialect: Dialect) -> Sql:
    """Mirror `units.get_unit_factor`."""
    factors = units.UNIT_FACTORS[family]
    lowercase_factors = {alias.lower(): factor for alias, factor in factors.items()}
    # An alias such as bps loses its last letter like a plural.
    normalized_factors = {units.normalize_unit(alias): factor for alias, factor in lowercase_factors.items()}
    factor = _map_text(normalized_factors | lowercase_factors, _normalize_unit(unit, dialect), dialect)
    case_sensitive = {alias: value for alias, value in factors.items() if value != lowercase_factors[alias.lower()]}
    return Sql("COALESCE({0}, {1})", _map_text(case_sensitive, unit, dialect), factor) if case_sensitive else factor


def _parse_compound(column: InputColumn, text: Sql, family: str) -> Sql:
    """Mirror `units.parse_compound`."""
    dialect = column.dialect
    is_negative = dialect.matches_regex(text, "-.*|.*°.*[SW]")
    unsigned = dialect.replace_regex(dialect.replace_regex(text, "^-", ""), "^(.*°.*)[NSEW]$", r"\1")
    quoted = Sql("TRANSLATE({0}, {1}, {2})", unsigned, dialect.format_string("′’”"), dialect.format_string("''\""))
    quoted = dialect.replace_regex(quoted, "([0-9])$", r'\1"')
    term_patterns = [
        rf"(?:(?P<amount{index}>\d+(?:\.\d+)?) ?(?P<unit{index}>[^\d\s,.]+)\.?,? ?)?"
        for index in range(_MAX_COMPOUND_TERMS)
    ]
    names = [f"{kind}{index}" for index in range(_MAX_COMPOUND_TERMS) for kind in ("amount", "unit")]
    groups = extract_groups(quoted, "".join(term_patterns) + "[NSEW]?", names, dialect)
    terms = []
    for index in range(_MAX_COMPOUND_TERMS):
        amount, unit = groups[f"amount{index}"], groups[f"unit{index}"]
        term = parse_digits(amount, dialect) * _get_factor(unit, family, dialect)
        terms.append(build_case([(Sql("{0} = ''", amount), 0.0)], term))
    error = column.raise_error(f"must have at most {_MAX_COMPOUND_TERMS} units in a value")
    total = reduce_terms(terms, "+") * build_case([(is_negative, -1.0)], 1.0)
    return build_case([(Sql("{0} IS NULL", groups["amount0"]), error)], total)


def _parse_duration(column: InputColumn, text: Sql, minutes_first: bool) -> Sql:
    """Mirror `durations.parse_duration`."""
    dialect = column.dialect
    groups = extract_groups(text, _ORDERED_ISO_DURATION, ("minus", *_ISO_UNITS), dialect)
    terms = [
        parse_digits(Sql("REPLACE({0}, ',', '.')", groups[name]), dialect, 0.0) * units.UNIT_FACTORS["time"][unit]
        for name, unit in _ISO_UNITS.items()
    ]
    iso_seconds = build_case(
        [(Sql("{0} IS NULL", groups["minus"]), column.raise_error("must have ISO durations in their standard order"))],
        reduce_terms(terms, "+") * build_case([(Sql("{0} = '-'", groups["minus"]), -1.0)], 1.0),
    )
    is_iso = match_pattern(text, durations.ISO_DURATION.pattern, dialect)
    return build_case([(is_iso, iso_seconds)], parse_clock(text, minutes_first, dialect))


def parse_clock(text: Sql, minutes_first: bool, dialect: Dialect) -> Sql:
    """Convert a lower-case clock value, such as 1:30:05 or 2 pm, to seconds. Other text gives NULL."""
    names = ("days", "minus", "first", "second", "third", "fraction", "meridiem")
    groups = extract_groups(text, durations.CLOCK.pattern, names, dialect)
    days, first, second, third = (
        parse_digits(groups[name], dialect, 0.0) for name in ("days", "first", "second", "third")
    )
    fraction = parse_digits(Sql("REPLACE({0}, ',', '.')", groups["fraction"]), dialect, 0.0)
    meridiem = groups["meridiem"]
    starts_with_minutes = Sql("{0} <> ''", groups["fraction"])
    if minutes_first:
        starts_with_minutes = Sql("({0} OR {1} = '')", starts_with_minutes, groups["days"])
    hours = build_case(
        [
            (Sql("{0} = 'a' AND {1} > 12", meridiem, first), nan),
            (Sql("{0} = 'a'", meridiem), first - first // 12.0 * 12.0),
            (Sql("{0} = 'p'", meridiem), first - first // 12.0 * 12.0 + 12.0),
            (Sql("{0} <> ''", groups["second"]), first),
        ],
        nan,
    )
    has_two_fields = Sql("{0} = '' AND {1} <> '' AND {2} = ''", meridiem, groups["second"], groups["third"])
    whole_seconds = build_case(
        [(Sql("{0} AND {1}", has_two_fields, starts_with_minutes), first * 60.0 + second)],
        hours * 3600.0 + second * 60.0 + third,
    )
    sign = build_case([(Sql("{0} = '-'", groups["minus"]), -1.0)], 1.0)
    return days * float(SECONDS_PER_DAY) + (whole_seconds + fraction) * sign
