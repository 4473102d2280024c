"""The dialects of DuckDB, PostgreSQL and Spark."""

import json
import re
from collections.abc import Callable, Sequence
from itertools import combinations
from math import isfinite
from typing import Any

import numpy as np

from prepwise.adapters.sql.dialect import MAX_UNROLLED_TERMS, Dialect, TypeKind
from prepwise.adapters.sql.expressions import Operand, Sql, build_case, join_operands
from prepwise.errors import UsageError, format_unknown_name


def _join_doubles(values: Any) -> str:
    return json.dumps(np.asarray(values, np.float64).tolist(), separators=(",", ":"))[1:-1]


def _join_integers(values: Any) -> str:
    return ",".join(map(str, np.asarray(values, np.int64).tolist()))


def _list_search_steps(key_count: int) -> list[int]:
    """Return the step sizes of a binary search over `key_count` keys: descending powers of two."""
    return [2**power for power in reversed(range(key_count.bit_length()))]


class DuckDB(Dialect):
    sqlglot_name = "duckdb"
    display_name = "DuckDB"
    max_unrolled_tree_nodes = 50_000
    type_names = {
        "text": r'VARCHAR|UUID|JSON|"NULL"|(?s:ENUM.*\))',
        "boolean": "BOOLEAN",
        "exact_number": r"[A-Z]*INT|U?INTEGER|BIGNUM|DECIMAL.*\)",
        "big_integer": "BIGINT",
        "float": "FLOAT|DOUBLE",
        "timestamp": "DATE|TIMESTAMP(_[MN]?S)?",
        "zoned_timestamp": "TIMESTAMP WITH TIME ZONE|TIMESTAMPTZ_NS",
        "time": "TIME(_NS)?",
        "interval": "INTERVAL",
    }

    def format_string(self, text: str) -> str:
        # A literal cannot contain NUL.
        literals = [Dialect.format_string(self, segment) for segment in text.split("\0")]
        if len(literals) == 1:
            return literals[0]
        return f"({' || CHR(0) || '.join(literals)})"

    def format_double_array(self, values: Any) -> str:
        return f"CAST('[{_join_doubles(values)}]' AS DOUBLE[])"

    def format_integer_array(self, values: Any) -> str:
        return f"CAST('[{_join_integers(values)}]' AS BIGINT[])"

    def format_string_array(self, texts: Sequence[str]) -> str:
        return f"[{', '.join(map(self.format_string, texts))}]"

    def strip_characters(self, build_text: Callable[[], Sql], characters: str) -> Sql:
        # TRIM builds a set of `characters` for each row, so it is skipped if both ends are visible ASCII characters.
        is_stripped = self.matches_regex(build_text(), "[!-~](.*[!-~])?")
        return build_case([(is_stripped, build_text())], super().strip_characters(build_text, characters))

    def contains_regex(self, text: Sql, pattern: str) -> Sql:
        return Sql("REGEXP_MATCHES({0}, {1})", text, self.format_string(pattern))

    def matches_regex(self, text: Sql, pattern: str) -> Sql:
        return Sql("REGEXP_FULL_MATCH({0}, {1})", text, self.format_string(pattern))

    def raise_error(self, message: Sql) -> Sql:
        return Sql("CAST(ERROR({0}) AS DOUBLE)", message)

    def multiply_matrix(self, row: Sequence[Sql], matrix: Any) -> list[Sql]:
        if min(matrix.shape) <= MAX_UNROLLED_TERMS:
            return super().multiply_matrix(row, matrix)
        # Thousands of terms take seconds to plan, so use lists. LIST_DOT_PRODUCT rejects NULL, but propagates NaN.
        vector = join_operands([Sql("COALESCE({0}, 'NaN')", x) for x in row], template="[{}]")
        template = "NULLIF(LIST_DOT_PRODUCT({0}, {1}), 'NaN')"
        return [Sql(template, vector, self.format_double_array(weights)) for weights in matrix.T]

    def _search_sorted(self, keys: Any, format_array: Callable[[Any], str], x: Sql) -> Sql:
        # Descend an implicit binary tree: each step doubles the node index, and compares with one level's pivots.
        # A MAP or a CASE scans the keys linearly, and a cast to an ENUM is slow for each value that is not a member.
        node_index: Operand = "0"
        for step in _list_search_steps(len(keys)):
            pivots = format_array(keys[step - 1 :: 2 * step])
            node_index = Sql("(2 * {0} + CASE WHEN ({1})[{0} + 1] < {2} THEN 1 ELSE 0 END)", node_index, pivots, x)
        return Sql("CAST({0} AS DOUBLE)", node_index)

    def descend_trees(self, roots: str, depth: int, build_child: Callable[[str], Sql]) -> Sql:
        # One pass per level advances all trees. LIST_REDUCE would call its function once per tree and level.
        nodes: Operand = roots
        for _ in range(depth):
            template = 'LIST_TRANSFORM({0}, LAMBDA "n #": CASE WHEN "n #" > 0 THEN {1} ELSE "n #" END)'
            nodes = Sql(template, nodes, build_child('"n #"'))
        return Sql('LIST_TRANSFORM({0}, LAMBDA "n #": -"n #")', nodes)

    def sum_elements(self, values: Any, one_based_indices: Sql) -> Sql:
        template = 'LIST_SUM(LIST_TRANSFORM({0}, LAMBDA "n #": ({1})["n #"]))'
        return Sql(template, one_based_indices, self.format_double_array(values))


