"""Dropout whose mask is drawn in bulk. torch's CPU draws each element by itself, on one thread."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 1 << 16


class Dropout(nn.Dropout):
    """torch's generator still decides the mask, as it gives the seed."""

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _LEVELS)
        if not (self.training and input.is_cpu and 0 < dropped < _LEVELS):
            return super().forward(input)
        generator, count = np.random.SFC64(int(torch.randint(1 << 62, ()))), input.numel()
        draws = generator.random_raw(-(-count // 4)).view(np.uint16)[:count]
        mask = (draws >= dropped).astype(np.float32)
        mask *= _LEVELS / (_LEVELS - dropped)
        return input * torch.from_numpy(mask).view(input.shape)
