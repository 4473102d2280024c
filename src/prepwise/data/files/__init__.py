"""Read tables from files. The readers infer the layout, and leave the interpretation of values to `data.values`."""

from prepwise.data.files.reader import read_table

__all__ = ["read_table"]
