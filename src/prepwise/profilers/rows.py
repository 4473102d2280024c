"""Facts about the order of the rows, and the dependence between them. The target is not used."""

from collections.abc import Mapping

import numpy as np

from prepwise.core.facts import Value
from prepwise.core.sampling import sample_row_indices
from prepwise.data.tables import StringColumn
from prepwise.data.values.dates import parse_dates
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.profilers.columns import MeasuredColumn, get_row_values
from prepwise.steps.learning.entity_search import (
    MAX_SEARCH_COLUMNS,
    find_entity_key,
    find_stable_columns,
    get_leading_rows,
    sample_search_rows,
)
from prepwise.steps.learning.row_dependence import hash_rows

_MIN_ROWS = 50  # a smaller table can be sorted by chance, or because it was entered manually
_SORT_SAMPLE_ROWS = 200
_MIN_ORDERED_FRACTION = 0.97  # of the pairs of consecutive rows
_MIN_CHANGES = 3
_MAX_ORDER_COLUMNS = 200  # only the first columns of a wide table are tested for an order


def compute_dependence_facts(columns: Mapping[str, MeasuredColumn], row_count: int) -> dict[str, Value]:
    """Return the table facts about duplicate rows and repeated entities."""
    if row_count < _MIN_ROWS:
        return {}
    all_columns = list(columns.values())
    sampled_columns = [all_columns[index] for index in sample_row_indices(len(all_columns), MAX_SEARCH_COLUMNS, 0)]
    sample = _stack_values(sampled_columns, sample_search_rows(row_count))
    facts: dict[str, Value] = {"table.duplicate_share": 1 - len(np.unique(hash_rows(sample, 0))) / len(sample)}
    key = find_entity_key(sample)
    if key is not None:
        facts["table.entity_log_ratio"] = round(max(key.log_ratio, 0.0), 9)
    numeric_columns = [column for column in sampled_columns if "variance" in column.facts]
    if numeric_columns:
        stable_count = len(find_stable_columns(_stack_values(numeric_columns, get_leading_rows(row_count))))
        if stable_count:
            facts["table.stable_columns"] = stable_count
    return facts


def add_order_facts(columns: Mapping[str, MeasuredColumn], row_count: int) -> None:
    """Set `sorts_rows` and `contiguous` in the facts of `columns`, in place."""
    if row_count < _MIN_ROWS:
        return
    spaced_rows = np.linspace(0, row_count - 1, min(row_count, _SORT_SAMPLE_ROWS)).astype(np.intp)
    for measured in list(columns.values())[:_MAX_ORDER_COLUMNS]:
        if _sorts_rows(measured, spaced_rows):
            measured.facts["sorts_rows"] = True
        if _is_contiguous(measured):
            measured.facts["contiguous"] = True


def _stack_values(columns: list[MeasuredColumn], row_indices: IndexArray) -> FloatArray:
    return np.array([get_row_values(column, row_indices) for column in columns]).T


def _sorts_rows(measured: MeasuredColumn, row_indices: IndexArray) -> bool:
    """Return whether the column holds dates or integers that are monotone on `row_indices`."""
    column = measured.column
    is_date = float(measured.facts.get("date_share", 0)) >= 0.5
    if is_date and isinstance(column, StringColumn):
        values = np.append(parse_dates(column).seconds, np.nan)[column.codes[row_indices]]
    elif is_date or (measured.facts.get("whole") and measured.facts.get("number_share")):
        values = get_row_values(measured, row_indices)
    else:
        return False
    differences = np.diff(values)
    increases, decreases = np.count_nonzero(differences > 0), np.count_nonzero(differences < 0)
    change_count = increases + decreases
    return bool(change_count >= _MIN_CHANGES and max(increases, decreases) >= _MIN_ORDERED_FRACTION * change_count)


def _is_contiguous(measured: MeasuredColumn) -> bool:
    """Return whether nearly every row that repeats a value directly follows a row with that value."""
    repeat_count = int(measured.facts["present"]) - int(measured.facts["distinct"])
    if repeat_count < _MIN_ROWS or float(measured.facts["top_share"]) > 0.5:  # a dominant value is adjacent by chance
        return False
    column = measured.column
    if isinstance(column, StringColumn):
        adjacent_count = np.count_nonzero((column.codes[1:] == column.codes[:-1]) & (column.codes[1:] >= 0))
    else:
        adjacent_count = np.count_nonzero(column.values[1:] == column.values[:-1])
    return bool(adjacent_count >= _MIN_ORDERED_FRACTION * repeat_count)
