"""What the names of folders say: below the root may come splits, and then speakers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.split_names import UNNAMED, role_in, role_of
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import some

_SPLITS = ("train", "training", "dev", "val", "valid", "validation", "test", "testing", "eval")


def file_by_folder(contents: Contents, found: Mapping[Path, Sequence[Utterance]]) -> None:
    """Add each folder's utterances to their split, with its speaker if they name none."""
    places = {folder: _place(contents.root, folder) for folder in found}
    speakers = _speakers({folder: place[1] for folder, place in places.items()}, found)
    splits: dict[str, list[Utterance]] = {}
    unsure = set()
    for folder, utterances in found.items():
        split, home = places[folder]
        who = home.name if home in speakers and home else None
        splits.setdefault(split, []).extend(
            replace(x, speaker=who) if who and not x.speaker else x for x in utterances
        )
        if who and home != folder and not all(x.speaker for x in utterances):
            unsure.add(who)
    contents.splits.update(splits)
    if unsure:
        contents.notes.append(
            f"Each of these folders is taken for one speaker: {some(sorted(unsure))}. If a voice "
            "is in several of them, held-out error rates are lower than a new voice's."
        )


def _place(root: Path, folder: Path) -> tuple[str, Path | None]:
    """Its split, and the folder that may be its speaker's."""
    parts = folder.relative_to(root).parts
    for depth, name in enumerate(parts):
        # Further down, a name such as "mic test" is more likely a session's.
        if name.lower() in _SPLITS or (depth == 0 and role_in(name)):
            below = parts[: depth + 2] if len(parts) > depth + 1 else parts[: min(depth, 1)]
            return _split(name), root.joinpath(*below) if below else None
    # A project may well be called "test run", but not "cv-test".
    ending = root.name.replace("-", "_").rpartition("_")[2].lower()
    return _split(root.name) if ending in _SPLITS else UNNAMED, root / parts[0] if parts else None


def _split(name: str) -> str:
    return name.lower() if role_of(name) == role_in(name) else role_in(name)


def _speakers(
    homes: Mapping[Path, Path | None], found: Mapping[Path, Sequence[Utterance]]
) -> set[Path]:
    """Not the folders that are there to hold a single utterance, or all of them."""
    sizes: Counter[Path] = Counter()
    for folder, home in homes.items():
        if home:
            sizes[home] += len(found[folder])
    single = {home for home, size in sizes.items() if size == 1}
    if len(single) > max(len(sizes) / 2, 2):
        return set()
    wrappers = {x for x in single if x in found and Path(found[x][0].audio).stem == x.name}
    if len(sizes) == 1 and len({x.name.lower() for x in found} & {*_SPLITS}) > 1:
        wrappers |= sizes.keys()  # as data/ in data/train and data/test
    return sizes.keys() - wrappers
