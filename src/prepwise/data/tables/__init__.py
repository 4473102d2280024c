"""A uniform view of in-memory and lazy tables, and of the target."""

from prepwise.data.tables.table import Table, as_table
from prepwise.data.tables.target import as_target, parse_target
from prepwise.data.values.column import Column, NumericColumn, StringColumn

__all__ = ["Column", "NumericColumn", "StringColumn", "Table", "as_table", "as_target", "parse_target"]
