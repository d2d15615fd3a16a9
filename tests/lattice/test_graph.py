"""The HMM's kernel and topology, against every path written out."""

import math
from itertools import combinations, pairwise, product

import numpy as np
import pytest

from ctcasr.lattice.graph import Graph
from ctcasr.lattice.topology import PAUSE, Chain, sentence_graph


def check(graph, scores, paths):
    """``paths`` has the units at each frame of every path, and its weight."""
    frames = np.arange(len(scores))
    totals = np.array([weight + scores[frames, units].sum(dtype=float) for units, weight in paths])
    total, expected = np.logaddexp.reduce(totals), np.zeros(scores.shape)
    for (units, _), each in zip(paths, totals, strict=True):
        expected[frames, units] += math.exp(each - total)
    found, shares = graph.posteriors(scores)
    assert found == pytest.approx(total, abs=1e-4)
    np.testing.assert_allclose(shares, expected, atol=1e-4)
    best, states = graph.best_path(scores)
    assert best == pytest.approx(totals.max(), abs=1e-4)
    assert graph.units[states].tolist() == list(paths[totals.argmax()][0])


@pytest.mark.parametrize("seed", range(12))
def test_any_graph(seed):
    rng = np.random.default_rng(seed)
    arcs = {(a, b): rng.normal() for a, b in product(range(4), repeat=2) if rng.random() < 0.5}
    arcs = {(a, b): weight for (a, b), weight in arcs.items() if a != b} | {(0, 3): 0.5}
    units, (initial, final) = rng.integers(3, size=4), rng.normal(size=(2, 4))
    initial[2] = final[1] = -np.inf
    graph = Graph(
        units, initial, final, *map(np.array, zip(*arcs, strict=True)), np.array([*arcs.values()])
    )
    scores = rng.normal(0, [1, 5, 400][seed % 3], (1 + seed % 5, 3)).astype("f")
    paths = []
    for states in product(range(4), repeat=len(scores)):
        moves = sum(arcs.get((a, b), -np.inf) for a, b in pairwise(states) if a != b)
        paths.append((units[[*states]], initial[states[0]] + moves + final[states[-1]]))
    check(graph, scores, paths)


@pytest.mark.parametrize("frames", [3, 4, 8])
def test_a_sentence_has_each_pronunciation_with_and_without_each_pause(frames):
    words = [[Chain([0, 1]), Chain([2], -0.7)], [Chain([1, 1], -0.2), Chain([0, 2, 1])]]
    edges, between = [Chain([]), Chain([3])], [Chain([]), Chain([3, 3], -1.5)]
    paths = []
    for chains in product(edges, words[0], between, words[1], edges):
        states = [unit for chain in chains for unit in chain.units]
        for cuts in combinations(range(1, frames), len(states) - 1):
            units = np.repeat(states, np.diff([0, *cuts, frames]))
            paths.append((units, sum(chain.log_prob for chain in chains)))
    sentence = sentence_graph(words, between[1])
    check(sentence.graph, np.random.default_rng(frames).normal(size=(frames, 4)).astype("f"), paths)
    assert sentence.words.tolist() == [PAUSE, 0, 0, 0, PAUSE, PAUSE, 1, 1, 1, 1, 1, PAUSE]
    assert sentence.chains[sentence.words == 1].tolist() == [0, 0, 1, 1, 1]


def test_with_no_evidence_a_chain_shares_its_frames_evenly():
    graph, scores = Graph.chain(np.zeros(200, np.int64)), np.zeros((1000, 1), "f")
    total, shares = graph.posteriors(scores, np.arange(200))
    assert total == pytest.approx(math.log(math.comb(999, 199)), abs=1e-3)
    np.testing.assert_allclose(shares.sum(axis=0), 5, rtol=1e-3)


def test_too_few_frames_have_no_path():
    graph, scores = Graph.chain(np.arange(3)), np.zeros((2, 3), "f")
    total, shares = graph.posteriors(scores)
    assert (total, shares.any(), graph.best_path(scores)[0]) == (-np.inf, False, -np.inf)


def test_indices_are_checked():
    with pytest.raises(ValueError, match="a state's unit"):
        Graph.chain(np.arange(3)).best_path(np.zeros((5, 2), "f"))
    with pytest.raises(ValueError, match="names a state"):
        Graph(np.arange(2), np.zeros(2), np.zeros(2), np.array([0]), np.array([2]), np.zeros(1))
