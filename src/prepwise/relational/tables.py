"""Views of a table with other rows or more columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from prepwise.data.tables import Column, StringColumn, Table
from prepwise.data.tables.rows import take_rows
from prepwise.relational.keys import Indices


def take_table_rows(table: Table, row_indices: Indices) -> Table:
    """Return those rows of `table`. A column is copied when it is first read."""

    def get_raw_column(index: int) -> Any:
        return take_rows(table.get_raw_column(index), row_indices)

    return Table(table.column_indices, len(row_indices), get_raw_column, table.named)


def append_columns(table: Table, columns: Mapping[str, Any]) -> Table:
    """Return `table` followed by `columns`, which are numpy or Arrow arrays."""
    if not columns:
        return table
    arrays = list(columns.values())
    python_columns = table.python_columns and table.python_columns + [array.tolist() for array in arrays]
    offset = len(table.python_columns) if table.python_columns else max(table.column_indices.values()) + 1

    def get_raw_column(index: int) -> Any:
        return table.get_raw_column(index) if index < offset else arrays[index - offset]

    converted = {index: column for index, column in table._column_cache.items() if index < offset}
    column_indices = table.column_indices | {name: index for index, name in enumerate(columns, offset)}
    return Table(column_indices, table.row_count, get_raw_column, table.named, python_columns, None, converted)


def take_values(column: Column, row_indices: Indices) -> pa.Array:
    """Return the values of `column` at `row_indices`, with its storage type. A negative index gives a null."""
    is_missing = row_indices < 0
    if is_missing.all():
        return pa.nulls(len(row_indices), pa.float64())
    if isinstance(column, StringColumn):
        codes = column.codes[row_indices]
        indices = pa.array(codes, mask=is_missing | (codes < 0))
        if column.storage == "category":
            return pa.DictionaryArray.from_arrays(indices, column.dictionary, ordered=column.ordered)
        return column.dictionary.take(indices)
    values = column.values[row_indices]
    is_missing |= np.isnan(values) if column.missing_mask is None else column.missing_mask[row_indices]
    if column.storage in ("datetime", "duration"):
        microseconds = np.round(np.where(is_missing, 0, values) * 1e6).astype(np.int64)
        arrow_type = pa.timestamp("us", column.zone) if column.storage == "datetime" else pa.duration("us")
        return pa.array(microseconds, arrow_type, mask=is_missing)
    return pa.array(values != 0 if column.storage == "boolean" else values, mask=is_missing)
