"""The two library-independent column representations: numeric values and dictionary-encoded strings."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from prepwise.core.facts import Value
from prepwise.data.missing_tokens import UNIVERSAL_MISSING_TOKENS

Floats = NDArray[np.float64]
Codes = NDArray[np.signedinteger[Any]]

MISSING_CODE = -1
RARE_FORMAT_FRACTION = 0.05  # a format that occurs in at most this fraction of a column's rows is treated as noise
MISSING_TOKEN_ARRAY = pa.array(UNIVERSAL_MISSING_TOKENS, pa.large_string())

_MIN_CASE_VARIANT_ROWS = 5  # rows that a case variant needs to be a separate category
_BOOLEAN_WORDS = pa.array(["yes", "no", "true", "false"], pa.large_string())  # never split by case
_MIN_VALID_SECONDS, _MAX_VALID_SECONDS = np.array(["0002", "9999"], "M8[s]").astype(np.int64).tolist()


def to_string_array(values: Sequence[object]) -> pa.Array:
    """Convert each value to a string, independently of the others. An integral float is formatted as an integer."""
    # A lone surrogate cannot be encoded as UTF-8.
    return pa.array([_format_value(value).encode(errors="replace") for value in values], pa.large_string())


def _format_value(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.ndarray):  # str(ndarray) rounds the elements and elides those in the middle
        return str(value.tolist())
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def to_numpy_mask(array: pa.Array) -> NDArray[np.bool_]:
    """Convert a boolean Arrow array to numpy."""
    return array.to_numpy(zero_copy_only=False)  # type: ignore[no-any-return]


def match_regex(strings: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Return a mask of the `strings` that contain a match of the RE2 `pattern`."""
    return to_numpy_mask(pc.match_substring_regex(strings, pattern))


def mask_sentinel_dates(seconds: Floats) -> Floats:
    """Replace timestamps before the year 2 or from 9999 on with NaN: databases store these for a missing date."""
    return np.where((seconds < _MIN_VALID_SECONDS) | (seconds >= _MAX_VALID_SECONDS), np.nan, seconds)


def try_cast(strings: pa.Array, data_type: pa.DataType) -> pa.Array | None:
    """Cast `strings` to `data_type`, or return None if any of them is invalid."""
    try:
        strings[:8].cast(data_type)  # a failing cast is slow in Arrow, so try a short prefix first
        return strings.cast(data_type)
    except pa.ArrowInvalid:
        return None


def normalize_strings(strings: pa.Array) -> pa.Array:
    """Trim whitespace and apply Unicode NFKC normalization, which maps full-width digits to ASCII."""
    if pc.string_is_ascii(strings).false_count:
        strings = to_string_array([unicodedata.normalize("NFKC", text) for text in strings.to_pylist()])
    return pc.utf8_trim_whitespace(strings)


def to_category_keys(strings: pa.Array) -> pa.Array:
    """Return keys that are equal for strings differing only in case, padding, Unicode form or a trailing `.0`."""
    keys = pc.utf8_lower(normalize_strings(strings))
    if pc.match_substring(keys, ".0").true_count:
        keys = pc.replace_substring_regex(keys, r"^(-?\d+)\.0+$", r"\1")
    return keys


def to_distinct_keys(category_names: pa.Array) -> pa.Array:
    """Return a key for each category, preserving case only where two keys would otherwise collide."""
    keys = to_category_keys(category_names)
    if not len(keys):
        return keys
    codes = keys.dictionary_encode().indices.to_numpy()
    is_duplicate = np.bincount(codes)[codes] > 1
    return pc.if_else(is_duplicate, normalize_strings(category_names), keys)


class Categories(NamedTuple):
    """The categories of a string column. Several dictionary entries may belong to one category."""

    keys: pa.Array  # as returned by `to_distinct_keys`
    counts: Codes  # the row count of each category
    entry_codes: Codes  # the category of each dictionary entry; MISSING_CODE for a missing token or an unused entry
    dictionary: pa.Array
    first_entries: Codes  # the index in `dictionary` of each category's first entry

    @property
    def names(self) -> pa.Array:
        """The first entry of each category, without padding. It is not stored, since it copies all the text."""
        return pc.utf8_trim_whitespace(self.dictionary).take(self.first_entries)


