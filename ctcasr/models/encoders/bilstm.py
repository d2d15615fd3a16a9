"""Strided convolutions, then residual pre-norm BiLSTM layers, each after a convolutional block.

An utterance's output never depends on its padding. The convolutions see zeros past its end, as
they would if it were alone, and normalisation is by frame.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from ctcasr.models.encoders.bidirectional import bidirectional
from ctcasr.models.encoders.subsampling import Subsampling, padding_of
from ctcasr.models.settings import BiLSTMSettings

_STORED_NAMES = {"forward_lstm.": "ahead.", "backward_lstm.": "back."}  # in model folders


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

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames, lengths = self.front(features, lengths)  # time-first, as the LSTM likes it
        kept = ~padding_of(lengths, frames.transpose(0, 1)).T[:, :, None]
        for place, layer in enumerate(self.layers):
            if self.blocks:
                frames = self.blocks[place](frames, kept)
            frames = layer(frames, lengths)
        return self.norm(frames).transpose(0, 1), lengths


class _Layer(nn.Module):
    def __init__(self, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(2 * hidden_size)
        self.forward_lstm = nn.LSTM(2 * hidden_size, hidden_size)
        self.backward_lstm = nn.LSTM(2 * hidden_size, hidden_size)
        self.dropout = nn.Dropout(dropout)
        self._register_state_dict_hook(_to_stored_names)
        self._register_load_state_dict_pre_hook(_from_stored_names)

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
        self.dropout = nn.Dropout(dropout)

    def forward(self, frames: Tensor, kept: Tensor) -> Tensor:
        normed = self.norm(frames) * kept
        return frames + self.mixed(normed + self.convolved(normed))

    def convolved(self, frames: Tensor) -> Tensor:
        # (T, N, width) is a channels-last image that is T high and N wide, so nothing is copied.
        return self.mixing(frames[None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[0]

    def mixed(self, frames: Tensor) -> Tensor:
        return self.dropout(self.outer(functional.silu(self.inner(frames))))


def _to_stored_names(layer: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for ours, stored in _STORED_NAMES.items():
        _rename(state, prefix + ours, prefix + stored)


def _from_stored_names(state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for ours, stored in _STORED_NAMES.items():
        _rename(state, prefix + stored, prefix + ours)


def _rename(state: dict[str, Tensor], old: str, new: str) -> None:
    for name in [name for name in state if name.startswith(old)]:
        state[new + name.removeprefix(old)] = state.pop(name)
