"""Generated sound events: cries, engines, knocks and puffs.

Hiss teaches a model nothing about a dog or a door, which start and stop as words do.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ctcasr.audio.io.reading import Waveform

# Each range is drawn from evenly on a log scale.
_CRY_HERTZ, _CRY_SECONDS = (250.0, 1500.0), (0.1, 2.0)
_ENGINE_HERTZ, _ENGINE_SECONDS = (20.0, 250.0), (1.5, 6.0)  # long, as a voice has such a pitch
_KNOCK_SECONDS, _PUFF_SECONDS = (0.01, 0.3), (0.1, 1.0)
_GAP_SECONDS = (0.05, 3.0)
_BACKGROUND = (1e-4, 0.1)  # its amplitude, where an event's is about 1
_LOOP_SECONDS = 8  # a longer stretch repeats


def sound_events(samples: int, sample_rate: int, rng: np.random.Generator) -> Waveform:
    """One source that sounds now and then, over a faint hiss. It is at any level."""
    size = 1 << (min(samples, _LOOP_SECONDS * sample_rate) - 1).bit_length()
    source = (_cry, _cry, _engine, _knock, _puff)[rng.integers(5)]
    sound = (rng.random(size, np.float32) - 0.5) * _draw(_BACKGROUND, rng)
    gap, start = _draw(_GAP_SECONDS, rng) * sample_rate, int(rng.integers(min(samples, size)) // 2)
    while start < size:
        event = source(sample_rate, rng)[: size - start]
        sound[start : start + len(event)] += event * rng.uniform(0.3, 1)
        start += len(event) + int(gap * rng.uniform(0.5, 1.5))
    return np.resize(_resonate(sound, rng), samples).astype(np.float32)


def _cry(rate: int, rng: np.random.Generator) -> NDArray:
    return _pitched(_draw(_CRY_HERTZ, rng), int(_draw(_CRY_SECONDS, rng) * rate), rate, rng)


def _engine(rate: int, rng: np.random.Generator) -> NDArray:
    return _pitched(_draw(_ENGINE_HERTZ, rng), int(_draw(_ENGINE_SECONDS, rng) * rate), rate, rng)


def _knock(rate: int, rng: np.random.Generator) -> NDArray:
    samples = int(_draw(_KNOCK_SECONDS, rng) * rate)
    return rng.standard_normal(samples) * np.geomspace(3, 0.003, samples)


def _puff(rate: int, rng: np.random.Generator) -> NDArray:
    samples = int(_draw(_PUFF_SECONDS, rng) * rate)
    return rng.standard_normal(samples) * _swell(samples, rng)


def _pitched(hertz: float, samples: int, rate: int, rng: np.random.Generator) -> NDArray:
    """A breathy sawtooth whose pitch glides."""
    cycles = np.cumsum(_curve(hertz / rate * rng.lognormal(0, 0.2, rng.integers(2, 7)), samples))
    breath = (rng.random(samples) - 0.5) * _draw((0.01, 1.0), rng)
    return 2 * (cycles - np.floor(cycles) - 0.5 + breath) * _swell(samples, rng)


def _swell(samples: int, rng: np.random.Generator) -> NDArray:
    return _curve(np.pad(rng.uniform(0.2, 1, rng.integers(2, 12)), 1), samples)


def _resonate(sound: NDArray, rng: np.random.Generator) -> NDArray:
    """Through a filter with random peaks and a random slope."""
    spectrum, knots = np.fft.rfft(sound), int(rng.integers(6, 30))
    decibels = rng.normal(0, 8, knots) + np.linspace(0, rng.uniform(-35, 5), knots)
    return np.fft.irfft(spectrum * _curve(10 ** (decibels / 20), len(spectrum)), len(sound))


def _curve(knots: NDArray, samples: int) -> NDArray:
    return np.interp(np.linspace(0, len(knots) - 1, samples), np.arange(len(knots)), knots)


def _draw(ends: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(ends))))
