"""One utterance's search through a grammar, and the rejection of speech that is outside it.

A grammar always has a best sentence, so it competes with a filler, ``[unk]``, which says whatever
the model likes best and pays a charge for it. A sentence wins if it falls short of the likeliest
path by less than the charges. Let a frame's likeliest unit have log-prob p, the best of the blank
and the pauses have q, and the threshold be t. If p is above q, the charge is the lesser of:

    p - (1 - t) q                   A sentence must explain the share t of the evidence of speech,
                                    -q. This rejects noise, and what a weak model hears otherwise.
    (1.5 - 6 p) (1 - t) / t         A sentence may overrule the model only as far as that is unsure.
                                    This rejects a long sentence that differs in one word.

The constants were chosen on dev data, with word pieces and letters, and strong and weak models.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcasr.decoding.frames import first_fault
from ctcasr.decoding.grammar._viterbi import FRAME, NO_WORD, Viterbi
from ctcasr.decoding.grammar.automaton import UNKNOWN
from ctcasr.decoding.grammar.graph import Graph
from ctcasr.decoding.hypothesis import Hypothesis

DEFAULT_THRESHOLD = 0.7
_LEEWAY, _LEEWAY_PER_NAT = 1.5, 6.0
_MAX_TOKENS = 1_000_000  # arcs times alternatives
_REACHES = 16, 32, 64, 128, math.inf  # nats below the best, where alternatives are sought in turn

_Path = tuple[float, float, list[tuple[int, int, int]]]


class GrammarSearch:
    """It has the methods of the prefix search. The frames are kept, for finding alternatives."""

    def __init__(self, graph: Graph, threshold: float) -> None:
        self._graph, self._threshold = graph, threshold
        self._viterbi = Viterbi(graph, 1)
        self._chunks: list[tuple[NDArray[np.float64], NDArray[Any]]] = []
        self._likeliest: list[int] = []
        self._last_spoken = -1  # frame

    @property
    def frames(self) -> int:
        return len(self._likeliest)

    def feed(self, log_probs: NDArray[np.floating[Any]], check_first: bool = True) -> int:
        """Returns the index of the first frame that is not log-probs, and takes none, or -1."""
        if (faulty := first_fault(log_probs)) < 0 and len(log_probs):
            scores = log_probs.astype(np.float64)
            frames = self._described(scores)
            self._chunks.append((scores, frames))
            self._likeliest += frames["likeliest"].tolist()
            self._viterbi.feed(scores, frames)
        return faulty

    def hypotheses(self, count: int, is_partial: bool = False) -> list[Hypothesis]:
        """The best ``count``. A partial one has the words so far of a sentence that may go on."""
        paths = self._viterbi.leader() if is_partial else self._viterbi.sentences()
        if count > 1 and paths and self._chunks:
            paths = self._alternatives(count, paths[0][0])
        return [self._hypothesis(*each) for each in paths or [(-math.inf, 0.0, [])]]

    def _described(self, log_probs: NDArray[np.float64]) -> NDArray[Any]:
        graph, frames = self._graph, np.zeros(len(log_probs), FRAME)
        frames["likeliest"] = likeliest = log_probs.argmax(axis=1)
        frames["charge"], frames["floor"] = self._charges(log_probs), -np.inf
        fillers = graph.fillers[likeliest]
        frames["filler"] = fillers if self._threshold else 0
        if graph.pause is not None:
            times = np.arange(len(frames)) + self.frames
            spoken = np.maximum.accumulate(np.where(fillers, times, self._last_spoken))
            frames["restarts"] = (times - spoken == graph.pause) & (spoken >= 0)
            self._last_spoken = spoken[-1]
        return frames

    def _charges(self, log_probs: NDArray[np.float64]) -> NDArray[np.float64]:
        if not (threshold := self._threshold):
            return np.zeros(len(log_probs))
        quiet_units = [self._graph.vocabulary.blank, *np.flatnonzero(self._graph.is_pause)]
        top, quiet = log_probs.max(axis=1), log_probs[:, quiet_units].max(axis=1).clip(min=-1e6)
        by_evidence = top - (1 - threshold) * quiet
        by_doubt = (_LEEWAY - _LEEWAY_PER_NAT * top) * (1 - threshold) / threshold
        return np.where(top > quiet, np.minimum(by_evidence, by_doubt), 0)

    def _alternatives(self, count: int, best: float) -> list[_Path]:
        """A path is dropped only if the likeliest units could not bring it back within reach."""
        log_probs, frames = map(np.concatenate, zip(*self._chunks, strict=True))
        tops = log_probs.max(axis=1) - frames["charge"].clip(max=0)
        still_to_come = tops.sum() - tops.cumsum()
        # Two sentences become one when [unk] follows, if they differ only by [unk] at the end.
        kept = min(2 * count - 1, max(_MAX_TOKENS // len(self._graph.arcs), 1))
        for reach in _REACHES:
            frames["floor"] = best - reach - still_to_come
            (viterbi := Viterbi(self._graph, kept)).feed(log_probs, frames)
            paths = [each for each in viterbi.sentences() if each[0] >= best - reach]
            if len(paths) >= min(count, kept):
                break
        return paths[:count]

    def _hypothesis(
        self, score: float, weight: float, steps: Sequence[tuple[int, int, int]]
    ) -> Hypothesis:
        graph, blank = self._graph, self._graph.vocabulary.blank
        units: list[int] = []
        words: list[str] = []
        spans: list[tuple[int, int]] = []
        first = None  # of the units of the word under way
        for arc, start, end in steps:
            _, _, unit, word = graph.arcs[arc].tolist()
            if first is None and (word != NO_WORD or not graph.is_pause[unit]):
                first = len(units)
            said = [unit] if unit >= 0 else self._likeliest[start:end]
            units += [each for each, _ in groupby(said) if each != blank]
            if word != NO_WORD and first is not None:
                if graph.words[word] == UNKNOWN and words[-1:] == [UNKNOWN]:
                    first = spans.pop()[0]
                else:
                    words.append(graph.words[word])
                spans.append((first, len(units)))
                first = None
        return Hypothesis(" ".join(words), units, words, spans, score, score - weight, weight)
