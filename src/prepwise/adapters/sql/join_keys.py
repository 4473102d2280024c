"""Translates the normalization of join keys and of aggregated categories to SQL."""

from prepwise.adapters.sql.columns import InputColumn
from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import Sql, build_case, join_operands
from prepwise.data.missing_tokens import UNIVERSAL_MISSING_TOKENS

_MAX_INTEGER_KEY = 2.0**63
# The patterns of `relational.keys`, in the syntax that all engines share.
_KEY_PATTERNS = (r"^(-?(?:0|[1-9][0-9]*))\.0+$", "^([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]00:00:00$")


def translate_key(name: str, dialect: Dialect) -> Sql:
    """Return column `name` as the text that `relational.keys.normalize_keys` gives, or NULL for a missing key."""
    column = InputColumn(name, dialect)

    def to_double() -> Sql:
        return dialect.to_double(column.reference, may_be_temporal=True)

    # An engine may print a large float as 1.0E7.
    is_integer = Sql("{0} = FLOOR({1})", to_double(), to_double())
    digits = dialect.to_binary_text(Sql("CAST({0} AS BIGINT)", to_double()))
    is_in_range = Sql("ABS({0}) < {1}", to_double(), _MAX_INTEGER_KEY)
    typed_text = build_case(
        [
            (column.has_type("float"), build_case([(is_in_range, build_case([(is_integer, digits)]))])),
            (column.has_type("timestamp"), dialect.to_iso_text(column.reference)),
        ]
    )
    key = Sql("COALESCE({0}, {1})", typed_text, column.to_stripped_text())
    for pattern in _KEY_PATTERNS:
        key = dialect.replace_regex(key, pattern, r"\1")
    tokens = join_operands([dialect.format_string(token) for token in sorted(UNIVERSAL_MISSING_TOKENS)])
    return build_case([(Sql("{0} NOT IN ({1})", dialect.to_lowercase(key), tokens), key)])


def translate_category_key(name: str, dialect: Dialect) -> Sql:
    """Return column `name` as text that is equal for equal categories, or NULL for a missing value."""
    return dialect.to_unicode_lowercase(translate_key(name, dialect))