@dataclass(frozen=True, eq=False)
class StringColumn:
    """A dictionary-encoded string column. Parsers process each dictionary entry once instead of each row."""

    storage: str  # "text" or "category"
    codes: Codes  # for each row, an index into `dictionary`, or MISSING_CODE
    dictionary: pa.Array
    ordered: bool = False
    # Parse results by style, so that transforming a column right after fitting on it does not parse it again.
    parse_cache: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def counts(self) -> Codes:
        """The row count of each dictionary entry."""
        return np.bincount(self.codes + 1, minlength=len(self.dictionary) + 1)[1:]

    @cached_property
    def keys(self) -> pa.Array:
        """The normalized, lower-case form of each dictionary entry."""
        return to_category_keys(self.dictionary)

    @cached_property
    def is_missing_token(self) -> NDArray[np.bool_]:
        """A mask of the dictionary entries that denote a missing value."""
        return to_numpy_mask(pc.is_in(self.keys, MISSING_TOKEN_ARRAY))

    @cached_property
    def categories(self) -> Categories:
        """The categories that occur in the column, excluding missing tokens."""
        valid_entries = np.flatnonzero(~self.is_missing_token & (self.counts > 0))
        keys = self.keys if len(valid_entries) == len(self.keys) else self.keys.take(valid_entries)
        encoded = keys.dictionary_encode()
        category_codes = encoded.indices.to_numpy()
        if len(encoded.dictionary) < len(valid_entries):
            keys, category_codes = self._split_case_variants(valid_entries, encoded.dictionary, category_codes)
        del encoded  # releases a copy of all the text
        category_count = len(keys)
        entry_codes = np.full(len(self.dictionary), MISSING_CODE)
        entry_codes[valid_entries] = category_codes
        # The last assignment to an index wins, so assigning in reverse selects each category's first entry.
        first_entries = np.empty(category_count, dtype=np.intp)
        first_entries[category_codes[::-1]] = valid_entries[::-1]
        counts = np.bincount(category_codes, self.counts[valid_entries], minlength=category_count).astype(np.intp)
        return Categories(keys, counts, entry_codes, self.dictionary, first_entries)

    def _split_case_variants(self, valid_entries: Codes, keys: pa.Array, key_codes: Codes) -> tuple[pa.Array, Codes]:
        """Make frequent case variants of a key separate categories. Rare variants join the most frequent one.

        `key_codes` gives the index in `keys` of each of `valid_entries`. Return the updated keys and codes.
        """
        variants = normalize_strings(self.dictionary.take(valid_entries)).dictionary_encode()
        variant_codes = variants.indices.to_numpy()
        variant_counts = np.bincount(variant_codes, self.counts[valid_entries])
        variant_keys = np.empty(len(variant_counts), np.intp)
        variant_keys[variant_codes] = key_codes

        key_counts = np.bincount(variant_keys, variant_counts)
        min_counts = np.maximum(_MIN_CASE_VARIANT_ROWS, RARE_FORMAT_FRACTION * key_counts[variant_keys])
        is_case_insensitive = to_numpy_mask(pc.is_in(keys, _BOOLEAN_WORDS)) | match_regex(keys, r"^-?\d+$")
        is_frequent = (variant_counts >= min_counts) & ~is_case_insensitive[variant_keys]
        separate_variants = np.flatnonzero(is_frequent & (np.bincount(variant_keys, is_frequent)[variant_keys] > 1))
        if not len(separate_variants):
            return keys, key_codes

        # The separate variants are appended to `keys` by descending frequency; unused keys are then dropped.
        separate_variants = separate_variants[np.argsort(-variant_counts[separate_variants], kind="stable")]
        split_keys, most_frequent = np.unique(variant_keys[separate_variants], return_index=True)
        category_by_key = np.arange(len(keys))
        category_by_key[split_keys] = len(keys) + most_frequent
        category_by_variant = category_by_key[variant_keys]
        category_by_variant[separate_variants] = len(keys) + np.arange(len(separate_variants))
        used_categories, category_codes = np.unique(category_by_variant[variant_codes], return_inverse=True)
        all_keys = pa.concat_arrays([keys, variants.dictionary.take(separate_variants)])
        return all_keys.take(used_categories), category_codes

    def expand_to_rows(self, entry_values: NDArray[Any], missing: Any = np.nan) -> NDArray[Any]:
        """Map one value per dictionary entry to one value per row. Null rows get `missing`."""
        return np.append(entry_values, [missing]).take(self.codes)

    def match_entries(self, values: Sequence[Value]) -> NDArray[np.bool_]:
        """Return a mask of the dictionary entries whose key equals that of one of `values`."""
        if not values:
            return np.zeros(len(self.dictionary), dtype=bool)
        return to_numpy_mask(pc.is_in(self.keys, to_category_keys(to_string_array(values))))

    def mask_sentinels(self, sentinels: Sequence[Value]) -> "StringColumn":
        """Return the column with the rows that equal one of `sentinels` marked as missing."""
        if not sentinels:
            return self
        is_sentinel = self.match_entries(sentinels)
        entry_codes = np.where(is_sentinel, MISSING_CODE, np.arange(len(is_sentinel)))
        return replace(self, codes=self.expand_to_rows(entry_codes, MISSING_CODE))

    def as_strings(self) -> "StringColumn":
        return self


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """A column of numbers, booleans, timestamps or durations."""

    storage: str  # "number", "boolean", "datetime" (seconds since 1970, UTC) or "duration" (seconds)
    values: NDArray[Any]  # floats with NaN for missing values, or integers
    missing_mask: NDArray[np.bool_] | None = None  # for integers, which would lose precision as floats
    zone: tzinfo | None = None  # of a datetime; if None, the values are naive local times
    ticks_per_second: float = 1.0  # the resolution of a duration's dtype

    @property
    def finite_values(self) -> NDArray[Any]:
        """The values that are neither missing nor infinite."""
        if self.values.dtype.kind != "f":
            return self.values if self.missing_mask is None else self.values[~self.missing_mask]
        is_finite = np.isfinite(self.values)
        return self.values if is_finite.all() else self.values[is_finite]

    def to_floats(self, origin: int = 0) -> Floats:
        """Return `values - origin` as floats. The result may be the user's array and must not be modified."""
        values = self.values
        if origin and values.dtype.kind == "f":
            values = values - origin
        elif origin:
            # Unsigned arithmetic wraps around, so the difference is exact.
            values = (values.astype(np.uint64) - np.uint64(origin % 2**64)).view(np.int64)
        floats = values.astype(np.float64, copy=False)
        return floats if self.missing_mask is None else np.where(self.missing_mask, np.nan, floats)

    def mask_sentinels(self, sentinels: Sequence[Value]) -> "NumericColumn":
        """Return the column with the rows that equal one of `sentinels` marked as missing."""
        if not sentinels:
            return self
        parse_sentinels = _parse_timestamp_sentinels if self.storage == "datetime" else parse_numeric_sentinels
        sentinel_values = parse_sentinels(sentinels)
        if not sentinel_values:
            return self
        floats = self.to_floats()
        is_sentinel = np.isin(floats, sentinel_values)
        if self.values.dtype.kind != "f":
            return replace(self, missing_mask=is_sentinel | np.isnan(floats))
        return replace(self, values=np.where(is_sentinel, np.nan, floats))

    def as_strings(self) -> StringColumn:
        """Return the column as dictionary-encoded strings. Infinite values become missing."""
        is_missing = ~np.isfinite(self.values) if self.missing_mask is None else self.missing_mask
        encoded = pa.array(self.values + 0, mask=is_missing).dictionary_encode()  # adding 0 turns -0.0 into 0.0
        dictionary = encoded.dictionary
        if self.storage == "boolean":
            dictionary = dictionary.cast(pa.bool_())
        elif self.storage == "datetime":
            dictionary = dictionary.cast(pa.int64(), safe=False).cast(pa.timestamp("s"))
        else:
            try:
                dictionary = dictionary.cast(pa.int64())
            except pa.ArrowInvalid:
                dictionary = to_string_array(_restore_float32_decimals(dictionary.to_numpy()).tolist())
        codes = encoded.indices.fill_null(MISSING_CODE).to_numpy()
        return StringColumn("text", codes, dictionary.cast(pa.large_string()))


