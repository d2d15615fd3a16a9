"""A pretrained model of the wav2vec2 family, as an encoder to fine-tune in full.

Its convolutions stay fixed, as in the paper, so what they give is treated as the features: computed
once for each utterance alone, cached and augmented. That keeps padding out of their group norm.
"""

from __future__ import annotations

import hashlib
import math
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from ctcasr.devices import send
from ctcasr.errors import require
from ctcasr.models.pretrained import hub

FAMILY = ("wav2vec2", "hubert", "wavlm", "unispeech", "unispeech-sat", "data2vec-audio")


class Wav2Vec2(nn.Module):
    """``config`` is transformers' own, as plain values."""

    stride = 1

    def __init__(
        self,
        bands: None,
        *,
        config: dict[str, Any],
        sample_rate: int,
        normalize: bool,
        dropout: float,
    ) -> None:
        require(0 <= dropout < 1, "encoder.dropout", "at least 0 and under 1")
        require(config["model_type"] in FAMILY, "The model type", f"one of {', '.join(FAMILY)}")
        super().__init__()
        built = hub.config_to_train(config, dropout)
        self.model = hub.transformers.AutoModel.from_config(built, trust_remote_code=False).float()
        self.model.masked_spec_embed = None  # some kinds have one even so
        self.model.feature_extractor.requires_grad_(False)
        self.model.feature_extractor._requires_grad = False  # or it makes its input need a gradient
        self.width: int = built.hidden_size
        self.front_end = Convolutions(self.model, sample_rate, normalize)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        projected = self.model.feature_projection(features)
        frames = projected[0] if isinstance(projected, tuple) else projected
        inside = None
        if len(lengths) > 1:
            inside = send(torch.arange(features.shape[1]) < lengths[:, None], features.device)
        return self.model.encoder(frames, attention_mask=inside)[0], lengths


class Convolutions:
    """The ``FrontEnd`` of such a model."""

    def __init__(self, model: Any, sample_rate: int, normalize: bool) -> None:
        self._layers = model.feature_extractor
        self._normalize = normalize
        self.sample_rate = sample_rate
        self.bands: int = model.config.conv_dim[-1]
        self.frame_seconds: float = math.prod(model.config.conv_stride) / sample_rate
        self.frame_offset = self.frame_seconds / 2

    @cached_property
    def identity(self) -> str:
        digest = hashlib.sha256(ascii((self.sample_rate, self._normalize)).encode())
        for weight in self._layers.parameters():
            digest.update(weight.numpy(force=True).tobytes())
        return digest.hexdigest()

    def energies(self, waveform: Tensor) -> Tensor:
        waveform = waveform.to(next(self._layers.parameters()).device)
        return self._layers(prepared(waveform, self.sample_rate, self._normalize))[0].T

    def normalize(self, energies: Tensor) -> Tensor:
        return energies


def prepared(waveform: Tensor, sample_rate: int, normalize: bool) -> Tensor:
    """``(1, samples)``, as transformers' feature extractor makes it, and long enough."""
    silence = waveform.new_zeros(round(hub.MIN_SECONDS * sample_rate))
    samples = torch.cat([waveform, silence[waveform.shape[0] :]])[None]
    if not normalize:
        return samples
    centred = samples - samples.mean()
    return centred / (centred.square().mean() + 1e-7).sqrt()
