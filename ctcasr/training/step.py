"""One step: forward, objectives, backward, update."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ctcasr.devices import seed_generators
from ctcasr.errors import require
from ctcasr.models.network import Network, NetworkOutput
from ctcasr.training.data.dataset import Row, Source, UnpaddedBatch
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.optim.optimizers import Optimizers, is_mixed
from ctcasr.training.settings import TrainSettings


class Batch(NamedTuple):
    """What one forward pass takes. With CR-CTC, its two halves are two views of the same speech."""

    features: Tensor  # (N, T, bands), on the model's device
    lengths: Tensor  # (N,), on the CPU like the targets
    targets: Tensor  # (N, S)
    target_lengths: Tensor  # (N,)
    progress: float  # the share of training that is over
    sources: Sequence[Sequence[Source]] = ()  # for each of the N, where its frames come from
    alignments: Tensor | None = None  # (N, T, units): for train.loss=hmm, each frame's target


# It gives losses by name, each summed over the batch. The step divides by the number of labels.
Objective = Callable[[NetworkOutput, Batch], Mapping[str, Tensor]]


class TrainingStep:
    """Minimises the sum of the objectives' losses, each times its entry in ``weights``, if any."""

    def __init__(
        self,
        network: Network,
        objectives: Sequence[Objective],
        weights: Mapping[str, float],
        settings: TrainSettings,
        group: ProcessGroup,
    ) -> None:
        self.network, self.objectives = network.train(), objectives
        self.optimizers = Optimizers(network, settings)
        self._weights, self._settings, self._group = weights, settings, group
        self._replica = group.replicate(network)

    def __call__(
        self, batch: UnpaddedBatch, progress: float, before_update: Callable[[], object] = object
    ) -> dict[str, float] | None:
        """The losses of all processes, or None if the step was skipped as it was not finite."""
        group, count, mine = self._group, self._settings.accumulate, Counter[str]()
        passes = [batch.rows[first::count] for first in range(min(count, len(batch.rows)))]
        self.network.zero_grad()
        for number, rows in enumerate(passes):
            seed_generators(batch.seed + number * group.size + group.rank, group.device)
            with group.syncing(self._replica, last=number + 1 == len(passes)):
                inputs, views = self._padded(rows, progress), len(rows[0].views)
                losses = self._losses(self._forward(inputs.features, inputs.lengths), inputs)
                total: Any = sum(self._weights.get(name, 1) * x for name, x in losses.items())
                # The processes' gradients are averaged, and it is their sum that is wanted.
                (total * (group.size / views / batch.labels)).backward()
            mine.update({name: loss.item() / views for name, loss in losses.items()})
        if not passes:  # The other processes wait for this one's gradient even so.
            silence = self.network.pad([np.zeros((2, self.network.front.bands), "f")])
            (0 * self._forward(*silence).log_probs.sum()).backward()
        before_update()
        summed = group.sum(mine)
        is_finite = math.isfinite(sum(summed.values())) and self.optimizers.step(progress)
        return summed if is_finite else None

    def _padded(self, rows: Sequence[Row], progress: float) -> Batch:
        numbers = range(len(rows[0].views))
        features, lengths = self.network.pad([row.views[view] for view in numbers for row in rows])
        targets = [torch.tensor(row.target, dtype=torch.int64) for _ in numbers for row in rows]
        sizes = torch.tensor([len(target) for target in targets])
        padded, sources = pad_sequence(targets, True), [x.sources for _ in numbers for x in rows]
        batch = Batch(features, lengths, padded, sizes, progress, sources)
        if rows[0].alignment is None:
            return batch
        alignments, _ = self.network.pad([row.alignment for _ in numbers for row in rows])
        return batch._replace(alignments=alignments)

    def _forward(self, features: Tensor, lengths: Tensor) -> NetworkOutput:
        mixed = is_mixed(self._settings, features.device)
        with torch.autocast(features.device.type, torch.bfloat16) if mixed else nullcontext():
            return self._replica(features, lengths, "intermediate_ctc" in self._weights)

    def _losses(self, output: NetworkOutput, batch: Batch) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = {}
        for objective in self.objectives:
            named = objective(output, batch)
            rule = 'a dict of scalar tensors, as in {"entropy": entropy.sum()}'
            values = named.values() if isinstance(named, Mapping) else [None]
            require(
                all(getattr(x, "shape", 0) == () for x in values), "An objective's result", rule
            )
            for name in named:
                require(name not in (*losses, "dev"), f"The loss {name!r}", "given another name")
            losses |= named
        return losses
