"""The newest states of a run, as files that load with ``weights_only=True``."""

from __future__ import annotations

import io
import json
import logging
import pickle
import zipfile
from pathlib import Path

import torch

from ctcasr.errors import InputError
from ctcasr.files import storage
from ctcasr.files.migrations import CHECKPOINT
from ctcasr.training.loop import Hook, TrainingLoop
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.state import EpochState, TrainingState

_KEPT = 2  # so that a damaged newest one has a predecessor
_log = logging.getLogger(__name__)


class Checkpoints(Hook):
    """Saves after each validation, ``every`` so many steps, and when the run is interrupted."""

    main_only = True

    def __init__(self, folder: RunFolder, every: int) -> None:
        self._folder, self._every = folder, every

    def after_step(self, loop: TrainingLoop) -> None:
        state = loop.state
        was_validated = any(each["step"] == state.steps - 1 for each in state.validations[-1:])
        if loop.interrupted or was_validated or state.steps % self._every == 0:
            self._save(loop.snapshot())

    def after_epoch(self, loop: TrainingLoop) -> None:
        row = loop.state.history[-1]
        row |= json.loads(json.dumps(row, default=float))  # A hook's NumPy number would not load.
        self._save(loop.snapshot())

    def _save(self, state: TrainingState) -> None:
        save_checkpoint(self._folder.checkpoints, state)
        if state.skipped:
            storage.write_json(self._folder.skipped, state.skipped)


def save_checkpoint(folder: Path, state: TrainingState) -> None:
    path = folder / f"step-{state.steps:09d}.pt"
    # torch.save would report a full disk as an obscure RuntimeError.
    buffer = io.BytesIO()
    torch.save(CHECKPOINT.stamped(vars(state) | {"epoch": vars(state.epoch)}), buffer)
    storage.write_bytes(path, buffer.getvalue())
    for old in [each for each in _checkpoints(folder) if each <= path][:-_KEPT]:
        old.unlink()


def load_checkpoint(folder: Path) -> TrainingState | None:
    """The newest state that is whole, or None if the run has saved none."""
    paths = _checkpoints(folder)
    for path in reversed(paths):
        try:
            # torch.load does not look at the archive's checksums.
            with zipfile.ZipFile(path) as archive:
                if archive.testzip() is not None:
                    raise zipfile.BadZipFile
            state = torch.load(path, map_location="cpu", weights_only=True)
        except (zipfile.BadZipFile, pickle.UnpicklingError, EOFError, RuntimeError, ValueError):
            _log.warning("%s is damaged, so it is passed over.", path)
            continue
        state = CHECKPOINT.migrated(state, path)
        return TrainingState(epoch=EpochState(**state.pop("epoch")), **state)
    if paths:
        raise InputError(f"Every checkpoint in {folder} is damaged. Delete them to start again.")
    return None


def has_checkpoint(folder: Path) -> bool:
    return bool(_checkpoints(folder))


def _checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.pt"))
