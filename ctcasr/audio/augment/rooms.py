"""Reverberation: room impulse responses (RIRs), measured or simulated."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ctcasr.audio.io.listing import require_audio_files
from ctcasr.audio.io.reading import Waveform, audio_seconds, read_audio
from ctcasr.errors import InputError

_LONGEST = 30.0  # seconds of a file; a cathedral's response takes 15
_KEPT = 3.0  # seconds of a response
_LEAD = 0.002  # seconds, kept before the direct sound
_DIRECT = 0.25  # of the peak. A reflection may be louder than the direct sound
_HELD = 400

_SIMULATED = 400
_RT60 = (0.2, 2.2)  # seconds for the sound to fall by 60 dB: from a bedroom to a hall
_DISTANCES = (0.7, 14.0)  # metres from the speaker to the microphone, if the room has them
_REFLECTIONS = 8
_SOUND_SPEED = 343.0
_LOWEST_HERTZ = 10.0
_SINC_REACH = 40  # samples on each side of an arrival, which falls between two


class Rooms:
    """The responses under ``root``, which the setting ``key`` gave, or else simulated ones."""

    def __init__(self, root: str | None, sample_rate: int, key: str) -> None:
        self._rate = sample_rate
        self._paths = require_audio_files(root, key) if root else []
        for path in self._paths:
            if (seconds := audio_seconds(path)) > _LONGEST:
                raise InputError(
                    f"{key}: {path} lasts {seconds:.0f} s, so it is not an impulse response. Keep "
                    "other recordings in another folder."
                )

    def __len__(self) -> int:
        return len(self._paths) or _SIMULATED

    def reverberate(self, speech: Waveform, room: int) -> Waveform:
        """As heard in one of the rooms: as long and as loud as before, and at the same times."""
        rate = self._rate
        response = _measured(self._paths[room], rate) if self._paths else simulate(room, rate)[0]
        lead = round(_LEAD * rate)
        response = response[: len(speech) + lead]
        size = _fast_size(len(speech) + len(response))
        spectrum = np.fft.rfft(speech - speech.mean(), size) * np.fft.rfft(response, size)
        heard = np.fft.irfft(spectrum, size)[lead : lead + len(speech)]
        return (heard * (speech.std() / (heard.std() or 1))).astype(np.float32)


def _fast_size(least: int) -> int:
    """A length with small factors alone."""
    eighth = 1 << max(least.bit_length() - 4, 0)
    return next(eighth * n for n in (8, 9, 10, 12, 15, 16) if eighth * n >= least)


def _from_direct_sound(response: Waveform, sample_rate: int) -> Waveform:
    """The response with just ``_LEAD`` before that."""
    sizes, lead = np.abs(response), round(_LEAD * sample_rate)
    onset = int((sizes >= _DIRECT * sizes.max()).argmax())
    direct = onset + int(sizes[onset : onset + lead].argmax())
    return np.pad(response, (lead, 0))[direct : direct + round(_KEPT * sample_rate)]


@lru_cache(_HELD)
def _measured(path: str, sample_rate: int) -> Waveform:
    # An array's channels would filter each other if they were mixed.
    if not (response := read_audio(path, sample_rate, channel=1)).any():
        raise InputError(f"The impulse response {path} is silent. Remove it from its folder.")
    return _from_direct_sound(response, sample_rate)


@lru_cache(_SIMULATED)
def simulate(number: int, sample_rate: int) -> tuple[Waveform, float]:
    """A shoebox room's response, and its RT60.

    The early reflections are image sources. The late ones would be millions, so
    they are noise that dies away, and sooner at high frequencies.
    """
    rng = np.random.default_rng(number)
    rt60, distance = np.exp(rng.uniform(*np.log([_RT60, _DISTANCES]).T))
    sides = np.array([7.0, 5.5, 3.2]) * rng.uniform(0.7, 1.4, 3) * (0.45 + 1.1 * rt60)
    sides = sides.clip(min=2.3)
    volume, surface = sides.prod(), 2 * (sides * np.roll(sides, 1)).sum()
    absorption = 1 - math.exp(-0.161 * volume / (surface * rt60))  # by Eyring's formula
    speaker, other = rng.uniform(0.4, sides - 0.4, (2, 3))
    way = other - speaker
    microphone = speaker + way * min(distance / np.linalg.norm(way), 1)

    early = image_sources(sides, speaker, microphone, absorption, sample_rate)
    early = _from_direct_sound(early, sample_rate)

    # Sound that has gone this far may have been reflected more often than was simulated.
    reach = _REFLECTIONS / np.linalg.norm(1 / sides) - np.linalg.norm(microphone - speaker)
    join = min(round(max(reach / _SOUND_SPEED, 0.02) * sample_rate), len(early))
    times = np.arange(round(rt60 * sample_rate)) / sample_rate
    spectrum = np.fft.rfft(rng.standard_normal(len(times)))
    is_low = np.fft.rfftfreq(len(times), 1 / sample_rate) < rng.uniform(1500, 4000)
    late = sum(
        np.fft.irfft(spectrum * band, len(times)) * 1e-3 ** (times / seconds)
        for band, seconds in [(is_low, rt60), (~is_low, rt60 * rng.uniform(0.5, 1))]
    )
    level = early[join // 2 : join].std() * 1e-3 ** (join / 4 / sample_rate / rt60)
    return np.concatenate([early[:join], level * late]).astype(np.float32), float(rt60)


def image_sources(
    sides: NDArray, speaker: NDArray, microphone: NDArray, absorption: float, sample_rate: int
) -> Waveform:
    """Allen and Berkley's method (1979): each reflection comes from a mirror image of the speaker.

    Places are in metres from a corner, and ``absorption`` is the share of energy that a wall takes.
    """
    cells = np.indices([2 * _REFLECTIONS + 1] * 3).reshape(3, -1).T - _REFLECTIONS
    cells = cells[np.abs(cells).sum(axis=1) <= _REFLECTIONS]
    images = cells * sides + np.where(cells % 2, sides - speaker, speaker)
    metres = np.linalg.norm(images - microphone, axis=1, keepdims=True)
    gains = (1 - absorption) ** (np.abs(cells).sum(axis=1, keepdims=True) / 2) / metres
    arrivals = _SINC_REACH + metres / _SOUND_SPEED * sample_rate
    taps = arrivals.astype(int) + np.arange(-_SINC_REACH, _SINC_REACH + 1)
    pulses = gains * np.sinc(taps - arrivals) * np.hanning(taps.shape[1])
    response = np.bincount(taps.ravel(), pulses.ravel())
    # The pulses are all positive, so they pile up into an offset that no microphone would pass.
    size = _fast_size(len(response) + sample_rate // 2)
    rise = (np.fft.rfftfreq(size, 1 / sample_rate) / _LOWEST_HERTZ) ** 4
    passed = np.fft.irfft(np.fft.rfft(response, size) * rise / (1 + rise), size)
    return passed[: len(response)].astype(np.float32)
