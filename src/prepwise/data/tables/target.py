"""Validate the target and convert it to a column."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import is_list_like
from scipy import sparse

from prepwise.core.plan import Declared
from prepwise.data.tables.convert import to_column
from prepwise.data.values.column import MISSING_CODE, Column, NumericColumn, parse_numeric_sentinels
from prepwise.data.values.numbers import parse_numbers
from prepwise.errors import DataError

_NO_DECLARATION = Declared()
_UNSUPERVISED_HINT = (
    'fit advise(X, None, model, task="unsupervised").pipeline() on X and y: its steps ignore the target'
)


def as_target(y: Any, row_count: int) -> Column:
    """Convert `y` to a column, after checking that it is one-dimensional and has `row_count` values."""
    if y is None:
        # scikit-learn's estimator checks require this wording.
        raise DataError("this method requires y to be passed, but the target y is None")
    if isinstance(y, str):
        raise DataError(f"y must be the values of the target column, not its name {y!r}")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if sparse.issparse(y):
        raise DataError(f"a multi-output target is not supported, and y is a sparse matrix; {_UNSUPERVISED_HINT}")
    if not isinstance(y, pd.Series | pd.Index | pd.Categorical | pa.Array | pa.ChunkedArray):
        y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
        if y.ndim == 2 and y.shape[1] == 1:
            y = y[:, 0]
        if y.dtype.names:
            raise DataError(
                f"a survival target is not supported, and y is a structured array with the fields {y.dtype.names}; "
                f"{_UNSUPERVISED_HINT}"
            )
        if y.ndim != 1:
            raise DataError(
                f"y must be one target column, got shape {y.shape}: a multi-output or survival target is not "
                f"supported. Call advise separately for each output, or {_UNSUPERVISED_HINT}"
            )
    if isinstance(y, pd.Series | np.ndarray) and y.dtype == object and is_list_like(next(iter(y), None)):
        raise DataError(f"a multi-output target is not supported, and y holds lists of values; {_UNSUPERVISED_HINT}")
    if len(y) != row_count:
        raise DataError(f"X and y differ in length: the table has {row_count:,} rows and the target has {len(y):,}")
    return to_column(y, "the target")


def find_missing_targets(target: Column) -> NDArray[np.bool_]:
    """Return a mask of the rows whose target is missing, infinite, or a missing token such as `?`.

    A classifier would treat such a token as a class.
    """
    if isinstance(target, NumericColumn):
        return ~np.isfinite(target.to_floats())
    return target.expand_to_rows(target.is_missing_token, True)


def get_target_name(y: Any) -> str | None:
    """Return the name of `y`, a series or a table of one column, or None if it has none."""
    label = y.columns[0] if isinstance(y, pd.DataFrame) and y.shape[1] == 1 else getattr(y, "name", None)
    return None if label is None or label == "" else str(label)


def parse_target(y: Any, task: str, declared: Declared = _NO_DECLARATION) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Convert a target read from a file to model input, and return it with a mask of the non-missing rows."""
    target = as_target(y, len(y)).mask_sentinels(declared.missing)
    if task == "regression":
        numbers = _parse_target_numbers(target, declared).mask_sentinels(declared.missing).to_floats()
        return numbers, np.isfinite(numbers)
    if isinstance(target, NumericColumn):
        numbers = target.to_floats()
        is_valid = np.isfinite(numbers)
        return np.where(is_valid, numbers, 0).astype(np.int64), is_valid
    codes = target.expand_to_rows(target.categories.entry_codes, MISSING_CODE)
    class_labels = np.array([*target.categories.names.to_pylist(), ""], dtype=object)
    return class_labels[codes], codes >= 0


def convert_text_target(y: Any, target: Column, task: str, declared: Declared) -> Any:
    """Return `y`, whose column is `target`, as floats if it is a regression target that holds text, and else as is."""
    if task != "regression" or isinstance(target, NumericColumn):
        return y
    return _parse_target_numbers(target.mask_sentinels(declared.missing), declared).to_floats()


def find_declared_sentinels(target: Column, task: str, declared: Declared) -> NDArray[np.bool_]:
    """Return a mask of the rows whose target is a declared sentinel value. In regression, `-200,0` matches -200."""
    is_sentinel = _match_sentinels(target, declared)
    if task == "regression" and declared.missing:
        is_sentinel |= _match_sentinels(_parse_target_numbers(target, declared), declared)
    return is_sentinel


def _match_sentinels(target: Column, declared: Declared) -> NDArray[np.bool_]:
    if isinstance(target, NumericColumn):
        return np.isin(target.to_floats(), parse_numeric_sentinels(declared.missing))
    return target.expand_to_rows(target.match_entries(declared.missing), False)


def _parse_target_numbers(target: Column, declared: Declared) -> NumericColumn:
    if isinstance(target, NumericColumn):
        return target
    numbers = parse_numbers(target, decimal_comma=declared.decimal_comma)
    return NumericColumn("number", target.expand_to_rows(numbers.values))
