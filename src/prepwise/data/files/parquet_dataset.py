"""Read Parquet in batches, from one file or from a directory written by Spark, Dask or DuckDB."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from prepwise.data.files.parquet import flatten_table, open_parquet_file
from prepwise.data.files.type_inference import check_column_names
from prepwise.errors import DataError

_VALUES_PER_BATCH = 4_000_000
_MIN_BATCH_ROWS, _MAX_BATCH_ROWS = 256, 65_536
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")  # exact as a float too


class _Fragment(NamedTuple):
    source: str | Path | IO[bytes]
    partition_values: dict[str, str | None]


class ParquetDataset:
    """Parquet files in natural sort order, with a column for each Hive partition key, such as `year=2024`."""

    def __init__(self, source: Path | IO[bytes]) -> None:
        if isinstance(source, Path) and source.is_dir():
            self._fragments, partition_fields = _list_fragments(source)
        else:
            self._fragments, partition_fields = [_Fragment(source, {})], []
        self.row_count = 0
        schemas = []
        for fragment in self._fragments:
            with _open_file(fragment.source) as file:
                check_column_names(file.schema_arrow.names)
                self.row_count += file.metadata.num_rows
                schemas.append(file.schema_arrow)
        schemas.append(pa.schema([field for field in partition_fields if field.name not in schemas[0].names]))
        try:
            self.schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise DataError(f"the Parquet files have incompatible column types ({error})") from None
        self.names = flatten_table(self.schema.empty_table(), 0).column_names

    def iter_batches(
        self, columns: Collection[str] | None = None, *, keep_dictionaries: bool = False
    ) -> Iterator[pa.Table]:
        """Yield batches that include `columns`, or all columns if that is None.

        With `keep_dictionaries`, low-cardinality string columns remain dictionary-encoded.
        """
        fields = list(self.schema)
        if columns is not None:
            top_level_names = {*columns, *(name.partition(".")[0] for name in columns)}
            fields = [field for field in fields if field.name in top_level_names]
        batch_size = min(max(_VALUES_PER_BATCH // max(len(fields), 1), _MIN_BATCH_ROWS), _MAX_BATCH_ROWS)
        for fragment in self._fragments:
            dictionary_names = _find_dictionary_columns(fragment, fields) if keep_dictionaries else []
            yield from _iter_fragment_batches(fragment, fields, batch_size, dictionary_names)


def _list_fragments(directory: Path) -> tuple[list[_Fragment], list[pa.Field]]:
    """Return the Parquet files under `directory`, and the fields of its partition keys."""
    import pyarrow.dataset as ds

    if (directory / "_delta_log").exists():
        raise DataError("the directory is a Delta table, whose files also contain deleted rows; read it with Spark")
    # With a schema, Arrow only lists the files, and parses no footer.
    paths = sorted(ds.dataset(directory, pa.schema([]), format="parquet").files, key=_to_natural_sort_key)
    if not paths:
        raise DataError("the directory contains no Parquet file")
    fragments = [_Fragment(path, _parse_partition_values(Path(os.path.relpath(path, directory)))) for path in paths]
    fields = []
    for key in dict.fromkeys(key for fragment in fragments for key in fragment.partition_values):
        values = {fragment.partition_values.get(key) for fragment in fragments}
        # Arrow's own inference would convert 00501 to 501.
        is_integer = all(value is None or _CANONICAL_INTEGER.fullmatch(value) for value in values)
        fields.append(pa.field(key, pa.int64() if is_integer else pa.string()))
    return fragments, fields


def _parse_partition_values(relative_path: Path) -> dict[str, str | None]:
    """Return the keys and values of the directories named `key=value` in `relative_path`."""
    pairs = (map(unquote, name.split("=", 1)) for name in relative_path.parent.parts if "=" in name)
    return {key: None if value == _NULL_PARTITION else value for key, value in pairs}


def _to_natural_sort_key(path: str) -> list[Any]:
    """Return a key that sorts part.10 after part.9, and key=1 after key=01."""
    return [(int(token), token) if index % 2 else token for index, token in enumerate(re.split(r"([0-9]+)", path))]


def _open_file(source: Any, **options: Any) -> pq.ParquetFile:
    return open_parquet_file(source, buffer_size=1 << 18, **options)


def _find_dictionary_columns(fragment: _Fragment, fields: list[pa.Field]) -> list[str]:
    """Return the names of the string `fields` that have a low cardinality in `fragment`."""
    string_names = [field.name for field in fields if field.type in (pa.string(), pa.large_string())]
    with _open_file(fragment.source) as file:
        indices = {file.schema.column(index).path: index for index in range(len(file.schema))}
        return [name for name in string_names if name in indices and _is_low_cardinality(file, indices[name])]


def _is_low_cardinality(file: pq.ParquetFile, column_index: int) -> bool:
    """Return whether the column takes under two bytes per row. Otherwise its dictionary would grow with each batch."""
    row_groups = map(file.metadata.row_group, range(file.num_row_groups))
    return all(group.column(column_index).total_uncompressed_size < 2 * group.num_rows for group in row_groups)


def _iter_fragment_batches(
    fragment: _Fragment, fields: list[pa.Field], batch_size: int, dictionary_names: list[str]
) -> Iterator[pa.Table]:
    with _open_file(fragment.source, read_dictionary=dictionary_names) as file:
        schema = file.schema_arrow
        stored_names = set(schema.names)
        selected_names = [field.name for field in fields if field.name in stored_names]
        first_row_index = 0
        for batch in file.iter_batches(batch_size, columns=selected_names, use_threads=False):
            columns = {}
            for field in fields:
                if field.name not in stored_names:  # a partition key, or a column that only other files have
                    text = fragment.partition_values.get(field.name)
                    value = pa.scalar(None, field.type) if text is None else pa.scalar(text).cast(field.type)
                    columns[field.name] = pa.repeat(value, len(batch))
                    continue
                column = batch[field.name]
                needs_cast = column.type != field.type and field.name not in dictionary_names
                columns[field.name] = column.cast(field.type) if needs_cast else column
            yield flatten_table(pa.table(columns, metadata=schema.metadata), first_row_index)
            first_row_index += len(batch)
