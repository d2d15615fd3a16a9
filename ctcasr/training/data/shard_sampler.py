"""An epoch's batches for a corpus in shards, in which only whole row groups are quick to read.

The row groups are shuffled, and that sequence is cut into an equal stretch for each reader: each
worker of each process. A reader takes its stretch a buffer at a time, and buckets and shuffles
within that. A ``DataLoader`` deals batches to its workers in turn, so the steps take the readers in
turn. All of it is planned from the seed, so resuming reads nothing again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ctcasr.audio.augment.augmentation import Augmenter
from ctcasr.training.data.examples import Example, ExampleList
from ctcasr.training.data.sampler import BatchPlan, BucketingSampler, Indices, Readers
from ctcasr.training.distributed import ProcessGroup

_ADDED_TO_A_GROUP = 10


class _Part(NamedTuple):
    """One process's part of a step."""

    number: int
    indices: Indices
    row_groups: int  # in its buffer


_NOTHING = _Part(0, np.empty(0, np.int64), 1)


class ShardSampler(BucketingSampler):
    def __init__(
        self,
        examples: ExampleList,
        budget: float,
        augmenter: Augmenter,
        seed: int,
        buffer: float,
        group: ProcessGroup,
    ) -> None:
        """``buffer`` is in frames, like the budget."""
        super().__init__(examples.frames, budget, augmenter, seed)
        self._examples, self._buffer, self._group = examples, buffer, group

    def set_epoch(
        self,
        epoch: int,
        start: int = 0,
        *,
        bounded: bool = True,
        added: Sequence[Example] = (),
        readers: Readers | None = None,
    ) -> None:
        """An epoch keeps the ``readers`` that it began with, whoever goes on with it."""
        self._epoch, self._added, rng = epoch, added, np.random.default_rng([self._seed, epoch, 0])
        processes, workers = readers or Readers(self._group.size)
        self._labels = self._with_added(self._examples.labels, "labels")
        lengths, own = self._with_added(self._lengths, "frames"), self._examples.row_groups
        assert own is not None
        groups = np.append(own, own.max() + 1 + np.arange(len(added)) // _ADDED_TO_A_GROUP)
        order = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")

        lanes: list[list[_Part]] = []
        first = 0
        for stretch in _equal_parts(order, lengths, processes * workers):
            lanes.append([])
            for buffer, held in self._buffers(stretch, lengths, groups):
                batches = self._bucketed(lengths, buffer, self._budget / processes, rng, first)
                places = rng.permutation(len(batches)).tolist()
                lanes[-1] += [_Part(first + place, batches[place], held) for place in places]
                first += len(batches)
        turns = max(map(len, lanes))
        lanes = [_lengthened(lane, turns) for lane in lanes]
        steps = [
            [lane[turn] for lane in lanes[worker::workers]]
            for turn in range(turns)
            for worker in range(workers)
        ]
        self._waiting = [x for x in steps if any(len(part.indices) for part in x)][start:]

    def __iter__(self) -> Iterator[BatchPlan]:
        for parts in self._waiting:
            mine = parts[self._group.rank :: self._group.size] or [_NOTHING]
            plan = self._plan(mine[0].number, np.concatenate([x.indices for x in mine]))
            labels = sum(int(self._labels[x.indices].sum()) for x in parts)
            for_all = self._plan(parts[0].number, parts[0].indices).seeds[-1]
            held = sum(x.row_groups for x in mine)
            yield plan._replace(seeds=[*plan.seeds[:-1], for_all], share=(labels, held))

    def _buffers(
        self, stretch: Indices, lengths: Indices, groups: Indices
    ) -> Iterator[tuple[Indices, int]]:
        """Runs of whole row groups that are about equally long, and how many each has."""
        if len(stretch):
            whole = np.split(stretch, np.flatnonzero(np.diff(groups[stretch])) + 1)
            sizes = np.array([lengths[each].sum() for each in whole])
            parts = int(np.ceil(sizes.sum() / self._buffer))
            for run in filter(len, _equal_parts(np.arange(len(whole)), sizes, parts)):
                yield np.concatenate([whole[place] for place in run]), len(run)


def _equal_parts(indices: Indices, lengths: Indices, parts: int) -> list[Indices]:
    ends = lengths[indices].cumsum()
    return np.split(indices, ends.searchsorted(np.arange(1, parts) * ends[-1] / parts, "right"))


def _lengthened(lane: list[_Part], size: int) -> list[_Part]:
    """All readers take as many steps, so the fullest batches of a short lane are halved."""
    counts = np.array([len(part.indices) for part in lane], int)
    pieces = np.ones(len(lane), int)
    for _ in range(min(size, counts.sum()) - len(lane)):
        pieces[np.argmax(counts / pieces)] += 1
    parts = [
        part._replace(indices=indices)
        for part, number in zip(lane, pieces.tolist(), strict=True)
        for indices in np.array_split(part.indices, number)
    ]
    return parts + [_NOTHING] * (size - len(parts))
