"""Read the rows of a file in batches, in memory that does not grow with the file."""

import os
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from prepwise.data.files.decompression import PARQUET_SIGNATURE, open_decompressed
from prepwise.data.files.delimited import DelimitedReader
from prepwise.data.files.excel import WorkbookReader
from prepwise.data.files.keys import append_key_columns, get_key_label
from prepwise.data.files.parquet import cast_to_pandas_types
from prepwise.data.files.parquet_dataset import ParquetDataset
from prepwise.data.files.reader import JsonOrArffReader, create_reader, read_table, translate_read_errors
from prepwise.data.files.sampling import Sampler
from prepwise.data.files.type_inference import (
    NUMBER_LITERAL,
    STRING_TYPE,
    check_column_names,
    convert_if_numeric,
    strip_padding,
)
from prepwise.data.missing_tokens import READER_MISSING_TOKENS
from prepwise.data.size_limits import compute_sample_size
from prepwise.errors import DataError

PathLike = str | os.PathLike[str]

_TABLE_BATCH_ROWS = 65_536


@dataclass
class Batches:
    """The rows of a file, in order.

    Parquet and delimited text are streamed, and the other formats are loaded entirely. Strings are not converted
    to numbers, so that a row is parsed independently of the other rows.
    """

    names: list[str]
    tables: Iterator[pa.Table]
    row_count: int | None = None  # None if it is not known in advance
    notes: list[str] = field(default_factory=list)  # complete after the last batch

    def iter_decoded_tables(self) -> Iterator[pa.Table]:
        """Yield the batches without dictionary encoding."""
        return map(decode_dictionaries, self.tables)


def decode_dictionaries(table: pa.Table) -> pa.Table:
    """Decode dictionary columns and unify the string type. The encoding may differ between the files of a dataset."""
    columns = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if column.type == pa.string():
            column = column.cast(STRING_TYPE)
        columns.append(column)
    return pa.table(columns, table.column_names)


def convert_numeric_columns(table: pa.Table, names: Collection[str]) -> pa.Table:
    """Convert each of the columns `names` to numbers, if all its values in this batch are number literals."""
    columns = [convert_if_numeric(table[name]) if name in names else table[name] for name in table.column_names]
    return pa.table(columns, names=table.column_names)


def normalize_number_strings(table: pa.Table, names: Collection[str]) -> pa.Table:
    """Format the string columns `names` as if `read_table` had parsed them as numbers: 1.50 becomes 1.5."""
    for index, name in enumerate(table.column_names):
        if name in names and table[index].type == STRING_TYPE:
            encoded = table[index].combine_chunks().dictionary_encode()
            dictionary = pa.array(map(_normalize_number_string, encoded.dictionary.to_pylist()), STRING_TYPE)
            table = table.set_column(index, name, dictionary.take(encoded.indices))
    return table


def _normalize_number_string(text: str) -> str | None:
    if text.lower() in READER_MISSING_TOKENS:
        return None
    if NUMBER_LITERAL.match(text) and not text.isdecimal():
        return str(float(text)).removesuffix(".0")
    return text


@contextmanager
def read_batches(
    path: PathLike,
    columns: Collection[str] | None = None,
    header: bool = True,
    encoding: str = "utf-8",
    separator: str | None = None,
    sheet: str | None = None,
    keys: Collection[str] = (),
) -> Iterator[Batches]:
    """Open any file that `read_table` accepts, or a directory of Parquet files.

    If `columns` is not None, the batches may omit the other columns. For each name in `keys`, they also have the
    column's unconverted values, under `get_key_label(name)`.
    """
    with ExitStack() as stack:
        with translate_read_errors(path, encoding):
            file_path = Path(path).expanduser()
            if sheet is None and _is_parquet(file_path):
                batches = _stream_parquet(file_path, columns, keys)
            else:
                stream, file_format = stack.enter_context(open_decompressed(path))
                reader = create_reader(path, stream, file_format, header, encoding, separator, sheet)
                if isinstance(reader, DelimitedReader):
                    batches = _stream_delimited(reader, keys)
                elif isinstance(reader, WorkbookReader | JsonOrArffReader):
                    batches = _split_table(*reader.read_serving_table(keys), keys)
                else:
                    batches = _stream_parquet(stream, columns, keys)
        yield replace(batches, tables=_iter_with_error_translation(batches.tables, path, encoding))


