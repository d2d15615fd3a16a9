"""Where a workbook shows an error such as #NAME?, since calamine gives those cells as empty."""

from __future__ import annotations

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from xml.etree import ElementTree

from ctcasr.errors import InputError, needs_extra

Place = tuple[str, int, int]  # a sheet's name, and a row and column from 0

_XLSX_ERROR = re.compile(rb'<(?:\w+:)?c (?=[^<>]*\bt="e")[^<>]*\br="([A-Z]+)(\d+)"')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_WIDEST = 16_384  # columns that a sheet can have


def error_cells(path: Path) -> dict[str, list[tuple[int, int]]]:
    """For each sheet, their rows and columns from 0."""
    find = {".ods": _in_ods, ".xls": _in_xls}.get(path.suffix.lower(), _in_xlsx)
    found = defaultdict(list)
    for sheet, row, column in find(path):
        found[sheet].append((row, column))
    return found


def _in_xlsx(path: Path) -> Iterator[Place]:
    with zipfile.ZipFile(path) as archive:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        files = {x.get("Id"): x.get("Target", "").lstrip("/").removeprefix("xl/") for x in links}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            link = next((x for key, x in sheet.items() if key.endswith("}id")), None)
            if b't="e"' in (content := archive.read(f"xl/{files[link]}")):
                for letters, row in _XLSX_ERROR.findall(content):
                    column = reduce(lambda high, x: 26 * high + x - ord("@"), letters, 0)
                    yield sheet.get("name", ""), int(row) - 1, column - 1


def _in_ods(path: Path) -> Iterator[Place]:
    """Its cells have no names, and one element may stand for a run of equal cells or rows."""
    row, found = 0, list[tuple[int, int]]()
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_TABLE}table":
                yield from ((element.get(f"{_TABLE}name", ""), *each) for each in found)
                row, found = 0, []
            elif element.tag == f"{_TABLE}table-row":
                column = 0
                for cell in element:
                    run = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                    # LibreOffice has this attribute twice, and says "error" only in its own.
                    if "error" in (x for key, x in cell.items() if key.endswith("}value-type")):
                        found += ((row, column + x) for x in range(min(run, _WIDEST)))
                    column += run
                row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
                element.clear()


def _in_xls(path: Path) -> Iterator[Place]:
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
                    yield sheet.name, row, column
