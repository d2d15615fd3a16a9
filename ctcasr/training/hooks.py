"""The small hooks: those that change weights or gradients, and those that end a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ctcasr.devices import send
from ctcasr.errors import InputError
from ctcasr.training.data.examples import Examples
from ctcasr.training.loop import Hook, TrainingLoop
from ctcasr.training.state import Record

_NOISE_FROM = 0.5  # the share of training that goes without weight noise
_FEW = 20  # unreadable utterances, which stop no run however small its corpus


@dataclass
class MovingAverage(Hook):
    """EMA: keeps ``loop.average`` the mean of the weights over a ``share`` of the steps so far."""

    share: float

    def after_step(self, loop: TrainingLoop) -> None:
        pairs = zip(loop.average.parameters(), loop.network.parameters(), strict=True)
        averages = [average for average, weight in pairs if weight.requires_grad]
        decay = 1 - 1 / max(self.share * loop.state.steps, 1)
        get_ema_multi_avg_fn(decay)(averages, loop.step.optimizers.weights, loop.state.steps)
        for copied, buffer in zip(loop.average.buffers(), loop.network.buffers(), strict=True):
            copied.copy_(buffer)


class WeightNoise(Hook):
    """Gradients are taken at weights with Gaussian noise added: the same in every process."""

    def __init__(self, deviation: float) -> None:
        self._deviation = deviation
        self._clean: list[tuple[torch.Tensor, torch.Tensor]] = []

    def before_step(self, loop: TrainingLoop) -> None:
        if self._deviation and loop.progress >= _NOISE_FROM:
            rng = np.random.default_rng([loop.batch.seed, 1])
            for weight in loop.step.optimizers.weights:
                self._clean.append((weight, weight.data.clone()))
                noise = torch.from_numpy(rng.standard_normal(tuple(weight.shape), np.float32))
                weight.data.add_(send(noise, weight.device), alpha=self._deviation)

    def before_update(self, loop: TrainingLoop) -> None:
        while self._clean:
            weight, clean = self._clean.pop()
            weight.data.copy_(clean)


@dataclass
class OutputLayerFirst(Hook):
    """The encoder stays as it is for the first ``share`` of training."""

    share: float

    def before_update(self, loop: TrainingLoop) -> None:
        if loop.progress < self.share:
            loop.network.encoder.zero_grad()


class UnreadableAudio(Hook):
    """Lists what any process could not read, and ends a run that has lost over ``most`` of it."""

    def __init__(self, examples: Examples, most: float) -> None:
        self._examples, self._most, self._lost = examples, most, set[str]()
        self._check()

    def after_step(self, loop: TrainingLoop) -> None:
        for unreadable in loop.group.all_gather(loop.batch.unreadable):
            self._lost.update(unreadable)
            for id_, reason in unreadable.items():
                self._examples.skipped.add(id_, reason)
        self._check()

    def after_epoch(self, loop: TrainingLoop) -> None:
        for found in loop.group.all_gather(dict(self._examples.skipped)):  # in validation too
            self._examples.skipped.update(found)
        self._examples.skipped.log.sum_up()

    def _check(self) -> None:
        before, count = self._examples.lost_share, len(self._examples.train)
        share = before + (1 - before) * len(self._lost) / count
        if share > self._most and share / max(1 - before, 1e-9) * count > _FEW:
            raise InputError(
                f"{share:.0%} of the audio cannot be read. Mend the faults above, and run the same "
                f"command again. To go on without it, raise train.max_unreadable from "
                f"{self._most:g}."
            )


@dataclass
class Callback(Hook):
    """Calls a function with each epoch's row of metrics. A true result ends the run."""

    function: Callable[[Record], object]
    main_only = True

    def after_epoch(self, loop: TrainingLoop) -> None:
        if self.function(dict(loop.state.history[-1])):
            loop.stop()
