"""Kaldi data folders: ``wav.scp`` and ``text``, and perhaps ``segments`` and ``utt2spk``."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.files import Skips, in_any_case, left_out, subfolders
from ctcasr.corpora.split_names import role_of
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.files.text_files import read_lines

_NOT_A_FILE = re.compile(r"\|$|^\||^-$|\.ark:\d+$")
_PERTURBED = re.compile(r"^(sp[\d.]+-|rev\d+[-_])+|(-(reverb|noise|music|babble))+$")


class _NotFilesError(InputError):
    pass


class Entry(NamedTuple):
    where: str  # the file and line
    value: str


def is_kaldi(folder: Path) -> bool:
    """Whether ``folder`` is a data folder, or holds one for each split."""
    return any(map(_is_split, [folder, *subfolders(folder)]))


def read_kaldi(root: Path, skips: Skips, named: Collection[str]) -> Contents:
    """Recipes leave many folders beside the splits. Those are read only if they are ``named``."""
    corpus = Contents("kaldi", root, {})
    folders = [root] if _is_split(root) else list(filter(_is_split, subfolders(root, skips)))
    for folder in folders:  # by name, so train comes before train_sp
        name = folder.name
        originals = [each for each in corpus.splits if name.startswith(f"{each}_")]
        needed = name in named or len(folders) == 1 or (role_of(name) and not originals)
        try:
            split = _read_split(folder)
        except InputError as error:
            if needed or (role_of(name) and not isinstance(error, _NotFilesError)):
                raise
            corpus.unusable.append(left_out(folder, error))
            continue
        copied = [each for each in originals if _repeats(split, corpus.splits[each])]
        if copied and not needed:
            corpus.notes.append(f"The folder {name} only repeats {copied[0]}, and is left out.")
        else:
            corpus.splits[name] = split
    seen: set[Utterance] = set()
    for name in [each for each in corpus.splits if role_of(each) == "train" and not named]:
        if repeated := seen.intersection(own := corpus.splits[name]):  # as train_all does
            corpus.notes.append(f"{len(repeated)} utterances of {name} are in another folder too.")
            corpus.splits[name] = [each for each in own if each not in seen]
        seen.update(own)
    return corpus


def _repeats(split: list[Utterance], original: Sequence[Utterance]) -> bool:
    """Whether it is a part of it, as it is or after Kaldi's speed perturbation and augmentation."""
    known = {each.id: each for each in original}

    def is_copy(one: Utterance) -> bool:
        other = known.get(one.id) or known.get(_PERTURBED.sub("", one.id))
        return bool(
            other and other.text == one.text and (other.id != one.id or other.audio == one.audio)
        )

    return all(map(is_copy, split))


def _is_split(folder: Path) -> bool:
    return in_any_case(folder / "wav.scp").is_file()


def read_keyed(path: Path) -> dict[str, Entry]:
    """Lines of an id, white space, and a value that may be empty."""
    entries: dict[str, Entry] = {}
    for number, line in read_lines(path):
        key, *value = line.split(maxsplit=1)
        entry = Entry(f"{path}, line {number}", "".join(value))
        if entries.setdefault(key, entry) is not entry:
            raise InputError(f"{entry.where}: {key} is repeated. Keep one of its lines.")
    return entries


def _read_split(folder: Path) -> list[Utterance]:
    audio = _recordings(folder)
    text_file, utt2spk, cuts = (in_any_case(folder / x) for x in ("text", "utt2spk", "segments"))
    texts = read_keyed(text_file)
    speakers = read_keyed(utt2spk) if utt2spk.exists() else {}
    segments = read_keyed(cuts) if cuts.exists() else None
    listing, listed = ("wav.scp", audio) if segments is None else ("segments", segments)
    if untranscribed := listed.keys() - texts.keys():
        raise InputError(f"{text_file} has no line for {min(untranscribed)}, of {listing}.")

    utterances = []
    for name, text in texts.items():
        if name not in listed:
            raise InputError(f"{text.where}: {name} is not in {listing}. Add it, or delete this.")
        speaker = speakers[name].value if name in speakers else None
        if segments is None:
            utterances.append(Utterance(name, audio[name], text.value, speaker))
        else:
            path, start, end, channel = _segment(segments[name], audio)
            utterances.append(Utterance(name, path, text.value, speaker, start, end, channel))
    return utterances


def _recordings(folder: Path) -> dict[str, str]:
    entries = read_keyed(in_any_case(folder / "wav.scp"))
    for where, path in entries.values():
        if not path or _NOT_A_FILE.search(path):
            raise _NotFilesError(
                f"{where}: {path[:80]!r} is not a file. Commands are never run and archives are "
                "not read. Give the audio's own path: SPHERE, FLAC and any rate work as they are."
            )
    # Kaldi's paths are relative to where its recipe runs, which is usually above data/SPLIT.
    paths = [entry.value for entry in entries.values()]
    relative = [path for path in paths if not os.path.isabs(path)][:20]  # noqa: PTH117
    bases = [folder, *folder.parents[:3], Path.cwd()]
    base = max(bases, key=lambda base: sum((base / path).exists() for path in relative))
    return {name: str(base / path) for name, path in zip(entries, paths, strict=True)}


def _segment(entry: Entry, audio: dict[str, str]) -> tuple[str, float, float | None, int | None]:
    try:
        recording, first, last, *more = entry.value.split()
        start, end = float(first), float(last)
        channel = int(" ".join(more)) + 1 if more else None  # Kaldi counts channels from 0
        if not (0 <= start < 1e9 and (end == -1 or start < end < 1e9)):
            raise ValueError
    except ValueError:
        raise InputError(
            f"{entry.where}: expected an utterance, its recording, and its start and later end in "
            "seconds, as in: utt1 rec1 0.5 2.25"
        ) from None
    if recording not in audio:
        raise InputError(f"{entry.where}: the recording {recording} is not in wav.scp.")
    return audio[recording], start, None if end == -1 else end, channel
