"""Knowledge distillation, frame by frame.

Two CTC models seldom put a unit's spike in the same frame, and need not have the same frame rate.
So the posteriors of both are smoothed over time before they are compared. The student learns about
where each unit is, and what else it might have been, and stays free to place the spike.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ctcasr.corpora.utterance import Utterance
from ctcasr.devices import send
from ctcasr.models.network import Network, NetworkOutput
from ctcasr.training.objectives import Losses, unpadded
from ctcasr.training.self_training.teacher import Lessons
from ctcasr.training.step import Batch

_REACH_SECONDS = 0.06  # of the smoothing, on each side


class Distillation:
    """The KL divergence from the teacher's smoothed posteriors to the student's."""

    def __init__(self, lessons: Lessons, utterances: Sequence[Utterance], student: Network) -> None:
        self._lessons, self._stride = lessons, student.stride
        self._posteriors = dict(zip(utterances, lessons.posteriors, strict=False))
        unit_of = {token: unit for unit, token in enumerate(student.vocabulary.tokens)}
        # What the student has no unit for goes to one past its last, which is dropped.
        self._units = np.array([unit_of.get(token, len(unit_of)) for token in lessons.tokens])
        self._reach = round(_REACH_SECONDS / student.frame_seconds)

    def __call__(self, output: NetworkOutput, batch: Batch) -> Losses:
        inside = unpadded(output)
        teacher = send(self._targets(batch, output.log_probs.shape), output.log_probs.device)
        wanted, given = (self._smoothed(x * inside) for x in (teacher, output.log_probs.exp()))
        divergence = functional.kl_div(given.clamp(min=1e-20).log(), wanted, reduction="none")
        return {"distillation": divergence.sum()}

    def _targets(self, batch: Batch, shape: torch.Size) -> Tensor:
        """``(T, N, units)``: the mean over each output frame's feature frames. Others are blank."""
        (frames, count, units), stride, lessons = shape, self._stride, self._lessons
        targets = np.zeros((count, (frames + 1) * stride, units + 1), np.float32)
        targets[:, :, units - 1] = 1
        for row, sources in zip(targets, batch.sources, strict=True):
            for utterance, first, seconds in sources:
                likeliest, probabilities = self._posteriors[utterance]
                if not len(likeliest):
                    continue
                nearest = np.rint((seconds - lessons.frame_offset) / lessons.frame_seconds)
                nearest = nearest.astype(np.intp).clip(0, len(likeliest) - 1)
                rows = row[first + stride // 2 :][: len(seconds)]  # Output frames are centred.
                rows[:] = 0
                np.put_along_axis(rows, self._units[likeliest[nearest]], probabilities[nearest], 1)
        means = torch.from_numpy(targets).view(count, -1, stride, units + 1).mean(dim=2)
        return means[:, :frames, :units].transpose(0, 1)

    def _smoothed(self, posteriors: Tensor) -> Tensor:
        size = 2 * self._reach + 1
        return functional.avg_pool1d(posteriors.permute(1, 2, 0), size, 1, self._reach)
