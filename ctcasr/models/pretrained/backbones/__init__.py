"""Hugging Face's speech encoders, each taken apart so that it can be run a few layers at a time."""

from __future__ import annotations

from ctcasr.errors import require
from ctcasr.models.pretrained.backbones.backbone import Backbone
from ctcasr.models.pretrained.backbones.parakeet import ParakeetBackbone
from ctcasr.models.pretrained.backbones.w2v_bert import W2vBertBackbone
from ctcasr.models.pretrained.backbones.wav2vec2 import Wav2Vec2Backbone
from ctcasr.models.pretrained.backbones.whisper import WhisperBackbone

_KINDS = Wav2Vec2Backbone, W2vBertBackbone, WhisperBackbone, ParakeetBackbone
_BY_TYPE: dict[str, type[Backbone]] = {name: kind for kind in _KINDS for name in kind.TYPES}


def find_backbone(model_type: str) -> type[Backbone]:
    require(model_type in _BY_TYPE, f"The model type {model_type}", f"one of {', '.join(_BY_TYPE)}")
    return _BY_TYPE[model_type]
