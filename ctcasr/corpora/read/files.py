"""A corpus's folders and files, in an order that no file system changes."""

from __future__ import annotations

import gzip
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from ctcasr.audio.opening import SUFFIXES
from ctcasr.errors import InputError


def subfolders(folder: Path) -> list[Path]:
    """The folders in ``folder`` by name, without hidden ones and those that cannot be read."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except OSError:
        return []
    return [folder / name for name in sorted(names) if not name.startswith((".", "__MACOSX"))]


def read_text(path: str | Path) -> str:
    """The contents of a transcript file or manifest, each line ending in a line feed alone."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "
            'as "CSV UTF-8").'
        ) from error


def lines_of(path: Path) -> Iterator[str]:
    """Those of a manifest, plain or gzipped, which is never held whole."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            for line in stream:
                if "\0" in line:
                    raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
                yield line.removesuffix("\n")
    except (UnicodeDecodeError, OSError, EOFError, zlib.error) as error:
        if opener is open:
            read_text(path)  # which says where and why
        raise InputError(f"{path} is not whole, gzipped UTF-8 text ({error}).") from None


def read_lines(path: str | Path) -> list[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    return [(number, line) for number, line in lines if line]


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