class PostgreSQL(Dialect):
    sqlglot_name = "postgres"
    display_name = "PostgreSQL"
    double_type = "FLOAT8"
    text_type = "TEXT"
    max_columns = 1664
    max_identifier_bytes = 63
    is_case_insensitive = False
    max_unrolled_tree_nodes = 500  # the JIT compiler takes minutes for a large CASE
    type_names = {
        "text": "text,varchar,bpchar,uuid",
        "boolean": "bool",
        "exact_number": "int2,int4,int8,numeric",
        "big_integer": "int8",
        "float": "float4,float8",
        "money": "money",
        "timestamp": "date,timestamp",
        "zoned_timestamp": "timestamptz",
        "time": "time",
        "interval": "interval",
    }
    rounding_setting = ("(SELECT CAST(CURRENT_SETTING('extra_float_digits') AS INT) < 1)", "extra_float_digits >= 1")

    def fence_subquery(self, query: str) -> str:
        return super().fence_subquery(f"{query}\nOFFSET 0")

    def format_string(self, text: str) -> str:
        if "\\" not in text:
            return super().format_string(text)
        # An escape string has the same meaning under either setting of standard_conforming_strings.
        return "E" + super().format_string(text.replace("\\", "\\\\"))

    def format_number(self, value: float) -> str:
        return f"'{float(value)!r}'::FLOAT8" if isfinite(value) else super().format_number(value)

    def format_double_array(self, values: Any) -> str:
        return f"CAST('{{{_join_doubles(values)}}}' AS FLOAT8[])"

    def format_integer_array(self, values: Any) -> str:
        return f"CAST('{{{_join_integers(values)}}}' AS INT[])"

    def to_iso_text(self, column: Sql) -> Sql:
        return Sql("REPLACE({0}, 'T', ' ')", self.to_binary_text(self._cast_temporal(column, "TEXT")))

    def to_lowercase(self, text: Sql) -> Sql:
        return Sql('LOWER({0} COLLATE "C")', text)

    def to_unicode_lowercase(self, text: Sql) -> Sql:
        return Sql('(LOWER({0} COLLATE "default") COLLATE "C")', text)

    def contains_regex(self, text: Sql, pattern: str) -> Sql:
        return Sql("({0} ~ {1})", text, self.format_string(pattern))

    def raise_error(self, message: Sql) -> Sql:
        # Plain SQL cannot raise an error, but the message of a failed cast includes the text.
        return Sql("CAST(CAST({0} AS INT) AS FLOAT8)", message)

    def get_type_name(self, column: Sql) -> Sql:
        return Sql("CAST(PG_TYPEOF({0}) AS TEXT)", column)

    def has_type(self, column: Sql, kinds: Sequence[TypeKind]) -> Sql:
        names = ",".join(self.type_names[kind] for kind in kinds)
        # COALESCE replaces a domain with its base type.
        template = "PG_TYPEOF(COALESCE({0}, NULL)) = ANY(CAST('{{{1}}}' AS REGTYPE[]))"
        if "text" in kinds:
            # The other string types, such as citext, and the enums. The subquery runs at most once.
            string_types = "SELECT CAST(oid AS REGTYPE) FROM pg_catalog.pg_type WHERE typcategory IN ('S', 'E')"
            template += f" OR PG_TYPEOF({{0}}) IN ({string_types})"
        return Sql(f"({template})", column, names)

    def to_double(self, column: Sql, may_be_temporal: bool = False) -> Sql:
        # Only the cast to text exists for every type.
        template = (
            "CASE PG_TYPEOF(COALESCE({0}, NULL))"
            " WHEN 'bool'::REGTYPE THEN {0}::TEXT::BOOL::INT::FLOAT8"
            " WHEN 'float4'::REGTYPE THEN {0}::TEXT::FLOAT4::FLOAT8"
            " WHEN 'money'::REGTYPE THEN {0}::TEXT::MONEY::NUMERIC::FLOAT8"
            " ELSE {0}::TEXT::FLOAT8 END"
        )
        return Sql(template, column)

    def _cast_temporal(self, column: Sql, type_name: str) -> Sql:
        # JSON has ISO 8601 timestamps with numeric offsets, whatever the session's DateStyle is.
        return Sql("CAST(TO_JSON({0}) #>> '{{}}' AS {1})", column, type_name)

    def flush_to_zero(self, x: Sql, min_magnitude: float) -> Sql:
        # Adding and subtracting a large constant rounds off everything below that constant's precision.
        return x + min_magnitude * 2.0**54 - min_magnitude * 2.0**54

    def contains_value(self, values: Any, x: Sql) -> Sql:
        return Sql("({0} = ANY({1}))", x, self.format_double_array(values))

    def _search_edges(self, edges: Any, x: Sql) -> Sql:
        # WIDTH_BUCKET counts the edges that are less than or equal to its argument, so both are negated.
        negated_edges = self.format_double_array(-np.asarray(edges)[::-1])
        return Sql("({0} - WIDTH_BUCKET(-{1}, {2}))", len(edges), x, negated_edges)

    def lookup_text(self, mapping: dict[str, int], text: Sql) -> Sql:
        # Text in PostgreSQL cannot contain NUL.
        return super().lookup_text({key: value for key, value in mapping.items() if "\0" not in key}, text)

    def _search_text(self, mapping: dict[str, int], text: Sql) -> Sql:
        # JSONB stores its keys sorted, and uses binary search.
        literal = self.format_string(json.dumps(mapping, ensure_ascii=False, separators=(",", ":")))
        return Sql("CAST(CAST({0} AS JSONB) -> {1} AS FLOAT8)", literal, text)

    def descend_trees(self, roots: str, depth: int, build_child: Callable[[str], Sql]) -> Sql:
        template = (
            'ARRAY(WITH RECURSIVE "path #"("n #") AS (SELECT UNNEST({0}) UNION ALL '
            'SELECT {1} FROM "path #" WHERE "n #" > 0) SELECT -"n #" FROM "path #" WHERE "n #" < 0)'
        )
        return Sql(template, roots, build_child('"n #"'))

    def sum_elements(self, values: Any, one_based_indices: Sql) -> Sql:
        template = '(SELECT SUM(({1})["n #"]) FROM UNNEST({0}) AS "leaves #"("n #"))'
        return Sql(template, one_based_indices, self.format_double_array(values))


