"""Detect subtotal rows, which a report or a pivot table puts between the rows that they sum."""

from collections.abc import Iterable, Mapping
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from prepwise.data.tables import NumericColumn, StringColumn
from prepwise.data.values.column import Floats, match_regex
from prepwise.profilers.columns import MeasuredColumn

_TOTAL_WORD = r"((sub|sous)[- ]?)?total(e|s|es)?|(sub)?totaal|sum|(zwischen|gesamt)?summe|gesamt(ergebnis)?|ergebnis"
_NON_LATIN_TOTAL_WORD = "итого?|[小合][计計]"  # `\b` only matches next to ASCII characters
_TOTAL_PREFILTER = f"(?i){_TOTAL_WORD}|{_NON_LATIN_TOTAL_WORD}"  # compiles much faster than `_TOTAL_LABEL`
_TOTAL_LABEL = (
    rf"(?i)^\W*(({_TOTAL_WORD})\b.{{0,40}}|.{{0,40}}\b({_TOTAL_WORD})\W*|.{{0,40}}({_NON_LATIN_TOTAL_WORD}).{{0,40}})$"
)
_SUBTOTAL_LABEL = r"(?i)(sub|sous)[- ]?tota|zwischensumme|小[计計]"
_MAX_NUMERIC_COLUMNS = 20
_RELATIVE_TOLERANCE = 5e-3  # the terms of a printed sum are rounded


def add_subtotal_facts(columns: Mapping[str, MeasuredColumn], target: MeasuredColumn) -> None:
    """Set `subtotal_rows` on each column whose labels mark rows that are sums of other rows, in place.

    The label "Total" is also a company name and a category, so it counts only if some numeric column confirms it.
    """
    for measured in columns.values():
        column = measured.column
        if not isinstance(column, StringColumn) or not match_regex(column.dictionary, _TOTAL_PREFILTER).any():
            continue
        is_label = match_regex(column.dictionary, _TOTAL_LABEL)
        is_total = column.expand_to_rows(is_label, False)
        if not 0 < 2 * is_total.sum() <= len(is_total):
            continue
        has_subtotal_label = match_regex(column.dictionary.filter(is_label), _SUBTOTAL_LABEL).any()
        numeric_columns = islice(_iter_numbers([target, *columns.values()]), _MAX_NUMERIC_COLUMNS)
        if has_subtotal_label or any(_are_sums(values, is_total) for values in numeric_columns):
            measured.facts["subtotal_rows"] = int(is_total.sum())


def _iter_numbers(columns: Iterable[MeasuredColumn]) -> Iterable[Floats]:
    """Yield the values of each numeric column with more than two distinct values, with 0 for a missing value."""
    for measured in columns:
        if int(measured.facts["distinct"]) <= 2:
            continue
        if isinstance(measured.column, NumericColumn):
            yield np.nan_to_num(measured.column.to_floats())
        elif measured.numbers is not None:
            yield np.nan_to_num(measured.column.expand_to_rows(measured.numbers))


def _are_sums(values: Floats, is_total: NDArray[np.bool_]) -> bool:
    """Return whether most rows in `is_total` are sums of the adjacent rows, or together the sum of all other rows."""
    totals = values[is_total]
    # Block i consists of the rows between total i - 1 and total i.
    block_indices = np.cumsum(is_total)[~is_total]
    block_sums = np.bincount(block_indices, values[~is_total], len(totals) + 1)
    block_sizes = np.bincount(block_indices, minlength=len(totals) + 1)
    for blocks in (slice(None, -1), slice(1, None)):  # the totals are below their rows, or above them
        is_sum = np.isclose(totals, block_sums[blocks], _RELATIVE_TOLERANCE, 0) & (totals != 0)
        if 2 * np.count_nonzero(is_sum & (block_sizes[blocks] > 1)) >= len(totals):
            return True
    # This holds in any row order. A grand total counts each row a second time.
    expected_sums = block_sums.sum() * np.array([1, 2])
    return bool(totals.sum() and np.isclose(totals.sum(), expected_sums, _RELATIVE_TOLERANCE / 10, 0).any())
