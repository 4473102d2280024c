"""Translates the joins with related tables to a subquery, which the features are then computed from."""

from collections import defaultdict
from collections.abc import Sequence

from prepwise.adapters.sql.aggregates import AggregateTranslator
from prepwise.adapters.sql.common_tables import CommonTable, CommonTables
from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import ColumnReference, Sql, build_case
from prepwise.adapters.sql.join_keys import translate_key
from prepwise.ops.base import Operation, ReadOperation
from prepwise.ops.frozen import Frozen
from prepwise.ops.join_index import Partition
from prepwise.ops.joins import Join, replace_fields
from prepwise.relational.aggregates import Aggregate


class InputTable:
    """The table that a query reads, with the columns that joins add to it under names that the engine accepts.

    Each related table is read under the name of its join.
    """

    def __init__(self, name: str, dialect: Dialect) -> None:
        self._name, self._dialect = name, dialect
        self._joins: list[tuple[Join, list[str]]] = []  # with the SQL names of their outputs
        self._reserved_names: set[str] = set()
        self.used_columns: list[str] = []  # of the table itself

    def add_frozen(self, frozen: Frozen) -> list[Operation]:
        """Add the joins of `frozen`, and return its operations with the readers pointed at the added columns."""
        self.used_columns += frozen.used_columns
        self._reserved_names.update(map(self._dialect.normalize_identifier, frozen.columns))
        aliases = {
            name: self._dialect.allocate_identifier(name, self._reserved_names) for name in frozen.joined_columns
        }
        self._joins += [(join, [aliases[name] for name in join.output_sources]) for join in frozen.joins]
        return [
            replace_fields(operation, columns=[aliases.get(name, name) for name in operation.columns])
            if aliases and isinstance(operation, ReadOperation)
            else operation
            for operation in frozen.operations
        ]

    def render(self, passthrough_names: Sequence[str]) -> str:
        """Return a FROM item with one row per row of the table."""
        dialect = self._dialect
        if not self._joins:
            return dialect.quote_table_name(self._name)
        columns = list(dict.fromkeys([*self.used_columns, *passthrough_names]))
        tables = CommonTables(dialect, [self._name, *columns, *(join.name for join, _ in self._joins)])
        result = CommonTable(dialect.quote_table_name(self._name), list(map(dialect.quote_identifier, columns)))
        for join, aliases in self._joins:
            add_join = _add_lookup if join.columns else _add_aggregates
            result = add_join(result, join, list(map(dialect.quote_identifier, aliases)), tables)
        return tables.render_subquery(result)


def _add_aggregates(main: CommonTable, join: Join, output_names: list[str], tables: CommonTables) -> CommonTable:
    partitions: dict[Partition, dict[str, Aggregate]] = defaultdict(dict)
    for name, aggregate in zip(output_names, join.aggregates, strict=True):
        partitions[aggregate.same_column, aggregate.same_period][name] = aggregate
    for partition, aggregates in partitions.items():
        main = AggregateTranslator(join, partition, tables).add_aggregates(main, aggregates)
    return main


def _add_lookup(main: CommonTable, join: Join, output_names: list[str], tables: CommonTables) -> CommonTable:
    """Return `main` with the lookup's columns. A duplicate key, which would multiply rows, aborts the query."""
    dialect = tables.dialect
    right_keys = {tables.allocate_name(): translate_key(name, dialect) for name in join.right_on}
    values: dict[str, Sql] = {
        output_name: ColumnReference(dialect.quote_identifier(name))
        for output_name, name in zip(output_names, join.columns, strict=True)
    }
    lookup = tables.add_projection(CommonTable(dialect.quote_table_name(join.name), []), [], right_keys | values)

    count_name = tables.allocate_name()
    row_counts = {count_name: f"COUNT(*) OVER (PARTITION BY {', '.join(right_keys)})"}
    is_complete = " AND ".join(f"{name} IS NOT NULL" for name in right_keys)
    lookup = tables.add_select(lookup, lookup.columns, row_counts, f"WHERE {is_complete}")
    first_name, *other_names = right_keys
    first_key = ColumnReference(first_name)
    message = dialect.format_string(f"related table {join.name!r} is a lookup, but has duplicate rows for the key ")
    error = dialect.to_binary_text(dialect.raise_error(Sql("({0} || {1})", message, first_key)))
    checked_key = build_case([(Sql("{0} > 1", ColumnReference(count_name)), error)], first_key)
    lookup = tables.add_projection(lookup, [*other_names, *output_names], {first_name: checked_key})

    left_keys = {tables.allocate_name(): translate_key(name, dialect) for name in join.left_on}
    keyed = tables.add_projection(main, main.columns, left_keys)
    condition = " AND ".join(f"{left} = {right}" for left, right in zip(left_keys, right_keys, strict=True))
    return tables.add_select(keyed, [*main.columns, *output_names], {}, f"LEFT JOIN {lookup.name} ON {condition}")
