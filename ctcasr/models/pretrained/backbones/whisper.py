"""Whisper's encoder, on audio of any length.

Whisper learnt from audio that was padded to 30 seconds, which costs a short utterance many times
its own work. Here the position table is cut to the input's length. Audio that is longer than the
table is taken in equal windows, which each start at its first position and do not attend to one
another.

Whisper's attention has come to rely on that padding. So in ``encode`` a few frames of silence stand
for it: they are spread evenly over the rest of the table, and each is weighted in attention by the
number of frames that it stands for.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ctcasr.devices import is_being_exported, send
from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.backbones.backbone import (
    MASKED,
    Backbone,
    attention_bias,
    inside,
    through,
)
from ctcasr.models.pretrained.extractors import WhisperFeatures

_TAIL = 5  # frames of zeros after the audio, of which the last two hear none of it


class WhisperBackbone(Backbone):
    TYPES = ("whisper",)
    DEPTH = "encoder_layers"
    FROZEN_SHARE = 3 / 4
    SILENCE = 16

    frame_offset = 0.0

    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        super().__init__(model, extractor)
        self.conv1, self.conv2, self.positions = model.conv1, model.conv2, model.embed_positions
        self.layers, self.norm = model.layers, model.layer_norm
        self.features = WhisperFeatures(hub.extractor_from("WhisperFeatureExtractor", extractor))
        self.frame_seconds = self.features.hop * self.conv2.stride[0] / self.sample_rate

    @staticmethod
    def build(config: Any) -> Any:
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        with torch.device("meta"):  # Drawing weights would take longer than loading them does.
            return WhisperEncoder(config).float().to_empty(device="cpu")

    @staticmethod
    def encoder_of(model: Any) -> Any:
        return model.base_model.encoder

    def embed(self, waveform: Tensor) -> Tensor:
        frames = self._convolved(waveform)
        time = torch.arange(frames.shape[1], device=frames.device)
        return frames + self.positions(time % self._window(time[-1] + 1))

    def encode(self, waveform: Tensor, depth: int, silence: int) -> Tensor:
        if not silence:
            return super().encode(waveform, depth, silence)
        samples = hub.prepared(waveform, self.sample_rate, False)[0]
        tail = round(_TAIL * self.frame_seconds * self.sample_rate)
        sound = self._convolved(functional.pad(samples, (0, tail)))[:, :-1]  # the last has an edge
        time, spread = (torch.arange(n, device=sound.device) for n in (sound.shape[1], silence))
        window, most = self._window(time[-1] + 1), self.positions.num_embeddings
        later = window + (2 * spread + 1) * (most - window) // (2 * silence)
        frames = torch.cat([sound, sound[:, -1:].expand(-1, silence, -1)], dim=1)
        frames = frames + self.positions(torch.cat([time % window, later.clamp(max=most - 1)]))

        weight = ((most - window) / silence).clamp(min=1e-9).log()
        apart = (time // window)[:, None] != time // window
        bias = functional.pad(apart.float() * MASKED, (0, silence, 0, silence))
        bias = bias + torch.cat([torch.zeros_like(time).float(), weight.expand(silence)])
        arguments = {"attention_mask": bias[None, None], "layer_head_mask": None}
        return through(self.layers[:depth], frames, arguments)[0, : 1 - _TAIL - silence]

    def layer_arguments(self, frames: Tensor, lengths: Tensor) -> dict[str, Any]:
        if is_being_exported() or frames.shape[1] > self.positions.num_embeddings:
            time, ends = torch.arange(frames.shape[1]), lengths[:, None]
            window = torch.minimum(time, ends - 1) // self._window(ends)
            pairs = (window[:, :, None] == window[:, None]) & (time < ends)[:, None]
            allowed: Tensor | None = send(pairs, frames.device)
        else:
            allowed = inside(frames, lengths)
        # transformers 4 requires the second.
        return {"attention_mask": attention_bias(allowed), "layer_head_mask": None}

    def _convolved(self, waveform: Tensor) -> Tensor:
        hidden = functional.gelu(self.conv1(self.features(waveform)))
        return functional.gelu(self.conv2(hidden)).transpose(1, 2)

    def _window(self, frames: Tensor) -> Tensor:
        """The length of the fewest equal windows that cover so many frames."""
        most = self.positions.num_embeddings
        windows = (frames + most - 1) // most
        return (frames + windows - 1) // windows
