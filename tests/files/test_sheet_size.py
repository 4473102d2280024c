import io
import struct
import zipfile

import openpyxl
import pytest

from prepwise.data.files import sheet_size
from prepwise.errors import LimitError

MESSAGE = "extends to row 900,000 and column 100, but only 5 cells have a value"


def build_xlsx(edit_workbook):
    workbook = openpyxl.Workbook()
    workbook.active.append(["a", "b"])
    workbook.active.append([1, 2])
    edit_workbook(workbook)
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def build_archive(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer


@pytest.mark.parametrize("chunk_bytes", [200, 1 << 22])
def test_xlsx_with_distant_cell_raises_error(read_content, monkeypatch, chunk_bytes):
    monkeypatch.setattr(sheet_size, "_CHUNK_BYTES", chunk_bytes)
    with pytest.raises(LimitError, match=MESSAGE):
        read_content(build_xlsx(lambda workbook: workbook.active.cell(900_000, 100, ".")))


def test_formatted_empty_cell_and_unread_sheet_do_not_count(read_content):
    def edit_workbook(workbook):
        workbook.active["CV900000"].number_format = "0.0"
        other_sheet = workbook.create_sheet()
        other_sheet["A1"] = other_sheet["CV900000"] = "."

    assert read_content(build_xlsx(edit_workbook), sheet=0).to_dict("list") == {"a": [1], "b": [2]}


def test_ods_with_distant_cell_raises_error(read_content):
    cell = '<t:table-cell o:value-type="float" o:value="1"/>'
    content = f"""<o:document-content xmlns:o="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
        xmlns:t="urn:oasis:names:tc:opendocument:xmlns:table:1.0"><t:table t:name="data">
        {f"<t:table-row>{cell * 2}</t:table-row>" * 2}
        <t:table-row t:number-rows-repeated="899997"><t:table-cell/></t:table-row>
        <t:table-row><t:table-cell t:number-columns-repeated="99"/>{cell}</t:table-row>
        </t:table></o:document-content>"""
    with pytest.raises(LimitError, match=MESSAGE):
        read_content(build_archive({"content.xml": content}).getvalue())


def test_xlsb_with_distant_cell_raises_error():
    records = b"\x91\x01\x00"  # the start of the cells: a record with a two-byte type and no content
    for row_index, column_indices in ((0, [0, 1]), (1, [0, 1]), (899_999, [99])):
        records += struct.pack("<BBI", 0, 4, row_index)
        records += b"".join(struct.pack("<BBIId", 5, 16, index, 0, 1.0) for index in column_indices)
    archive = zipfile.ZipFile(build_archive({"xl/worksheets/sheet1.bin": records}))
    with pytest.raises(LimitError, match=MESSAGE):
        sheet_size.check_excel_sheet_sizes(archive, [])
