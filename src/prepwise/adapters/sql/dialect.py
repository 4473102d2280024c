"""The base class of the SQL dialects, with the syntax that most engines share."""

import json
from collections.abc import Callable, Mapping, Sequence
from math import inf, isfinite, isnan, nan
from typing import Any, ClassVar, Literal

import numpy as np

from prepwise.adapters.exports.unicode import format_character_class
from prepwise.adapters.sql.expressions import Operand, Sql, build_case, reduce_terms
from prepwise.errors import import_extra
from prepwise.models.export_errors import ExportError

# The kinds of column types that the readers distinguish. A big integer is also an exact number.
TypeKind = Literal[
    "text",
    "boolean",
    "exact_number",
    "big_integer",
    "float",
    "money",
    "timestamp",
    "zoned_timestamp",
    "time",
    "interval",
]

# Up to these sizes, an unrolled expression is as fast as a loop or a binary search.
MAX_UNROLLED_TERMS = 8
_MAX_UNROLLED_EDGES = 16
_MAX_UNROLLED_KEYS = 32


class Dialect:
    """Formats literals and builds the expressions whose syntax differs between engines."""

    sqlglot_name: str
    display_name: str
    double_type = "DOUBLE"
    text_type = "VARCHAR"
    max_columns = inf
    max_identifier_bytes: int | None = None
    is_case_insensitive = True
    forbidden_substrings: tuple[str, ...] = ("\0",)  # in an identifier
    array_template = "ARRAY[{}]"
    max_unrolled_tree_nodes: int  # a larger ensemble is stored in arrays
    type_names: ClassVar[Mapping[TypeKind, str]]  # the types of each kind, in the form that `has_type` needs
    comma_dropping_type = ""  # the pattern of the type that the engine infers for 3,25, which it reads as 325
    guesses_date_format = True  # whether a date column may have been loaded from text in an assumed field order
    adds_session_time_zone = False  # whether a naive timestamp is by default loaded as one in the session's time zone
    # The condition under which `to_double` rounds a float, and what the session requires instead.
    rounding_setting: tuple[str, str] | None = None

    def __init__(self) -> None:
        self._sqlglot: Any = import_extra("sqlglot", "sql")
        self._generator = self._sqlglot.Dialect.get_or_raise(self.sqlglot_name).generator()
        self._string_literals: dict[str, str] = {}  # cached because a category appears in several lookup tables

    def check_column_count(self, column_count: int) -> None:
        """Raise an `ExportError` if one SELECT cannot have `column_count` columns."""
        if column_count > self.max_columns:
            raise ExportError(
                f"the query needs {column_count:,} columns in one SELECT, "
                f"but {self.display_name} allows at most {self.max_columns:,}",
                "export only the prediction (--only prediction), select fewer features, or use another dialect",
            )

    # Identifiers

    def quote_table_name(self, name: str) -> str:
        """Quote a qualified name such as sales.customers or "My Table". Other text is quoted as one identifier."""
        exp = self._sqlglot.exp
        try:
            parsed = self._sqlglot.parse_one(name, into=exp.Table, dialect=self.sqlglot_name)
            parts = parsed.parts if isinstance(parsed, exp.Table) else []
        except self._sqlglot.errors.SqlglotError:
            parts = []
        has_only_identifiers = all(isinstance(part, exp.Identifier) for part in parts)
        if not has_only_identifiers or name != ".".join(part.sql(self.sqlglot_name, comments=False) for part in parts):
            return self.quote_identifier(name)
        # Every part is quoted, because it may be a keyword such as `order`. PostgreSQL lowercases an unquoted part.
        part_names = [part.name if part.quoted or self.is_case_insensitive else part.name.lower() for part in parts]
        return ".".join(map(self.quote_identifier, part_names))

    def quote_identifier(self, name: str) -> str:
        if not name or any(substring in name for substring in self.forbidden_substrings):
            raise ExportError(f"{name!r} is not a valid identifier in {self.display_name}", "rename it")
        return str(self._generator.generate(self._sqlglot.exp.to_identifier(name, quoted=True), copy=False))

    def normalize_identifier(self, name: str) -> str:
        """Return the form of `name` in which the engine compares identifiers."""
        return self.truncate_identifier(name.lower() if self.is_case_insensitive else name)

    def truncate_identifier(self, name: str, suffix: str = "") -> str:
        """Append `suffix` to `name`, and truncate `name` so that the result fits `max_identifier_bytes`."""
        max_bytes = None if self.max_identifier_bytes is None else self.max_identifier_bytes - len(suffix)
        return name.encode()[:max_bytes].decode(errors="ignore") + suffix

    def allocate_identifier(self, name: str, used_names: set[str]) -> str:
        """Return a valid form of `name`, and add it, normalized, to `used_names`. A collision adds a numeric suffix."""
        for substring in self.forbidden_substrings:
            name = name.replace(substring, "_")
        candidate, suffix_number = self.truncate_identifier(name), 1
        while self.normalize_identifier(candidate) in used_names:
            suffix_number += 1
            candidate = self.truncate_identifier(name, f"_{suffix_number}")
        used_names.add(self.normalize_identifier(candidate))
        return candidate

    # Literals

    def fence_subquery(self, query: str) -> str:
        """Return `query` as a FROM item whose expressions the planner does not inline at each use."""
        return f"(\n{query}\n)"

    def format_string(self, text: str) -> str:
        if text not in self._string_literals:
            self._string_literals[text] = self._generator.literal_sql(self._sqlglot.exp.Literal.string(text))
        return self._string_literals[text]

    def format_number(self, value: float) -> str:
        """Format `value` as a double literal. NaN becomes NULL."""
        if isnan(value):
            return f"CAST(NULL AS {self.double_type})"
        if not isfinite(value):
            return f"CAST('{json.dumps(float(value))}' AS {self.double_type})"
        literal = repr(float(value))
        if "e" not in literal:
            literal += "e0"  # a literal without an exponent is a DECIMAL, which has different arithmetic
        return f"({literal})" if literal.startswith("-") else literal

    def format_double_array(self, values: Any) -> str:
        """Format `values` as one string that the planner casts once, which parses much faster than many literals."""
        raise NotImplementedError

    def format_integer_array(self, values: Any) -> str:
        raise NotImplementedError

    def format_string_array(self, texts: Sequence[str]) -> str:
        raise NotImplementedError

    # Text

    def to_binary_text(self, value: Sql) -> Sql:
        """Cast `value` to text that is compared by code point, whatever the collation of its column or database."""
        return Sql('(CAST({0} AS {1}) COLLATE "C")', value, self.text_type)

    def to_iso_text(self, column: Sql) -> Sql:
        """Cast a date or a timestamp without a time zone to text such as 2024-05-01 09:30:00."""
        return self.to_binary_text(column)

    def to_lowercase(self, text: Sql) -> Sql:
        """Convert at least the ASCII letters of `text` to lower case."""
        return Sql("LOWER({0})", text)

    def to_unicode_lowercase(self, text: Sql) -> Sql:
        """Convert all letters of `text` to lower case, as far as the database's locale allows."""
        return self.to_lowercase(text)

    def strip_characters(self, build_text: Callable[[], Sql], characters: str) -> Sql:
        """Remove the whitespace `characters` from both ends of the text that `build_text` returns."""
        return Sql("TRIM(BOTH {0} FROM {1})", self.format_string(characters), build_text())

    def translate_characters(self, text: Sql, replacements: Mapping[str, str]) -> Sql:
        """Replace each character of `text` that is a key of `replacements`."""
        if not replacements:
            return text
        old, new = (self.format_string("".join(characters)) for characters in (replacements, replacements.values()))
        # TRANSLATE builds its table for each row, which takes much longer than the test.
        is_affected = self.contains_regex(text, format_character_class(replacements))
        return build_case([(is_affected, Sql("TRANSLATE({0}, {1}, {2})", text, old, new))], text)

    def contains_regex(self, text: Sql, pattern: str) -> Sql:
        """Return the condition that a substring of `text` matches `pattern`."""
        raise NotImplementedError

    def matches_regex(self, text: Sql, pattern: str) -> Sql:
        """Return the condition that the entire `text` matches `pattern`."""
        return self.contains_regex(text, f"^(?:{pattern})$")

    def replace_regex(self, text: Sql, pattern: str, replacement: str, every_match: bool = False) -> Sql:
        """Replace `pattern`, which must be anchored unless `every_match` is set. `replacement` has groups as \\1."""
        template = "REGEXP_REPLACE({0}, {1}, {2}, 'g')" if every_match else "REGEXP_REPLACE({0}, {1}, {2})"
        return Sql(template, text, self.format_string(pattern), self.format_string(replacement))

    def raise_error(self, message: Sql) -> Sql:
        """Return an expression of type double that aborts the query with `message`."""
        raise NotImplementedError

    # Types. A conversion must be valid SQL for a column of any type, because every branch of a CASE is type-checked.

    def get_type_name(self, column: Sql) -> Sql:
        return Sql("TYPEOF({0})", column)

    def has_type(self, column: Sql, kinds: Sequence[TypeKind]) -> Sql:
        """Return the condition that the type of `column` is of one of `kinds`."""
        pattern = "|".join(self.type_names[kind] for kind in kinds if kind in self.type_names)
        return self.matches_regex(self.get_type_name(column), pattern)

    def to_double(self, column: Sql, may_be_temporal: bool = False) -> Sql:
        """Convert a number or a boolean. Without `may_be_temporal`, an engine may reject a temporal column at once."""
        return Sql("CAST({0} AS {1})", column, self.double_type)

    def to_wall_seconds(self, column: Sql) -> Sql:
        """Convert a date or a timestamp to seconds since 1970. One with a time zone is taken in the session's zone."""
        return self._extract_epoch(column, "TIMESTAMP")

    def to_utc_seconds(self, column: Sql) -> Sql:
        """Convert a timestamp with a time zone to Unix seconds."""
        return self._extract_epoch(column, "TIMESTAMPTZ")

    def to_time_seconds(self, column: Sql) -> Sql:
        """Convert a time of day to seconds since midnight."""
        return self._extract_epoch(column, "TIME")

    def to_duration_seconds(self, column: Sql) -> Sql:
        """Convert an interval to seconds."""
        return self._extract_epoch(column, "INTERVAL")

    def has_months(self, column: Sql) -> Sql:
        """Return the condition that an interval has months or years."""
        year_part, month_part = (self._cast_temporal(column, "INTERVAL") for _ in range(2))
        return Sql("(EXTRACT(YEAR FROM {0}) <> 0 OR EXTRACT(MONTH FROM {1}) <> 0)", year_part, month_part)

    def _extract_epoch(self, column: Sql, type_name: str) -> Sql:
        return Sql("CAST(EXTRACT(EPOCH FROM {0}) AS {1})", self._cast_temporal(column, type_name), self.double_type)

    def _cast_temporal(self, column: Sql, type_name: str) -> Sql:
        return Sql("CAST({0} AS {1})", column, type_name)

    # Arithmetic

    def flush_to_zero(self, x: Sql, min_magnitude: float) -> Sql:
        """In engines where an underflow is an error, round `x` so that it is 0 or at least `min_magnitude`."""
        return x

    def multiply_matrix(self, row: Sequence[Sql], matrix: Any) -> list[Sql]:
        """Return the elements of `row` @ `matrix`."""
        dot_products = []
        for weights in matrix.T.tolist():
            terms = [x if weight == 1 else x * weight for x, weight in zip(row, weights, strict=True)]
            dot_products.append(reduce_terms(terms, "+"))
        return dot_products

    # Lookups

    def contains_value(self, values: Any, x: Sql) -> Sql:
        return Sql("ARRAY_CONTAINS({0}, {1})", self.format_double_array(values), x)

    def get_element(self, values: Any, index: Sql) -> Sql:
        """Return the element of `values` at the zero-based `index`. NaN becomes NULL."""
        element = self.index_array(self.format_double_array(values), _to_one_based_index(index))
        if np.isnan(values).any():
            return Sql("NULLIF({0}, CAST('NaN' AS {1}))", element, self.double_type)
        return element

    def index_array(self, array: Operand, one_based_index: Operand) -> Sql:
        return Sql("({0})[{1}]", array, one_based_index)

    def _search_sorted(self, keys: Any, format_array: Callable[[Any], str], x: Sql) -> Sql:
        """Count the ascending `keys` that are less than `x`, by binary search. NULL gives 0."""
        raise NotImplementedError

    def count_edges_below(self, edges: Any, x: Sql) -> Sql:
        """Count the ascending `edges` that are less than `x`. NULL gives NULL."""
        if len(edges) > _MAX_UNROLLED_EDGES:
            return self._search_edges(edges, x)
        branches = [(Sql("{0} <= {1}", x, edge), index) for index, edge in enumerate(edges)]
        return build_case([*branches, (Sql("{0} IS NOT NULL", x), len(edges))], nan)

    def _search_edges(self, edges: Any, x: Sql) -> Sql:
        return build_case([(Sql("{0} IS NOT NULL", x), self._search_sorted(edges, self.format_double_array, x))], nan)

    def find_key_index(self, keys: Any, x: Sql) -> Sql:
        """Return the index of `x` in the ascending `keys`, or NULL."""
        if len(keys) <= _MAX_UNROLLED_KEYS:
            return build_case([(key, index) for index, key in enumerate(keys)], nan, subject=x)
        candidate_index = self._search_edges(keys[:-1], x)
        return build_case([(Sql("{0} = {1}", self.get_element(keys, candidate_index), x), candidate_index)], nan)

    def lookup_text(self, mapping: dict[str, int], text: Sql) -> Sql:
        """Return `mapping[text]`, or NULL. A join would be equally fast, but would not preserve the row order."""
        if len(mapping) <= _MAX_UNROLLED_KEYS:
            return build_case([(self.format_string(key), value) for key, value in mapping.items()], nan, subject=text)
        return self._search_text(mapping, text)

    def _search_text(self, mapping: dict[str, int], text: Sql) -> Sql:
        keys = sorted(mapping)
        candidate_index = self._search_sorted(keys[:-1], self.format_string_array, text)
        candidate_key = self.index_array(self.format_string_array(keys), _to_one_based_index(candidate_index))
        is_match = Sql("{0} = {1}", candidate_key, text)
        return build_case([(is_match, self.get_element([mapping[key] for key in keys], candidate_index))], nan)

    # Trees

    def descend_trees(self, roots: str, depth: int, build_child: Callable[[str], Sql]) -> Sql:
        """Replace each node of the array `roots` with its child while it is positive, at most `depth` times.

        Return the array of the final nodes, negated. `build_child` is called with the name of a node variable.
        """
        raise NotImplementedError

    def sum_elements(self, values: Any, one_based_indices: Sql) -> Sql:
        """Return the sum of `values` at the array `one_based_indices`."""
        raise NotImplementedError


def _to_one_based_index(index: Sql) -> Sql:
    return Sql("CAST({0} AS INT) + 1", index)
