"""The wildcard loss as an objective, with penalties that follow from how wrong the transcripts are.

A penalty stands for minus the log of the chance of that fault. No fixed pair suits every corpus:
a wildcard that is cheaper than its fault is common teaches the model to add or guess words.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ctcasr.decoding import collapse
from ctcasr.loss import wildcard_ctc_loss
from ctcasr.models.network import NetworkOutput
from ctcasr.scoring.levenshtein import edit_counts
from ctcasr.training.loop import Hook, TrainingLoop
from ctcasr.training.settings import TrainSettings
from ctcasr.training.step import Batch

_STRICTER = 10.0  # nats on each penalty at the start, when a wildcard would explain anything best
_MEMORY = 100  # steps over which the edits are counted
_RATES = 1e-4, 0.5  # the least and the most that are believed
# A model learns to leave out most of what its transcripts do, so its insertions show only a part.
_UNSEEN, _LEAST_INSERTION_PENALTY = 4.0, 0.4
_GUESSING = 2.0  # nats more for a substitution, as the wrong word is one of many


class TranscriptEdits(Hook):
    """Counts the edits between the transcripts and the model's greedy outputs, and adds no loss.

    A model that has learnt from faulty transcripts hedges, so its probabilities would hide their
    faults. Its likeliest path still shows them.
    """

    def __init__(self) -> None:
        self._new = torch.zeros(3)  # this step's labels, insertions and substitutions

    def on_start(self, loop: TrainingLoop) -> None:
        self._state = loop.state

    def __call__(self, output: NetworkOutput, batch: Batch) -> dict[str, Tensor]:
        blank, paths = output.log_probs.shape[2] - 1, output.log_probs.argmax(2).T.tolist()
        columns = output.lengths.tolist(), batch.targets.tolist(), batch.target_lengths.tolist()
        for path, frames, target, size in zip(paths, *columns, strict=True):
            replaced, _, added = edit_counts(target[:size], collapse(path[:frames], blank=blank))
            self._new += torch.tensor([size, added, replaced])
        return {}

    def before_update(self, loop: TrainingLoop) -> None:
        new = loop.group.all_reduce(self._new.to(loop.group.device)).tolist()
        pairs = zip(self._state.edits, new, strict=True)
        self._state.edits = [old * (1 - 1 / _MEMORY) + count for old, count in pairs]
        self._new.zero_()

    def penalties(self) -> tuple[float, float]:
        """For an insertion and for a substitution."""
        labels, *edits = self._state.edits
        added, replaced = (min(max(x / max(labels, 1), _RATES[0]), _RATES[1]) for x in edits)
        insertion = max(-math.log(_UNSEEN * added), _LEAST_INSERTION_PENALTY)
        return insertion, _GUESSING - math.log(replaced / (1 - replaced))


@dataclass(frozen=True)
class WildcardCtc:
    """CTC that forgives missing and wrong words, at penalties which fall as training goes on."""

    settings: TrainSettings
    word_boundary: int | None
    edits: TranscriptEdits

    def __call__(self, output: NetworkOutput, batch: Batch) -> dict[str, Tensor]:
        extra = _STRICTER * max(1 - batch.progress / max(self.settings.easing, 1e-9), 0)
        given = self.settings.insertion_penalty, self.settings.substitution_penalty
        insertion, substitution = (
            extra + (found if chosen is None else chosen)
            for chosen, found in zip(given, self.edits.penalties(), strict=True)
        )
        loss = wildcard_ctc_loss(
            output.log_probs,
            batch.targets,
            output.lengths,
            batch.target_lengths,
            blank=output.log_probs.shape[2] - 1,
            reduction="sum",
            word_boundary=self.word_boundary,
            insertion_penalty=insertion,
            substitution_penalty=substitution,
        )
        return {"ctc": loss}
