"""The speech behind a trained model: its provenance, and the ``data.*`` settings of its run."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import yaml

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.identify.provenance import PROVENANCE, UNTRAINED, Provenance
from ctcasr.corpora.identify.speech import Speech
from ctcasr.corpora.listing import joined
from ctcasr.corpora.loading import read_corpus
from ctcasr.corpora.roots import is_same_root
from ctcasr.corpora.settings import SPLIT_SETTINGS, DataSettings
from ctcasr.errors import InputError
from ctcasr.files import migrations

Data = TypeVar("Data", bound=DataSettings)

_KEPT = (*SPLIT_SETTINGS, "columns", "tiers", "audio_root", "exclude")


def trained_on(model: Path | None) -> DataSettings | None:
    """The ``data`` settings of the run that a model's folder is in, if it is in one."""
    try:
        config = Path(model or "").absolute().with_name("config.yaml")
        saved: dict[str, Any] = yaml.safe_load(config.read_bytes())["data"]
        kept = {key: saved[key] for key in ("root", *_KEPT) if key in saved}
        return DataSettings(**kept) if model and isinstance(saved["root"], str | None) else None
    except (OSError, KeyError, TypeError, ValueError, yaml.YAMLError):
        return None


def as_trained(data: Data, model: Path | None) -> Data:
    """If it is the corpus of the model's run, with that run's settings where none is given."""
    saved = trained_on(model)
    if saved is None or not is_same_root(saved.root, data.root):
        return data
    unset = [key for key in _KEPT if getattr(data, key) == getattr(DataSettings(), key)]
    return replace(data, **{key: getattr(saved, key) for key in unset})


def provenance_of(model: Path | None, data: DataSettings) -> Provenance:
    """That in a model's folder. If it has none, as much as its run's folder tells.

    ``data`` is the corpus in hand, which may be that run's, after a move.
    """
    if model is not None and (model / PROVENANCE).exists():
        return Provenance.load(model / PROVENANCE)
    if model is None or (saved := trained_on(model)) is None:
        return UNTRAINED
    roles = migrations.held_out_roles(model.absolute().parent)
    for root in [saved.root, *([data.root] if roles else [])]:
        settings = replace(saved, root=root, audio_root=data.audio_root or saved.audio_root)
        with suppress(InputError):
            corpus = read_corpus(replace(settings, dev_fraction=0) if roles else settings)
            if found := _reconstructed(corpus, roles):
                return found
    return UNTRAINED


def _reconstructed(corpus: Corpus, roles: dict[str, str]) -> Provenance:
    """Nothing, if the corpus has none of the utterances to which ``roles`` gives one."""
    of = {"test": [*corpus.test], "dev": [*corpus.dev], "train": []}
    moved = 0
    for each in joined([corpus.train, *(leak.utterances for leak in corpus.leaks)]):
        key = migrations.held_out_key(each.id, each.audio, each.cell, each.start, each.channel)
        of[roles.get(key, "train")].append(each)
        moved += key in roles
    found = UNTRAINED
    for role, utterances in of.items() if moved or corpus.chosen or not roles else ():
        found = found.including(role, Speech(utterances), by_sound=False)
    return found
