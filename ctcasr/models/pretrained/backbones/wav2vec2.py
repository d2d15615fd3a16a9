"""The wav2vec2 family, which includes XLS-R and MMS."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from ctcasr.models.pretrained.backbones.backbone import Backbone, attention_bias, inside
from ctcasr.models.pretrained.wav2vec2 import FAMILY, prepared


class Wav2Vec2Backbone(Backbone):
    TYPES = FAMILY
    METHOD = "full"

    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        super().__init__(model, extractor)
        encoder, self._normalize = model.encoder, extractor["do_normalize"]
        self.convolutions, self.projection = model.feature_extractor, model.feature_projection
        self.positions, self.layers = encoder.pos_conv_embed, encoder.layers
        self.first_norm: nn.Module = encoder.layer_norm
        if "StableLayerNorm" in type(encoder).__name__:  # its layers are pre-norm
            self.first_norm, self.norm = self.norm, self.first_norm
        self.frame_seconds = math.prod(model.config.conv_stride) / self.sample_rate
        self.frame_offset = self.frame_seconds / 2

        # WavLM's first layer computes a bias that all use, even when they are run without it.
        self.relative: Any = None
        if hasattr(first := encoder.layers[0].attention, "rel_attn_embed"):
            self.relative = copy.deepcopy(first)
            del first.rel_attn_embed

    def embed(self, waveform: Tensor) -> Tensor:
        samples = prepared(waveform, self.sample_rate, self._normalize)
        projected = self.projection(self.convolutions(samples).transpose(1, 2))
        frames = projected[0] if isinstance(projected, tuple) else projected
        return self.first_norm(frames + self.positions(frames))

    def layer_arguments(self, frames: Tensor, lengths: Tensor) -> dict[str, Any]:
        keys = inside(frames, lengths)
        if self.relative is None:
            return {"attention_mask": attention_bias(keys)}
        bias = self.relative.compute_bias(frames.shape[1], frames.shape[1])  # (heads, T, T)
        return {"attention_mask": keys, "position_bias": bias.repeat(len(lengths), 1, 1)}
