"""The map F from paths to labellings, and best-path decoding."""

from __future__ import annotations

from itertools import groupby
from typing import Any

import numpy as np

from ctcasr.decoding.frames import as_frames
from ctcasr.decoding.vocabulary import resolve_blank
from ctcasr.errors import InputError


def collapse(path: Any, *, blank: Any) -> list[Any]:
    """F: merge a path's repeats, then drop its blanks.

    ``path`` is a sequence, array or tensor of units. It does not say how many units there are,
    so ``blank`` is the blank itself and cannot count from the end.
    """
    units = path.tolist() if hasattr(path, "tolist") else list(path)
    if isinstance(blank, int | np.integer) and blank < 0 and blank not in units:
        raise InputError(
            f"blank={blank}: a path does not tell which unit is the last, so give the blank's index"
        )
    return [unit for unit, _ in groupby(units) if unit != blank]


def greedy_decode(log_probs: Any, *, blank: int) -> list[int]:
    """The units of the likeliest path through ``log_probs``, which is ``(T, C)``.

    Only the order within a frame matters, so logits give the same answer. The likeliest path need
    not belong to the likeliest labelling, which ``BeamDecoder`` searches for.
    """
    frames = as_frames(log_probs)
    blank = resolve_blank(blank, frames.shape[1])
    path = frames.argmax(axis=1)  # picks a frame's NaN, if it has one
    broken = np.flatnonzero(np.isnan(frames[np.arange(len(frames)), path]))
    if len(broken):
        raise InputError(f"log_probs has NaN in frame {broken[0]}: check the model and its input")
    return collapse(path, blank=blank)
