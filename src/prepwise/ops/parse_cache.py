"""A cache of parsed values. For a single row, the overhead of calling Arrow far exceeds the time spent parsing."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from prepwise.data.tables import Table

_MAX_ENTRIES_PER_COLUMN = 10_000
_CACHEABLE_TYPES = {str, int, float, bool, type(None)}

# Called with (table, column_index, warned_indices). It adds `column_index` to the set if it emits a warning.
ColumnParser = Callable[[Table, int, set[int]], Any]


class ParseCache:
    """Memoize `parser` per value, for tables that are given as Python values.

    This is correct because a parsed value never depends on the other rows of its batch.
    """

    def __init__(self, columns: Sequence[str], parser: ColumnParser) -> None:
        self._columns = columns
        self._parser = parser
        self._entries: defaultdict[int, dict[tuple[type, object], float]] = defaultdict(dict)

    def parse_column(self, table: Table, column_index: int, warned_indices: set[int]) -> Any:
        """Return the parsed values of `columns[column_index]`.

        Values that are unparseable or cause a warning are not cached, so that the warning is emitted on every call.
        """
        raw_values = None
        if table.python_columns:
            raw_values = table.python_columns[table.column_indices[self._columns[column_index]]]
        if not raw_values or not _CACHEABLE_TYPES.issuperset(map(type, raw_values)):
            return self._parser(table, column_index, warned_indices)

        # A key includes the type because True == 1. NaN is keyed as None because NaN != NaN.
        keys = [(type(raw_value), raw_value if raw_value == raw_value else None) for raw_value in raw_values]
        entries = self._entries[column_index]
        try:
            return [entries[key] for key in keys]
        except KeyError:
            pass

        values = self._parser(table, column_index, warned_indices)
        free_count = _MAX_ENTRIES_PER_COLUMN - len(entries)
        if column_index not in warned_indices and free_count > 0:
            for key, value in zip(keys[:free_count], values[:free_count].tolist(), strict=True):
                is_unparseable = value != value and key[1] is not None
                if not is_unparseable:
                    entries[key] = value
        return values
