"""What the audio says of a text's open questions: how a number was read, and what is an aside.

Each answer is tried between its neighbours, in the frames that a first alignment gave them.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ctcasr.recognition.alignment.asides import Aside
from ctcasr.recognition.alignment.evidence import UNEXPLAINED, Evidence, Units
from ctcasr.recognition.alignment.script import Token

_AROUND = 2  # words on each side, as the first alignment may have given them the wrong frames
_LONGEST = 30_000  # frames
_ALLOWANCE = 1.5  # nats a unit, as a weak model hears even spoken words badly
_LEAST_HEARD = 3  # units, where words that the model cannot spell are to count as spoken


def settle(tokens: Sequence[Token], spans: NDArray[np.intp], evidence: Evidence) -> list[Token]:
    """The tokens, each with one reading, and with no ``aside`` unless it is unspoken.

    ``spans`` has the first and the end frame of each token that is in no aside.
    """
    sure = [each for each in tokens if not each.aside]

    def between(before: int, after: int) -> _Context:
        """Of what comes after the first ``before`` sure words, and before those from ``after``."""
        first, end = max(before - _AROUND, 0), min(after + _AROUND, len(sure))
        frames = _frames_between(spans, first, end)
        return _Context(evidence, frames, sure[first:before], sure[after:end])

    settled: list[Token] = []
    passed = 0
    for aside, group in groupby(tokens, lambda each: each.aside):
        run = list(group)
        if aside is None:
            for place, each in enumerate(run, passed):
                if len(each.readings) > 1:
                    [sure[place]] = between(place, place + 1).read([each])
                settled.append(sure[place])
            passed += len(run)
            continue
        context = between(passed, passed)
        if any(each.units for each in run):
            is_spoken = context.has(run := context.read(run), aside)
        else:
            heard = evidence.units_heard(_frames_between(spans, passed, passed))
            is_spoken = heard >= _LEAST_HEARD and not aside.is_plain
        settled += (each._replace(aside=None) if is_spoken else each for each in run)
    return settled


def _frames_between(spans: NDArray[np.intp], first: int, end: int) -> slice:
    """All that lie after the words before ``first``, and before those from ``end``."""
    return slice(spans[first - 1, 1] if first else 0, spans[end, 0] if end < len(spans) else None)


class _Context:
    """A place in the text, with the words and the frames around it."""

    def __init__(
        self, evidence: Evidence, frames: slice, before: Sequence[Token], after: Sequence[Token]
    ) -> None:
        self._evidence, self._frames = evidence, frames
        self._before, self._after = ([each.units for each in side] for side in (before, after))

    def read(self, run: Sequence[Token]) -> list[Token]:
        """The words, each with only its likeliest reading."""
        chosen = list(run)
        for place, each in enumerate(run):
            if len(each.readings) > 1:
                units = [x.units for x in chosen]
                texts = [[*units[:place], x.ways[0], *units[place + 1 :]] for x in each.readings]
                best = int(np.argmin(self._costs(texts)))
                chosen[place] = each._replace(readings=[each.readings[best]])
        return chosen

    def has(self, run: Sequence[Token], aside: Aside) -> bool:
        """Whether the words were said. What is plainly an aside must be heard clearly."""
        units = [each.units for each in run]
        without, included = self._costs([[], units])
        count = sum(len(each or ()) for each in units)
        if not aside.is_plain:
            return included - _ALLOWANCE * count < without < np.inf
        worth = UNEXPLAINED * self._evidence.frames_a_unit  # of a unit that is heard for certain
        return included + worth * (count / 2 + 1) < without

    def _costs(self, texts: Sequence[Sequence[Units]]) -> list[float]:
        if not 0 < len(range(self._evidence.frames)[self._frames]) <= _LONGEST:
            return [np.inf] * len(texts)
        whole = [[*self._before, *each, *self._after] for each in texts]
        return self._evidence.costs(self._frames, whole)
