"""The wav2vec2 family, with XLS-R and MMS. Recognition, fine-tuning and export all run this."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from torch import Tensor, nn

from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones.backbone import Backbone, attention_bias, digest, inside


class Convolutions:
    """The ``FrontEnd`` of such a model. One utterance at a time keeps padding out of group norm."""

    is_pretrained = True

    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        self._layers, self._normalize = model.feature_extractor, extractor["do_normalize"]
        self.sample_rate: int = extractor["sampling_rate"]
        self.bands: int = model.config.conv_dim[-1]
        self.frame_seconds: float = math.prod(model.config.conv_stride) / self.sample_rate
        self.frame_offset = self.frame_seconds / 2

    @cached_property
    def identity(self) -> str:
        return digest((self.sample_rate, self._normalize), self._layers)

    def energies(self, waveform: Tensor) -> Tensor:
        waveform = waveform.to(next(self._layers.parameters()).device)
        return self._layers(hub.prepared(waveform, self.sample_rate, self._normalize))[0].T

    def normalize(self, energies: Tensor) -> Tensor:
        return energies


class Wav2Vec2Backbone(Backbone):
    TYPES = "wav2vec2", "hubert", "wavlm", "unispeech", "unispeech-sat", "data2vec-audio"
    METHOD = "full"

    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        super().__init__(model, extractor)
        encoder, self.front_end = model.encoder, Convolutions(model, extractor)
        self.convolutions, self.projection = model.feature_extractor, model.feature_projection
        self.positions, self.layers = encoder.pos_conv_embed, encoder.layers
        self.first_norm, self.dropout = encoder.layer_norm, encoder.dropout
        if "StableLayerNorm" in type(encoder).__name__:  # its layers are pre-norm
            self.first_norm, self.norm = self.norm, self.first_norm
        self.frame_seconds = self.front_end.frame_seconds
        self.frame_offset = self.front_end.frame_offset
        first = encoder.layers[0].attention  # WavLM's computes a bias that all layers use
        self.relative: Any = first if hasattr(first, "rel_attn_embed") else None

    @staticmethod
    def build(config: Any) -> Any:
        """Its convolutions stay fixed, as in the paper."""
        model = Backbone.build(config)
        model.masked_spec_embed = None  # some kinds have one even without masks
        model.feature_extractor.requires_grad_(False)
        model.feature_extractor._requires_grad = False  # or it makes its input need a gradient
        return model

    def separate_layers(self) -> None:
        if self.relative is not None:
            shared, self.relative = self.relative, copy.deepcopy(self.relative)
            del shared.rel_attn_embed

    def embed(self, waveform: Tensor) -> Tensor:
        return self.embed_features(self.front_end.energies(waveform)[None], None)

    def embed_features(self, features: Tensor, lengths: Tensor | None) -> Tensor:
        """A batch of the convolutions' output to the first layer's input."""
        projected = self.projection(features)
        frames = projected[0] if isinstance(projected, tuple) else projected
        if lengths is None or len(lengths) == 1:
            positions = self.positions(frames)
        else:  # data2vec's stacked convolutions, and some HuBERTs' batch norm, would read padding
            rows = zip(frames, lengths.tolist(), strict=True)
            positions = frames.new_zeros(frames.shape)
            with nn.utils.parametrize.cached():
                for row, (own, length) in enumerate(rows):
                    positions[row, :length] = self.positions(own[None, :length])[0]
        return self.dropout(self.first_norm(frames + positions))

    def layer_arguments(self, frames: Tensor, lengths: Tensor) -> dict[str, Any]:
        keys = inside(frames, lengths)
        if self.relative is None:
            return {"attention_mask": attention_bias(keys)}
        bias = self.relative.compute_bias(frames.shape[1], frames.shape[1])  # (heads, T, T)
        return {"attention_mask": keys, "position_bias": bias.repeat(len(lengths), 1, 1)}
