"""Locate the table in a grid of fields: its header, its data rows, and the titles and footers around them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from prepwise.core.text import format_count
from prepwise.data.files.row_classification import (
    CONTEXT_ROW_COUNT,
    SUMMARY_LABEL,
    Row,
    can_be_header,
    has_word_above_numbers,
    is_note,
    is_subheader,
    is_summary,
    score_row_similarity,
)
from prepwise.data.files.sampling import Sampler
from prepwise.data.files.type_inference import (
    PADDING_CHARACTERS,
    STRING_TYPE,
    is_empty_column,
    normalize_column_name,
    strip_padding,
    to_frame,
)
from prepwise.data.size_limits import check_column_count
from prepwise.errors import DataError

# A row's first line number and its unstripped fields. A plain tuple, because one is created for each row.
Record = tuple[int, Sequence[str]]

_EMPTY_ROW = Row(0, [])


def iter_nonempty_rows(records: Iterable[Record]) -> Iterator[Row]:
    """Yield the `records` that have a non-empty field, without padding."""
    follows_blank_line = False
    for line_number, fields in records:
        row = Row(line_number, [text.strip(PADDING_CHARACTERS) for text in fields], follows_blank_line)
        follows_blank_line = not row.nonempty_fields
        if row.nonempty_fields:
            yield row


def infer_field_count(head: Sequence[Row]) -> int:
    """Return the most common number of fields per row. Notes are ignored, and the larger number wins a tie."""
    rows = [row for row in head if not row.has_note_prefix] or head
    frequencies = Counter(len(row.fields) for row in rows)
    # In a short file, title lines may outnumber the data rows.
    if len(frequencies) > 1 and frequencies[1] < CONTEXT_ROW_COUNT / 4 and len(head[-1].fields) > 1:
        del frequencies[1]
    return max(frequencies, key=lambda field_count: (frequencies[field_count], field_count))


@dataclass
class Layout:
    """The location of the table in a file.

    A batch is an Arrow table of `column_count` string columns, followed by `line_number` and `field_count`.
    """

    header: Row | None
    first_data_line: int
    column_count: int
    min_field_count: int  # a row may omit the trailing fields that have no column name
    notes: list[str] = field(default_factory=list)  # describe the skipped rows

    @property
    def column_names(self) -> list[str]:
        """The names of all `column_count` columns, including the empty ones."""
        return build_column_names(self.header.fields) if self.header else list(map(str, range(self.column_count)))

    @classmethod
    def from_head(cls, head: Sequence[Row], has_header: bool) -> "Layout":
        """Infer the layout from the first non-empty rows."""
        if not head:
            raise DataError("the file is empty")
        check_column_count(infer_field_count(head))
        if not has_header:
            return cls._from_headerless_head(head)
        header_index = _find_header_index(head)
        header = head[header_index]
        rows_below = [row for row in head[header_index + 1 :] if row.fields != header.fields or len(row.fields) == 1]
        if score_row_similarity(header, rows_below) > 0:
            raise DataError(f"{header} contains data, not column names; pass --no-header (header=False in Python)")
        layout = cls(header, header.line_number + 1, len(header.fields), header.trimmed_length)
        layout._record_skipped_rows(head[:header_index], "above the table")
        if rows_below and is_subheader(rows_below[0], rows_below[1:]):
            layout.first_data_line = rows_below[0].line_number + 1
            layout._record_skipped_rows(rows_below[:1], "under the header")
        return layout

    @classmethod
    def _from_headerless_head(cls, head: Sequence[Row]) -> "Layout":
        column_count = infer_field_count(head)
        start = 0
        while start < len(head) - 1:
            rows_below = head[start + 1 :]
            if not is_note(head[start], rows_below, column_count, is_detached=rows_below[0].follows_blank_line):
                break
            start += 1
        min_field_count = max(row.trimmed_length for row in head if len(row.fields) == column_count)
        first_data_line = head[start].line_number if start else 1  # without a title, leading empty rows are data
        layout = cls(None, first_data_line, column_count, min_field_count)
        layout._record_skipped_rows(head[:start], "above the table")
        return layout

    def build_batch(
        self, columns: Sequence[pa.Array], line_numbers: NDArray[np.int64], field_counts: NDArray[np.int64]
    ) -> pa.Table:
        """Build a batch from `columns`, appending null columns up to `column_count`."""
        null_columns = [pa.nulls(len(line_numbers), STRING_TYPE)] * (self.column_count - len(columns))
        names = [*map(str, range(self.column_count)), "line_number", "field_count"]
        return pa.table([*columns, *null_columns, line_numbers, field_counts], names=names)

    def convert_records(self, records: Iterable[Record]) -> pa.Table:
        """Build a batch from rows of any length. Extra empty fields and omitted unnamed fields are not errors."""
        line_numbers, field_counts, grid = [], [], []
        for line_number, fields in records:
            if line_number < self.first_data_line:
                continue
            field_count = len(fields)
            if field_count != self.column_count:
                extra_text = "".join(fields[self.column_count :]).strip(PADDING_CHARACTERS)
                if field_count >= max(self.min_field_count, 1) and not extra_text:
                    field_count = self.column_count
                fields = [*fields[: self.column_count], *[""] * (self.column_count - len(fields))]
            line_numbers.append(line_number)
            field_counts.append(field_count)
            grid.append(fields)
        columns = [pa.array(column, STRING_TYPE) for column in zip(*grid, strict=True)]
        return self.build_batch(columns, np.array(line_numbers, np.int64), np.array(field_counts, np.int64))

    def read_frame(self, batches: Iterable[pa.Table], sampler: Sampler, decimal_points: bool = False) -> pd.DataFrame:
        """Return the sampled data rows of `batches` as a data frame with inferred types."""
        columns = sampler.sample_batches(self.iter_data_batches(batches)).columns[: self.column_count]
        if self.header is None:
            # Only trailing empty columns are dropped, so that the others keep their indices.
            while len(columns) > 1 and is_empty_column(columns[-1]):
                columns.pop()
            names = list(map(str, range(len(columns))))
        else:
            header = self.header
            indices = [index for index, column in enumerate(columns) if header[index] or not is_empty_column(column)]
            name_count = len(header.nonempty_fields)
            if 2 * name_count < len(indices):
                raise DataError(f"the header on {header} names only {name_count} of the {len(indices)} columns")
            columns = [columns[index] for index in indices]
            names = build_column_names([header[index] for index in indices])
        frame = to_frame(columns, names, decimal_points)
        if self.notes:
            frame.attrs["notes"] = self.notes
        return frame

    def iter_data_batches(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Yield the data rows of `batches`, without empty rows, repeated headers and the footer.

        The last `CONTEXT_ROW_COUNT` rows are buffered, because a footer can be identified only at the end of the file.
        """
        buffered = None
        repeated_header_count = 0
        for batch in batches:
            for skipped_row in filter(None, (_EMPTY_ROW, self.header)):
                is_skipped = self._match_rows(skipped_row, batch)
                if is_skipped.any():
                    batch = batch.filter(~is_skipped)
                    if skipped_row is self.header:
                        repeated_header_count += int(is_skipped.sum())
            buffered = batch if buffered is None else pa.concat_tables([buffered, batch])
            if len(buffered) > CONTEXT_ROW_COUNT:
                data_rows, buffered = buffered[:-CONTEXT_ROW_COUNT], buffered[-CONTEXT_ROW_COUNT:]
                self._check_field_counts(data_rows)
                yield data_rows
        if repeated_header_count:
            self.notes.append(f"skipped {format_count(repeated_header_count, 'repetition')} of the header")
        if buffered:
            data_rows = self._strip_footer(buffered)
            self._check_field_counts(data_rows)
            yield data_rows

    def iter_serving_batches(self, batches: Iterable[pa.Table], blank_lines_are_rows: bool) -> Iterator[pa.Table]:
        """Yield the data rows and the empty rows before the last of them, so that predictions align with the input.

        A row of empty fields is always such a row, and a line without a separator only if `blank_lines_are_rows`.
        """
        pending_lines: list[int] = []

        def record_empty_rows(batch: pa.Table) -> pa.Table:
            is_row = self._match_rows(_EMPTY_ROW, batch)
            if not blank_lines_are_rows:
                is_row &= batch["field_count"].to_numpy() >= min(self.column_count, 2)
                if self.column_count == 1:  # only a quoted empty string is a field; a line of spaces is blank
                    is_row &= pc.binary_length(batch.column(0)).fill_null(0).to_numpy() == 0
            pending_lines.extend(batch["line_number"].to_numpy()[is_row])
            return batch

        for batch in self.iter_data_batches(map(record_empty_rows, batches)):
            empty_row_count = bisect_left(pending_lines, pc.max(batch["line_number"]).as_py() or 0)
            if empty_row_count:
                empty_rows = pa.table({"line_number": pending_lines[:empty_row_count]})
                del pending_lines[:empty_row_count]
                batch = pa.concat_tables([batch, empty_rows], promote_options="default").sort_by("line_number")
            yield batch
        if pending_lines:
            self.notes.append(f"skipped {format_count(len(pending_lines), 'empty row')}, below the table")

    def _match_rows(self, reference: Row, batch: pa.Table) -> NDArray[np.bool_]:
        """Return a mask of the rows of `batch` that equal `reference`, ignoring padding."""
        is_match: NDArray[np.bool_] = batch["field_count"].to_numpy() <= self.column_count
        for index in range(self.column_count):
            if not is_match.any():
                break
            if index == 0:
                is_match &= _match_field(batch.column(0), reference[0])
            else:  # compare only the remaining candidates
                candidates = batch.column(index).filter(is_match)
                is_match[np.flatnonzero(is_match)] = _match_field(candidates, reference[index])
        return is_match

    def _check_field_counts(self, batch: pa.Table) -> None:
        """Raise `DataError` for the first row of `batch` that does not have `column_count` fields."""
        ragged_indices = np.flatnonzero(batch["field_count"].to_numpy() != self.column_count)
        if not ragged_indices.size:
            return
        row = self._to_rows(batch.slice(ragged_indices[0], 1))[0]
        field_count = batch["field_count"][ragged_indices[0]].as_py()
        if re.search(r'["\\\n]', "".join(row.fields)):
            hint = "its quotes or escapes may be unbalanced"
        elif field_count < self.column_count:
            hint = "the row may be truncated"
        else:
            hint = "quote fields that contain the separator, or pass --separator (separator= in Python)"
            if field_count == self.column_count + 1 and row.line_number == self.first_data_line:
                hint += "; a column of row names also needs a header field"
        noun = "field" if field_count == 1 else "fields"
        reference = f"the header on line {self.header.line_number} has" if self.header else "most rows have"
        raise DataError(f"{row} has {field_count} {noun}, but {reference} {self.column_count}; {hint}")

    def _strip_footer(self, tail: pa.Table) -> pa.Table:
        """Return `tail`, the last rows of the file, without trailing notes and summary rows."""
        last_row = self._to_rows(tail[-1:])[0]
        is_complete = len(last_row.nonempty_fields) > 2 and len(last_row.fields) == self.column_count
        if is_complete and not SUMMARY_LABEL.fullmatch(last_row.nonempty_fields[0]):
            return tail
        rows = self._to_rows(tail)
        # The last blank line marks the start of the footer, unless the file is double-spaced.
        section_starts = [row.line_number for row in rows if row.follows_blank_line]
        footer_start = section_starts[-1] if 0 < len(section_starts) <= max(1, len(rows) / 3) else np.inf
        end = len(rows)
        while end > 1:
            row, rows_above = rows[end - 1], rows[: end - 1]
            is_detached = row.line_number >= footer_start or (row.follows_blank_line and len(section_starts) < 4)
            if not (
                is_summary(row, rows_above) or is_note(row, rows_above, self.column_count, is_detached=is_detached)
            ):
                break
            end -= 1
        self._record_skipped_rows(rows[end:], "below the table")
        return tail[:end]

    def _to_rows(self, batch: pa.Table) -> list[Row]:
        rows: list[Row] = []
        next_line_number = np.inf
        for *values, line_number, field_count in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            fields = [(value or "").strip(PADDING_CHARACTERS) for value in values[:field_count]]
            if field_count > self.column_count:
                fields.append("...")  # the batch does not store extra fields
            rows.append(Row(line_number, fields, follows_blank_line=line_number > next_line_number))
            next_line_number = line_number + 1 + sum(value.count("\n") for value in values if value)
        return rows

    def _record_skipped_rows(self, rows: Sequence[Row], location: str) -> None:
        self.notes += [describe_skipped_row(row, location) for row in rows]


