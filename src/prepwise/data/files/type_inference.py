"""Convert string columns read from a file to typed columns. A column becomes numeric only if that is lossless."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prepwise.data.arrow_strings import StringBuffers, unpack_string_buffers
from prepwise.data.missing_tokens import READER_MISSING_TOKENS
from prepwise.data.size_limits import check_column_count
from prepwise.errors import DataError, format_name_list

STRING_TYPE = pa.large_string()
PADDING_CHARACTERS = " \t\r\n\x1a\xa0\u200b\u202f\u3000\ufeff"
EXACT_INTEGER_LIMIT = 2**53  # float64 represents every integer of smaller magnitude exactly
NUMBER_LITERAL = re.compile(r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$")

# 987 or 12.500: in a column of only such numbers, the dot may be a thousands separator.
_AMBIGUOUS_NUMBER = re.compile(r"^[-+]?([0-9]{1,3}|[1-9][0-9]{0,2}\.[0-9]{3})$")
_SAMPLE_SIZE = 200
_PRECHECK_SIZE = 8
_MAX_SINGLE_THREAD_ROWS = 20_000


def to_frame(columns: Sequence[pa.ChunkedArray], names: Sequence[str], decimal_points: bool = False) -> pd.DataFrame:
    """Build a data frame, stripping padding from string columns and converting those that are numeric.

    Values such as 850.000 remain strings unless `decimal_points` is true or another column has unambiguous decimals.
    """
    check_column_names(names)
    if columns and len(columns[0]) > _MAX_SINGLE_THREAD_ROWS:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            converted = list(pool.map(convert_if_numeric, columns))
    else:
        converted = list(map(convert_if_numeric, columns))
    parsed_floats = {
        index: column
        for index, column in enumerate(columns)
        if column.type == STRING_TYPE and converted[index].type == pa.float64()
    }
    dotted_columns = filter(_has_dots, parsed_floats.values())
    dots_are_ambiguous = not decimal_points and all(map(_can_dots_group_thousands, dotted_columns))
    for index, column in parsed_floats.items():
        if (dots_are_ambiguous and _has_dots(column)) or _has_version_numbers(column):
            converted[index] = strip_padding(column)
    return pa.table(converted, names=list(names)).to_pandas(use_threads=False)


def check_column_names(names: Sequence[str]) -> None:
    """Raise an error if there are too many `names`, or any is duplicated or has control characters."""
    check_column_count(len(names))
    duplicates = [name for name, count in Counter(names).items() if count > 1]
    if duplicates:
        raise DataError(f"the file has duplicate column names: {format_name_list(duplicates)}; rename them")
    invalid_names = [name for name in names if re.search("[\0-\b]", name)]
    if invalid_names:
        raise DataError(
            f"a column name contains control characters ({format_name_list(invalid_names, 1)}); "
            "check --encoding (encoding= in Python)"
        )


def normalize_column_name(name: str) -> str:
    """Return `name` as a user would type it. macOS decomposes accents, and spreadsheets wrap long names."""
    return unicodedata.normalize("NFC", re.sub(r"\s*\n\s*|\xa0", " ", name.strip(PADDING_CHARACTERS)))


def to_text(value: object) -> str:
    """Format a typed value as a string that parses back to the same value."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        if value.is_integer() and abs(value) < EXACT_INTEGER_LIMIT:
            return str(int(value))
        text = repr(value)
        is_ambiguous = text[-4:-3] == "." and _AMBIGUOUS_NUMBER.match(text)
        return text + "0" if is_ambiguous else text  # unlike 1.234, 1.2340 cannot mean 1,234
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def strip_padding(strings: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trim `PADDING_CHARACTERS` from `strings`, and replace empty strings with null."""
    chunks = strings.chunks if isinstance(strings, pa.ChunkedArray) else [strings]
    if all(map(_is_stripped, chunks)):
        return strings
    strings = pc.utf8_trim(strings, PADDING_CHARACTERS)
    is_empty = pc.equal(pc.binary_length(strings), 0)
    return pc.if_else(is_empty, None, strings) if pc.any(is_empty).as_py() else strings


def is_empty_column(column: pa.ChunkedArray) -> bool:
    """Return whether every string in `column` is null or only padding."""
    return bool(strip_padding(column).null_count == len(column))


def _is_stripped(strings: pa.Array) -> bool:
    """Return whether each string is null, or starts and ends with a visible ASCII character."""
    if strings.null_count == len(strings):
        return True
    offsets, data = unpack_string_buffers(strings)
    needs_null = offsets[1:] == offsets[:-1]
    if strings.null_count:
        needs_null = needs_null != strings.is_null().to_numpy(zero_copy_only=False)
    if needs_null.any():
        return False
    signed_bytes = data.view(np.int8)  # non-ASCII bytes are negative
    if signed_bytes.min() > ord(" "):
        return True
    return all(signed_bytes.take(indices, mode="clip").min() > ord(" ") for indices in (offsets[:-1], offsets[1:] - 1))


def _sample_strings(column: pa.ChunkedArray, row_count: int = _SAMPLE_SIZE) -> list[str]:
    """Return the non-empty strings of the first `row_count` rows, without padding."""
    return [text for value in column[:row_count].to_pylist() if value and (text := value.strip(PADDING_CHARACTERS))]


def _has_dots(column: pa.ChunkedArray) -> bool:
    return any("." in text for text in _sample_strings(column))


def _can_dots_group_thousands(column: pa.ChunkedArray) -> bool:
    if not all(_AMBIGUOUS_NUMBER.match(text) for text in _sample_strings(column) if "." in text):
        return False
    is_consistent = pc.match_substring_regex(strip_padding(column), rf"{_AMBIGUOUS_NUMBER.pattern}|^\D*$")
    return bool(pc.all(is_consistent).as_py())


def _has_version_numbers(column: pa.ChunkedArray) -> bool:
    """Return whether the first rows have distinct strings that are equal as numbers, such as 1.1 and 1.10."""
    offsets, data = unpack_string_buffers(column[:_SAMPLE_SIZE].combine_chunks())
    last_bytes = data.take(offsets[1:] - 1, mode="clip") if data.size else data
    if ((last_bytes > ord("0")) & (last_bytes <= ord("9"))).all():
        return False
    strings = set(_sample_strings(column))
    return any(text[:-1] in strings and text[-2] != "0" and "." in text for text in strings if text[-1] == "0")


def convert_if_numeric(column: pa.ChunkedArray) -> pa.Array:
    """Convert a string column to numbers if possible, and otherwise only strip its padding.

    In a numeric column, missing tokens such as NA are equivalent to empty fields.
    """
    if column.type != STRING_TYPE:
        return column
    sample = _sample_strings(column, _PRECHECK_SIZE)
    if not all(NUMBER_LITERAL.match(text) or text.lower() in READER_MISSING_TOKENS for text in sample):
        return strip_padding(column)
    strings = column.combine_chunks()
    numbers = _try_cast_to_numbers(strings)
    if numbers is not None:
        return numbers
    strings = strip_padding(strings)
    masked = _mask_missing_tokens(strings)
    has_only_missing_tokens = strings.null_count < masked.null_count == len(strings)
    if has_only_missing_tokens:
        return strings
    numbers = _try_cast_to_numbers(masked)
    return strings if numbers is None else numbers


def _mask_missing_tokens(strings: pa.Array) -> pa.Array:
    offsets, data = unpack_string_buffers(strings)
    if not data.size:
        return strings
    last_bytes = data.take(offsets[1:] - 1, mode="clip")
    is_token = (last_bytes < ord("0")) | (last_bytes > ord("9"))  # prefilter: no missing token ends with a digit
    candidates = pc.ascii_lower(strings.filter(is_token))
    is_token[is_token] = pc.is_in(candidates, pa.array(READER_MISSING_TOKENS, STRING_TYPE))
    return strings.take(pa.array(np.arange(len(strings)), mask=is_token))


def _try_cast_to_numbers(strings: pa.Array) -> pa.Array | None:
    """Cast `strings` to int64 or float64, or return None unless all are number literals that convert losslessly."""
    if strings.null_count == len(strings):
        return pa.nulls(len(strings), pa.float64())
    buffers = unpack_string_buffers(strings)
    data = buffers.data
    if data.min(initial=255) <= ord(" ") or not data.size:  # checked first, because a failing cast is slow in Arrow
        return None
    # Arrow would also accept 0x1F and nan, so the only letter allowed is the exponent. Bit 0x20 makes it lower case.
    letters = data[data > ord("9")] if data.max() > ord("9") else data[:0]
    if ((letters | 0x20) != ord("e")).any() or _has_leading_zeros(buffers):
        return None
    is_integer = not letters.size and not (data == ord(".")).any()
    if is_integer and (data == ord("+")).any():
        strings = pc.replace_substring_regex(strings, r"^\+([0-9])", r"\1")
    try:
        numbers = strings.cast(pa.int64() if is_integer else pa.float64())
    except pa.ArrowInvalid:
        return None
    return None if _is_lossy_cast(strings, numbers) else numbers


def _has_leading_zeros(buffers: StringBuffers) -> bool:
    """Return whether any string starts with 0 followed by a digit."""
    offsets, data = buffers
    zero_indices = np.flatnonzero(data.take(offsets[:-1], mode="clip") == ord("0"))
    second_offsets = offsets[zero_indices] + 1
    second_bytes = data[second_offsets[second_offsets < offsets[zero_indices + 1]]]
    return bool(((second_bytes >= ord("0")) & (second_bytes <= ord("9"))).any())


def _is_lossy_cast(strings: pa.Array, numbers: pa.Array) -> bool:
    """Return whether `numbers` overflowed, or would round an integer in `strings`."""
    if pa.types.is_integer(numbers.type) and not numbers.null_count:  # with nulls, pandas would convert to floats
        return False
    values = numbers.to_numpy(zero_copy_only=False)
    if max(-np.fmin.reduce(values), np.fmax.reduce(values)) < EXACT_INTEGER_LIMIT:
        return False
    large_strings = strings.filter(np.abs(values) >= EXACT_INTEGER_LIMIT)
    return bool(np.isinf(values).any() or pc.any(pc.match_substring_regex(large_strings, r"^[-+]?[0-9]+$")).as_py())
