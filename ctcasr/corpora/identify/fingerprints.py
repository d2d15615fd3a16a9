"""Acoustic fingerprints, which find a stretch of speech again in another encoding or file.

Audio codecs, resampling and changes of level keep the waveform of the low frequencies. Two takes
of a word do not, however alike they sound, as their pitch periods drift out of step. So a
fingerprint is the phase of that waveform, to a quarter turn, at scattered instants around a peak.
It is looked for at each peak of another recording. The instants are far too few for any speech to
be made out from them.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ctcasr.audio import Waveform, is_silent

SAMPLE_RATE = 4000
EVERY = 3.0  # seconds, at most, for which one fingerprint stands
REACH = 0.7  # seconds to each side of the peak
_SIZE = 256  # instants

FINGERPRINT = np.dtype(
    [
        ("mark", "i4"),  # the number of the stretch of speech that it is from
        ("peak", "f4"),  # seconds from that stretch's start
        ("phases", "u1", _SIZE),  # a quadrant from 1 to 4, or 0 where the sound is too faint
    ]
)
Fingerprints = NDArray[np.void]

_BAND = 150, 300, 900, 1200  # Hz: the corners of the pass band
_MARGIN = round(REACH * SAMPLE_RATE)
# The golden ratio spaces the instants unevenly, so that no pitch is in step with them.
_INSTANTS = ((np.arange(_SIZE) + np.arange(_SIZE) * 0.618034 % 1) * 2 * _MARGIN / _SIZE).astype(int)
_CONJUGATES = np.array([0, 1, -1j, -1, 1j], np.complex64)  # of the quadrants
_FAINT = 0.015  # of the peak; a codec may change the phase of anything smaller
_FEWEST_PHASES = 40  # with fewer, other takes would match now and then
_RIVAL, _NEARBY = 0.7, 400  # a codec may promote a peak of this share, within so many samples
_STEADY = 0.5  # a tone or a hum, which matches any other, stays above this share of its peak
_LIKENESS = 0.7  # a perfect copy has 0.9, as the phases are rounded


def fingerprints(waveform: Waveform, mark: int) -> Fingerprints:
    if is_silent(waveform):
        return np.zeros(0, FINGERPRINT)
    signal, found = _analytic(waveform), []
    envelope = np.abs(signal[_MARGIN:-_MARGIN])
    pieces = int(np.ceil(len(waveform) / (EVERY * SAMPLE_RATE)))
    for first, end in pairwise(np.linspace(0, len(waveform), pieces + 1).astype(int)):
        peak = first + int(envelope[first:end].argmax())
        samples = signal[peak + _INSTANTS]
        is_clear = np.abs(samples) > _FAINT * envelope[peak]
        is_steady = np.quantile(envelope[first:end], 0.2) > _STEADY * envelope[peak]
        if is_clear.sum() >= _FEWEST_PHASES and not is_steady:
            quadrants = np.round(np.angle(samples) / (np.pi / 2)) % 4 + 1
            found.append((mark, peak / SAMPLE_RATE, quadrants * is_clear))
    return np.array(found, FINGERPRINT)


def joined_fingerprints(parts: Sequence[Fingerprints]) -> Fingerprints:
    return np.concatenate([np.zeros(0, FINGERPRINT), *parts])


def search(wanted: Fingerprints, waveform: Waveform) -> list[tuple[int, float]]:
    """For each one that is found: its mark, and the second at which that mark would start."""
    signal = _analytic(waveform)
    envelope = np.abs(signal)
    peaks = _peaks(envelope[_MARGIN:-_MARGIN])
    phases = (signal / np.maximum(envelope, 1e-12))[peaks[:, None] + _INSTANTS]
    # The modulus ignores a shift of phase or polarity.
    sums = np.abs(_CONJUGATES[wanted["phases"]] @ phases.T)
    needed = _LIKENESS * np.count_nonzero(wanted["phases"], axis=1)
    which, where = np.nonzero(sums > needed[:, None])
    starts = peaks[where] / SAMPLE_RATE - wanted["peak"][which]
    return list(zip(wanted["mark"][which].tolist(), starts.tolist(), strict=True))


def _analytic(waveform: Waveform) -> NDArray[np.complex64]:
    """The analytic signal of its pass band, with a margin of silence at each end."""
    size = -(-(len(waveform) + 256) // 1024) * 1024
    gains = np.interp(np.fft.rfftfreq(size, 1 / SAMPLE_RATE), _BAND, (0, 1, 1, 0))
    signal = np.fft.ifft(np.fft.rfft(waveform, size) * gains.astype(np.float32), size)
    return np.pad(signal[: len(waveform)].astype(np.complex64), _MARGIN)


def _peaks(envelope: NDArray[np.float32]) -> NDArray[np.intp]:
    blocks = np.maximum.reduceat(envelope, np.arange(0, len(envelope), _NEARBY))
    nearby = sliding_window_view(np.pad(blocks, 1), 3).max(axis=1).repeat(_NEARBY)[: len(envelope)]
    around = np.pad(envelope, 1)
    is_peak = (envelope > around[:-2]) & (envelope >= around[2:])
    return np.flatnonzero(is_peak & (envelope > _RIVAL * nearby))
