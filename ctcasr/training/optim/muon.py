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

from ctcasr import cpu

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
_CPU_JOB = 2  # weights at a time, so that they stay in the cache and threads can share the work


def orthogonalize(matrices: Tensor) -> Tensor:
    """``(B, m, n)`` matrices with their singular vectors kept and their values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-12)
    if x.is_cpu and x.dtype == torch.float32 and x.shape[2] >= 2 * x.shape[1]:
        return _whitening(x @ x.mT) @ x
    for a, b, c in _QUINTICS:
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _whitening(gram: Tensor) -> Tensor:
    """The one matrix that does to x what all the quintics do, from ``x @ x.mT`` alone.

    For a wide x that is much less work. It squares the singular values, so needs all of float32.
    """
    whole = None
    for place, (a, b, c) in enumerate(_QUINTICS, 1):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        whole = factor if whole is None else factor @ whole
        if place < len(_QUINTICS):
            gram = factor @ gram @ factor
    assert whole is not None
    return whole


class Muon(torch.optim.Optimizer):
    """For weights of two or more dimensions, each a stack of its group's ``blocks`` matrices.

    Those whose height is a multiple of the group's ``rows`` are taken in bands of so many.
    """

    found_inf: Tensor | None = None  # as for torch's fused optimisers: if it is 1, nothing changes

    def __init__(
        self, groups: Iterable[dict[str, Any]], weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay, "blocks": 1, "rows": 0})
        self._dtype = dtype

    def step(self, closure: None = None, each: cpu.Map = map) -> None:  # type: ignore[override]
        jobs: list[tuple[list[Tensor], dict[str, Any]]] = []
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
                    if weight not in self.state:  # here, so that their order is always the same
                        self.state[weight]["momentum"] = torch.zeros_like(weight)
            for weights in alike.values():
                size = _CPU_JOB if weights[0].is_cpu else len(weights)
                jobs += [(weights[i : i + size], group) for i in range(0, len(weights), size)]
        list(each(lambda job: self._update(*job), jobs))

    @torch.no_grad()
    def _update(self, weights: list[Any], group: dict[str, Any]) -> None:
        first = weights[0]
        taken = first.new_ones(()) if self.found_inf is None else 1 - self.found_inf
        directions = first.new_empty((len(weights), *first.shape))
        for weight, direction in zip(weights, directions, strict=True):
            state = self.state[weight]
            gradient = weight.grad if self.found_inf is None else weight.grad.nan_to_num(0, 0, 0)
            state["momentum"].lerp_(gradient, (1 - _MOMENTUM) * taken)
            torch.lerp(gradient, state["momentum"], _MOMENTUM, out=direction)  # Nesterov's
        blocks = directions.view(len(weights) * group["blocks"], -1, first[0].numel())
        if group["rows"] and blocks.shape[1] % group["rows"] == 0:
            blocks = blocks.view(-1, group["rows"], blocks.shape[2])
        updates = orthogonalize(blocks.to(self._dtype)).reshape(directions.shape)
        rate = group["lr"] * taken
        updates = updates.float().mul_(rate * _UPDATE_SIZE * max(blocks.shape[1:]) ** 0.5)
        for weight, update in zip(weights, updates, strict=True):
            weight.mul_(1 - rate * group["weight_decay"]).sub_(update)
