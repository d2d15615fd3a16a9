"""The settings of the commands that run a model over a split of a corpus."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import yaml

from ctcasr.cli.model_settings import ModelSettings
from ctcasr.corpora import Corpus, DataSettings, read_corpus, read_demo_corpus
from ctcasr.corpora.identify.held_out import load_held_out
from ctcasr.corpora.split.combining import roots_of
from ctcasr.corpora.split.roles import SPLIT_SETTINGS
from ctcasr.errors import InputError
from ctcasr.evaluation import ScoringSettings
from ctcasr.models import AcousticModel
from ctcasr.progress import Progress
from ctcasr.recognition import DecoderSettings
from ctcasr.settings import section, setting
from ctcasr.storage import identity_of

Data = TypeVar("Data", bound=DataSettings)

_SPLIT_KEYS = (*SPLIT_SETTINGS, "columns", "tiers", "audio_root")
_log = logging.getLogger(__name__)


@dataclass
class SplitSettings(DataSettings):
    split: str | None = setting(None, "the split to use, or all; null: test, or dev for tune")


@dataclass
class CorpusSettings(ModelSettings):
    data: SplitSettings = section(SplitSettings)
    decoder: DecoderSettings = section(DecoderSettings)
    scoring: ScoringSettings = section(ScoringSettings)

    def open_split(self, role: str, model: AcousticModel, progress: Progress) -> tuple[Corpus, str]:
        """The split asked for, or else the corpus's one split of ``role``: "dev" or "test".

        With no ``data.root``, a demo model gets the demo corpus.
        """
        saved = trained_on(model.folder)
        is_own = saved is not None and is_same_root(saved["root"], self.data.root)
        data = as_trained(self.data, saved) if saved and is_own else self.data
        if role == "test" and data.split in (None, "all") and not is_own:
            data = replace(data, dev_fraction=0)  # Nothing here is to be trained on.
        if data.root is None and model.synthetic:
            corpus = read_demo_corpus(data)
        else:
            corpus = read_corpus(data, progress, load_held_out(model.folder))
        for note in corpus.notes:
            _log.info("%s", note)
        if data.split is not None:
            return corpus, data.split
        roots = {*map(_identity, roots_of(saved["root"] or ""))} if saved else set()
        is_known = is_own or not roots.isdisjoint(map(_identity, roots_of(data.root or "")))
        return corpus, _only_split(corpus, role, was_trained_on=is_known)


def trained_on(model: Path | None) -> dict[str, Any] | None:
    """The ``data`` settings of the run that a model's folder is in, if it is in one."""
    try:
        config = Path(model or "").absolute().with_name("config.yaml")
        saved = yaml.safe_load(config.read_bytes())["data"]
        return saved if model and isinstance(saved["root"], str | None) else None
    except (OSError, KeyError, TypeError, ValueError, yaml.YAMLError):
        return None


def as_trained(data: Data, saved: dict[str, Any]) -> Data:
    """With a run's splits, unless others are given."""
    unset = [key for key in _SPLIT_KEYS if getattr(data, key) == getattr(DataSettings(), key)]
    return replace(data, **{key: saved[key] for key in unset if key in saved})


def _identity(path: str) -> object:
    return identity_of(Path(path).expanduser()) if path else None


def is_same_root(root: str | None, other: str | None) -> bool:
    first, second = ([*map(_identity, roots_of(each or ""))] for each in (root, other))
    return first == second


def _only_split(corpus: Corpus, role: str, *, was_trained_on: bool) -> str:
    names = corpus.test_names if role == "test" else corpus.dev_names
    if len(names) == 1:
        return names[0]
    if names and corpus.kind == "combined":
        _log.info("Taking %s. data.split= chooses another: %s.", names[0], ", ".join(names[1:]))
        return names[0]
    if not names and role == "test":
        if was_trained_on:
            _log.warning(
                "%s has no test split, so all of it is scored, with whatever the model was "
                "trained on. To score a part, give data.split= one of: %s.",
                corpus.root,
                ", ".join(corpus.splits),
            )
        else:
            _log.info("%s has no test split, so all of it is scored.", corpus.root)
        return "all"
    raise InputError(
        f"{corpus.root} has {'several' if names else 'no'} {role} splits. "
        f"Give data.split= one of: {', '.join(names or corpus.splits)}."
    )
