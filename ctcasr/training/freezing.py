"""``train.freeze``: which of an encoder's weights lie nearest to its input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ctcasr.errors import require
from ctcasr.models.network import Network


@torch.no_grad()
def order_of_use(network: Network) -> list[str]:
    """The encoder's modules that hold weights, in the order that a forward pass reaches them."""
    encoder, used = network.encoder.eval(), {}
    owners = {id(weight): _owner(name) for name, weight in encoder.named_parameters()}

    class Recorder(TorchFunctionMode):
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            for argument in (*args, *(kwargs or {}).values()):
                for each in argument if isinstance(argument, list | tuple) else [argument]:
                    if id(each) in owners:
                        used[owners[id(each)]] = True
            return func(*args, **kwargs or {})

    inputs = network.pad([torch.zeros(20 * network.stride, network.front.bands)])
    with Recorder():
        encoder(*inputs)
    return list(used)


def freeze(network: Network, share: float, order: Sequence[str]) -> None:
    """Fix up to a share of the encoder's weights. Modules that ``order`` lacks come first."""
    if network.abilities.freezes_itself:
        return
    rule = "a share from 0 to 1. A number of layers is for encoder.method=layers or adapters"
    require(share >= 0, "train.freeze", rule)
    rank = {name: place for place, name in enumerate(order)}
    named = sorted(network.encoder.named_parameters(), key=lambda x: rank.get(_owner(x[0]), -1))
    left = share * sum(weight.numel() for _, weight in named)
    for _, weight in named:
        left -= weight.numel()
        if left >= 0:
            weight.requires_grad_(False)


def _owner(weight_name: str) -> str:
    return weight_name.rpartition(".")[0]
