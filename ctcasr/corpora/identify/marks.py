"""Marks: what is kept of stretches of speech in order to know them again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.identify.fingerprints import Fingerprints, joined_fingerprints

Places = NDArray[np.intp]
Rows = NDArray[np.void]

MARK = np.dtype(
    [
        ("size", "i8"),  # of the recording's file
        ("digest", "i8"),  # of its content
        ("cell", "i8"),  # a digest of its shard and its place there, or 0 if it is a file
        ("suffix", "i2"),  # a digest of that of its name
        ("length", "f4"),  # of the recording in seconds, or NaN
        ("start", "f4"),
        ("end", "f4"),  # infinite, for the end of the recording
        ("channel", "i2"),  # 0 for all of them
        ("clue", "i8"),  # a hash that its copies may share, or 0. It is never stored.
    ]
)
_SLIVER = 0.25  # seconds, by which the bounds of neighbouring utterances may overlap


@dataclass(frozen=True)
class Marks:
    rows: Rows  # of MARK
    fingerprints: Callable[[Places], Fingerprints]  # of some rows, which may mean reading audio

    @classmethod
    def stored(cls, rows: Rows, fingerprints: Fingerprints) -> Marks:
        return cls(rows, partial(_of_marks, fingerprints))

    def __len__(self) -> int:
        return len(self.rows)

    def every_fingerprint(self) -> Fingerprints:
        return self.fingerprints(np.arange(len(self)))

    def __add__(self, other: Marks) -> Marks:
        later = other.every_fingerprint().copy()
        later["mark"] += len(self)
        fingerprints = joined_fingerprints([self.every_fingerprint(), later])
        return Marks.stored(np.concatenate([self.rows, other.rows]), fingerprints)

    def where(self, kept: NDArray[np.bool_]) -> Marks:
        fingerprints = self.fingerprints(np.flatnonzero(kept))
        fingerprints["mark"] = (np.cumsum(kept) - 1)[fingerprints["mark"]]
        return Marks.stored(self.rows[kept], fingerprints)


def _of_marks(fingerprints: Fingerprints, places: Places) -> Fingerprints:
    return fingerprints[np.isin(fingerprints["mark"], places)]


NO_MARKS = Marks.stored(np.zeros(0, MARK), joined_fingerprints([]))


def seconds_of(rows: Rows, unknown: float = np.inf) -> NDArray[np.float32]:
    """How long each lasts, or ``unknown`` if that would take opening its file."""
    seconds = np.fmin(rows["end"], rows["length"]) - rows["start"]
    return np.where(np.isinf(seconds), np.float32(unknown), seconds)


def overlap(first: Rows, second: Rows) -> NDArray[np.bool_]:
    """Which stretches of one recording share speech, with shape ``(len(first), len(second))``."""
    first = first[:, None]
    shared = np.minimum(first["end"], second["end"]) - np.maximum(first["start"], second["start"])
    shorter = np.minimum(first["end"] - first["start"], second["end"] - second["start"])
    are_apart = (first["channel"] != second["channel"]) & (first["channel"] * second["channel"] > 0)
    return (shared > np.minimum(_SLIVER, shorter / 2)) & ~are_apart
