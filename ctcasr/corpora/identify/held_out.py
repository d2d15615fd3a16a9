"""Which utterances a run held out, so that they stay its dev and test splits in later runs."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import NamedTuple

from ctcasr import storage
from ctcasr.corpora.utterance import Utterance

FORMAT_VERSION = 1
FILE = "held_out.json"  # in a run folder


class HeldOut(NamedTuple):
    """The ``key_of`` each utterance that was moved to these roles."""

    dev: frozenset[str] = frozenset()
    test: frozenset[str] = frozenset()


NOTHING = HeldOut()


def key_of(utterance: Utterance) -> str:
    """The same wherever the corpus is, and whatever is corrected in its text."""
    name = utterance.audio.rpartition("/")[2]
    parts = utterance.id, name, utterance.cell, round(utterance.start, 2), utterance.channel
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def save_held_out(run: Path, held_out: HeldOut) -> None:
    lists = {role: sorted(keys) for role, keys in held_out._asdict().items()}
    storage.write_json(run / FILE, {"format_version": FORMAT_VERSION, **lists})


def load_held_out(run_or_model: str | Path | None) -> HeldOut:
    """Nothing, if it is not a run's folder or that of the model in one."""
    folder = Path(run_or_model or "").expanduser().absolute()
    for path in (folder / FILE, folder.parent / FILE)[: 1 + (folder.name == "model")]:
        if run_or_model and path.is_file():
            stored = storage.read_json(path, FORMAT_VERSION)
            lists = stored.get("dev"), stored.get("test", [])
            if not all(isinstance(keys, list) for keys in lists):
                raise storage.damaged(path, "it does not list the splits")
            return HeldOut(*(frozenset(map(str, keys or ())) for keys in lists))
    return NOTHING
