"""`read_table`: detect the format of a file from its content, and dispatch to the reader for that format."""

import codecs
import io
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from numbers import Integral
from typing import IO

import pandas as pd
import pyarrow as pa

from prepwise.data.files.decompression import READ_ERRORS, FileFormat, open_decompressed
from prepwise.data.files.delimited import DelimitedReader
from prepwise.data.files.excel import WorkbookReader
from prepwise.data.files.jsonlines import read_json, read_json_serving_table
from prepwise.data.files.keys import append_key_columns
from prepwise.data.files.layout import describe_skipped_row
from prepwise.data.files.libsvm import check_not_libsvm
from prepwise.data.files.line_buffer import LineBuffer
from prepwise.data.files.parquet import read_parquet
from prepwise.data.files.row_classification import NOTE_PREFIX, Row
from prepwise.data.files.sampling import Sampler
from prepwise.data.files.weka import iter_arff_key_columns, read_arff
from prepwise.errors import DataError, LimitError, UsageError

Reader = Callable[[Sampler], pd.DataFrame]

_JSON_PREFIX = re.compile(r'\s*(\{\s*["}]|\[\s*\{|[\[{]\s*$|\[["\d][^\]]*,[^\]]*\]\s*$)')
_ARFF_PREFIX = re.compile(r"@relation\s", re.IGNORECASE)
_MARKUP_PREFIX = re.compile(r"\s*<(!doctype|html|table|\?xml)\b", re.IGNORECASE)


def read_table(
    path: str | os.PathLike[str],
    header: bool = True,
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    sheet: str | int | None = None,
    sample: int | None = None,
    random_state: int = 0,
) -> pd.DataFrame:
    """Read a CSV, TSV, space-aligned, Parquet, Excel, ARFF or JSON Lines file, which may be compressed.

    A column is numeric only if it contains nothing but missing values and unambiguous number literals.
    `attrs["notes"]` of the result lists the skipped rows that are not data, such as a title or a totals row.

    Parameters
    ----------
    path : the file, or "-" for standard input.
    header : whether the table has a row of column names. Without one, the columns are named "0", "1", ...
    encoding : the encoding of a text file. It is never inferred.
    separator : one character, where " " means any run of spaces and tabs. By default it is inferred.
    sheet : the name or zero-based index of a workbook's sheet. By default, the sheet that contains the table.
    sample : the maximum number of rows, sampled uniformly. If rows are omitted, `attrs["sampled_from"]` is the total.
    random_state : the seed of the sample.

    >>> import os, pathlib, tempfile, prepwise
    >>> rows = ["zip;sold", "01234;3", "20500;4"]
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "sales.csv")
    ...     _ = path.write_text(os.linesep.join(rows))
    ...     prepwise.read_table(path).to_dict("list")
    {'zip': ['01234', '20500'], 'sold': [3, 4]}
    """
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"path must be a str or os.PathLike, got {type(path).__name__}")
    if not isinstance(header, bool):
        raise UsageError(f"header must be True or False, got {header!r}")
    if sample is not None and (not isinstance(sample, Integral) or sample < 1):
        raise UsageError(f"sample must be an integer of at least 1, got {sample!r}")
    if not isinstance(random_state, Integral) or random_state < 0:
        raise UsageError(f"random_state (the seed) must be an integer of at least 0, got {random_state!r}")
    sampler = Sampler(sample, random_state)
    with translate_read_errors(path, encoding), open_decompressed(path) as (stream, file_format):
        reader = create_reader(path, stream, file_format, header, encoding, separator, sheet)
        frame = reader(sampler)
        if frame.empty:
            raise DataError("the file has no data rows")
    if sampler.seen_row_count > len(frame):
        frame.attrs["sampled_from"] = sampler.seen_row_count
    return frame


@contextmanager
def translate_read_errors(path: str | os.PathLike[str], encoding: str = "utf-8") -> Iterator[None]:
    """Validate `encoding`, and convert every read error to a `PrepwiseError` that names `path`."""
    prefix = f"cannot read {_format_path(path)}"
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise UsageError(f"unknown encoding {encoding!r}; common encodings are utf-8, cp1252 and utf-16") from None
    try:
        yield
    except (DataError, LimitError) as error:
        raise type(error)(f"{prefix}: {error}") from None
    except UnicodeError as error:
        hint = "pass --encoding (encoding= in Python), such as cp1252 or utf-16"
        raise DataError(f"{prefix}: the file is not {encoding.upper()} text; {hint}") from error
    except READ_ERRORS as error:
        single_line_message = " ".join(str(error).split())
        cause = getattr(error, "strerror", None) or f"the file is corrupt or truncated ({single_line_message})"
        raise DataError(f"{prefix}: {cause}") from error


