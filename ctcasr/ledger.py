"""The rule for outputs: write over only what we wrote and nobody changed, unless told to.

Each folder that gets an output has a hidden ledger. A line of it is a JSON object with a digest of
a file's name and content, the kind of output that it was, and digests of the recordings that it
covers. It is appended before the file is put in place, so a line that is torn describes no file.
A line that is a bare digest is from the first releases, which listed only drafts and model cards.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Literal, NamedTuple

from ctcasr import storage

Kind = Literal["draft", "model card", "report", "list of hypotheses", "language model", "model"]

NAME = ".ctcasr-written"
_KINDS_OF_BARE_DIGESTS = "draft", "model card"
_DIGEST_LENGTH = 64
_log = logging.getLogger(__name__)


class Entry(NamedTuple):
    kind: str
    covers: frozenset[str] | None  # None if that was not recorded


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

    def objection(self, recordings: Iterable[str] = ()) -> str | None:
        """Why the file that is there must stay, if a result for ``recordings`` were to come."""
        if self._found is None or self._overwrite:
            return None
        if not self._entries:
            return f"{self.path} has been edited, or is not ours"
        covers = self._digests(recordings)
        own = [each for each in self._entries if each.kind == self._kind]
        if not own:
            return f"{self.path} is a {self._entries[0].kind}, not a {self._kind}"
        if not any(each.covers is None or each.covers <= covers for each in own):
            return f"{self.path} holds the drafts of other recordings"
        return None

    def write(self, content: bytes, recordings: Iterable[str] = (), *, whole: bool = True) -> None:
        with self.writing(recordings, whole=whole) as stream:
            stream.write(content)

    @contextmanager
    def writing(self, recordings: Iterable[str] = (), *, whole: bool = True) -> Iterator[IO[bytes]]:
        """A stream for the result. If the file has changed meanwhile, both are kept.

        A result that is not ``whole`` replaces only a file that is known to cover no more.
        """
        covers = self._digests(recordings)
        with storage.staging(self._file) as staged:
            yield staged.stream
            staged.finish()
            with _locked(self._file.with_name(NAME)) as ledger:
                now, reason = _state(self._file), None
                if now not in (None, self._found, _digest(Path(), staged.path)):
                    reason = "changed while this command ran"
                elif now is not None and not whole and not self._covers_at_most(covers):
                    reason = "may hold more than this run finished"
                if reason:
                    kept, self.path = self.path, _free_name(self._file)
                    self._file = self.path
                    _log.warning("%s %s, so it is kept. Writing %s.", kept, reason, self.path)
                self._record(ledger, staged.path, covers)
                staged.path.replace(self._file)

    def _covers_at_most(self, covers: frozenset[str]) -> bool:
        return any(each.covers is not None and each.covers <= covers for each in self._entries)

    def _digests(self, recordings: Iterable[str]) -> frozenset[str]:
        """Of their paths from the file's folder, so that the two can move together."""
        paths = (os.path.relpath(os.path.realpath(x), self._file.parent) for x in recordings)
        return frozenset(hashlib.sha256(os.fsencode(x)).hexdigest()[:16] for x in paths)

    def _record(self, ledger: IO[bytes] | None, content: Path, covers: frozenset[str]) -> None:
        """Failing to costs no work: the file would only be taken for someone else's."""
        digest = _digest(Path(self._file.name), content)
        line = json.dumps({"digest": digest, "kind": self._kind, "covers": sorted(covers)})
        if ledger is not None:
            with suppress(OSError):
                ledger.write(f"\n{line}\n".encode())  # The line before may be torn.


def _read(path: Path) -> dict[str, list[Entry]]:
    try:
        lines = path.read_bytes().decode("ascii", "replace").split("\n")
    except OSError:
        return {}
    listed: dict[str, list[Entry]] = {}
    for line in filter(None, map(str.strip, lines)):
        if not line.startswith("{"):
            entries = [Entry(kind, None) for kind in _KINDS_OF_BARE_DIGESTS]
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
            fcntl.flock(stream, fcntl.LOCK_EX)
        yield stream


def _state(path: Path) -> str | None:
    """A digest of the content, or None if there is none to lose."""
    return _digest(Path(), path) if path.is_file() and path.stat().st_size else None


def _digest(name: Path, content: Path) -> str:
    digest = hashlib.sha256(bytes(name) + b"\0")
    with content.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _free_name(path: Path) -> Path:
    """As week-2.xlsx is to week.xlsx, and lm-2.arpa.gz to lm.arpa.gz."""
    ending = "".join(path.suffixes[-2:]) if path.suffix == ".gz" else path.suffix
    names = (path.with_name(f"{path.name.removesuffix(ending)}-{n}{ending}") for n in count(2))
    return next(name for name in names if not os.path.lexists(name))
