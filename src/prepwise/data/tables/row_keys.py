"""Extract the group or the time of each row, for cross-validation splits."""

from typing import Any

import numpy as np

from prepwise.core.profile import resolve_column_name
from prepwise.data.tables.convert import to_column
from prepwise.data.tables.table import Table
from prepwise.data.values.column import MISSING_CODE, Codes, Column, Floats, NumericColumn
from prepwise.data.values.dates import parse_dates
from prepwise.data.values.numbers import parse_numbers
from prepwise.errors import DataError


def resolve_key_column(name_or_values: Any, table: Table, parameter_name: str) -> Column:
    """Return the column of `table` with that name, or convert one value per row to a column."""
    if isinstance(name_or_values, str | int):
        return table.get_column(resolve_column_name(name_or_values, table.column_indices))
    if np.ndim(name_or_values) != 1 or len(name_or_values) != table.row_count:
        raise DataError(
            f"{parameter_name} must be a column name or have one value for each of the {table.row_count:,} rows, "
            f"got {type(name_or_values).__name__} with shape {np.shape(name_or_values)}"
        )
    values = name_or_values if hasattr(name_or_values, "iloc") else np.asarray(name_or_values)
    return to_column(values, parameter_name)


def to_group_codes(column: Column) -> Codes:
    """Return the group code of each row, or -1 where the group is missing."""
    strings = column.as_strings()
    return strings.expand_to_rows(strings.categories.entry_codes, MISSING_CODE)


def to_time_values(column: Column, date_order: str | None = None) -> Floats:
    """Return for each row a number that increases with time, or NaN where the time is missing."""
    if isinstance(column, NumericColumn):
        return column.to_floats()
    if column.ordered:
        return np.where(column.codes < 0, np.nan, column.codes)
    dates = parse_dates(column, date_order)
    if dates.ambiguous and not date_order:
        raise DataError(
            "the dates in the time column parse both day first and month first; set the column's format to "
            "'dmy' or 'mdy'"
        )
    if np.isfinite(dates.seconds).any():
        return column.expand_to_rows(dates.seconds)
    return column.expand_to_rows(parse_numbers(column).values)
