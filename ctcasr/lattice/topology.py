"""The graph of a transcript for a model made for timing, which has no blank inside speech.

A phone is a chain of states, so it lasts at least a frame for each. A word has a chain of phones
for each of its pronunciations. Before, between and after the words there may be a pause.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctcasr.lattice.graph import Graph, Indices

PAUSE = -1


class Chain(NamedTuple):
    """One way to say a word."""

    units: Sequence[int]  # of its states
    log_prob: float = 0.0


class Sentence(NamedTuple):
    graph: Graph
    words: Indices  # (S,): the word that each state belongs to, or PAUSE
    chains: Indices  # (S,): and which of that word's chains


def sentence_graph(words: Sequence[Sequence[Chain]], pause: Chain) -> Sentence:
    """``pause`` is as it is between words. At either end it is free, and may be a single frame."""
    units: list[int] = []
    firsts: list[int] = []  # of each chain
    owners: list[tuple[int, int]] = []
    arcs: list[tuple[int, int, float]] = []  # into a chain, from the last state of another or -1

    def add(chain: Chain, after: Sequence[int], owner: tuple[int, int]) -> int:
        arcs.extend((source, len(units), chain.log_prob) for source in after)
        firsts.append(len(units))
        owners.append(owner)
        units.extend(chain.units)
        return len(units) - 1

    edge, lasts = Chain(pause.units[:1]), [-1]
    for place, chains in enumerate(words):
        lasts.append(add(pause if place else edge, lasts, (PAUSE, 0)))
        lasts = [add(chain, lasts, (place, number)) for number, chain in enumerate(chains)]
    lasts.append(add(edge, lasts, (PAUSE, 0)))

    sources, targets, weights = map(np.array, zip(*arcs, strict=True))
    (initial, final), opens = np.full((2, len(units)), -np.inf), sources < 0
    initial[targets[opens]], final[[last for last in lasts if last >= 0]] = weights[opens], 0
    inner = np.delete(np.arange(len(units)), firsts)
    graph = Graph(
        np.array(units, np.int64),
        initial,
        final,
        np.concatenate([inner - 1, sources[~opens]]),
        np.concatenate([inner, targets[~opens]]),
        np.concatenate([np.zeros(len(inner)), weights[~opens]]),
    )
    return Sentence(graph, *np.repeat(owners, np.diff([*firsts, len(units)]), axis=0).T)
