"""CMU's AN4: ``etc/an4_SPLIT.fileids`` lists audio under ``wav/``; ``.transcription``, its text."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.files import Files, Skips, in_any_case, nothing
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.files.text_files import read_lines
from ctcasr.text import without_sentence_marks

_LINE = re.compile(r"(.*)\(([^()\s]+)\)")


def is_an4(folder: Path) -> bool:
    return bool(_transcriptions(folder))


def read_an4(root: Path, skips: Skips = nothing) -> Contents:
    paths = _transcriptions(root).items()
    splits = {name: _read_split(root, path) for name, path in paths if not skips(path)}
    return Contents("an4", root, {**splits})


def _transcriptions(folder: Path) -> dict[str, Path]:
    paths = {x: in_any_case(folder / "etc" / f"an4_{x}.transcription") for x in ("train", "test")}
    return {name: path for name, path in paths.items() if path.is_file()}


def _read_split(root: Path, transcription: Path) -> list[Utterance]:
    fileids = in_any_case(transcription.with_name(f"{transcription.stem.lower()}.fileids"))
    stems = (root / "wav" / line for _, line in read_lines(fileids))
    folders = {stem.name: stem.parent for stem in stems}
    files = cache(Files)
    utterances = []
    for number, line in read_lines(transcription):
        if not (match := _LINE.fullmatch(line)):
            raise InputError(
                f"{transcription}, line {number}: expected words and then (the utterance's id)."
            )
        words, name = match.groups()
        if name not in folders:
            raise InputError(
                f"{transcription}, line {number}: {name} is repeated, or is not in {fileids.name}."
            )
        folder = folders.pop(name)
        text = without_sentence_marks(words).strip()
        utterances.append(Utterance(name, files(folder).audio(name), text, folder.name))
    if folders:
        raise InputError(f"{transcription} has no line for {min(folders)}, of {fileids.name}.")
    return utterances
