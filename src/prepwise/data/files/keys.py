"""Key columns: those that are copied from a file to the predictions.

A model's input is stripped and converted, and a key must not be. A batch therefore has a second, unconverted copy of
each key column, under a label that no column of a file can have.
"""

from collections.abc import Collection, Iterable

import pyarrow as pa


def get_key_label(name: str) -> str:
    """Return the label of the unconverted copy of the column `name`."""
    return f"\x01{name}"  # `check_column_names` rejects control characters


def append_key_columns(
    table: pa.Table, source_columns: Iterable[tuple[str, pa.ChunkedArray]], keys: Collection[str]
) -> pa.Table:
    """Return `table` with those `source_columns` whose name is in `keys`, under their key labels."""
    for name, column in source_columns:
        if name in keys:
            table = table.append_column(get_key_label(name), column)
    return table
