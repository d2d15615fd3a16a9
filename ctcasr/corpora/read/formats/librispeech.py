"""LibriSpeech: ``SUBSET/SPEAKER/CHAPTER/`` holds audio and ``SPEAKER-CHAPTER.trans.txt``."""

from __future__ import annotations

import os
from pathlib import Path

from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.files import Files, Skips, is_audio, left_out, subfolders
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.files.text_files import read_lines

_PROBED = 8  # speakers, and chapters of each, looked at to recognise a subset


def is_librispeech(folder: Path) -> bool:
    """Whether ``folder`` is a subset or holds some."""
    return _is_subset(folder) or any(map(_is_subset, subfolders(folder)))


def read_librispeech(root: Path, skips: Skips) -> Contents:
    contents, lost = Contents("librispeech", root, {}), 0
    for subset in [root] if _is_subset(root) else filter(_is_subset, subfolders(root, skips)):
        utterances = contents.splits[subset.name] = []
        untranscribed = []
        for chapter in (x for each in subfolders(subset, skips) for x in subfolders(each, skips)):
            path, stems = None, set()
            try:
                files = Files(chapter)
                path = files.find(f"{chapter.parent.name}-{chapter.name}.trans.txt")
                if path and skips(path):
                    continue
                stems = {name.partition(".")[0] for name in files.names if is_audio(name)}
                listed = _read_chapter(path, files) if path else []
            except InputError as error:
                contents.unusable.append(left_out(path or chapter, error, len(stems) or None))
                lost += len(stems)
                continue
            utterances += listed
            if stems - {utterance.id.lower() for utterance in listed}:
                untranscribed.append(chapter)
        if untranscribed:
            contents.notes.append(
                f"Audio with no transcript is left out of {subset.name}. Chapters that have some: "
                f"{len(untranscribed)}, starting with {untranscribed[0]}."
            )
    if lost:
        contents.lost_share = lost / (lost + sum(map(len, contents.splits.values())))
    return contents


def _is_subset(folder: Path) -> bool:
    return any(
        os.access(chapter, os.R_OK)
        and Files(chapter).find(f"{speaker.name}-{chapter.name}.trans.txt")
        for speaker in subfolders(folder)[:_PROBED]
        for chapter in subfolders(speaker)[:_PROBED]
    )


def _read_chapter(path: str, files: Files) -> list[Utterance]:
    speaker = files.folder.parent.name
    prefix = f"{speaker}-{files.folder.name}"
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
