"""``train.minutes``: how many epochs fit, going by a trial of a few steps on this machine."""

from __future__ import annotations

import math
import time
from itertools import islice

from ctcasr import cpu
from ctcasr.training.data.loading import data_loader
from ctcasr.training.loop import TrainingLoop
from ctcasr.training.self_training.pseudo_labels import INFERENCE
from ctcasr.training.step import TrainingStep

_MOST_EPOCHS = 200  # past which a small corpus gives no more
_TRIAL = 0.02, 10.0  # this share of the budget, up to these seconds, for each of two passes
_FEWEST_STEPS, _MOST_STEPS = 4, 40
_ENDING = 0.05  # of the budget, for saving, tuning and scoring


def epochs_within(budget: float, loop: TrainingLoop, trial: TrainingStep) -> int:
    """For ``budget`` seconds from now. ``trial`` learns from a few batches, and is spoilt."""
    started, examples = time.perf_counter(), loop.dataset.examples
    limit = min(_TRIAL[0] * budget, _TRIAL[1])
    # The first pass finds the feature cache empty, as the first epoch will.
    cold, steps = _seconds_a_step(loop, trial, limit, _MOST_STEPS)
    warm, _ = _seconds_a_step(loop, trial, math.inf, steps)

    batches, dev = len(loop.sampler), len(examples.dev) / len(examples.train)
    epoch, once = batches * warm * (1 + dev * INFERENCE), batches * max(cold - warm, 0) * (1 + dev)
    if labeller := loop.labeller:
        rounds = len(labeller.rounds(_MOST_EPOCHS)) / _MOST_EPOCHS
        epoch += batches * warm * rounds * labeller.extra_work
        once += batches * max(cold - warm, 0) * labeller.seconds / loop.dataset.seconds
    left = budget * (1 - _ENDING) - (time.perf_counter() - started) - once
    return loop.dataset.group.on_main(lambda: min(max(int(left / epoch), 1), _MOST_EPOCHS))


def _seconds_a_step(
    loop: TrainingLoop, trial: TrainingStep, limit: float, most: int
) -> tuple[float, int]:
    """The mean, and the number of steps. The first wakes the workers, and counts only if alone."""
    loop.sampler.set_epoch(0)
    times = [time.perf_counter()]
    loading = data_loader(loop.dataset, loop.sampler, loop.settings.workers, trial.lanes)
    with loading as loader, cpu.lanes(trial.lanes) as each:
        for batch in islice(loader, most):
            trial(batch, 0.5, each)
            list(trial.read_losses())  # which waits for an accelerator
            times.append(time.perf_counter())
            loop.progress("Timing a few steps", len(times) - 1, None)
            is_over = len(times) > _FEWEST_STEPS and times[-1] - times[0] > limit
            if loop.dataset.group.any(is_over):
                break
    steps = len(times) - 1
    loop.progress("Timing a few steps", steps, steps)
    return (times[-1] - times[steps > 1]) / max(steps - 1, 1), steps
