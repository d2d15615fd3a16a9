"""Paths through a hidden Markov model (HMM): the sum over all of them, and the best one."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctcasr.lattice._graph import Trellis

Indices = NDArray[np.int64]
Weights = NDArray[np.float64]
Scores = NDArray[np.float32]  # (T, units), natural logs that need not be normalised


@dataclass(frozen=True)
class Graph:
    """A path spends each frame in a state. It may stay there, or leave by an arc.

    Weights are natural logs, and -inf forbids.
    """

    units: Indices  # (S,): the column of the scores that each state emits
    initial: Weights  # (S,)
    final: Weights  # (S,)
    sources: Indices  # (arcs,)
    targets: Indices
    weights: Weights

    def __post_init__(self) -> None:
        states, ends = len(self.units), np.concatenate([self.sources, self.targets])
        if not 0 < states == len(self.initial) == len(self.final):
            raise ValueError("a graph needs a state, and a unit and two weights for each")
        if not len(self.sources) == len(self.targets) == len(self.weights):
            raise ValueError("each arc needs a source, a target and a weight")
        if ((ends < 0) | (ends >= states)).any():
            raise ValueError(f"an arc names a state that is not one of the {states}")

    @classmethod
    def chain(cls, units: Indices) -> Graph:
        """Whose paths go through every state, in order."""
        states = np.arange(len(units))
        initial = np.where(states == 0, 0, -np.inf)
        return cls(units, initial, initial[::-1], states[:-1], states[1:], np.zeros(len(units) - 1))

    def posteriors(self, scores: Scores, groups: Indices | None = None) -> tuple[float, Scores]:
        """The log of the sum over all paths, and each unit's share of that at each frame.

        The shares are the gradient by the scores. They are zeros if there is no path.
        With ``groups``, a number for each state, they are the shares of those and not of the units.
        """
        columns = self.units if groups is None else groups
        if columns.shape != self.units.shape or columns.min() < 0:
            raise ValueError("groups needs a number from 0 for each state")
        width = scores.shape[1] if groups is None else groups.max() + 1
        trellis, shares = self._trellis(scores, False), np.zeros((len(scores), width), np.float32)
        total = float(np.logaddexp.reduce(last := trellis.last + self.final))
        if math.isfinite(total):
            trellis.add_posteriors(np.exp(last - total), columns, shares)
        return total, shares

    def best_path(self, scores: Scores) -> tuple[float, Indices]:
        """Its score, and its state at each frame. The score is -inf if there is no path."""
        trellis = self._trellis(scores, True)
        last = trellis.last + self.final
        path = np.full(len(scores), last.argmax(), np.int64)
        trellis.trace_back(path)
        return float(last.max()), path

    def _trellis(self, scores: Scores, best_only: bool) -> Trellis:
        if not (len(scores) and 0 <= self.units.min() <= self.units.max() < scores.shape[1]):
            raise ValueError(f"scores of shape {scores.shape} lack a frame, or a state's unit")
        arcs = self.sources, self.targets, self.weights
        return Trellis(scores, self.units, *arcs, self.initial, best_only)
