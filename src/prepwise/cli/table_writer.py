"""Writes a stream of tables as CSV or Parquet. Files are written atomically."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from prepwise.core.atomic_write import write_atomically
from prepwise.core.text import escape_control_characters, escape_spreadsheet_formula
from prepwise.data.files.type_inference import to_text
from prepwise.errors import UsageError

_FORMAT_BY_SUFFIX = {".parquet": "parquet", ".pq": "parquet", ".tsv": "\t"}  # any other suffix gives CSV
_UNSUPPORTED_SUFFIXES = (
    ".xlsx",
    ".xls",
    ".ods",
    ".json",
    ".jsonl",
    ".ndjson",
    ".arff",
    ".gz",
    ".bz2",
    ".xz",
    ".zip",
    ".zst",
)
_MIN_EXPONENT_NOTATION = 1e10  # the magnitude from which Arrow writes a float with an exponent
_FORMULA_PATTERN = r"^ *[=+\-@\t\r]"
_SIGNED_NUMBER_PATTERN = r"^[-+]([0-9]*\.?[0-9]*([eE][-+]?[0-9]+)?)$"  # a number, or a sign alone


def get_table_format(path: Path | None) -> str:
    """Return "parquet", or the separator of a delimited file, by the suffix of `path`."""
    suffix = "" if path is None else path.suffix.lower()
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise UsageError(f"the output can be .csv, .tsv or .parquet, and not {suffix}")
    return _FORMAT_BY_SUFFIX.get(suffix, ",")


def write_tables(tables: Iterator[pa.Table], path: Path | None, table_format: str) -> None:
    """Write `tables` to `path`, or to standard output if it is None. Writing overlaps with producing the next."""
    first_table = next(tables)
    with (
        nullcontext() if path is None else write_atomically(path) as temporary_path,
        nullcontext(sys.stdout.buffer) if temporary_path is None else temporary_path.open("wb") as sink,
        _open_parquet_writer(sink, first_table.schema)
        if table_format == "parquet"
        else nullcontext(_DelimitedWriter(sink, first_table, table_format)) as writer,
        ThreadPoolExecutor(1) as pool,
    ):
        pending_write = None
        for table in chain([first_table], tables):
            if pending_write:
                pending_write.result()
            pending_write = pool.submit(writer.write_table, table.cast(first_table.schema))
        if pending_write:
            pending_write.result()
        sink.flush()


def _open_parquet_writer(sink: Any, schema: pa.Schema) -> Any:
    dictionary_columns = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(sink, schema, use_dictionary=dictionary_columns)


class _DelimitedWriter:
    """Writes delimited text, with spreadsheet formulas escaped, and on a terminal control characters too."""

    def __init__(self, sink: Any, first_table: pa.Table, separator: str) -> None:
        self.sink, self.separator, self.is_terminal = sink, separator, sink.isatty()
        self.write_table(pa.table([[name] for name in first_table.column_names], names=first_table.column_names))

    def write_table(self, table: pa.Table) -> None:
        columns = list(map(_cast_for_text_output, table.columns))
        columns = [self._escape_column(column) if _is_text(column.type) else column for column in columns]
        # Arrow quotes either every string or none.
        quote_pattern = f'["\r\n{self.separator}]'
        needs_quotes = any(
            pc.any(pc.match_substring_regex(column, quote_pattern)).as_py()
            for column in columns
            if _is_text(column.type)
        )
        write_options = csv.WriteOptions(
            include_header=False, delimiter=self.separator, quoting_style="needed" if needs_quotes else "none"
        )
        buffer = pa.BufferOutputStream()
        csv.write_csv(pa.table(columns, names=table.column_names), buffer, write_options)
        self.sink.write(buffer.getvalue())

    def _escape_column(self, column: pa.ChunkedArray) -> Any:
        encoded = column.combine_chunks().dictionary_encode()
        distinct = encoded.dictionary
        is_formula = pc.and_not(
            *(pc.match_substring_regex(distinct, pattern) for pattern in (_FORMULA_PATTERN, _SIGNED_NUMBER_PATTERN))
        )
        if not self.is_terminal and not pc.any(is_formula).as_py():
            return column
        values = [
            escape_spreadsheet_formula(value) if needs_escape else value
            for value, needs_escape in zip(distinct.to_pylist(), is_formula.to_pylist(), strict=True)
        ]
        return pa.array(map(escape_control_characters, values) if self.is_terminal else values, column.type).take(
            encoded.indices
        )


def _cast_for_text_output(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return `column` as strings if Arrow's CSV writer would reject it, or write an integer with an exponent."""
    data_type = column.type
    if pa.types.is_float64(data_type) and (pc.max(pc.abs(column)).as_py() or 0) >= _MIN_EXPONENT_NOTATION:
        is_integer = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        integers = pc.if_else(is_integer, column, None).cast(pa.int64(), safe=False)
        return pc.coalesce(integers.cast(pa.string()), column.cast(pa.string()))
    if pa.types.is_nested(data_type) or "binary" in str(data_type) or isinstance(data_type, pa.BaseExtensionType):
        return pa.chunked_array([list(map(_format_value, column.to_pylist()))], pa.large_string())
    return column


def _format_value(value: Any) -> str | None:
    """Format bytes as their text if they are printable UTF-8, and otherwise in hexadecimal."""
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() else value.hex()
    return None if value is None else to_text(value)


def _is_text(data_type: pa.DataType) -> bool:
    return data_type in (pa.string(), pa.large_string())
