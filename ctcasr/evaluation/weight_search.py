"""The search for the decoder's weights, and the test of whether its gain is more than luck."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Weights = dict[str, float]


class _Axis(NamedTuple):
    grid: tuple[float, ...]  # the first is BeamDecoder's default, which wins ties
    step: float
    lowest: float
    highest: float


_AXES = {
    "lm_weight": _Axis((0.5, 0.2, 1.0, 1.8), 0.2, 0, 10),
    "word_bonus": _Axis((1.0, -1.0, 3.0), 1.0, -20, 20),
    "unknown_penalty": _Axis((1.0,), 1.0, 0, 20),
    "blank_penalty": _Axis((0.0, 1.0), 1.0, 0, 10),
}
_STEP_SIZES = (1, 1 / 2, 1 / 4)
_DRAWS, _DRAWS_AT_ONCE = 10_000, 100

DEFAULT_WEIGHTS = {name: axis.grid[0] for name, axis in _AXES.items()}


def search_weights(
    errors: Callable[[Weights], Any], fixed: Weights, step_sizes: Sequence[float] = _STEP_SIZES
) -> Weights:
    """A coarse grid, then steps along each axis for as long as they help, at halving sizes."""
    grids = ([fixed[name]] if name in fixed else axis.grid for name, axis in _AXES.items())
    best = min((dict(zip(_AXES, point, strict=True)) for point in product(*grids)), key=errors)
    free = {name: axis for name, axis in _AXES.items() if name not in fixed}
    for size in step_sizes:
        start = None
        while best != start:
            start = best
            for name, axis in free.items():
                near = (round(best[name] + sign * size * axis.step, 4) for sign in (1, -1))
                moves = [best | {name: x} for x in near if axis.lowest <= x <= axis.highest]
                best = min([best, *moves], key=errors)
    return best


def p_value_of_best(gains: ArrayLike, best: int) -> float:
    """The chance that any of a search's trials would look as good as ``best`` by luck alone.

    ``gains`` is ``(trials, utterances)``: how many fewer errors each made than a baseline. This is
    Westfall and Young's max-T permutation test. Each utterance swaps sides at random, in all trials
    at once, so trials that are much alike count as little more than one.

    The test assumes trials that were fixed beforehand, but a search tries more where it has been
    lucky. To make up for that, luck in either direction counts, although only a gain can pass.
    """
    table = np.asarray(gains, np.float64)
    table = table[:, table.any(axis=0)]
    table /= np.linalg.norm(table, axis=1, keepdims=True).clip(min=1)
    observed, rng, as_good = table[best].sum() - 1e-9, np.random.default_rng(0), 0
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        signs = rng.choice([-1.0, 1.0], (table.shape[1], _DRAWS_AT_ONCE))
        as_good += int((np.abs(table @ signs).max(axis=0) >= observed).sum())
    return (1 + as_good) / (1 + _DRAWS)
