"""Faults that many utterances share, told once for each cause."""

from __future__ import annotations

import logging
import re
from collections import Counter

EXAMPLES = 3
_PARTICULARS = re.compile(
    r"(?:[A-Z]:)?[/\\].*?(?= (?:does|is|cannot|lasts|has|seems|holds|gives|into) )|[\d.]*\d"
)
_log = logging.getLogger(__name__)


def cause_of(message: str) -> str:
    """The message without its paths and numbers."""
    return _PARTICULARS.sub("…", message)


class FaultLog:
    """Logs the first few faults of each cause, and counts the rest."""

    def __init__(self, level: int) -> None:
        self._level = level
        self._counts: Counter[str] = Counter()
        self._told: dict[str, int] = {}

    def add(self, subject: str, message: str) -> None:
        self._counts[cause := cause_of(message)] += 1
        if self._counts[cause] <= EXAMPLES:
            _log.log(self._level, "%s: %s", subject, message)

    def sum_up(self) -> None:
        for cause, count in self._counts.items():
            if count > self._told.get(cause, EXAMPLES):
                self._told[cause] = count
                _log.log(
                    self._level, "%s utterances in all have this fault: %s", f"{count:,}", cause
                )
