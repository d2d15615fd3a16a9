"""``posix.py``'s names, on Windows. There an open file cannot as a rule be renamed or replaced."""

from __future__ import annotations

import ctypes
import glob
import mmap
import msvcrt
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes.wintypes import DWORD, HANDLE
from pathlib import Path
from typing import IO

assert sys.platform == "win32"  # for mypy

TERMINATE = signal.SIGBREAK  # Ctrl-Break. Another process cannot send SIGTERM.
HANG_UP: list[signal.Signals] = []
CHILD_ENDED: list[signal.Signals] = []

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateFileW.restype = _kernel32.CreateMutexW.restype = HANDLE

_GENERIC_WRITE, _FILE_READ_ATTRIBUTES, _SHARE_READ_WRITE_DELETE = 0x40000000, 0x80, 7
_CREATE_NEW, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 3, 4
_FILE_FLAG_OPEN_REPARSE_POINT = 0x200000
_LOCKFILE_FAIL_IMMEDIATELY, _LOCKFILE_EXCLUSIVE_LOCK = 1, 2
_ERROR_LOCK_VIOLATION, _INFINITE = 33, -1
_PAUSES = [0.01 * 2**n for n in range(8)]  # seconds between tries, 2.5 in all


class _Overlapped(ctypes.Structure):
    _fields_ = [("internal", HANDLE * 2), ("offset", ctypes.c_uint64), ("event", HANDLE)]


def lock(file: IO[bytes], *, wait: bool) -> bool:
    """A locked byte cannot be read by others, so the one that is locked lies far past the end."""
    flags = _LOCKFILE_EXCLUSIVE_LOCK | (0 if wait else _LOCKFILE_FAIL_IMMEDIATELY)
    place = ctypes.byref(_Overlapped(offset=1 << 62))
    if _kernel32.LockFileEx(_handle(file.fileno()), flags, 0, 1, 0, place):
        return True
    if ctypes.get_last_error() != _ERROR_LOCK_VIOLATION:
        raise _last_error()
    return False


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """A folder cannot be locked, so a mutex that is named after it stands in, on this machine."""
    status = folder.stat()
    mutex = HANDLE(_kernel32.CreateMutexW(None, False, f"ctcasr-{status.st_dev}-{status.st_ino}"))
    if not mutex:
        raise _last_error()
    try:
        _kernel32.WaitForSingleObject(mutex, _INFINITE)
        yield
    finally:
        _kernel32.ReleaseMutex(mutex)
        _kernel32.CloseHandle(mutex)


def open_movable(path: str | Path, flags: int) -> int:
    creation = _OPEN_ALWAYS if flags & os.O_CREAT else _OPEN_EXISTING
    handle = _kernel32.CreateFileW(
        os.fspath(path),
        _GENERIC_WRITE | _FILE_READ_ATTRIBUTES,
        _SHARE_READ_WRITE_DELETE,
        None,
        _CREATE_NEW if flags & os.O_EXCL else creation,
        _FILE_FLAG_OPEN_REPARSE_POINT,
        None,
    )
    if handle == HANDLE(-1).value:
        raise _last_error()
    return msvcrt.open_osfhandle(handle, flags & os.O_APPEND | os.O_NOINHERIT)


def replace(source: Path, target: Path) -> None:
    """Virus scanners and indexers open each new file for a moment, so this waits for them."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    try:
        source.replace(target)
    except PermissionError as error:
        raise PermissionError(error.errno, "it is read-only, or open in another program") from error


def mapped(file: IO[bytes]) -> bytes | mmap.mmap:
    """A copy, as a file that is mapped cannot be replaced."""
    return file.read()


def exact_path(path: str) -> str | bytes:
    """Bytes would be read in the system's code page, which has few scripts."""
    return path


def bytes_waiting(pipe: int, patience: float) -> int | None:
    count, deadline = DWORD(), time.monotonic() + patience
    while _kernel32.PeekNamedPipe(_handle(pipe), None, 0, None, ctypes.byref(count), None):
        if count.value:
            return count.value
        if time.monotonic() > deadline:
            return None
        time.sleep(0.005)  # An anonymous pipe cannot be waited on.
    return 0


def after_fork(callback: Callable[[], object]) -> None:
    """Windows never forks."""


def expanded(words: list[str]) -> list[str]:
    """No shell here expands ``*.wav``, and cmd leaves single quotes, as in ``'lm.text=[a]'``."""
    result = []
    for word in words:
        if inner := re.fullmatch(r"'([^']*)'", word):
            result.append(inner[1])
        else:  # Brackets can be in a file's name, and * and ? cannot.
            files = re.search(r"[*?]", word) and glob.glob(word.replace("[", "[[]"))  # noqa: PTH207
            result += sorted(files or [word])
    return result


def quoted(word: str) -> str:
    return subprocess.list2cmdline([word])


def _handle(descriptor: int) -> HANDLE:
    return HANDLE(msvcrt.get_osfhandle(descriptor))


def _last_error() -> OSError:
    return ctypes.WinError(ctypes.get_last_error())
