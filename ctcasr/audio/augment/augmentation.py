"""Augmentation on log-mel energies, which costs far less than on waveforms."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from ctcasr.audio.features import FLOOR, CausalLogMel, Features, FrontEnd, LogMel
from ctcasr.audio.settings import AugmentSettings

# An 8 kHz file ends a little under 4 kHz, and a low-rate MP3 near 6.5.
_TELEPHONE_HERTZ = (3400.0, 4000.0)
_CODEC_HERTZ = (4000.0, 7500.0)
_MOST_SILENCE = 2.0  # seconds
_LONGEST_PAUSE = 0.2  # seconds, beside what follows
_PAUSE_STRIDES = 3  # room for a blank or a space, wherever the stride falls
# Time warping and random equalisation are drawn at knots this many seconds apart,
# and are linear in between.
_TIME_WARP_SECONDS, _EQUALISER_SECONDS = 0.25, 0.4
_EQUALISER_KNOTS = 6  # along the mel axis
_BABBLE_DECIBELS = (-30.0, -10.0)
_DECIBEL = math.log(10) / 10  # in the natural log of a power


class Timing(NamedTuple):
    """What a batch's utterances share, so that they stay alike in length."""

    tempo: float  # a factor for durations
    silence: int  # frames of it around each utterance
    joined: bool  # they are joined in pairs


class Warped(NamedTuple):
    energies: Features
    first: int  # the frame at which the speech begins, after any added silence
    positions: np.ndarray  # of its frames, among those that it had before


