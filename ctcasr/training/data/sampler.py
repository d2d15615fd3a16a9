"""An epoch's batches, bucketed by length.

Everything random comes from the seed, the epoch and the batch's number. So there is no random state
to save, a run that resumes mid-epoch sees exactly what it would have seen, and a batch is the same
however many workers, processes and passes share the work.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch.utils.data import Sampler

from ctcasr.audio.augment.augmentation import Augmenter, Timing
from ctcasr.models.batches import batch_sizes
from ctcasr.training.data.examples import Example

Indices = NDArray[np.integer]

# Lengths are sorted with this much noise: little padding, yet other neighbours in every epoch.
_JITTER = 0.06


class BatchPlan(NamedTuple):
    indices: list[int]  # of the examples
    timing: Timing
    seeds: list[int]  # for each one's augmentation, and last for the step's dropout
    sent: tuple[tuple[int, Example], ...] = ()  # by index, those added after the workers began
    # If the plan is this process's alone: the labels of the whole step, and the row groups to hold.
    share: tuple[int, int] | None = None


class Readers(NamedTuple):
    """Those between whom an epoch's shards are divided."""

    processes: int = 1
    workers: int = 1  # of each


class BucketingSampler(Sampler[BatchPlan]):
    """Every example once, in batches of like length, in random order. Lengths are in frames."""

    def __init__(self, lengths: ArrayLike, budget: float, augmenter: Augmenter, seed: int) -> None:
        self._lengths = np.asarray(lengths)
        self._budget, self._augmenter, self._seed = budget, augmenter, seed
        self._waiting: Sequence[Any] = []

    def set_epoch(
        self,
        epoch: int,
        start: int = 0,
        *,
        bounded: bool = True,
        added: Sequence[Example] = (),
        readers: Readers | None = None,
    ) -> None:
        """Go on from the epoch's batch ``start``. ``added`` examples follow the usual ones.

        Unless ``bounded``, the budget leaves out what augmentation adds. An epoch that began so
        must end so, or some examples would be seen twice.
        """
        self._epoch, self._added, rng = epoch, added, np.random.default_rng([self._seed, epoch, 0])
        lengths = self._with_added(self._lengths, "frames")
        batches = self._bucketed(lengths, np.arange(len(lengths)), self._budget, rng, 0, bounded)
        order = enumerate(rng.permutation(len(batches)).tolist())
        self._waiting = [(x if bounded else place, batches[x]) for place, x in order][start:]

    def __iter__(self) -> Iterator[BatchPlan]:
        return (self._plan(*each) for each in self._waiting)

    def __len__(self) -> int:
        return len(self._waiting)

    def _with_added(self, column: Indices, name: str) -> Indices:
        return np.append(column, np.array([getattr(x, name) for x in self._added], column.dtype))

    def _bucketed(
        self,
        lengths: Indices,
        indices: Indices,
        budget: float,
        rng: np.random.Generator,
        first: int,
        bounded: bool = True,
    ) -> list[Indices]:
        """The indices in batches, shortest first, whose numbers count from ``first``."""
        timing_of = cache(lambda number: self._draw(first + number)[0])

        def padded(number: int, count: int, longest: int) -> int:
            if not bounded:
                return count * longest
            return self._augmenter.most_frames(timing_of(number), count, longest)

        jittered = rng.uniform(1 - _JITTER, 1 + _JITTER, len(indices)) * lengths[indices]
        ordered = indices[np.argsort(jittered)]
        sizes = batch_sizes(lengths[ordered].data, budget, even=True, padded=padded)
        return np.split(ordered, np.cumsum(sizes)[:-1])

    def _draw(self, number: int) -> tuple[Timing, np.random.Generator]:
        rng = np.random.default_rng([self._seed, self._epoch, 1 + number])
        return self._augmenter.draw_timing(rng), rng

    def _plan(self, number: int, indices: Indices) -> BatchPlan:
        (timing, rng), usual = self._draw(number), len(self._lengths)
        seeds = rng.integers(2**62, size=len(indices) + 1).tolist()
        sent = tuple((x, self._added[x - usual]) for x in indices.tolist() if x >= usual)
        return BatchPlan(indices.tolist(), timing, seeds, sent)
