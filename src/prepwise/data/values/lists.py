"""Parse values that hold several items: tags such as `oak, elm`, or numbers such as `(40.7, -74.0)`."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from prepwise.data.values.column import Codes, Floats, StringColumn, match_regex

LIST_AGGREGATIONS: dict[str, Callable[[list[float]], float]] = {
    "count": len,
    "sum": sum,
    "mean": fmean,
    "min": min,
    "max": max,
}

_SEPARATOR_PATTERNS = {",": ",", ";": ";", "|": r"\|", "/": "/", "+": r" \+ ", "&": " & ", "x": " ?[x×] ?", " ": " +"}
_TAG_SEPARATORS = ",;|/+& "
_COMMON_TAG_SEPARATORS = ",;|"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_BRACKETED = re.compile(r"(?:point ?)?[(\[{](.*)[)\]}]", re.DOTALL)
_MAX_SAMPLE_SIZE = 1000  # categories inspected
_MAX_SAMPLE_BYTES, _MIN_SAMPLE_SIZE = 2_000_000, 30  # bound the sample if the strings are long
_MIN_CONSISTENT_FRACTION = 0.9  # of rows that must be numeric, or of one length, for the column to count as such
_MIN_MULTI_ITEM_FRACTION = 0.1
_MAX_ITEMS = 100


class Pick(NamedTuple):
    """The specification of one numeric feature that is extracted from a list."""

    separator: str
    kind: str  # "tag", "item", or a key of LIST_AGGREGATIONS
    which: int | str = 0  # the tag, or the index of the item
    length: int = 0  # the length that a list must have for an item to be extracted


def split_list_items(key: str, separator: str) -> list[str]:
    """Split `key` into its non-empty items, removing enclosing brackets and quotes."""
    match = _BRACKETED.fullmatch(key)
    content = match[1] if match else key
    return [item for part in re.split(_SEPARATOR_PATTERNS[separator], content) if (item := part.strip(" '\"\n"))]


def extract_list_feature(column: StringColumn, pick: Pick) -> Floats:
    """Compute `pick` for each dictionary entry: NaN if the entry is missing, or numbers are required and absent."""
    values: Sequence[float]
    if pick.kind == "tag":
        values = [pick.which in items for items in _parse_item_lists(column, pick.separator)]
    elif pick.kind == "item":
        values = [
            numbers[int(pick.which)] if numbers and len(numbers) == pick.length else np.nan
            for numbers in _parse_number_lists(column, pick.separator)
        ]
    else:
        values = [_aggregate_numbers(numbers, pick.kind) for numbers in _parse_number_lists(column, pick.separator)]
    return np.where(column.is_missing_token, np.nan, values)


def _parse_item_lists(column: StringColumn, separator: str) -> list[list[str]]:
    cache_key = ("items", separator)
    if cache_key not in column.parse_cache:
        column.parse_cache[cache_key] = [split_list_items(key, separator) for key in column.keys.to_pylist()]
    return column.parse_cache[cache_key]  # type: ignore[no-any-return]


def _parse_number_lists(column: StringColumn, separator: str) -> list[list[float] | None]:
    """Return the numbers of each dictionary entry, or None if one of its items is not a number."""
    cache_key = ("numbers", separator)
    if cache_key not in column.parse_cache:
        column.parse_cache[cache_key] = [
            list(map(float, items)) if _is_number_list(items) else None
            for items in _parse_item_lists(column, separator)
        ]
    return column.parse_cache[cache_key]  # type: ignore[no-any-return]


def _aggregate_numbers(numbers: list[float] | None, aggregation: str) -> float:
    if numbers is None:
        return np.nan
    if not numbers:
        return 0 if aggregation in ("count", "sum") else np.nan
    return LIST_AGGREGATIONS[aggregation](numbers)


def _is_number_list(items: list[str]) -> bool:
    return all(map(_NUMBER.fullmatch, items))


def infer_tag_separator(keys: Sequence[str]) -> str:
    """Return the separator that splits `keys` into the fewest distinct items."""

    def count_distinct_items(separator: str) -> int:
        return len({item for key in keys[:_MAX_SAMPLE_SIZE] for item in split_list_items(key, separator)})

    return min(_TAG_SEPARATORS, key=count_distinct_items)


def infer_number_list_layout(column: StringColumn) -> tuple[str, int]:
    """Return the separator under which most rows are lists of numbers, and their length (0 if it varies)."""
    keys = [key.lower() for key in column.categories.keys[:_MAX_SAMPLE_SIZE].to_pylist()]
    row_counts = column.categories.counts[:_MAX_SAMPLE_SIZE]
    lengths = {}
    for separator in _SEPARATOR_PATTERNS:
        item_lists = (split_list_items(key, separator) for key in keys)
        lengths[separator] = np.array([len(items) if _is_number_list(items) else 0 for items in item_lists], int)
    best_separator = max(lengths, key=lambda separator: row_counts[lengths[separator] > 0].sum())
    return best_separator, _find_fixed_length(lengths[best_separator], row_counts)


def _find_fixed_length(lengths: Codes, row_counts: Codes) -> int:
    """Return the list length that nearly all rows have, or 0 if there is none or it exceeds `_MAX_ITEMS`."""
    modal_length = int(np.bincount(lengths, row_counts, 1).argmax())
    is_fixed = row_counts[lengths == modal_length].sum() >= _MIN_CONSISTENT_FRACTION * row_counts.sum()
    return modal_length if is_fixed and modal_length <= _MAX_ITEMS else 0


def infer_list_kind(column: StringColumn, parses_as_decimal: bool = False) -> str | None:
    """Return "tags" or "numbers" if the values of `column` are lists of these, and otherwise None.

    `parses_as_decimal` states that the values are also valid numbers with a decimal comma, such as 2,5.
    """
    categories = column.categories
    cumulative_bytes = pc.binary_length(categories.keys[:_MAX_SAMPLE_SIZE]).to_numpy().cumsum()
    sample_size = max(cumulative_bytes.searchsorted(_MAX_SAMPLE_BYTES), _MIN_SAMPLE_SIZE)
    keys, row_counts = categories.keys[:sample_size], categories.counts[:sample_size]
    if match_regex(keys, r"[,;|/ ]|\d[x×]\d").sum() < 5:
        return None
    lowercase_keys = [key.lower() for key in keys.to_pylist()]
    is_bracketed = all(map(_BRACKETED.fullmatch, lowercase_keys))
    min_multi_item_rows = _MIN_MULTI_ITEM_FRACTION * row_counts.sum()
    separators = [","] if parses_as_decimal else list(_SEPARATOR_PATTERNS)
    for separator in separators:
        if row_counts[match_regex(keys, _SEPARATOR_PATTERNS[separator])].sum() < min_multi_item_rows:
            continue
        item_lists = [split_list_items(key, separator) for key in lowercase_keys]
        lengths = np.array(list(map(len, item_lists)))
        if row_counts[lengths > 1].sum() < min_multi_item_rows:
            continue
        numeric_row_count = row_counts[list(map(_is_number_list, item_lists))].sum()
        is_numeric = numeric_row_count >= _MIN_CONSISTENT_FRACTION * row_counts.sum()

        # A fixed length suggests positional items, as in a pair, a date or a sentence, unless the syntax is a list's.
        fixed_length = _find_fixed_length(lengths, row_counts)
        is_common_separator = separator in _COMMON_TAG_SEPARATORS
        has_list_syntax = is_bracketed or (fixed_length > 2 and is_common_separator)
        can_be_unordered = not fixed_length or parses_as_decimal or (not is_numeric and has_list_syntax)
        min_lists_per_tag = 1.5 if is_common_separator else 3
        if separator in _TAG_SEPARATORS and can_be_unordered and _has_tags(item_lists, is_numeric, min_lists_per_tag):
            return "tags"
        if is_numeric and not parses_as_decimal and len(lowercase_keys) > 20:
            return "numbers"
    return None


def _has_tags(item_lists: Sequence[list[str]], is_numeric: bool, min_lists_per_tag: float) -> bool:
    """Return whether the items behave like tags: they recur in many combinations, and at any index."""
    item_counts = Counter(item for items in item_lists for item in items)
    frequent_items = item_counts.most_common(_MAX_ITEMS)
    if len(item_lists) < min_lists_per_tag * len(frequent_items):
        return False
    if sum(count for _, count in frequent_items) < 0.8 * item_counts.total():
        return False

    # The components of an address or a path always occur at the same index.
    multi_item_lists = [items for items in item_lists if len(items) > 1]
    first_items = {items[0] for items in item_lists if items}
    later_items = {item for items in multi_item_lists for item in items[1:]}
    if 2 * len(first_items & later_items) < min(len(first_items), len(later_items)) or len(later_items) < 3:
        return False
    if is_numeric and len(item_counts) > _MAX_ITEMS / 2:
        return False
    if is_numeric and len(later_items - first_items) > max(1, len(later_items) / 4):
        return False

    # A tag does not repeat within a list, unlike the digits on either side of a decimal comma.
    repeating_count = sum(len(set(items)) < len(items) for items in multi_item_lists)
    return repeating_count <= 0.02 * len(multi_item_lists)
