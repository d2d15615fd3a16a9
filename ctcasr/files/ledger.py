"""The rule for outputs: write over only what we wrote and nobody changed, unless told to.

Each folder that gets an output has a hidden ledger. A line of it is a JSON object with a digest of
a file's name and content, the kind of output that it was, and digests of the recordings that it
covers. It is appended before the file is put in place, so a line that is torn describes no file.
A line that is a bare digest is from the first releases, which listed only drafts and model cards.
"""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Literal, NamedTuple

from ctcasr import system
from ctcasr.files import storage
from ctcasr.files.paths import portable, relative

Kind = Literal[
    "draft", "model card", "report", "list of hypotheses", "list of hits", "language model"
]

NAME = ".ctcasr-written"
_KINDS_OF_BARE_DIGESTS = "draft", "model card"
_DIGEST_LENGTH = 64
_log = logging.getLogger(__name__)


class Entry(NamedTuple):
    kind: str
    covers: frozenset[str] = frozenset()  # recorded only for a sheet


class Ledger:
    """What we have written. Each folder's file is read once."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[Entry]]] = {}

    def entries(self, path: Path) -> list[Entry]:
        """Those for the file as it is now. A folder's ledger may list files at any depth."""
        found = []
        for folder in path.parents:
            if folder not in self._folders:
                self._folders[folder] = _read(folder / NAME)
            if listed := self._folders[folder]:
                found += listed.get(_digest(path.relative_to(folder), path), [])
        return found


class Output:
    """A file that a command is going to write. Make it before the work, and heed ``objection``.

    A link stands for the file that it leads to.
    """

    def __init__(
        self, path: Path, kind: Kind, *, overwrite: bool = False, ledger: Ledger | None = None
    ) -> None:
        self.path = path  # after writing, where the result really went
        self._file, self._kind, self._overwrite = Path(os.path.realpath(path)), kind, overwrite
        self._found = _state(self._file)
        self._entries = (ledger or Ledger()).entries(self._file) if self._found else []

    @property
    def exists(self) -> bool:
        """Whether a file with something in it was there when this was made."""
        return self._found is not None

    def objection(self) -> str | None:
        """Why the file that is there must stay, if it must."""
        if self._found is None or self._overwrite:
            return None
        if not self._entries:
            return f"{self.path} has been edited, or is not ours"
        if all(each.kind != self._kind for each in self._entries):
            return f"{self.path} is a {self._entries[0].kind}, not a {self._kind}"
        return None

    def holds_others(self, recordings: Iterable[str]) -> bool | None:
        """Whether the file covers any recording besides these, or None if nobody can tell."""
        if self._found is None:
            return False
        covers, known = self._digests(recordings), [x.covers for x in self._entries if x.covers]
        return not any(each <= covers for each in known) if known else None

    def step_aside(self, reason: str) -> None:
        """Keep the file that is there, and write under a name that is free."""
        kept, self._found, self._entries = self.path, None, []
        self.path = self._file = _free_name(self._file)
        _log.warning("%s %s, so it is kept. Writing %s.", kept, reason, self.path)

    def write(self, content: bytes, recordings: Iterable[str] = ()) -> None:
        with self.writing(recordings) as stream:
            stream.write(content)

    @contextmanager
    def writing(self, recordings: Iterable[str] = ()) -> Iterator[IO[bytes]]:
        """A stream for the result. If the file has changed meanwhile, both are kept."""
        with storage.staging(self._file) as staged:
            yield staged.stream
            staged.finish()
            with _locked(self._file.with_name(NAME)) as ledger:
                if _state(self._file) not in (None, self._found, _digest(Path(), staged.path)):
                    self.step_aside("changed while this command ran")
                covers = self._digests(recordings)
                try:
                    self._put(ledger, staged.path, covers)
                except PermissionError:  # as on Windows, while Excel has it open
                    self.step_aside("cannot be replaced")
                    self._put(ledger, staged.path, covers)

    def _digests(self, recordings: Iterable[str]) -> frozenset[str]:
        """Of their paths from the file's folder, so that the two can move together."""
        paths = (portable(relative(os.path.realpath(x), self._file.parent)) for x in recordings)
        return frozenset(hashlib.sha256(os.fsencode(x)).hexdigest()[:16] for x in paths)

    def _put(self, ledger: IO[bytes] | None, content: Path, covers: frozenset[str]) -> None:
        """Failing to record it costs no work: it would only be taken for someone else's."""
        digest = _digest(Path(self._file.name), content)
        line = json.dumps({"digest": digest, "kind": self._kind, "covers": sorted(covers)})
        if ledger is not None:
            with suppress(OSError):
                ledger.write(f"\n{line}\n".encode())  # The line before may be torn.
        system.replace(content, self._file)


def _read(path: Path) -> dict[str, list[Entry]]:
    try:
        lines = path.read_bytes().decode("ascii", "replace").split("\n")
    except OSError:
        return {}
    listed: dict[str, list[Entry]] = {}
    for line in filter(None, map(str.strip, lines)):
        if not line.startswith("{"):
            entries = [Entry(kind) for kind in _KINDS_OF_BARE_DIGESTS]
            listed.setdefault(line[-_DIGEST_LENGTH:], []).extend(entries)
            continue
        with suppress(ValueError, KeyError, TypeError):
            stored = json.loads(line)
            entry = Entry(stored["kind"], frozenset(stored["covers"]))
            listed.setdefault(stored["digest"], []).append(entry)
    return listed


@contextmanager
def _locked(path: Path) -> Iterator[IO[bytes] | None]:
    """A ledger to append to, which keeps other commands waiting if the file system has locks."""
    with ExitStack() as stack:
        stream = None
        with suppress(OSError):
            stream = stack.enter_context(path.open("ab", buffering=0))
            system.lock(stream, wait=True)
        yield stream


def _state(path: Path) -> str | None:
    """A digest of the content, or None if there is none to lose."""
    return _digest(Path(), path) if path.is_file() and path.stat().st_size else None


def _digest(name: Path, content: Path) -> str:
    digest = hashlib.sha256(os.fsencode(portable(name)) + b"\0")
    with content.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _free_name(path: Path) -> Path:
    """As week.new.xlsx is to week.xlsx, or else week.new2.xlsx. Both endings of .arpa.gz stay."""
    ending = "".join(path.suffixes[-2:]) if path.suffix == ".gz" else path.suffix
    stem = path.name.removesuffix(ending)
    names = (path.with_name(f"{stem}.new{n if n > 1 else ''}{ending}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))
