"""The speech behind a trained model: its provenance, and the ``data.*`` settings of its run."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.identify import PROVENANCE
from ctcasr.corpora.identify.provenance import UNTRAINED, Provenance
from ctcasr.corpora.identify.speech import Speech
from ctcasr.corpora.listing import joined, taken
from ctcasr.corpora.loading import read_corpus
from ctcasr.corpora.roots import is_same_root
from ctcasr.corpora.settings import SPLIT_SETTINGS, DataSettings
from ctcasr.errors import InputError
from ctcasr.files import migrations

Data = TypeVar("Data", bound=DataSettings)

_KEPT = (*SPLIT_SETTINGS, "columns", "tiers", "audio_root", "exclude")
_log = logging.getLogger(__name__)


def trained_on(model: Path | None) -> DataSettings | None:
    """The ``data`` settings of the run that a model's folder is in, if it is in one."""
    if model is None:
        return None
    try:
        config = model.absolute().parent / "config.yaml"
        saved: dict[str, Any] = yaml.safe_load(config.read_bytes())["data"]
        kept = {key: saved[key] for key in ("root", *_KEPT) if key in saved}
        return DataSettings(**kept) if isinstance(saved["root"], str | None) else None
    except (OSError, KeyError, TypeError, ValueError, yaml.YAMLError):
        return None


def as_trained(data: Data, model: Path | None) -> Data:
    """If it is the corpus of the model's run, with that run's settings where none is given."""
    saved = trained_on(model)
    if saved is None or not is_same_root(saved.root, data.root):
        return data
    unset = [key for key in _KEPT if getattr(data, key) == getattr(DataSettings(), key)]
    taken_over = {x: getattr(saved, x) for x in unset if getattr(saved, x) != getattr(data, x)}
    if taken_over:
        told = " ".join(f"data.{key}={value}" for key, value in taken_over.items())
        _log.info("The corpus is read as the model's run read it, with %s.", told)
    return replace(data, **taken_over)


def provenance_of(model: Path | None, data: DataSettings) -> Provenance:
    """That in a model's folder. If it has none, as much as its run's folder tells.

    ``data`` is the corpus in hand, which may be that run's, after a move.
    """
    if model is not None and (model / PROVENANCE).exists():
        return Provenance.load(model / PROVENANCE)
    if model is None or (saved := trained_on(model)) is None:
        return UNTRAINED
    held_out = migrations.held_out_roles(model.absolute().parent)
    saved = replace(saved, audio_root=data.audio_root or saved.audio_root)
    saved = replace(saved, dev_fraction=0) if held_out else saved
    for root in [saved.root, data.root] if held_out else [saved.root]:
        with suppress(InputError):
            corpus = read_corpus(replace(saved, root=root), roles_from_paths=False)
            if found := _reconstructed(corpus, held_out):
                _log.info(
                    "The model does not record what it learnt from, so that is taken to be the "
                    "training speech that %s has now, even if some was added since.",
                    corpus.root,
                )
                return found
    return UNTRAINED


def _reconstructed(corpus: Corpus, held_out: dict[str, str]) -> Provenance:
    """Nothing, if the run ``held_out`` some utterances and the corpus has none of them."""
    of = {"test": [*corpus.test], "dev": [*corpus.dev], "train": []}
    leaked = joined([leak.utterances for leak in corpus.leaks])  # which such a run did not know
    is_its_corpus = not held_out or bool(corpus.chosen)
    for each in joined([corpus.train, leaked]):
        key = migrations.held_out_key(each.id, each.audio, each.cell, each.start, each.channel)
        of[held_out.get(key, "train")].append(each)
        is_its_corpus |= key in held_out
    if not is_its_corpus:
        return UNTRAINED
    # There are to be no fingerprints, which take long, so a copy's original counts as learnt too.
    trained, scored = {*of["train"]}, of["test"] + of["dev"]
    copies = [each for each in leaked if each in trained]
    marks = Speech(copies).marks(np.arange(len(copies)))
    of["train"] += taken(scored, Speech(scored).find(marks, np.arange(len(scored))).places)
    found = UNTRAINED
    for role, utterances in of.items():
        found = found.including(role, Speech(utterances), by_sound=False)
    return found
