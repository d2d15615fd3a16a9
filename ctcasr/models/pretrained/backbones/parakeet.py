"""Parakeet's FastConformer. Its frames are 80 ms apart, too few for letters in most languages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ctcasr.errors import InputError
from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones.backbone import Backbone, inside
from ctcasr.models.pretrained.extractors import ParakeetFeatures


class ParakeetBackbone(Backbone):
    TYPES = ("parakeet_ctc", "parakeet_encoder")
    UNITS = "pieces"

    frame_offset = 0.0

    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        if torch.__version__ < "2.5":  # whose attention gives NaN for a frame of padding
            raise InputError("Parakeet's encoder needs torch 2.5: pip install --upgrade torch")
        super().__init__(model, extractor)
        self.features = ParakeetFeatures(hub.extractor_from("ParakeetFeatureExtractor", extractor))
        self.subsampling, self._scale = model.subsampling, model.input_scale
        self.positions, self.layers = model.encode_positions, model.layers
        hop = self.features.hop * model.config.subsampling_factor
        self.frame_seconds = hop / self.sample_rate

    @staticmethod
    def encoder_of(model: Any) -> Any:
        return getattr(model, "encoder", model)

    def embed(self, waveform: Tensor) -> Tensor:
        return self.subsampling(self.features(waveform)) * self._scale

    def layer_arguments(self, frames: Tensor, lengths: Tensor) -> dict[str, Any]:
        keys = inside(frames, lengths)
        pairs = None if keys is None else keys[:, None, None] & keys[:, None, :, None]
        return {"attention_mask": pairs, "position_embeddings": self.positions(frames)}
