"""The cells of a spreadsheet's sheets, as text."""

from __future__ import annotations

import datetime
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import ParseError

from ctcasr.corpora.read.tables.cells import Date, Merged
from ctcasr.corpora.read.tables.error_cells import error_cells
from ctcasr.errors import InputError, needs_extra

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sheet's name and rows, the empty ones at the top included."""
    with needs_extra(f"Reading {path}", "python-calamine"):
        import python_calamine
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as workbook:
            errors, knows_merges = error_cells(path), path.suffix.lower() != ".ods"
            # Its releases for Python 3.10 lack this option, and load them unasked.
            has_option = hasattr(python_calamine, "MergedCellsNotLoaded")
            options: dict[str, bool] = {"load_merged_cells": knows_merges} if has_option else {}
            for name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name, **options)
                cells = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
                for first, last in (knows_merges and sheet.merged_cell_ranges) or ():
                    _fill_down(cells, first, last[0])
                for row, column in errors.get(name, ()):
                    if row < len(cells) and column < len(cells[row]):
                        cells[row][column] = "#ERROR!"
                yield name, cells
    except (python_calamine.CalamineError, zipfile.BadZipFile, ParseError, KeyError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Save it again, with no password."
        ) from None


def _fill_down(cells: list[list[str]], first: tuple[int, int], bottom: int) -> None:
    """A speaker or a split that is merged over several rows is that of them all."""
    top, column = first
    for row in cells[top + 1 : bottom + 1]:
        if column < len(row) and cells[top][column] and any(row):
            row[column] = Merged(cells[top][column])


def _text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        if value < datetime.timedelta(0):
            return str(value.total_seconds())
        hours, rest = divmod(value, datetime.timedelta(hours=1))
        return f"{hours}{str(rest)[1:]}"  # as a time of day is written
    if isinstance(value, datetime.date):
        return Date(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
