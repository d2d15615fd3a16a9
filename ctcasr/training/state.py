"""All that a checkpoint holds.

There is no random state: whatever is random comes from the seed, the epoch and the batch's number.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

Record = dict[str, Any]  # a row of metrics.jsonl or of validations.jsonl
PseudoLabel = tuple[str, float, float, str]  # a file, a start, an end, and the teacher's text


@dataclass
class EpochState:
    """The epoch under way."""

    batches: int = 0  # that are done
    losses: dict[str, float] = field(default_factory=dict)  # summed over those, by name
    labels: int = 0
    seconds: float = 0.0
    bounded: bool = True  # see BucketingSampler.set_epoch
    readers: tuple[int, ...] = ()  # the ``Readers`` that it began with
    pseudo_labels: list[PseudoLabel] = field(default_factory=list)


@dataclass
class TrainingState:
    # What the run found or chose as it began, and must keep to.
    fingerprint: str  # of the examples
    trusts_durations: bool
    normalizer: dict[str, Any]
    labels: list[str]
    pieces: Tensor | None  # the bytes of a sentencepiece model
    freeze_order: list[str]
    # How far it has come.
    steps: int = 0
    epoch: EpochState = field(default_factory=EpochState)
    history: list[Record] = field(default_factory=list)
    validations: list[Record] = field(default_factory=list)  # those within epochs
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    # The loop holds the originals of these. See ``TrainingLoop.snapshot``.
    network: dict[str, Tensor] = field(default_factory=dict)
    average: dict[str, Tensor] = field(default_factory=dict)
    optimizers: list[dict[str, Any]] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def records(self) -> list[Record]:
        """Those of the epochs and those within them, in order."""
        return sorted(self.history + self.validations, key=lambda x: x["step"])

    @property
    def best(self) -> Record:
        """The record with the fewest dev errors, and of those the lowest dev loss.

        A model that has begun to spell can make over 100% word errors, more than a mute one does.
        So word error rates above 90% count as equal, and the character error rate decides.
        """
        return min(
            self.history + self.validations,
            key=lambda x: (min(x.get("dev_wer", 0), 90), unit_errors(x), x["dev_loss"] or math.inf),
        )


def unit_errors(record: Record) -> float:
    """The percentage of dev's characters or phones that were wrong."""
    return record["dev_cer" if "dev_cer" in record else "dev_per"]
