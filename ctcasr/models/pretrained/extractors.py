"""transformers' feature extractors, in torch operations that ONNX has.

Each is made from theirs, and takes a waveform ``(samples,)`` to the input of the model.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcasr.models.pretrained import hub


class _MelSpectrogram(nn.Module):
    """ONNX has no complex STFT, so this convolves the samples with the Fourier basis.

    ``windowing`` is the matrix ``(samples, size)`` that takes a frame to the input of a transform
    of that size. It holds the window, and any other linear step. ``filters`` is ``(bins, mels)``.
    """

    waves: Tensor  # (2 * bins, 1, samples)
    filters: Tensor  # (mels, bins, 1), for a convolution, as export would quantise a product

    def __init__(self, rate: int, hop: int, windowing: np.ndarray, filters: Any) -> None:
        super().__init__()
        self.rate, self.hop, self._half = rate, hop, len(windowing) // 2
        basis = np.fft.rfft(windowing).T
        waves = np.concatenate([basis.real, basis.imag])[:, None]
        for name, array in (("waves", waves), ("filters", np.asarray(filters).T[:, :, None])):
            self.register_buffer(name, torch.tensor(array).float().contiguous(), persistent=False)

    def _powers(self, samples: Tensor) -> Tensor:
        """From ``(1, samples)`` to ``(frames, mels)``, of the frames that fit in it."""
        squares = functional.conv1d(samples[None], self.waves, None, self.hop).square()
        real, imaginary = squares.split(len(self.waves) // 2, dim=1)
        return functional.conv1d(real + imaginary, self.filters)[0].T


class WhisperFeatures(_MelSpectrogram):
    """``(1, mels, frames)``, with no padding."""

    _RANGE = 8.0  # powers of ten below the loudest band, at which the features are floored

    def __init__(self, theirs: Any) -> None:
        window = np.diag(np.hanning(theirs.n_fft + 1)[:-1])
        super().__init__(theirs.sampling_rate, theirs.hop_length, window, theirs.mel_filters)

    def forward(self, waveform: Tensor) -> Tensor:
        samples = hub.prepared(waveform, self.rate, False)[None]
        centred = functional.pad(samples, (self._half, self._half), "reflect")[0]
        logs = self._powers(centred)[:-1].clamp(min=1e-10).log10()
        return (torch.maximum(logs, logs.max() - self._RANGE).T[None] + 4) / 4


class KaldiFeatures(_MelSpectrogram):
    """w2v-BERT's ``(1, frames, stacked * mels)``. Its extractor has no settings for these sizes."""

    WINDOW, _HOP, _TRANSFORM = 400, 160, 512
    _PREEMPHASIS, _FLOOR, _INT16 = 0.97, 2.0**-23, 2**15

    def __init__(self, theirs: Any) -> None:
        frames = (np.eye(self.WINDOW) - 1 / self.WINDOW) * self._INT16  # each loses its mean
        frames -= self._PREEMPHASIS * np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
        windowing = np.pad(frames * theirs.window, ((0, 0), (0, self._TRANSFORM - self.WINDOW)))
        super().__init__(theirs.sampling_rate, self._HOP, windowing, theirs.mel_filters)
        self.stacked: int = theirs.stride

    def forward(self, waveform: Tensor) -> Tensor:
        logs = self._powers(hub.prepared(waveform, self.rate, False)).clamp(min=self._FLOOR).log()
        logs = (logs - logs.mean(0)) / (logs.var(0) + 1e-7).sqrt()
        whole = logs[: logs.shape[0] // self.stacked * self.stacked]
        return whole.reshape(1, -1, self.stacked * len(self.filters))


class ParakeetFeatures(_MelSpectrogram):
    """``(1, frames, mels)``."""

    _FLOOR = 2.0**-24

    def __init__(self, theirs: Any) -> None:
        spare, filters = theirs.n_fft - theirs.win_length, theirs.mel_filters.T
        window = np.pad(np.hanning(theirs.win_length), (spare // 2, spare - spare // 2))
        super().__init__(theirs.sampling_rate, theirs.hop_length, np.diag(window), filters)
        self._preemphasis: float = theirs.preemphasis or 0.0

    def forward(self, waveform: Tensor) -> Tensor:
        samples = hub.prepared(waveform, self.rate, False)
        later = samples[:, 1:] - self._preemphasis * samples[:, :-1]
        centred = functional.pad(torch.cat([samples[:, :1], later], 1), (self._half, self._half))
        logs = (self._powers(centred)[:-1] + self._FLOOR).log()
        return ((logs - logs.mean(0)) / (logs.std(0) + 1e-5))[None]


class Samples(nn.Module):
    """wav2vec2's ``(1, samples)``."""

    def __init__(self, theirs: Any) -> None:
        super().__init__()
        self._rate, self._normalize = theirs.sampling_rate, theirs.do_normalize

    def forward(self, waveform: Tensor) -> Tensor:
        return hub.prepared(waveform, self._rate, self._normalize)


BY_THEIR_NAME = {
    "Wav2Vec2FeatureExtractor": Samples,
    "SeamlessM4TFeatureExtractor": KaldiFeatures,
    "ParakeetFeatureExtractor": ParakeetFeatures,
}
