"""What our encoders begin with: strided convolutions that see zeros past an utterance's end."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcasr.devices import send


class Subsampling(nn.Module):
    """Two convolutions over time and frequency or, with no channels, one over time."""

    def __init__(self, mels: int, channels: int, stride: int, width: int) -> None:
        super().__init__()
        self.stride = stride
        self.convolutions = nn.ModuleList()
        if channels:
            self.convolutions += [
                nn.Conv2d(1, channels, (2 * stride + 1, 5), (stride, 2), (stride, 2)),
                nn.Conv2d(channels, channels, 3, (1, 2), 1),
            ]
            inputs = channels * ((mels + 3) // 4)
        else:
            inputs = mels * (2 * stride + 1)
        self.projection = nn.Linear(inputs, width)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        features = features.masked_fill(padding_of(lengths, features)[:, :, None], 0)
        lengths = (lengths + self.stride - 1) // self.stride
        if self.convolutions:
            first, second = self.convolutions
            # With one channel, only a permutation makes torch see the channels as last.
            maps = first(features[..., None].permute(0, 3, 1, 2))
            kept = ~padding_of(lengths, maps.transpose(1, 2))[:, None, :, None]
            maps = second((maps * kept).relu_()).relu_()
            windows = maps.permute(2, 0, 3, 1)
        else:
            padded = functional.pad(features, (0, 0, self.stride, self.stride))
            starts = torch.arange(0, features.shape[1], self.stride)[:, None]
            rows = send(starts + torch.arange(2 * self.stride + 1), features.device)
            windows = padded[:, rows].permute(1, 0, 3, 2)  # unfold's, which does not export
        return self.projection(windows.flatten(2)).float(), lengths


def padding_of(lengths: Tensor, batch: Tensor) -> Tensor:
    """``(N, T)``: which frames of a batch-first tensor lie past their utterance's end."""
    return send(torch.arange(batch.shape[1]) >= lengths[:, None], batch.device)
