"""The results of long searches by sound, kept so that each command need not repeat them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.identify.marks import Places
from ctcasr.files import storage

_VERSION = b"1"  # of the search; a change to what it finds needs a new one


def cached(question: Iterable[NDArray[Any]], search: Callable[[], Places]) -> Places:
    """The pairs that ``search`` gives. Its ``question`` is all that they depend on."""
    key = hashlib.sha256(_VERSION)
    for part in question:
        key.update(repr(part.shape).encode() + part.tobytes())
    path = storage.user_cache() / "same-speech" / f"{key.hexdigest()[:32]}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    pairs = search()
    with suppress(OSError, ValueError):  # It is only a cache, and a home may be read-only.
        path.parent.mkdir(parents=True, exist_ok=True)
        with storage.replacing(path) as stream:
            np.save(stream, pairs)
    return pairs
