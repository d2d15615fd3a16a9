"""The whole lattice of one utterance, to look at.

This is the textbook recursion, in plain float64 logarithms. The loss computes the same occupancies
without ever holding these tables.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ctcasr.lattice._tables import fill_arrivals
from ctcasr.lattice.arguments import one_utterance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Three float64 tables of this size take 6 GB.
MAX_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class Lattice:
    """What ``forward_backward`` returns. Tables are ``(T, 2U+1)``, and logs are natural."""

    states: NDArray[np.int64]  # each state's unit: blank, first label, blank, ..., blank
    log_alpha: NDArray[np.float64]  # paths' beginnings up to and including frame t, in state s
    log_beta: NDArray[np.float64]  # paths' endings from and including frame t, in state s
    occupancy: NDArray[np.float64]  # the share of p(target) that is in state s at frame t
    log_likelihood: float  # ln p(target); -inf, with no occupancy, if no path spells it

    def plot(self, tokens: Sequence[str] | None = None) -> Figure:
        """Draw alpha, beta and occupancy, naming the states by ``tokens``, one string per unit."""
        from ctcasr.lattice.drawing import draw_lattice

        tables = self.log_alpha, self.log_beta, self.occupancy
        return draw_lattice(tables, self.states, self.log_likelihood, tokens)


def forward_backward(log_probs: Any, target: Any, *, blank: int) -> Lattice:
    """Sum over every path through ``(T, C)`` natural-log scores that spells ``target``."""
    scores, labels, blank = one_utterance(log_probs, target, blank)
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    if len(scores) * len(states) > MAX_CELLS:
        raise ValueError(
            f"a lattice of {len(scores):,} frames by {len(states):,} states is over the limit of "
            f"{MAX_CELLS:,} cells; pass an excerpt, or use ctc_loss or forced_align, which store "
            "no such table"
        )
    outputs = scores[:, states].astype(np.float64)
    outputs[~(scores < np.inf).all(axis=1)] = np.nan  # As in the loss, even if no path uses it.
    with np.errstate(invalid="ignore"):  # A NaN score gives NaN results, without a warning.
        log_alpha = _arrivals(outputs, states) + outputs
        onward = _arrivals(outputs[::-1, ::-1], states[::-1])[::-1, ::-1]
        if len(scores):
            log_likelihood = float(np.logaddexp.reduce(log_alpha[-1, -2:]))
        else:
            log_likelihood = -np.inf if len(labels) else 0.0
        if log_likelihood == -np.inf:
            occupancy = np.zeros_like(outputs)
        else:
            occupancy = np.exp(log_alpha + onward - log_likelihood)
        return Lattice(states, log_alpha, onward + outputs, occupancy, log_likelihood)


def _arrivals(outputs: NDArray[np.float64], states: NDArray[np.int64]) -> NDArray[np.float64]:
    """Log alpha before each frame's own output, so that nothing is ever divided by an output."""
    table = np.full(outputs.shape, -np.inf)
    fill_arrivals(outputs, states, table)
    return table
