"""Limits on the size of a table: its column count, its dense size, and the rows that are loaded into memory."""

from prepwise.core import limits
from prepwise.errors import LimitError

MAX_LOADED_VALUES = 25_000_000  # a table with more values (rows × columns) is sampled
MAX_SAMPLED_ROWS = 500_000


def check_column_count(column_count: int) -> None:
    """Raise `LimitError` if `column_count` exceeds `limits.MAX_COLUMNS`."""
    if column_count > limits.MAX_COLUMNS:
        # "At least", because the text reader stops splitting a line at the limit.
        raise LimitError(f"the table has at least {column_count:,} columns, past the limit of {limits.MAX_COLUMNS:,}")


def check_dense_shape(row_count: int, column_count: int) -> None:
    """Raise `LimitError` if a sparse file would expand to a dense table that is too large."""
    check_column_count(column_count)
    if row_count * column_count > limits.MAX_DENSE_VALUES:
        raise LimitError(
            f"{row_count:,} rows × {column_count:,} columns are past the limit of {limits.MAX_DENSE_VALUES:,} values"
        )


def compute_sample_size(column_count: int, row_count: int) -> int:
    """Return the number of rows to load into memory from a table of this shape."""
    max_rows = max(MAX_LOADED_VALUES // max(column_count, 1), 1)
    if row_count <= max_rows:
        return row_count
    return min(max_rows, MAX_SAMPLED_ROWS)
