"""The files that a command is asked to write, checked before it starts its work."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ctcasr.errors import InputError
from ctcasr.files import storage
from ctcasr.files.ledger import Kind, Ledger, Output
from ctcasr.models.folder import DESCRIPTION

OVERWRITE = "replace an output even if it has been edited, or is not ours"

_WEIGHTS = ".pt", ".safetensors", ".onnx"
_IN_A_MODEL = ".json", ".bin", ".model", ".txt", ".npz"


class Outputs:
    """Even with ``overwrite``, none may be one of the ``inputs`` or a part of a model."""

    def __init__(self, inputs: Iterable[str | None], *, overwrite: bool) -> None:
        self._inputs = {storage.identity_of(Path(x).expanduser()): x for x in inputs if x}
        self._overwrite, self._ledger = overwrite, Ledger()
        self._taken: set[str] = set()

    def claim(self, name: str | Path, kind: Kind) -> Output:
        """An output that the command cannot do without."""
        output = self.plan(name, kind)
        if objection := output.objection():
            raise InputError(f"{objection}. Name a new file, or give overwrite=true to replace it.")
        return output

    def plan(self, name: str | Path, kind: Kind) -> Output:
        """An output whose ``objection`` is left to the caller."""
        path = storage.writable(name)
        if (real := os.path.realpath(path)) in self._taken:
            raise InputError(f"{path} is named for two outputs. Name a new file for one.")
        self._taken.add(real)
        storage.writable(Path(real).parent)
        if os.path.lexists(real):
            self._check_existing(path, Path(real), kind)
        return Output(path, kind, overwrite=self._overwrite, ledger=self._ledger)

    def _check_existing(self, path: Path, real: Path, kind: Kind) -> None:
        if not real.is_file():
            what = "a folder" if real.is_dir() else "not an ordinary file"
            raise InputError(f"{path} is {what}. Name a new file.")
        if (name := self._inputs.get(storage.identity_of(path))) is not None:
            alias = "" if name == str(path) else f", as {name}"
            raise InputError(f"{path} is one of the inputs{alias}. Name a new file.")
        if _is_of_a_model(real) and all(x.kind != kind for x in self._ledger.entries(real)):
            raise InputError(f"{path} is part of a model or a checkpoint. Name a new file.")


def _is_of_a_model(path: Path) -> bool:
    is_in_model = path.with_name(DESCRIPTION).exists()
    return path.suffix in _WEIGHTS or (is_in_model and path.suffix in _IN_A_MODEL)