Column = StringColumn | NumericColumn


def parse_numeric_sentinels(sentinels: Sequence[Value]) -> list[float]:
    """Return the `sentinels` that parse as numbers, followed by the float32 roundings of the non-integers."""
    numbers = []
    for sentinel in sentinels:
        with suppress(ValueError):
            numbers.append(float(sentinel))
    return numbers + [float(np.float32(number)) for number in numbers if number % 1 > 0]


def _parse_timestamp_sentinels(sentinels: Sequence[Value]) -> list[float]:
    """Return the `sentinels` that parse as timestamps, in seconds since 1970."""
    timestamps = []
    for sentinel in sentinels:
        with suppress(ValueError):
            timestamps.append(pd.Timestamp(str(sentinel)).timestamp())
    return timestamps


def _restore_float32_decimals(values: NDArray[Any]) -> NDArray[Any]:
    """Round values that came from float32 to their shortest decimal, so that 0.1 is one category in both widths."""
    if values.dtype.kind != "f":
        return values
    restored = values.copy()
    fractional_indices = np.flatnonzero(values % 1)
    float32_values = values[fractional_indices].astype(np.float32)
    is_float32 = float32_values == values[fractional_indices]
    restored[fractional_indices[is_float32]] = float32_values[is_float32].astype(str).astype(np.float64)
    return restored
