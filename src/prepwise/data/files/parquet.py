"""Read a Parquet file, whose column names and types are stored in its schema."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from prepwise.core import limits
from prepwise.data.files.sampling import Sampler
from prepwise.data.files.type_inference import EXACT_INTEGER_LIMIT, STRING_TYPE, check_column_names, to_text
from prepwise.data.size_limits import check_column_count
from prepwise.errors import LimitError

_VALUES_PER_BATCH = 1 << 20
_UNNAMED_INDEX_PREFIXES = ("__index_level_", "__null_dask_index__")  # a named index is a data column


def open_parquet_file(source: str | Path | IO[bytes], **options: Any) -> pq.ParquetFile:
    """Open `source` with the `options` of `ParquetFile`. Raise `LimitError` before a huge footer is parsed."""
    _check_footer_size(source)
    try:
        return pq.ParquetFile(
            source,
            pre_buffer=False,
            # In nanoseconds, Spark's INT96 timestamps would overflow outside the years 1677 to 2262.
            coerce_int96_timestamp_unit="us",
            # The footer starts with the list of the schema's root and columns.
            thrift_container_size_limit=limits.MAX_COLUMNS + 1,
            thrift_string_size_limit=limits.MAX_PARQUET_FOOTER_BYTES,
            **options,
        )
    except OSError as error:
        if "Exceeded size limit" in str(error):
            check_column_count(limits.MAX_COLUMNS + 1)
        raise


def _check_footer_size(source: str | Path | IO[bytes]) -> None:
    """Check the footer's size, which grows with columns × row groups, and is stored before the final signature."""
    with open(source, "rb") if isinstance(source, str | Path) else nullcontext(source) as file:
        file_size = file.seek(0, os.SEEK_END)
        file.seek(max(file_size - 8, 0))
        trailer = file.read(8)
    footer_size = int.from_bytes(trailer[:4], "little")
    if trailer[4:] == b"PAR1" and limits.MAX_PARQUET_FOOTER_BYTES < footer_size < file_size:
        raise LimitError(
            f"the Parquet footer has {footer_size:,} bytes, past the limit of {limits.MAX_PARQUET_FOOTER_BYTES:,}; "
            "write fewer columns or larger row groups"
        )


def read_parquet(stream: IO[bytes], sampler: Sampler) -> pd.DataFrame:
    """Read the rows of a Parquet file that `sampler` selects."""
    file = open_parquet_file(stream, buffer_size=1 << 16)
    check_column_names(file.schema_arrow.names)
    if sampler.size is None:
        table = flatten_table(file.read(), 0)
    else:
        batches = file.iter_batches(max(256, _VALUES_PER_BATCH // max(1, file.metadata.num_columns)))
        tables = (flatten_table(pa.Table.from_batches([batch]), sampler.seen_row_count) for batch in batches)
        table = sampler.sample_batches(tables)
    check_column_names(table.column_names)
    return cast_to_pandas_types(table).to_pandas(date_as_object=False)


def flatten_table(table: pa.Table, first_row_index: int) -> pa.Table:
    """Return the data columns of `table`, with structs flattened and in types that Arrow can filter."""
    # For a RangeIndex, such as consecutive years, pandas stores only the start and the step.
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *table.column_names):
            values = index["start"] + index["step"] * np.arange(first_row_index, first_row_index + len(table))
            table = table.append_column(str(index["name"]), [values])
    table = table.drop_columns([name for name in table.column_names if name.startswith(_UNNAMED_INDEX_PREFIXES)])
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    columns = [_cast_column(column) if _is_view_type(column.type) else column for column in table.columns]
    return pa.table(columns, names=table.column_names)


def cast_to_pandas_types(table: pa.Table) -> pa.Table:
    """Cast each column to a type that pandas represents losslessly and without Python objects."""
    return pa.table(list(map(_cast_column, table.columns)), names=table.column_names)


def _cast_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type) or _is_view_type(column.type):
        return pa.array([None if value is None else to_text(value) for value in column.to_pylist()], STRING_TYPE)
    if pa.types.is_decimal(column.type):
        strings = column.cast(STRING_TYPE)  # Arrow's direct cast to float is inexact in the last digit
        if column.type.scale == 0 and _has_large_integers(strings):
            return strings
        return strings.cast(pa.float64())
    if pa.types.is_integer(column.type) and column.null_count and _has_large_integers(column):
        return column.cast(STRING_TYPE)
    return column


def _is_view_type(data_type: pa.DataType) -> bool:
    return "_view" in str(data_type)


def _has_large_integers(column: pa.ChunkedArray) -> bool:
    """Return whether `column` has a value beyond the range in which float64 represents integers exactly."""
    max_magnitude = pc.max(pc.abs(column.cast(pa.float64(), safe=False))).as_py() or 0
    return bool(max_magnitude >= EXACT_INTEGER_LIMIT)
