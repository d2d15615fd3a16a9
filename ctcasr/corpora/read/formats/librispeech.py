"""LibriSpeech: ``SUBSET/SPEAKER/CHAPTER/`` holds audio and ``SPEAKER-CHAPTER.trans.txt``."""

from __future__ import annotations

import os
from pathlib import Path

from ctcasr.audio.io.opening import SUFFIXES
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.files import Files, subfolders
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.text_files import read_lines

_PROBED = 8  # speakers, and chapters of each, looked at to recognise a subset


def is_librispeech(folder: Path) -> bool:
    """Whether ``folder`` is a subset or holds some."""
    return _is_subset(folder) or any(map(_is_subset, subfolders(folder)))


def read_librispeech(root: Path) -> Contents:
    corpus = Contents("librispeech", root, {})
    for subset in [root] if _is_subset(root) else filter(_is_subset, subfolders(root)):
        utterances = corpus.splits[subset.name] = []
        untranscribed = []
        for speaker in subfolders(subset):
            for chapter in subfolders(speaker):
                files = Files(chapter)
                listed = _read_chapter(files, speaker.name, chapter.name)
                utterances += listed
                if _stems(files) - {utterance.id.lower() for utterance in listed}:
                    untranscribed.append(chapter)
        if untranscribed:
            corpus.notes.append(
                f"Audio with no transcript is left out of {subset.name}. Chapters that have some: "
                f"{len(untranscribed)}, starting with {untranscribed[0]}."
            )
    return corpus


def _is_subset(folder: Path) -> bool:
    return any(
        os.access(chapter / f"{speaker.name}-{chapter.name}.trans.txt", os.F_OK)
        for speaker in subfolders(folder)[:_PROBED]
        for chapter in subfolders(speaker)[:_PROBED]
    )


def _stems(files: Files) -> set[str]:
    parts = (name.partition(".") for name in files.names)
    return {stem for stem, _, suffix in parts if suffix in SUFFIXES}


def _read_chapter(files: Files, speaker: str, chapter: str) -> list[Utterance]:
    prefix = f"{speaker}-{chapter}"
    if not (path := files.find(f"{prefix}.trans.txt")):
        return []
    utterances = {}
    for number, line in read_lines(path):
        name, *text = line.split(maxsplit=1)
        if not name.startswith(prefix):
            raise InputError(
                f"{path}, line {number}: expected an id such as {prefix}-0000, then its words."
            )
        if name in utterances:
            raise InputError(f"{path}, line {number}: {name} is repeated. Keep one of its lines.")
        utterances[name] = Utterance(name, files.audio(name), "".join(text), speaker)
    return list(utterances.values())
