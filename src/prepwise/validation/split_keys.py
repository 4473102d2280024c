"""Encode the groups or the times that define a split as one integer code per row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from prepwise.data.tables import Table
from prepwise.data.tables.row_keys import resolve_key_column, to_group_codes, to_time_values
from prepwise.errors import DataError
from prepwise.validation.splits import IndexArray


def encode_groups(groups: Any, table: Table, row_indices: IndexArray) -> IndexArray:
    """Return the group code of each of `row_indices`. `groups` is a column of `table`, or one value per row."""
    codes = to_group_codes(resolve_key_column(groups, table, "groups"))[row_indices]
    if missing_count := np.count_nonzero(codes < 0):
        raise DataError(f"groups is missing in {missing_count:,} rows; assign them a group, or drop them")
    return codes


def encode_times(time: Any, table: Table, row_indices: IndexArray, formats: Mapping[Any, str]) -> IndexArray:
    """Return the dense rank of the time of each of `row_indices`, so that a larger code is later."""
    declared_format = formats.get(time) if isinstance(time, str | int) else None
    date_order = declared_format if declared_format in ("dmy", "mdy") else None
    timestamps = to_time_values(resolve_key_column(time, table, "time"), date_order)[row_indices]
    if invalid_count := np.count_nonzero(~np.isfinite(timestamps)):
        raise DataError(
            f"time is missing or cannot be parsed as a date or a number in {invalid_count:,} rows; "
            "correct them, or drop them"
        )
    return np.unique(timestamps, return_inverse=True)[1]
