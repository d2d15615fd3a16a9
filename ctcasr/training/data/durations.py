"""How long a corpus's utterances last: by their headers or, in a large one, by its manifest."""

from __future__ import annotations

import logging
import math
from array import array
from collections.abc import Sequence
from contextlib import suppress

from ctcasr.corpora import Utterance
from ctcasr.errors import InputError
from ctcasr.progress import Progress
from ctcasr.training.distributed import ProcessGroup

_MANY = 10_000  # utterances; the headers of fewer are read in a moment
_SAMPLED = 10
_log = logging.getLogger(__name__)


def stated_seconds(utterance: Utterance) -> float | None:
    seconds = utterance.end - utterance.start if utterance.end else utterance.stated_seconds
    return seconds if seconds and 0 < seconds < 1e6 else None


def can_trust_durations(utterances: Sequence[Utterance]) -> bool:
    """Whether there are many, and a sample last as long as is stated. It may be milliseconds."""
    if len(utterances) < _MANY:
        return False
    agreed = 0
    for each in utterances[:: len(utterances) // _SAMPLED]:
        with suppress(InputError):
            if stated := stated_seconds(each):
                if not math.isclose(stated, found := each.seconds(), rel_tol=0.02, abs_tol=0.5):
                    message = "%s lasts %.2f s and not the stated %g, so every header is read."
                    _log.warning(message, each.id, found, stated)
                    return False
                agreed += 1
    return agreed > _SAMPLED / 2


def measure(
    utterances: Sequence[Utterance], trusting: bool, group: ProcessGroup, progress: Progress
) -> tuple[Sequence[float], dict[int, str]]:
    """Each one's seconds, or 0 if they are stated or unknown; and by place, why unknown."""
    first, end = (len(utterances) * (group.rank + x) // group.size for x in (0, 1))
    mine, found, faults = utterances[first:end], array("d"), {}
    for place, utterance in enumerate(mine, first):
        seconds = 0.0
        if not (trusting and stated_seconds(utterance)):
            try:
                seconds = utterance.seconds()
            except InputError as error:
                faults[place] = str(error)
            progress("Reading audio headers", place + 1 - first, len(mine))
        found.append(seconds)
    shares = group.all_gather((found, faults))
    every = sum((seconds for seconds, _ in shares), array("d"))
    return every, {place: fault for _, own in shares for place, fault in own.items()}
