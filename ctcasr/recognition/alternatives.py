"""N-best lists: of a segment, and of a recording that was decoded in several."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from numbers import Integral

from ctcasr.errors import require
from ctcasr.models import AcousticModel
from ctcasr.recognition.decoders import Decoder
from ctcasr.recognition.inference import Segment
from ctcasr.recognition.timing import timed_words, within
from ctcasr.recognition.transcript import Alternative, Transcript, Word

MAX_NBEST = 100


class NBest:
    """Gathers the best readings of segments in turn. With no ``count``, only the best is wanted."""

    def __init__(self, model: AcousticModel, decoder: Decoder, count: int | None) -> None:
        self._model, self._count = model, checked_nbest(count)
        self._decoder = decoder if count is None else decoder.searching()
        # Each reading's score, and its segments' readings as a linked list from the last.
        self._best: list[tuple[float, tuple]] = [(0.0, ())]

    def add(self, segment: Segment) -> list[Word]:
        """Returns the segment's best words."""
        decoder, log_probs = self._decoder, segment.search_input()
        if self._count is None:
            found = decoder.decode([log_probs])
        else:
            found = decoder.alternatives(log_probs, self._count)
        timed = [(each.score, timed_words(self._model, segment, each, decoder)) for each in found]
        longer = (
            (so_far + score, (earlier, words))
            for so_far, earlier in self._best
            for score, words in timed
        )
        self._best = heapq.nlargest(self._count or 1, longer, key=lambda each: each[0])
        return timed[0][1]

    def transcript(self, duration: float, channel: int = 1) -> Transcript:
        readings: dict[str, Alternative] = {}
        for score, linked in self._best:
            words = within([word for part in _listed(linked) for word in part], duration)
            text = self._decoder.text([each.word for each in words])
            readings.setdefault(text, Alternative(text, words, round(max(score, -1e9), 3)))
        best, *_ = found = list(readings.values())
        alternatives = [] if self._count is None else found
        return Transcript(best.text, best.words, duration, channel, alternatives=alternatives)


def checked_nbest(count: int | None) -> int | None:
    is_usable = count is None or (isinstance(count, Integral) and 1 <= count <= MAX_NBEST)
    require(is_usable, "nbest", f"a whole number from 1 to {MAX_NBEST}")
    return count


def _listed(linked: tuple) -> Sequence:
    parts = []
    while linked:
        linked, last = linked
        parts.append(last)
    return parts[::-1]
