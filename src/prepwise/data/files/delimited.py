"""Read CSV and other delimited text in one pass. Arrow parses regular blocks, and the Python tokenizer the others."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from prepwise.data.files.blocks import decode_lines, parse_block
from prepwise.data.files.layout import Layout, Record, infer_field_count, iter_nonempty_rows
from prepwise.data.files.line_buffer import LineBuffer
from prepwise.data.files.row_classification import CONTEXT_ROW_COUNT, Row, has_unnamed_row_labels
from prepwise.data.files.sampling import Sampler
from prepwise.data.files.separators import infer_separator, join_title_fields
from prepwise.data.files.tokenizer import WHITESPACE_SEPARATOR, iter_records
from prepwise.data.files.type_inference import is_empty_column
from prepwise.errors import UsageError

BLOCK_SIZE = 1 << 22  # the block size in characters
_SEPARATOR_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t ]*$', re.IGNORECASE)


class DelimitedReader:
    """A reader of delimited text. The constructor infers the separator and the layout from the first lines."""

    def __init__(self, lines: LineBuffer, has_header: bool, separator: str | None) -> None:
        declaration = _SEPARATOR_DECLARATION.match(lines.lookahead[0]) if lines.lookahead else None
        if declaration:
            separator = separator or declaration[1]
            lines.lookahead[0] = "\n"  # blanked, not removed, to preserve the line numbers
        if separator == r"\t":
            separator = "\t"
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise UsageError(f"separator must be one character other than a quote or a newline, got {separator!r}")

        head_lines = lines.read_head()
        separator = separator or infer_separator(head_lines, has_header)
        head_records = list(_limit_records(iter_records(lines.iter_lookahead(), separator), len(head_lines)))
        head = list(iter_nonempty_rows(head_records))
        # R quotes the row names, and writes no header field for them.
        starts_with_quotes = all(line.startswith('"') for line in head_lines if line.strip())
        if has_header and starts_with_quotes and has_unnamed_row_labels(head):
            head[0] = Row(head[0].line_number, ["", *head[0].fields])

        is_aligned = separator == WHITESPACE_SEPARATOR
        layout_rows = join_title_fields(head, head_lines, has_header) if head and is_aligned else head
        self.layout = Layout.from_head(layout_rows, has_header)
        header_fields = dict(head_records)[self.layout.header.line_number] if self.layout.header else ()
        # Spaces around a field are part of its value, unless the header shows that the file pads its fields.
        self.has_padding = any(text != text.strip(" ") for text in header_fields)
        # In a single column, most programs write a missing value as a blank line.
        is_double_spaced = all(row.follows_blank_line for row in head[1:])
        self.blank_lines_are_rows = self.layout.column_count == 1 and not is_double_spaced
        self.lines = lines
        self.separator = separator
        self.field_count = infer_field_count(head)
        for _ in _limit_records(iter_records(lines, separator), self.layout.first_data_line - 1):
            pass  # consumes the lines above the data

    def __call__(self, sampler: Sampler) -> pd.DataFrame:
        is_aligned = self.separator == WHITESPACE_SEPARATOR
        return self.layout.read_frame(self.iter_batches(), sampler, decimal_points=is_aligned)

    def iter_batches(self) -> Iterator[pa.Table]:
        """Yield the remaining rows in the batch format of `Layout`."""
        # Each block has a fixed cost per column, so a wide table uses larger blocks.
        block_size = BLOCK_SIZE * min(1 + self.field_count // 200, 16)
        while block := self.lines.read_block(block_size):
            batch = self._parse_with_arrow(block, excluded_row_count=0)
            if batch is None:  # the irregular rows may be only a footer
                batch = self._parse_with_arrow(block, excluded_row_count=CONTEXT_ROW_COUNT)
            if batch is None:
                batch = self._parse_with_tokenizer(block)
            yield batch

    def _parse_with_arrow(self, block: pa.Buffer, excluded_row_count: int) -> pa.Table | None:
        """Parse the leading rows of `block` and push its other lines back, or return None if it is irregular."""
        if self.field_count < self.layout.min_field_count:
            return None
        column_count = self.layout.column_count
        parsed = parse_block(block, self.separator, self.field_count, excluded_row_count)
        if parsed is None or not all(map(is_empty_column, parsed.columns[column_count:])):
            return None
        line_numbers = self.lines.consumed_count + 1 + parsed.row_start_lines[:-1]
        self.lines.consumed_count += int(parsed.row_start_lines[-1])
        self.lines.lookahead.extend(decode_lines(block[parsed.byte_count :]))
        field_counts = np.where(parsed.is_blank_line, 0, column_count)
        return self.layout.build_batch(parsed.columns[:column_count], line_numbers, field_counts)

    def _parse_with_tokenizer(self, block: pa.Buffer) -> pa.Table:
        self.lines.lookahead.extend(decode_lines(block))
        last_line_number = self.lines.consumed_count + len(self.lines.lookahead)
        records = iter_records(self.lines, self.separator, self.lines.consumed_count + 1)
        return self.layout.convert_records(_limit_records(records, last_line_number))


def _limit_records(records: Iterator[Record], last_line_number: int) -> Iterator[Record]:
    """Yield the `records` that start on or before `last_line_number`, without reading the next one."""
    if not last_line_number:
        return
    for line_number, fields in records:
        yield line_number, fields
        if line_number + "".join(fields).count("\n") >= last_line_number:
            return
