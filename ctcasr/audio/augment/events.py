"""Generated sound events: cries, barks, engines, knocks and puffs.

Hiss teaches a model nothing about a dog or a door, which start and stop as words do.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ctcasr.audio.io.reading import Waveform

# Each range is drawn from evenly on a log scale.
_CRY_HERTZ, _CRY_SECONDS = (250.0, 1500.0), (0.1, 2.0)
_BARK_HERTZ, _BARK_SECONDS = (150.0, 900.0), (0.08, 0.5)
_ENGINE_HERTZ, _ENGINE_SECONDS = (20.0, 250.0), (1.5, 6.0)  # long, as a voice has such a pitch
_KNOCK_SECONDS, _PUFF_SECONDS = (0.01, 0.5), (0.1, 1.0)
_CLICKS_A_SECOND, _GAP_SECONDS = (3.0, 300.0), (0.05, 3.0)
_BACKGROUND = (1e-4, 0.1)  # its amplitude, where an event's is about 1
_RESONANCE_HERTZ, _RESONANCE_Q = (300.0, 5000.0), (2.0, 12.0)
_LOOP_SECONDS = 8  # a longer stretch repeats
# A voice that is played so many times as fast is no longer a human's, not even a child's.
_FASTER, _SLOWER = (2.0, 4.0), (0.2, 0.4)


def sound_events(samples: int, sample_rate: int, rng: np.random.Generator) -> Waveform:
    """One or two sources that sound now and then, over a faint hiss. It is at any level."""
    size = 1 << (min(samples, _LOOP_SECONDS * sample_rate) - 1).bit_length()
    sources = rng.choice(np.array([_cry, _cry, _bark, _bark, _engine, _knock, _puff, _crackle]), 2)
    sound = (rng.random(size, np.float32) - 0.5) * _draw(_BACKGROUND, rng)
    gap, start = _draw(_GAP_SECONDS, rng) * sample_rate, int(rng.integers(min(samples, size)) // 2)
    while start < size:
        event = sources[int(rng.random() < 0.3)](sample_rate, rng)[: size - start]
        sound[start : start + len(event)] += event * rng.uniform(0.3, 1)
        start += len(event) + int(gap * rng.uniform(0.5, 1.5))
    return np.resize(_resonate(sound, sample_rate, rng), samples).astype(np.float32)


def animal_calls(voice: Waveform, rng: np.random.Generator) -> Waveform:
    """Yelps or growls, which have a real throat's detail and no words."""
    speed = _draw(_FASTER if rng.random() < 0.8 else _SLOWER, rng)
    return np.interp(np.arange(0, len(voice), speed), np.arange(len(voice)), voice).astype("f")


def _cry(rate: int, rng: np.random.Generator) -> NDArray:
    samples = int(_draw(_CRY_SECONDS, rng) * rate)
    return _pitched(_draw(_CRY_HERTZ, rng), samples, rate, rng) * _swell(samples, rng)


def _bark(rate: int, rng: np.random.Generator) -> NDArray:
    samples = int(_draw(_BARK_SECONDS, rng) * rate)
    fading = _swell(samples, rng) * np.geomspace(3, _draw((0.03, 1.0), rng), samples)
    return _pitched(_draw(_BARK_HERTZ, rng), samples, rate, rng, least_breath=0.3) * fading


def _engine(rate: int, rng: np.random.Generator) -> NDArray:
    samples = int(_draw(_ENGINE_SECONDS, rng) * rate)
    return _pitched(_draw(_ENGINE_HERTZ, rng), samples, rate, rng) * _swell(samples, rng)


def _knock(rate: int, rng: np.random.Generator) -> NDArray:
    return _fading(int(_draw(_KNOCK_SECONDS, rng) * rate), rng)


def _puff(rate: int, rng: np.random.Generator) -> NDArray:
    samples = int(_draw(_PUFF_SECONDS, rng) * rate)
    return rng.standard_normal(samples) * _swell(samples, rng)


def _crackle(rate: int, rng: np.random.Generator) -> NDArray:
    """Clicks of very unequal sizes, as of fire or rain."""
    samples = int(_draw(_ENGINE_SECONDS, rng) * rate)
    is_click = rng.random(samples) < _draw(_CLICKS_A_SECOND, rng) / rate
    return np.convolve(is_click * rng.lognormal(0, 1, samples), _fading(rate // 200, rng), "same")


def _fading(samples: int, rng: np.random.Generator) -> NDArray:
    return rng.standard_normal(samples) * np.geomspace(3, 0.003, samples)


def _pitched(
    hertz: float, samples: int, rate: int, rng: np.random.Generator, least_breath: float = 0.01
) -> NDArray:
    """A breathy sawtooth whose pitch glides and shakes."""
    glide = _curve(hertz / rate * rng.lognormal(0, 0.2, rng.integers(2, 7)), samples)
    shake = _curve(rng.lognormal(0, _draw((0.002, 0.1), rng), 2 + samples * 100 // rate), samples)
    cycles = np.cumsum(glide * shake)
    breath = (rng.random(samples) - 0.5) * _draw((least_breath, 2.0), rng)
    return 2 * (cycles - np.floor(cycles) - 0.5 + breath)


def _swell(samples: int, rng: np.random.Generator) -> NDArray:
    return _curve(np.pad(rng.uniform(0.2, 1, rng.integers(2, 12)), 1), samples)


def _resonate(sound: NDArray, rate: int, rng: np.random.Generator) -> NDArray:
    """Through a filter with a random slope, and a few resonances like a throat's."""
    hertz, knots = np.linspace(0, rate / 2, 256), int(rng.integers(6, 30))
    decibels = rng.normal(0, 6, knots) + np.linspace(0, rng.uniform(-35, 10), knots)
    gains = _curve(10 ** (decibels / 20), len(hertz))
    for _ in range(rng.integers(4)):
        centre, q = _draw(_RESONANCE_HERTZ, rng), _draw(_RESONANCE_Q, rng)
        gains *= 1 + q / (1 + (2 * q * (hertz / centre - 1)) ** 2)
    spectrum = np.fft.rfft(sound)
    return np.fft.irfft(spectrum * _curve(gains, len(spectrum)), len(sound))


def _curve(knots: NDArray, samples: int) -> NDArray:
    return np.interp(np.linspace(0, len(knots) - 1, samples), np.arange(len(knots)), knots)


def _draw(ends: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(ends))))
