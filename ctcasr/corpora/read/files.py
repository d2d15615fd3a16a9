"""A corpus's folders and files, in an order that no file system changes."""

from __future__ import annotations

import os
from pathlib import Path

from ctcasr.audio.io.opening import SUFFIXES
from ctcasr.errors import InputError


def subfolders(folder: Path) -> list[Path]:
    """The folders in ``folder`` by name, without hidden ones and those that cannot be read."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except OSError:
        return []
    return [folder / name for name in sorted(names) if not name.startswith((".", "__MACOSX"))]


class Files:
    """The files of one folder, looked up in any letter case without touching the disk again."""

    def __init__(self, folder: Path) -> None:
        self._prefix = f"{folder}{os.sep}"
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208 (a Path a file is five times slower)
        except (FileNotFoundError, NotADirectoryError):
            names = []
        except OSError as error:
            raise InputError(f"{folder} cannot be read: {error.strerror}.") from error
        self.names = {name.lower(): name for name in names if not name.startswith(".")}

    def find(self, name: str) -> str | None:
        """The path of the file called ``name``, if there is one."""
        found = self.names.get(name.lower())
        return found and self._prefix + found

    def audio(self, stem: str) -> str:
        """The path of ``stem``'s audio. If it is missing, one spelt like its neighbours'."""
        for suffix in SUFFIXES:
            if path := self.find(f"{stem}.{suffix}"):
                return path
        suffixes = (name.partition(".")[2] for name in self.names.values())
        usual = next((suffix for suffix in suffixes if suffix.lower() in SUFFIXES), "wav")
        return f"{self._prefix}{stem}.{usual}"
