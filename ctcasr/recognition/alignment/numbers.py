"""Which of a written number's readings was said."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.lattice import forward_backward
from ctcasr.models import LogProbs
from ctcasr.recognition.alignment.writing import Written

_AROUND = 2  # words on each side, as a wrong reading may have taken some of their frames
_LONGEST = 5000  # frames


def choose_readings(
    written: Sequence[Written],
    spans: Sequence[tuple[float, float]],
    log_probs: LogProbs,
    vocabulary: Vocabulary,
) -> list[Written]:
    """The words, each with the units that are likeliest among its neighbours' frames."""
    chosen = list(written)
    between = [vocabulary.boundary_unit] * vocabulary.spaced
    for place, word in enumerate(written):
        if not word.others:
            continue
        first, end = max(place - _AROUND, 0), min(place + _AROUND + 1, len(written))
        start = int(spans[first][0]) if first < place else 0
        rows = log_probs[start : math.ceil(spans[end - 1][1]) if end > place + 1 else None]
        if not 0 < len(rows) <= _LONGEST:
            continue

        def likelihood(units: list[int] | None) -> float:
            words = [units if at == place else chosen[at].units for at in range(first, end)]  # noqa: B023
            target = [unit for each in words if each for unit in (*between, *each)][len(between) :]
            return forward_backward(rows, target, blank=vocabulary.blank).log_likelihood  # noqa: B023

        chosen[place] = word._replace(units=max([word.units, *word.others], key=likelihood))
    return chosen