def describe_skipped_row(row: Row, location: str) -> str:
    """Return the entry of `attrs["notes"]` for a row that is not data."""
    return f"skipped {row}, {location}"


def build_column_names(header_fields: Sequence[str]) -> list[str]:
    """Normalize `header_fields`, naming the empty ones as pandas does."""
    return [normalize_column_name(text) or f"Unnamed: {index}" for index, text in enumerate(header_fields)]


def _match_field(column: pa.ChunkedArray, expected: str) -> NDArray[np.bool_]:
    strings = strip_padding(column)
    is_equal = pc.equal(strings, pa.scalar(expected, STRING_TYPE)).fill_null(False) if expected else strings.is_null()
    return is_equal.to_numpy()  # type: ignore[no-any-return]


def _find_header_index(head: Sequence[Row]) -> int:
    """Return the index of the first row with several fields, unless a better header precedes the first data row."""
    field_count = infer_field_count(head)
    max_nonempty = max(len(row.nonempty_fields) for row in head if len(row.fields) == field_count)
    best_index = next((index for index, row in enumerate(head) if not _is_title(row, field_count, max_nonempty)), 0)
    for index in range(best_index + 1, len(head)):
        row, best_row = head[index], head[best_index]
        if _is_better_header(row, best_row, head[best_index + 1].follows_blank_line, head[index + 1 :]):
            best_index = index
            continue
        min_data_fields = min(max_nonempty, len(best_row.nonempty_fields) + 1)
        if not row.has_note_prefix and len(row.nonempty_fields) >= min_data_fields:
            break
    return best_index


