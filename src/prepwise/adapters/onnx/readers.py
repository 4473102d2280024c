"""Translates the read operations to ONNX nodes, with one graph input per column."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from prepwise.adapters.exports.reader_constants import (
    MAX_TIMESTAMP,
    MIN_TIMESTAMP,
    compute_number_constants,
    compute_utc_offset,
    convert_epoch_count,
    parse_sentinel_timestamps,
    to_dense_reader,
)
from prepwise.adapters.onnx.categories import translate_categories
from prepwise.adapters.onnx.operations import count_edges_below, lookup_codes
from prepwise.adapters.onnx.tensors import OnnxBuilder, Tensor, to_column_constants
from prepwise.data.values.column import parse_numeric_sentinels
from prepwise.ops.categories import ReadCategories
from prepwise.ops.readers import ReadDates, ReadNumbers, ReadSparse

_OFFSET_INPUT_TEMPLATE = "{}_utc_offset"  # the extra input of a column whose values each keep their wall-clock time


def _stack_columns(columns: Sequence[Tensor]) -> Tensor:
    """Stack tensors of shape [rows] to a block."""
    return columns[0].builder.concatenate_blocks(columns)("Reshape", np.array([len(columns), -1]))


def _mask_missing(x: Tensor, sentinels: Sequence[Sequence[float]]) -> Tensor:
    """Replace infinities and each column's `sentinels` with NaN."""
    x = x + x * 0  # inf * 0 is NaN
    all_sentinels = sorted({sentinel for column_sentinels in sentinels for sentinel in column_sentinels})
    if not all_sentinels:
        return x
    # Number the sentinels of all columns from 1, then add NaN where the number is a sentinel of that column.
    codes = x.map_values({sentinel: code for code, sentinel in enumerate(all_sentinels, 1)}, 0)
    addends = [
        np.where(np.isin([np.nan, *all_sentinels], column_sentinels), np.nan, 0) for column_sentinels in sentinels
    ]
    return x + lookup_codes(addends, codes)


def _mask_unless(x: Tensor, *conditions: Tensor) -> Tensor:
    """Replace `x` with NaN where any of `conditions` is false."""
    for condition in conditions:
        x = condition("Where", x, np.nan)
    return x


def _subtract_origin(origin: int, text: Tensor) -> Tensor:
    """Subtract `origin` from integers that are passed as strings because they exceed the precision of a double."""
    is_integer = text("RegexFullMatch", pattern="-?[0-9]+")
    # Both operands wrap modulo 2**64, so their difference is exact.
    integers = is_integer("Where", text, np.array("0", object)).cast_to(np.uint64).cast_to(np.int64)
    differences = integers - np.array(origin % 2**64, np.uint64).view(np.int64)
    return _mask_unless(differences.cast_to(np.float64), is_integer)


def _translate_numbers(operation: ReadNumbers | ReadSparse, builder: OnnxBuilder) -> Tensor:
    reader = to_dense_reader(operation)
    columns = []
    for index, name in enumerate(reader.columns):
        if index in reader.origins:
            columns.append(_subtract_origin(reader.origins[index], builder.add_input(name, object)))
        else:
            columns.append(builder.add_input(name, np.float64))
    sentinels, units, lower_bounds, upper_bounds = zip(*compute_number_constants(reader), strict=True)
    x = _mask_missing(_stack_columns(columns), sentinels)
    if reader.units:
        x = x / to_column_constants(units)
    return x.clip_values(lower_bounds, upper_bounds)


def _evaluate_step_function(edges: Any, values: Any, x: Tensor) -> Tensor:
    return lookup_codes([values], count_edges_below([edges], x))


def _translate_date_column(reader: ReadDates, index: int, builder: OnnxBuilder) -> Tensor:
    name, epoch, zone = reader.columns[index], reader.epochs.get(index), reader.zones.get(index)
    x = _stack_columns([builder.add_input(name, np.float64)])
    if epoch:
        seconds, low, high = convert_epoch_count(_mask_missing(x, [parse_numeric_sentinels(reader.missing)]), epoch)
        return _mask_unless(seconds, seconds("Greater", low), seconds("Less", high))
    x = _mask_missing(x, [parse_sentinel_timestamps(reader)])
    x = _mask_unless(x, x("GreaterOrEqual", MIN_TIMESTAMP), x("Less", MAX_TIMESTAMP))
    if reader.local and zone:
        x += compute_utc_offset(zone, x, _evaluate_step_function)
    elif reader.local and index in reader.zones:
        x += builder.add_input(_OFFSET_INPUT_TEMPLATE.format(name), np.float64)
    return x


def _translate_dates(reader: ReadDates, builder: OnnxBuilder) -> Tensor:
    return builder.concatenate_blocks([_translate_date_column(reader, index, builder) for index in range(reader.width)])


READER_TRANSLATORS: dict[type, Callable[[Any, OnnxBuilder], Tensor]] = {
    ReadNumbers: _translate_numbers,
    ReadSparse: _translate_numbers,
    ReadCategories: translate_categories,
    ReadDates: _translate_dates,
}
