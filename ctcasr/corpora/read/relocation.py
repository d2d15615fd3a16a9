"""A corpus whose paths are another machine's: noticing where its audio is, and going there."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import filterfalse, islice
from pathlib import Path, PurePosixPath

import numpy as np

from ctcasr import system
from ctcasr.corpora.listing import changed, column, joined, taken
from ctcasr.corpora.read.contents import Contents, Unusable
from ctcasr.errors import InputError

_SAMPLED = 20
_SEARCHED_FOLDERS = 2000  # so that a corpus whose audio is nowhere is still listed quickly


class Relocation:
    """Finds each missing recording as the file below ``audio_root`` with most of its path."""

    def __init__(self, audio_root: str | os.PathLike[str]) -> None:
        self.root = Path(audio_root).expanduser().absolute()
        if not self.root.is_dir():
            raise InputError(
                f"data.audio_root: {self.root} is not a folder. Name the one with the audio."
            )
        self._listed_as: dict[str, str] = {}  # for each file that was found

    def find(self, audio: str) -> str | None:
        found = audio if os.path.isfile(audio) else _below(self.root, audio)  # noqa: PTH113
        if found and self._listed_as.setdefault(found, audio) != audio:
            raise InputError(
                f"With data.audio_root={self.root}, {self._listed_as[found]} and {audio} would "
                f"both be {found}. Keep them in folders with the names that they had."
            )
        return found

    def apply(self, contents: Contents) -> None:
        find = lru_cache(1)(self.find)  # a recording's utterances come together
        for name, split in contents.splits.items():
            contents.splits[name] = changed(
                split, lambda each: replace(each, audio=find(each.audio) or each.audio)
            )

    def require_some(self, sources: Sequence[Contents]) -> None:
        if not self._listed_as:
            told = advice(sample_of(sources[0]), self.root) or ""
            raise InputError(f"data.audio_root: {self.root} has none of the recordings. {told}")


def absent_recordings(
    recordings: Collection[str], relocation: Relocation | None, contents: Contents
) -> dict[str, str]:
    """Those that are to be left out with all their utterances, each with the cause.

    A corpus may be published without some recordings. If most are missing, it has more likely
    moved, and ``contents`` counts them as lost. If all are, none is left out, as its text has uses.
    """
    missing = sorted(filterfalse(relocation.find if relocation else os.path.isfile, recordings))
    if len(missing) == len(recordings):
        return {}
    if note := not relocation and advice(recordings, contents.root):
        contents.notes.append(note)
    if len(missing) > len(recordings) / 2:
        contents.lost_share = len(missing) / len(recordings)
    remedy = "Put it there, or name its folder in data.audio_root."
    return {audio: f"the recording {audio} does not exist. {remedy}" for audio in missing}


def leave_out_absent(contents: Contents) -> None:
    """A recording that is missing is one fault, however many utterances were cut from it."""
    every = joined([*contents.splits.values()])
    if not any(column(every, "end")):
        return
    hashes = np.fromiter(map(hash, column(every, "audio")), np.int64)
    _, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
    cut_up = column(taken(every, firsts[counts > 1]), "audio")
    if not (missing := {*filterfalse(os.path.isfile, cut_up)}):
        return
    absent = absent_recordings({*column(every, "audio")}, None, contents)
    missing.intersection_update(absent)
    lost = defaultdict(set)
    for name, split in contents.splits.items():
        is_lost = np.fromiter(map(missing.__contains__, column(split, "audio")), bool)
        for each in taken(split, np.flatnonzero(is_lost)):
            lost[each.audio].add(each)
        contents.splits[name] = taken(split, np.flatnonzero(~is_lost))
    for audio, own in sorted(lost.items()):
        seconds = sum(each.end - each.start for each in own if each.end)
        cause = absent[audio].replace(f"the recording {audio}", "it")
        contents.unusable.append(Unusable(audio, cause, len(own), seconds))


def sample_of(contents: Contents) -> set[str]:
    """Some recordings from every part of it."""
    splits = contents.splits.values()
    return {x.audio for split in splits for x in split[:: max(len(split) // _SAMPLED, 1)]}


def advice(recordings: Collection[str], near: Path) -> str | None:
    """What to tell the user if most of them are not where the corpus says."""
    missing = sorted(audio for audio in recordings if not os.path.exists(audio))  # noqa: PTH110
    if len(missing) <= len(recordings) / 2:
        return None
    fault = f"The audio is not where the corpus says, as with {missing[0]}."
    near = near if near.is_dir() else near.parent
    for start in (near, *near.parents[:2]):
        if start != start.parent and (found := _search(start, missing)):
            setting = system.quoted(f"data.audio_root={found}")
            return f"{fault} Files with its names are in {found}. If they are it, add {setting}"
    return f"{fault} If it has moved, add data.audio_root=FOLDER"


def _parts(audio: str) -> tuple[str, ...]:
    return tuple(x for x in PurePosixPath(audio.replace("\\", "/")).parts if x not in ("/", ".."))


def _below(root: Path, audio: str) -> str | None:
    parts = _parts(audio)
    paths = (os.sep.join([str(root), *parts[first:]]) for first in range(len(parts)))  # noqa: PTH118
    return next(filter(os.path.isfile, paths), None)


def _search(start: Path, missing: list[str]) -> Path | None:
    """The folder below which most of them are, going by their names and those of their folders."""
    by_name = {_parts(audio)[-1]: _parts(audio) for audio in missing}
    votes: Counter[Path] = Counter()
    for folder, inside, names in islice(os.walk(start), _SEARCHED_FOLDERS):
        inside[:] = sorted(name for name in inside if not name.startswith("."))
        for name in by_name.keys() & names:
            root, parts = Path(folder), list(by_name[name][:-1])
            while parts and root != start and root.name == parts.pop():
                root = root.parent
            votes[root] += 1
    likeliest = [root for root, _ in votes.most_common(3)]
    return next(
        (x for x in likeliest if sum(bool(_below(x, a)) for a in missing) > len(missing) / 2), None
    )
