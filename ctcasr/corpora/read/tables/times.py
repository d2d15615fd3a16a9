"""The times in a manifest's cells: seconds or ``hh:mm:ss``, with a decimal point or comma."""

from __future__ import annotations

import math
import re

from ctcasr.corpora.read.tables.files import RowError

_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?((?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?)")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_LATEST = 1e9  # seconds: 30 years


class Times:
    """Reads one file's times. "1,250" is 1.25 s only if another cell shows commas to be decimal."""

    def __init__(self) -> None:
        self._decimal_commas = False
        self._ambiguous: tuple[int, str] | None = None  # the first such line and cell

    def span(self, line: int, row: dict[str, str]) -> tuple[float, float | None]:
        """The row's start and end in seconds. An end of None is the file's."""
        first = "start" if row.get("start") else "offset"
        start = self._seconds(line, first, row[first]) if row.get(first) else 0.0
        if row.get("end"):
            end = self._seconds(line, "end", row["end"])
        elif row.get(first) and row.get("duration"):
            end = start + self._seconds(line, "duration", row["duration"])
        else:
            return start, None  # a duration alone only describes the file, and is often rounded
        if end <= start:
            raise RowError(f"it ends at {end:g} s, which is not after its start at {start:g} s.")
        return start, end

    def doubt(self) -> str | None:
        """After the last row: why the times cannot be trusted, if they cannot."""
        if self._decimal_commas or not self._ambiguous:
            return None
        line, cell = self._ambiguous
        return (
            f"line {line}: {cell!r} could be {cell.replace(',', '.')} or {cell.replace(',', '')} "
            "seconds. Write times without commas."
        )

    def _seconds(self, line: int, column: str, cell: str) -> float:
        seconds = math.nan
        if match := _TIME.fullmatch(cell):
            hours, minutes, rest = match.groups("0")
            seconds = 3600 * float(hours) + 60 * float(minutes) + float(rest.replace(",", "."))
        if not seconds < _LATEST:
            raise RowError(
                f"{column} {cell!r} is not a time. Give seconds (83.5) or hh:mm:ss (00:01:23.5)."
            )
        if "," in cell:
            if _MAYBE_THOUSANDS.fullmatch(cell):
                self._ambiguous = self._ambiguous or (line, cell)
            else:
                self._decimal_commas = True
        return seconds
