"""Each utterance's energies, computed on first use and kept on disk, so that memory stays flat."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ctcasr.audio import Waveform
from ctcasr.audio.features import Features, FrontEnd
from ctcasr.corpora import Utterance
from ctcasr.errors import InputError

_VERSION = 2  # of what a front end computes; a new one leaves older entries unused
_LARGEST = 1e8  # bytes of one waveform; SQLite takes no more than 1e9
_LARGEST_HALF = torch.finfo(torch.float16).max  # a deep encoder's outliers may pass it


class FeatureCache:
    """An SQLite table keyed by the feature settings and the audio file's size and time.

    The processes of one machine may share its file, but no instance may cross a fork.
    With no file it lasts only until it is closed.
    """

    def __init__(self, path: Path | None, front: FrontEnd) -> None:
        self._path, self._front = path, front
        with self._explained():
            self._database = sqlite3.connect(path or ":memory:", timeout=600, isolation_level=None)
        self._run("PRAGMA page_size = 16384")
        self._run("PRAGMA synchronous = OFF")  # still whole after a kill, and it can be made again
        self._run("CREATE TABLE IF NOT EXISTS arrays (key TEXT UNIQUE, content BLOB)")

    def get(self, utterance: Utterance) -> Features | None:
        if stored := self._select(self._key(utterance)):
            # torch widens halves several times as fast as NumPy.
            widened = torch.frombuffer(stored, dtype=torch.float16).float()
            return widened.numpy().reshape(-1, self._front.bands)
        return None

    def put(self, utterance: Utterance, energies: Tensor) -> Features:
        """Returns them as ``get`` will, rounded to half precision."""
        halves = energies.clamp(-_LARGEST_HALF, _LARGEST_HALF).half().cpu().contiguous()
        self._insert(self._key(utterance), halves.numpy().tobytes())
        return halves.float().numpy()

    def waveform(self, utterance: Utterance) -> Waveform:
        """Kept if it is in a format such as Opus, which takes longer to decode than to learn."""
        if self._path is None:
            return utterance.read(self._front.sample_rate)
        if stored := self._select(key := f"waveform {self._key(utterance)}"):
            return np.frombuffer(stored, np.float32)
        waveform = utterance.read(self._front.sample_rate)
        if waveform.nbytes < _LARGEST and not utterance.audio.lower().endswith((".wav", ".flac")):
            self._insert(key, waveform.tobytes())
        return waveform

    def energies(self, waveform: Tensor) -> Tensor:
        """The front end's own, unrounded, so that validation finds just what ``evaluate`` will."""
        digest = hashlib.sha256(waveform.numpy().data).hexdigest()
        if stored := self._select(key := ascii((_VERSION, digest, self._front.identity))):
            return torch.frombuffer(stored, dtype=torch.float32).view(-1, self._front.bands)
        energies = self._front.energies(waveform).cpu().contiguous()
        self._insert(key, energies.numpy().tobytes())
        return energies

    def close(self) -> None:
        self._database.close()

    def _key(self, utterance: Utterance) -> str:
        try:
            status = Path(utterance.audio).stat()
            edition = status.st_size, status.st_mtime_ns
        except OSError:
            edition = 0, 0  # reading it will say what is wrong
        span = utterance.start, utterance.end, utterance.channel, *(utterance.cell or ())
        return ascii((_VERSION, utterance.audio, span, edition, self._front.identity))

    def _select(self, key: str) -> bytearray | None:
        rows = self._run("SELECT content FROM arrays WHERE key = ?", key)
        return bytearray(rows[0][0]) if rows else None

    def _insert(self, key: str, content: bytes) -> None:
        self._run("INSERT OR IGNORE INTO arrays VALUES (?, ?)", key, content)

    def _run(self, statement: str, *values: object) -> list[tuple]:
        with self._explained():
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"The feature cache {self._path} failed ({error}). Make room on the disk, or "
                "delete that file, and run the same command again. If it is on a network file "
                "system, which may have no locks, give train.cache=DIR on a local disk, or "
                "train.cache_features=false."
            ) from error
