"""Hugging Face's CTC models, to recognise with."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ctcasr.audio import Waveform
from ctcasr.devices import choose_device
from ctcasr.errors import InputError
from ctcasr.models.network import Pretrained, unpadded
from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.names import HubName
from ctcasr.models.pretrained.tokens import adapters_of, choose_adapter, units_of
from ctcasr.models.pretrained.wav2vec2 import prepared
from ctcasr.models.protocol import LogProbs
from ctcasr.text import Normalizer

_LANGUAGE_MODEL = "language_model"  # the folder in which pyctcdecode keeps one
_SPAN = 2.56  # seconds: a whole number of frames, be they 10 ms times any power of two
_log = logging.getLogger(__name__)


class HuggingFaceModel(nn.Module):
    """An ``AutoModelForCTC`` with its own feature extractor and tokens.

    Unless ``strict``, a model that has no adapter for the source's language keeps its usual one.
    """

    synthetic = False
    steps = None
    normalizer = Normalizer()

    def __init__(self, source: HubName, device: torch.device, *, strict: bool = True) -> None:
        super().__init__()
        with hub.loading(source.name, "CTC"):
            self.network, report = hub.load_part(
                "AutoModelForCTC", source, output_loading_info=True, return_dict=True
            )
            if any("head" in key for key in report["missing_keys"]):
                raise ValueError("it has no trained output layer, so fine-tune it with init=")
            self.extractor = hub.load_part("AutoFeatureExtractor", source)
            self._tokenizer = hub.load_part("AutoTokenizer", source)
            self._load_adapter(source, strict)
        self.float().to(device).eval()
        self.sample_rate: int = self.extractor.sampling_rate
        self.folder = Path(source.name) if Path(source.name).is_dir() else None
        silence = self._on_silence(1)
        self.units, self.vocabulary = units_of(self._tokenizer, self.network.config, silence)
        self.label_priors: LogProbs | None = None
        self.frame_seconds, self.frame_offset = self._timing(len(silence))

    def _load_adapter(self, source: HubName, strict: bool) -> None:
        adapters = adapters_of(self._tokenizer)
        chosen = choose_adapter(source, adapters, strict=strict)
        if chosen and chosen != self._tokenizer.target_lang:
            # from_pretrained's target_lang would take the adapter from the main revision.
            self.network.load_adapter(chosen, revision=source.revision)
            self._tokenizer.set_target_lang(chosen)
        if len(adapters) > 1:
            message = "Using the %s adapter of %s, one of %d. NAME:ADAPTER chooses another."
            _log.info(message, self._tokenizer.target_lang, source.name, len(adapters))

    def _timing(self, frames_in_a_second: int) -> tuple[float, float]:
        """The seconds from one frame to the next, and the time of the first one's centre."""
        config = self.network.config
        adapter = getattr(self.network.base_model, "adapter", None)
        convolutions = [
            next(each for each in layer.modules() if isinstance(each, nn.Conv1d))
            for layer in (adapter.layers if adapter else ())
        ]
        stride = math.prod(each.stride[0] for each in convolutions)
        if hasattr(config, "conv_stride"):
            seconds = math.prod(config.conv_stride) / self.sample_rate
        else:  # Other architectures state their stride in many ways, so it is measured.
            span = _SPAN * (stride // math.gcd(stride, 2**7))
            seconds = span / (len(self._on_silence(1 + span)) - frames_in_a_second) / stride
        # Parakeet's convolutions are all centred, and so is its spectrogram.
        offset = 0.0 if config.model_type == "parakeet_ctc" else seconds / 2
        for each in convolutions:
            offset += ((each.kernel_size[0] - 1) / 2 - int(each.padding[0])) * seconds
            seconds *= each.stride[0]
        return seconds, offset

    def _on_silence(self, seconds: float) -> LogProbs:
        return self.log_probs([np.zeros(round(seconds * self.sample_rate), "f")])[0]

    @torch.inference_mode()
    def log_probs(self, waveforms: Sequence[Waveform]) -> list[LogProbs]:
        return [self._run(waveform).cpu().numpy() for waveform in waveforms]

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        outputs = [self._run(each.numpy(force=True)) for each in unpadded(waveforms, lengths)]
        return nn.utils.rnn.pad_sequence(outputs), torch.tensor(list(map(len, outputs)))

    def _run(self, waveform: Waveform) -> Tensor:
        """One at a time: padding changes the output of a model with group norm."""
        inputs, device = hub.extract(self.extractor, waveform), self.network.device
        output = self.network(**{name: each.to(device) for name, each in inputs.items()})
        return output.logits[0].log_softmax(dim=1)

    def module(self) -> nn.Module:
        return self

    def save(self, folder: Path) -> None:
        for part in (self.network, self.extractor, self._tokenizer):
            part.save_pretrained(folder)

    def graph(self) -> nn.Module:
        if type(self.extractor).__name__ != "Wav2Vec2FeatureExtractor":
            raise InputError("Of Hugging Face's models, only the wav2vec2 family can be exported.")
        return _Graph(self.network, self.sample_rate, self.extractor.do_normalize)


class _Graph(nn.Module):
    def __init__(self, network: nn.Module, sample_rate: int, normalize: bool) -> None:
        super().__init__()
        self.network, self.sample_rate, self.normalize = network, sample_rate, normalize

    def forward(self, waveform: Tensor) -> Tensor:
        samples = prepared(waveform, self.sample_rate, self.normalize)
        return self.network(samples).logits[0].log_softmax(dim=1)


def load(source: HubName, device: str) -> HuggingFaceModel:
    model = HuggingFaceModel(source, choose_device(device))
    _mention_language_model(source)
    return model


def load_pretrained(source: HubName, settings: Mapping[str, Any]) -> Pretrained:
    from ctcasr.models.pretrained.fine_tuning import from_hub  # which imports this module

    return from_hub(source, settings)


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