class Spark(Dialect):
    sqlglot_name = "spark"
    display_name = "Spark"
    text_type = "STRING"
    forbidden_substrings = ("${",)  # Spark substitutes settings and environment variables, even inside quotes
    type_names = {
        "text": r"(string|varchar|char|void)\b.*",
        "boolean": "boolean",
        "exact_number": "[a-z]*int|decimal.*",
        "big_integer": "bigint",
        "float": "float|double",
        "timestamp": "date|timestamp_ntz.*",
        "zoned_timestamp": "timestamp|timestamp_ltz.*",
        "time": r"time\b.*",
        "interval": "interval (day|hour|minute|second).*",
    }
    array_template = "ARRAY({})"
    max_unrolled_tree_nodes = 500  # the generated code of a large CASE exceeds the limits of the JVM
    comma_dropping_type = r"decimal\([0-9]+,0\)"
    guesses_date_format = False
    adds_session_time_zone = True

    def fence_subquery(self, query: str) -> str:
        # Without the sampling clause, the date parser's plan grows exponentially.
        return f"{super().fence_subquery(query)} TABLESAMPLE (100 PERCENT)"

    def format_string(self, text: str) -> str:
        literal = super().format_string(text).replace("${", "$\\{").replace("\0", "\\u0000")
        # Some versions of sqlglot write these escapes, which Spark reads as the letters a, f and v.
        octal_escapes = {r"\a": r"\007", r"\f": r"\014", r"\v": r"\013"}
        return re.sub(r"\\.", lambda match: octal_escapes.get(match[0], match[0]), literal)

    def format_double_array(self, values: Any) -> str:
        return f"CAST(SPLIT('{_join_doubles(values)}', ',') AS ARRAY<DOUBLE>)"

    def format_integer_array(self, values: Any) -> str:
        return f"CAST(SPLIT('{_join_integers(values)}', ',') AS ARRAY<INT>)"

    def format_string_array(self, texts: Sequence[str]) -> str:
        return f"FROM_JSON({self.format_string(json.dumps(texts, ensure_ascii=False))}, 'ARRAY<STRING>')"

    def to_binary_text(self, value: Sql) -> Sql:
        # Spark 3 has no COLLATE clause, and the cast through BINARY discards a collation.
        return Sql("CAST(CAST(CAST({0} AS STRING) AS BINARY) AS STRING)", value)

    def contains_regex(self, text: Sql, pattern: str) -> Sql:
        return Sql("({0} RLIKE {1})", text, self.format_string(pattern))

    def matches_regex(self, text: Sql, pattern: str) -> Sql:
        return self.contains_regex(text, rf"\A(?:{pattern})\z")

    def replace_regex(self, text: Sql, pattern: str, replacement: str, every_match: bool = False) -> Sql:
        return super().replace_regex(text, pattern, replacement.replace("\\", "$"))  # it replaces every match

    def raise_error(self, message: Sql) -> Sql:
        return Sql("CAST(RAISE_ERROR({0}) AS DOUBLE)", message)

    def to_double(self, column: Sql, may_be_temporal: bool = False) -> Sql:
        if not may_be_temporal:
            return super().to_double(column)
        template = (
            "CASE TYPEOF({0})"
            " WHEN 'boolean' THEN DOUBLE(BOOLEAN(STRING({0})))"
            " WHEN 'float' THEN DOUBLE(FLOAT(STRING({0})))"
            " ELSE DOUBLE(STRING({0})) END"
        )
        return Sql(template, column)

    def to_wall_seconds(self, column: Sql) -> Sql:
        # TIMESTAMPDIFF converts to the session's time zone, which shifts a time that daylight saving time skips.
        interval = Sql("(CAST(STRING({0}) AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01 00:00:00')", column)
        return Sql("CAST(CAST({0} AS DECIMAL(24, 6)) * 1000000 AS BIGINT)", interval) / 1e6

    def to_utc_seconds(self, column: Sql) -> Sql:
        # The text of a TIMESTAMP has no offset, so it is ambiguous when daylight saving time ends.
        template = "GET_JSON_OBJECT(TO_JSON(NAMED_STRUCT('t', {0}), MAP('timestampFormat', {1})), '$.t')"
        text = Sql(template, column, self.format_string("yyyy-MM-dd HH:mm:ss.SSSSSSXXXXX"))
        return Sql("UNIX_MICROS(CAST({0} AS TIMESTAMP))", text) / 1e6

    def to_time_seconds(self, column: Sql) -> Sql:
        return self.to_wall_seconds(Sql("('1970-01-01 ' || STRING({0}))", column))

    def to_duration_seconds(self, column: Sql) -> Sql:
        # A literal can be cast only to an interval type with the same fields.
        fields = ("DAY", "HOUR", "MINUTE", "SECOND")
        types = [*fields, *(f"{first} TO {last}" for first, last in combinations(fields, 2))]
        template = "CAST(CAST(STRING({0}) AS INTERVAL {1}) AS INTERVAL DAY TO SECOND)"
        branches = [(f"'interval {name.lower()}'", Sql(template, column, name)) for name in types]
        interval = build_case(branches, subject=self.get_type_name(column))
        return Sql("CAST(CAST({0} AS DECIMAL(24, 6)) AS DOUBLE)", interval)

    def has_months(self, column: Sql) -> Sql:
        return Sql("FALSE")  # such an interval has another type

    def multiply_matrix(self, row: Sequence[Sql], matrix: Any) -> list[Sql]:
        if len(row) <= MAX_UNROLLED_TERMS:
            return super().multiply_matrix(row, matrix)
        # Spark runs out of memory when it compiles thousands of terms, so use higher-order functions.
        vector = join_operands(row, template="ARRAY({})")
        products = "ZIP_WITH({0}, {1}, (`x #`, `w #`) -> `x #` * `w #`)"
        template = f"AGGREGATE({products}, {{2}}, (`sum #`, `x #`) -> `sum #` + `x #`)"
        return [Sql(template, vector, self.format_double_array(weights), 0.0) for weights in matrix.T]

    def index_array(self, array: Operand, one_based_index: Operand) -> Sql:
        return Sql("ELEMENT_AT({0}, {1})", array, one_based_index)

    def _search_sorted(self, keys: Any, format_array: Callable[[Any], str], x: Sql) -> Sql:
        # Loop with AGGREGATE, because a Spark map scans its keys linearly, and a large CASE fails to compile.
        steps = ", ".join(map(str, _list_search_steps(len(keys))))
        update = "(`at #`, `step #`) -> `at #` + IF(TRY_ELEMENT_AT({1}, `at #` + `step #`) < {2}, `step #`, 0)"
        return Sql(f"CAST(AGGREGATE(ARRAY({{0}}), 0, {update}) AS DOUBLE)", steps, format_array(keys), x)

    def descend_trees(self, roots: str, depth: int, build_child: Callable[[str], Sql]) -> Sql:
        update = "(`n #`, `step #`) -> IF(`n #` > 0, {2}, `n #`)"
        template = f"TRANSFORM({{0}}, `root #` -> -AGGREGATE(SEQUENCE(1, {{1}}), `root #`, {update}))"
        return Sql(template, roots, str(depth), build_child("`n #`"))

    def sum_elements(self, values: Any, one_based_indices: Sql) -> Sql:
        template = "AGGREGATE({0}, {1}, (`sum #`, `n #`) -> `sum #` + ELEMENT_AT({2}, `n #`))"
        return Sql(template, one_based_indices, 0.0, self.format_double_array(values))


DIALECTS = {"duckdb": DuckDB, "postgres": PostgreSQL, "postgresql": PostgreSQL, "spark": Spark}


def create_dialect(name: str) -> Dialect:
    """Return a new instance of the dialect `name`, which is case-insensitive."""
    dialect_class = DIALECTS.get(str(name).lower())
    if dialect_class is None:
        raise UsageError(format_unknown_name("dialect", name, DIALECTS))
    return dialect_class()
