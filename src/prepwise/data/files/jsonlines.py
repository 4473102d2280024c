"""Read JSON Lines, or a single JSON array of objects."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from prepwise.data.arrow_strings import unpack_string_buffers
from prepwise.data.files.keys import append_key_columns
from prepwise.data.files.sampling import Sampler
from prepwise.data.files.type_inference import (
    EXACT_INTEGER_LIMIT,
    STRING_TYPE,
    check_column_names,
    normalize_column_name,
    strip_padding,
    to_frame,
    to_text,
)
from prepwise.data.size_limits import check_dense_shape
from prepwise.errors import DataError

JsonObject = dict[str, Any]

_MAX_BATCH_LINES = 10_000
_MAX_BATCH_CHARACTERS = 1 << 22
_SCHEMA_SAMPLE_LINES = 1_000  # the leading lines from which the schema for Arrow's parser is inferred
_BYTES_PER_THREAD = 1 << 20


def read_json(first_line_number: int, lines: Iterator[str], sampler: Sampler) -> pd.DataFrame:
    """Read one row per JSON object. `first_line_number` is the number of the first of `lines` in the file."""
    table = _read_flat_table(first_line_number, lines, sampler)
    return to_frame(list(map(_format_booleans, table.columns)), table.column_names)


def read_json_serving_table(first_line_number: int, lines: list[str], keys: Collection[str]) -> pa.Table:
    """Return all rows, with strings that are not converted to numbers, followed by the key columns `keys`."""
    source = _read_flat_table(first_line_number, iter(lines), Sampler(None, 0))
    check_column_names(source.column_names)
    columns = map(_format_booleans, source.columns)
    stripped = [strip_padding(column) if column.type == STRING_TYPE else column for column in columns]
    key_columns = {name: source[name] for name in keys if name in source.column_names}
    for name, column in key_columns.items():
        # In a column of mixed types, `to_text` appends a zero to a float such as 1.234.
        if column.type == STRING_TYPE and pc.any(pc.match_substring_regex(column, r"\.\d{3}0$")).as_py():
            key_columns[name] = _read_float_literals(lines)[name]
    return append_key_columns(pa.table(stripped, names=source.column_names), key_columns.items(), keys)


def _read_float_literals(lines: list[str]) -> dict[str, pa.ChunkedArray]:
    """Return the columns of valid JSON `lines` by name, with each float as the string that is in the file."""
    texts = strip_padding(pa.array(lines, STRING_TYPE)).drop_null().to_pylist()
    text = "".join(texts) if texts[0].startswith("[") else f"[{','.join(texts)}]"
    return dict(_flatten_columns(_build_table(json.loads(text, parse_float=str))))


def _read_flat_table(first_line_number: int, lines: Iterator[str], sampler: Sampler) -> pa.Table:
    first_line = next(lines)
    read_objects = _read_json_array if first_line.lstrip().startswith("[") else _read_json_lines
    try:
        table = read_objects(first_line_number, chain([first_line], lines), sampler)
        named_columns = list(_flatten_columns(table))
    except RecursionError:
        raise DataError("the JSON objects are nested too deeply") from None
    return pa.table([column for _, column in named_columns], names=[name for name, _ in named_columns])


def _format_booleans(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(STRING_TYPE) if column.type == pa.bool_() else column


def _read_json_array(first_line_number: int, lines: Iterator[str], sampler: Sampler) -> pa.Table:
    objects = _parse_json(first_line_number, "".join(lines))
    if not all(isinstance(element, dict) for element in objects):
        raise DataError("the JSON array has an element that is not an object; expected one object per row")
    objects = sampler.sample_list(objects)
    return _build_checked_table(objects, len(objects))


def _read_json_lines(first_line_number: int, lines: Iterator[str], sampler: Sampler) -> pa.Table:
    sampled_lines = sampler.sample_batches(_iter_line_batches(first_line_number, lines))
    head_objects = _parse_objects(sampled_lines[:_SCHEMA_SAMPLE_LINES])
    if sampler.seen_row_count == 1 and any(isinstance(value, list | dict) for value in head_objects[0].values()):
        raise DataError("the file is one nested JSON document; expected one object per row, as lines or in an array")
    head_table = _build_checked_table(head_objects, len(sampled_lines))
    if len(sampled_lines) == len(head_objects):
        return head_table
    table = _parse_with_arrow(sampled_lines["text"], head_table.schema)
    if table is None:
        table = _build_checked_table(_parse_objects(sampled_lines), len(sampled_lines))
    return table


def _iter_line_batches(first_line_number: int, lines: Iterator[str]) -> Iterator[pa.Table]:
    """Yield tables with the `line_number` and the `text` of the non-blank `lines`."""
    while batch_lines := _read_batch_lines(lines):
        texts = strip_padding(pa.array(batch_lines, STRING_TYPE))
        yield pa.table({"line_number": first_line_number + np.arange(len(texts)), "text": texts}).drop_null()
        first_line_number += len(texts)


def _read_batch_lines(lines: Iterator[str]) -> list[str]:
    batch_lines = []
    character_count = 0
    for line in islice(lines, _MAX_BATCH_LINES):
        batch_lines.append(line)
        character_count += len(line)
        if character_count > _MAX_BATCH_CHARACTERS:
            break
    return batch_lines


def _parse_json(line_number: int, text: str) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        location = f"line {line_number + error.lineno - 1}, column {error.colno}"
        raise DataError(f"{location} is not valid JSON ({error.msg}); expected one object per line") from error
    except (RecursionError, ValueError) as error:
        raise DataError(f"the JSON on line {line_number} is nested too deeply, or a number is too long") from error


def _parse_objects(batch: pa.Table) -> list[JsonObject]:
    lines = batch["text"].to_pylist()
    # One call for all lines is twice as fast, but cannot report which line is invalid.
    with suppress(ValueError, RecursionError):
        objects: list[JsonObject] = json.loads(f"[{','.join(lines)}]")
        if len(objects) == len(lines) and set(map(type, objects)) == {dict}:
            return objects
    numbered_lines = zip(batch["line_number"].to_pylist(), lines, strict=True)
    invalid_line_numbers = (number for number, text in numbered_lines if type(_parse_json(number, text)) is not dict)
    raise DataError(f"line {next(invalid_line_numbers, 1)} is not a JSON object")


def _build_checked_table(objects: list[JsonObject], row_count: int) -> pa.Table:
    """Check the size, then build the table: objects with disjoint keys expand to far more than the file size."""
    check_dense_shape(row_count, _count_leaf_keys(objects))
    return _build_table(objects)


def _count_leaf_keys(objects: list[JsonObject]) -> int:
    """Return the number of columns that `objects` have after flattening."""
    nested_objects = defaultdict(list)
    has_nested_objects = dict in set(map(type, chain.from_iterable(map(dict.values, objects))))
    if has_nested_objects:
        for key, value in chain.from_iterable(map(dict.items, objects)):
            if isinstance(value, dict):
                nested_objects[key].append(value)
    scalar_key_count = len(set().union(*objects)) - len(nested_objects)
    return scalar_key_count + sum(map(_count_leaf_keys, nested_objects.values()))


def _build_table(objects: list[JsonObject]) -> pa.Table:
    """Build a table with one column per key. Lists and values of mixed types become strings."""
    keys = dict.fromkeys(chain.from_iterable(objects))
    return pa.table({key: _build_column([row.get(key) for row in objects]) for key in keys})


def _build_column(values: list[Any]) -> pa.Array:
    types = set(map(type, values)) - {type(None)}
    if types == {dict}:
        nested_table = _build_table([value or {} for value in values])
        return nested_table.to_struct_array() if nested_table.num_columns else pa.nulls(len(values), pa.struct([]))
    if types == {float}:
        return pa.array(values, pa.float64())
    if types <= {int, float} and max(map(abs, filter(None, values)), default=0) < EXACT_INTEGER_LIMIT:
        return pa.array(values, pa.int64() if types == {int} else pa.float64())
    if types == {bool}:
        return pa.array(values, pa.bool_())
    return pa.array(values if types == {str} else list(map(to_text, values)), STRING_TYPE)


def _parse_with_arrow(lines: pa.ChunkedArray, schema: pa.Schema) -> pa.Table | None:
    """Return the result of `_build_table` five times as fast, or None if a line does not match `schema`."""
    if not pc.all(pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}"))).as_py():
        return None
    buffer = pa.BufferOutputStream()
    terminated_lines = pc.binary_join_element_wise(lines, pa.scalar("", STRING_TYPE), pa.scalar("\n", STRING_TYPE))
    for chunk in terminated_lines.chunks:
        buffer.write(unpack_string_buffers(chunk).data)
    try:
        table = arrow_json.read_json(
            buffer.getvalue(),
            arrow_json.ReadOptions(block_size=_BYTES_PER_THREAD + pc.max(pc.binary_length(lines)).as_py()),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    # Arrow rounds a large integer in a float column, and accepts more literals for NaN and infinity than Python does.
    numbers = (column.drop_null().to_numpy() for _, column in _flatten_columns(table) if column.type != STRING_TYPE)
    is_exact = all(np.abs(values, dtype=float).max(initial=0) < EXACT_INTEGER_LIMIT for values in numbers)
    return table if is_exact and len(table) == len(lines) else None


def _flatten_columns(table: pa.Table, prefix: str = "") -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Yield each leaf column with its name. The keys of nested objects are named `outer.inner`."""
    for key, column in zip(table.column_names, table.columns, strict=True):
        name = prefix + normalize_column_name(key)
        if pa.types.is_struct(column.type):
            nested_table = pa.table(column.flatten(), names=[field.name for field in column.type])
            yield from _flatten_columns(nested_table, f"{name}.")
        else:
            yield name, column
