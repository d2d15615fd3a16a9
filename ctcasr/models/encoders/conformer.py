"""A Conformer (Gulati and others, 2020), with rotary positions (Su and others, 2021).

Rotary positions are relative, yet leave attention a plain product, which torch fuses. The
convolution module has layer norm for batch norm, so that an output never depends on the padding.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcasr.models.encoders.subsampling import Subsampling, padding_of
from ctcasr.models.settings import ConformerSettings

_LONGEST_PERIOD = 10_000  # about, in frames for each radian


class Conformer(nn.Module):
    """With the settings of ``ConformerSettings``."""

    def __init__(self, bands: int, **settings: Any) -> None:
        super().__init__()
        size = ConformerSettings(**settings)
        self.stride, self.width = size.stride, size.width
        self._pairs = size.width // size.heads // 2
        self.front = Subsampling(bands, size.channels, size.stride, size.width)
        self.layers = nn.ModuleList(_Layer(size) for _ in range(size.layers))

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_intermediate(features, lengths)[:2]

    def forward_intermediate(
        self, features: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """What ``forward`` gives, and then the middle layer's frames."""
        frames, lengths = self.front(features, lengths)
        middle = frames = frames.transpose(0, 1)
        kept, device = ~padding_of(lengths, frames), frames.device
        rates = _LONGEST_PERIOD ** (-torch.arange(self._pairs, device=device) / self._pairs)
        angles = torch.arange(frames.shape[1], device=device)[:, None] * rates
        turns = angles.cos(), angles.sin()
        for depth, layer in enumerate(self.layers, 1):
            frames = layer(frames, kept, turns)
            if depth == len(self.layers) // 2:
                middle = frames
        return frames, lengths, middle


class _Layer(nn.Module):
    def __init__(self, size: ConformerSettings) -> None:
        super().__init__()
        self.before, self.after = _feed_forward(size.width), _feed_forward(size.width)
        self.attention = _Attention(size.width, size.heads)
        self.convolution = _Convolution(size.width, size.kernel)
        self.norm, self.dropout = nn.LayerNorm(size.width), nn.Dropout(size.dropout)

    def forward(self, frames: Tensor, kept: Tensor, turns: tuple[Tensor, Tensor]) -> Tensor:
        frames = frames + self.dropout(self.before(frames)) / 2
        frames = frames + self.dropout(self.attention(frames, kept, turns))
        frames = frames + self.dropout(self.convolution(frames, kept))
        return self.norm(frames + self.dropout(self.after(frames)) / 2)


def _feed_forward(width: int) -> nn.Module:
    inner, outer = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
    return nn.Sequential(nn.LayerNorm(width), inner, nn.SiLU(), outer)


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm, self._head = nn.LayerNorm(width), (heads, width // heads)
        self.query, self.key, self.value, self.outer = (nn.Linear(width, width) for _ in range(4))

    def forward(self, frames: Tensor, kept: Tensor, turns: tuple[Tensor, Tensor]) -> Tensor:
        normed, shape = self.norm(frames), (frames.shape[0], frames.shape[1], *self._head)
        query, key, value = (
            each(normed).reshape(shape).transpose(1, 2)
            for each in (self.query, self.key, self.value)
        )
        attended = functional.scaled_dot_product_attention(
            self._rotated(query, *turns), self._rotated(key, *turns), value, kept[:, None, None]
        )
        return self.outer(attended.transpose(1, 2).flatten(2))

    def _rotated(self, heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        x, y = heads.split(self._head[1] // 2, dim=3)
        return torch.cat([x * cos - y * sin, x * sin + y * cos], dim=3).to(heads.dtype)


class _Convolution(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.norm, self.inner = nn.LayerNorm(width), nn.Linear(width, 2 * width)
        self.mixing = nn.Conv2d(width, width, (1, kernel), padding=(0, kernel // 2), groups=width)
        self.second_norm, self.outer = nn.LayerNorm(width), nn.Linear(width, width)

    def forward(self, frames: Tensor, kept: Tensor) -> Tensor:
        gated = functional.glu(self.inner(self.norm(frames))) * kept[:, :, None]
        # N channels-last images that are T high and 1 wide, so nothing is copied. With time as the
        # width it is slower, and for 16 channels or fewer in bfloat16, oneDNN never returns.
        images, mixing = gated[:, :, None].permute(0, 3, 1, 2), self.mixing
        upright, padding = mixing.weight.transpose(2, 3), (mixing.kernel_size[1] // 2, 0)
        around = functional.conv2d(images, upright, mixing.bias, 1, padding, 1, mixing.groups)
        around = around.permute(0, 2, 3, 1)[:, :, 0]
        return self.outer(functional.silu(self.second_norm(around)))