def read_table_bounded(
    path: PathLike, *, sample: int | None = None, random_state: int = 0, **options: Any
) -> pd.DataFrame:
    """Call `read_table`, but also accept a directory of Parquet files, and sample Parquet that is too large to load."""
    file_path = Path(path).expanduser()
    if options.get("sheet") is not None or not _is_parquet(file_path):
        return read_table(path, sample=sample, random_state=random_state, **options)
    with translate_read_errors(path):
        dataset = ParquetDataset(file_path)
    sample_size = sample or compute_sample_size(len(dataset.names), dataset.row_count)
    if not file_path.is_dir():
        needs_sampling = sample_size < dataset.row_count
        return read_table(path, sample=sample_size if needs_sampling else None, random_state=random_state)
    with translate_read_errors(path):
        table = Sampler(sample_size, random_state).sample_batches(dataset.iter_batches())
    frame = cast_to_pandas_types(table).to_pandas(date_as_object=False)
    if len(frame) < dataset.row_count:
        frame.attrs["sampled_from"] = dataset.row_count
    return frame


def _iter_with_error_translation(tables: Iterator[pa.Table], path: PathLike, encoding: str) -> Iterator[pa.Table]:
    with translate_read_errors(path, encoding):
        yield from tables


def _is_parquet(path: Path) -> bool:
    """Return whether `path` is an uncompressed Parquet file, or a directory, which is assumed to hold Parquet."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return path.is_dir()
    with path.open("rb") as file:
        return bool(PARQUET_SIGNATURE.match(file.read(5)))


def _stream_parquet(source: Path | IO[bytes], columns: Collection[str] | None, keys: Collection[str]) -> Batches:
    dataset = ParquetDataset(source)
    names = None
    if columns is not None:
        folded_names = {name.casefold() for name in (*columns, *keys)}
        if folded_names <= {name.casefold() for name in dataset.names}:
            names = [name for name in dataset.names if name.casefold() in folded_names]
    tables = (
        append_key_columns(cast_to_pandas_types(table), zip(table.column_names, table.columns, strict=True), keys)
        for table in dataset.iter_batches(names, keep_dictionaries=True)
    )
    return Batches(dataset.names, tables, dataset.row_count)


def _split_table(table: pa.Table, notes: list[str], keys: Collection[str]) -> Batches:
    if not len(table):
        raise DataError("the file has no data rows")
    key_labels = set(map(get_key_label, keys))
    tables = (table.slice(start, _TABLE_BATCH_ROWS) for start in range(0, len(table), _TABLE_BATCH_ROWS))
    return Batches([name for name in table.column_names if name not in key_labels], tables, len(table), notes)


def _stream_delimited(reader: DelimitedReader, keys: Collection[str]) -> Batches:
    names = reader.layout.column_names
    check_column_names(names)

    def convert_batch(batch: pa.Table) -> pa.Table:
        columns = batch.columns[: len(names)]
        stripped = list(map(strip_padding, columns))
        source_columns = zip(names, stripped if reader.has_padding else columns, strict=True)
        return append_key_columns(pa.table(stripped, names=names), source_columns, keys)

    batches = reader.layout.iter_serving_batches(reader.iter_batches(), reader.blank_lines_are_rows)
    return Batches(names, _merge_last_batches(map(convert_batch, batches)), None, reader.layout.notes)


def _merge_last_batches(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Merge the last two batches. The last has only the rows buffered for footer detection, too few to validate."""
    buffered: deque[pa.Table] = deque()
    for table in tables:
        buffered.append(table)
        if len(buffered) > 2:
            yield buffered.popleft()
    if buffered:
        yield pa.concat_tables(buffered)
