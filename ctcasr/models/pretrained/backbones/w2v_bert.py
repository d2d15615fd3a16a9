"""w2v-BERT 2.0: a Conformer over pairs of Kaldi's filterbank frames."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones.backbone import Backbone, attention_bias, inside

_HOP, _WINDOW = 160, 400  # samples, which the feature extractor has no settings for


class W2vBertBackbone(Backbone):
    TYPES = ("wav2vec2-bert",)
    EXPORTS = False

    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        super().__init__(model, extractor)
        self._extractor = hub.extractor_from("SeamlessM4TFeatureExtractor", extractor)
        self.projection, self.layers = model.feature_projection, model.encoder.layers
        self.positions = model.encoder.embed_positions  # None where each layer has its own
        stacked = self._extractor.stride
        self.frame_seconds = stacked * _HOP / self.sample_rate
        self.frame_offset = (_WINDOW + (stacked - 1) * _HOP) / 2 / self.sample_rate

    def embed(self, waveform: Tensor) -> Tensor:
        return self.projection(hub.extract(self._extractor, waveform)["input_features"])[0]

    def layer_arguments(self, frames: Tensor, lengths: Tensor) -> dict[str, Any]:
        keys = inside(frames, lengths)
        return {
            "attention_mask": attention_bias(keys),
            "conv_attention_mask": keys,
            "relative_position_embeddings": self.positions and self.positions(frames),
        }
