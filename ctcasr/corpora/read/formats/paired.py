"""A folder of recordings, each with a ``.txt`` file of the same name beside it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ctcasr.audio.io.opening import SUFFIXES
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.files import Files, subfolders
from ctcasr.corpora.utterance import Utterance
from ctcasr.text_files import read_text

# Whole names only, as a speaker may be called Devon.
SPLITS = ("train", "training", "dev", "val", "valid", "validation", "test", "testing", "eval")
PROBED_FOLDERS = 200  # so that a wrong root is refused quickly


def is_paired(root: Path) -> bool:
    probed = islice(folders(root), PROBED_FOLDERS)
    return any(text for folder in probed for _, text in _pairs(folder))


def read_paired(root: Path) -> Contents:
    corpus, splits = Contents("folder", root, {}), dict[str, list[Utterance]]()
    untranscribed, unheard = [], []
    for folder in folders(root):
        split, speaker = split_and_speaker(root, folder)
        pairs = dict(_pairs(folder))
        texts = (str(folder / name) for name in Files(folder).names.values())
        unheard += sorted({t for t in texts if t.lower().endswith(".txt")} - set(pairs.values()))
        for audio, text in pairs.items():
            if text is None:
                untranscribed.append(audio)
                continue
            name = str(Path(audio).relative_to(root).with_suffix(""))
            said = " ".join(read_text(text).split())
            utterance = Utterance(name, audio, said, speaker)
            splits.setdefault(split, []).append(utterance)
    corpus.splits.update(splits)
    if untranscribed:
        corpus.notes.append(
            f"Recordings with no .txt beside them are left out: {len(untranscribed)}, starting "
            f"with {untranscribed[0]}."
        )
    if unheard:
        corpus.notes.append(
            f"Text files with no audio beside them are left out: {len(unheard)}, starting with "
            f"{unheard[0]}."
        )
    return corpus


def split_and_speaker(root: Path, folder: Path) -> tuple[str, str | None]:
    """Below the root may come a folder for each split, and below that one for each speaker."""
    unnamed = root.name.lower() if root.name.lower() in SPLITS else "train"
    parts = list(folder.relative_to(root).parts)
    split = parts.pop(0).lower() if parts and parts[0].lower() in SPLITS else unnamed
    return split, parts[0] if parts else None


def folders(root: Path) -> Iterator[Path]:
    """Nearest first, and each once, however links loop."""
    queue, seen = [root], set()
    for folder in queue:
        if (real := folder.resolve()) not in seen:
            seen.add(real)
            yield folder
            queue += subfolders(folder)


def _pairs(folder: Path) -> Iterator[tuple[str, str | None]]:
    """Each recording and its transcript's path."""
    files = Files(folder)
    parts = (name.rpartition(".") for name in files.names.values())
    stems = {stem.lower(): stem for stem, _, suffix in parts if suffix.lower() in SUFFIXES}
    for stem in stems.values():
        audio = files.audio(stem)
        yield audio, files.find(f"{stem}.txt") or files.find(f"{Path(audio).name}.txt")
