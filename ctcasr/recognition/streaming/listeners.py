"""The audio and the log-probs of a stream's utterance under way, for the two kinds of model.

A listener says how many samples it wants next, and is given just those. So nothing that follows
depends on the sizes of the blocks in which the audio came.
"""

from __future__ import annotations

import numpy as np

from ctcasr.audio import Waveform
from ctcasr.audio.vad import is_stationary
from ctcasr.models import AcousticModel, LogProbs
from ctcasr.models.steps import Stepper, Steps
from ctcasr.recognition.inference import hop_of
from ctcasr.recognition.streaming.endpoints import Endpointing

_TICK = 0.1  # seconds
_REHEARING = 1.0, 0.25  # after this many more seconds and this share more, which bounds the work
_CONTEXT = 2.0  # seconds before an utterance that are heard with it, as a pause may cut a sentence


class Listener:
    """For any model: the utterance is heard afresh at each pause, and now and then between."""

    revises = True  # the log-probs that it gave before

    def __init__(self, model: AcousticModel, endpointing: Endpointing) -> None:
        self._model, self._endpointing, self._hop = model, endpointing, hop_of(model)
        self.first = 0  # the frame of the stream at which these two begin
        self.audio: Waveform = np.empty(0, np.float32)
        self.log_probs: LogProbs = np.empty((0, len(model.vocabulary)), np.float32)
        self._unheard, self._was_quiet, self._before = 0, True, self.audio

    @property
    def wanted(self) -> int:
        return round(_TICK * self._model.sample_rate)

    def hear(self, samples: Waveform) -> bool:
        """Whether there are new log-probs."""
        self.audio = np.concatenate([self.audio, samples])
        self._unheard += len(samples)
        rate, (seconds, share) = self._model.sample_rate, _REHEARING
        was_quiet = self._was_quiet
        self._was_quiet = self._endpointing.ends_quietly(self.audio, rate)
        is_due = self._unheard >= max(seconds * rate, share * len(self.audio))
        is_full = len(self.audio) >= self._endpointing.max_seconds * rate
        if not (is_due or is_full or (self._was_quiet and not was_quiet)):
            return False
        # A short stationary sound may be a vowel, and will be heard again with what follows it.
        if is_stationary(self.audio, rate, shortest=0):
            shape = len(self.audio) // self._hop, len(self._model.vocabulary)
            self.log_probs, self._unheard = np.full(shape, -np.inf, np.float32), 0
            self.log_probs[:, self._model.vocabulary.blank] = 0
        else:
            self._hear_all()
        return True

    def finish(self, samples: Waveform) -> None:
        self.audio = np.concatenate([self.audio, samples])
        if len(self.audio):
            self._hear_all()

    def drop(self, frames: int) -> None:
        self.first += frames
        kept = round(_CONTEXT / self._model.frame_seconds) * self._hop
        self._before = np.concatenate([self._before, self.audio[: frames * self._hop]])[-kept:]
        self.audio, self.log_probs = self.audio[frames * self._hop :], self.log_probs[frames:]

    def _hear_all(self) -> None:
        [log_probs] = self._model.log_probs([np.concatenate([self._before, self.audio])])
        self.log_probs, self._unheard = log_probs[len(self._before) // self._hop :], 0


class ChunkListener(Listener):
    """For a model that streams, which hears each chunk once."""

    revises = False

    def __init__(self, model: AcousticModel, endpointing: Endpointing, steps: Steps) -> None:
        super().__init__(model, endpointing)
        self._stepper = Stepper(steps)

    @property
    def wanted(self) -> int:
        return self._stepper.wanted

    def hear(self, samples: Waveform) -> bool:
        self.audio = np.concatenate([self.audio, samples])
        self.log_probs = np.concatenate([self.log_probs, *self._stepper.feed(samples)])
        return True

    def finish(self, samples: Waveform) -> None:
        self.hear(samples)
        self.log_probs = np.concatenate([self.log_probs, *self._stepper.finish()])
