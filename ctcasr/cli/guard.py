"""The rule that no output replaces a file that its command reads, by whatever name or link."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ctcasr.corpora import Corpus
from ctcasr.corpora.listing import column
from ctcasr.corpora.read.formats.parquet import find_shards
from ctcasr.corpora.split.combining import roots_of
from ctcasr.errors import InputError
from ctcasr.storage import identity_of

Name = str | os.PathLike[str]

_NATIVE = ".safetensors", ".onnx", ".bin", ".model", ".json"
_active: list[Guard] = []


class Guard:
    """Within it, every file that Python opens to read is noticed, so no reader has to tell it.

    What native code reads, or a command only lists, is given to ``check``.
    """

    def __init__(self, outputs: Iterable[Path | None]) -> None:
        # An output that does not exist yet can replace nothing, and that is the usual case.
        self._outputs = {identity_of(x): x for x in outputs if x is not None and x.exists()}
        self._clash: tuple[Path, str] | None = None

    def __enter__(self) -> Guard:
        if self._outputs:
            _listen()
            _active.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self in _active:
            _active.remove(self)

    def check(
        self, inputs: Iterable[Name | None] = (), folders: Iterable[Name | None] = ()
    ) -> None:
        """Refuse an output that has been read, is among the ``inputs``, or is in a folder."""
        for name in filter(None, inputs) if self._outputs else ():
            self._note(Path(name).expanduser())
        for folder in filter(None, folders) if self._outputs else ():
            for path in Path(folder).expanduser().rglob("*"):
                self._note(path)
        if self._clash:
            output, name = self._clash
            also = f" as {name}" * (str(output) != name)
            raise InputError(f"{output} is one of the inputs{also}. Name a new file.")

    def check_corpus(self, corpus: Corpus) -> None:
        for root in roots_of(str(corpus.root)) if self._outputs else ():
            self.check([root, *find_shards(Path(root))])
        for split in corpus.splits.values():
            self.check(column(split, "audio"))

    def _note(self, name: Name) -> None:
        if output := self._outputs.get(identity_of(name)):
            self._clash = self._clash or (output, os.fspath(name))


def model_files(folder: Name | None) -> list[Path]:
    """Those of a model or run folder that native code may read."""
    if folder is None:
        return []
    path = Path(folder).expanduser()
    return [x for each in (path, path / "model") for x in each.glob("*") if x.suffix in _NATIVE]


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _active:
            name, _, flags = arguments
            if not (isinstance(name, int) or flags & os.O_WRONLY):
                _active[-1]._note(os.fsdecode(name))

    sys.addaudithook(hook)  # which can never be taken out again
