"""One update: forward, loss, backward, the optimiser, and the moving average of the weights."""

from __future__ import annotations

import copy
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ctcasr import cpu
from ctcasr.devices import send
from ctcasr.errors import InputError, require
from ctcasr.models.network import Network
from ctcasr.training.data.dataset import Batch
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.objective import CTC, Criterion, Objective
from ctcasr.training.optim.optimizers import Optimizers, is_mixed
from ctcasr.training.settings import TrainSettings

_log = logging.getLogger(__name__)
_NOISE_FROM = 0.5  # the share of training that goes without weight noise
_CONFORMER = "0, or given with encoder=conformer"


def losses(
    log_probs: Tensor, lengths: Tensor, targets: Sequence[list[int]], criterion: Criterion = CTC
) -> Tensor:
    """Each utterance's loss, where the blank is the last unit."""
    rows = [torch.tensor(target, dtype=torch.int64) for target in targets]
    padded, sizes = torch.nn.utils.rnn.pad_sequence(rows, True), torch.tensor(list(map(len, rows)))
    found = criterion(log_probs, padded, lengths, sizes, blank=log_probs.shape[2] - 1)
    if (shape := getattr(found, "shape", found)) != sizes.shape:
        raise InputError(
            f'criterion must return a loss for each utterance, as reduction="none" does. For '
            f"{len(rows)} it returned {shape}."
        )
    return found


def consistency_loss(log_probs: Tensor, lengths: Tensor) -> Tensor:
    """CR-CTC: each view's KL divergence from the other's, held fixed, over views and frames.

    The batch's first half holds one view of each utterance, and its second half the other.
    """
    other = log_probs.detach().roll(len(lengths) // 2, dims=1)
    inside = send(torch.arange(len(other))[:, None] < lengths, other.device)
    return ((other.exp() * (other - log_probs)).sum(dim=2) * inside).sum()


class TrainingStep:
    """Trains ``network``. What is evaluated and saved is ``average``, its EMA."""

    def __init__(
        self,
        network: Network,
        settings: TrainSettings,
        group: ProcessGroup,
        criterion: Criterion | None = None,
    ) -> None:
        has_middle = network.has_intermediate
        require(has_middle or not settings.intermediate_ctc, "train.intermediate_ctc", _CONFORMER)
        self._objective = Objective(network, settings, criterion)
        # Moving the copy, even to where it is, packs its LSTMs' weights as cuDNN wants them.
        self.average = copy.deepcopy(network).to(group.device).eval().requires_grad_(False)
        self.steps = 0
        self.optimizers = Optimizers(network, settings)
        alone = group.size == settings.accumulate == 1 and group.device.type == "cpu"
        self.lanes = cpu.lanes_for(network.encoder) if alone else 1
        self._network, self._settings, self._group = network.train(), settings, group
        self._replica = group.replicate(network)
        self._passes = self.lanes * settings.accumulate
        self._unread: list[tuple[int, list[str], int, Tensor]] = []

    def __call__(self, batch: Batch, done: float, each: cpu.Map = map) -> None:
        """Learn from a batch, when a share ``done`` of training is over. It waits for no device."""
        self._network.zero_grad()
        with self._weight_noise(batch.seed) if done >= _NOISE_FROM else nullcontext():
            parts = list(each(partial(self._forward_backward, batch, done), range(self._passes)))
        sums = self._group.all_reduce(torch.stack(parts).sum(0))
        loss = sums[0]
        self._objective.update_priors(sums[1:])
        finite = self.optimizers.step(loss, done, each)
        self.steps += 1
        self._update_average()
        self._unread.append((self.steps, batch.ids, batch.labels, loss.where(finite, torch.nan)))

    def _forward_backward(self, batch: Batch, done: float, part: int) -> Tensor:
        """Add the gradient of one pass's part of the batch. Return its loss, then its counts."""
        settings, group = self._settings, self._group
        views, targets = batch.views[part :: self._passes], batch.targets[part :: self._passes]
        weight = 1 / len(views[0]) if views else 0.0
        if not views:  # A process must take part in the averaging even so.
            views, targets = [[np.zeros((2, self._network.front.bands), "f")] * 2], [[0]]
        inputs = self._network.pad([view for alike in zip(*views, strict=True) for view in alike])
        cpu.seed_dropout(batch.seed + part * group.size + group.rank, group.device)
        mixed = is_mixed(settings, group.device)
        with group.syncing(self._replica, last=part + 1 == self._passes):
            with torch.autocast(group.device.type, torch.bfloat16) if mixed else nullcontext():
                log_probs, lengths, middle = self._replica(*inputs, bool(settings.intermediate_ctc))
            targets = targets * len(views[0])
            criterion, scores = self._objective.criterion(done), self._objective.scores
            total = loss = losses(scores(log_probs), lengths, targets, criterion).sum()
            for each in middle:
                early = losses(scores(each), lengths, targets, criterion).sum()
                total = loss.lerp(early, settings.intermediate_ctc)
            if settings.consistency:
                ramp = min(done / max(settings.warmup, 1e-9), 1)
                total = total + settings.consistency * ramp * consistency_loss(log_probs, lengths)
            # The processes' gradients are averaged, and it is their sum that is wanted.
            (total * (weight * group.size / batch.labels)).backward()
        return torch.cat([loss.detach()[None], self._objective.counts(log_probs, lengths)]) * weight

    def _update_average(self) -> None:
        """It spans a fixed share of the steps so far. ``AveragedModel`` would make a GPU wait."""
        pairs = zip(self.average.parameters(), self._network.parameters(), strict=True)
        averages = [average for average, weight in pairs if weight.requires_grad]
        decay = 1 - 1 / max(self._settings.average * self.steps, 1)
        get_ema_multi_avg_fn(decay)(averages, self.optimizers.weights, self.steps)
        for copied, buffer in zip(self.average.buffers(), self._network.buffers(), strict=True):
            copied.copy_(buffer)

    @contextmanager
    def _weight_noise(self, seed: int) -> Iterator[None]:
        """Within this, the weights have Gaussian noise added: the same in every process."""
        weights = self.optimizers.weights if self._settings.weight_noise else []
        clean, rng = [weight.data.clone() for weight in weights], np.random.default_rng([seed, 1])
        for weight in weights:
            noise = torch.from_numpy(rng.standard_normal(tuple(weight.shape), np.float32))
            weight.data.add_(send(noise, weight.device), alpha=self._settings.weight_noise)
        yield
        for weight, before in zip(weights, clean, strict=True):
            weight.data.copy_(before)

    def read_losses(self) -> Iterator[tuple[float, int]]:
        """The nats and labels of each step since the last call, apart from those it skipped."""
        unread, self._unread = self._unread, []
        for step, ids, labels, loss in unread:
            if loss.isfinite():
                yield loss.item(), labels
            else:
                message = "Skipping step %d, whose loss or gradient is not finite. It had: %s"
                _log.warning(message, step, ", ".join(ids))

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self._network.state_dict(),
            "average": self.average.state_dict(),
            "optimizers": self.optimizers.state_dict(),
            "steps": self.steps,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._network.load_state_dict(state["network"])
        self.average.load_state_dict(state["average"])
        self.optimizers.load_state_dict(state["optimizers"])
        self.steps = state["steps"]
