"""Hashes of the content of tables and columns."""

from dataclasses import fields
from typing import Any

import joblib

from prepwise.data.tables.table import as_table
from prepwise.data.values.column import Column


def hash_table(X: Any) -> str:
    """Return a hash of the names and values of `X`. Converted columns hash much faster than Python objects."""
    table = as_table(X)
    content = table.matrix
    if content is None:
        content = [_list_fields(table.get_column(name)) for name in table.column_indices]
    return hash_value((table.column_indices, table.named, content))


def hash_column(column: Column) -> str:
    """Return a hash of the values of `column`."""
    return hash_value(_list_fields(column))


def hash_value(value: Any) -> str:
    """Return a hash of a picklable `value` that is the same in every process."""
    return joblib.hash(value, hash_name="sha1")  # type: ignore[no-any-return]


def _list_fields(column: Column) -> list[Any]:
    return [getattr(column, field.name) for field in fields(column) if field.init]
