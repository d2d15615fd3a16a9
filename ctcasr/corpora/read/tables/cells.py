"""Some rows of a table, by column, and what can be wrong with one of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Column = Sequence[str]
# Text that a spreadsheet would compute, unless an apostrophe is put before it.
FORMULA = re.compile(r"'*[=+@-]")


class Cells(NamedTuple):
    """Rows that follow each other and have the same columns."""

    lines: Sequence[int]  # each row's, in its file
    names: tuple[str, ...]  # as written
    columns: Sequence[Column]
    is_sheet: bool = False  # whether a person may have had it in a spreadsheet, unlike JSON


class Date(str):
    """A cell that the spreadsheet took for a date, so that what was typed is lost."""

    __slots__ = ()


class Merged(str):
    """A cell that is merged with the one above it, whose text it has."""

    __slots__ = ()


class Absent(str):
    """A cell beyond the end of a short row."""

    __slots__ = ()


class RowError(Exception):
    """What is wrong with a row. Whoever catches it adds the file and line."""

    def __init__(self, fault: str, row: int = 0) -> None:
        super().__init__(fault)
        self.row = row  # its place among those that are read together


def by_row(convert: Callable[..., T], *columns: Iterable[Any]) -> list[T]:
    """``map``, after which a ``RowError`` knows its row."""
    found: list[T] = []
    try:
        for value in map(convert, *columns):
            found.append(value)
    except RowError as fault:
        raise RowError(str(fault), len(found)) from None
    return found


def as_column(values: Sequence[Any]) -> Column:
    """Those of JSON or Parquet, as a sheet would have them."""
    return values if {*map(type, values)} == {str} else list(map(_as_cell, values))


def _as_cell(value: object) -> str:
    if isinstance(value, dict):
        return str(value.get("path") or "")  # Hugging Face's audio
    if isinstance(value, list):
        return " ".join(map(str, value))  # words or phones
    return "" if value is None else str(value)
