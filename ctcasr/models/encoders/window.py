"""A feed-forward network over a short window of frames, as in hybrid DNN-HMM systems.

It cannot see a sound from far away, so what it says of a frame is about that moment.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcasr.models.encoders.subsampling import padding_of
from ctcasr.models.settings import WindowSettings


class Window(nn.Module):
    """With the settings of ``WindowSettings``."""

    stride = 1

    def __init__(self, bands: int, **settings: Any) -> None:
        super().__init__()
        size = WindowSettings(**settings)
        self.width, self.context = size.width, size.context
        self.projection = nn.Linear(bands * (2 * size.context + 1), size.width)
        self.layers = nn.ModuleList(nn.Linear(size.width, size.width) for _ in range(size.layers))
        self.dropout = nn.Dropout(size.dropout)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        features = features.masked_fill(padding_of(lengths, features)[:, :, None], 0)
        padded = functional.pad(features, (0, 0, self.context, self.context))
        count = features.shape[1]
        windows = torch.cat([padded[:, x : x + count] for x in range(2 * self.context + 1)], dim=2)
        frames = self.projection(windows).relu()
        for layer in self.layers:
            frames = frames + self.dropout(layer(frames).relu())
        return frames, lengths