class Augmenter:
    """Energies to a randomly changed model input. Learnt features get only tempo and masks."""

    def __init__(self, settings: AugmentSettings, front: FrontEnd, stride: int) -> None:
        self._settings, self._front, self.stride = settings, front, stride

    def draw_timing(self, rng: np.random.Generator) -> Timing:
        tempo = 1 + rng.uniform(-1, 1) * self._settings.tempo
        seconds = rng.uniform(0, _MOST_SILENCE) * (rng.random() < self._settings.silence)
        silence = int(seconds / self._front.frame_seconds) if isinstance(self._front, LogMel) else 0
        return Timing(
            tempo, silence, self._settings.join > 0 and rng.random() < self._settings.join
        )

    def most_frames(self, timing: Timing, count: int, longest: int) -> int:
        """In a padded batch of ``count`` utterances, of up to ``longest`` frames before this."""
        # One more, as a header's duration may round down. A full transcript is not sped up.
        frames = round((longest + 1) * max(timing.tempo, 1)) + timing.silence
        if not timing.joined or count == 1:
            return count * frames
        pause = _PAUSE_STRIDES * self.stride + int(_LONGEST_PAUSE / self._front.frame_seconds)
        return -(-count // 2) * (2 * frames + pause)

    def time_warp(
        self, energies: Features, frames: int, silence: int, rng: np.random.Generator
    ) -> Warped:
        """Stretch to ``frames`` at a pace that may vary, and add ``silence``."""
        times = np.arange(frames, dtype=float)
        if self._settings.sway:
            knots = (
                rng.uniform(-1, 1, self._knots(frames, _TIME_WARP_SECONDS)) * self._settings.sway
            )
            paces = np.exp(_spread(knots, frames))
            times = paces.cumsum() - paces[0]
        positions = times * ((len(energies) - 1) / (times[-1] or 1))
        energies = _interpolate(energies, positions, axis=0)
        if not silence:
            return Warped(energies, 0, positions)
        added, before = _silence(energies, silence, rng), int(rng.integers(silence + 1))
        return Warped(np.concatenate([added[:before], energies, added[before:]]), before, positions)

    def pause(self, energies: Features, rng: np.random.Generator) -> Features:
        """A moment's silence, to go between another utterance and this one."""
        frames = _PAUSE_STRIDES * self.stride + int(
            rng.uniform(0, _LONGEST_PAUSE) / self._front.frame_seconds
        )
        if isinstance(self._front, LogMel):
            return _silence(energies, frames, rng)
        return energies[:1].repeat(frames, axis=0)

    def distort(
        self, energies: Features, rng: np.random.Generator, other: Callable[[], Features | None]
    ) -> Features:
        """VTLP, babble, equalisation, band limiting, CMVN and SpecAugment.

        Each frame keeps its time. ``other`` gives some utterance's energies, for babble.
        """
        settings, front, (frames, mels) = self._settings, self._front, energies.shape
        if isinstance(front, LogMel):
            vtlp_factor = 1 + rng.uniform(-1, 1) * settings.warp
            energies = _interpolate(energies, np.arange(mels) * vtlp_factor, axis=1)
            power = np.maximum(np.exp(energies) - FLOOR, 0)
            if settings.babble and rng.random() < settings.babble:
                voice = other()
                if voice is not None and isinstance(front, CausalLogMel):  # which keeps the levels
                    voice = voice + np.log(np.exp(energies).mean() / np.exp(voice).mean())
                power += _babble(voice, frames, rng)
            if settings.colour_db:
                power *= self._equaliser_gains(frames, mels, rng)
            if rng.random() < settings.band_limit:
                cutoff = rng.uniform(*(_TELEPHONE_HERTZ if rng.random() < 0.7 else _CODEC_HERTZ))
                power *= front.share_below(cutoff)
            energies = np.log(power + FLOOR)

        features = front.normalize(torch.from_numpy(energies)).numpy().copy()
        frame_seconds = front.frame_seconds
        time_masks = int(settings.time_masks_per_second * frames * frame_seconds + rng.random())
        widest = min(round(settings.time_mask_ms / 1000 / frame_seconds), frames // 5)
        _mask(features, time_masks, widest, rng)
        _mask(features.T, settings.frequency_masks, int(settings.frequency_mask_share * mels), rng)
        return features

    def _equaliser_gains(self, frames: int, mels: int, rng: np.random.Generator) -> Features:
        """Gains that vary smoothly over time and frequency. CMVN would undo steady ones."""
        shape = _EQUALISER_KNOTS, self._knots(frames, _EQUALISER_SECONDS)
        knots = rng.standard_normal(shape, np.float32) * (self._settings.colour_db * _DECIBEL)
        return np.exp(_spread(_spread(knots, mels).T, frames))

    def _knots(self, frames: int, seconds_apart: float) -> int:
        return int(frames * self._front.frame_seconds / seconds_apart) + 2


def _babble(energies: Features | None, frames: int, rng: np.random.Generator) -> Features | float:
    """The power of a quiet voice. It runs backwards, so that it has no words to be ignored."""
    if energies is None:
        return 0.0
    rows = rng.integers(len(energies)) - np.arange(frames)
    return np.exp(energies.take(rows, 0, mode="wrap") + rng.uniform(*_BABBLE_DECIBELS) * _DECIBEL)


def _spread(knots: np.ndarray, rows: int) -> np.ndarray:
    """So many rows, from the first of the knots to the last."""
    return _interpolate(knots, np.arange(rows) * ((len(knots) - 1) / max(rows - 1, 1)), axis=0)


def _interpolate(energies: Features, positions: np.ndarray, axis: int) -> Features:
    """Positions past the end take the last value."""
    below = positions.astype(np.intp)
    weights = (positions - below).astype(np.float32)
    lower, rise = (energies.take(each, axis, mode="clip") for each in (below, below + 1))
    rise -= lower
    rise *= weights if axis == energies.ndim - 1 else weights[:, None]
    return np.add(lower, rise, out=lower)


def _silence(energies: Features, frames: int, rng: np.random.Generator) -> Features:
    """Digital silence, or the utterance's own quietest frames."""
    quietest = np.argsort(energies.mean(axis=1))[: len(energies) // 20 + 1]
    added = energies[rng.choice(quietest, frames)]
    if rng.random() < 0.5:
        added[:] = np.log(FLOOR)
    return added


def _mask(rows: Features, count: int, widest: int, rng: np.random.Generator) -> None:
    """SpecAugment: set runs of rows to the mean, in place."""
    for size, place in rng.random((count, 2)).tolist():
        width = int(size * (widest + 1))
        first = int(place * (len(rows) - width + 1))
        rows[first : first + width] = 0
