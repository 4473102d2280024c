"""Read workbooks (.xlsx, .xlsm, .xlsb, .xls, .ods) with calamine."""

import datetime
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from types import ModuleType
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa

from prepwise.data.files.keys import append_key_columns
from prepwise.data.files.layout import Layout, iter_nonempty_rows
from prepwise.data.files.row_classification import CONTEXT_ROW_COUNT
from prepwise.data.files.sampling import Sampler
from prepwise.data.files.sheet_size import check_excel_sheet_sizes, check_ods_size
from prepwise.data.files.type_inference import STRING_TYPE, check_column_names, strip_padding, to_text
from prepwise.errors import DataError, UsageError, format_name_list, format_unknown_name, import_extra

# A sheet that is this many times as large as every other is the table; the others are notes and lookup tables.
_MIN_SHEET_SIZE_RATIO = 5
_MALFORMED_WORKBOOK_ERRORS = (KeyError, ParseError)  # left to calamine, which tolerates or reports the defect


class WorkbookReader:
    """A reader of the table in `sheet`, or by default in the largest visible worksheet. The constructor loads it."""

    def __init__(self, stream: IO[bytes], has_header: bool, sheet: str | int | None) -> None:
        calamine = import_extra("python_calamine", "excel")
        try:
            worksheet, sheet_names = _load_worksheet(stream, sheet, calamine)
            # Empty rows are truncated, because a value far from the table extends the sheet by many empty cells.
            grid: list[list[Any]] = [row if row.count("") < len(row) else [] for row in worksheet.to_python()]
        except calamine.PasswordError as error:
            raise DataError("the workbook is password-protected; save a copy without a password") from error
        except calamine.CalamineError as error:
            raise DataError(f"the workbook is corrupt or too large ({error})") from error
        self._grid = grid
        row_offset, column_offset = worksheet.start or (0, 0)
        with suppress(calamine.MergedCellsNotLoaded, calamine.MergedCellsNotSupported):
            _fill_merged_cells(self._grid, worksheet.merged_cell_ranges, row_offset, column_offset)
        self._first_line_number = row_offset + 1
        records = [(number, list(map(to_text, row))) for number, row in enumerate(self._grid, row_offset + 1)]
        self.layout = Layout.from_head(list(islice(iter_nonempty_rows(records), CONTEXT_ROW_COUNT)), has_header)
        if sheet is None and len(sheet_names) > 1:
            self.layout.notes.insert(0, f"read the sheet {worksheet.name!r}, one of {format_name_list(sheet_names)}")
        self._batch = self.layout.convert_records(records)

    def __call__(self, sampler: Sampler) -> pd.DataFrame:
        frame = self.layout.read_frame([self._batch], sampler)
        self._restore_date_columns(frame)
        return frame

    def read_serving_table(self, keys: Collection[str]) -> tuple[pa.Table, list[str]]:
        """Return all rows as strings and timestamps, followed by the key columns `keys`, and the notes."""
        names = self.layout.column_names
        check_column_names(names)
        rows = Sampler(None, 0).sample_batches(self.layout.iter_serving_batches([self._batch], True))
        frame = pa.table(list(map(strip_padding, rows.columns[: len(names)])), names=names).to_pandas()
        self._restore_date_columns(frame)
        source_rows = [self._grid[number - self._first_line_number] for number in rows["line_number"].to_pylist()]
        key_columns = (
            (name, _build_key_column([row[index] if row else "" for row in source_rows]))
            for index, name in enumerate(names)
            if name in keys
        )
        table = pa.Table.from_pandas(frame, preserve_index=False)
        return append_key_columns(table, key_columns, keys), self.layout.notes

    def _restore_date_columns(self, frame: pd.DataFrame) -> None:
        """Convert the columns that consist of date cells back to timestamps, in place."""
        date_strings = {str(value) for row in self._grid for value in row if isinstance(value, datetime.date)}
        if not date_strings:
            return
        for name in frame.select_dtypes(exclude="number"):
            if frame[name].count() and date_strings.issuperset(frame[name].dropna()):
                frame[name] = pd.to_datetime(frame[name], format="ISO8601")


