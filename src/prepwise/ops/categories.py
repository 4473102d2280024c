"""The operation that reads columns as category codes."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepwise.core.facts import Value
from prepwise.data.tables import NumericColumn, StringColumn, Table
from prepwise.data.values.column import normalize_strings, to_category_keys, to_numpy_mask
from prepwise.errors import format_name_list
from prepwise.ops.base import FIRST_CATEGORY_CODE, MISSING_CODE, UNSEEN_CODE, IndexArray, Numbers, ReadOperation
from prepwise.ops.input_validation import MIN_ROWS_FOR_SHIFT_WARNING, warn_about_column, warn_if_mostly_missing
from prepwise.ops.parse_cache import ParseCache

_MAX_DIGITS = 30  # a longer digit string is matched only with its leading zeros


class ReadCategories(ReadOperation):
    """Encode each value as 2 plus the index of its key, 1 if it is missing, and 0 if it is unseen.

    A value is stripped of whitespace. It then matches the equal key, or else the first key that differs only in case.
    """

    op: Literal["levels"] = "levels"
    keys: list[list[str]]
    missing: tuple[Value, ...] = ()  # declared sentinel values
    # The non-ASCII spellings in the training data, by column index. Only the exports use them.
    spellings: dict[int, list[str]] = {}
    novelty: Numbers  # the expected fraction of unseen categories in each column
    complete: list[int] = []  # indices of the columns that had almost no missing values in training

    @cached_property
    def _encoders(self) -> list["_CategoryEncoder"]:
        return [_CategoryEncoder(keys, self.missing) for keys in self.keys]

    @cached_property
    def _cache(self) -> ParseCache:
        return ParseCache(self.columns, self._encode_column)

    def run(self, table: Table) -> IndexArray:
        warned_indices: set[int] = set()
        columns = [self._cache.parse_column(table, index, warned_indices) for index in range(self.width)]
        codes = np.array(columns, dtype=np.intp).T
        if table.row_count >= MIN_ROWS_FOR_SHIFT_WARNING and codes.min() == UNSEEN_CODE:
            self._warn_if_mostly_unseen(codes)
        warn_if_mostly_missing(self.columns, codes, self.complete, lambda block: block == MISSING_CODE)
        return codes

    def _encode_column(self, table: Table, index: int, warned_indices: set[int]) -> IndexArray:
        name, encoder = self.columns[index], self._encoders[index]
        column = table.get_column(name)
        strings = column.as_strings()
        codes = encoder.encode_strings(strings)
        if isinstance(column, NumericColumn):
            has_warned = encoder.match_numeric_values(name, strings, codes)
            if has_warned:
                warned_indices.add(index)
        return strings.expand_to_rows(codes, MISSING_CODE)

    def _warn_if_mostly_unseen(self, codes: IndexArray) -> None:
        unseen_fractions = (codes == UNSEEN_CODE).mean(axis=0)
        for name, fraction, expected_fraction in zip(self.columns, unseen_fractions, self.novelty, strict=True):
            if fraction > 0.5 + expected_fraction:
                warn_about_column(name, f"{fraction:.0%} of the values are categories that were not seen in training")


class _CategoryEncoder:
    """Maps the dictionary entries of one column to category codes."""

    def __init__(self, keys: list[str], sentinels: Sequence[Value]) -> None:
        self._keys = pa.array(keys, pa.large_string())
        self._folded_keys = to_category_keys(self._keys)
        self._is_case_sensitive = not self._folded_keys.equals(self._keys)
        self._sentinels = sentinels

    @cached_property
    def _canonical_keys(self) -> pa.Array:
        return _canonicalize_integers(self._folded_keys)

    @cached_property
    def _codes_by_value(self) -> dict[float, list[int]]:
        """The codes of each numeric value that has a key with leading or trailing zeros, which a number drops."""
        codes_by_value: dict[float, list[int]] = {}
        zero_padded_codes = set()
        for code, key in enumerate(self._keys.to_pylist(), FIRST_CATEGORY_CODE):
            if re.fullmatch(r"-?\d{1,15}(\.\d+)?", key):
                codes_by_value.setdefault(float(key), []).append(code)
            if re.match(r"-?0\d|.*\..*0$", key):
                zero_padded_codes.add(code)
        return {value: codes for value, codes in codes_by_value.items() if zero_padded_codes.intersection(codes)}

    def encode_strings(self, column: StringColumn) -> IndexArray:
        """Return the code of each dictionary entry of `column`."""
        key_indices = pc.index_in(column.keys, self._folded_keys).fill_null(UNSEEN_CODE - FIRST_CATEGORY_CODE)
        codes = key_indices.to_numpy() + np.intp(FIRST_CATEGORY_CODE)
        if self._is_case_sensitive:
            exact_indices = pc.index_in(normalize_strings(column.dictionary), self._keys).fill_null(-1).to_numpy()
            codes = np.where(exact_indices < 0, codes, exact_indices + FIRST_CATEGORY_CODE)
        codes[column.is_missing_token | column.match_entries(self._sentinels)] = MISSING_CODE

        # A change of dtype turns 01100 into 1100, and true or yes into 1, so retry unseen entries in canonical form.
        needs_retry = (codes == UNSEEN_CODE) & (pc.utf8_length(column.keys).to_numpy() <= _MAX_DIGITS)
        if needs_retry.any():
            matches = pc.index_in(_canonicalize_integers(column.keys.filter(needs_retry)), self._canonical_keys)
            matched_codes = matches.fill_null(0).to_numpy() + FIRST_CATEGORY_CODE
            codes[needs_retry] = np.where(to_numpy_mask(matches.is_null()), UNSEEN_CODE, matched_codes)
        return np.asarray(codes)

    def match_numeric_values(self, name: str, column: StringColumn, codes: IndexArray) -> bool:
        """Update `codes` in place by numeric equality: in a numeric column, the category "1.10" arrives as 1.1.

        Return whether a warning about an ambiguous match was emitted.
        """
        if not self._codes_by_value:
            return False
        has_warned = False
        for index, key in enumerate(column.keys.to_pylist()):
            if not re.fullmatch(r"-?[\d.]+", key):
                continue
            candidates = self._codes_by_value.get(float(key), [])
            if len(candidates) > 1:
                categories = format_name_list(self._keys[code - FIRST_CATEGORY_CODE].as_py() for code in candidates)
                warn_about_column(
                    name, f"the number {key} could be any of the categories {categories}; pass the column as text"
                )
                has_warned = True
            elif candidates and codes[index] == UNSEEN_CODE:
                codes[index] = candidates[0]
        return has_warned


def _canonicalize_integers(keys: pa.Array) -> pa.Array:
    """Replace boolean words with 1 and 0, and zero-pad digit strings to `_MAX_DIGITS`."""
    keys = pc.replace_substring_regex(keys, "^(true|yes)$", "1")
    keys = pc.replace_substring_regex(keys, "^(false|no)$", "0")
    return pc.if_else(pc.utf8_is_digit(keys), pc.utf8_lpad(keys, _MAX_DIGITS, "0"), keys)
