"""Where a run keeps each thing, and the lock that keeps a second run out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from weakref import WeakSet

from ctcasr import system
from ctcasr.errors import InputError
from ctcasr.models.folder import MODEL_IN_RUN

_locks: WeakSet[FileIO] = WeakSet()


def _close_inherited_locks() -> None:
    """A forked worker outlives a killed run by seconds, and would keep its restart out."""
    for lock in _locks:
        lock.close()


system.after_fork(_close_inherited_locks)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.jsonl"
        self.checkpoints = path / "checkpoints"
        self.model = path / MODEL_IN_RUN
        self.lm = path / "lm.bin"
        self.lessons = path / "teacher.pt"
        self.results = path / "results.json"
        self.skipped = path / "skipped.json"
        self.missing_words = path / "missing_words.txt"
        self.curves = path / "curves.png"
        self.validations = path / "validations.jsonl"
        self.tensorboard = path / "tensorboard"
        self._lock = path / ".lock"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder and hold it. The system lets go however the process ends."""
        ours = self._lock.exists() or self.checkpoints.is_dir()
        if not ours and (
            taken := [p for p in (self.config, self.model, self.results) if p.exists()]
        ):
            raise InputError(f"A run would overwrite {taken[0]}. Choose another out=.")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = self._lock.open("wb", buffering=0)
        except OSError as error:
            raise InputError(
                f"out={self.path} cannot be written: {error.strerror}. Choose another folder."
            ) from None
        _locks.add(lock)
        with lock:
            with suppress(OSError):  # Some cluster file systems have no locks to check.
                if not system.lock(lock, wait=False):
                    raise InputError(
                        f"Another run is using {self.path}. Wait for it, or choose another out=."
                    )
            yield
