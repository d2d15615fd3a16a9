"""Voice activity detection (VAD): where a waveform has sound, and where it pauses."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ctcasr.audio.io.reading import Waveform, is_silent

Loudness = NDArray[np.float32]  # the natural log of each frame's power

_RANGE = 8.0  # nats below the loud frames, 35 dB: anything fainter is a pause
_STEADY = 1.2  # nats, 5 dB: a hiss or a hum varies by less, and so may speech in loud noise
_LOUD_FRAMES = 3  # so that a click is not taken for speech

_HELD_VOWEL = 2.0  # seconds; a shorter stationary sound may be speech
_ROUNDING = 1e-4  # three steps of 16-bit audio
_FRAME = 0.032  # seconds
_BINS, _FRAMES = 8, 8  # in a patch of the spectrogram, which is 250 Hz by an eighth of a second
_RISE = 3.0  # over the usual power. Noise does that by chance in one patch of many millions


def loudness_of(waveform: Waveform, hop: int) -> Loudness:
    """A value for every ``hop`` samples. Differences are measured, as they ignore rumble."""
    steps = np.pad(
        np.diff(waveform), (1, -len(waveform) % hop), "reflect" if len(waveform) > 1 else "constant"
    )
    frames = steps.reshape(-1, hop)
    return np.log(np.einsum("ij,ij->i", frames, frames) / hop + 1e-12)


def voice_activity(loudness: Loudness, share: float) -> NDArray[np.bool_]:
    """The frames that rise above the background by a ``share`` of what the loud ones do."""
    ranked = np.sort(loudness)
    # One word in a long silence is too short to be among the loudest twentieth.
    loud = max(ranked[-1 - len(ranked) // 20], ranked[-_LOUD_FRAMES:][0] - _RANGE / 2)
    background = max(ranked[len(ranked) // 20], loud - _RANGE)
    return loudness > background + max(share * (loud - background), _STEADY / 2)


def is_stationary(waveform: Waveform, sample_rate: int, shortest: float = _HELD_VOWEL) -> bool:
    """Whether it is only silence, hiss or hum: its spectrum is the same from start to end.

    Loudness alone cannot tell, as loud noise evens out that of speech. But speech still stands out
    in some band at some moment, even 10 dB below white noise, so each band is judged alone.
    """
    size = round(_FRAME * sample_rate)
    if not is_silent(waveform):
        ranked = np.sort(loudness_of(waveform, size))
        varies = ranked[-_LOUD_FRAMES:][0] - ranked[len(ranked) // 10] >= _STEADY
        if varies or len(waveform) < shortest * sample_rate:
            return False
    return greatest_rise(waveform, sample_rate) < _RISE


def greatest_rise(waveform: Waveform, sample_rate: int) -> float:
    """The most power in a patch of the spectrogram, as a ratio to what is usual in its band."""
    size = round(_FRAME * sample_rate)
    if len(waveform) <= size * _FRAMES or np.ptp(waveform) < _ROUNDING:
        return 1.0
    frames = sliding_window_view(np.diff(waveform), size)[:: size // 2]
    power = np.abs(np.fft.rfft(frames * np.hanning(size))[:, 1:]) ** 2
    # A bin of noise has an exponential distribution, whose median is ln 2 times its mean.
    usual = np.median(power, axis=0) / np.log(2)
    # The floor keeps out the bands that a codec has emptied.
    relative = power / (usual + 1e-3 * usual.mean() + 1e-20)
    bands = relative[:, : power.shape[1] // _BINS * _BINS].reshape(len(power), -1, _BINS).mean(2)
    return float(sliding_window_view(bands, _FRAMES, axis=0).mean(2).max())


def runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The half-open spans over which ``flags`` is true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
