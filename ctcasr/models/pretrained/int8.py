"""Frozen linear layers with 8-bit weights, which take a quarter of the room.

Where the CPU has instructions for it, each frame of the input is rounded to 8 bits too, with a
scale of its own, and the product is in integers. Elsewhere the same weights are used as floats.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcasr.devices import computes_int8, is_being_exported

_LARGEST = 127


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        integers, scales = _rounded(linear.weight.detach())
        self.integers = nn.Parameter(integers, requires_grad=False)
        self.scales = nn.Parameter(scales[:, 0], requires_grad=False)
        self.bias = linear.bias

    @property
    def weight(self) -> Tensor:
        return self.integers.float() * self.scales[:, None]

    def forward(self, frames: Tensor) -> Tensor:
        if is_being_exported() or not computes_int8(frames.device):
            return functional.linear(frames, self.weight, self.bias)
        integers, scales = _rounded(frames.flatten(0, -2))
        product = torch._int_mm(integers, self.integers.T).float().mul_(scales).mul_(self.scales)
        if self.bias is not None:
            product += self.bias
        return product.unflatten(0, frames.shape[:-1])


def quantize(module: nn.Module) -> None:
    """Replace all the linear layers inside it."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, Int8Linear(child))
        else:
            quantize(child)


def _rounded(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Integers, and a column of the scales that bring them back."""
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scales = largest.clamp(min=1e-20) / _LARGEST
    return (rows / scales).round_().to(torch.int8).contiguous(), scales
