"""Translates the operation that reads categories to SQL.

An engine may give a column of categories a type that discards their spelling: `t` becomes TRUE, 1.10 becomes 1.1 and
09:30 becomes a TIME. Such a column is matched by value, and a value that several categories share aborts the query.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import isfinite, nan

import numpy as np

from prepwise.adapters.exports.reader_constants import INTEGER_PATTERN, CategoryTables, build_category_tables
from prepwise.adapters.exports.unicode import build_unnormalized_pattern, fold_text
from prepwise.adapters.sql.columns import NUMBER_KINDS, Branch, InputColumn
from prepwise.adapters.sql.dialect import Dialect, TypeKind
from prepwise.adapters.sql.expressions import Sql, build_case, join_operands
from prepwise.adapters.sql.number_text import NUMBER_LITERAL_PATTERN
from prepwise.adapters.sql.operations import Expressions
from prepwise.data.missing_tokens import READER_MISSING_TOKENS
from prepwise.data.values.column import StringColumn, to_string_array
from prepwise.data.values.date_style import has_other_interpretation
from prepwise.data.values.dates import parse_dates
from prepwise.data.values.numbers import DURATION_STYLE, parse_numbers
from prepwise.ops.base import FIRST_CATEGORY_CODE, MISSING_CODE, UNSEEN_CODE
from prepwise.ops.categories import ReadCategories

_AMBIGUOUS_CODE = -1
_MAX_EXACT_INTEGER = 2.0**53
# The words that an engine accepts for a boolean.
_BOOLEAN_VALUES = dict.fromkeys("t true y yes on 1".split(), 1.0) | dict.fromkeys("f false n no off 0".split(), 0.0)
_FORMATTED_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d*[1-9])?(e[-+]\d+)?")  # the key of a numeric value
_LONG_INTEGER = re.compile(r"-?\d{16,}")
_DECORATED_NUMBER = re.compile(r"-?\$?[\d,]*\.?\d+[df]?")  # PostgreSQL reads $1,200 as money, and Spark 7d as a double


def translate_categories(reader: ReadCategories, dialect: Dialect) -> Expressions:
    """Return the category code of each column of `reader`."""
    return [_encode_category(InputColumn(name, dialect), reader, index) for index, name in enumerate(reader.columns)]


def _encode_category(column: InputColumn, reader: ReadCategories, index: int) -> Sql:
    keys = reader.keys[index]
    tables = build_category_tables(reader, index)
    typed_branches = [*_list_boolean_branches(column, keys), *_list_temporal_branches(column, keys)]
    typed_code = build_case(
        [
            *column.list_precision_branches(),
            *typed_branches,
            (column.has_type(*NUMBER_KINDS), _lookup_reformatted_number(column, keys, tables)),
            (column.has_type("text", "boolean"), nan),
        ],
        column.raise_error("must be text, or of a type that fits its categories"),
    )
    if typed_branches or tables.numeric or any(map(_parse_number_key, keys)):
        error = column.raise_error("must be text, because several of its categories have the same value in this type")
        typed_code = build_case([(_AMBIGUOUS_CODE, error)], typed_code, subject=typed_code)
    text_codes = _list_text_lookups(column, keys, reader.spellings.get(index, ()), tables)
    return join_operands([typed_code, *text_codes, UNSEEN_CODE], template="COALESCE({})")


def _list_text_lookups(
    column: InputColumn, keys: list[str], spellings: Sequence[str], tables: CategoryTables
) -> list[Sql]:
    """Return the lookups of the column's text, in order of precedence. Each gives a code or NULL."""
    dialect = column.dialect
    text = column.to_stripped_text()
    lookups = [dialect.lookup_text(tables.exact, text)] if tables.exact else []

    # Fold the letters of the categories, and the compatibility characters of the training data.
    letters = sorted({*"".join(keys).upper(), *"".join(spellings)})
    foldings = {letter: fold_text(letter) for letter in letters if not letter.isascii()}
    foldings = {letter: folded for letter, folded in foldings.items() if len(folded) == 1 and folded != letter}
    lowercase = dialect.to_lowercase(dialect.translate_characters(text, foldings))
    if any(map(_LONG_INTEGER.fullmatch, keys)):  # a decimal has trailing zeros, and a double cannot hold its value
        lowercase = dialect.replace_regex(lowercase, r"^(-?[0-9]+)\.0+$", r"\1")
    translation = str.maketrans(foldings)
    codes = {key.translate(translation): code for key, code in tables.lowercase.items()} | tables.lowercase
    # A file reader converts such a column to numbers, but an engine leaves it as text if it has NA in it.
    was_numeric = all(map(_FORMATTED_NUMBER.fullmatch, keys))
    if was_numeric:
        codes = dict.fromkeys(READER_MISSING_TOKENS, MISSING_CODE) | codes
    lookups.append(dialect.lookup_text(codes, Sql("COALESCE({0}, '')", lowercase)))

    if tables.numeric:
        # Compare by value, because the text of a number depends on the engine: 1.50, 2.0 or 1.0E7.
        is_number = dialect.matches_regex(lowercase, NUMBER_LITERAL_PATTERN if was_numeric else INTEGER_PATTERN)
        value = build_case([(is_number, Sql("CAST({0} AS {1})", lowercase, dialect.double_type))], _read_number(column))
        lookups.append(_lookup_value(tables.numeric, value, dialect))
    is_infinite = dialect.matches_regex(lowercase, "-?inf(inity)?")
    is_unnormalized = dialect.matches_regex(lowercase, build_unnormalized_pattern(keys))
    branches: list[Branch] = [
        (Sql("{0} AND {1}", column.has_type(*NUMBER_KINDS), is_infinite), MISSING_CODE),
        (is_unnormalized, column.raise_error("must be in Unicode's normal form NFKC")),
    ]
    return [*lookups, build_case(branches, nan)]


