"""Augmentation on waveforms: a room, and then noise."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctcasr.audio.augment.events import animal_calls, sound_events
from ctcasr.audio.augment.noise import add_noise, babble, looped, open_noise
from ctcasr.audio.augment.rooms import Rooms
from ctcasr.audio.io.listing import require_audio_files
from ctcasr.audio.io.reading import Waveform
from ctcasr.audio.settings import AugmentSettings

_NOISE, _REVERB = 0.55, 0.4  # the usual shares of utterances that get them
_BABBLE = 0.1  # the share of the noise that is babble
_CALLS = 0.3  # the share of the sound events that are made from a voice
_EVENT_SNR_DB = (-10.0, 30.0)  # of the sound events that have a steady noise behind them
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

    @cached_property
    def identity(self) -> str:
        """All that decides what is heard, apart from a random generator."""
        settings, shares = self._settings, (self._noise_share, self._reverb_share, self._events)
        roots = [settings.noise_root] * bool(shares[0]) + [settings.rooms_root] * bool(shares[1])
        paths = [Path(x) for root in roots if root for x in require_audio_files(root, "augment")]
        files = [(path, path.stat().st_mtime_ns) for path in paths]
        described = ascii((shares, [*settings.noise_snr_db], settings.noise_alone, files))
        return hashlib.sha256(described.encode()).hexdigest()

    def draw(self, rng: np.random.Generator) -> Scene:
        settings, room = self._settings, None
        if self._rooms and rng.random() < self._reverb_share:
            room = int(rng.integers(len(self._rooms)))
        if rng.random() >= self._noise_share:
            return Scene(room, None, 0, False)
        low, high = settings.noise_snr_db
        snr_db = rng.uniform(low, high)
        if rng.random() < settings.noise_alone:
            return Scene(room, snr_db, 0, True)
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
        heard = self._noise_for(scene, len(speech), rng, voice) if scene.noise_only else speech
        if self._rooms and scene.room is not None:
            heard = self._rooms.reverberate(heard, scene.room)
        if scene.snr_db is None or scene.noise_only:
            return heard
        return add_noise(heard, self._noise_for(scene, len(speech), rng, voice), scene.snr_db)

    def _noise_for(
        self,
        scene: Scene,
        samples: int,
        rng: np.random.Generator,
        voice: Callable[[], Waveform | None],
    ) -> Waveform:
        if scene.voices:
            voices = [each for _ in range(scene.voices) if (each := voice()) is not None]
            return babble(voices, samples, rng)
        # A model soon learns that steady noise has no words, so noise alone is seldom that.
        events = self._events**0.25 if scene.noise_only else self._events
        if rng.random() >= events:
            return self._noise.draw(samples, rng)
        if rng.random() < _CALLS and (other := voice()) is not None:
            sound = looped(animal_calls(other, rng), samples, rng)
        else:
            sound = sound_events(samples, self._rate, rng)
        if rng.random() < 0.5:
            return sound
        return add_noise(sound, self._noise.draw(samples, rng), rng.uniform(*_EVENT_SNR_DB))
