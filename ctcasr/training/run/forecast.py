"""How long a run will take, said early."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Batch = TypeVar("Batch")

_FIRST = 20.0  # seconds of training, after which it is said
_REVISED = 0.3  # the share by which an epoch must change the forecast, for it to be said again
_log = logging.getLogger(__name__)


class Forecast:
    """From the pace of the current epoch."""

    def __init__(self, epochs: int, done: float, work: Callable[[float], float] = float) -> None:
        """``done`` counts epochs, and may be a fraction. ``work`` is what so many of them cost."""
        self._epochs, self._work, self._said = epochs, work, 0.0
        self._began = time.monotonic()
        self._mark, self._filling = (self._began, done), 0.0

    def filling_cache(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Notes the wait for each, which later epochs will not have."""
        asked = time.monotonic()
        for batch in batches:
            self._filling += time.monotonic() - asked
            yield batch
            asked = time.monotonic()

    def update(self, done: float) -> None:
        now, (then, done_then) = time.monotonic(), self._mark
        is_epochs_end = done == int(done)
        # The first validation fills the cache too, so it says little about the pace.
        is_due = not self._said or (is_epochs_end and not self._filling)
        if done > done_then and now - self._began >= _FIRST and is_due:
            before, so_far, in_all = map(self._work, (done_then, done, self._epochs))
            left = (now - then - self._filling) / (so_far - before) * (in_all - so_far)
            left += self._filling / (done - done_then) * (math.ceil(done) - done)
            total = now - self._began + left
            if not self._said or abs(total - self._said) > max(_REVISED * self._said, 120):
                self._said = total
                message = "At this pace, training takes %s in all, and ends in %s."
                _log.info(message, _in_words(total), _in_words(left))
        if is_epochs_end:
            self._mark, self._filling = (now, done), 0.0


def _in_words(seconds: float) -> str:
    for unit, size in [("days", 86400), ("hours", 3600)]:
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} seconds"
