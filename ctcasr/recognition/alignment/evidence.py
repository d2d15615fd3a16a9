"""How well words fit a model's output, in nats below the best path of all."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.lattice import forced_align
from ctcasr.models import LogProbs

UNEXPLAINED = 3.0  # nats, for a frame of speech that no word takes
_WORST = 10.0  # nats below a frame's best unit, at most
_WORDS_AT_ONCE = 60

Units = Sequence[int] | None  # a word's, or None if the model cannot spell it


class Evidence:
    """Every unit that spells nothing counts as the blank, so any kind of model is judged alike."""

    def __init__(self, log_probs: LogProbs, vocabulary: Vocabulary) -> None:
        self._log_probs, self._blank = log_probs, vocabulary.blank
        self._idle = np.array([not spelling for spelling in vocabulary.spellings])
        self.frames, best = len(log_probs), log_probs.argmax(axis=1)
        speech = ~self._idle[best]
        self._onsets = speech & (np.diff(best, prepend=-1) != 0)
        self.frames_a_unit = max(speech.sum() / max(self._onsets.sum(), 1), 1.0)

    def costs(self, frames: slice, texts: Sequence[Sequence[Units]]) -> list[float]:
        """Of each text, as all that is said in the frames."""
        rows = self._rows(frames)
        found = (self._frame_costs(rows, words) for words in texts)
        return [np.inf if each is None else float(each.sum()) for each in found]

    def frame_costs(self, words: Sequence[Units], starts: NDArray[np.intp]) -> NDArray[np.float32]:
        """Of the whole text, in each frame. Its words have been timed, and have these starts."""
        firsts = range(0, len(words) or 1, _WORDS_AT_ONCE)
        costs = np.full(self.frames, _WORST, np.float32)
        cuts = pairwise([0, *starts[firsts[1:]], self.frames])
        for first, (start, end) in zip(firsts, cuts, strict=True):
            own = words[first : first + _WORDS_AT_ONCE]
            if (found := self._frame_costs(self._rows(slice(start, end)), own)) is not None:
                costs[start:end] = found
        return costs

    def units_heard(self, frames: slice) -> int:
        return int(self._onsets[frames].sum())

    def _rows(self, frames: slice) -> LogProbs:
        """With a last column for the gap around each word, which takes any frame."""
        rows = self._log_probs[frames]
        below = np.maximum(rows - rows.max(axis=1, keepdims=True), -_WORST)
        below[:, self._blank] = idle = below[:, self._idle].max(axis=1)
        return np.column_stack([below, np.maximum(idle, -UNEXPLAINED)])

    def _frame_costs(self, rows: LogProbs, words: Sequence[Units]) -> NDArray[np.float32] | None:
        """None if there are too few frames."""
        gap = rows.shape[1] - 1
        target = [gap, *(unit for word in words if word for unit in (*word, gap))]
        try:
            path = forced_align(rows, target, blank=self._blank).path
        except ValueError:
            return None
        return -rows[np.arange(len(rows)), path]
