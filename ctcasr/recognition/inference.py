"""A model's output for audio of any length, a segment at a time.

Chunks that were cut apart in speech are joined as log-probs and never as text, which would repeat
or lose the word at the cut. A segment ends only at a pause, so each can be decoded alone.

The log-probs stay the model's own. What is known apart from the model goes beside them, as
constraints on the search: a pause ends a word, and stationary sound has none.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcasr.audio import Waveform
from ctcasr.audio.vad import Loudness, is_stationary, loudness_of, runs
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.models import AcousticModel, LogProbs
from ctcasr.recognition.chunks import Chunk, cut_chunks, pauses_in, with_lead_ins

SECONDS_AT_ONCE = 240
_LONGEST_SEGMENT = 120  # seconds; over music there may be no pause to end one
_FREE = -1
_NEVER = -100.0


class Segment(NamedTuple):
    first: int  # the frame at which it starts, in its recording
    log_probs: LogProbs
    loudness: Loudness  # of the same frames
    constraints: NDArray[np.intp]  # the unit that a search must take at each, or _FREE

    @classmethod
    def unconstrained(cls, log_probs: LogProbs, loudness: Loudness) -> Segment:
        return cls(0, log_probs, loudness, np.full(len(log_probs), _FREE))

    def search_input(self) -> LogProbs:
        """The log-probs or, if there are constraints, a copy in which those units are certain."""
        [frames] = np.nonzero(self.constraints != _FREE)
        if not len(frames):
            return self.log_probs
        constrained = self.log_probs.copy()
        constrained[frames] = _NEVER
        constrained[frames, self.constraints[frames]] = 0
        return constrained

    def frames_of(self, unit: int) -> int:
        """How many frames are constrained to ``unit``."""
        return int((self.constraints == unit).sum())

    def until(self, frame: int) -> Segment:
        return self._part(self.first, slice(frame - self.first))

    def since(self, frame: int) -> Segment:
        return self._part(frame, slice(frame - self.first, None))

    def _part(self, first: int, rows: slice) -> Segment:
        return Segment(first, self.log_probs[rows], self.loudness[rows], self.constraints[rows])

    @property
    def end(self) -> int:
        return self.first + len(self.log_probs)


def chunks_of(model: AcousticModel, blocks: Iterable[Waveform]) -> Iterator[Chunk]:
    """One recording's."""
    rate, hop = model.sample_rate, hop_of(model)
    return with_lead_ins(cut_chunks(blocks, rate, hop), rate, hop)


def infer(
    model: AcousticModel, chunks: Iterator[Chunk], batch_seconds: int = SECONDS_AT_ONCE
) -> Iterator[Segment]:
    """Segments that follow one another with no frame missing.

    The chunks may be of several recordings in turn, which then share batches. Each recording's
    first segment starts at frame 0.
    """
    blank, longest = model.vocabulary.blank, _LONGEST_SEGMENT / model.frame_seconds
    going: Segment | None = None
    for chunk, output in _outputs(model, chunks, batch_seconds):
        if going is None:
            going = output.since(chunk.start)
        else:
            seam = _seam(going, output, chunk.start, blank)
            going = _concatenated([going.until(seam), output.since(seam)])
        if chunk.pauses:
            yield going.until(chunk.end)
            going = None
        elif chunk.end - going.first > longest:
            split = word_break(going.until(chunk.start), model.vocabulary)
            yield going.until(split)
            going = going.since(split)


def joined(segments: Iterable[Segment], vocabulary: Vocabulary) -> Segment:
    """All as one. A model marks no word's end at an utterance's end, so a constraint does."""
    segments = list(segments)
    whole = _concatenated(segments)
    if (boundary := vocabulary.boundary_unit) is not None:
        for segment in segments[1:]:
            row = segment.until(segment.first + 1).search_input()
            if row.size and row.argmax() == vocabulary.blank:
                whole.constraints[segment.first - whole.first] = boundary
    return whole


