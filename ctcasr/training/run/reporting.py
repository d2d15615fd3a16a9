"""What a run tells its user: its progress, each validation's figures, and how long it will take."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Sequence
from functools import cache

import numpy as np

from ctcasr.display.progress import Progress
from ctcasr.training.loop import Hook, TrainingLoop
from ctcasr.training.state import Record
from ctcasr.training.validation import Validation

# Every CTC model gives only blanks at first. It is a fault once this share of training is over.
_BLANKS_EXPECTED = 0.25
_FIRST_FORECAST = 20.0  # seconds of training that it goes by, at least
_REVISED = 0.3  # the share by which an epoch must change the forecast, for it to be said again
_log = logging.getLogger(__name__)


class Logging(Hook):
    main_only = True

    def __init__(self, validation: Validation, examples: int, progress: Progress) -> None:
        self._validation, self._examples, self._progress = validation, examples, progress
        self._warn_once = cache(_log.warning)

    def before_step(self, loop: TrainingLoop) -> None:
        for record in loop.state.validations[-1:]:
            if record["step"] == loop.state.steps:
                _log.info("Step %d: %s", record["step"], _figures(record))

    def after_step(self, loop: TrainingLoop) -> None:
        epoch, task = loop.state.epoch, f"Epoch {len(loop.state.history) + 1}/{loop.epochs}"
        loss = epoch.losses.get("ctc", 0) / max(epoch.labels, 1)
        self._progress(task, epoch.batches, loop.batches, f"loss {loss:.3f}")

    def after_epoch(self, loop: TrainingLoop) -> None:
        row, results = loop.state.history[-1], self._validation.results
        message = "Epoch %d/%d: %s (%.0f s)"
        _log.info(message, row["epoch"], loop.epochs, _figures(row), row["seconds"])
        count = min(self._examples, len(results.utterances))
        for place in range(count):
            index = (2 * place + 1) * len(results.utterances) // (2 * count)
            _log.info("    said:  %s", " ".join(results.references[index]))
            _log.info("    heard: %s", " ".join(results.hypotheses[index]))
        if impossible := ", ".join(self._validation.impossible):
            self._warn_once(
                f"The dev loss leaves out transcripts that are too long for their audio: "
                f"{impossible}. Their errors still count. Check them, or lower encoder.stride."
            )
        if not any(results.texts) and row["epoch"] >= _BLANKS_EXPECTED * loop.epochs:
            self._warn_once(
                "The model still gives only blanks. The likely causes are too few steps (raise "
                "train.epochs or lower train.batch_seconds), too high a train.learning_rate, and "
                "transcripts that do not match their audio."
            )

    def on_end(self, loop: TrainingLoop) -> None:
        if len(loop.state.history) < loop.epochs:
            _log.info("A hook or callback ended the run.")
        unit = "epoch" if (best := loop.state.best) in loop.state.history else "step"
        _log.info("Kept the weights of %s %d, the best on dev.", unit, best[unit])


def _figures(record: Record) -> str:
    shown = {name: x for name, x in record.items() if isinstance(x, float)}
    names = (name for name in shown if name not in ("epoch", "seconds", "dev_length"))
    return ", ".join(f"{name.replace('_', ' ')} {shown[name]:.3f}" for name in names)


class Forecast(Hook):
    """Says early how long the run will take, going by the pace of the current epoch."""

    main_only = True

    def __init__(self, costs: Sequence[float]) -> None:
        """``costs`` has the work in each epoch, on any scale."""
        self._work = np.cumsum([0, *costs])
        self._mark: tuple[float, float] | None = None  # a time, and the epochs done by then
        self._said = self._filling = 0.0

    def on_start(self, loop: TrainingLoop) -> None:
        self._began = self._stepped = time.monotonic()

    def before_step(self, loop: TrainingLoop) -> None:
        since = time.monotonic() if loop.state.history else self._began
        self._mark = self._mark or (since, _epochs_done(loop))
        if loop.dataset.cache_file and not loop.state.history:
            self._filling += time.monotonic() - self._stepped  # Later epochs will not wait.

    def after_step(self, loop: TrainingLoop) -> None:
        self._stepped = time.monotonic()
        if not self._said and self._mark and self._stepped - self._mark[0] >= _FIRST_FORECAST:
            self._say(_epochs_done(loop))

    def after_epoch(self, loop: TrainingLoop) -> None:
        if self._filling:  # The first validation fills the cache too, and the first save is slow.
            self._mark, self._filling = None, 0.0
        else:
            self._say(done := len(loop.state.history))
            self._mark = time.monotonic(), done

    def _say(self, done: float) -> None:
        now = time.monotonic()
        if self._mark is None or now - self._began < _FIRST_FORECAST:
            return
        then, done_then = self._mark
        before, so_far = np.interp([done_then, done], range(len(self._work)), self._work)
        left = (now - then - self._filling) / (so_far - before) * (self._work[-1] - so_far)
        left += self._filling / (done - done_then) * (math.ceil(done) - done)
        total = now - self._began + left
        if not self._said or abs(total - self._said) > max(_REVISED * self._said, 120):
            self._said = total
            message = "At this pace, training takes %s in all, and ends in %s."
            _log.info(message, _in_words(total), _in_words(left))


def _epochs_done(loop: TrainingLoop) -> float:
    return len(loop.state.history) + loop.state.epoch.batches / loop.batches


def _in_words(seconds: float) -> str:
    for unit, size in [("days", 86400), ("hours", 3600)]:
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} seconds"
