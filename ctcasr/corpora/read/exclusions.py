"""``data.exclude``: the files and folders of a corpus that are left out."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np

from ctcasr.corpora.listing import column, taken
from ctcasr.corpora.read.contents import Contents
from ctcasr.errors import InputError, some
from ctcasr.files.paths import portable, shared_parts

_WILDCARD = re.compile(r"(\*\*/|\*+|\?|\[!?\w[\w-]*\])")
_MEANINGS = {"**/": "(?:.*/)?", "**": ".*", "?": "[^/]"}


class Exclusions:
    """The patterns, and what they have matched in one source.

    A pattern matches the end of a file's or folder's path, in whole names and in any letter case.
    The folders that the source itself lies in are never matched.
    """

    def __init__(self, patterns: Iterable[object] = (), source: Path = Path("/")) -> None:
        self._patterns = {str(each): _compiled(str(each)) for each in patterns}
        self._home = _composed(portable(f"{source if source.is_dir() else source.parent}/"))
        self._paths: list[str] = []  # that were left out before they were read
        self._utterances = 0
        self.matched: set[str] = set()  # patterns

    def matches(self, path: str | Path) -> bool:
        """Whether ``path``, or a folder that it lies in, is to be left out."""
        if not self._patterns:
            return False
        whole = _composed(portable(os.path.normpath(path)))
        shared = self._home
        if not whole.startswith(shared):
            shared = str(Path(*shared_parts([whole, shared])))
        hits = [
            pattern
            for pattern, expression in self._patterns.items()
            if (found := expression.match(whole)) and found.end() > len(shared)
        ]
        self.matched.update(hits)
        return bool(hits)

    def skips(self, path: str | Path) -> bool:
        """The same for a file or folder that would be read next, which is counted."""
        if matches := self.matches(path):
            self._paths.append(portable(path))
        return matches

    def drop_utterances(self, contents: Contents) -> None:
        """Those whose audio matches."""
        if not self._patterns:
            return
        matches = lru_cache(1)(self.matches)  # a recording's utterances come together
        for name, split in contents.splits.items():
            dropped = np.fromiter(map(matches, column(split, "audio")), bool)
            if dropped.any():
                contents.splits[name] = taken(split, np.flatnonzero(~dropped))
                self._utterances += 0 if name in contents.spare else int(dropped.sum())

    def notes(self) -> list[str]:
        parts = []
        if paths := sorted({each.removeprefix(self._home) for each in self._paths}):
            parts.append(f"{len(paths):,} files or folders ({some(paths)})")
        if self._utterances:
            parts.append(f"{self._utterances:,} utterances, by their audio")
        return [f"data.exclude leaves out {' and '.join(parts)}."] if parts else []


def require_matches(patterns: Iterable[object], matched: set[str], where: str) -> None:
    """A pattern that matches nothing is a slip, which would let in what was to stay out."""
    if idle := [str(each) for each in patterns if str(each) not in matched]:
        raise InputError(
            f"data.exclude: {idle[0]!r} matches no file or folder that is read of {where}. Give a "
            "name or the end of a path, with * for any text, as in 'data.exclude=[old,ana/*.eaf]'. "
            "If the file is gone, give 'data.exclude=[]'."
        )


def _composed(path: str) -> str:
    """macOS stores an accent apart from its letter, and a keyboard does not."""
    return unicodedata.normalize("NFC", path)


def _compiled(pattern: str) -> re.Pattern[str]:
    path = os.path.normpath(os.path.expanduser(_composed(pattern).replace("\\", "/")))  # noqa: PTH111
    path = re.sub(r"^(\.\./)+", "", portable(path))
    pieces = _WILDCARD.split(path)
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = map(_meaning, pieces[1::2])
    start = "" if Path(path).is_absolute() else ".*/"
    try:
        return re.compile(f"{start}{''.join(pieces)}(?=/|$)", re.IGNORECASE)
    except re.error as error:
        raise InputError(f"data.exclude: {pattern!r} is not a pattern ({error.msg}).") from None


def _meaning(wildcard: str) -> str:
    if wildcard.startswith("["):  # one of these characters, or a name such as "take [1].wav"
        return f"(?:{wildcard.replace('[!', '[^/')}|{re.escape(wildcard)})"
    return _MEANINGS.get(wildcard, "[^/]*")
