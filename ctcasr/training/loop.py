"""The loop over epochs and steps. All else that happens during training is a hook."""

from __future__ import annotations

import copy
import logging
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ctcasr.errors import InputError
from ctcasr.models.network import Network
from ctcasr.training.data.dataset import TrainingDataset, UnpaddedBatch
from ctcasr.training.data.examples import Example
from ctcasr.training.data.loading import data_loader
from ctcasr.training.data.sampler import BucketingSampler, Readers
from ctcasr.training.settings import TrainSettings
from ctcasr.training.state import EpochState, TrainingState
from ctcasr.training.step import TrainingStep
from ctcasr.training.stopping import stop_requests

_log = logging.getLogger(__name__)


class Hook:
    """Code to run around the training loop. Override the events that you need."""

    main_only = False  # of several processes, only the one that writes the files calls it

    def on_start(self, loop: TrainingLoop) -> None:
        """The run is about to begin or to resume."""

    def before_epoch(self, loop: TrainingLoop) -> None:
        """Also called when a run resumes within an epoch."""

    def before_step(self, loop: TrainingLoop) -> None:
        """The batch has been loaded."""

    def before_update(self, loop: TrainingLoop) -> None:
        """The weights have their gradients, which have not been clipped yet."""

    def after_step(self, loop: TrainingLoop) -> None:
        """``loop.losses`` has the step's losses."""

    def after_epoch(self, loop: TrainingLoop) -> None:
        """``loop.state.history[-1]`` is the epoch's row of metrics, and may be added to."""

    def on_end(self, loop: TrainingLoop) -> None:
        """The last epoch is over."""


class TrainingLoop:
    batch: UnpaddedBatch  # that of the step under way
    batches: int  # in the epoch under way
    progress: float  # the share of training that is over, at the middle of the step
    losses: dict[str, float]  # the last step's, for each label; none if it was skipped

    def __init__(
        self,
        step: TrainingStep,
        dataset: TrainingDataset,
        sampler: BucketingSampler,
        state: TrainingState,
        settings: TrainSettings,
    ) -> None:
        self.step, self.dataset, self.sampler = step, dataset, sampler
        self.state, self.settings = state, settings
        if settings.epochs is None:
            sampler.set_epoch(0, bounded=False)  # the fewest batches that an epoch can have
        self.epochs = settings.epochs or math.ceil(settings.steps / len(sampler))
        self.network, self.group = step.network, dataset.group
        # What is validated and saved. Moving it packs its LSTMs' weights as cuDNN wants them.
        self.average = copy.deepcopy(self.network).to(self.group.device)
        self.average.eval().requires_grad_(False)
        self.hooks: list[Hook] = []
        self.added: Sequence[Example] = ()  # to this epoch's examples, by a hook
        self.interrupted = self._stopped = False

    def run(self) -> None:
        """Train to the last epoch. A signal ends it with ``KeyboardInterrupt``, after a step."""
        self._call("on_start")
        loading = data_loader(self.dataset, self.sampler, self.settings.workers)
        with stop_requests() as signal, loading as loader:
            while len(self.state.history) < self.epochs and not self.group.any(self._stopped):
                self._run_epoch(loader, signal)
                if self.group.any(signal.is_set()):
                    self._interrupt()
        self._call("on_end")

    def stop(self) -> None:
        """End the run after the epoch under way. Its best model is still saved and scored."""
        self._stopped = True

    def _run_epoch(self, loader: Any, signal: threading.Event) -> None:
        state, epoch, number = self.state, self.state.epoch, len(self.state.history)
        started = time.perf_counter() - epoch.seconds
        self._call("before_epoch")
        epoch.readers = epoch.readers or (self.group.size, max(loader.num_workers, 1))
        readers = Readers(*epoch.readers)
        self.sampler.set_epoch(
            number, epoch.batches, bounded=epoch.bounded, added=self.added, readers=readers
        )
        self.batches = epoch.batches + len(self.sampler)
        for batch in loader:
            self.batch = batch
            self.progress = (number + (epoch.batches + 0.5) / self.batches) / self.epochs
            self._call("before_step")
            self._count(self.step(batch, self.progress, partial(self._call, "before_update")))
            epoch.seconds = time.perf_counter() - started
            self.interrupted = self.group.any(signal.is_set())
            self._call("after_step")
            if self.interrupted:
                self._interrupt()
        if not any(epoch.losses.values()):
            raise InputError(
                f"Nothing was learnt in epoch {number + 1}. Mend the faults above, or lower "
                "train.learning_rate."
            )
        losses = {f"{name}_loss": total / epoch.labels for name, total in epoch.losses.items()}
        row = {"epoch": number + 1, "step": state.steps, "loss": losses.pop("ctc_loss"), **losses}
        state.history.append(row | {"seconds": round(epoch.seconds, 2)})
        state.epoch = EpochState()
        self._call("after_epoch")

    def _count(self, losses: dict[str, float] | None) -> None:
        epoch, labels = self.state.epoch, self.batch.labels
        self.state.steps += 1
        epoch.batches += 1
        epoch.labels += labels if losses else 0
        self.losses = {name: loss / labels for name, loss in (losses or {}).items()}
        for name, loss in (losses or {}).items():
            epoch.losses[name] = epoch.losses.get(name, 0) + loss
        if losses is None:
            message = "Skipping step %d, whose loss or gradient is not finite. It had: %s"
            _log.warning(message, self.state.steps, ", ".join(self.batch.ids))

    def _call(self, event: str) -> None:
        def call(main_only: bool) -> None:
            for hook in self.hooks:
                if hook.main_only == main_only:
                    getattr(hook, event)(self)

        call(main_only=False)
        self.group.on_main(partial(call, main_only=True))

    def _interrupt(self) -> None:
        _log.info("Saved step %d. The same command resumes from it.", self.state.steps)
        raise KeyboardInterrupt

    def snapshot(self) -> TrainingState:
        """The whole state. It shares its tensors with the loop."""
        return replace(
            self.state,
            network=self.network.state_dict(),
            average=self.average.state_dict(),
            optimizers=self.step.optimizers.state_dict(),
            skipped=dict(self.dataset.examples.skipped),
        )

    def restore(self, state: TrainingState) -> None:
        self.network.load_state_dict(state.network)
        self.average.load_state_dict(state.average)
        self.step.optimizers.load_state_dict(state.optimizers)
        self.dataset.examples.skipped.update(state.skipped)
        self.state = replace(state, network={}, average={}, optimizers=[], skipped={})

    def best_network(self) -> Network:
        """A model with the weights that did best on dev."""
        best = copy.deepcopy(self.average).to(self.group.device)
        best.load_state_dict(self.state.best_weights)
        return best
