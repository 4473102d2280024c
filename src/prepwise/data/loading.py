"""Load training rows from a table that may not fit in memory: a Dask or Spark frame, or a file."""

import os
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prepwise.core.naming import allocate_unique_name
from prepwise.core.profile import resolve_column_name
from prepwise.core.sampling import sample_row_indices
from prepwise.data.size_limits import compute_sample_size
from prepwise.data.tables import as_target
from prepwise.data.tables.lazy import is_lazy, is_spark, sample_lazy_frame
from prepwise.data.tables.rows import take_rows
from prepwise.errors import DataError, PrepwiseWarning, UsageError


def load_training_data(X: Any, y: Any, random_state: int) -> tuple[Any, Any]:
    """Return `X` and `y` in memory, sampling the rows of a table that is too large.

    In-memory inputs are returned unchanged. If `X` is a lazy frame or a path, `y` is the name of the target column
    or None; with a Dask frame it may also be the target values.
    """
    if not is_lazy(X) and not isinstance(X, str | os.PathLike):
        return X, y
    is_dask = is_lazy(X) and not is_spark(X)
    if is_dask and type(y).__module__.startswith("dask"):
        target_name = allocate_unique_name("target", set(map(str, X.columns)))
        X, y = X.assign(**{target_name: y}), target_name
    if is_dask and hasattr(y, "__len__") and not isinstance(y, str):
        target_indices = _align_target(X, y)
        frame = sample_lazy_frame(X, partial(compute_sample_size, len(X.columns)), random_state)
        _warn_if_sampled(frame, random_state)
        target_indices = target_indices[sample_row_indices(len(target_indices), len(frame), random_state)]
        # The rows are returned in the order of y, which is also that of any weights and groups.
        order = np.argsort(target_indices)
        return frame.take(order), take_rows(y, target_indices[order])
    if y is not None and not isinstance(y, str | int):
        raise UsageError(
            f"y must be the name of the target column when X is a Spark frame or a path, got {type(y).__name__}; "
            "a Dask frame also accepts target values, and prepwise.read_table loads a file into memory"
        )
    if is_lazy(X):
        if y is not None:
            resolve_column_name(y, list(map(str, X.columns)))  # raises an error before any row is computed
        frame = sample_lazy_frame(X, partial(compute_sample_size, len(X.columns)), random_state)
    else:
        # Deferred, so that in-memory use does not import the file readers.
        from prepwise.data.files.batches import read_table_bounded

        frame = read_table_bounded(X, random_state=random_state)
    _warn_if_sampled(frame, random_state)
    if y is None:
        return frame, None
    labels = {str(label): label for label in frame.columns}
    target = frame.pop(labels[resolve_column_name(y, labels)])
    return frame, target


def _align_target(X: Any, y: Any) -> NDArray[np.intp]:
    """Return the position in the in-memory target `y` of each row of the Dask frame `X`.

    Dask reorders rows, as `from_pandas` does by index, so a pandas target is aligned by its index.
    """
    index = X.index.compute()
    as_target(y, len(index))  # validates the shape of y
    positions = np.arange(len(index))
    hint = "make the target a column of X, and pass its name as y"
    if not isinstance(y, pd.Series | pd.DataFrame):
        if _is_sorted_by_from_pandas(X):
            raise DataError(f"dask.dataframe.from_pandas sorted the rows of X, and y has no index to align by; {hint}")
        return positions
    if y.index.equals(index):
        return positions
    if y.index.is_unique and index.is_unique and index.isin(y.index).all():
        return np.asarray(y.index.get_indexer(index))
    # A frame that is read from files numbers the rows of each partition from 0.
    has_default_index = index.dtype.kind == "i" and ((index == 0) | (np.diff(index, prepend=-1) == 1)).all()
    if has_default_index and y.index.equals(pd.RangeIndex(len(y))) and not _is_sorted_by_from_pandas(X):
        return positions
    raise DataError(f"the index of y does not match that of the Dask frame X, so the rows cannot be aligned; {hint}")


def _is_sorted_by_from_pandas(X: Any) -> bool:
    """Return whether the Dask frame `X` derives from a pandas frame whose rows `from_pandas` reorders."""
    return any(
        expression.sort and not expression.operand("frame").index.is_monotonic_increasing
        for expression in X.expr.walk()
        if type(expression).__name__ == "FromPandas"
    )


def _warn_if_sampled(frame: pd.DataFrame, random_state: int) -> None:
    if total_row_count := frame.attrs.get("sampled_from"):
        warnings.warn(
            f"using a uniform sample of {len(frame):,} of the table's {total_row_count:,} rows "
            f"(random_state={random_state})",
            PrepwiseWarning,
            stacklevel=4,
        )
