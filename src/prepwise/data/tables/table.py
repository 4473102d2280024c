"""A uniform view of every supported table type. Each column is converted on first access."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from prepwise.core import limits
from prepwise.data.size_limits import check_column_count
from prepwise.data.tables.convert import to_column
from prepwise.data.values.column import Column, Floats
from prepwise.errors import DataError, LimitError, format_name_list

_MAX_PYTHON_ROWS = 4  # up to this many rows, serving from Python lists is faster than from arrays
_MAX_SERIES_COLUMNS = 200  # with more columns, creating a Series for each is slow
_MATERIALIZE_METHODS = ("compute", "toPandas", "collect", "to_pandas")
_NUMPY_NUMBER_TYPES = {np.dtype(code).type for code in "?" + np.typecodes["AllInteger"] + np.typecodes["Float"]}
_PYTHON_NUMBER_TYPES = {float, int, bool, type(None)}


@dataclass(slots=True)
class Table:
    """A read-only view of the user's table."""

    column_indices: dict[str, int]  # by name, in column order
    row_count: int
    get_raw_column: Callable[[int], Any]  # returns the unconverted column at an index
    named: bool = True  # False if the names x0, x1, ... were generated
    python_columns: list[list[Any]] | None = None  # by index, if the input was a few rows of Python values
    matrix: Any = None  # if the input was a numeric array, or a sparse matrix (stored as CSC)
    _column_cache: dict[int, Column] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return list(self.column_indices)

    @property
    def shape(self) -> tuple[int, int]:
        return self.row_count, len(self.column_indices)

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.matrix)  # type: ignore[no-any-return]

    def get_column(self, name: str) -> Column:
        """Return the column `name`, converting it on first access."""
        index = self.column_indices[name]
        column = self._column_cache.get(index)
        if column is None:
            column = to_column(self.get_raw_column(index), name)
            if not self.is_sparse:  # caching every column of a sparse table would make it dense
                self._column_cache[index] = column
        return column

    def with_column_indices(self, column_indices: dict[str, int]) -> "Table":
        """Return a view that selects or renames columns, and shares the cache of converted columns."""
        return Table(
            column_indices,
            self.row_count,
            self.get_raw_column,
            self.named,
            self.python_columns,
            self.matrix,
            self._column_cache,
        )

    def select_columns(self, names: Iterable[str]) -> "Table":
        """Return a view of the columns `names`, in that order."""
        return self.with_column_indices({name: self.column_indices[name] for name in names})

    def check_dense_size(self, column_count: int) -> None:
        """Raise `LimitError` if the table is sparse and `column_count` dense columns would be too large."""
        if self.row_count * column_count > limits.MAX_DENSE_VALUES and self.is_sparse:
            raise LimitError(
                f"the model needs dense input, but {self.row_count:,} rows × {column_count:,} columns are past the "
                f"limit of {limits.MAX_DENSE_VALUES:,} values; choose a model that accepts sparse input"
            )

    def to_float_matrix(self) -> Floats | None:
        """Return a new float array of all columns, or None if they would have to be converted one by one."""
        indices = list(self.column_indices.values())
        if self.is_sparse:
            return self.matrix[:, indices].toarray(order="F")  # type: ignore[no-any-return]
        if self.matrix is not None:
            return self.matrix[:, indices].astype(np.float64, order="F", copy=False)  # type: ignore[no-any-return]
        if self.python_columns is not None:
            columns = [self.python_columns[index] for index in indices]
            if _PYTHON_NUMBER_TYPES.issuperset(map(type, chain.from_iterable(columns))):
                with suppress(OverflowError):  # an integer greater than the largest float
                    return np.array(columns, dtype=np.float64).T
        return None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Return the unconverted values, for a third-party parse step."""
        columns = [np.asarray(self.get_raw_column(index), dtype=dtype) for index in self.column_indices.values()]
        return np.column_stack(columns)


def as_table(X: Any, *, serving: bool = False) -> Table:
    """Return a view of a pandas, polars or Arrow table, an array, a sparse matrix, a dict, or a list of rows.

    With `serving`, dtypes need not be preserved. That enables a fast path for a few rows, and a Series as one row.
    """
    if isinstance(X, Table):
        return X
    if isinstance(X, Mapping):
        return _from_mapping(X)
    if isinstance(X, pd.DataFrame):
        labels = X.columns.tolist()
        if serving and len(X) <= _MAX_PYTHON_ROWS:
            return _from_python_columns(labels, _to_python_columns(X), len(X))
        return _from_frame(X, _index_column_labels(labels))
    if serving and isinstance(X, pd.Series) and X.index.inferred_type == "string":
        return _from_python_columns(X.index.tolist(), [[value] for value in X.tolist()], 1)
    if sparse.issparse(X):
        return _from_sparse(X)
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
        return _from_arrow_stream(X)
    if isinstance(X, Sequence) and X and all(isinstance(row, Mapping) for row in X):
        return _from_records(X)
    if isinstance(X, Sequence) and X and all(hasattr(row, "_asdict") for row in X):
        return as_table([row._asdict() for row in X])
    # Converting a lazy frame (Dask, Spark) to an array would drop its column names.
    for method_name in _MATERIALIZE_METHODS:
        if hasattr(type(X), method_name):
            materialized = getattr(X, method_name)()
            if type(materialized) is type(X):
                return _from_array(materialized)
            return as_table(materialized, serving=serving)
    if hasattr(X, "columns"):
        return as_table(pd.DataFrame(np.asarray(X), columns=list(X.columns)), serving=serving)
    return _from_array(X)


def _index_column_labels(labels: Sequence[object]) -> dict[str, int]:
    """Map each label, as a string, to its index. Raise `DataError` for duplicates."""
    check_column_count(len(labels))
    column_indices = {str(label): index for index, label in enumerate(labels)}
    if len(column_indices) < len(labels):
        duplicates = [name for name, count in Counter(map(str, labels)).items() if count > 1]
        raise DataError(f"the table has duplicate column names: {format_name_list(duplicates)}")
    return column_indices


def _generate_column_indices(column_count: int) -> dict[str, int]:
    check_column_count(column_count)
    return {f"x{index}": index for index in range(column_count)}


def _to_python_columns(X: pd.DataFrame) -> list[list[Any]]:
    # iloc is twice as fast for one row with strings. In an all-numeric row it would convert integers to floats.
    if len(X) == 1:
        row = X.iloc[0]
        if row.dtype == object:
            return [[value.item() if type(value) in _NUMPY_NUMBER_TYPES else value] for value in row.to_numpy()]
    return X.to_numpy(dtype=object).T.tolist()  # type: ignore[no-any-return]


def _from_frame(X: pd.DataFrame, column_indices: dict[str, int]) -> Table:
    if len(column_indices) <= _MAX_SERIES_COLUMNS:
        return Table(column_indices, len(X), [series for _, series in X.items()].__getitem__)
    # The float columns of a wide frame are extracted as one array.
    is_float = (X.dtypes == np.float64).to_numpy()
    is_all_float = is_float.all()
    float_matrix = (X if is_all_float else X.iloc[:, is_float]).to_numpy(np.float64)
    other_series = (series for _, series in X.iloc[:, ~is_float].items())
    columns: dict[int, Any] = dict(zip(np.flatnonzero(is_float).tolist(), float_matrix.T, strict=True))
    columns.update(zip(np.flatnonzero(~is_float).tolist(), other_series, strict=True))
    return Table(column_indices, len(X), columns.__getitem__, matrix=float_matrix if is_all_float else None)


def _from_arrow_stream(X: Any) -> Table:
    try:
        # polars' `to_arrow` produces only types that Arrow's compute functions support.
        arrow_table = X.to_arrow() if hasattr(X, "to_arrow") else pa.table(X)
    except pa.ArrowInvalid as error:
        raise DataError(
            f"a column of X has a type that Arrow does not support, such as Int128; cast it first ({error})"
        ) from None
    return Table(_index_column_labels(arrow_table.column_names), arrow_table.num_rows, arrow_table.column)


def _from_python_columns(labels: Sequence[object], columns: list[list[Any]], row_count: int) -> Table:
    return Table(_index_column_labels(labels), row_count, columns.__getitem__, python_columns=columns)


def _from_records(X: Sequence[Mapping[Any, Any]]) -> Table:
    labels = list(dict.fromkeys(chain.from_iterable(X)))
    check_column_count(len(labels))
    missing_count = len(X) * len(labels) - sum(map(len, X))
    if missing_count > limits.MAX_DENSE_VALUES:
        raise LimitError(
            f"the {len(X):,} rows of X have {len(labels):,} different keys and {missing_count:,} missing values, past "
            f"the limit of {limits.MAX_DENSE_VALUES:,}; convert them to a sparse matrix, as DictVectorizer does"
        )
    return _from_python_columns(labels, [[row.get(label) for row in X] for label in labels], len(X))


def _from_mapping(X: Mapping[Any, Any]) -> Table:
    """Interpret `X` as columns of equal length if all its values are sequences, and otherwise as one row."""
    values = list(X.values())
    if values and all(isinstance(value, list | np.ndarray | pd.Series) for value in values):
        lengths = set(map(len, values))
        if len(lengths) > 1:
            raise DataError(f"the columns of X differ in length, from {min(lengths):,} to {max(lengths):,} values")
        return Table(_index_column_labels(list(X)), len(values[0]), values.__getitem__)
    return _from_python_columns(list(X), [[value] for value in values], 1)


def _from_sparse(X: Any) -> Table:
    if X.ndim != 2:
        raise DataError(f"X must be 2-dimensional (rows and columns), got a sparse array with shape {X.shape}")
    column_indices = _generate_column_indices(X.shape[1])
    matrix = sparse.csc_matrix(X, dtype=np.float64, copy=True)
    matrix.sum_duplicates()

    def get_dense_column(index: int) -> Any:
        return matrix[:, [index]].toarray().ravel()

    return Table(column_indices, X.shape[0], get_dense_column, named=False, matrix=matrix)


def _from_array(X: Any) -> Table:
    # Without dtype=object, numpy would convert rows of mixed types to strings.
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if isinstance(X, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(X), np.nan, array.astype(object))
    if array.dtype.names:
        return as_table(pd.DataFrame(array))
    if array.ndim != 2:
        raise DataError(
            f"X must be 2-dimensional (rows and columns), got {type(X).__name__} with {array.ndim} dimension(s). "
            "Reshape your data, or read a file with prepwise.read_table"
        )
    matrix = array if array.dtype.kind in "fiub" else None
    column_indices = _generate_column_indices(array.shape[1])
    return Table(column_indices, len(array), lambda index: array[:, index], named=False, matrix=matrix)
