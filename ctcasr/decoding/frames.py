"""What every decoder asks of its input before it reads it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcasr.errors import InputError


def as_array(values: Any) -> NDArray[Any]:
    """An array, nested lists or a tensor on any device, as an array. Never imports torch."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16
    return np.asarray(values)


def as_frames(log_probs: Any, units: int | None = None) -> NDArray[np.floating[Any]]:
    """One utterance's log-probs as a C-ordered ``(T, C)`` array of float32 or float64."""
    frames = as_array(log_probs)
    if frames.ndim != 2:
        raise InputError(
            f"log_probs has shape {frames.shape}: a decoder takes one utterance, (frames, units)"
        )
    if frames.dtype.kind not in "fiu":
        raise InputError(f"log_probs holds {frames.dtype}: it must hold real numbers")
    if units is not None and frames.shape[1] != units:
        remedy = "transpose it" if len(frames) == units else "give one token for each column"
        raise InputError(
            f"log_probs has {frames.shape[1]} columns, but there are {units} tokens, "
            f"the blank's included: {remedy}"
        )
    single = frames.dtype.kind == "f" and frames.itemsize <= 4
    frames = np.ascontiguousarray(frames, np.float32 if single else np.float64)
    return frames if frames.flags.aligned else frames.copy()


def first_fault(frames: NDArray[np.floating[Any]]) -> int:
    """The first frame that cannot be log-probs, or -1. The rule is that of _frame.pxi."""
    top = frames.max(axis=1).astype(np.float64)
    is_rounding = (top < 1e-3) & ((frames[:, :2].min(axis=1) < 0) | (frames.shape[1] == 1))
    [faulty] = np.nonzero(~np.where(top > 0, is_rounding, top > -1e200))
    return int(faulty[0]) if len(faulty) else -1


def describe_fault(frame: NDArray[np.floating[Any]], index: int) -> str:
    """Why a frame that the search refused is not log-probs, and what to do."""
    if np.isnan(frame).any():
        return f"log_probs has NaN in frame {index}: check the model and its input"
    if frame.max() == np.inf:
        return f"log_probs has +inf in frame {index}: check the model and its input"
    if frame.max() <= 0:
        return f"log_probs gives no unit any probability in frame {index}: cut off any padding"
    if frame.min() >= 0 and frame.max() <= 1.001:
        return (
            f"frame {index} of log_probs looks like probabilities, as all its values lie from 0 "
            "to 1: pass their natural logarithm"
        )
    return (
        f"frame {index} of log_probs has {frame.max():g}, but log-probabilities are at most 0: "
        "pass logits through log_softmax first"
    )