def hop_of(model: AcousticModel) -> int:
    """The samples in one output frame."""
    return round(model.frame_seconds * model.sample_rate)


def _outputs(
    model: AcousticModel, chunks: Iterator[Chunk], batch_seconds: int
) -> Iterator[tuple[Chunk, Segment]]:
    while batch := _take(chunks, batch_seconds * model.sample_rate):
        outputs = model.log_probs([chunk.model_input() for chunk in batch])
        for chunk, output in zip(batch, outputs, strict=True):
            log_probs = output[
                0 if chunk.lead_in is None else len(chunk.lead_in) // hop_of(model) :
            ]
            yield chunk, segment_of(model, chunk.waveform, log_probs, chunk.first, chunk.whole)


def segment_of(
    model: AcousticModel, waveform: Waveform, log_probs: LogProbs, first: int, whole: bool
) -> Segment:
    """The model's output for the waveform, with its constraints. A ``whole`` one was not cut."""
    hop, vocabulary = hop_of(model), model.vocabulary
    lead = round(hop / 2 - model.frame_offset * model.sample_rate)  # frame 0 starts this early
    loudness = loudness_of(np.pad(waveform, (max(lead, 0), 0), "edge"), hop)[: len(log_probs)]
    loudness = np.pad(loudness, (0, len(log_probs) - len(loudness)), "edge")
    best, constraints = log_probs.argmax(axis=1), np.full(len(log_probs), _FREE)
    # Features ignore the level, so to a model the faintest hiss is as loud as speech.
    if is_stationary(waveform, model.sample_rate):
        constraints[:] = vocabulary.blank
    elif not whole and vocabulary.boundary_unit is not None:
        pauses = pauses_in(loudness, 1 / model.frame_seconds)
        constraints[_unmarked(best, pauses, vocabulary)] = vocabulary.boundary_unit
    return Segment(first, log_probs, loudness, constraints)


def _unmarked(
    best: NDArray[np.intp], pauses: list[tuple[int, int]], vocabulary: Vocabulary
) -> list[int]:
    """The middle of each pause in which the best path ends no word.

    A model that learnt from single sentences may run two together.
    """
    marked, middles = np.flatnonzero(best != vocabulary.blank), []
    for start, end in pauses:
        middle = (start + end) // 2
        place = marked.searchsorted(middle)
        if 0 < place < len(marked) and marked[place] != middle:
            before, after = best[marked[place - 1 : place + 1]]
            if vocabulary.spellings[before] and not vocabulary.breaks[after]:
                middles.append(middle)
    return middles


def _take(chunks: Iterator[Chunk], samples: int) -> list[Chunk]:
    taken = []
    while samples > 0 and (chunk := next(chunks, None)):
        taken.append(chunk)
        samples -= len(chunk.waveform)
    return taken


def _seam(before: Segment, after: Segment, cut: int, blank: int) -> int:
    """A frame near the cut, about which both are surest that there is no unit to lose or repeat."""
    reach = min(cut - after.first, before.end - cut, after.end - cut) // 2
    if reach < 1:
        return min(cut, before.end)
    one, other = (x.since(cut - reach).until(cut + reach).search_input() for x in (before, after))
    both = one[:, blank] + other[:, blank]
    return cut - reach + 1 + int((both[:-1] + both[1:]).argmax())


def word_break(segment: Segment, vocabulary: Vocabulary) -> int:
    """A frame in the segment's second half: the middle of the longest stretch between words."""
    late = segment.since((segment.first + segment.end) // 2)
    spells = np.array(list(map(bool, vocabulary.spellings)))[late.search_input().argmax(axis=1)]
    start, end = max(runs(~spells), key=lambda span: span[1] - span[0], default=(0, 0))
    return late.first + (start + end) // 2


def _concatenated(segments: Sequence[Segment]) -> Segment:
    _, *columns = zip(*segments, strict=True)
    return Segment(segments[0].first, *map(np.concatenate, columns))
