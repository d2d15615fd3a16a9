"""How long a corpus's utterances last: by their headers or, in a large one, by its manifest."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.listing import column, taken
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError
from ctcasr.training.distributed import ProcessGroup

_MANY = 10_000  # utterances; the headers of fewer are read in a moment
_SAMPLED = 10
_log = logging.getLogger(__name__)


def _stated_seconds(utterances: Sequence[Utterance]) -> NDArray[np.float64]:
    """NaN where none is stated."""
    start, end, stated = (
        np.array(list(column(utterances, name)), float)
        for name in ("start", "end", "stated_seconds")
    )
    seconds = np.where(end > 0, end - start, stated)
    return np.where((seconds > 0) & (seconds < 1e6), seconds, np.nan)


def can_trust_durations(utterances: Sequence[Utterance]) -> bool:
    """Whether there are many, and a sample last as long as is stated. It may be milliseconds."""
    if len(utterances) < _MANY:
        return False
    agreed, sample = 0, utterances[:: len(utterances) // _SAMPLED]
    for each, stated in zip(sample, _stated_seconds(sample), strict=True):
        with suppress(InputError):
            if stated > 0:
                if not math.isclose(stated, found := each.seconds(), rel_tol=0.02, abs_tol=0.5):
                    message = "%s lasts %.2f s and not the stated %g, so every header is read."
                    _log.warning(message, each.id, found, stated)
                    return False
                agreed += 1
    return agreed > _SAMPLED / 2


def measure(
    utterances: Sequence[Utterance], trusting: bool, group: ProcessGroup, progress: Progress
) -> tuple[NDArray[np.float64], dict[int, str]]:
    """Each one's seconds, which are 0 if it cannot be read; and by place, why it cannot."""
    seconds = _stated_seconds(utterances) if trusting else np.full(len(utterances), np.nan)
    unknown = np.flatnonzero(np.isnan(seconds))
    mine = np.array_split(unknown, group.size)[group.rank]
    found, faults = np.zeros(len(mine)), {}
    for done, utterance in enumerate(taken(utterances, mine)):
        try:
            found[done] = utterance.seconds()
        except InputError as error:
            faults[int(mine[done])] = str(error)
        progress("Reading audio headers", done + 1, len(mine))
    shares = group.all_gather((found, faults))
    seconds[unknown] = np.concatenate([own for own, _ in shares])
    return seconds, {place: fault for _, own in shares for place, fault in own.items()}
