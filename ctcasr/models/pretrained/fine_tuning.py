"""From a Hugging Face model, with or without a CTC output layer, to a network to fine-tune."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from ctcasr.errors import require
from ctcasr.models.encoders import PRETRAINED, TRANSFER
from ctcasr.models.network import BLANK, ModelConfig, Network, Pretrained
from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones import find_backbone
from ctcasr.models.pretrained.huggingface import HuggingFaceModel
from ctcasr.models.pretrained.names import HubName
from ctcasr.models.pretrained.tokens import choose_adapter
from ctcasr.models.pretrained.transfer import Transfer
from ctcasr.models.pretrained.wav2vec2 import FAMILY, Wav2Vec2
from ctcasr.models.settings import LATENCY_KEYS, TransferSettings
from ctcasr.text import Normalizer
from ctcasr.vocabulary import PIECE_MARK

# Layers between the last transformer layer and the output layer, which are left out.
_ON_TOP = "add_adapter", "use_intermediate_ffn_before_adapter"
_log = logging.getLogger(__name__)


def from_hub(source: HubName, settings: Mapping[str, Any]) -> Pretrained:
    """``settings`` are those of ``TransferSettings`` that were given."""
    for key in LATENCY_KEYS:
        rule = "left out with a Hugging Face model. Only ctcasr's own BiLSTM hears in chunks"
        require(key not in settings, f"encoder.{key}", rule)
    with hub.loading(source.name, "speech"):
        whole = hub.load_part("AutoConfig", source)
    kind = find_backbone(whole.model_type)
    config = _plain(getattr(whole, "encoder_config", whole).to_json_string(use_diff=False))
    chosen, depth = TransferSettings(**{"method": kind.METHOD, **settings}), config[kind.DEPTH]
    usual = math.ceil(depth * kind.FROZEN_SHARE) if chosen.method == "bilstm" else depth
    chosen.cut = chosen.cut or usual
    require(chosen.cut <= depth, "encoder.cut", f"at most {depth}, the layers of {source.name}")
    on_top = [key for key in _ON_TOP if config.get(key)]
    config |= {kind.DEPTH: chosen.cut} | dict.fromkeys(on_top, False)

    recognizer = None
    if any(name.endswith("ForCTC") for name in whole.architectures or ()):
        recognizer = HuggingFaceModel(source, torch.device("cpu"), strict=False)
        model, extractor = recognizer.network, recognizer.extractor
    else:
        choose_adapter(source, (), strict=False)
        with hub.loading(source.name, "speech"):
            extractor = hub.load_part("AutoFeatureExtractor", source)
            model = hub.load_part("AutoModel", source)
    weights = kind.encoder_of(model).state_dict()

    encoder: Wav2Vec2 | Transfer
    if chosen.method == "full" and whole.model_type in FAMILY:
        name, stored = PRETRAINED, _wav2vec2_settings(config, extractor, chosen.dropout)
        encoder = Wav2Vec2(None, **stored)
        encoder.model.load_state_dict({key: weights[key] for key in encoder.model.state_dict()})
    else:
        name = TRANSFER
        stored = asdict(chosen) | {
            "config": config,
            "extractor": _plain(extractor.to_json_string()),
        }
        encoder = Transfer(None, weights, **stored)
    message = "Using %d of the %d layers of %s, with encoder.method=%s."
    _log.info(message, chosen.cut, depth, source.name, chosen.method)

    units = "phones" if recognizer and recognizer.units == "phones" else kind.UNITS
    outputs = {}
    # Its output layer is of use only on the frames that it learnt from.
    if recognizer and chosen.cut == depth and chosen.method != "bilstm" and not on_top:
        outputs = _output_rows(recognizer)
    network = Network(ModelConfig({"name": name, **stored}, None, units, [BLANK], False), encoder)
    return Pretrained(network, outputs)


def _plain(text: str) -> dict[str, Any]:
    """Without where the model came from, or which transformers read it."""
    stored = json.loads(text)
    return {x: stored[x] for x in stored if x not in ("_name_or_path", "transformers_version")}


def _wav2vec2_settings(
    config: dict[str, Any], extractor: Any, dropout: float | None
) -> dict[str, Any]:
    return {
        "config": config,
        "sample_rate": extractor.sampling_rate,
        "normalize": extractor.do_normalize,
        "dropout": config["hidden_dropout"] if dropout is None else dropout,
    }


def _output_rows(model: HuggingFaceModel) -> dict[str | None, tuple[Tensor, Tensor]]:
    """Each unit's weights and bias, under the name that it would have in a model of ours."""
    network, vocabulary = model.network, model.vocabulary
    head = network.lm_head if hasattr(network, "lm_head") else network.ctc_head
    rows = list(zip(head.weight.detach().flatten(1), head.bias.detach(), strict=True))
    outputs: dict[str | None, tuple[Tensor, Tensor]] = {None: rows[vocabulary.blank]}
    for unit, token in enumerate(vocabulary.tokens):
        if token == vocabulary.word_boundary and token != PIECE_MARK:
            token = " "
        elif model.units == "chars" and len(token) == 1 and token != PIECE_MARK:
            token = Normalizer()(token) or token
        if unit != vocabulary.blank:
            outputs.setdefault(token, rows[unit])
    return outputs
