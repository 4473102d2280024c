"""Detection of duplicate rows, which inflate a cross-validated score when they fall on both sides of a split.

Rows that repeat by nature, as in a table of a few categorical columns, are not duplicates: new rows will repeat them
too, so holding all of them out would understate the score.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prepwise.data.tables import NumericColumn, Table
from prepwise.validation.splits import IndexArray

_MAX_EXPECTED_COUNT = 0.1  # of a row, if the columns were independent; above it, the row may repeat by chance
_MAX_CONTINUOUS_AGREEMENT = 0.05  # the probability that two random rows have the same target
_MAX_RELATIVE_DISAGREEMENT = 0.1  # of the targets of identical inputs, relative to that of random rows


def find_original_rows(table: Table, columns: Sequence[str], y: NDArray[Any]) -> IndexArray | None:
    """Return, for each row, the index of the first row that it duplicates or its own. Return None if none does.

    Duplicates are equal in `columns`, and too improbable to repeat by chance. A continuous target must be equal too.
    A discrete target is often equal by chance, and grouping by it would make a row's fold depend on its own target.
    So there, equal inputs are duplicates if they nearly always have equal targets across the table.
    """
    row_indices = np.arange(table.row_count)
    row_codes, log_probabilities = _encode_sparse_rows(table) if table.is_sparse else _encode_rows(table, columns)
    target_codes = pd.factorize(y)[0]
    target_frequencies = _compute_frequencies(target_codes)
    if target_frequencies.mean() <= _MAX_CONTINUOUS_AGREEMENT:
        row_codes = _combine_codes(row_codes, target_codes)
        log_probabilities = log_probabilities + np.log(target_frequencies)

    _, first_rows = np.unique(row_codes, return_index=True)
    is_improbable = log_probabilities < np.log(_MAX_EXPECTED_COUNT / table.row_count)
    original_rows = np.where(is_improbable, first_rows[row_codes], row_indices)
    is_duplicate = original_rows != row_indices
    if not is_duplicate.any():
        return None
    originals = original_rows[is_duplicate]
    disagreement = np.mean(target_codes[is_duplicate] != target_codes[originals])
    chance_disagreement = np.mean(1 - target_frequencies[originals])
    return original_rows if disagreement <= _MAX_RELATIVE_DISAGREEMENT * chance_disagreement else None


def _encode_rows(table: Table, columns: Sequence[str]) -> tuple[IndexArray, Any]:
    """Return a code that is equal for equal rows, and each row's log probability under independent columns."""
    row_codes = np.zeros(table.row_count, np.intp)
    log_probabilities = np.zeros(table.row_count)
    for name in columns:
        column = table.get_column(name)
        values = column.values if isinstance(column, NumericColumn) else column.codes
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        if isinstance(column, NumericColumn) and column.missing_mask is not None:
            codes = np.where(column.missing_mask, 0, codes + 1)
        row_codes = _combine_codes(row_codes, codes)
        if row_codes.max() == table.row_count - 1:  # all rows are distinct
            break
        log_probabilities += np.log(_compute_frequencies(codes))
    return row_codes, log_probabilities


def _encode_sparse_rows(table: Table) -> tuple[IndexArray, Any]:
    """Like `_encode_rows`, with a random projection as the hash, and the probability of a row's non-zero columns."""
    matrix = table.matrix.tocsr()
    hashes = matrix @ np.random.default_rng(0).normal(size=matrix.shape[1])
    is_nonzero = matrix != 0
    densities = np.asarray(is_nonzero.sum(axis=0)).ravel().clip(1) / table.row_count
    row_codes = pd.factorize(hashes, use_na_sentinel=False)[0]
    return row_codes, is_nonzero @ np.log(densities)


def _combine_codes(first_codes: IndexArray, second_codes: IndexArray) -> IndexArray:
    """Return consecutive codes from 0 for the distinct pairs."""
    return np.asarray(pd.factorize(first_codes * (second_codes.max() + 1) + second_codes)[0])


def _compute_frequencies(codes: IndexArray) -> NDArray[np.float64]:
    """Return, for each row, the fraction of rows that have its code."""
    return np.bincount(codes)[codes] / len(codes)
