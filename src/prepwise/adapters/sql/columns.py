"""A column of the input table. Its type is unknown until the query runs, so each reader branches on it."""

import re
import string
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

from prepwise.adapters.exports.unicode import (
    WHITESPACE,
    find_equivalent_characters,
    format_character_class,
    get_compatibility_forms,
)
from prepwise.adapters.sql.dialect import Dialect, TypeKind
from prepwise.adapters.sql.expressions import ColumnReference, Operand, Sql, build_case
from prepwise.adapters.sql.patterns import FIELD_SEPARATOR, escape_regex
from prepwise.data.values.column import to_category_keys, to_string_array

Branch = tuple[Operand, Operand]

NUMBER_KINDS: tuple[TypeKind, ...] = ("exact_number", "float", "money")

# The characters that NFKC changes and that are common in numbers and dates: spaces, superscripts and full-width forms.
_NORMALIZED_CHARACTERS = "\xa0\u2009\u202f\u3000ª²³µ¹º￥￡￦" + "".join(map(chr, range(0xFF01, 0xFF5C)))


class InputColumn:
    """A column of the input table, with the subexpressions that its translations share.

    A shared subexpression is evaluated for every row, so none of them raises an error. The methods return new
    expressions, which stay inside their CASE branch.
    """

    def __init__(self, name: str, dialect: Dialect) -> None:
        self.name = name
        self.dialect = dialect
        self.reference = ColumnReference(dialect.quote_identifier(name))

    def has_type(self, *kinds: TypeKind) -> Sql:
        """Return the condition that the type of the column is of one of `kinds`."""
        return self.dialect.has_type(self.reference, kinds)

    def to_text(self) -> Sql:
        """Return the value as text, in the binary collation."""
        return self.dialect.to_binary_text(self.reference)

    def to_stripped_text(self) -> Sql:
        """Return the value as text without surrounding whitespace."""
        return self.dialect.strip_characters(self.to_text, WHITESPACE)

    @cached_property
    def normalized_text(self) -> Sql:
        """The stripped value with common compatibility characters replaced, or NULL unless the type is text."""
        dialect = self.dialect
        text = build_case([(self.has_type("text"), self.to_stripped_text())])
        replacements = {character: get_compatibility_forms()[character] for character in _NORMALIZED_CHARACTERS}
        # Line breaks and the field separator become a character that no parser accepts.
        replacements |= dict.fromkeys(f"\r\n{FIELD_SEPARATOR}", "!")
        return dialect.translate_characters(text, replacements)

    def mask_sentinels(self, text: Sql, sentinels: Sequence[Any]) -> Sql:
        """Return `text`, or NULL if it is one of the declared `sentinels`."""
        keys = [key for key in to_category_keys(to_string_array(sentinels)).to_pylist() if "\0" not in key]
        if not keys:
            return text
        patterns = [escape_regex(key) + (r"(?:\.0+)?" if re.fullmatch(r"-?\d+", key) else "") for key in keys]
        is_sentinel = self.dialect.matches_regex(self.dialect.to_lowercase(text), "|".join(patterns))
        return build_case([(is_sentinel, "NULL")], text)

    def check_normalized(self, text: Sql) -> Sql:
        """Return NULL for a `text` that did not parse, or abort the query if it might parse after normalization."""
        has_digit = self.dialect.matches_regex(text, ".*[0-9].*")
        is_unnormalized = self.dialect.matches_regex(text, f".*{_get_unnormalized_class()}.*")
        error = self.raise_error("must be in Unicode's normal form NFKC")
        return build_case([(Sql("{0} AND {1}", has_digit, is_unnormalized), error)])

    def list_precision_branches(self) -> list[Branch]:
        """Return the CASE branches that abort the query if a setting of the session would round the column."""
        if not self.dialect.rounding_setting:
            return []
        condition, requirement = self.dialect.rounding_setting
        return [(Sql("{0} AND {1}", condition, self.has_type("float")), self.raise_error(f"requires {requirement}"))]

    def raise_error(self, requirement: str) -> Sql:
        """Return a double that aborts the query with the column's name, `requirement`, type and value. NULL passes."""
        dialect = self.dialect
        prefix = dialect.format_string(f"column {self.name!r} {requirement}, got the ")
        message = Sql("({0} || {1} || ' ' || {2})", prefix, dialect.get_type_name(self.reference), self.to_text())
        return build_case([(Sql("{0} IS NOT NULL", self.reference), dialect.raise_error(message))])

    def to_naive_seconds(self) -> Sql:
        """Convert a timestamp with a time zone to Unix seconds, for a column that had no time zone in training.

        It is unknown whether the training times were in UTC or in the session's time zone, so both must agree.
        """
        dialect, reference = self.dialect, self.reference
        agree = Sql("{0} = {1}", dialect.to_utc_seconds(reference), dialect.to_wall_seconds(reference))
        error = self.raise_error("had no time zone in training, so it must have none, or the session must be in UTC")
        return build_case([(agree, dialect.to_utc_seconds(reference))], error)

    def to_interval_seconds(self) -> Sql:
        """Convert an interval to seconds. Engines disagree on the length of a month, so one aborts the query."""
        error = self.raise_error("must be an interval without months or years")
        has_months = self.dialect.has_months(self.reference)
        return build_case([(has_months, error)], self.dialect.to_duration_seconds(self.reference))


@cache
def _get_unnormalized_class() -> str:
    return format_character_class(find_equivalent_characters(frozenset(string.printable + "°μ年月日")))


def mask_missing(x: Sql, sentinels: Sequence[float], dialect: Dialect) -> Sql:
    """Replace `sentinels`, infinities and NaN with NULL."""
    branches: list[Branch] = []
    if sentinels:
        branches.append((dialect.contains_value(sentinels, x), float("nan")))
    # In SQL, NaN equals itself and is not less than infinity, so this comparison excludes it too.
    branches.append((Sql("ABS({0}) < {1}", x, float("inf")), x))
    return build_case(branches, float("nan"))
