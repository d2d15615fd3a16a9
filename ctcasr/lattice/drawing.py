"""Pictures of a lattice, with matplotlib."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

MAX_NAMED_STATES = 60


def draw_lattice(
    tables: Sequence[NDArray[np.float64]],
    units: NDArray[np.int64],
    log_likelihood: float,
    tokens: Sequence[str] | None,
) -> Figure:
    """Alpha, beta and occupancy side by side, with time across and the states down."""
    log_alpha, log_beta, occupancy = tables
    frames, states = occupancy.shape
    if not frames:
        raise ValueError("a lattice with no frames has nothing to draw")
    names = _state_names(units, tokens)
    # With too many states to name, the blanks go unnamed first, and then some labels.
    step = -(-states // MAX_NAMED_STATES)
    named = range(states) if step == 1 else range(1, states, step + step % 2)
    figure, axes = pyplot.subplots(
        1, 3, sharey=True, layout="constrained", figsize=(11, 2 + 0.16 * max(len(named), 10))
    )
    colours = colormaps["viridis"].with_extremes(bad="0.92")
    on_a_path = np.isfinite(log_alpha) & np.isfinite(log_beta)
    panels = {
        "ln alpha": (log_alpha, (None, None)),
        "ln beta": (log_beta, (None, None)),
        "occupancy": (np.where(on_a_path, occupancy, np.nan), (0, 1)),
    }
    for axis, (title, (table, limits)) in zip(axes, panels.items(), strict=True):
        image = axis.imshow(table.T, colours, aspect="auto", interpolation="nearest", clim=limits)
        figure.colorbar(image, ax=axis, pad=0.02)
        axis.set(title=title, xlabel="frame")
        axis.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes[0].set_yticks(named, [names[state] for state in named], parse_math=False)
    axes[0].set_ylabel("state")
    figure.suptitle(f"ln p = {log_likelihood:.3f}; grey cells have probability 0")
    return figure


def _state_names(states: NDArray[np.int64], tokens: Sequence[str] | None) -> list[str]:
    labels = states[1::2].tolist()
    if tokens is not None and max(labels, default=-1) >= len(tokens):
        raise ValueError(f"the target has unit {max(labels)}, but only {len(tokens)} tokens")
    names = ["blank"] * len(states)
    names[1::2] = [str(unit) if tokens is None else tokens[unit].strip() or "␣" for unit in labels]
    return names
