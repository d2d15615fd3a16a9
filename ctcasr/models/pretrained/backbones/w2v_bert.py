"""w2v-BERT 2.0: a Conformer over pairs of Kaldi's filterbank frames."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones.backbone import Backbone, attention_bias, inside
from ctcasr.models.pretrained.extractors import KaldiFeatures


class W2vBertBackbone(Backbone):
    TYPES = ("wav2vec2-bert",)

    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        super().__init__(model, extractor)
        self.features = KaldiFeatures(hub.extractor_from("SeamlessM4TFeatureExtractor", extractor))
        self.projection, self.layers = model.feature_projection, model.encoder.layers
        self.positions = model.encoder.embed_positions  # None where each layer has its own
        stacked, hop = self.features.stacked, self.features.hop
        self.frame_seconds = stacked * hop / self.sample_rate
        self.frame_offset = (self.features.WINDOW + (stacked - 1) * hop) / 2 / self.sample_rate

    def embed(self, waveform: Tensor) -> Tensor:
        return self.projection(self.features(waveform))[0]

    def layer_arguments(self, frames: Tensor, lengths: Tensor) -> dict[str, Any]:
        keys = inside(frames, lengths)
        return {
            "attention_mask": attention_bias(keys),
            "conv_attention_mask": keys,
            "relative_position_embeddings": self.positions and self.positions(frames),
        }
