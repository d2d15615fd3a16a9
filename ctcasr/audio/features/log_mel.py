"""Log-mel features, in two steps so that augmentation can work between them.

``energies`` are natural logs of the mel bands' power, relative to the speech's mean power (so
loudness does not matter) and never below ``FLOOR``. ``normalize`` makes them a model's input, by
cepstral mean and variance normalisation (CMVN) over the utterance. Both measure the speech alone,
so that silence around it changes nothing. Frame ``t`` is centred on sample ``t * hop``.

Training, inference and the exported graph all run this one implementation.
"""

from __future__ import annotations

import math
from dataclasses import astuple
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ctcasr.audio.settings import FeatureSettings
from ctcasr.devices import is_being_exported

Features = NDArray[np.float32]  # (frames, mels)

# 60 dB below the mean. Digital silence and bands that a codec emptied all rest here.
FLOOR = 1e-6
# Added to each band's variance, so that an empty band is not blown up into noise.
_VARIANCE_FLOOR = 1.0
_LOWEST = 20.0  # Hz
_SPEECH_RANGE = 7.0  # nats below the loud frames: 30 dB
_SPEECH_MARGIN = 15  # frames on each side, which take in weak sounds and short pauses


class FrontEnd(Protocol):
    """The fixed part of a model, whose energies can be cached. Both steps export to ONNX."""

    sample_rate: int
    bands: int
    frame_seconds: float
    frame_offset: float  # the time of frame 0's centre
    is_pretrained: bool  # it has weights, which make it slow and keep it on the model's device

    @property
    def identity(self) -> str:
        """Differs between any two that compute differently."""

    def energies(self, waveform: Tensor) -> Tensor:
        """``(samples,)`` to ``(frames, bands)``."""

    def normalize(self, energies: Tensor) -> Tensor:
        """The encoder's input."""


class LogMel:
    """The ``FrontEnd`` of every model but a pretrained one."""

    is_pretrained = False
    frame_offset = 0.0

    def __init__(self, settings: FeatureSettings) -> None:
        self.sample_rate, self.bands = settings.sample_rate, settings.mels
        self.frame_seconds, self._hop = settings.hop / settings.sample_rate, settings.hop
        self.identity = ascii(astuple(settings))
        self._window = torch.hann_window(round(settings.sample_rate * settings.window_ms / 1000))
        self._size = 1 << (len(self._window) - 1).bit_length()
        self._filters = mel_filters(self._size // 2 + 1, self.bands, self.sample_rate)

    def energies(self, waveform: Tensor) -> Tensor:
        centred = waveform - waveform.mean()
        centred = centred / centred.abs().max().clamp(min=1e-10)
        power = self._in_bands(*self._fourier(self._padded(centred)))
        level = (power * _speech_weights(power)).sum() / self.bands
        return (power / level.clamp(min=1e-10) + FLOOR).log()

    def normalize(self, energies: Tensor) -> Tensor:
        """CMVN: each band gets a mean of 0, and a variance just under 1, over the speech."""
        weights = _speech_weights(energies.exp())
        centred = energies - (energies * weights).sum(dim=0)
        return centred / ((centred.square() * weights).sum(dim=0) + _VARIANCE_FLOOR).sqrt()

    def share_below(self, hertz: float) -> NDArray[np.float32]:
        """How much of each band's filter lies below a frequency, from 0 to 1."""
        filters = self._filters.numpy()
        passed = np.linspace(0, self.sample_rate / 2, len(filters)) < hertz
        return filters[passed].sum(axis=0) / np.maximum(filters.sum(axis=0), 1e-10)

    def _padded(self, waveform: Tensor) -> Tensor:
        return functional.pad(waveform, (self._size // 2, self._size // 2))

    def _in_bands(self, real: Tensor, imaginary: Tensor) -> Tensor:
        """The power, ``(frames, bands)``."""
        return (real.square() + imaginary.square()).T @ self._filters.to(real.device)

    def _fourier(self, padded: Tensor) -> tuple[Tensor, ...]:
        """The short-time transform's real and imaginary parts, each ``(bins, frames)``."""
        size, window = self._size, self._window.to(padded.device)
        if not is_being_exported():
            spectrum = torch.stft(
                padded, size, self._hop, len(window), window, center=False, return_complex=True
            )
            return spectrum.real, spectrum.imag
        # ONNX has no complex numbers, so there it is a convolution, which every runtime does well.
        before, after = (size - len(window)) // 2, (size - len(window) + 1) // 2
        # The graph computes the kernels, which the runtime does once. Without an operation in
        # place, TorchScript would do it, and store them.
        bins = torch.arange(size // 2 + 1).remainder_(size)
        angles = (bins[:, None] * torch.arange(before, size - after) % size) * (-2 * np.pi / size)
        kernels = torch.cat([angles.cos(), angles.sin()])[:, None] * window
        samples = padded[None, None, before : -after or None]
        return functional.conv1d(samples, kernels, None, self._hop)[0].split(size // 2 + 1)


def mel_filters(bins: int, bands: int, sample_rate: int) -> Tensor:
    """``(bins, bands)``: triangles on HTK's mel scale. A band between two bins stays at the floor.

    They equal torchaudio's, which is not used as it loads only beside its own build of torch.
    """
    low, high = (2595 * math.log10(1 + hertz / 700) for hertz in (_LOWEST, sample_rate // 2))
    corners = 700 * (10 ** (torch.linspace(low, high, bands + 2) / 2595) - 1)
    hertz, widths = torch.linspace(0, sample_rate // 2, bins)[:, None], corners.diff()
    rising, falling = (hertz - corners[:-2]) / widths[:-1], (corners[2:] - hertz) / widths[1:]
    return torch.minimum(rising, falling).clamp(min=0)


def _speech_weights(power: Tensor) -> Tensor:
    """``(frames, 1)`` weights that give a mean over the speech, found by its energy.

    That is the frames near one which is closer to the loud frames than to the background.
    """
    loudness, frames = (power.sum(dim=1) + 1e-20).log(), power.shape[0]
    ranked = loudness.sort().values
    quiet, loud = ranked[frames // 20], ranked[frames - 1 - frames // 50]
    voiced = (loudness >= torch.maximum(loud - _SPEECH_RANGE, (quiet + loud) / 2)).float()
    near = functional.max_pool1d(voiced[None, None], 2 * _SPEECH_MARGIN + 1, 1, _SPEECH_MARGIN)
    return (near / near.sum())[0].T
