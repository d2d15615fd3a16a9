"""The times in a table's cells: seconds, milliseconds or ``hh:mm:ss``, with a point or a comma."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.read.tables.cells import Column, RowError, by_row

Seconds = NDArray[np.float64]  # NaN for an empty cell

_TIME = re.compile(
    r"(?:(?:(\d+):)?(\d+):)?((?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?)\s*(ms|s|sec)?"
)
# The thousands' separator, if it is a space or a decimal mark of the other kind follows it.
_GROUPING = re.compile(r"(?<=\d)(,(?=\d{3}\.\d)|\.(?=\d{3},\d)|\s(?=\d{3}\b))")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
# What a spreadsheet makes of a typed m:ss, which it takes for hours and minutes.
_WHOLE_MINUTES = re.compile(r"\d+:\d\d:00")
_LATEST = 1e9  # seconds: 30 years


class Times:
    """Reads one file's times. "1,250" is 1.25 s only if another cell shows commas to be decimal."""

    def __init__(self) -> None:
        self._decimal_commas = False
        self._comma: tuple[int, str] | None = None  # the first line and cell with an unclear one
        self._clocks_have_seconds = False
        self._minutes: tuple[int, str] | None = None  # the first start that may have been m:ss

    def spans(
        self, lines: Sequence[int], cells: Mapping[str, Column], units: Mapping[str, str]
    ) -> tuple[list[float], list[float | None]]:
        """Each row's start and end in seconds. An end of None is the file's."""
        if cells.keys().isdisjoint({"start", "offset", "end"}):
            return [0.0] * len(lines), [None] * len(lines)

        def read(name: str, wanted: NDArray[np.bool_] | None = None) -> tuple[Seconds, Seconds]:
            """The times, and the same if whole minutes were typed as m:ss."""
            column = cells.get(name) or [""] * len(lines)
            if wanted is not None:
                column = [
                    x if is_wanted else ""
                    for x, is_wanted in zip(column, wanted.tolist(), strict=True)
                ]
            return self._column(name, units.get(name, ""), lines, column)

        starts = np.array(read("start"))
        starts = np.where(np.isnan(starts), read("offset", np.isnan(starts[0])), starts)
        ends = np.array(read("end"))
        # A duration alone only describes the file, and is often rounded.
        durations = np.array(read("duration", np.isnan(ends[0]) & ~np.isnan(starts[0])))
        lengths = np.where(np.isnan(ends), durations, ends - np.nan_to_num(starts))
        ends = np.where(np.isnan(ends), starts + durations, ends)
        (start, typed_start), end = np.nan_to_num(starts), ends[0]

        # Only a row that both readings fit is in doubt: 0:04:57 to 0:05:00 is not.
        for row in np.flatnonzero((lengths[1] > 0) & (np.abs(lengths[0]) > lengths[1])).tolist():
            if start[row] != typed_start[row] and end[row] <= start[row]:
                raise RowError(_minutes_or_seconds("start", start[row], typed_start[row]), row)
            raise RowError(_minutes_or_seconds("end", end[row], ends[1, row]), row)
        for row in np.flatnonzero(end <= start).tolist():
            raise RowError(
                f"it ends at {end[row]:g} s, which is not after its start at {start[row]:g} s.", row
            )
        for row in np.flatnonzero(start != typed_start)[: not self._minutes].tolist():
            self._minutes = (
                lines[row],
                _minutes_or_seconds("start", start[row], typed_start[row]),
            )
        return start.tolist(), [None if math.isnan(x) else x for x in end.tolist()]

    def doubt(self) -> str | None:
        """After the last row: why the times cannot be trusted, if they cannot."""
        if self._minutes and not self._clocks_have_seconds:
            return "line {}: {}".format(*self._minutes)
        if self._decimal_commas or not self._comma:
            return None
        line, cell = self._comma
        return (
            f"line {line}: {cell!r} could be {cell.replace(',', '.')} or {cell.replace(',', '')}. "
            "Write times without commas."
        )

    def _column(
        self, name: str, unit: str, lines: Sequence[int], column: Column
    ) -> tuple[Seconds, Seconds]:
        with suppress(ValueError):  # plain numbers, which most are, need no pattern
            if not "".join(column).strip("0123456789."):
                times = np.array([float(x or "nan") for x in column])
                times /= 1000 if unit == "milliseconds" else 1
                if not np.any(times >= _LATEST):
                    return times, times
        times = np.array(by_row(partial(self._seconds, name, unit), lines, column))
        if unit == "hh:mm:ss":
            return times, times
        typed = np.where([bool(_WHOLE_MINUTES.fullmatch(x)) for x in column], times / 60, times)
        return typed if unit == "mm:ss" else times, typed

    def _seconds(self, name: str, unit: str, line: int, cell: str) -> float:
        if not cell:
            return math.nan
        seconds = math.nan
        if match := _TIME.fullmatch(cell) or _TIME.fullmatch(_GROUPING.sub("", cell)):
            hours, minutes, rest, own_unit = match.groups("")
            seconds = 3600 * float(hours or 0) + 60 * float(minutes or 0)
            seconds += float(rest.replace(",", "."))
            if not minutes and (own_unit or unit) in ("ms", "milliseconds"):
                seconds /= 1000
            self._clocks_have_seconds |= bool(hours) and rest != "00"
            if _MAYBE_THOUSANDS.fullmatch(rest) and not minutes:
                self._comma = self._comma or (line, rest)
            elif "," in rest:
                self._decimal_commas = True
        if not seconds < _LATEST:
            raise RowError(
                f"{name} {cell!r} is not a time. Give seconds (83.5) or hh:mm:ss (00:01:23.5)."
            )
        return seconds


def stated_seconds(durations: Column, unit: str) -> list[float | None]:
    """What a table says of its files' lengths. They are only estimates, so no cell is a fault."""
    scale = 1000 if unit == "milliseconds" else 1
    try:
        return [float(x) / scale if x else None for x in durations]
    except ValueError:
        return [None] * len(durations)


def _minutes_or_seconds(what: str, stored: float, typed: float) -> str:
    return (
        f"its {what} could be at {stored:g} s or at {typed:g} s, as a spreadsheet stores a typed "
        "0:05 as hours and minutes. Give seconds, or say how the times were typed in their "
        "columns' names, as in 'start (mm:ss)' or 'start (hh:mm:ss)'."
    )
