"""Transfer learning that a CPU can afford: a pretrained encoder of which little or nothing learns.

| method   | cached               | learns                                     |
|----------|----------------------|--------------------------------------------|
| bilstm   | every layer          | a new BiLSTM                               |
| layers   | all below the top    | the top layers                             |
| adapters | all below the top    | a bottleneck after each of the top layers  |
| full     | the embedding        | every layer                                |
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

from ctcasr.errors import require
from ctcasr.models.encoders.bilstm import BiLSTM
from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones import find_backbone
from ctcasr.models.pretrained.frozen import FrozenEncoder
from ctcasr.models.settings import TransferSettings

_LSTM_FRAME_SECONDS = 0.04
_LSTM_DROPOUT = 0.2
_ADAPTER_SIZE = 64


class Transfer(nn.Module):
    """``config`` and ``extractor`` are transformers' own, as plain values, and already cut.

    ``weights`` are those of transformers' encoder. Without them they are random, to be loaded.
    """

    def __init__(
        self,
        bands: None,
        weights: Mapping[str, Tensor] | None = None,
        /,
        *,
        config: dict[str, Any],
        extractor: dict[str, Any],
        **settings: Any,
    ) -> None:
        super().__init__()
        chosen, kind = TransferSettings(**settings), find_backbone(config["model_type"])
        model = kind.build(hub.config_to_train(config, chosen.dropout)).float()
        if weights is not None:
            model.load_state_dict({name: weights[name] for name in model.state_dict()})
        backbone, self.method = kind(model, extractor), chosen.method
        depth = len(backbone.layers)
        usual = {"bilstm": 0, "layers": max(depth // 3, 1)}.get(str(self.method), depth)
        cached = depth - (chosen.top_layers or usual)
        require(cached >= 0, "encoder.top_layers", f"at most {depth}, the layers that are kept")

        self.stride, self.width = 1, backbone.width
        self.layers, self.adapters = nn.ModuleList(), nn.ModuleList()
        self.lstm: BiLSTM | None = None
        if self.method == "bilstm":
            self.lstm = _lstm(backbone.width, backbone.frame_seconds, chosen)
            self.stride, self.width = self.lstm.stride, self.lstm.width
        elif self.method == "adapters":
            self.adapters += [_adapter(x, self.width, chosen) for x in backbone.layers[cached:]]
        else:
            self.layers += backbone.layers[cached:]
            del backbone.layers[cached:]
        self.norm = backbone.norm if self.lstm is None else nn.Identity()
        del backbone.norm
        self.front_end = FrozenEncoder(backbone, cached, (config, extractor), self.lstm is not None)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if self.lstm is not None:
            return self.lstm(features, lengths)
        frozen = self.front_end
        layers = frozen.backbone.layers[frozen.cached :] if self.adapters else self.layers
        return self.norm(frozen.run(layers, features, lengths, self.adapters)), lengths

    def train(self, mode: bool = True) -> Transfer:
        """Batch norm keeps its pretrained statistics, as a small padded batch's would be worse."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d):
                module.eval()
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Transfer:
        """``to`` and its like also reach the frozen weights."""
        self.front_end.backbone._apply(fn, recurse)
        return super()._apply(fn, recurse)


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