def _read_number(column: InputColumn) -> Sql:
    """Return the value of a numeric column, or NULL. A float32 gives its shortest decimal, as in the pipeline."""
    dialect = column.dialect
    money = dialect.to_double(column.reference, may_be_temporal=True)
    decimal = Sql("CAST({0} AS {1})", column.to_text(), dialect.double_type)
    return build_case([(column.has_type("money"), money), (column.has_type(*NUMBER_KINDS), decimal)])


def _lookup_value(codes: dict[float, int], value: Sql, dialect: Dialect) -> Sql:
    """Return the entry of `codes` for `value`, or NULL."""
    values = sorted(codes)
    return dialect.get_element([codes[key] for key in values], dialect.find_key_index(values, value))


def _index_by_value(values: Iterable[float | None]) -> dict[float, int]:
    """Return the code of each finite value, given one value per category."""
    codes: dict[float, int] = {}
    for code, value in enumerate(values, FIRST_CATEGORY_CODE):
        if value is not None and isfinite(value):
            codes[value] = _AMBIGUOUS_CODE if value in codes else code
    return codes


def _list_boolean_branches(column: InputColumn, keys: list[str]) -> list[Branch]:
    codes = _index_by_value(_BOOLEAN_VALUES.get(key.lower()) for key in keys)
    if not codes:
        return []
    cases = [(("'false'", "'true'")[int(value)], code) for value, code in codes.items()]
    return [(column.has_type("boolean"), build_case(cases, nan, subject=column.to_text()))]


def _parse_number_key(key: str) -> float | None:
    """Return the number that an engine may read `key` as."""
    with suppress(ValueError):
        if key[:2] in ("0x", "0b"):
            return float(int(key, 0))
        if _DECORATED_NUMBER.fullmatch(key):
            return float(re.sub("[$,df]", "", key))
        return float(key)
    return None


def _lookup_reformatted_number(column: InputColumn, keys: list[str], tables: CategoryTables) -> Sql | float:
    """Return the code of a number whose category has another spelling than the engine's, such as 1e3, or NULL."""
    dialect = column.dialect
    codes = _index_by_value(map(_parse_number_key, keys))
    codes = {value: code for value, code in codes.items() if code != tables.numeric.get(value)}
    if not codes:
        return nan
    number = _read_number(column)
    # A long integer of an exact type is matched by its digits.
    is_comparable = Sql("({0} OR ABS({1}) < {2})", column.has_type("float"), number, _MAX_EXACT_INTEGER)
    return _lookup_value(codes, build_case([(is_comparable, number)]), dialect)


def _list_temporal_branches(column: InputColumn, keys: list[str]) -> list[Branch]:
    """Return the CASE branches for the temporal types that can hold every category with a digit."""
    dialect, reference = column.dialect, column.reference
    has_digit = np.array([bool(re.search("[0-9]", key)) for key in keys], bool)
    if not has_digit.any():
        return []

    def build_branch(key_seconds: np.ndarray, *seconds_by_kind: tuple[TypeKind, Sql]) -> Branch:
        seconds = build_case([(column.has_type(kind), expression) for kind, expression in seconds_by_kind])
        # A category that comes from a timestamp has no fraction of a second. An infinite date is missing.
        seconds = build_case([(Sql("ABS({0}) < {1}", seconds, _MAX_EXACT_INTEGER), seconds // 1.0)])
        code = _lookup_value(_index_by_value(np.floor(key_seconds).tolist()), seconds, dialect)
        code = build_case([(Sql("{0} IS NULL", seconds), MISSING_CODE)], Sql("COALESCE({0}, {1})", code, UNSEEN_CODE))
        return column.has_type(*(kind for kind, _ in seconds_by_kind)), code

    # Most columns are rejected by their first category, without parsing the others.
    first_key, strings = _to_string_column([keys[has_digit.argmax()]]), _to_string_column(keys)
    if not np.isnan(parse_dates(first_key).seconds[0]):
        dates = parse_dates(strings)
        if not np.isnan(dates.seconds[has_digit]).any() and not has_other_interpretation(strings, dates):
            is_naive = np.isnan(dates.offsets).all()
            utc_seconds = column.to_naive_seconds() if is_naive else dialect.to_utc_seconds(reference)
            wall_seconds = dialect.to_wall_seconds(reference)
            return [build_branch(dates.seconds, ("timestamp", wall_seconds), ("zoned_timestamp", utc_seconds))]
    elif not np.isnan(parse_numbers(first_key, DURATION_STYLE).values[0]):
        durations = parse_numbers(strings, DURATION_STYLE).values
        if not np.isnan(durations[has_digit]).any():
            time_seconds = dialect.to_time_seconds(reference)
            return [build_branch(durations, ("time", time_seconds), ("interval", column.to_interval_seconds()))]
    return []


def _to_string_column(texts: list[str]) -> StringColumn:
    return StringColumn("text", np.arange(len(texts)), to_string_array(texts))
