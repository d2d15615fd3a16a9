"""The wildcard loss as an objective, with an insertion penalty that follows the dev split.

No fixed penalty suits every corpus. One that is too high lets the model learn to leave words out
as its transcripts do, and one that is too low teaches it to add words. Dev shows which it does.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from torch import Tensor

from ctcasr.loss import wildcard_ctc_loss
from ctcasr.models.network import NetworkOutput
from ctcasr.training.loop import Hook, TrainingLoop
from ctcasr.training.settings import TrainSettings
from ctcasr.training.step import Batch

_STRICTER = 10.0  # nats on each penalty at the start, when a wildcard would explain anything best
# Under ln 2, saying a label twice would earn more than saying it once, as either may be the added.
_LEAST, _FIRST, _MOST = 0.8, 3.0, 4.0  # insertion penalties
_GAIN = 6.0  # nats for outputs that are twice as long as they should be


def insertion_penalty(lengths: Iterable[float]) -> float:
    """After validations at which dev's outputs had these lengths, as shares of its transcripts'."""
    penalty = _FIRST
    for length in lengths:
        penalty = min(max(penalty + _GAIN * (length - 1), _LEAST), _MOST)
    return penalty


class DevPenalty(Hook):
    """Keeps that penalty up to date. It is an objective that adds no loss."""

    def __init__(self, easing: float) -> None:
        self._easing, self.nats = easing, _FIRST

    def before_step(self, loop: TrainingLoop) -> None:
        """Any model says too little at first, so only later validations count."""
        later = (x for x in loop.state.records if x["epoch"] >= self._easing * loop.epochs)
        self.nats = insertion_penalty(x.get("dev_length", 1) for x in later)

    def __call__(self, output: NetworkOutput, batch: Batch) -> dict[str, Tensor]:
        return {}


@dataclass(frozen=True)
class WildcardCtc:
    """CTC that forgives missing and wrong words, at penalties which fall as training goes on."""

    settings: TrainSettings
    word_boundary: int | None
    found: DevPenalty

    def __call__(self, output: NetworkOutput, batch: Batch) -> dict[str, Tensor]:
        extra = _STRICTER * max(1 - batch.progress / max(self.settings.easing, 1e-9), 0)
        given = self.settings.insertion_penalty
        loss = wildcard_ctc_loss(
            output.log_probs,
            batch.targets,
            output.lengths,
            batch.target_lengths,
            blank=output.log_probs.shape[2] - 1,
            reduction="sum",
            word_boundary=self.word_boundary,
            insertion_penalty=extra + (self.found.nats if given is None else given),
            substitution_penalty=extra + self.settings.substitution_penalty,
        )
        return {"ctc": loss}
