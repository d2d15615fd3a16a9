"""From ``data.root`` to a corpus, whose kind is detected."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from ctcasr.console import reporting
from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.identify.held_out import NOTHING, HeldOut
from ctcasr.corpora.listing import joined
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.sources import ACCEPTED, DEMO_MANIFEST, read_sources
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.split.combining import as_root, combined, leave_out_scored, roots_of
from ctcasr.corpora.split.roles import assign_roles
from ctcasr.corpora.split_names import role_in
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.progress import Progress, silent

Name = str | os.PathLike[str]

_log = logging.getLogger(__name__)


def load_corpus(root: Name | Sequence[Name], **data_settings: Any) -> Corpus:
    """A mapping from split names to lists of ``Utterance``, for any corpus that the commands read.

    ``data_settings`` are the commands' ``data.*`` settings, as in ``dev_speakers=["ana"]``. A dev
    split is held out if there is none, just as ``train`` would. No audio is opened.
    """
    known = [each.name for each in fields(DataSettings)][1:]
    if unknown := data_settings.keys() - known:
        raise InputError(f"There is no setting data.{min(unknown)}. Use: {', '.join(known)}.")
    for name in (
        "train",
        "dev",
        "test",
        "dev_speakers",
        "test_speakers",
        "archives",
        "tiers",
        "exclude",
    ):
        if isinstance(data_settings.get(name), str):
            data_settings[name] = [data_settings[name]]
    roots = [root] if isinstance(root, str | os.PathLike) else root
    with reporting() as progress:
        corpus = read_corpus(DataSettings(as_root(roots), **data_settings), progress)
        for note in corpus.notes:
            _log.info("%s", note)
    return corpus


def read_corpus(
    settings: DataSettings, progress: Progress = silent, held_out: HeldOut = NOTHING
) -> Corpus:
    """List the corpora at ``settings.root``, and give their splits their roles.

    ``held_out`` is a run's, whose dev and test splits are to be kept.
    """
    if settings.root in (None, ""):
        raise InputError(f"data.root is not set. {ACCEPTED}")
    corpus, *more = map(_corpus, read_sources(roots_of(str(settings.root)), settings, progress))
    if more:
        # Dev is what it would be of the first alone, so that it stays as others are added.
        alone = replace(corpus, splits=dict(corpus.splits), notes=[])
        only_share = DataSettings(dev_fraction=settings.dev_fraction)
        held_out = held_out._replace(
            dev=held_out.dev or assign_roles(alone, only_share).held_out.dev
        )
        corpus = combined([corpus, *more])
    assign_roles(corpus, settings, held_out)
    if more:
        leave_out_scored(corpus)
    return corpus


def read_demo_corpus(settings: DataSettings) -> Corpus:
    """The synthetic corpus that comes with ctcasr. ``root`` and ``columns`` are ignored."""
    return assign_roles(_corpus(*read_sources([str(DEMO_MANIFEST)], DataSettings())), settings)


def _corpus(found: Contents) -> Corpus:
    splits: dict[str, Sequence[Utterance]] = {}
    for split, utterances in found.splits.items():
        split = split or (role_in(found.root.stem) if found.root.is_file() else "") or "train"
        splits[split] = joined([splits[split], utterances]) if split in splits else utterances
    notes = [*found.notes, *map(str, found.unusable)]
    about = found.timit_phones, found.synthetic, found.lost_share
    return Corpus(found.kind, found.root, splits, notes, *about)
