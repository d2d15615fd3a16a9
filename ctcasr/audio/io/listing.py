"""The audio files in a folder."""

from __future__ import annotations

import os
from pathlib import Path

from ctcasr.audio.io.opening import SUFFIXES
from ctcasr.errors import InputError


def audio_files(folder: str | Path) -> list[Path]:
    """Their paths inside it, at any depth and by name, without hidden ones."""
    inside = sorted(
        path.relative_to(folder)
        for path in Path(folder).rglob("*")
        if path.suffix[1:].lower() in SUFFIXES and not path.is_dir()
    )
    return [path for path in inside if not any(part[0] == "." for part in path.parts)]


def require_audio_files(root: str, key: str) -> list[str]:
    """The absolute paths of the folder's, or of the one file, that the setting ``key`` names."""
    path = Path(root).expanduser().absolute()
    if not os.access(path, os.F_OK):
        raise InputError(f"{key}: {path} does not exist. Give a folder of audio files.")
    if not path.is_dir():
        return [str(path)]
    if not (found := audio_files(path)):
        raise InputError(f"{key}: the folder {path} has no audio files. Check the path.")
    return [str(path / each) for each in found]
