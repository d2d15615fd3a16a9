"""A corpus's folders and files, in an order that no file system changes."""

from __future__ import annotations

import os
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from ctcasr.audio.io.opening import SUFFIXES
from ctcasr.corpora.read.contents import Unusable
from ctcasr.corpora.split_names import role_in
from ctcasr.errors import InputError

Skips = Callable[[str | Path], bool]  # whether a file or folder is to be left out

_PROBED = 200  # folders, so that a wrong root is refused quickly


def nothing(path: str | Path) -> bool:
    """The ``Skips`` that leaves nothing out."""
    return False


def subfolders(folder: Path, skips: Skips = nothing) -> list[Path]:
    """The folders in ``folder`` by name, without hidden ones. None, if it cannot be read."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except OSError:
        return []
    shown = (folder / name for name in sorted(names) if not name.startswith((".", "__MACOSX")))
    return [each for each in shown if not skips(each)]


def walk(root: Path, skips: Skips, *, depth_first: bool = False) -> Iterator[Path]:
    """``root`` and the folders below it, nearest first, however links loop.

    A folder that links give several paths comes once, unless the paths name different splits.
    """
    waiting, seen = deque([(root, "", frozenset[Path]())]), set()
    while waiting:
        folder, role, above = waiting.pop() if depth_first else waiting.popleft()
        real = folder.resolve()
        if real not in above and (real, role) not in seen:
            seen.add((real, role))
            yield folder
            above |= {real}
            waiting += ((x, role or role_in(x.name), above) for x in subfolders(folder, skips))


def listings(root: Path, skips: Skips, unusable: list[Unusable]) -> Iterator[Files]:
    """The files of each folder below ``root``. One that cannot be read is added to ``unusable``."""
    for folder in walk(root, skips):
        try:
            yield Files(folder)
        except InputError as error:
            unusable.append(left_out(folder, error))


def probe(root: Path, skips: Skips) -> Iterator[Files]:
    """The files of some folders, near and deep, by which a kind of corpus is recognised."""
    near, deep = (islice(walk(root, skips, depth_first=x), _PROBED) for x in (False, True))
    return (Files(folder) for folder in chain(near, deep) if os.access(folder, os.R_OK))


def left_out(path: str | Path, error: InputError, utterances: int | None = None) -> Unusable:
    """The file that raised ``error``, whose message need not name it again."""
    cause = str(error).replace(f"{path}, ", "", 1).replace(f"{path}: ", "", 1)
    return Unusable(str(path), cause.replace(f"{path} ", "it ", 1), utterances)


def in_any_case(path: Path) -> Path:
    """``path``, or the file with its suffix or its whole name in upper case."""
    names = path.name, path.stem + path.suffix.upper(), path.name.upper()
    return next(filter(Path.exists, map(path.with_name, names)), path)


def is_audio(name: str) -> bool:
    return name.rpartition(".")[2].lower() in SUFFIXES


class Files:
    """The files of one folder, looked up in any letter case without touching the disk again."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._prefix = folder, f"{folder}{os.sep}"
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208 (a Path a file is five times slower)
        except (FileNotFoundError, NotADirectoryError):
            names = []
        except OSError as error:
            raise InputError(f"{folder} cannot be read: {error.strerror}.") from error
        self._exact = dict.fromkeys(name for name in names if not name.startswith("."))
        self.names = {_folded(name): name for name in self._exact}

    def __iter__(self) -> Iterator[str]:
        """Every name, even of those that differ only in letter case."""
        return iter(self._exact)

    def find(self, name: str) -> str | None:
        """The path of the file called ``name``, if there is one."""
        found = name if name in self._exact else self.names.get(_folded(name))
        return found and self._prefix + found

    def find_audio(self, stem: str) -> str | None:
        """The path of the recording that is called ``stem``, with or without its suffix."""
        names = [stem] if is_audio(stem) else []
        names += (f"{stem}.{suffix}" for suffix in SUFFIXES)
        return next(filter(None, map(self.find, names)), None)

    def audio(self, stem: str) -> str:
        """The path of ``stem``'s audio. If it is missing, one spelt like its neighbours'."""
        for suffix in SUFFIXES:
            if path := self.find(f"{stem}.{suffix}"):
                return path
        suffixes = (name.partition(".")[2] for name in self)
        usual = next((suffix for suffix in suffixes if suffix.lower() in SUFFIXES), "wav")
        return f"{self._prefix}{stem}.{usual}"


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter, and other systems do not."""
    return unicodedata.normalize("NFC", name).lower()
