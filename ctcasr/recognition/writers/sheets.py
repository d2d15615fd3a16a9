"""Drafts as a sheet to correct, which is also a manifest to train on."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from ctcasr.corpora.read.tables.cells import FORMULA
from ctcasr.errors import needs_extra
from ctcasr.recognition.writers.formats import Transcribed
from ctcasr.recognition.writers.segments import draft_segments
from ctcasr.recognition.writers.spacing import spaced

Row = dict[str, Any]

SHEETS = "csv", "xlsx"
_WIDTHS = {"audio": 40, "speaker": 16, "text": 90, "confidence": 12}  # the others have 9


def sheet_rows(recording: Transcribed) -> Iterator[Row]:
    """A segment's confidence is its words' mean. A recording with no words gets a row too."""
    for transcript in recording.channels:
        row: Row = {"audio": str(Path(recording.path).absolute())}
        row |= {"channel": transcript.channel} if recording.picked else {}
        for start, end, words in draft_segments(transcript):
            times = {"start": round(start, 3), "end": round(end, 3)}
            sure = fmean(each.confidence for each in words)
            who = {"speaker": words[0].speaker or ""} if transcript.words[-1].speaker else {}
            yield row | times | who | {"text": spaced(words), "confidence": round(sure, 3)}
        if not transcript.words:
            yield row | {"start": None, "end": None, "text": "", "confidence": 0}


def require_writer(kind: str) -> None:
    if kind == "xlsx":
        with needs_extra("format=xlsx", "XlsxWriter"):
            import xlsxwriter  # noqa: F401


def sheet(kind: str, rows: Iterable[Row], *, doubtful_first: bool) -> bytes:
    listed = sorted(rows, key=lambda row: row["confidence"]) if doubtful_first else list(rows)
    return _csv(listed) if kind == "csv" else _xlsx(listed)


def report_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """A table that is only to be read. No cell is a formula, and Excel gets its byte-order mark."""

    def cell(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value.lstrip()) else value

    csv.writer(stream := io.StringIO()).writerows([header, *(map(cell, row) for row in rows)])
    return "\ufeff" + stream.getvalue()


def _csv(rows: list[Row]) -> bytes:
    """Excel takes a file for UTF-8 only if it has a byte-order mark."""
    writer = csv.DictWriter(stream := io.StringIO(), list(rows[0]))
    writer.writeheader()
    for row in rows:
        writer.writerow(row | {"text": "'" * bool(FORMULA.match(row["text"])) + row["text"]})
    return stream.getvalue().encode("utf-8-sig", "surrogateescape")


def _xlsx(rows: list[Row]) -> bytes:
    import xlsxwriter

    with xlsxwriter.Workbook(stream := io.BytesIO(), {"in_memory": True}) as book:
        page, header = book.add_worksheet("drafts"), book.add_format({"bold": True})
        as_text = book.add_format({"num_format": "@", "text_wrap": True})  # so corrections are too
        page.freeze_panes(1, 0)
        for column, name in enumerate(rows[0]):
            page.set_column(
                column, column, _WIDTHS.get(name, 9), as_text if name == "text" else None
            )
            page.write_string(0, column, name, header)
            for place, row in enumerate(rows, 1):
                write = page.write_string if isinstance(row[name], str) else page.write
                write(place, column, row[name])
    return stream.getvalue()
