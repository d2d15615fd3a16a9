"""The loop over epochs: learn, validate, keep the best weights, and save enough to resume."""

from __future__ import annotations

import copy
import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import torch

from ctcasr import cpu, storage
from ctcasr.errors import InputError
from ctcasr.evaluation import Results, Scoring
from ctcasr.models.network import Network
from ctcasr.progress import Progress
from ctcasr.recognition.tuned import tie_tuned
from ctcasr.training.data.dataset import TrainingDataset
from ctcasr.training.data.examples import Example, Examples
from ctcasr.training.data.loading import data_loader
from ctcasr.training.data.sampler import BucketingSampler, Readers
from ctcasr.training.run import curves
from ctcasr.training.run.checkpoints import save_checkpoint
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.run.forecast import Forecast
from ctcasr.training.self_training.pseudo_labels import Label, PseudoLabeller
from ctcasr.training.settings import TrainSettings
from ctcasr.training.step import TrainingStep
from ctcasr.training.stopping import stop_requests
from ctcasr.training.tied_output import untie_letters
from ctcasr.training.validation import best_epoch, show_examples, validate

Callback = Callable[[curves.Record], object]

_log = logging.getLogger(__name__)
# Every CTC model gives only blanks at first. It is a fault once this share of training is over.
_BLANKS_EXPECTED = 0.25
_STEPS_BETWEEN_READINGS = 20  # of the loss from an accelerator, which each make it wait
_FEW = 20  # unreadable utterances, which stop no run however small its corpus
_WORTH_A_PLOT = 60  # seconds; after quicker epochs than this, only the last is plotted


@dataclass
class _Epoch:
    """The epoch under way."""

    batches: int = 0
    loss: float = 0.0
    labels: int = 0
    seconds: float = 0.0
    bounded: bool = True  # see BucketingSampler.set_epoch
    readers: tuple[int, ...] = ()  # the ``Readers`` that it began with
    pseudo_labels: list[Label] = field(default_factory=list)


