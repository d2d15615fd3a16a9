"""What every kind of pretrained encoder is to us: an embedding, a stack of layers, and a norm."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ctcasr.devices import send
from ctcasr.models.pretrained import hub

MASKED = -1e9  # finite in bfloat16 too, so that no softmax can be of nothing but -inf


class Backbone(nn.Module):
    """Made of transformers' encoder and its feature extractor's settings.

    A kind keeps the modules that ``embed`` and ``layer_arguments`` use, and sets ``layers``.
    """

    TYPES: ClassVar[tuple[str, ...]]  # transformers' model types
    DEPTH: ClassVar[str] = "num_hidden_layers"  # the config's name for the number of layers
    METHOD: ClassVar[str] = "bilstm"  # the default of encoder.method
    UNITS: ClassVar[str] = "chars"  # and of text.units
    # Of its layers, those that a BiLSTM sits on. The top ones serve the pretraining's own task.
    FROZEN_SHARE: ClassVar[float] = 2 / 3
    SILENCE: ClassVar[int] = 0  # the default of encoder.silence_frames

    layers: nn.ModuleList
    frame_seconds: float
    frame_offset: float

    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        super().__init__()
        self.sample_rate: int = extractor["sampling_rate"]
        self.width: int = model.config.hidden_size
        self.norm: nn.Module = nn.Identity()  # after the last layer

    @staticmethod
    def build(config: Any) -> Any:
        """transformers' encoder, whose weights are yet to be loaded."""
        return hub.transformers.AutoModel.from_config(config, trust_remote_code=False).float()

    @staticmethod
    def encoder_of(model: Any) -> Any:
        """The part of a published model that ``build`` makes."""
        return model.base_model

    def embed(self, waveform: Tensor) -> Tensor:
        """``(samples,)`` to the first layer's input, ``(1, T, width)``."""
        raise NotImplementedError

    def encode(self, waveform: Tensor, depth: int, silence: int) -> Tensor:
        """``(samples,)`` to the output of the first ``depth`` layers, ``(T, width)``.

        ``silence`` is ``encoder.silence_frames``, for a kind that learnt from padded audio.
        """
        frames = self.embed(waveform)
        length = torch.ones_like(frames[:, :, 0], dtype=torch.int64, device="cpu").sum(dim=1)
        return self.run(self.layers[:depth], frames, length)[0]

    def layer_arguments(self, frames: Tensor, lengths: Tensor) -> dict[str, Any]:
        """What each layer takes beside a batch ``(N, T, width)``, so that it reads no padding."""
        raise NotImplementedError

    def separate_layers(self) -> None:
        """Take out of the layers what all of them use, so that any may be run without the rest."""

    def run(
        self,
        layers: Iterable[nn.Module],
        frames: Tensor,
        lengths: Tensor,
        adapters: Iterable[nn.Module] = (),
    ) -> Tensor:
        """A batch through layers of this kind, each followed by any adapter."""
        return through(layers, frames, self.layer_arguments(frames, lengths), adapters)


def through(
    layers: Iterable[nn.Module],
    frames: Tensor,
    arguments: Mapping[str, Any],
    adapters: Iterable[nn.Module] = (),
) -> Tensor:
    for layer, adapter in zip(layers, list(adapters) or repeat(None), strict=False):
        output = layer(frames, **arguments)
        frames = output[0] if isinstance(output, tuple) else output
        if adapter is not None:
            frames = frames + adapter(frames)
    return frames


class PretrainedEncoder(nn.Module):
    """It is made as ``Encoder(None, model, **settings)``, of transformers' encoder.

    Without the ``model`` its weights are yet to be loaded. Among the settings, ``config`` and
    ``extractor`` are transformers' own, as plain values.
    """

    def train(self, mode: bool = True) -> PretrainedEncoder:
        """Batch norm keeps its pretrained statistics, as a small padded batch's would be worse."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d):
                module.eval()
        return self


def digest(settings: Any, module: nn.Module) -> str:
    """A front end's ``identity``, from its weights and all else that decides its output."""
    found = hashlib.sha256(ascii(settings).encode())
    for weight in module.state_dict().values():
        found.update(weight.contiguous().numpy(force=True).data)
    return found.hexdigest()


def inside(frames: Tensor, lengths: Tensor) -> Tensor | None:
    """``(N, T)``: which frames are not padding. An utterance alone has none, and needs no mask."""
    if len(lengths) == 1:
        return None
    return send(torch.arange(frames.shape[1]) < lengths[:, None], frames.device)


def attention_bias(allowed: Tensor | None) -> Tensor | None:
    """``(N, 1, T, T)`` to add to attention's scores, from the keys ``(N, T)`` or the pairs."""
    if allowed is None:
        return None
    bias = (~allowed).float() * MASKED
    return bias[:, None] if bias.ndim == 3 else bias[:, None, None].expand(-1, 1, bias.shape[1], -1)
