"""Where a workbook shows an error such as #NAME?, since calamine gives those cells as empty."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from ctcasr.errors import InputError, needs_extra

_XLSX_ERROR = re.compile(rb'<c r="([A-Z]+\d+)"[^<>]* t="e"')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def error_cells(path: Path) -> list[str]:
    """Their names, such as B3, from every sheet."""
    find = {".ods": _in_ods, ".xls": _in_xls}.get(path.suffix.lower(), _in_xlsx)
    return list(find(path))


def _in_xlsx(path: Path) -> Iterator[str]:
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                yield from map(bytes.decode, _XLSX_ERROR.findall(archive.read(name)))


def _in_ods(path: Path) -> Iterator[str]:
    """Its cells have no names, and one element may stand for a run of equal cells or rows."""
    row = 0
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_TABLE}table":
                row = 0
            elif element.tag == f"{_TABLE}table-row":
                column = 0
                for cell in element:
                    # LibreOffice has this attribute twice, and says "error" only in its own.
                    if "error" in (x for key, x in cell.items() if key.endswith("}value-type")):
                        yield _name(row, column)
                    column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
                element.clear()


def _in_xls(path: Path) -> Iterator[str]:
    with needs_extra(f"Reading {path}", "xlrd"):
        import xlrd
    try:
        book = xlrd.open_workbook(path, logfile=io.StringIO(), ragged_rows=True)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise InputError(f"{path} cannot be read ({error}). Save it again, as .xlsx.") from None
    for sheet in book.sheets():
        for row in range(sheet.nrows):
            for column, kind in enumerate(sheet.row_types(row)):
                if kind == xlrd.XL_CELL_ERROR:
                    yield _name(row, column)


def _name(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"
