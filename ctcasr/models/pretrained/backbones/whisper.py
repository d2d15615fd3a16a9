"""Whisper's encoder, on audio of any length.

transformers pads all audio to 30 seconds, which costs a short utterance many times its own work.
Here the position table is cut to the input's length. Audio that is longer than the table is taken
in equal windows, which each start at its first position and do not attend to one another.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ctcasr.devices import is_being_exported, send
from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones.backbone import Backbone, attention_bias, inside

_RANGE = 8.0  # powers of ten below the loudest band, at which the features are floored


class WhisperBackbone(Backbone):
    TYPES = ("whisper",)
    DEPTH = "encoder_layers"
    FROZEN_SHARE = 1.0  # it learnt from transcripts, and its middle layers do far worse

    frame_offset = 0.0
    waves: Tensor  # (2 * bins, 1, window): the windowed Fourier basis, as ONNX has no complex STFT
    filters: Tensor  # (bins, mels)

    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        super().__init__(model, extractor)
        self.conv1, self.conv2, self.positions = model.conv1, model.conv2, model.embed_positions
        self.layers, self.norm = model.layers, model.layer_norm
        theirs = hub.extractor_from("WhisperFeatureExtractor", extractor)
        self._hop, size = theirs.hop_length, theirs.n_fft
        self.frame_seconds = self._hop * self.conv2.stride[0] / self.sample_rate
        basis = np.fft.rfft(np.diag(np.hanning(size + 1)[:-1])).T
        waves = np.concatenate([basis.real, basis.imag])[:, None]
        for name, array in (("waves", waves), ("filters", theirs.mel_filters)):
            self.register_buffer(name, torch.tensor(array).float().contiguous(), persistent=False)

    @staticmethod
    def build(config: Any) -> Any:
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        return WhisperEncoder(config).float()

    @staticmethod
    def encoder_of(model: Any) -> Any:
        return model.base_model.encoder

    def embed(self, waveform: Tensor) -> Tensor:
        hidden = functional.gelu(self.conv1(self._log_mel(waveform)))
        frames = functional.gelu(self.conv2(hidden)).transpose(1, 2)
        time = torch.arange(frames.shape[1], device=frames.device)
        return frames + self.positions(time % self._window(time[-1] + 1))

    def layer_arguments(self, frames: Tensor, lengths: Tensor) -> dict[str, Any]:
        if is_being_exported() or frames.shape[1] > self.positions.num_embeddings:
            time, ends = torch.arange(frames.shape[1]), lengths[:, None]
            window = torch.minimum(time, ends - 1) // self._window(ends)
            pairs = (window[:, :, None] == window[:, None]) & (time < ends)[:, None]
            allowed: Tensor | None = send(pairs, frames.device)
        else:
            allowed = inside(frames, lengths)
        # transformers 4 requires the second.
        return {"attention_mask": attention_bias(allowed), "layer_head_mask": None}

    def _log_mel(self, waveform: Tensor) -> Tensor:
        """``(1, mels, frames)``."""
        half = self.waves.shape[2] // 2
        samples = hub.prepared(waveform, self.sample_rate, False)[None]
        centred = functional.pad(samples, (half, half), "reflect")
        squares = functional.conv1d(centred, self.waves, None, self._hop)[0, :, :-1].square()
        real, imaginary = squares.split(half + 1)
        logs = ((real + imaginary).T @ self.filters).clamp(min=1e-10).log10()
        return (torch.maximum(logs, logs.max() - _RANGE).T[None] + 4) / 4

    def _window(self, frames: Tensor) -> Tensor:
        """The length of the fewest equal windows that cover so many frames."""
        most = self.positions.num_embeddings
        windows = (frames + most - 1) // most
        return (frames + windows - 1) // windows
