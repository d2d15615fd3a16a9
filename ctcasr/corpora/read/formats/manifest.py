"""Manifests: a table with one utterance in each row."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.tables.columns import accepted_names, column_places, plain_name
from ctcasr.corpora.read.tables.files import RowError, read_table
from ctcasr.corpora.read.tables.rows import Rows
from ctcasr.corpora.read.tables.workbooks import Date
from ctcasr.errors import InputError
from ctcasr.progress import Progress, silent


def read_manifest(path: Path, columns: Mapping[str, str], progress: Progress = silent) -> Contents:
    """List the manifest at the absolute ``path``. ``columns`` maps our names to its own."""
    accepted, positions = accepted_names(columns), cache(partial(column_places, columns=columns))

    def is_header(names: tuple[str, ...]) -> bool:
        return not set(accepted["audio"]).isdisjoint(map(plain_name, names))

    rows = Rows(path)
    for number, names, cells in read_table(path, is_header):
        if number % 10_000 == 0:
            progress(f"Listing {path.name}", number, None)
        try:
            where = positions(names)
            if len(cells) < len(names):
                if len(cells) <= where.get("text", where.get("phones", 0)):
                    raise RowError("the row ends before its text. Check its separators.")
                cells += [""] * (len(names) - len(cells))
            for name, at in where.items():
                if type(cells[at]) is Date:
                    raise RowError(
                        f"the spreadsheet made its {name} a date. Type it again as text."
                    )
            row = {name: cells[at].strip() for name, at in where.items()}
            rows.add(number, row, names)
        except RowError as fault:
            raise InputError(f"{path}, line {number}: {fault}") from None
    return rows.corpus("manifest")
