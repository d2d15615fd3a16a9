"""The cells of a spreadsheet's sheets, as text."""

from __future__ import annotations

import datetime
import logging
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import ParseError

from ctcasr.corpora.read.tables.error_cells import error_cells
from ctcasr.errors import InputError, needs_extra

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_log = logging.getLogger(__name__)


class Date(str):
    """A cell that the spreadsheet took for a date, so that what was typed is lost."""

    __slots__ = ()


def read_sheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sheet's name and rows, the empty ones at the top included."""
    with needs_extra(f"Reading {path}", "python-calamine"):
        import python_calamine
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as workbook:
            _warn_of_errors(path)
            for name in workbook.sheet_names:
                rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
                yield name, [list(map(_text, row)) for row in rows]
    except (python_calamine.CalamineError, zipfile.BadZipFile, ParseError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Save it again, with no password."
        ) from None


def _warn_of_errors(path: Path) -> None:
    if cells := error_cells(path):
        _log.warning(
            f"{path} has cells that show an error, and are read as empty ({len(cells):,}, such as "
            f"{', '.join(cells[:3])}). Mend any that hold a path, a text or a time."
        )


def _text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, datetime.date):
        return Date(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
