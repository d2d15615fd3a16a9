"""From ``data.root`` to a corpus, whose kind is detected."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.identify.provenance import UNTRAINED, Provenance
from ctcasr.corpora.read.sources import ACCEPTED, DEMO_MANIFEST, read_sources
from ctcasr.corpora.roots import as_root, roots_of
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.split.dividing import divide
from ctcasr.corpora.split_names import roles_in_paths
from ctcasr.display.console import reporting
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError

Name = str | os.PathLike[str]

_log = logging.getLogger(__name__)


def load_corpus(root: Name | Sequence[Name], **data_settings: Any) -> Corpus:
    """A mapping from split names to lists of ``Utterance``, for any corpus that the commands read.

    ``data_settings`` are the commands' ``data.*`` settings, as in ``dev_speakers=["ana"]``. A dev
    split is held out if there is none, and speech that is scored is left out of training, just as
    ``train`` would.
    """
    known = [each.name for each in fields(DataSettings)][1:]
    if unknown := data_settings.keys() - known:
        raise InputError(f"There is no setting data.{min(unknown)}. Use: {', '.join(known)}.")
    for name in (each.name for each in fields(DataSettings) if str(each.type).startswith("list")):
        if isinstance(data_settings.get(name), str):
            data_settings[name] = [data_settings[name]]
    roots = [root] if isinstance(root, str | os.PathLike) else root
    with reporting() as progress:
        corpus = read_corpus(DataSettings(as_root(roots), **data_settings), progress)
        for note in corpus.notes:
            _log.info("%s", note)
    return corpus


def read_corpus(
    settings: DataSettings,
    progress: Progress = silent,
    past: Provenance = UNTRAINED,
    *,
    only_tests: bool = False,
    roles_from_paths: bool = True,
) -> Corpus:
    """Read the sources at ``settings.root``, and split them for a model with that ``past``.

    Without ``roles_from_paths``, rows that name no split are for training even in ``eval.csv``.
    """
    if settings.root in (None, ""):
        raise InputError(f"data.root is not set. {ACCEPTED}")
    paths = [Path(each).expanduser() for each in roots_of(str(settings.root))]
    sources = read_sources(list(map(str, paths)), settings, progress)
    defaults = [role if role and roles_from_paths else "train" for role in roles_in_paths(paths)]
    return divide(sources, defaults, settings, past, progress, only_tests=only_tests)


def read_demo_corpus(settings: DataSettings) -> Corpus:
    """The synthetic corpus that comes with ctcasr. ``root`` and ``columns`` are ignored."""
    return divide(read_sources([str(DEMO_MANIFEST)], DataSettings()), ["train"], settings)
