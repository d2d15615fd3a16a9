"""The recordings that a command names, their channels, and the files that their results go to."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ctcasr.audio.io.listing import audio_files
from ctcasr.audio.io.reading import STDIN
from ctcasr.errors import InputError, require
from ctcasr.files import storage


class Named(NamedTuple):
    path: str
    within: Path  # its path inside the folder that was named, or else its name


def find_recordings(names: Sequence[str]) -> tuple[list[Named], list[str]]:
    """Each file, and each folder's audio at any depth by name; and a fault for each bare folder."""
    found, faults = [], []
    for name in names:
        if not os.path.isdir(name):  # noqa: PTH112 (which, unlike Path's, never raises)
            found.append(
                Named(name, Path("stdin" if name == STDIN else Path(name).name or "audio"))
            )
            continue
        shown = audio_files(name)
        found += [Named(str(name / path), path) for path in shown]
        if not shown:
            faults.append(f"The folder {name} has no audio files. Check the path.")
    return found, faults


def result_files(recordings: Sequence[Named], out: str, suffix: str) -> list[Path]:
    """A file in the folder ``out`` for each recording, checked before any work is done."""
    folder = storage.writable(out)
    if folder.is_file() or folder.suffix.lower() == suffix.lower():
        raise InputError(f"out={out} must be a folder. For one file, redirect the output with >.")
    sources: dict[Path, str] = {}
    for recording in recordings:
        file = folder / recording.within.with_suffix(suffix)
        if file in sources:
            raise InputError(
                f"{sources[file]} and {recording.path} would both be written to {file}. Rename "
                "one, or name the folder that holds both."
            )
        sources[file] = recording.path
    return list(sources)


def chosen_channels(setting: str, count: int) -> Sequence[int | None]:
    """The channels to hear, from 1, where None is the mix."""
    if setting in ("mix", "each"):
        return [None] if setting == "mix" else range(1, count + 1)
    valid = setting.isdecimal() and len(setting) < 5 and int(setting) > 0
    require(valid, "channel", "mix, each, or a channel's number from 1")
    return [int(setting)]
