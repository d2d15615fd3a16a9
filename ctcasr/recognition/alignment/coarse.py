"""A model made for timing, seen as a CTC model with a unit for each phone and longer frames.

In that form its output finds roughly where the words are, and where the text differs from the
audio, as any other model's does.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.models import AcousticModel, LogProbs
from ctcasr.recognition.inference import Segment
from ctcasr.text.states import is_edge_state, states_of

_MERGED = 3  # frames: the shortest phone
_AT_ONCE = 3000 * _MERGED


@dataclass
class CoarseModel:
    vocabulary: Vocabulary
    frame_seconds: float
    frame_offset: float
    states: dict[int, list[int]]  # the units of each phone's states, by the phone's own
    label_priors: LogProbs | None = None

    @classmethod
    def of(cls, model: AcousticModel) -> CoarseModel:
        vocabulary, hop = model.vocabulary, model.frame_seconds
        unit_of = {token: unit for unit, token in enumerate(vocabulary.tokens)}
        states = {
            unit: [unit_of[state] for state in states_of(token)]
            for token, unit in unit_of.items()
            if unit != vocabulary.blank and not is_edge_state(token)
        }
        return cls(vocabulary, _MERGED * hop, model.frame_offset + (_MERGED - 1) * hop / 2, states)

    def view(self, audio: Segment) -> Segment:
        """A whole recording's output, with each phone's states added up and frames merged."""
        parts = []
        for first in range(0, len(audio.log_probs), _AT_ONCE):
            shares = np.exp(audio.since(first).until(first + _AT_ONCE).search_input())
            parts.append(np.log(_merged(shares) @ self._merging + 1e-30))
        log_probs = np.concatenate(parts)
        return Segment.unconstrained(log_probs, _merged(audio.loudness))

    @cached_property
    def _merging(self) -> LogProbs:
        merging = np.eye(len(self.vocabulary), dtype="f")
        for unit, states in self.states.items():
            merging[states] = merging[unit]
        return merging


def _merged(rows: LogProbs) -> LogProbs:
    filled = np.concatenate([rows, rows[-1:].repeat(-len(rows) % _MERGED, axis=0)])
    return filled.reshape(-1, _MERGED, *rows.shape[1:]).mean(axis=1)
