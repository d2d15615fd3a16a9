"""Each utterance's energies, computed on first use and kept on disk, so that memory stays flat."""

from __future__ import annotations

import copy
import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ctcasr.audio import Waveform
from ctcasr.audio.features import Features, FrontEnd
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.models.network import Network

_VERSION = 2  # of what a front end computes; a new one leaves older entries unused
_LARGEST = 1e8  # bytes of one waveform; SQLite takes no more than 1e9
_LARGEST_HALF = torch.finfo(torch.float16).max  # a deep encoder's outliers may pass it


class FeatureCache:
    """An SQLite table keyed by the front end and the samples, so that a corpus may move.

    A second table finds an entry from its file's path, size and time, without reading the audio.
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
        self._run("CREATE TABLE IF NOT EXISTS names (name TEXT UNIQUE, key TEXT)")

    def __contains__(self, utterance: Utterance) -> bool:
        return bool(self._run("SELECT 1 FROM names WHERE name = ?", self._name(utterance)))

    def get(self, utterance: Utterance) -> Features | None:
        query = "SELECT content FROM arrays JOIN names USING (key) WHERE name = ?"
        rows = self._run(query, self._name(utterance))
        return self._widened(bytearray(rows[0][0])) if rows else None

    def put(self, utterance: Utterance, waveform: Waveform) -> Features:
        """Its energies as ``get`` will give them, rounded to half precision."""
        energies = self._rounded(waveform, key := self._key(waveform, "half"))
        self._run("INSERT OR REPLACE INTO names VALUES (?, ?)", self._name(utterance), key)
        return energies

    def name_copies(self, utterances: Sequence[Utterance], changes: object) -> str:
        """For augmented copies that are encoded together. ``changes`` is all else that they are.

        Utterances that have been ``put`` go by their samples, so that a corpus may move.
        """
        query = "SELECT key FROM names WHERE name = ?"
        keys = [self._run(query, name) or name for name in map(self._name, utterances)]
        return hashlib.sha256(ascii((keys, changes)).encode()).hexdigest()

    def has_copy(self, name: str, number: int) -> bool:
        return bool(self._run("SELECT 1 FROM arrays WHERE key = ?", f"copy {name} {number}"))

    def get_copy(self, name: str, number: int) -> Features | None:
        stored = self._select(f"copy {name} {number}")
        return self._widened(stored) if stored else None

    def put_copy(self, name: str, number: int, energies: Tensor) -> None:
        self._insert(f"copy {name} {number}", _halved(energies))

    def waveform(self, utterance: Utterance) -> Waveform:
        """Kept if it is in a format such as Opus, which takes longer to decode than to learn."""
        if self._path is None:
            return utterance.read(self._front.sample_rate)
        if stored := self._select(key := f"waveform {self._name(utterance)}"):
            return np.frombuffer(stored, np.float32)
        waveform = utterance.read(self._front.sample_rate)
        if waveform.nbytes < _LARGEST and not utterance.audio.lower().endswith((".wav", ".flac")):
            self._insert(key, waveform.tobytes())
        return waveform

    def behind(self, network: Network, *, rounded: bool = False) -> Network:
        """The same model, but a pretrained front end runs only on audio that is new to it.

        If ``rounded``, it shares the entries that training makes, and not those of validation.
        """
        if self._path is None or not self._front.is_pretrained:
            return network
        front: Any = copy.copy(network.front)
        network = copy.copy(network)
        front.energies, network.front = self._as_trained if rounded else self.energies, front
        return network

    def energies(self, waveform: Tensor) -> Tensor:
        """The front end's own, unrounded, so that validation finds just what ``evaluate`` will."""
        if stored := self._select(key := self._key(waveform.numpy(), "whole")):
            return torch.frombuffer(stored, dtype=torch.float32).view(-1, self._front.bands)
        energies = self._front.energies(waveform).cpu().contiguous()
        self._insert(key, energies.numpy().tobytes())
        return energies

    def close(self) -> None:
        self._database.close()

    def _as_trained(self, waveform: Tensor) -> Tensor:
        samples = waveform.numpy()
        return torch.from_numpy(self._rounded(samples, self._key(samples, "half")))

    @torch.no_grad()
    def _rounded(self, waveform: Waveform, key: str) -> Features:
        if not (stored := self._select(key)):
            energies = self._front.energies(torch.from_numpy(waveform.copy()))
            self._insert(key, stored := _halved(energies))
        return self._widened(stored)

    def _widened(self, halves: bytearray) -> Features:
        """torch does it several times as fast as NumPy."""
        widened = torch.frombuffer(halves, dtype=torch.float16).float()
        return widened.numpy().reshape(-1, self._front.bands)

    def _key(self, waveform: Waveform, precision: str) -> str:
        digest = hashlib.sha256(np.ascontiguousarray(waveform).data).hexdigest()
        return ascii((_VERSION, digest, precision, self._front.identity))

    def _name(self, utterance: Utterance) -> str:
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

    def _insert(self, key: str, content: bytes | bytearray) -> None:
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
                "train.cache=false."
            ) from error


def _halved(energies: Tensor) -> bytearray:
    halves = energies.clamp(-_LARGEST_HALF, _LARGEST_HALF).half()
    return bytearray(halves.numpy(force=True).tobytes())
