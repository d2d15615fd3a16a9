"""What ``align`` knows of a corpus's recordings: a journal to resume from, and a table to read."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ctcasr.evaluation.alignments import Aligned
from ctcasr.recognition.writers.sheets import report_csv

TABLE = "alignments.csv"
JOURNAL = ".ctcasr-aligned"
ALIGNED, PARTLY, FAILED, CORRECTED = "aligned", "partly aligned", "failed", "corrected"
_ORDER = {FAILED: 0, PARTLY: 1, ALIGNED: 2, CORRECTED: 3}
_SHOWN = 10


class Row(NamedTuple):
    file: str  # within the output folder
    status: str
    doubt: float | None = None
    time: float | None = None  # at which the most doubtful words start
    words: str = ""  # those words
    mismatches: int | None = None
    seconds: float | None = None
    speakers: str = ""
    audio: str = ""
    fault: str = ""


def row_of(file: str, audio: str, aligned: Aligned) -> Row:
    fault = " ".join(f"{name}: {cause}" for name, cause in aligned.faults[:3])
    if not aligned.parts:
        return Row(file, FAILED, audio=audio, fault=fault)
    worst = max(aligned.doubts)
    return Row(
        file,
        PARTLY if fault else ALIGNED,
        round(worst.doubt, 2),
        worst.time,
        worst.words,
        sum(len(each.mismatches) for each in aligned.parts),
        round(aligned.seconds, 2),
        ", ".join(dict.fromkeys(each.speaker for each in aligned.passages if each.speaker)),
        audio,
        fault,
    )


class Journal:
    """A line of JSON for each file that was written: its row, and a digest of what made it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        self.entries: dict[str, tuple[str, Row]] = {}  # by file
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, KeyError, TypeError):  # A torn line only costs its work.
                stored = json.loads(line)
                self.entries[stored["row"]["file"]] = stored["source"], Row(**stored["row"])

    def begin(self) -> None:
        """This also marks the folder as one of alignments."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch()

    def add(self, source: str, row: Row) -> None:
        with self._path.open("a", encoding="ascii") as stream:
            stream.write("\n" + json.dumps({"source": source, "row": row._asdict()}))


def doubtful_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (_ORDER[row.status], -(row.doubt or 0)))


def as_csv(rows: Sequence[Row]) -> bytes:
    return report_csv(Row._fields, rows).encode(errors="surrogateescape")


def as_text(rows: Sequence[Row]) -> str:
    """The head of the table, in which failures leave room for the rest."""
    failed = sum(row.status == FAILED for row in rows)
    rows = [*rows[: min(failed, _SHOWN // 2)], *rows[failed:]][:_SHOWN]
    width = max(len(row.file) for row in rows)
    lines = [f"{'doubt':>6}  {'file':<{width}}  {'at':>9}  words"]
    for row in rows:
        doubt = "" if row.doubt is None else f"{row.doubt:.1f}"
        time = "" if row.time is None else f"{row.time:.2f} s"
        about = row.words if row.status == ALIGNED else f"({row.status})"
        lines.append(f"{doubt:>6}  {row.file:<{width}}  {time:>9}  {about}".rstrip())
    return "\n".join(lines)
