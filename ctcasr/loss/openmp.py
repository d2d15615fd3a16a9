"""Borrowing the threads that torch already has.

After each parallel operation, torch's OpenMP threads spin for some milliseconds, which is longer
than the loss takes. Threads of our own would fight them for the cores and gain nothing. So on
Linux the kernel's jobs go to those very threads, through ``GOMP_parallel``, an entry point of
GNU's, LLVM's and Intel's runtimes alike. Nothing links to OpenMP, so there is never a second
runtime. Elsewhere, and in a forked child, where OpenMP would hang, ``ctcasr.threads`` serves.
"""

from __future__ import annotations

import ctypes
import sys
from functools import cache
from pathlib import Path

import torch

from ctcasr import system
from ctcasr.lattice._jobs import use_openmp

PF_FORKNOEXEC = 0x40  # Linux's flag for a process that was forked and has not called exec.


@cache
def borrow_torch_threads() -> None:
    if sys.platform != "linux":
        return
    try:
        # The fork may have come before this import, so a fork handler alone would miss it.
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        parallel = ctypes.CDLL(None).GOMP_parallel
    except (OSError, AttributeError):
        return
    if torch.backends.openmp.is_available() and not flags & PF_FORKNOEXEC:
        use_openmp(ctypes.cast(parallel, ctypes.c_void_p).value or 0)
        system.after_fork(lambda: use_openmp(0))
