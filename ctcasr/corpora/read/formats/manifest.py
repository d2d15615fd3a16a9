"""Manifests: a table with one utterance in each row."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.tables.cells import Cells, Column, RowError
from ctcasr.corpora.read.tables.column_names import accepted_names, plain_name
from ctcasr.corpora.read.tables.columns import Header
from ctcasr.corpora.read.tables.files import read_table
from ctcasr.corpora.read.tables.rows import Rows
from ctcasr.corpora.read.tables.sheets import require_as_typed, without_totals
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError, some

_UNVALIDATED, _UNTRANSCRIBED = "other", "(untranscribed)"


def read_manifest(path: Path, columns: Mapping[str, str], progress: Progress = silent) -> Contents:
    """List the manifest at the absolute ``path``. ``columns`` maps our names to its own."""
    audio_names = set(accepted_names(columns)["audio"])
    rows, totals = Rows(path, unique_ids=True), list[int]()
    headers: dict[tuple[str, ...], Header] = {}  # those of JSON may differ from row to row
    for cells in read_table(path, lambda names: not audio_names.isdisjoint(map(plain_name, names))):
        progress(f"Listing {path.name}", cells.lines[0], None)
        try:
            if (header := headers.get(cells.names)) is None:
                header = headers[cells.names] = Header(cells, columns)
            if cells.is_sheet:
                cells, lines = without_totals(cells, header.places["audio"])
                totals += lines
                require_as_typed(cells, header.places)
            if cells.lines:
                header.require_no_doubt(cells)
                _add(rows, cells, header, path.parent)
        except RowError as fault:
            raise InputError(f"{path}, line {cells.lines[fault.row]}: {fault}") from None
    contents = rows.contents("manifest")
    contents.notes += dict.fromkeys(note for each in headers.values() for note in each.notes)
    if totals:
        lines_named = some([f"line {line}" for line in totals])
        contents.notes.append(f"The totals in {path.name} are left out: {lines_named}.")
    if untranscribed := contents.splits.pop(_UNTRANSCRIBED, None):
        contents.notes.append(
            f"{len(untranscribed)} recordings have no transcription yet, and are left out."
        )
    return contents


def _add(rows: Rows, cells: Cells, header: Header, folder: Path) -> None:
    ours, files = header.read(cells), None
    if "client_id" in cells.names and not {"/", "\\"} & {*"".join(ours["audio"])}:  # Common Voice
        clips = next(filter(Path.is_dir, (folder / "clips", folder / "audios")), folder)
        files = [f"{clips}{os.sep}{name}" for name in ours["audio"]]
        if "prompt_id" in cells.names:
            ours["split"] = _spontaneous_splits(ours)
    rows.add(cells.lines, ours, header.units, files=files)


def _spontaneous_splits(ours: Mapping[str, Column]) -> Column:
    """Spontaneous Speech gives a split only to what was transcribed and validated."""
    blank = [""] * len(ours["audio"])
    pairs = zip(ours.get("split", blank), ours.get("text", blank), strict=True)
    return [split or (_UNVALIDATED if text else _UNTRANSCRIBED) for split, text in pairs]
