"""Join keys: their normalization, and a hash index over the keys of a related table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from prepwise.data.tables import Table
from prepwise.data.values.column import MISSING_TOKEN_ARRAY, Column

Indices = NDArray[np.intp]

NO_KEY = -1
# Each pattern's first group is the key. They remove what a change of dtype appends: "7.0" and "2024-05-01 00:00:00".
KEY_PATTERNS = {".0": r"^(-?(?:0|[1-9]\d*))\.0+$", "00:00:00": r"^(\d{4}-\d\d-\d\d)[ T]00:00:00$"}


def normalize_keys(column: Column) -> tuple[pa.Array, Indices]:
    """Return the normalized strings of `column`, null for a missing key, and each row's index in them, or -1.

    `7`, `7.0` and `" 7"` all become "7". Leading zeros and letter case are significant.
    """
    strings = column.as_strings()
    keys = pc.utf8_trim_whitespace(strings.dictionary)
    for substring, pattern in KEY_PATTERNS.items():
        if pc.any(pc.match_substring(keys, substring)).as_py():
            keys = pc.replace_substring_regex(keys, pattern, r"\1")
    is_missing = pc.is_in(pc.utf8_lower(keys), MISSING_TOKEN_ARRAY)
    return pc.if_else(is_missing, None, keys), strings.codes


class KeyIndex:
    """Numbers the distinct keys of a related table. A key consists of one value from each of `columns`.

    `codes` holds each row's key number, or `NO_KEY` if any part of its key is missing.
    """

    def __init__(self, columns: Sequence[Column]) -> None:
        self._part_indexes: list[pd.Index] = []
        self._prefix_indexes: list[pd.Index] = []  # the distinct combinations of the first 2, 3, ... parts
        for column in columns:
            keys, entry_indices = normalize_keys(column)
            encoded = keys.dictionary_encode()
            self._part_indexes.append(pd.Index(encoded.dictionary.to_numpy(zero_copy_only=False), dtype=object))
            part_codes = _expand_codes(encoded.indices.fill_null(NO_KEY).to_numpy(), entry_indices)
            if len(self._part_indexes) == 1:
                self.codes, self.key_count = part_codes, len(encoded.dictionary)
                continue
            pairs = combine_codes(self.codes, part_codes, len(encoded.dictionary))
            distinct_pairs = pd.Index(pd.unique(pairs[pairs != NO_KEY]))
            self._prefix_indexes.append(distinct_pairs)
            self.codes, self.key_count = distinct_pairs.get_indexer(pairs), len(distinct_pairs)

    def find_codes(self, table: Table, names: Sequence[str]) -> Indices:
        """Return the number of the key `names` for each row of `table`, or `NO_KEY` if the related table lacks it."""
        codes, *other_parts = (
            _find_part_codes(index, table, name) for index, name in zip(self._part_indexes, names, strict=True)
        )
        for part_codes, part_index, prefix_index in zip(
            other_parts, self._part_indexes[1:], self._prefix_indexes, strict=True
        ):
            codes = prefix_index.get_indexer(combine_codes(codes, part_codes, len(part_index)))
        return codes

    def count_rows(self) -> Indices:
        """Return the number of rows of each key."""
        return np.bincount(self.codes + 1, minlength=self.key_count + 1)[1:]


def combine_codes(first: Indices, second: Indices, second_count: int) -> Indices:
    """Return one code per pair of codes, or `NO_KEY` if either is missing."""
    return np.where((first < 0) | (second < 0), NO_KEY, first * second_count + second)


def _is_normalized(value: object) -> bool:
    if type(value) is str:
        return value == value.strip() and not any(substring in value for substring in KEY_PATTERNS)
    return type(value) is int


def _find_part_codes(index: pd.Index, table: Table, name: str) -> Indices:
    values = table.python_columns and table.python_columns[table.column_indices[name]]
    if values and all(map(_is_normalized, values)):  # for one row, Arrow's setup takes longer than the search
        return np.array([index.get_loc(key) if key in index else NO_KEY for key in map(str, values)], np.intp)
    keys, entry_indices = normalize_keys(table.get_column(name))
    entry_codes = index.get_indexer(pd.Index(keys.to_numpy(zero_copy_only=False), dtype=object))
    return _expand_codes(entry_codes, entry_indices)


def _expand_codes(entry_codes: Indices, entry_indices: Indices) -> Indices:
    return np.append(entry_codes, NO_KEY).astype(np.intp).take(entry_indices)
