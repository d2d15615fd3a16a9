"""A word's times, from the frames that the best path gives its units."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ctcasr.audio.vad import Loudness, runs, voice_activity
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.lattice import forced_align, log_softmax
from ctcasr.models import AcousticModel, LogProbs
from ctcasr.recognition.confidence import confidences
from ctcasr.recognition.decoders import Decoder, Labelling
from ctcasr.recognition.inference import Segment
from ctcasr.recognition.transcript import Phone, Word

Frames = tuple[float, float]  # a half-open span

_REACH = 0.4  # seconds: how far a word may grow from its units, each way
_AROUND = 3.0  # seconds on each side, over which the background's loudness is judged
_ACTIVE_SHARE = 0.25
_CLOSURE = 0.1  # seconds: a silence no longer than this may be a stop's, and is no pause
_SHORTEST_TAIL = 0.04  # seconds after a word's last unit
_INTO_GAP = 0.37
_SPREAD, _SPREAD_OF_GAP = 0.02, 0.1  # a standard deviation in seconds, and the share added to it
_EVIDENCE = 0.25  # nats for a nat of loudness


class Timing(Protocol):
    """What aligning needs to know of an ``AcousticModel``."""

    vocabulary: Vocabulary
    frame_seconds: float
    frame_offset: float

    @property
    def label_priors(self) -> LogProbs | None: ...


def timed_words(
    model: AcousticModel, segment: Segment, labelling: Labelling, decoder: Decoder
) -> list[Word]:
    if not labelling.words:
        return []
    log_probs = segment.search_input()
    spans = word_frames(decoder, log_probs, labelling)
    sure = confidences(decoder, log_probs, labelling, spans).tolist()
    return placed(model, segment, labelling.words, spans, sure)


def with_priors(model: Timing, log_probs: LogProbs) -> LogProbs:
    """The model's output as its training scored it, normalised again."""
    return log_probs if model.label_priors is None else log_softmax(log_probs - model.label_priors)


def word_frames(
    decoder: Decoder, log_probs: LogProbs, labelling: Labelling
) -> list[tuple[int, int]]:
    """The half-open span of frames from each word's first unit to its last."""
    if decoder.beam is None:
        path = log_probs.argmax(axis=1)  # the best of all paths is its own labelling's best
    else:
        path = forced_align(log_probs, labelling.units, blank=decoder.blank).path
    edges = np.flatnonzero(np.diff(path, prepend=-1, append=-1))
    labels = path[edges[:-1]] != decoder.blank
    starts, ends = edges[:-1][labels].tolist(), edges[1:][labels].tolist()
    return [(starts[first], ends[last - 1]) for first, last in labelling.spans]


def placed(
    model: Timing,
    segment: Segment,
    words: Sequence[str],
    spans: Sequence[Frames],
    confidences: Sequence[float],
) -> list[Word]:
    """Words whose units lie in ``spans`` of the segment, each grown over the sound beside it."""
    frames = _grown(spans, segment.loudness, 1 / model.frame_seconds) + segment.first
    times = seconds_at(model, frames).tolist()
    return [
        Word(word, start, end, float(f"{confidence:.4g}"))
        for word, (start, end), confidence in zip(words, times, confidences, strict=True)
    ]


def within(words: Sequence[Word], duration: float) -> list[Word]:
    """The last frame may reach past the audio's end, and no word does."""
    last = int(duration * 1000) / 1000

    def cut(word: Word) -> Word:
        phones = (Phone(x.phone, min(x.start, last), min(x.end, last)) for x in word.phones)
        return replace(word, start=min(word.start, last), end=last, phones=tuple(phones))

    return [each if each.end <= last else cut(each) for each in words]


def seconds_at(model: Timing, frames: NDArray[np.float64]) -> NDArray[np.float64]:
    """When each frame begins."""
    return ((frames - 0.5) * model.frame_seconds + model.frame_offset).clip(min=0).round(3)


def frames_at(model: Timing, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """The reverse of ``seconds_at``."""
    return (seconds - model.frame_offset) / model.frame_seconds + 0.5


def _grown(spans: Sequence[Frames], loudness: Loudness, rate: float) -> NDArray[np.float64]:
    """CTC marks a unit with a frame or two, so a word's sound begins earlier and ends later."""
    reach, around = round(_REACH * rate), round(_AROUND * rate)
    grown = np.array(spans, np.float64).reshape(-1, 2)
    ends = [0, *(int(np.ceil(end)) for _, end in spans)]
    starts = [*(int(start) for start, _ in spans), len(loudness)]
    for gap, (left, right) in enumerate(zip(ends, starts, strict=True)):
        after = before = 0
        if left < right:
            origin = max(left - around, 0)
            activity = voice_activity(loudness[origin : right + around], _ACTIVE_SHARE)
            sounds = activity[left - origin : right - origin]
            after = _sounding(sounds[:reach], _CLOSURE * rate) * (gap > 0)
            before = _sounding(sounds[::-1][:reach], 0) * (gap < len(spans))
        if 0 < gap < len(spans) and right - left - after - before <= _CLOSURE * rate:
            grown[gap - 1, 1] = grown[gap, 0] = _boundary(
                spans[gap - 1], spans[gap], loudness, rate
            )
        elif left < right:
            if gap > 0:
                grown[gap - 1, 1] = min(left + max(after, _SHORTEST_TAIL * rate), right - before)
            if gap < len(spans):
                grown[gap, 0] = right - before
    return grown


def _sounding(sounds: NDArray[np.bool_], bridged: float) -> int:
    """The frames up to the first silence that is longer than ``bridged``."""
    end = 0
    for first, last in runs(sounds):
        if first - end > bridged:
            break
        end = last
    return end


def _boundary(word: Frames, following: Frames, loudness: Loudness, rate: float) -> float:
    """Between words that touch: the mean of the frames' edges, weighted by how likely each is.

    It is likeliest early in the gap between their units, as a unit is marked after its sound has
    begun, and where the sound is quiet or fading.
    """
    gap = following[0] - word[1]
    centre, spread = word[1] + _INTO_GAP * gap, _SPREAD * rate + _SPREAD_OF_GAP * gap
    first, end = max(int(sum(word) / 2) + 1, 1), min(math.ceil(sum(following) / 2), len(loudness))
    if first >= end or word[0] == word[1] or following[0] == following[1]:
        return centre
    edges, before, after = np.arange(first, end), loudness[first - 1 : end - 1], loudness[first:end]
    evidence = (before - after).clip(min=0) - (before + after) / 2
    scores = _EVIDENCE * evidence - ((edges - centre) / spread) ** 2 / 2
    return float(np.average(edges, weights=np.exp(scores - scores.max())))