def _is_title(row: Row, field_count: int, max_nonempty: int) -> bool:
    if max_nonempty == 1:
        return row[0].startswith(("# ", "```"))
    # pandas writes the header of a Series with an unnamed index.
    is_series_header = max_nonempty == 2 and len(row.fields) == field_count == 2 and not row[0]
    return len(row.nonempty_fields) == 1 and not is_series_header


def _is_better_header(row: Row, current: Row, blank_after_current: bool, rows_below: Sequence[Row]) -> bool:
    """Return whether `row` is more likely the header than the earlier row `current`."""
    if not rows_below or row.fields == current.fields or not can_be_header(row):
        return False
    name_count = len(row.nonempty_fields)
    current_name_count = len(current.nonempty_fields)
    if row[0] and not current[0]:  # an unnamed index column still counts
        current_name_count += 1
    current_is_title = current.has_note_prefix or (blank_after_current and not rows_below[0].follows_blank_line)
    if name_count >= 2 * current_name_count or (name_count > current_name_count and current_is_title):
        return True
    if current_is_title and name_count == current_name_count:
        is_free_text = current[0].startswith("# ") or blank_after_current
        return has_word_above_numbers(row, rows_below) or (is_free_text and score_row_similarity(row, rows_below) < 0)
    return name_count > current_name_count and has_word_above_numbers(row, rows_below)
