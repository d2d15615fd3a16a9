"""The speech that a run's initial model has heard, which decides the run's splits."""

from __future__ import annotations

from ctcasr.corpora.identify.provenance import UNTRAINED, Provenance
from ctcasr.corpora.runs import provenance_of
from ctcasr.files import migrations
from ctcasr.models.folder import model_folder
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.settings import RunSettings

_INITIAL = "init-provenance.npz"  # in the run's folder, so that it resumes without that model


def past_of(folder: RunFolder, settings: RunSettings, *, resumes: bool) -> Provenance:
    if not resumes:
        return provenance_of(model_folder(settings.init), settings.data)
    if (folder.path / _INITIAL).exists():
        return Provenance.load(folder.path / _INITIAL)
    if migrations.held_out_roles(folder.path):
        return provenance_of(folder.model, settings.data)
    return UNTRAINED


def keep_past(folder: RunFolder, past: Provenance) -> None:
    if past:
        past.save(folder.path / _INITIAL)
