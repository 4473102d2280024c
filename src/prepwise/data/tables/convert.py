"""Convert a pandas, Arrow, numpy or Python sequence to a `Column`."""

from dataclasses import replace
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from prepwise.data.values.column import (
    MISSING_CODE,
    Codes,
    Column,
    NumericColumn,
    StringColumn,
    mask_sentinel_dates,
    to_numpy_mask,
    to_string_array,
)
from prepwise.errors import DataError

_ONE_SECOND = np.timedelta64(1, "s")


def to_column(values: Any, name: str) -> Column:
    """Convert `values` to a `Column`. `name` is used in error messages."""
    if isinstance(values, pd.Series | pd.Index):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, list) and len(values) == 1 and type(values[0]) is str:  # fast path for serving one row
        return StringColumn("text", np.zeros(1, np.int32), to_string_array(values))
    if isinstance(values, list):
        values = np.fromiter(values, dtype=object, count=len(values))
    if isinstance(values, np.ndarray):
        return _from_numpy(values, name)
    if isinstance(values, pd.Categorical):
        return _from_categorical(to_column(values.categories, name), values.codes, bool(values.ordered))
    if isinstance(values, pd.arrays.DatetimeArray):
        naive_timestamps = values.tz_convert(None) if values.tz else values
        return _with_zone(_from_numpy(np.asarray(naive_timestamps), name), values.tz)
    if isinstance(values, pd.arrays.PeriodArray):
        return to_column(values.to_timestamp(), name)
    if isinstance(values, pd.arrays.SparseArray | pd.arrays.IntervalArray):
        return _from_numpy(np.asarray(values), name)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values)
    return _from_arrow(values, name)


def _from_numpy(values: NDArray[Any], name: str) -> Column:
    match values.dtype.kind:
        case "f":
            return NumericColumn("number", values.astype(np.float64, copy=False))
        case "i" | "u":
            return NumericColumn("number", _cast_to_64_bits(values))
        case "b":
            return NumericColumn("boolean", values.astype(np.float64))
        case "M":
            seconds = (values.astype("M8[us]") - np.datetime64(0, "us")) / _ONE_SECOND
            return NumericColumn("datetime", mask_sentinel_dates(seconds))
        case "m":
            ticks_per_second = float(_ONE_SECOND / np.ones(1, values.dtype)[0])
            return NumericColumn("duration", values / _ONE_SECOND, ticks_per_second=ticks_per_second)
        case "c":
            # scikit-learn's estimator checks require this wording.
            raise DataError(f"Complex data not supported: column {name!r} has dtype {values.dtype}")
    return _from_objects(values.astype(object, copy=False), name)


def _cast_to_64_bits(integers: NDArray[Any]) -> NDArray[Any]:
    return integers if integers.dtype == np.uint64 else integers.astype(np.int64, copy=False)


def _from_objects(values: Any, name: str) -> Column:
    is_missing = pd.isna(values)
    non_missing = values[~is_missing]
    inferred_type = infer_dtype(non_missing)
    try:
        if inferred_type in ("string", "integer", "boolean"):
            return _from_arrow(pa.array(values, mask=is_missing), name)
        if inferred_type in ("floating", "mixed-integer-float", "decimal", "empty"):
            return NumericColumn("number", np.where(is_missing, np.nan, values).astype(np.float64))
        if inferred_type == "period":
            pairs = zip(values, is_missing, strict=True)
            return to_column([None if missing else period.start_time for period, missing in pairs], name)
        # Timestamps from several zones are converted to strings below, so that each keeps its UTC offset.
        if inferred_type in ("datetime", "datetime64", "date") and _has_single_zone(non_missing):
            timestamps = pd.to_datetime(np.where(is_missing, None, values), utc=True)
            return _with_zone(to_column(timestamps, name), getattr(non_missing[0], "tzinfo", None))
        if inferred_type in ("timedelta", "timedelta64"):
            return to_column(pd.to_timedelta(np.where(is_missing, None, values)), name)
    except (ValueError, OverflowError, TypeError):
        pass  # integers beyond 64 bits, or invalid Unicode: fall back to the string representation
    return _from_arrow(pc.if_else(is_missing, None, to_string_array(values)), name)


def _has_single_zone(timestamps: NDArray[Any]) -> bool:
    return len({str(getattr(timestamp, "tzinfo", None)) for timestamp in timestamps}) == 1


def _from_arrow(array: pa.Array | pa.ChunkedArray, name: str) -> Column:
    data_type = array.type
    if pa.types.is_string_view(data_type):
        return _from_arrow(array.cast(pa.large_string()), name)
    if pa.types.is_string(data_type) or pa.types.is_large_string(data_type):
        encoded = _combine_chunks(array.dictionary_encode())
        return StringColumn("text", _extract_codes(encoded), encoded.dictionary.cast(pa.large_string()))
    array = _combine_chunks(array)
    if pa.types.is_dictionary(data_type):
        return _from_categorical(_from_arrow(array.dictionary, name), _extract_codes(array), data_type.ordered)
    if pa.types.is_integer(data_type) and array.null_count:
        integers = _cast_to_64_bits(array.fill_null(0).to_numpy())
        return NumericColumn("number", integers, to_numpy_mask(array.is_null()))
    if pa.types.is_timestamp(data_type) and data_type.tz:
        return to_column(array.to_pandas(), name)
    if pa.types.is_boolean(data_type) or pa.types.is_decimal(data_type):
        storage = "boolean" if pa.types.is_boolean(data_type) else "number"
        return NumericColumn(storage, array.cast(pa.float64()).to_numpy(zero_copy_only=False))
    return _from_numpy(array.to_numpy(zero_copy_only=False), name)


def _with_zone(timestamps: Any, zone: tzinfo | None) -> Column:
    return replace(timestamps, zone=zone)  # type: ignore[no-any-return]


def _combine_chunks(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _extract_codes(encoded: pa.DictionaryArray) -> Codes:
    return encoded.indices.cast(pa.int32()).fill_null(MISSING_CODE).to_numpy()  # type: ignore[no-any-return]


def _from_categorical(categories: Column, codes: Codes, ordered: bool) -> Column:
    """Build a column from category `codes`. Unordered timestamps and durations are decoded to their values."""
    if isinstance(categories, NumericColumn) and categories.storage in ("datetime", "duration") and not ordered:
        return replace(categories, values=np.append(categories.values, np.nan).take(codes))
    strings = categories.as_strings()
    return StringColumn("category", np.append(strings.codes, [MISSING_CODE]).take(codes), strings.dictionary, ordered)
