"""From gradients to new weights: which weights learn, by what rule, and at what rate."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ctcasr.devices import computes_bfloat16
from ctcasr.models.network import Network
from ctcasr.training.optim.muon import Muon
from ctcasr.training.settings import TrainSettings

_SMALLEST_MATRIX = 16  # Muon leaves thinner ones, such as a first convolution's, to AdamW
_SGD_MOMENTUM = 0.9


def learning_rate(settings: TrainSettings, progress: float) -> float:
    """The warmup-stable-decay schedule, when a share ``progress`` of training is over.

    torch's schedulers count steps, whose total is unknown here as each epoch is bucketed afresh.
    """
    rise = progress / settings.warmup if settings.warmup else 1.0
    fall = (1 - progress) / settings.decay if settings.decay else 1.0
    return settings.learning_rate * min(rise, fall, 1.0)


def is_mixed(settings: TrainSettings, device: torch.device) -> bool:
    """Whether products are in bfloat16."""
    chosen = settings.precision
    return chosen == "bfloat16" or (chosen == "auto" and computes_bfloat16(device))


class Optimizers:
    """One optimiser, or Muon for the encoder's matrices and AdamW for the rest."""

    def __init__(self, network: Network, settings: TrainSettings) -> None:
        self._settings = settings
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._all: list[torch.optim.Optimizer] = []
        stacks: dict[int, list[Tensor]] = {}
        if settings.optimizer == "muon":
            for module in network.encoder.modules():
                gates = 4 if isinstance(module, torch.nn.LSTM) else 1
                for weight in module.parameters(recurse=False):
                    wide = weight.ndim > 1 and min(weight.shape[:2]) >= _SMALLEST_MATRIX
                    if wide and weight.requires_grad:
                        stacks.setdefault(gates, []).append(weight)
        if stacks:
            rows = settings.muon_rows
            groups = [{"params": each, "blocks": n, "rows": rows} for n, each in stacks.items()]
            halved = is_mixed(settings, self.weights[0].device)
            dtype = torch.bfloat16 if halved else torch.float32
            self._all.append(Muon(groups, settings.weight_decay, dtype))

        taken = {id(weight) for each in stacks.values() for weight in each}
        rest = [weight for weight in self.weights if id(weight) not in taken]
        others: list[dict[str, Any]] = [
            {"params": [w for w in rest if w.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [w for w in rest if w.ndim <= 1], "weight_decay": 0.0},
        ]
        if settings.optimizer == "sgd":
            self._all.append(torch.optim.SGD(others, lr=0.0, momentum=_SGD_MOMENTUM))
        else:
            fused = torch.__version__ >= "2.4" and self.weights[0].device.type in ("cpu", "cuda")
            self._all.append(torch.optim.AdamW(others, betas=(0.9, 0.98), fused=fused or None))

    def step(self, progress: float) -> bool:
        """Clip the gradient and update the weights, if it is finite. Returns whether it was."""
        for weight in self.weights:  # Fused AdamW needs them alike, and a convolution's may not be.
            if weight.grad is not None and weight.grad.stride() != weight.stride():
                weight.grad = torch.empty_like(weight).copy_(weight.grad)
        if not torch.nn.utils.clip_grad_norm_(self.weights, self._settings.clip).isfinite():
            return False
        for optimizer in self._all:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(self._settings, progress)
            optimizer.step()
        return True

    def state_dict(self) -> list[dict[str, Any]]:
        return [optimizer.state_dict() for optimizer in self._all]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for optimizer, state in zip(self._all, states, strict=True):
            # The groups' options, such as fused, belong to this device and not to the saved one.
            ours = optimizer.state_dict()["param_groups"]
            optimizer.load_state_dict(state | {"param_groups": ours})
