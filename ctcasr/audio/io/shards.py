"""Audio that is embedded in Parquet files, which can be read only a row group at a time."""

from __future__ import annotations

import io
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ctcasr.errors import InputError, needs_extra
from ctcasr.files import storage


class Cell(NamedTuple):
    column: str
    group: int  # the row group, from 0
    row: int  # within that


class _RowGroups:
    """Those that this process read last."""

    def __init__(self) -> None:
        self.capacity, self._lock = 1, threading.Lock()
        self._held: OrderedDict[tuple[object, ...], Any] = OrderedDict()

    def value(self, path: str, cell: Cell) -> Any:
        with shard_faults(path), self._lock:
            key = path, os.stat(path).st_mtime_ns, cell.column, cell.group  # noqa: PTH116
            if key not in self._held:
                while len(self._held) >= self.capacity:
                    self._held.popitem(last=False)
                self._held[key] = read_row_group(path, cell)
            self._held.move_to_end(key)
            return self._held[key][cell.row].as_py()


_row_groups = _RowGroups()


def hold(row_groups: int) -> None:
    """Keep so many in memory, so that their rows can be read in any order."""
    _row_groups.capacity = max(row_groups, 1)


def open_shard(path: str | Path) -> Any:
    with needs_extra(f"Reading {path}", "pyarrow"):
        from pyarrow import parquet
    return parquet.ParquetFile(path)


def read_row_group(path: str, cell: Cell) -> Any:
    with open_shard(path) as shard:
        return shard.read_row_group(cell.group, [cell.column], use_threads=False).column(0)


class DamagedShardError(InputError):
    cause = ""  # its message, from after the file's name


@contextmanager
def shard_faults(path: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, IndexError, NotImplementedError) as error:  # pyarrow's too
        reason = str(error).partition("\n")[0][:120]
        cause = f"cannot be read as Parquet ({reason}). Copy or download it again."
        damaged = DamagedShardError(f"{path} {cause}")
        damaged.cause = cause
        raise damaged from None


@contextmanager
def as_file(path: str, cell: Cell) -> Iterator[tuple[str, str]]:
    """A file with the cell's audio, and what to call it."""
    value, name = _row_groups.value(path, cell), f"{path} (row {cell.row} of group {cell.group})"
    if isinstance(value, dict):  # Hugging Face's, which has bytes, or else a path
        if value.get("bytes") is None and value.get("path"):
            yield (file := str(Path(path).parent / value["path"])), file
            return
        value = value.get("bytes")
    with storage.temporary_copy(io.BytesIO(value or b"")) as copy:
        yield copy, name
