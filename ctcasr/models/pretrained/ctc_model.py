"""Hugging Face's CTC models, to recognise with."""

from __future__ import annotations

import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ctcasr.models.network import BLANK, ModelConfig, Network
from ctcasr.models.pretrained import extractors, hub
from ctcasr.models.pretrained.backbones.wav2vec2 import Wav2Vec2Backbone
from ctcasr.models.pretrained.language import write_card
from ctcasr.models.pretrained.names import HubName
from ctcasr.models.pretrained.tokens import adapters_of, choose_adapter, units_of
from ctcasr.models.pretrained.wav2vec2 import Wav2Vec2

_SPAN = 2.56  # seconds: a whole number of frames, be they 10 ms times any power of two
_log = logging.getLogger(__name__)


class HuggingFaceModel(Network):
    """An ``AutoModelForCTC`` with its own feature extractor and tokens, which is saved as one.

    Unless ``strict``, a model that has no adapter for the source's language keeps its usual one.
    """

    def __init__(self, source: HubName, *, strict: bool = True) -> None:
        with hub.loading(source.name, "CTC"):
            model, report = hub.load_part(
                "AutoModelForCTC", source, output_loading_info=True, return_dict=True
            )
            if any("head" in key for key in report["missing_keys"]):
                raise ValueError("it has no trained output layer, so fine-tune it with init=")
            extractor = hub.load_part("AutoFeatureExtractor", source)
            tokenizer = hub.load_part("AutoTokenizer", source)
            _load_adapter(model, tokenizer, source, strict)
        config, encoder = model.float().eval().config, None
        if config.model_type in Wav2Vec2Backbone.TYPES and not getattr(config, "add_adapter", 0):
            encoder = Wav2Vec2(None, model.base_model, extractor=extractor.to_dict())
        with torch.random.fork_rng(devices=[]):  # an output layer is drawn, only to be replaced
            unknown = ModelConfig({}, None, "chars", [BLANK], False)
            super().__init__(unknown, encoder or _Opaque(model, extractor))
        self.output = model.lm_head if encoder else nn.Identity()  # type: ignore[assignment]
        self.parts = model, extractor, tokenizer
        self.folder = Path(source.name) if Path(source.name).is_dir() else None
        [silence] = self.log_probs([np.zeros(self.sample_rate, "f")])
        self.units, self.vocabulary = units_of(tokenizer, config, silence)

    def save(self, folder: Path) -> None:
        for part in self.parts:
            part.save_pretrained(folder)
        if self.normalizer.language:
            write_card(folder, self.normalizer.language)


class _Opaque(nn.Module):
    """Any other architecture, which transformers runs whole. So all of it is a front end."""

    stride = 1

    def __init__(self, model: Any, extractor: Any) -> None:
        super().__init__()
        self.model, self._extractor, self.width = model, extractor, model.config.vocab_size
        self.sample_rate: int = extractor.sampling_rate
        ours = extractors.BY_THEIR_NAME.get(type(extractor).__name__)
        self.features, self.exportable = ours and ours(extractor), ours is not None
        self.frame_seconds, self.frame_offset = self._timing()

    @property
    def front_end(self) -> _Opaque:
        return self

    def energies(self, waveform: Tensor) -> Tensor:
        """The logits."""
        waveform = waveform.to(self.model.device)
        if self.features:
            return self.model(self.features(waveform)).logits[0]
        return self.model(**hub.extract(self._extractor, waveform)).logits[0]

    def normalize(self, energies: Tensor) -> Tensor:
        return energies

    def forward(self, logits: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return logits, lengths

    @torch.no_grad()
    def _timing(self) -> tuple[float, float]:
        """The seconds from one frame to the next, and the time of the first one's centre."""
        config, adapter = self.model.config, getattr(self.model.base_model, "adapter", None)
        convolutions = [
            next(each for each in layer.modules() if isinstance(each, nn.Conv1d))
            for layer in (adapter.layers if adapter else ())
        ]
        stride = math.prod(each.stride[0] for each in convolutions)
        if hasattr(config, "conv_stride"):
            seconds = math.prod(config.conv_stride) / self.sample_rate
        else:  # Other architectures state their stride in many ways, so it is measured.
            span = _SPAN * (stride // math.gcd(stride, 2**7))
            silences = (torch.zeros(round(x * self.sample_rate)) for x in (1, 1 + span))
            short, long = (len(self.energies(each)) for each in silences)
            seconds = span / (long - short) / stride
        # Parakeet's convolutions are all centred, and so is its spectrogram.
        offset = 0.0 if config.model_type == "parakeet_ctc" else seconds / 2
        for each in convolutions:
            offset += ((each.kernel_size[0] - 1) / 2 - int(each.padding[0])) * seconds
            seconds *= each.stride[0]
        return seconds, offset


def _load_adapter(model: Any, tokenizer: Any, source: HubName, strict: bool) -> None:
    adapters = adapters_of(tokenizer)
    chosen = choose_adapter(source, adapters, strict=strict)
    if chosen and chosen != tokenizer.target_lang:
        # from_pretrained's target_lang would take the adapter from the main revision.
        model.load_adapter(chosen, revision=source.revision)
        tokenizer.set_target_lang(chosen)
    if len(adapters) > 1:
        message = "Using the %s adapter of %s, one of %d. NAME:ADAPTER chooses another."
        _log.info(message, tokenizer.target_lang, source.name, len(adapters))
