"""The speech that a run's initial model and teacher have heard, which decides its splits."""

from __future__ import annotations

from typing import NamedTuple

from ctcasr.corpora.identify.provenance import UNTRAINED, Provenance
from ctcasr.corpora.runs import provenance_of
from ctcasr.files import migrations
from ctcasr.models.folder import model_folder
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.settings import RunSettings

_INITIAL = "init-provenance.npz"  # in the run's folder, so that it resumes without that model


class Past(NamedTuple):
    provenance: Provenance
    roles_from_paths: bool = True  # as ``read_corpus`` takes it


def past_of(folder: RunFolder, settings: RunSettings, *, resumes: bool) -> Past:
    if not resumes:
        initial, teacher = (
            provenance_of(model_folder(name), settings.data)
            for name in (settings.init, settings.train.teacher)
        )
        return Past(initial + teacher if teacher else initial)
    is_old = migrations.predates_provenance(folder.path)
    if (folder.path / _INITIAL).exists():
        return Past(Provenance.load(folder.path / _INITIAL), not is_old)
    return Past(provenance_of(folder.model, settings.data) if is_old else UNTRAINED, not is_old)


def keep_past(folder: RunFolder, past: Past) -> None:
    if past.provenance:
        past.provenance.save(folder.path / _INITIAL)
    if not past.roles_from_paths:
        migrations.mark_as_predating(folder.path)
