"""Paths as text, which is quicker than ``Path`` for a million rows.

A file's path has the system's own separator. An id or a pattern has ``/`` on every system, so
that a corpus is named and split alike everywhere.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path


def portable(path: str | Path) -> str:
    return str(path).replace(os.sep, "/")


def native(path: str) -> str:
    return path.replace("/", os.sep)


def last_name(path: str) -> str:
    return portable(path).rpartition("/")[2]


def shared_parts(paths: Iterable[str | Path]) -> tuple[str, ...]:
    """The names that these absolute paths start with. On different drives there are none."""
    try:
        return Path(os.path.commonpath(list(paths))).parts
    except ValueError:
        return ()


def relative(path: str, folder: Path) -> str:
    """A path on another drive stays as it is."""
    return os.path.relpath(path, folder) if shared_parts([path, folder]) else path
