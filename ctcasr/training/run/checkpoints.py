"""The newest states of a run, as files that load with ``weights_only=True``."""

from __future__ import annotations

import io
import logging
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from ctcasr import storage
from ctcasr.errors import InputError
from ctcasr.migrations import CHECKPOINT

_KEPT = 2  # so that a damaged newest one has a predecessor
_log = logging.getLogger(__name__)


def save_checkpoint(folder: Path, step: int, state: dict[str, Any]) -> None:
    path = folder / f"step-{step:09d}.pt"
    # torch.save would report a full disk as an obscure RuntimeError.
    buffer = io.BytesIO()
    torch.save(CHECKPOINT.stamped(state), buffer)
    storage.write_bytes(path, buffer.getvalue())
    for old in [each for each in _checkpoints(folder) if each <= path][:-_KEPT]:
        old.unlink()


def load_checkpoint(folder: Path) -> dict[str, Any] | None:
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
        return CHECKPOINT.migrated(state, path)
    if paths:
        raise InputError(f"Every checkpoint in {folder} is damaged. Delete them to start again.")
    return None


def has_checkpoint(folder: Path) -> bool:
    return bool(_checkpoints(folder))


def _checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.pt"))
