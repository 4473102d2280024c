"""Parse a block of delimited text with Arrow, if the result is guaranteed to equal that of `iter_records`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from prepwise.data.files.tokenizer import MAX_QUOTED_FIELD_LENGTH, WHITESPACE_SEPARATOR, iter_records
from prepwise.data.files.type_inference import STRING_TYPE
from prepwise.errors import DataError

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]

_QUOTE, _NEWLINE, _SPACE, _BACKSLASH = b'"\n \\'
# Arrow allocates every field of a blank line, so a block of blank lines could take gigabytes.
_MAX_FIELDS_PER_BYTE = 4
_MIN_BYTES_PER_THREAD = 1 << 20
_THREAD_BYTES_PER_COLUMN = 1 << 13


@dataclass(frozen=True)
class ParsedBlock:
    """The rows parsed from the start of a block."""

    columns: list[pa.ChunkedArray]
    row_start_lines: Indices  # the zero-based first line of each row, followed by the line after the last row
    is_blank_line: NDArray[np.bool_]
    byte_count: int


def parse_block(block: pa.Buffer, separator: str, field_count: int, excluded_row_count: int = 0) -> ParsedBlock | None:
    """Parse the complete rows of `block`, except the last `excluded_row_count`.

    Return None unless every row has `field_count` fields and standard quoting.
    """
    data = np.frombuffer(block, np.uint8)
    quote_offsets = np.flatnonzero(data == _QUOTE)
    is_aligned = separator == WHITESPACE_SEPARATOR
    if not separator.isascii() or (is_aligned and quote_offsets.size):
        return None
    if np.count_nonzero(data == _NEWLINE) * field_count > _MAX_FIELDS_PER_BYTE * len(data):
        return None

    # Without quotes each line is a row, and the line boundaries need not be located.
    row_start_lines, byte_count, has_multiline_rows = None, block.size, False
    if quote_offsets.size or excluded_row_count:
        line_offsets = _find_line_offsets(data)
        row_start_lines = _find_row_start_lines(block, quote_offsets, line_offsets, separator)
        row_start_lines = row_start_lines[: max(len(row_start_lines) - excluded_row_count, 0)]
        if len(row_start_lines) < 2:
            return None
        line_count = row_start_lines[-1]
        byte_count = int(line_offsets[line_count])
        has_multiline_rows = bool(line_count >= len(row_start_lines))
        if has_multiline_rows and not _has_valid_multiline_rows(
            data, quote_offsets, line_offsets[: line_count + 1], row_start_lines, separator, field_count
        ):
            return None

    content = _collapse_whitespace(data[:byte_count]) if is_aligned else block[:byte_count]
    columns = _read_csv_columns(content, separator, field_count, has_multiline_rows)
    if not columns:
        return None
    if row_start_lines is None:
        row_start_lines = np.arange(len(columns[0]) + 1)
    is_blank_line = np.zeros(len(row_start_lines) - 1, bool)
    if all(column.null_count for column in columns):  # a blank line is null in every column
        is_blank_line = data[_find_line_offsets(data)[row_start_lines[:-1]]] == _NEWLINE
    return ParsedBlock(columns, row_start_lines, is_blank_line, byte_count)


def decode_lines(block: pa.Buffer) -> list[str]:
    """Decode `block`, which ends with a newline, into lines that include their newline."""
    return [line + "\n" for line in str(block, "utf-8").split("\n")[:-1]]


def _find_line_offsets(data: Bytes) -> Indices:
    return np.append(0, np.flatnonzero(data == _NEWLINE) + 1)


def _find_row_start_lines(block: pa.Buffer, quote_offsets: Indices, line_offsets: Indices, separator: str) -> Indices:
    """Return the lines that do not start inside a quoted field. The result is empty if the quoting is ambiguous."""
    if _has_standard_quoting(np.frombuffer(block, np.uint8), quote_offsets, separator):
        return np.flatnonzero(quote_offsets.searchsorted(line_offsets) % 2 == 0)
    return np.arange(len(line_offsets) if _has_one_row_per_line(block, separator) else 0)


def _has_standard_quoting(data: Bytes, quote_offsets: Indices, separator: str) -> bool:
    """Return whether the quotes alternately open and close a field, or are doubled."""
    # The block ends with a newline, so index -1 also supplies the newline before the first line.
    neighbors = np.append(data[quote_offsets[::2] - 1], data[quote_offsets[1::2] + 1])
    return bool(((neighbors == ord(separator)) | (neighbors == _NEWLINE) | (neighbors == _QUOTE)).all())


def _has_one_row_per_line(block: pa.Buffer, separator: str) -> bool:
    """Run the slower check, which allows a quote in an unquoted field (5" pipe) but no newline in a quoted one."""
    terminators = rf"\n\x{ord(separator):02x}"
    # An unquoted field must not start with a quote: Arrow would drop it, or preserve it after a space.
    field_pattern = rf'("([^"\n]|"")*"| *([^ "{terminators}][^{terminators}]*)?)'
    offsets = pa.py_buffer(np.array([0, block.size], np.int64))
    text = pa.Array.from_buffers(STRING_TYPE, 1, [None, offsets, block])
    return bool(pc.match_substring_regex(text, rf"^({field_pattern}[{terminators}])*$")[0].as_py())


def _has_valid_multiline_rows(
    data: Bytes,
    quote_offsets: Indices,
    line_offsets: Indices,
    row_start_lines: Indices,
    separator: str,
    field_count: int,
) -> bool:
    """Return whether `iter_records` would also join the lines of each row. It runs only on the ambiguous rows."""
    row_offsets = line_offsets[row_start_lines]
    is_multiline = np.diff(row_start_lines) > 1
    escaped_quote_offsets = quote_offsets[data[quote_offsets - 1] == _BACKSLASH]
    has_escaped_quote = np.diff(escaped_quote_offsets.searchsorted(row_offsets)) > 0
    if (has_escaped_quote & is_multiline).any():
        return False
    separator_offsets = np.flatnonzero(data == ord(separator))
    separator_offsets = separator_offsets[data[separator_offsets + 1] != _SPACE]
    separators_per_line = np.diff(separator_offsets.searchsorted(line_offsets))
    has_complete_lines = np.minimum.reduceat(separators_per_line, row_start_lines[:-1]) >= max(field_count - 1, 1)
    is_too_long = np.diff(row_offsets) > MAX_QUOTED_FIELD_LENGTH
    try:
        for row_index in np.flatnonzero(is_multiline & (has_complete_lines | is_too_long)):
            row_bytes = data[row_offsets[row_index] : row_offsets[row_index + 1]]
            next(iter_records(decode_lines(row_bytes.data), separator))
    except DataError:
        return False
    return True


def _read_csv_columns(
    block: pa.Buffer, separator: str, field_count: int, has_multiline_rows: bool
) -> list[pa.ChunkedArray] | None:
    """Parse `block` into string columns, or return None if Arrow rejects it."""
    names = list(map(str, range(field_count)))
    bytes_per_thread = max(_MIN_BYTES_PER_THREAD, _THREAD_BYTES_PER_COLUMN * field_count)
    column_types = dict.fromkeys(names, STRING_TYPE)
    try:
        table = arrow_csv.read_csv(
            block,
            arrow_csv.ReadOptions(column_names=names, block_size=bytes_per_thread),
            arrow_csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=has_multiline_rows
            ),
            arrow_csv.ConvertOptions(
                column_types=column_types, null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    return list(table.columns)


def _collapse_whitespace(data: Bytes) -> pa.Buffer:
    """Replace each run of spaces and tabs with one space, and remove those at the start and the end of a line."""
    is_tab = data == ord("\t")
    if is_tab.any():
        data = np.where(is_tab, np.uint8(_SPACE), data)
    # Drop the spaces after a space or a newline, then those before a newline.
    for shift, neighbors in ((1, (_SPACE, _NEWLINE)), (-1, (_NEWLINE,))):
        # The block ends with a newline, so `roll` treats the first line like the others.
        is_adjacent = np.roll(np.logical_or.reduce([data == neighbor for neighbor in neighbors]), shift)
        is_redundant = is_adjacent & (data == _SPACE)
        if is_redundant.any():
            data = data[~is_redundant]
    buffer = pa.BufferOutputStream()
    buffer.write(data)
    return buffer.getvalue()
