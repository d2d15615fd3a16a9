"""A corpus whose paths are another machine's: noticing where its audio is, and going there."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.listing import changed
from ctcasr.errors import InputError

_SAMPLED = 20
_SEARCHED_FOLDERS = 2000  # so that a corpus whose audio is nowhere is still listed quickly


def relocate(corpus: Corpus, audio_root: str) -> None:
    """Each missing recording becomes the file below ``audio_root`` with most of its path."""
    root = Path(audio_root).expanduser().absolute()
    if not root.is_dir():
        raise InputError(f"data.audio_root: {root} is not a folder. Name the one with the audio.")
    sources: dict[str, str] = {}

    @cache
    def moved(audio: str) -> str:
        if (found := audio if os.path.isfile(audio) else _below(root, audio)) is None:  # noqa: PTH113
            return audio
        if sources.setdefault(found, audio) != audio:
            raise InputError(
                f"With data.audio_root={root}, {sources[found]} and {audio} would both be {found}. "
                "Keep them in folders with the names that they had."
            )
        return found

    for name, split in corpus.splits.items():
        corpus.splits[name] = changed(split, lambda each: replace(each, audio=moved(each.audio)))
    if not sources:
        raise InputError(
            f"data.audio_root: {root} has none of the recordings. {advice(corpus, root) or ''}"
        )


def advice(corpus: Corpus, near: Path | None = None) -> str | None:
    """What to tell the user if most of a sample of the audio is not where the corpus says."""
    splits = [split for split in corpus.splits.values() if split]
    sample = {x.audio for split in splits for x in split[:: max(len(split) // _SAMPLED, 1)]}
    missing = sorted(audio for audio in sample if not os.path.exists(audio))  # noqa: PTH110
    if len(missing) <= len(sample) / 2:
        return None
    fault = f"The audio is not where the corpus says, as with {missing[0]}."
    near = near or (corpus.root if corpus.root.is_dir() else corpus.root.parent)
    for start in (near, *near.parents[:2]):
        if start != start.parent and (found := _search(start, missing)):
            setting = shlex.quote(f"data.audio_root={found}")
            return f"{fault} Files with its names are in {found}. If they are it, add {setting}"
    return f"{fault} If it has moved, add data.audio_root=FOLDER"


def _parts(audio: str) -> tuple[str, ...]:
    return tuple(x for x in PurePosixPath(audio.replace("\\", "/")).parts if x not in ("/", ".."))


def _below(root: Path, audio: str) -> str | None:
    parts = _parts(audio)
    paths = (f"{root}/{'/'.join(parts[first:])}" for first in range(len(parts)))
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
