"""Strided convolutions, then residual pre-norm BiLSTM layers, each after a convolutional block.

An utterance's output never depends on its padding. The convolutions see zeros past its end, as
they would if it were alone, and normalisation is by frame.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcasr import cpu
from ctcasr.audio.features import CausalLogMel
from ctcasr.audio.settings import FeatureSettings
from ctcasr.devices import send
from ctcasr.errors import require
from ctcasr.models.encoders.bidirectional import backwards, bidirectional, in_float32
from ctcasr.models.encoders.protocol import Streaming
from ctcasr.models.encoders.subsampling import Subsampling, padding_of
from ctcasr.models.settings import BiLSTMSettings

_HISTORY = 2  # output frames of earlier features, which the subsampling's convolutions reach


class BiLSTM(nn.Module):
    """The default encoder, with the settings of ``BiLSTMSettings``."""

    def __init__(self, bands: int, **settings: Any) -> None:
        super().__init__()
        self.size = size = BiLSTMSettings(**settings)
        self.stride, self.width = size.stride, 2 * size.cells
        self.front = Subsampling(bands, size.channels, size.stride, self.width)
        self.layers = nn.ModuleList(_Layer(size.cells, size.dropout) for _ in range(size.layers))
        self.blocks = nn.ModuleList(
            _Block(self.width, size.kernel, size.dropout) for _ in self.layers if size.kernel
        )
        self.norm = nn.LayerNorm(self.width)

    @staticmethod
    def from_features(features: FeatureSettings, **settings: Any) -> BiLSTM:
        if settings.get("chunk_ms"):
            return LatencyControlledBiLSTM(CausalLogMel(features), **settings)
        return BiLSTM(features.mels, **settings)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames, lengths = self.front(features, lengths)  # time-first, as the LSTM likes it
        kept = ~padding_of(lengths, frames.transpose(0, 1)).T[:, :, None]
        for place, layer in enumerate(self.layers):
            if self.blocks:
                frames = self.blocks[place](frames, kept)
            frames = layer(frames, lengths)
        return self.norm(frames).transpose(0, 1), lengths


class LatencyControlledBiLSTM(BiLSTM):
    """With the same weights (Zhang and others, 2016).

    Each chunk goes through all the layers in a *window*, together with its look-ahead, so the delay
    does not grow with the depth. The backward LSTM starts afresh at the window's end, and
    convolutions see zeros past it. The forward LSTM carries its state from chunk to chunk, and
    gives zeros for the look-ahead (Xue and Yan, 2017). So it runs once over a batch in training.
    """

    def __init__(self, front_end: CausalLogMel, **settings: Any) -> None:
        super().__init__(front_end.bands, **settings)
        size, stride = self.size, self.stride
        self._reach = max(size.kernel // 2, 1)  # as an empty tensor crashes the ONNX exporter
        frame_ms = 1000 * front_end.frame_seconds * stride
        # The subsampling and the last frame's own window use up some of the look-ahead.
        least = frame_ms + 1000 * front_end.reach / front_end.sample_rate
        self.chunk = int((size.chunk_ms or 0) / frame_ms + 1e-6)
        require(self.chunk > 0, "encoder.chunk_ms", f"at least one output frame, {frame_ms:g} ms")
        ahead_ms = least if size.lookahead_ms is None else size.lookahead_ms
        require(ahead_ms >= least, "encoder.lookahead_ms", f"at least {least:g} with this stride")
        self.ahead = int((ahead_ms - least) / frame_ms + 1e-6)
        # Each layer carries on its block's last inputs, and its forward LSTM's two states.
        shapes = [(self._reach, 1, self.width), (1, 1, size.cells), (1, 1, size.cells)]
        context = _HISTORY * stride, (self.ahead + 1) * stride + 1
        self.streaming = Streaming(self.chunk, *context, shapes * size.layers)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        history, shapes = self.streaming.left_context, self.streaming.state_shapes
        frames, lengths = self._subsampled(functional.pad(features, (0, 0, history, 0)), lengths)
        chunks = -(-len(frames) // self.chunk)
        missing = chunks * self.chunk + self.ahead - len(frames)
        padded = functional.pad(frames, (0, 0, 0, 0, 0, missing))
        state = [frames.new_zeros(time, len(lengths), width) for time, _, width in shapes]
        outputs, _ = self._in_windows(padded, lengths, chunks, state)
        return outputs[: len(frames)].transpose(0, 1), lengths

    def forward_chunk(
        self, features: Tensor, remaining: Tensor, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        outputs, state = self._in_windows(*self._subsampled(features, remaining), 1, state)
        return outputs.transpose(0, 1), state

    def _subsampled(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The features begin with their left context, which the lengths do not count."""
        frames, lengths = self.front(features, lengths + self.streaming.left_context)
        return frames[_HISTORY:], lengths - _HISTORY

    def _in_windows(
        self, frames: Tensor, lengths: Tensor, chunks: int, carried: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """``(chunks * chunk + ahead, N, width)`` to the chunks' outputs, and what is carried on."""
        chunk, size, width = self.chunk, self.chunk + self.ahead, self.width
        starts, reach = torch.arange(chunks) * chunk, self._reach

        def windows(sequence: Tensor, span: int) -> Tensor:
            """``(span, chunks * N, ...)``: so many frames from each chunk's start."""
            rows = send((torch.arange(span)[:, None] + starts).flatten(), sequence.device)
            return sequence.index_select(0, rows).view(span, -1, sequence.shape[2])

        def in_order(batch: Tensor) -> Tensor:
            """The chunks of such windows, one after another."""
            return batch[:chunk].view(chunk, chunks, -1, width).transpose(0, 1).flatten(0, 1)

        sizes = (lengths - starts[:, None]).flatten().clamp(0, size)
        kept = send(torch.arange(size)[:, None] < sizes, frames.device)[:, :, None]
        frames, to_carry = windows(frames, size), []
        for place in range(len(self.layers)):
            inputs, hidden, cell = carried[3 * place : 3 * place + 3]
            layer: Any = self.layers[place]
            if self.blocks:
                block: Any = self.blocks[place]
                normed = block.norm(frames) * kept
                earlier = torch.cat([inputs, in_order(normed)])
                before, inputs = windows(earlier, reach), earlier[-reach:]
                around = block.convolved(torch.cat([before, normed]))[reach:]
                frames = frames + block.mixed(normed + around)
            with in_float32(frames):
                normed = layer.norm(frames).float()
                onward, (hidden, cell) = layer.forward_lstm(in_order(normed), (hidden, cell))
                onward = functional.pad(windows(onward, chunk), (0, 0, 0, 0, 0, self.ahead))
                both = torch.cat([onward, backwards(layer.backward_lstm, normed, sizes)], dim=2)
            frames = frames + layer.dropout(both)
            to_carry += [inputs, hidden, cell]
        return self.norm(in_order(frames)), to_carry


class _Layer(nn.Module):
    def __init__(self, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(2 * hidden_size)
        self.forward_lstm = nn.LSTM(2 * hidden_size, hidden_size)
        self.backward_lstm = nn.LSTM(2 * hidden_size, hidden_size)
        self.dropout = cpu.Dropout(dropout)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        both = bidirectional(self.forward_lstm, self.backward_lstm, self.norm(frames), lengths)
        return frames + self.dropout(both)


class _Block(nn.Module):
    """A convolution over time in each channel, then two layers across the channels."""

    def __init__(self, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mixing = nn.Conv2d(width, width, (kernel, 1), padding=(kernel // 2, 0), groups=width)
        self.inner = nn.Linear(width, 2 * width)
        self.outer = nn.Linear(2 * width, width)
        self.dropout = cpu.Dropout(dropout)

    def forward(self, frames: Tensor, kept: Tensor) -> Tensor:
        normed = self.norm(frames) * kept
        return frames + self.mixed(normed + self.convolved(normed))

    def convolved(self, frames: Tensor) -> Tensor:
        # (T, N, width) is a channels-last image that is T high and N wide, so nothing is copied.
        return self.mixing(frames[None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[0]

    def mixed(self, frames: Tensor) -> Tensor:
        return self.dropout(self.outer(functional.silu(self.inner(frames))))
