"""From a Hugging Face model's name to a network to recognise with, or to fine-tune."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor

from ctcasr.decoding.vocabulary import PIECE_MARK
from ctcasr.devices import choose_device
from ctcasr.errors import require
from ctcasr.models.encoders import TRANSFER, WAV2VEC2, find_encoder
from ctcasr.models.network import BLANK, ModelConfig, Network, Pretrained
from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones import find_backbone
from ctcasr.models.pretrained.ctc_model import HuggingFaceModel
from ctcasr.models.pretrained.language import language_of
from ctcasr.models.pretrained.names import HubName
from ctcasr.models.pretrained.tokens import choose_adapter
from ctcasr.models.settings import LATENCY_KEYS, TransferSettings
from ctcasr.text import Normalizer

# Layers between the last transformer layer and the output layer, which are left out.
_ON_TOP = "add_adapter", "use_intermediate_ffn_before_adapter"
_LANGUAGE_MODEL = "language_model"  # the folder in which pyctcdecode keeps one
_log = logging.getLogger(__name__)


def load(source: HubName, device: str) -> HuggingFaceModel:
    chosen, model = choose_device(device), HuggingFaceModel(source)
    if not source.language:
        model.normalizer = Normalizer(language=language_of(source, model.parts[2]))
    _mention_language_model(source)
    return model.to(chosen).eval()


def load_pretrained(source: HubName, settings: Mapping[str, Any], freeze: float) -> Pretrained:
    """With or without an output layer. ``settings`` are the ``TransferSettings`` given."""
    for key in LATENCY_KEYS:
        rule = "left out with a Hugging Face model, as none of them streams"
        require(key not in settings, f"encoder.{key}", rule)
    with hub.loading(source.name, "speech"):
        whole = hub.load_part("AutoConfig", source)
    kind = find_backbone(whole.model_type)
    config = _plain(getattr(whole, "encoder_config", whole).to_json_string(use_diff=False))
    chosen, depth = TransferSettings(**{"method": kind.METHOD, **settings}), config[kind.DEPTH]
    usual = math.ceil(depth * kind.FROZEN_SHARE) if chosen.method == "bilstm" else depth
    chosen.cut = chosen.cut or usual
    require(chosen.cut <= depth, "encoder.cut", f"at most {depth}, the layers of {source.name}")
    is_frozen = chosen.method == "bilstm"
    chosen.int8 = is_frozen if chosen.int8 is None else chosen.int8
    if is_frozen and chosen.silence_frames is None:
        chosen.silence_frames = kind.SILENCE
    on_top = [key for key in _ON_TOP if config.get(key)]
    config |= {kind.DEPTH: chosen.cut} | dict.fromkeys(on_top, False)
    stored = asdict(chosen) | {"top_layers": _top_layers(chosen.method, chosen.cut, freeze)}

    recognizer = None
    if any(name.endswith("ForCTC") for name in whole.architectures or ()):
        recognizer = HuggingFaceModel(source, strict=False)
        published, extractor, _ = recognizer.parts
    else:
        choose_adapter(source, (), strict=False)
        with hub.loading(source.name, "speech"):
            extractor = hub.load_part("AutoFeatureExtractor", source)
            published = hub.load_part("AutoModel", source)
    model = kind.build(hub.config_to_train(config, chosen.dropout))
    weights = kind.encoder_of(published).state_dict()
    model.load_state_dict({key: weights[key] for key in model.state_dict()})
    message = "Using %d of the %d layers of %s, with encoder.method=%s."
    _log.info(message, chosen.cut, depth, source.name, chosen.method)

    name = WAV2VEC2 if chosen.method == kind.METHOD == "full" else TRANSFER
    stored |= {"config": config, "extractor": _plain(extractor.to_json_string())}
    units = "phones" if recognizer and recognizer.units == "phones" else kind.UNITS
    encoder = find_encoder(name)(None, model, **stored)
    network = Network(ModelConfig({"name": name, **stored}, None, units, [BLANK], False), encoder)
    # Its output layer is of use only on the frames that it learnt from.
    if recognizer and chosen.cut == depth and chosen.method != "bilstm" and not on_top:
        return Pretrained(network, _output_rows(recognizer), chosen.method)
    return Pretrained(network, {}, chosen.method)


def _top_layers(method: str | None, depth: int, freeze: float) -> int:
    """How many layers are run in every epoch, given ``train.freeze``. Those below are cached."""
    if method in ("full", "bilstm"):
        require(freeze >= 0, "train.freeze", f"a share from 0 to 1 with encoder.method={method}")
        return depth if method == "full" else 0
    if not freeze and method == "layers":
        return max(depth // 3, 1)
    top = round(-freeze) if freeze < 0 else depth - int(freeze * depth + 1e-6)
    require(0 < top <= depth, "train.freeze", f"under 1 and at least -{depth}, for {depth} layers")
    return top


def _plain(text: str) -> dict[str, Any]:
    """Without where the model came from, or which transformers read it."""
    stored = json.loads(text)
    return {x: stored[x] for x in stored if x not in ("_name_or_path", "transformers_version")}


def _output_rows(model: HuggingFaceModel) -> dict[str | None, tuple[Tensor, Tensor]]:
    """Each unit's weights and bias, under the name that it would have in a model of ours."""
    network, vocabulary = model.parts[0], model.vocabulary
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


def _mention_language_model(source: HubName) -> None:
    """It may be gigabytes, and most are KenLM binaries, so it is neither fetched nor used."""
    folder, weights = Path(source.name, _LANGUAGE_MODEL), ""
    found = folder.is_dir()
    with suppress(OSError, ValueError, KeyError, TypeError):
        file = hub.transformers.utils.cached_file(
            source.name, f"{_LANGUAGE_MODEL}/attrs.json", revision=source.revision
        )
        found, stated = found or bool(file), json.loads(Path(file).read_bytes())
        weights = " decoder.lm_weight={alpha} decoder.word_bonus={beta}".format(**stated)
    if not found:
        return
    if arpa := min(folder.glob("*.arpa*"), default=None):
        remedy = f"To decode with it, give decoder.lm={arpa}{weights}"
    else:
        remedy = (
            f"If it has an ARPA file, download that and give decoder.lm=FILE{weights}. A KenLM "
            "binary cannot be read, so make one from text with `ctcasr lm`."
        )
    message = "%s comes with a language model in %s/, which is not used unless it is named. %s"
    _log.warning(message, source.name, _LANGUAGE_MODEL, remedy)
