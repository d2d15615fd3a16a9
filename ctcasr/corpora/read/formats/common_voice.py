"""One language of Common Voice: ``clips/`` and a table for each split, or Spontaneous Speech."""

from __future__ import annotations

from pathlib import Path

from ctcasr.corpora.listing import joined
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.formats.manifest import read_manifest


def is_common_voice(folder: Path) -> bool:
    return ((folder / "clips").is_dir() and bool(_tables(folder))) or bool(_spontaneous(folder))


def read_common_voice(root: Path) -> Contents:
    corpus = Contents("common_voice", root, {})
    for path in _tables(root) or _spontaneous(root):
        table = read_manifest(path, {})
        corpus.notes += table.notes
        for name, split in table.splits.items():
            own = name or path.stem
            corpus.splits[own] = joined([corpus.splits.get(own, []), split])
    return corpus


def _spontaneous(folder: Path) -> list[Path]:
    return sorted(folder.glob("ss-corpus-*.tsv")) if (folder / "audios").is_dir() else []


def _tables(folder: Path) -> list[Path]:
    """validated.tsv repeats the three splits, so it serves only where they are absent."""
    choices = (["train", "dev", "test"], ["validated"])
    found = ([p for name in names if (p := folder / f"{name}.tsv").is_file()] for names in choices)
    return next(filter(None, found), [])
