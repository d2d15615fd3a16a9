"""Transfer learning that a CPU can afford: a pretrained encoder of which little or nothing learns.

| method   | cached               | learns                                     |
|----------|----------------------|--------------------------------------------|
| bilstm   | every layer          | a new BiLSTM                               |
| layers   | all below the top    | the top layers                             |
| adapters | all below the top    | a bottleneck after each of the top layers  |
| full     | the embedding        | every layer                                |
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from ctcasr.errors import require
from ctcasr.models.encoders.bilstm import BiLSTM
from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones import find_backbone
from ctcasr.models.pretrained.backbones.backbone import Backbone, PretrainedEncoder, digest
from ctcasr.models.pretrained.int8 import quantize
from ctcasr.models.settings import TransferSettings

_LSTM_FRAME_SECONDS = 0.02
_LSTM_DROPOUT = 0.2
_ADAPTER_SIZE = 64


class Transfer(PretrainedEncoder):
    """``top_layers`` are those that learn, or get adapters."""

    def __init__(
        self, bands: None, model: Any = None, /, *, top_layers: int, **settings: Any
    ) -> None:
        super().__init__()
        config, extractor = settings.pop("config"), settings.pop("extractor")
        chosen, kind = TransferSettings(**settings), find_backbone(config["model_type"])
        backbone = kind(model or kind.build(hub.config_to_train(config, chosen.dropout)), extractor)
        backbone.separate_layers()
        cached = len(backbone.layers) - top_layers

        self.stride, self.width = 1, backbone.width
        self.layers, self.adapters = nn.ModuleList(), nn.ModuleList()
        self.lstm: BiLSTM | None = None
        if chosen.method == "bilstm":
            inputs = chosen.lstm_inputs
            self.bottleneck = nn.Linear(self.width, inputs) if inputs else nn.Identity()
            self.lstm = _lstm(inputs or self.width, backbone.frame_seconds, chosen)
            self.stride, self.width = self.lstm.stride, self.lstm.width
        elif chosen.method == "adapters":
            self.adapters += [_adapter(x, self.width, chosen) for x in backbone.layers[cached:]]
        else:
            self.layers += backbone.layers[cached:]
            del backbone.layers[cached:]
        self.norm = backbone.norm if self.lstm is None else nn.Identity()
        del backbone.norm
        self.freezes_itself = chosen.method != "full"
        if chosen.int8:
            quantize(backbone.layers[:cached])
        self.front_end = FrozenLayers(backbone, cached, (config, extractor), chosen)

    @property
    def frozen_weights(self) -> Backbone:
        return self.front_end.backbone

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if self.lstm is not None:
            return self.lstm(self.bottleneck(features), lengths)
        backbone = self.front_end.backbone
        layers = backbone.layers[self.front_end.cached :] if self.adapters else self.layers
        return self.norm(backbone.run(layers, features, lengths, self.adapters)), lengths


class FrozenLayers:
    """A ``FrontEnd`` whose energies are the output of a backbone's first ``cached`` layers.

    ``settings`` is transformers' part of what decides that output, apart from the weights. For a
    BiLSTM, which starts from random weights, it is standardised.
    """

    is_pretrained = True

    def __init__(
        self, backbone: Backbone, cached: int, settings: Any, chosen: TransferSettings
    ) -> None:
        self.backbone = backbone.eval().requires_grad_(False)
        self.cached, self._settings = cached, settings
        self._standardize, self._silence = chosen.method == "bilstm", chosen.silence_frames or 0
        self.sample_rate, self.bands = backbone.sample_rate, backbone.width
        self.frame_seconds, self.frame_offset = backbone.frame_seconds, backbone.frame_offset

    def __deepcopy__(self, memo: dict[int, Any]) -> FrozenLayers:
        """The moving average of a network shares its frozen weights."""
        return self

    @cached_property
    def identity(self) -> str:
        return digest((self.cached, self._silence, self._settings), self.backbone)

    def energies(self, waveform: Tensor) -> Tensor:
        waveform = waveform.to(next(self.backbone.parameters()).device)
        return self.backbone.encode(waveform, self.cached, self._silence)

    def normalize(self, energies: Tensor) -> Tensor:
        """Frame by frame. CMVN over the utterance, as for log-mels, makes more errors here."""
        return functional.layer_norm(energies, (self.bands,)) if self._standardize else energies


def _lstm(bands: int, frame_seconds: float, chosen: TransferSettings) -> BiLSTM:
    return BiLSTM(
        bands,
        channels=0,
        stride=chosen.lstm_stride or max(round(_LSTM_FRAME_SECONDS / frame_seconds), 1),
        layers=chosen.lstm_layers,
        cells=chosen.lstm_cells,
        dropout=_LSTM_DROPOUT if chosen.dropout is None else chosen.dropout,
    )


def _adapter(layer: Any, width: int, chosen: TransferSettings) -> nn.Module:
    """MMS's own, taken out of its layer, or else a new one of that form which at first adds 0."""
    dropout = nn.Dropout(chosen.dropout or 0.0)
    if (own := getattr(layer, "adapter_layer", None)) is not None:
        size = own.linear_1.out_features
        rule = f"left out, as the model has adapters of its own, of size {size}"
        require(chosen.adapter_size in (None, size), "encoder.adapter_size", rule)
        layer.adapter_layer = None
        return nn.Sequential(own, dropout)
    size = chosen.adapter_size or _ADAPTER_SIZE
    up = nn.Linear(size, width)
    nn.init.zeros_(up.weight)
    nn.init.zeros_(up.bias)
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, size), nn.ReLU(), up, dropout)
