"""The plain stack of BiLSTM layers in Graves's papers on TIMIT, with the inputs that they use."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor, nn

from ctcasr.devices import send
from ctcasr.errors import require
from ctcasr.models.encoders.bidirectional import bidirectional
from ctcasr.models.settings import GravesSettings

_FIRST_WEIGHTS = 0.1  # they are drawn uniformly from within this of 0


class GravesLSTM(nn.Module):
    """With the settings of ``GravesSettings``."""

    stride = 1
    basis: Tensor

    def __init__(self, bands: int, **settings: Any) -> None:
        super().__init__()
        size = GravesSettings(**settings)
        require((cepstra := size.cepstra) <= bands, "encoder.cepstra", "at most features.mels")
        self.deltas, self.noise, self.width = size.deltas, size.noise, 2 * size.cells
        if cepstra:  # the DCT-II, whose first coefficient stands for the energy
            angles = torch.outer(torch.arange(bands) + 0.5, torch.arange(cepstra)) * math.pi / bands
            basis = nn.functional.normalize(angles.cos(), dim=0)
        else:  # the bands, and their mean for the energy
            basis = torch.cat([torch.eye(bands), torch.full((bands, 1), 1 / bands)], dim=1)
        self.register_buffer("basis", basis, persistent=False)
        inputs = [basis.shape[1] * (1 + size.deltas)] + [self.width] * (size.layers - 1)
        self.lstms = nn.ModuleList(nn.LSTM(each, size.cells) for each in inputs for _ in range(2))
        for weight in self.parameters():
            nn.init.uniform_(weight, -_FIRST_WEIGHTS, _FIRST_WEIGHTS)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        parts = [features.transpose(0, 1) @ self.basis]
        for _ in range(self.deltas):
            parts.append(_slope(parts[-1], lengths))
        frames = _cmvn(torch.cat(parts, dim=2), lengths)
        if self.training and self.noise:
            frames = frames + self.noise * torch.randn_like(frames)
        lstms = list(self.lstms)
        for forward, backward in zip(lstms[::2], lstms[1::2], strict=True):
            frames = bidirectional(forward, backward, frames, lengths)  # type: ignore[arg-type]
        return frames.transpose(0, 1), lengths


def _slope(frames: Tensor, lengths: Tensor) -> Tensor:
    """The regression over five frames of ``(T, N, width)``. An utterance's ends are repeated."""
    time = torch.arange(frames.shape[0])[:, None]

    def shifted(by: int) -> Tensor:
        rows = send(torch.minimum((time + by).clamp(min=0), lengths - 1), frames.device)
        return frames.gather(0, rows[:, :, None].expand_as(frames))

    return (shifted(1) - shifted(-1) + 2 * (shifted(2) - shifted(-2))) / 10


def _cmvn(frames: Tensor, lengths: Tensor) -> Tensor:
    inside = torch.arange(frames.shape[0])[:, None] < lengths
    shares = send((inside / lengths)[:, :, None], frames.device)
    centred = frames - (frames * shares).sum(0)
    return centred / ((centred.square() * shares).sum(0) + 1e-6).sqrt()