def _build_key_column(cells: list[Any]) -> pa.Array:
    """Return `cells` in their own type if they have only one, and otherwise as strings."""
    values = [None if cell == "" else cell for cell in cells]
    for index, value in enumerate(values):
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:  # a workbook has only floats
            values[index] = int(value)
    types = set(map(type, values)) - {type(None)}
    if types == {int, float}:
        return pa.array([None if value is None else float(value) for value in values])
    if len(types) == 1 and types <= {int, float, bool, datetime.date}:
        return pa.array(values)
    if types in ({datetime.datetime}, {datetime.datetime, datetime.date}):
        return pa.array(pd.to_datetime(values))
    return pa.array([None if value is None else str(value) for value in values], STRING_TYPE)


def _load_worksheet(stream: IO[bytes], sheet: str | int | None, calamine: ModuleType) -> tuple[Any, list[str]]:
    """Return the selected worksheet and the names of all sheets. Each sheet's size is checked before it is loaded."""
    # An .xls file is not an archive. Its format limits a sheet to 17 million cells.
    archive = ZipFile(stream) if stream.read(2) == b"PK" else None
    if archive and "content.xml" in archive.namelist():
        with suppress(*_MALFORMED_WORKBOOK_ERRORS):
            check_ods_size(archive)
    stream.seek(0)
    workbook = calamine.CalamineWorkbook.from_filelike(stream)
    names = _list_visible_sheets(workbook, calamine) if sheet is None else [_resolve_sheet_name(workbook, sheet)]
    if archive:
        with suppress(*_MALFORMED_WORKBOOK_ERRORS):
            check_excel_sheet_sizes(archive, names)
    worksheets = [_load_sheet(workbook, name, calamine) for name in names]
    return _select_main_sheet(worksheets) if sheet is None else worksheets[0], workbook.sheet_names


def _resolve_sheet_name(workbook: Any, sheet: str | int) -> str:
    names: list[str] = workbook.sheet_names
    if isinstance(sheet, str) and sheet in names:
        return sheet
    if str(sheet).isdecimal() and int(sheet) < len(names):
        return names[int(sheet)]
    raise UsageError(format_unknown_name("sheet", sheet, names))


def _load_sheet(workbook: Any, name: str, calamine: ModuleType) -> Any:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # raised for .ods files
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _list_visible_sheets(workbook: Any, calamine: ModuleType) -> list[str]:
    return [
        metadata.name
        for metadata in workbook.sheets_metadata
        if metadata.typ == calamine.SheetTypeEnum.WorkSheet and metadata.visible == calamine.SheetVisibleEnum.Visible
    ]


def _select_main_sheet(sheets: list[Any]) -> Any:
    """Return the sheet that is far larger than all others. Raise `DataError` if there is none."""
    candidates = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1]
    if not candidates:
        candidates = [sheet for sheet in sheets if sheet.height]
    if not candidates:
        raise DataError("the workbook is empty")
    *smaller_sheets, largest = sorted(candidates, key=_count_cells)
    if any(_MIN_SHEET_SIZE_RATIO * _count_cells(sheet) > _count_cells(largest) for sheet in smaller_sheets):
        names = format_name_list(sheet.name for sheet in candidates)
        raise DataError(f"several sheets contain a table ({names}); pass --sheet (sheet= in Python)")
    return largest


def _count_cells(sheet: Any) -> int:
    return int(sheet.height * sheet.width)


def _fill_merged_cells(grid: list[list[Any]], merged_ranges: Any, row_offset: int, column_offset: int) -> None:
    """Copy the value of each vertically merged cell to all its rows. A range across columns is a title, and skipped."""
    for (first_row, first_column), (last_row, last_column) in merged_ranges or ():
        row_index, column_index = first_row - row_offset, first_column - column_offset
        if first_column == last_column and 0 <= row_index < len(grid) and 0 <= column_index < len(grid[row_index]):
            for row in grid[row_index + 1 : last_row - row_offset + 1]:
                if any(value != "" for value in row):
                    row[column_index] = grid[row_index][column_index]
