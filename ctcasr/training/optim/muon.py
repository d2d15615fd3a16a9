"""Muon, by Keller Jordan and others: momentum whose singular values are all brought close to 1.

A gradient matrix is dominated by a few directions. Giving the others as long a step makes an LSTM
learn in far fewer epochs. Updates are scaled to the size of AdamW's, so that the two optimisers
can share a learning rate and a weight decay.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_UPDATE_SIZE = 0.2  # the root mean square of a typical AdamW update, over its learning rate
# x -> a x + b x^3 + c x^5, with each of these in turn, takes every x in [0.003, 1] into
# [0.77, 1.23]. Each is the minimax fit to 1 over what the last can give, plus 1.5% for rounding.
_QUINTICS = [
    (7.435, -20.529, 14.606),
    (4.097, -3.436, 0.742),
    (3.673, -2.946, 0.628),
    (2.526, -1.823, 0.417),
]


def orthogonalize(matrices: Tensor) -> Tensor:
    """``(B, m, n)`` matrices with their singular vectors kept and their values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-12)
    for a, b, c in _QUINTICS:
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """For weights of two or more dimensions, each a stack of its group's ``blocks`` matrices.

    Those whose height is a multiple of the group's ``rows`` are taken in bands of so many.
    """

    def __init__(
        self, groups: Iterable[dict[str, Any]], weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay, "blocks": 1, "rows": 0})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                self._update(weights, group)

    def _update(self, weights: list[Any], group: dict[str, Any]) -> None:
        directions = weights[0].new_empty((len(weights), *weights[0].shape))
        for weight, direction in zip(weights, directions, strict=True):
            if weight not in self.state:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            torch.lerp(weight.grad, momentum, _MOMENTUM, out=direction)  # Nesterov's
        blocks = directions.view(len(weights) * group["blocks"], -1, weights[0][0].numel())
        if group["rows"] and blocks.shape[1] % group["rows"] == 0:
            blocks = blocks.view(-1, group["rows"], blocks.shape[2])
        updates = orthogonalize(blocks.to(self._dtype)).reshape(directions.shape)
        size = group["lr"] * _UPDATE_SIZE * max(blocks.shape[1:]) ** 0.5
        for weight, update in zip(weights, updates.float(), strict=True):
            weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=size)
