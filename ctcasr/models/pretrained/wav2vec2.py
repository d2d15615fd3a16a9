"""A whole model of the wav2vec2 family as an encoder, to recognise with or to fine-tune in full.

What its convolutions give is treated as the features: computed once, cached and augmented.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor

from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones.backbone import PretrainedEncoder
from ctcasr.models.pretrained.backbones.wav2vec2 import Wav2Vec2Backbone


class Wav2Vec2(PretrainedEncoder):
    stride = 1
    backbone: Wav2Vec2Backbone

    def __init__(self, bands: None, model: Any = None, /, **settings: Any) -> None:
        super().__init__()
        if model is None:
            config = hub.config_to_train(settings["config"], settings["dropout"])
            model = Wav2Vec2Backbone.build(config)
        self.model = model
        # Not registered, as its modules are the model's, whose names the weights keep.
        vars(self)["backbone"] = Wav2Vec2Backbone(model, settings["extractor"])
        self.width, self.front_end = self.backbone.width, self.backbone.front_end

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        backbone = self.backbone
        frames = backbone.run(backbone.layers, backbone.embed_features(features, lengths), lengths)
        return backbone.norm(frames), lengths
