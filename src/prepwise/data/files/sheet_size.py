"""Measure a worksheet without loading it. calamine allocates 32 bytes for each cell of the used range, empty or not."""

import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from posixpath import join, normpath
from typing import IO
from xml.etree import ElementTree

from prepwise.core import limits
from prepwise.errors import LimitError

_CHUNK_BYTES = 1 << 22
_MIN_FILLED_FRACTION = 0.1
# The column and the row of a cell element that has content. A cell that is only formatted has none.
_XLSX_CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^>]*+(?<!/)>(?!</)""")
_XLSB_SHEET_MEMBER = re.compile(r"xl/worksheets/sheet\d+\.bin")
_XLSB_ROW_RECORD, _XLSB_VALUE_RECORDS = 0, range(2, 12)
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass
class UsedRange:
    """The bounding box of a sheet's non-empty cells. Rows and columns are numbered from 1."""

    rows: tuple[int, ...] = ()  # the first and the last
    columns: tuple[int, ...] = ()
    filled_count: int = 0

    def add_cells(self, rows: Collection[int], columns: Collection[int], cell_count: int) -> None:
        """Extend the range by `cell_count` cells in `rows` and `columns`."""
        if cell_count:
            all_rows, all_columns = [*self.rows, *rows], [*self.columns, *columns]
            self.rows, self.columns = (min(all_rows), max(all_rows)), (min(all_columns), max(all_columns))
            self.filled_count += cell_count

    def check_size(self, sheet_name: str) -> None:
        """Raise `LimitError` if the range is large and almost empty."""
        if not self.filled_count:
            return
        cell_count = (self.rows[1] - self.rows[0] + 1) * (self.columns[1] - self.columns[0] + 1)
        if cell_count > limits.MAX_SPARSE_SHEET_CELLS and self.filled_count < _MIN_FILLED_FRACTION * cell_count:
            raise LimitError(
                f"the sheet {sheet_name!r} extends to row {self.rows[1]:,} and column {self.columns[1]:,}, but only "
                f"{self.filled_count:,} cells have a value; {cell_count:,} cells are past the limit of "
                f"{limits.MAX_SPARSE_SHEET_CELLS:,} for a mostly empty sheet; delete the cells outside the table"
            )


def check_excel_sheet_sizes(archive: zipfile.ZipFile, sheet_names: Collection[str]) -> None:
    """Raise `LimitError` if one of the sheets of an .xlsx or .xlsb workbook is large and almost empty."""
    if "xl/workbook.xml" in archive.namelist():
        for sheet_name in sheet_names:
            for member_name in _find_xlsx_members(archive, sheet_name):
                with archive.open(member_name) as member:
                    _measure_xlsx_sheet(member).check_size(sheet_name)
    # The sheet names of .xlsb are in binary records, so every sheet is measured.
    for member_name in filter(_XLSB_SHEET_MEMBER.fullmatch, archive.namelist()):
        with archive.open(member_name) as member:
            _measure_xlsb_sheet(member).check_size(member_name)


def _find_xlsx_members(archive: zipfile.ZipFile, sheet_name: str) -> list[str]:
    """Return the archive members that the workbook's relationships name for `sheet_name`."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = [item for sheet in sheets if sheet.get("name") == sheet_name for item in sheet.items()]
    relationship_ids = {value for key, value in attributes if key.endswith("}id")}
    targets = {
        normpath(join("/xl", relationship.get("Target", ""))).lower()
        for relationship in ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        if relationship.get("Id") in relationship_ids
    }
    return [name for name in archive.namelist() if f"/{name.lower()}" in targets]


def _measure_xlsx_sheet(member: IO[bytes]) -> UsedRange:
    """Scan the cell references. The sheet's `dimension` element is optional, and includes formatted empty cells."""
    used_range = UsedRange()
    remainder = b""
    while chunk := member.read(_CHUNK_BYTES):
        # The split is at a closing tag, so that it is not within a cell's opening tag.
        text, closing_tag_start, remainder = (remainder[-_CHUNK_BYTES:] + chunk).rpartition(b"</")
        cells = _XLSX_CELL.findall(text + closing_tag_start)
        columns = [_parse_column_letters(letters) for letters in {letters for letters, _ in cells}]
        used_range.add_cells(list(map(int, {row for _, row in cells})), columns, len(cells))
    return used_range


def _parse_column_letters(letters: bytes) -> int:
    return int(sum((letter - ord("A") + 1) * 26**exponent for exponent, letter in enumerate(reversed(letters))))


def _measure_xlsb_sheet(member: IO[bytes]) -> UsedRange:
    used_range = UsedRange()
    row, columns = 0, list[int]()
    for record_type, content in _iter_xlsb_records(member):
        number = int.from_bytes(content[:4], "little") + 1  # both kinds of record start with their index
        if record_type == _XLSB_ROW_RECORD:
            used_range.add_cells([row], columns, len(columns))
            row, columns = number, []
        elif record_type in _XLSB_VALUE_RECORDS:
            columns.append(number)
    used_range.add_cells([row], columns, len(columns))
    return used_range


def _iter_xlsb_records(member: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the content of each record. The type and the size are little-endian base-128 integers."""

    def read_varint() -> int:
        value = 0
        for shift in range(0, 28, 7):
            byte = member.read(1)
            if not byte:
                return -1
            value |= (byte[0] & 0x7F) << shift
            if byte[0] < 0x80:
                break
        return value

    while (record_type := read_varint()) >= 0:
        yield record_type, member.read(read_varint())


def check_ods_size(archive: zipfile.ZipFile) -> None:
    """Raise `LimitError` if any sheet of an OpenDocument workbook is large and almost empty. All are loaded at once."""
    used_range, row_count = UsedRange(), 0
    with archive.open("content.xml") as member:
        for _, element in ElementTree.iterparse(member):
            if element.tag == f"{_ODS_TABLE}table-row":
                row_repeats = int(element.get(f"{_ODS_TABLE}number-rows-repeated", 1))
                columns, column_count, filled_count = [], 0, 0
                for cell in element:
                    column_repeats = int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
                    if cell.get(_ODS_VALUE_TYPE):
                        columns += [column_count + 1, column_count + column_repeats]
                        filled_count += column_repeats
                    column_count += column_repeats
                # A repeated row counts once, because the file does not grow with the repetitions.
                used_range.add_cells([row_count + 1, row_count + row_repeats], columns, filled_count)
                row_count += row_repeats
                element.clear()
            elif element.tag == f"{_ODS_TABLE}table":
                used_range.check_size(element.get(f"{_ODS_TABLE}name", ""))
                used_range, row_count = UsedRange(), 0
