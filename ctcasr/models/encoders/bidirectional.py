"""A bidirectional LSTM that never reads padding.

Each direction is an LSTM of its own, and the backward one runs on sequences reversed within their
lengths. Packed sequences would be exact too, but on the CPU they run several times slower.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ctcasr import cpu
from ctcasr.devices import send


def bidirectional(forward: nn.LSTM, backward: nn.LSTM, frames: Tensor, lengths: Tensor) -> Tensor:
    """``(T, N, inputs)`` to the two directions' outputs side by side."""
    if (fused := cpu.fused_bilstm(forward, backward, frames, lengths)) is not None:
        return fused
    with in_float32(frames):
        frames = frames.float()
        return torch.cat([forward(frames)[0], backwards(backward, frames, lengths)], dim=2)


def backwards(lstm: nn.LSTM, frames: Tensor, lengths: Tensor) -> Tensor:
    time, count = torch.arange(frames.shape[0])[:, None], frames.shape[1]
    source = torch.where(time < lengths, lengths - 1 - time, time)
    rows = send((source * count + torch.arange(count)).flatten(), frames.device)

    def reverse(batch: Tensor) -> Tensor:
        return batch.flatten(0, 1).index_select(0, rows).view_as(batch)

    return reverse(lstm(reverse(frames))[0])


def in_float32(frames: Tensor) -> torch.autocast:
    """An LSTM never runs in mixed precision.

    On the CPU a time step's products are too small to gain, and on CUDA autocast gives an LSTM
    float16 even when asked for bfloat16, which would underflow.
    """
    return torch.autocast("cuda" if frames.is_cuda else "cpu", enabled=False)
