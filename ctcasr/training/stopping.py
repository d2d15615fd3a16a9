"""Signals as requests to stop after the step under way."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ctcasr import system

_PATIENCE = 2  # seconds; torchrun repeats a signal at once, and a user only when the step hangs


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into an event, so that the step ends and is saved first.

    Ctrl-C again stops at once. Only the main thread has signals.
    A DataLoader takes over SIGCHLD, so that is put back too.
    """
    stop, stopping = threading.Event(), (signal.SIGINT, system.TERMINATE)
    on_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in (*stopping, *system.CHILD_ENDED)}
    # A handler that Python did not install cannot be put back, so it is left in place.
    previous = {number: each for number, each in handlers.items() if on_main and each is not None}
    asked: list[float] = []

    def request(number: int, frame: object) -> None:
        stop.set()
        asked.append(time.monotonic())
        if number == signal.SIGINT and asked[1:] and asked[-1] - asked[0] >= _PATIENCE:
            raise KeyboardInterrupt

    for number in previous.keys() & stopping:
        signal.signal(number, request)
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
