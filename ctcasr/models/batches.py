"""Batches sized by their padded length, not by their number of utterances."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice


def fill_batches(lengths: Sequence[int], budget: float) -> list[list[int]]:
    """Group indices, shortest first, so that each batch fits the budget."""
    order = iter(sorted(range(len(lengths)), key=lengths.__getitem__))
    return [list(islice(order, size)) for size in batch_sizes(sorted(lengths), budget)]


def batch_sizes(
    lengths: Sequence[int],
    budget: float,
    *,
    even: bool = False,
    padded: Callable[[int, int, int], int] = lambda number, count, longest: count * longest,
) -> list[int]:
    """How many of the utterances, in their order, each batch takes.

    ``padded`` gives a batch's size from its number, its count and its longest length.
    An utterance longer than the budget makes a batch of its own. With ``even``, utterances go in
    two at a time where two fit, so that a batch has equal halves.
    """
    sizes: list[int] = []
    place = longest = 0
    while place < len(lengths):
        group = lengths[place : place + 1 + even]
        if padded(len(sizes), len(group), length := max(group)) > budget:
            group, length = group[:1], group[0]
        longest = max(longest, length)
        if not sizes or padded(len(sizes) - 1, sizes[-1] + len(group), longest) > budget:
            sizes.append(0)
            longest = length
        sizes[-1] += len(group)
        place += len(group)
    return sizes
