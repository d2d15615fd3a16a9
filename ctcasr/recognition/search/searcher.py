"""From a posteriorgram and keywords to hits with times and scores."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcasr.decoding.lexicon import Lexicon
from ctcasr.errors import require
from ctcasr.recognition.confidence import Values
from ctcasr.recognition.decoders import Decoder
from ctcasr.recognition.search import scores
from ctcasr.recognition.search._spotting import Frames, Spotter
from ctcasr.recognition.search.graph import roles_of
from ctcasr.recognition.search.keywords import Alphabet, checked_keywords, compile_keywords
from ctcasr.recognition.search.posteriorgram import Posteriorgram

THRESHOLD = 0.5
_CONTEXT = 5  # words on each side


@dataclass(frozen=True, slots=True)
class Hit:
    keyword: str  # as it was given
    start: float  # seconds
    end: float
    score: float  # the chance that it was said there
    before: str  # the greedy transcript's words before it, at it and after it
    text: str
    after: str


class Spotted(NamedTuple):
    """The places in a recording where keywords may be, before they are scored."""

    transcript: Posteriorgram  # without its frames
    places: NDArray[np.int64]  # rows of (keyword, first frame, last frame plus 1)
    clues: scores.Clues


def check_threshold(threshold: float) -> None:
    require(isinstance(threshold, Real) and 0 <= threshold <= 1, "threshold", "from 0 to 1")


class Searcher:
    """Keywords that are ready to be looked for in any number of recordings."""

    def __init__(
        self, keywords: Iterable[str], alphabet: Alphabet, lexicon: Lexicon | None = None
    ) -> None:
        self.keywords, graph = compile_keywords(checked_keywords(keywords), alphabet, lexicon)
        self._spotter = Spotter(graph, scores.least_posteriors(graph.depths))
        self._roles, self._join = roles_of(alphabet.vocabulary), Decoder(alphabet.vocabulary).text
        self._traits = np.array([each[1:] for each in self.keywords], np.float64)

    def spot(self, outputs: Posteriorgram) -> Spotted:
        offsets = np.zeros(len(outputs.counts) + 1, np.int64)
        np.cumsum(outputs.counts, dtype=np.int64, out=offsets[1:])
        units = outputs.units.astype(np.uint32)
        frames = Frames(offsets, units, outputs.deficits, self._roles, scores.WEIGHTS, scores.FLOOR)
        places, posteriors = self._spotter.spot(frames)
        clues = scores.clues_of(outputs, frames.entropy, places[:, 1:], posteriors)
        return Spotted(outputs.without_frames(), places, clues)

    def evidence(self, recordings: Sequence[Spotted]) -> dict[str, Values]:
        """For the places of one recording after another. Each depends on all the recordings."""
        keywords = np.concatenate([each.places[:, 0] for each in recordings])
        clues = scores.Clues(*map(np.concatenate, zip(*(x.clues for x in recordings), strict=True)))
        seconds = sum(each.transcript.duration for each in recordings)
        return scores.evidence(clues, scores.Traits(*self._traits[keywords].T), keywords, seconds)

    def hits(self, recordings: Sequence[Spotted], threshold: float) -> list[list[Hit]]:
        """Each recording's, in order of time."""
        chances = scores.chances(self.evidence(recordings)).round(4)
        parts = np.split(
            chances, np.cumsum([len(each.places) for each in recordings[:-1]], dtype=int)
        )
        return [
            self._hits(each.transcript, each.places[own >= threshold], own[own >= threshold])
            for each, own in zip(recordings, parts, strict=True)
        ]

    def _hits(
        self, transcript: Posteriorgram, places: NDArray[np.int64], chances: Values
    ) -> list[Hit]:
        if not len(places):
            return []
        words, join = transcript.words, self._join
        columns = places[:, 0], self._times(transcript, places), chances
        hits = [
            Hit(
                self.keywords[keyword].text,
                start,
                end,
                chance,
                join(words[max(first - _CONTEXT, 0) : first]),
                join(words[first:last]),
                join(words[last : last + _CONTEXT]),
            )
            for keyword, (start, end), chance, (first, last) in zip(
                *(x.tolist() for x in (*columns, transcript.words_in(places[:, 1:]))), strict=True
            )
            if end > start
        ]
        return sorted(hits, key=lambda hit: (hit.start, hit.end))

    def _times(self, transcript: Posteriorgram, places: NDArray[np.int64]) -> Values:
        """Each one's start and end. A stem's take in the rest of the word that it is in."""
        starts, ends = places[:, 1], places[:, 2]
        traits = scores.Traits(*self._traits[places[:, 0]].T)
        starts = np.where(traits.open_start, transcript.word_around(starts)[0], starts)
        ends = np.where(traits.open_end, transcript.word_around(ends - 1)[1], ends)
        times = transcript.seconds_at(starts, ends=False), transcript.seconds_at(ends, ends=True)
        return np.stack(times, axis=1).round(3)