def _format_path(path: str | os.PathLike[str]) -> str:
    return "standard input" if path == "-" else repr(os.fspath(path))


def create_reader(
    path: str | os.PathLike[str],
    stream: IO[bytes],
    file_format: FileFormat,
    header: bool,
    encoding: str,
    separator: str | None,
    sheet: str | int | None,
) -> Reader:
    """Return the reader for `stream`. The options are those of `read_table`."""
    if file_format == "excel":
        return WorkbookReader(stream, header, sheet)
    if sheet is not None:
        raise UsageError(f"sheet={sheet!r} was passed, but {_format_path(path)} is not a workbook")
    if file_format == "parquet":
        return partial(read_parquet, stream)
    codec = codecs.lookup(encoding).name
    lines = LineBuffer(io.TextIOWrapper(stream, encoding="utf-8-sig" if codec == "utf-8" else codec))
    head = [Row(number, [line.strip()]) for number, line in enumerate(lines.read_head(), 1) if not line.isspace()]
    if head and _MARKUP_PREFIX.match(head[0][0]):
        raise DataError("the file is a web page (HTML) or XML, not a table; save it as CSV or .xlsx")
    start = _find_json_or_arff_start(head)
    if start is None:
        if separator is None:
            check_not_libsvm([row[0] for row in head])
        return DelimitedReader(lines, header, separator)
    return JsonOrArffReader(head[start], _drop_arff_comments(head[:start]), lines)


def _find_json_or_arff_start(head: list[Row]) -> int | None:
    """Return the index in `head` at which JSON or ARFF content starts, or None for delimited text."""
    for start, first_row in enumerate(head):
        if _ARFF_PREFIX.match(first_row[0]):
            return start
        if _JSON_PREFIX.match(first_row[0]):
            # One JSON-like line may be a field of delimited text, so the surrounding lines must agree.
            has_only_notes_above = all(NOTE_PREFIX.match(row[0]) for row in _drop_arff_comments(head[:start]))
            object_count = sum(row[0].endswith(("}", "},")) for row in head[start:])
            is_mostly_json = 2 * object_count > len(head[start:]) > start
            return start if has_only_notes_above or is_mostly_json else None
    return None


def _drop_arff_comments(rows: list[Row]) -> list[Row]:
    return [row for row in rows if not row[0].startswith("%")]


@dataclass
class JsonOrArffReader:
    """A reader of the JSON or ARFF content that starts at `first_row` of `lines`."""

    first_row: Row
    skipped_rows: list[Row]
    lines: LineBuffer

    def __call__(self, sampler: Sampler) -> pd.DataFrame:
        read_lines = read_arff if _ARFF_PREFIX.match(self.first_row[0]) else read_json
        frame = read_lines(self.first_row.line_number, self._iter_content_lines(), sampler)
        if self.skipped_rows:
            frame.attrs.setdefault("notes", []).extend(self._describe_skipped_rows())
        return frame

    def read_serving_table(self, keys: Collection[str]) -> tuple[pa.Table, list[str]]:
        """Return all rows, followed by the key columns `keys`, and the notes."""
        line_number, notes = self.first_row.line_number, self._describe_skipped_rows()
        lines = list(self._iter_content_lines())
        if not _ARFF_PREFIX.match(self.first_row[0]):
            return read_json_serving_table(line_number, lines, keys), notes
        frame = read_arff(line_number, iter(lines), Sampler(None, 0))
        table = pa.Table.from_pandas(frame, preserve_index=False)
        return append_key_columns(table, iter_arff_key_columns(lines, keys), keys), frame.attrs.get("notes", []) + notes

    def _iter_content_lines(self) -> Iterator[str]:
        return islice(self.lines, self.first_row.line_number - 1, None)

    def _describe_skipped_rows(self) -> list[str]:
        return [describe_skipped_row(row, "above the table") for row in self.skipped_rows]