@dataclass
class TrainingLoop:
    step: TrainingStep
    dataset: TrainingDataset
    sampler: BucketingSampler
    scoring: Scoring
    folder: RunFolder
    settings: TrainSettings
    freeze_order: list[str]
    callbacks: Sequence[Callback]
    progress: Progress
    labeller: PseudoLabeller | None = None
    history: list[curves.Record] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._examples, self._group = self.dataset.examples, self.dataset.group
        if self.settings.epochs is None:
            self.sampler.set_epoch(0, bounded=False)  # the fewest batches that an epoch can have
        self.epochs = self.settings.epochs or math.ceil(self.settings.steps / len(self.sampler))
        self._current = _Epoch()
        self._best_weights: dict[str, Any] = {}
        self._validations: list[curves.Record] = []  # those within epochs
        self._forecast: Any = None
        self._warned: set[str] = set()

    def run(self) -> Network:
        """Train to the last epoch, or until a callback says to stop. Returns the best model."""
        self._group.on_main(lambda: self._publish(self.history, bool(self._best_weights)))
        loading = data_loader(self.dataset, self.sampler, self.settings.workers, self.step.lanes)
        with stop_requests() as stop, loading as loader:
            while len(self.history) < self.epochs:
                self._train_epoch(loader, stop)
                self._close_epoch()
                self._forecast.update(len(self.history))
                if self._group.on_main(self._call_back):
                    _log.info("A callback ended the run.")
                    break
                if self._group.any(stop.is_set()):
                    self._interrupt()
        self._group.on_main(self._plot)
        unit = "epoch" if (best := self._best()) in self.history else "step"
        _log.info("Kept the weights of %s %d, the best on dev.", unit, best[unit])
        return self._best_network()

    def _train_epoch(self, loader: Any, stop: threading.Event) -> None:
        epoch, current = len(self.history), self._current
        started = time.perf_counter() - current.seconds
        current.readers = current.readers or (self._group.size, max(loader.num_workers, 1))
        self.sampler.set_epoch(
            epoch,
            current.batches,
            bounded=current.bounded,
            added=self._pseudo_labelled(),
            readers=Readers(*current.readers),
        )
        total, lost = current.batches + len(self.sampler), 0
        if self._is_due_for_validation(total):  # A run that is asked to stop does not wait for it.
            self._validate_within(epoch + current.batches / total)
        if self._forecast is None:
            work = partial(self.labeller.work, epochs=self.epochs) if self.labeller else float
            self._forecast = Forecast(self.epochs, epoch + current.batches / total, work)
        between = 1 if self._group.device.type == "cpu" else _STEPS_BETWEEN_READINGS
        fills_cache = epoch == 0 and self.dataset.cache_file is not None
        with cpu.lanes(self.step.lanes) as each:
            for batch in self._forecast.filling_cache(loader) if fills_cache else loader:
                for id_, reason in batch.unreadable.items():
                    self._examples.skipped.add(id_, reason)
                lost += len(batch.unreadable)
                self.step(batch, (epoch + (current.batches + 0.5) / total) / self.epochs, each)
                current.batches += 1
                is_last, validates = current.batches == total, self._is_due_for_validation(total)
                saves = self.step.steps % self.settings.checkpoint_steps == 0
                stops = self._group.any(stop.is_set())
                if not (saves or validates or stops or is_last) and current.batches % between:
                    continue
                for loss, labels in self.step.read_losses():
                    current.loss += loss
                    current.labels += labels
                current.seconds = time.perf_counter() - started
                shown = f"loss {current.loss / max(current.labels, 1):.3f}"
                self.progress(f"Epoch {epoch + 1}/{self.epochs}", current.batches, total, shown)
                if not is_last:
                    self._forecast.update(epoch + current.batches / total)
                if stops:
                    self._interrupt()
                if validates:
                    self._validate_within(epoch + current.batches / total)
                elif saves:
                    self._save()
                if is_last or current.batches % _STEPS_BETWEEN_READINGS == 0:
                    refuse_great_loss(
                        self._examples, sum(self._group.all_gather(lost)), self.settings
                    )
        if not current.loss:
            raise InputError(
                f"Nothing was learnt in epoch {epoch + 1}. Mend the faults above, or lower "
                "train.learning_rate."
            )

    def _pseudo_labelled(self) -> list[Example]:
        """The examples that the averaged model adds to this epoch."""
        if self.labeller is None:
            return []
        teacher, current = self.step.average, self._current
        if not current.batches:
            current.pseudo_labels = self.labeller.label(
                teacher, self.history, self.epochs, self.progress
            )
        return self.labeller.examples(current.pseudo_labels, teacher)

    def _close_epoch(self) -> None:
        results, figures = self._validated()
        figures = {"loss": self._current.loss / self._current.labels, **figures}
        epoch, seconds = len(self.history) + 1, round(self._current.seconds, 2)
        record = {"epoch": epoch, "step": self.step.steps, **figures, "seconds": seconds}
        if self.labeller:
            record["pseudo_labels"] = len(self._current.pseudo_labels)
        self.history.append(record)
        self._current = _Epoch()
        _log.info("Epoch %d/%d: %s (%.0f s)", epoch, self.epochs, _shown(figures), seconds)
        show_examples(results, self.settings.examples)
        if not any(results.texts) and epoch >= _BLANKS_EXPECTED * self.epochs:
            self._warn_once(
                "The model still gives only blanks. The likely causes are too few steps (raise "
                "train.epochs or lower train.batch_seconds), too high a train.learning_rate, and "
                "transcripts that do not match their audio."
            )

        self._keep_if_best(record)

    def _is_due_for_validation(self, batches: int) -> bool:
        every, steps = self.settings.validate_steps, self.step.steps
        is_done = any(each["step"] == steps for each in self._validations[-1:])
        return 0 < self._current.batches < batches and not (is_done or not every or steps % every)

    def _validate_within(self, epoch: float) -> None:
        figures = self._validated()[1]
        self._validations.append({"epoch": round(epoch, 4), "step": self.step.steps, **figures})
        _log.info("Step %d: %s", self.step.steps, _shown(figures))
        self._keep_if_best(self._validations[-1])

    def _validated(self) -> tuple[Results, curves.Record]:
        results, dev_loss, impossible = validate(self.step.average, self.dataset, self.scoring)
        self._examples.skipped.log.sum_up()
        if impossible:
            self._warn_once(
                "The dev loss leaves out transcripts that are too long for their audio: "
                f"{', '.join(impossible)}. Their errors still count. Check them, or lower "
                "encoder.stride."
            )
        rates = results.rates()
        named = {f"dev_{name}": rates[name] for name in ("wer", "cer", "per") if name in rates}
        return results, {"dev_loss": dev_loss, **named}

    def _best(self) -> curves.Record:
        return best_epoch(self.history + self._validations)

    def _keep_if_best(self, record: curves.Record) -> None:
        if improved := self._best() is record:
            weights = self.step.average.state_dict()
            self._best_weights = {name: each.to("cpu", copy=True) for name, each in weights.items()}
        self._save()
        self._group.on_main(lambda: self._publish([record], improved))

    def _call_back(self) -> bool:
        answers = [callback(dict(self.history[-1])) for callback in self.callbacks]
        return any(answers)

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            _log.warning("%s", message)

    def _best_network(self) -> Network:
        best = copy.deepcopy(self.step.average).to(self._group.device)
        best.load_state_dict(self._best_weights)
        untie_letters(best)
        return best

    def _publish(self, news: list[curves.Record], model_too: bool) -> None:
        """Write all that a user looks at. Each can be written again from a checkpoint."""
        curves.write_metrics(self.folder.metrics, self.history)
        if self.settings.tensorboard:
            curves.log_to_tensorboard(self.folder.tensorboard, news)
        if self._validations:
            curves.write_metrics(self.folder.validations, self._validations)
        if model_too:
            tie_tuned(self.folder.model)
            self._examples.save_units(self.folder.model)
            self._best_network().save(self.folder.model)
        if news and news[-1].get("seconds", 0) > _WORTH_A_PLOT:
            self._plot()

    def _plot(self) -> None:
        curves.plot_curves(self.folder.curves, self.history, self._best()["epoch"])

    def _interrupt(self) -> None:
        self._save()
        _log.info("Saved step %d. The same command resumes from it.", self.step.steps)
        raise KeyboardInterrupt

    def _save(self) -> None:
        skipped = self._examples.skipped
        for found in self._group.all_gather(dict(skipped)):
            skipped.update(found)
        state = {
            "fingerprint": self._examples.fingerprint,
            "learner": self.step.state_dict(),
            "freeze_order": self.freeze_order,
            "normalizer": asdict(self._examples.tokenizer.normalizer),
            "history": self.history,
            "labels": self.step.average.config.tokens[:-1],
            "validations": self._validations,
            "trusts_durations": self._examples.trusts_durations,
            "current": asdict(self._current),
            "best_weights": self._best_weights,
            "skipped": dict(skipped),
        }

        if pieces := self._examples.tokenizer.pieces:
            state["pieces"] = torch.frombuffer(bytearray(pieces.model), dtype=torch.uint8)

        def write() -> None:
            save_checkpoint(self.folder.checkpoints, self.step.steps, state)
            if skipped:
                storage.write_json(self.folder.skipped, skipped)

        self._group.on_main(write)

    def resume(self, state: dict[str, Any]) -> None:
        if state["fingerprint"] != self._examples.fingerprint:
            raise InputError(
                f"The run in {self.folder.path} cannot resume, as its data has changed: it had "
                f"{state['fingerprint']}, and now there are {self._examples.fingerprint}. "
                f"To go on from its model with the new data, give init={self.folder.path} and a "
                "new out=. To resume it, restore the data."
            )
        try:
            self.step.load_state_dict(state["learner"])
        except RuntimeError as error:
            raise InputError(
                f"The run in {self.folder.path} cannot resume, as its encoder has changed "
                f"({' '.join(str(error).split())[:200]}). Start a new run with another out=."
            ) from None
        self.history, self._best_weights = state["history"], state["best_weights"]
        self._current = _Epoch(**state["current"])
        self._validations = state.get("validations", [])
        self._examples.skipped.update(state["skipped"])
        _log.info("Resuming after %d epochs and %d steps.", len(self.history), self.step.steps)


def _shown(figures: curves.Record) -> str:
    return ", ".join(f"{k.replace('_', ' ')} {x:.3f}" for k, x in figures.items() if x is not None)


def refuse_great_loss(examples: Examples, lost: int, settings: TrainSettings) -> None:
    """``lost`` utterances turned out to be unreadable, beside those that were when listed."""
    share = examples.lost_share + (1 - examples.lost_share) * lost / len(examples.train)
    count = share / max(1 - examples.lost_share, 1e-9) * len(examples.train)
    if share > settings.max_unreadable and count > _FEW:
        raise InputError(
            f"{share:.0%} of the audio cannot be read. Mend the faults above, and run the same "
            f"command again. To go on without it, raise train.max_unreadable from "
            f"{settings.max_unreadable:g}."
        )
