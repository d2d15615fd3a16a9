"""Memory for large gradients, of which the last one's is used again.

The system clears each fresh page, which with many units takes a quarter of the loss's time.
"""

from __future__ import annotations

import math
import weakref
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

_KEPT = range(1 << 22, 1 << 29)  # bytes. malloc reuses smaller blocks by itself.
_spare: deque[NDArray[np.uint8]] = deque(maxlen=1)


def empty(shape: tuple[int, int, int], dtype: np.dtype[Any], batch_first: bool) -> NDArray[Any]:
    """A ``(T, N, C)`` array. Its memory is free when it dies, so no NumPy view may outlive it."""
    (T, N, C), item = shape, dtype.itemsize
    strides = (C * item, T * C * item, item) if batch_first else (N * C * item, C * item, item)
    size = math.prod(shape) * item
    array = np.ndarray(shape, dtype, block := _block(size), strides=strides)
    if size in _KEPT:
        weakref.finalize(array, _spare.append, block).atexit = False
    return array


def _block(size: int) -> NDArray[np.uint8]:
    with suppress(IndexError):
        if size in _KEPT and size <= len(block := _spare.pop()) <= 2 * size:
            return block
    return np.empty(size, np.uint8)  # NumPy, unlike torch, asks for huge pages.
