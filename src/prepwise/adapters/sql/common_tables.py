"""Builds a chain of common table expressions."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import ColumnReference, Sql
from prepwise.adapters.sql.rendering import render_select


class CommonTable(NamedTuple):
    """A table or a common table expression. All names are quoted."""

    name: str
    columns: list[str]


class CommonTables:
    """Collects the definitions of a WITH clause. Generated names collide with none of `reserved_names`."""

    def __init__(self, dialect: Dialect, reserved_names: Iterable[str]) -> None:
        self.dialect = dialect
        self._definitions: list[str] = []
        self._numbers = count(1)
        self._prefix = "#" * (1 + max((len(name) - len(name.lstrip("#")) for name in reserved_names), default=0))

    def allocate_name(self) -> str:
        """Return a new quoted name for a table or a column."""
        return self.dialect.quote_identifier(f"{self._prefix}{next(self._numbers)}")

    def add_query(self, query: str, columns: Sequence[str]) -> CommonTable:
        self.dialect.check_column_count(len(columns))
        table = CommonTable(self.allocate_name(), list(columns))
        self._definitions.append(f"{table.name} AS (\n{query}\n)")
        return table

    def add_select(
        self, source: CommonTable, columns: Sequence[str], outputs: Mapping[str, str], clauses: str = ""
    ) -> CommonTable:
        """Select `columns` and the SQL texts `outputs` from `source`, followed by `clauses` such as WHERE."""
        items = [*columns, *(f"{text} AS {name}" for name, text in outputs.items())]
        query = "SELECT\n  " + ",\n  ".join(items) + f"\nFROM {source.name} {clauses}"
        return self.add_query(query.rstrip(), [*columns, *outputs])

    def add_projection(self, source: CommonTable, columns: Sequence[str], outputs: Mapping[str, Sql]) -> CommonTable:
        """Select `columns` and the expressions `outputs` from `source`."""
        items = {name: ColumnReference(name) for name in columns} | dict(outputs)
        query = render_select(items, source.name, self.dialect)
        return self.add_query(f"SELECT * FROM {self.dialect.fence_subquery(query)} AS projection", list(items))

    def render_subquery(self, result: CommonTable) -> str:
        """Return a FROM item with the rows of `result`."""
        definitions = ",\n".join(self._definitions)
        return f"(\nWITH {definitions}\nSELECT * FROM {result.name}\n) AS {self.allocate_name()}"
