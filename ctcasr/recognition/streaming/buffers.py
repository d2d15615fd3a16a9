"""The audio and the log-probs of a stream's utterance under way, for the two kinds of model.

A buffer says how many samples it wants next, and is given just those. So nothing that follows
depends on the sizes of the blocks in which the audio came.
"""

from __future__ import annotations

import numpy as np

from ctcasr.audio import Waveform
from ctcasr.audio.vad import is_stationary
from ctcasr.models import AcousticModel, LogProbs
from ctcasr.models.streaming import ChunkedModel, StreamState
from ctcasr.recognition.inference import hop_of
from ctcasr.recognition.streaming.endpoints import Endpointing

_TICK = 0.1  # seconds
_RECOMPUTE_AFTER = 1.0, 0.25  # more seconds, and a share more, which bounds the work
_CONTEXT = 2.0  # seconds before an utterance that go in with it, as a pause may cut a sentence


class UtteranceBuffer:
    """For any model: its log-probs are computed afresh at each pause, and now and then."""

    revises = True  # the log-probs that it gave before

    def __init__(self, model: AcousticModel, endpointing: Endpointing) -> None:
        self._model, self._endpointing, self._hop = model, endpointing, hop_of(model)
        self.first = 0  # the frame of the stream at which these two begin
        self.audio: Waveform = np.empty(0, np.float32)
        self.log_probs: LogProbs = np.empty((0, len(model.vocabulary)), np.float32)
        self._pending, self._was_quiet, self._before = 0, True, self.audio

    @property
    def wanted(self) -> int:
        return round(_TICK * self._model.sample_rate)

    def extend(self, samples: Waveform) -> bool:
        """Whether there are new log-probs."""
        self.audio = np.concatenate([self.audio, samples])
        self._pending += len(samples)
        rate, (seconds, share) = self._model.sample_rate, _RECOMPUTE_AFTER
        was_quiet = self._was_quiet
        self._was_quiet = self._endpointing.ends_quietly(self.audio, rate)
        is_due = self._pending >= max(seconds * rate, share * len(self.audio))
        is_full = len(self.audio) >= self._endpointing.max_seconds * rate
        if not (is_due or is_full or (self._was_quiet and not was_quiet)):
            return False
        # A short stationary sound may be a vowel, and will go in again with what follows it.
        if is_stationary(self.audio, rate, shortest=0):
            shape = len(self.audio) // self._hop, len(self._model.vocabulary)
            self.log_probs, self._pending = np.full(shape, -np.inf, np.float32), 0
            self.log_probs[:, self._model.vocabulary.blank] = 0
        else:
            self._recompute()
        return True

    def finish(self, samples: Waveform) -> None:
        self.audio = np.concatenate([self.audio, samples])
        if len(self.audio):
            self._recompute()

    def drop(self, frames: int) -> None:
        self.first += frames
        kept = round(_CONTEXT / self._model.frame_seconds) * self._hop
        self._before = np.concatenate([self._before, self.audio[: frames * self._hop]])[-kept:]
        self.audio, self.log_probs = self.audio[frames * self._hop :], self.log_probs[frames:]

    def _recompute(self) -> None:
        [log_probs] = self._model.log_probs([np.concatenate([self._before, self.audio])])
        self.log_probs, self._pending = log_probs[len(self._before) // self._hop :], 0


class ChunkBuffer(UtteranceBuffer):
    """For a model that streams, which encodes each chunk once."""

    revises = False

    def __init__(
        self, model: AcousticModel, endpointing: Endpointing, chunked: ChunkedModel
    ) -> None:
        super().__init__(model, endpointing)
        self._stream = StreamState(chunked)

    @property
    def wanted(self) -> int:
        return self._stream.wanted

    def extend(self, samples: Waveform) -> bool:
        self.audio = np.concatenate([self.audio, samples])
        self.log_probs = np.concatenate([self.log_probs, *self._stream.feed(samples)])
        return True

    def finish(self, samples: Waveform) -> None:
        self.extend(samples)
        self.log_probs = np.concatenate([self.log_probs, *self._stream.finish()])
