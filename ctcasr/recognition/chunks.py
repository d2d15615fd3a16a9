"""Cutting long audio into overlapping chunks that are like the utterances a model learnt from.

Cuts fall in pauses where there are any, and always on a frame's first sample. So a chunk's place is
a whole number of frames, and times never drift.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ctcasr.audio import Waveform
from ctcasr.audio.vad import Loudness, greatest_rise, loudness_of, runs, voice_activity

# All in seconds.
LONGEST_UNCUT = 40  # audio up to this long is not cut at all
_LONGEST = 20
_SHORTEST = 1.5
_BREAK = 0.6  # a pause this long ends a chunk
_PAUSE = 0.25  # failing one, the longest that is at least this long does
_SILENCE = 3.0  # a pause this long becomes a chunk of its own, apart from its margins
_FAINT_TURN = 1.6  # and so does one this long, if a sound in it may be a far fainter voice
_MARGIN = 0.5
_PAUSE_CONTEXT = 0.1  # how far a chunk reaches past a cut in a pause
_SPEECH_CONTEXT = 2.0  # and past one in speech
_LEAD_IN = 2.0  # of speech, before a chunk that is only a pause

_ACTIVE_SHARE = 0.25
_SPEECH_RISE = 25.0  # a room's own sound seldom rises so far in any band, and speech at 0 dB does
_LEAST_GAIN = 2.5  # of a lead-in's amplitude over a pause's: 8 dB


class Chunk(NamedTuple):
    waveform: Waveform
    first: int  # the frame at which the waveform starts
    start: int  # the frames that are this chunk's own, between its two cuts
    end: int
    pauses: bool  # its last cut is in a pause, or is the audio's end
    whole: bool = False  # the audio was not cut at all
    lead_in: Waveform | None = None  # whole frames, which the model takes in before the waveform

    def model_input(self) -> Waveform:
        lead_in = self.lead_in
        return self.waveform if lead_in is None else np.concatenate([lead_in, self.waveform])


def cut_chunks(blocks: Iterable[Waveform], sample_rate: int, hop: int) -> Iterator[Chunk]:
    """``hop`` is the number of samples in one of the model's output frames."""
    rate = sample_rate / hop
    window, reach = round(_LONGEST * rate), round(_SPEECH_CONTEXT * rate) + 1
    held = np.empty(0, np.float32)
    first = start = 0  # the frame at which ``held`` begins, and that of the last cut
    for block in chain(blocks, [None]):
        if block is not None:
            held = np.concatenate([held, block]) if len(held) else block
        whole = start == 0 and len(held) <= LONGEST_UNCUT * sample_rate
        while not whole:
            ahead = held[(start - first) * hop :]
            last = len(ahead) <= (window + reach) * hop
            if last and block is not None:
                break
            cut, pauses = _next_cut(ahead[: window * hop], sample_rate, hop, last)
            if not cut:
                break
            end, context = start + cut, round(_PAUSE_CONTEXT * rate) + 1 if pauses else reach
            yield Chunk(held[: (end + context - first) * hop], first, start, end, pauses)
            dropped = max(end - context - first, 0)
            held, first, start = held[dropped * hop :], first + dropped, end
    yield Chunk(held, first, start, first + -(-len(held) // hop), True, start == 0)


def with_lead_ins(chunks: Iterator[Chunk], sample_rate: int, hop: int) -> Iterator[Chunk]:
    """One recording's chunks, where each that is only a pause has some speech as its ``lead_in``.

    A model normalises its input's level, so a pause alone would be as loud as speech, and give
    words. After a lead-in it is what the model knows: the end of an utterance in some noise.
    """
    opening = list(islice(chunks, 2))  # as a recording may begin with a pause
    if opening[0].whole:
        yield from opening
        return
    frames = round(_LEAD_IN * sample_rate / hop)
    speech = max((_loudest(each.waveform, frames, hop) for each in opening), key=np.std)
    for chunk in chain(opening, chunks):
        level = chunk.waveform.std()
        if _LEAST_GAIN * level >= speech.std():
            speech = _loudest(chunk.waveform, frames, hop)
        elif (rise := greatest_rise(chunk.waveform, sample_rate)) < _SPEECH_RISE:
            # The likelier a faint voice is, the fainter the lead-in, which could hide it.
            scale = min(_LEAST_GAIN * _SPEECH_RISE / max(rise, 1) * level / speech.std(), 1)
            lead_in = speech * scale + np.resize(chunk.waveform, len(speech))
            yield chunk._replace(lead_in=lead_in)
            continue
        yield chunk


def _loudest(waveform: Waveform, frames: int, hop: int) -> Waveform:
    """The loudest stretch of so many frames. A shorter waveform repeats to fill them."""
    totals = np.convolve(loudness_of(waveform, hop), np.ones(frames), "valid")
    first = int(totals.argmax()) if len(waveform) > frames * hop else 0
    return np.resize(waveform[first * hop :], frames * hop)


def pauses_in(loudness: Loudness, rate: float) -> list[tuple[int, int]]:
    """Quiet stretches too long to lie inside a word, given the frames in a second."""
    return [
        (a, b) for a, b in runs(~voice_activity(loudness, _ACTIVE_SHARE)) if b - a >= _PAUSE * rate
    ]


def _next_cut(waveform: Waveform, sample_rate: int, hop: int, last: bool) -> tuple[int, bool]:
    """The frame to cut at, or 0 for none in the ``last`` window, and whether it is in a pause."""
    loudness, rate = loudness_of(waveform, hop), sample_rate / hop
    pauses = runs(~voice_activity(loudness, _ACTIVE_SHARE))
    margin = round(_MARGIN * rate)
    for start, end in pauses:
        seconds = (end - start) / rate
        inner = waveform[(start + margin) * hop : (end - margin) * hop]
        if seconds >= _SILENCE or (
            seconds >= _FAINT_TURN and greatest_rise(inner, sample_rate) >= _SPEECH_RISE
        ):
            if start:
                return start + margin, True
            return (0 if last and end == len(loudness) else end - margin), True
        is_break = seconds >= (_BREAK if start >= _SHORTEST * rate else _FAINT_TURN)
        if is_break and 0 < start < end < len(loudness):
            return (start + end) // 2, True
    if last:
        return 0, True
    late = [(start, end) for start, end in pauses if start >= len(loudness) // 3]
    start, end = max(late, key=lambda span: span[1] - span[0], default=(len(loudness),) * 2)
    return (start + end) // 2, end - start >= _PAUSE * rate
