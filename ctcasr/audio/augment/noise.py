"""Additive noise: recorded or generated, and mixed in at a signal-to-noise ratio (SNR)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np

from ctcasr.audio.io.listing import require_audio_files
from ctcasr.audio.io.reading import Waveform, audio_seconds, read_audio
from ctcasr.errors import InputError

_CLIP_SECONDS = 10.0  # a longer recording is read in clips, and so is drawn more often
_CLIPS_HELD = 400  # at most 260 MB at 16 kHz
_FAINT = 0.01  # of a clip's power. Some clips are mostly silence, which no gain makes noise of
_GENERATED_SECONDS, _GENERATED_CLIPS = 4, 200


class Noise(Protocol):
    def draw(self, samples: int, rng: np.random.Generator) -> Waveform:
        """So many samples, at any level."""


def open_noise(root: str | None, sample_rate: int, key: str) -> Noise:
    """The recordings under ``root``, which the setting ``key`` gave, or else generated noise."""
    return RecordedNoise(root, sample_rate, key) if root else GeneratedNoise(sample_rate)


class RecordedNoise:
    """Only the headers are read at first, so a folder may hold any amount."""

    def __init__(self, root: str, sample_rate: int, key: str) -> None:
        self._rate, self._name = sample_rate, f"{key}={root}"
        self._clips: list[tuple[str, float, float]] = []
        for path in require_audio_files(root, key):
            count = math.ceil((seconds := audio_seconds(path)) / _CLIP_SECONDS)
            step = seconds / count
            self._clips += [(path, place * step, (place + 1) * step) for place in range(count)]

    def draw(self, samples: int, rng: np.random.Generator) -> Waveform:
        first = int(rng.integers(count := len(self._clips)))
        for place in range(first, first + count):
            if (clip := _read_clip(*self._clips[place % count], self._rate)).any():
                return looped(clip, samples, rng)
        raise InputError(f"{self._name} holds only digital silence. Give recordings of noise.")

    def clips(self, most: int) -> Iterator[Waveform]:
        """Up to ``most``, from all over the folder."""
        for clip in self._clips[:: math.ceil(len(self._clips) / most)]:
            yield _read_clip(*clip, self._rate)


class GeneratedNoise:
    """Hiss and rumble of many colours, some with a hum, and some that swell or come in bursts."""

    def __init__(self, sample_rate: int) -> None:
        self._rate = sample_rate

    def draw(self, samples: int, rng: np.random.Generator) -> Waveform:
        return looped(_generate(int(rng.integers(_GENERATED_CLIPS)), self._rate), samples, rng)


def add_noise(speech: Waveform, noise: Waveform, snr_db: float) -> Waveform:
    """The SNR is of the two whole waveforms' powers, pauses included."""
    if not (power := _power(noise)):
        return speech
    return speech + noise * np.float32(math.sqrt(_power(speech) / power) * 10 ** (-snr_db / 20))


def babble(voices: Sequence[Waveform], samples: int, rng: np.random.Generator) -> Waveform:
    """All at once, and equally loud."""
    mixed = np.zeros(samples, np.float32)
    for voice in voices:
        mixed += looped(voice, samples, rng) / np.float32(math.sqrt(_power(voice)) or 1)
    return mixed


def looped(clip: Waveform, samples: int, rng: np.random.Generator) -> Waveform:
    """From a random place on or, if that gives next to silence, around the clip's peak."""

    def start_at(first: int) -> Waveform:
        head = clip[first : first + samples]
        return np.concatenate([head, np.resize(clip, samples - len(head))])

    stretch = start_at(int(rng.integers(len(clip))))
    if _power(stretch) >= _FAINT * _power(clip):
        return stretch
    return start_at((int(np.abs(clip).argmax()) - samples // 2) % len(clip))


def _power(waveform: Waveform) -> float:
    """Without a constant offset, which nobody hears."""
    return float(waveform.var())


@lru_cache(_CLIPS_HELD)
def _read_clip(path: str, start: float, end: float, sample_rate: int) -> Waveform:
    return read_audio(path, sample_rate, start=start, end=end)


@lru_cache(_GENERATED_CLIPS)
def _generate(number: int, sample_rate: int) -> Waveform:
    """It is made in the frequency domain, so it loops without a click."""
    rng, samples = np.random.default_rng(number), _GENERATED_SECONDS * sample_rate
    octaves = np.log2(np.maximum(np.fft.rfftfreq(samples, 1 / sample_rate), 50) / 50)
    # From white noise to brown, with broad humps and dips.
    knots = np.arange(octaves[-1] + 1)
    decibels = rng.uniform(-6, 0) * octaves + np.interp(
        octaves, knots, rng.normal(0, 4, len(knots))
    )
    spectrum = np.fft.rfft(rng.standard_normal(samples)) * 10 ** (decibels / 20)
    if rng.random() < 0.3:
        fundamental = rng.choice([50, 60, int(rng.integers(30, 400))]) * _GENERATED_SECONDS
        harmonics = np.arange(fundamental, len(spectrum), fundamental)[:12]
        tones = rng.standard_normal(len(harmonics)) / np.arange(1, len(harmonics) + 1)
        spectrum[harmonics] += tones * np.linalg.norm(spectrum)
    noise = np.fft.irfft(spectrum, samples)
    if rng.random() < 0.5:
        moments = np.linspace(0, samples, int(rng.integers(4, 40)), endpoint=False)
        gains = rng.normal(0, rng.uniform(3, 12), len(moments))
        noise *= 10 ** (np.interp(np.arange(samples), moments, gains, period=samples) / 20)
    return (noise / np.abs(noise).max()).astype(np.float32)
