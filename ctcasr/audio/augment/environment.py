"""Augmentation on waveforms: a room, and then noise."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ctcasr.audio.augment.events import sound_events
from ctcasr.audio.augment.noise import add_noise, babble, open_noise
from ctcasr.audio.augment.rooms import Rooms
from ctcasr.audio.io.reading import Waveform
from ctcasr.audio.settings import AugmentSettings

_NOISE, _REVERB = 0.5, 0.3  # the usual shares of utterances that get them
_BABBLE = 0.1  # the share of the noise that is babble
_VOICES = (3, 6)  # in babble: so many that none can be followed


class Scene(NamedTuple):
    """The room and the noise that one utterance gets."""

    room: int | None
    snr_db: float | None
    voices: int  # of babble; with none, the noise is recorded or generated
    noise_only: bool  # a noise-only example: the speech is left out, and the target is empty

    @property
    def is_clean(self) -> bool:
        return self.room is None and self.snr_db is None


class Environment:
    """Unless ``by_default``, it takes a share or a folder in the settings to switch either on."""

    def __init__(
        self, settings: AugmentSettings, sample_rate: int, by_default: bool = True
    ) -> None:
        self._settings, self._rate = settings, sample_rate
        noise = _NOISE if by_default or settings.noise_root else 0
        reverb = _REVERB if by_default or settings.rooms_root else 0
        self._noise_share = noise if settings.noise is None else settings.noise
        self._reverb_share = reverb if settings.reverb is None else settings.reverb
        noise_root = settings.noise_root if self._noise_share else None
        self._noise = open_noise(noise_root, sample_rate, "augment.noise_root")
        self._events = 0.0 if noise_root else settings.noise_events
        self._rooms = None
        if self._reverb_share:
            self._rooms = Rooms(settings.rooms_root, sample_rate, "augment.rooms_root")

    def draw(self, rng: np.random.Generator) -> Scene:
        settings, room = self._settings, None
        if self._rooms and rng.random() < self._reverb_share:
            room = int(rng.integers(len(self._rooms)))
        if rng.random() >= self._noise_share:
            return Scene(room, None, 0, False)
        low, high = settings.noise_snr_db
        snr_db = rng.uniform(low, high)
        if rng.random() < settings.noise_alone:
            return Scene(None, snr_db, 0, True)
        is_babble = rng.random() < _BABBLE
        voices = int(rng.integers(*_VOICES, endpoint=True))
        return Scene(room, snr_db, voices if is_babble else 0, False)

    def apply(
        self,
        scene: Scene,
        speech: Waveform,
        rng: np.random.Generator,
        voice: Callable[[], Waveform | None],
    ) -> Waveform:
        """``voice`` gives some other utterance, for babble."""
        if self._rooms and scene.room is not None:
            speech = self._rooms.reverberate(speech, scene.room)
        if scene.snr_db is None:
            return speech
        if scene.voices:
            voices = [each for _ in range(scene.voices) if (each := voice()) is not None]
            noise = babble(voices, len(speech), rng)
        elif self._events and rng.random() < self._events:
            noise = sound_events(len(speech), self._rate, rng)
        else:
            noise = self._noise.draw(len(speech), rng)
        return noise if scene.noise_only else add_noise(speech, noise, scene.snr_db)
