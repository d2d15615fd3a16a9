"""The one pool of threads on which ``nogil`` kernels run side by side.

It is plain Python threads, not OpenMP: a second OpenMP runtime beside torch's crashes on macOS,
and OpenMP hangs after ``fork``. A forked child starts a pool of its own.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from ctcasr import system


def available_cores() -> int:
    """How many cores this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cores_of_each_process() -> int:
    """This one's share of them, if torchrun has started several on this machine."""
    return max(available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(max(available_cores(), 2), thread_name_prefix="ctcasr")


def run_in_threads(work: Callable[[], object], threads: int) -> None:
    """Call ``work`` on up to ``threads`` threads at once, the caller's among them.

    ``work`` takes its jobs from a source that the calls share, until there are none left. A
    thread that is still busy elsewhere when the caller's own call ends is never waited for.
    """
    others = [_pool.submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        for other in others:
            if not other.cancel():
                other.result()


_pool: ThreadPoolExecutor
_start_pool()
system.after_fork(_start_pool)
