"""``train.minutes``: how many epochs fit, going by a trial of a few steps on this machine."""

from __future__ import annotations

import math
import time
from itertools import islice

import torch
from torch import nn

from ctcasr.display.progress import Progress
from ctcasr.models.pretrained.int8 import Int8Linear
from ctcasr.training.data.loading import data_loader
from ctcasr.training.loop import TrainingLoop
from ctcasr.training.self_training.pseudo_labels import PseudoLabelling
from ctcasr.training.step import TrainingStep
from ctcasr.training.validation import INFERENCE

_MOST_EPOCHS = 200  # past which a small corpus gives no more
_TRIAL = 0.02, 10.0  # this share of the budget, up to these seconds, for each of two passes
_FEWEST_STEPS, _MOST_STEPS = 4, 40
_ENDING = 0.05  # of the budget, for saving, tuning and scoring
# Over a pretrained encoder, fewer epochs would waste its pass, and more would only overfit.
_FEWEST_PRETRAINED, _FOR_AN_HOUR = 3, 22
_PRODUCTS, _TRIAL_SECONDS, _FRAME_RATE = 48, 4, 50
_PRODUCTS_IN_A_LAYER = 5.0  # it has three of that size, and attention and the like


def epochs_within(
    budget: float,
    loop: TrainingLoop,
    trial: TrainingStep,
    labelling: PseudoLabelling | None,
    progress: Progress,
) -> int:
    """For ``budget`` seconds from now. ``trial`` learns from a few batches, and is spoilt."""
    started, examples = time.perf_counter(), loop.dataset.examples
    limit = min(_TRIAL[0] * budget, _TRIAL[1])
    # The first pass finds the feature cache empty, as the first epoch will.
    cold, steps = _seconds_a_step(loop, trial, limit, _MOST_STEPS, progress)
    warm, _ = _seconds_a_step(loop, trial, math.inf, steps, progress)

    dev = len(examples.dev) / len(examples.train)
    work = sum(labelling.costs(_MOST_EPOCHS)) / _MOST_EPOCHS if labelling else 1
    cached = 1 + dev + (labelling.seconds / loop.dataset.seconds if labelling else 0)
    epoch = len(loop.sampler) * warm * (work + dev * INFERENCE)
    once = len(loop.sampler) * max(cold - warm, 0) * cached
    left = budget * (1 - _ENDING) - (time.perf_counter() - started) - once
    fewest, most = 1, _MOST_EPOCHS
    if loop.network.front.is_pretrained:
        fewest = _FEWEST_PRETRAINED
        most = min(round(_FOR_AN_HOUR * (loop.dataset.seconds / 3600) ** -0.2), most)
    return min(*loop.group.all_gather(max(int(left / epoch), fewest)), most)


@torch.no_grad()
def encoding_cost(width: int, layers: int, device: torch.device) -> float:
    """The seconds that such a frozen transformer takes on a second of speech, by a trial."""
    with torch.random.fork_rng(devices=[]):
        layer = Int8Linear(nn.Linear(width, 4 * width)).to(device)
        frames = torch.randn(_TRIAL_SECONDS * _FRAME_RATE, width).to(device)
    layer(frames).sum().item()  # The first wakes the device.
    started = time.perf_counter()
    for _ in range(_PRODUCTS):
        layer(frames).sum().item()
    each = (time.perf_counter() - started) / _PRODUCTS / _TRIAL_SECONDS
    return each * layers * _PRODUCTS_IN_A_LAYER


def _seconds_a_step(
    loop: TrainingLoop, trial: TrainingStep, limit: float, most: int, progress: Progress
) -> tuple[float, int]:
    """The mean, and the number of steps. The first wakes the workers, and counts only if alone."""
    loop.sampler.set_epoch(0)
    times = [time.perf_counter()]
    with data_loader(loop.dataset, loop.sampler, loop.settings.workers) as loader:
        for batch in islice(loader, most):
            trial(batch, 0.5)
            times.append(time.perf_counter())
            progress("Timing a few steps", len(times) - 1, None)
            if loop.group.any(len(times) > _FEWEST_STEPS and times[-1] - times[0] > limit):
                break
    steps = len(times) - 1
    progress("Timing a few steps", steps, steps)
    return (times[-1] - times[steps > 1]) / max(steps - 1, 1), steps
