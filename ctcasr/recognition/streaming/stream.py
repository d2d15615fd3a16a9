"""Speech to text as it arrives, an utterance at a time."""

from __future__ import annotations

from typing import Any

import numpy as np

from ctcasr.audio import Waveform
from ctcasr.audio.io.reading import LiveAudio
from ctcasr.audio.vad import is_stationary
from ctcasr.errors import InputError
from ctcasr.models import AcousticModel
from ctcasr.recognition.alternatives import NBest, checked_nbest
from ctcasr.recognition.decoders import Decoder
from ctcasr.recognition.inference import Segment, hop_of, segment_of, word_break
from ctcasr.recognition.streaming.buffers import ChunkBuffer, UtteranceBuffer
from ctcasr.recognition.streaming.endpoints import Endpointing
from ctcasr.recognition.transcript import Transcript

_LEAD_IN = 2.0  # seconds of blanks that are kept, as the next utterance may have begun in them


class Stream:
    """Get one from ``Recognizer.stream``. How its audio is cut into blocks changes nothing."""

    _search: Any  # the beam search that gives the partial text
    _searched: int  # the frames that the partial text is of

    def __init__(
        self,
        model: AcousticModel,
        decoder: Decoder,
        rate: int,
        endpointing: Endpointing,
        nbest: int | None = None,
    ) -> None:
        self._nbest = checked_nbest(nbest)
        self._model, self._decoder, self._endpointing = model, decoder, endpointing
        self._input = LiveAudio(rate, model.sample_rate)
        if chunked := model.chunked:
            self._buffer: UtteranceBuffer = ChunkBuffer(model, endpointing, chunked)
        else:
            self._buffer = UtteranceBuffer(model, endpointing)
        self._spells = np.array(list(map(bool, model.vocabulary.spellings)))
        self._waiting: list[Waveform] = []
        self._samples_waiting, self._is_finished = 0, False
        self._forget_partial()

    def feed(self, samples: Any) -> list[Transcript]:
        """Take the next samples, and return the utterances that they end.

        ``samples`` is an array or tensor of floats or signed integers, ``(samples,)`` or
        ``(samples, channels)``. A block that is refused leaves the stream as it was.
        """
        if self._is_finished:
            raise InputError("This stream is finished. Begin another with recognizer.stream().")
        return self._take(self._input.convert(samples))

    @property
    def partial(self) -> str:
        """The text so far of the utterance under way, which may yet change."""
        log_probs = self._buffer.log_probs
        if self._searched < len(log_probs) and self._spoken().any():
            if self._decoder.beam is None:
                words = self._decoder.decode([log_probs])[0].words
            else:
                self._search = self._search or self._decoder.beam.stream()
                words = self._search.feed(log_probs[self._searched :]).words
            self._partial, self._searched = self._decoder.text(words), len(log_probs)
        return self._partial

    def finish(self) -> list[Transcript]:
        """End the stream, and return the utterances that remain."""
        if self._is_finished:
            return []
        ended = self._take(self._input.convert(np.empty(0), last=True))
        self._is_finished = True
        self._buffer.finish(np.concatenate(self._waiting))
        return ended + self._utterances() + self._close(len(self._buffer.log_probs))

    def _take(self, samples: Waveform) -> list[Transcript]:
        buffer, ended = self._buffer, []
        self._waiting.append(samples)
        self._samples_waiting += len(samples)
        if self._samples_waiting >= buffer.wanted:
            held = np.concatenate(self._waiting)
            while len(held) >= (wanted := buffer.wanted):
                if buffer.extend(held[:wanted]):
                    if buffer.revises:
                        self._forget_partial()
                    ended += self._utterances()
                held = held[wanted:]
            self._waiting, self._samples_waiting = [held.copy()], len(held)
        return ended

    def _utterances(self) -> list[Transcript]:
        """Those that have ended."""
        buffer, rate, ended = self._buffer, 1 / self._model.frame_seconds, []
        longest = self._endpointing.max_seconds * (sample_rate := self._model.sample_rate)
        while (spoken := self._spoken()).any():
            if frames := self._endpointing.end(spoken, rate, buffer.audio, sample_rate):
                ended += self._close(frames)
            elif len(buffer.audio) >= longest and not self._is_finished:
                cut = word_break(self._segment(), self._model.vocabulary)
                ended += self._close(max(cut - buffer.first, 1))
            else:
                return ended
        buffer.drop(max(len(spoken) - round(_LEAD_IN * rate), 0))
        return ended

    def _close(self, frames: int) -> list[Transcript]:
        """Make so many frames an utterance, if they have any words."""
        model, buffer = self._model, self._buffer
        best = NBest(model, self._decoder, self._nbest)
        samples = buffer.first * hop_of(model) + min(frames * hop_of(model), len(buffer.audio))
        if frames and len(buffer.audio) and not self._is_noise():
            best.add(self._segment().until(buffer.first + frames))
        buffer.drop(frames)
        self._forget_partial()
        utterance = best.transcript(samples / model.sample_rate)
        return [utterance] if utterance.words else []

    def _is_noise(self) -> bool:
        """However short it is, as a held vowel would have the pause that ended it."""
        return is_stationary(self._buffer.audio, self._model.sample_rate, shortest=0)

    def _segment(self) -> Segment:
        buffer = self._buffer
        return segment_of(self._model, buffer.audio, buffer.log_probs, buffer.first, whole=False)

    def _spoken(self) -> np.ndarray:
        """The frames whose likeliest unit is part of a word."""
        return self._spells[self._buffer.log_probs.argmax(axis=1)]

    def _forget_partial(self) -> None:
        self._partial, self._searched = "", 0
        self._search = None
