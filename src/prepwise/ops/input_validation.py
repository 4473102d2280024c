"""Warnings about inputs at prediction time that deviate from the training data."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prepwise.data.tables import StringColumn
from prepwise.data.values.numbers import match_numeric_missing_tokens
from prepwise.errors import PrepwiseWarning

MIN_ROWS_FOR_SHIFT_WARNING = 20  # in a smaller batch, a majority of new values can occur by chance
_MIN_ROWS_FOR_MISSING_WARNING = 5  # in a smaller batch, an entirely missing column can occur by chance
_NEARLY_ALL_FRACTION = 0.9
_UNPARSEABLE_FRACTION_MARGIN = 0.1  # tolerated in addition to twice the fraction in training


def compute_unparseable_fraction(column: StringColumn, values: NDArray[Any]) -> float:
    """Return the fraction of rows that were parsed to NaN in `values` and are not missing-value tokens."""
    is_unparseable = np.isnan(values) & ~match_numeric_missing_tokens(column)
    return float(column.counts[is_unparseable].sum() / max(len(column.codes), 1))


def warn_if_unparseable(
    name: str, column: StringColumn, values: NDArray[Any], training_fraction: float, expected_kind: str
) -> bool:
    """Emit a warning if far more values are unparseable than `training_fraction`, and return whether it was emitted."""
    if not np.isnan(values).any():
        return False
    fraction = compute_unparseable_fraction(column, values)
    if fraction > 2 * training_fraction + _UNPARSEABLE_FRACTION_MARGIN:
        warn_about_column(
            name, f"{fraction:.0%} of the values cannot be parsed as {expected_kind} and are treated as missing"
        )
        return True
    return False


def find_complete_columns(missing_fractions: Any) -> list[int]:
    """Return the indices of the columns that had almost no missing values in training."""
    return [index for index, fraction in enumerate(missing_fractions) if fraction <= 1 - _NEARLY_ALL_FRACTION]


def warn_if_mostly_missing(
    names: Sequence[str],
    block: NDArray[Any],
    complete_indices: Iterable[int],
    is_missing: Callable[[Any], Any] = np.isnan,
) -> None:
    """Emit a warning for each column in `complete_indices` that is almost entirely missing in `block`."""
    if len(block) < _MIN_ROWS_FOR_MISSING_WARNING:
        return
    # Screen an evenly spaced sample of rows, so that most columns need no full count.
    stride = max(len(block) // MIN_ROWS_FOR_SHIFT_WARNING, 1)
    is_candidate = is_missing(block[::stride]).mean(axis=0) > 0.5
    if not is_candidate.any():
        return
    for index in complete_indices:
        if not is_candidate[index]:
            continue
        fraction = is_missing(block[:, index]).mean()
        if fraction > _NEARLY_ALL_FRACTION:
            warn_about_column(
                names[index],
                f"{fraction:.0%} of the values are missing or empty, unlike in training; check the data source",
            )


def warn_about_column(name: str, message: str) -> None:
    """Emit a `PrepwiseWarning` with `message`, prefixed with the column's `name`."""
    warnings.warn(f"column {name!r}: {message}", PrepwiseWarning, stacklevel=3)
