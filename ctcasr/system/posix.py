"""Locks, renaming, pipes, signals and the shell, on Linux and macOS."""

from __future__ import annotations

import errno
import fcntl
import mmap
import os
import select
import shlex
import signal
import sys
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

assert sys.platform != "win32"  # for mypy

TERMINATE = signal.SIGTERM  # how another program asks this one to end
HANG_UP = [signal.SIGHUP]  # the terminal has closed
CHILD_ENDED = [signal.SIGCHLD]


def lock(file: IO[bytes], *, wait: bool) -> bool:
    """Hold a file until it is closed, or the process ends. False if another holds it.

    It raises ``OSError`` on the cluster file systems that have no locks.
    """
    try:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES):
            raise
        return False
    return True


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other writers to a folder waiting, if its file system has locks."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def open_movable(path: str | Path, flags: int) -> int:
    """A descriptor to write to, of a file that may be renamed or deleted while it is open."""
    return os.open(path, flags | os.O_NOFOLLOW, 0o666)


def replace(source: Path, target: Path) -> None:
    """Rename in one step, in place of any file that has the name."""
    source.replace(target)


def mapped(file: IO[bytes]) -> bytes | mmap.mmap:
    """The bytes of a file, which may be replaced while they are in use."""
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def exact_path(path: str) -> str | bytes:
    """In the form that can name any file to a C library."""
    return os.fsencode(path)


def bytes_waiting(pipe: int, patience: float) -> int | None:
    """How many can be read with no wait: 0 at the end, and None if none came in so many seconds."""
    if not select.select([pipe], [], [], patience)[0]:
        return None
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def after_fork(callback: Callable[[], object]) -> None:
    """Have each forked child call it."""
    os.register_at_fork(after_in_child=callback)


def expanded(words: list[str]) -> list[str]:
    """A command's arguments, with patterns expanded and quotes removed. The shell has done so."""
    return words


def quoted(word: str) -> str:
    """As it can be pasted into the shell."""
    return shlex.quote(word)
