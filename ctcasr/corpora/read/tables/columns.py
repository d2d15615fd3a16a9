"""A table's columns: our name for each, and what others call it."""

from __future__ import annotations

from collections.abc import Mapping

from ctcasr.corpora.read.tables.files import RowError
from ctcasr.errors import InputError

# Our name for each column, then NeMo's, Common Voice's and DeepSpeech's.
_COLUMNS = {
    "audio": ("audio", "audio_filepath", "path", "wav_filename", "audio_filename", "audio_file"),
    "text": ("text", "sentence", "transcript", "transcription", "normalized_text"),
    "text_filepath": ("text_filepath",),
    "id": ("id",),
    "speaker": ("speaker", "speaker_id", "client_id"),
    "split": ("split",),
    "channel": ("channel",),
    "start": ("start",),
    "end": ("end",),
    "offset": ("offset",),
    "duration": ("duration",),
    "phones": ("phones",),
}


def column_places(names: tuple[str, ...], columns: Mapping[str, str]) -> dict[str, int]:
    """The place of each of ours among ``names``. ``columns`` maps ours to the table's own."""
    where = _positions(names, accepted_names(columns))
    text = next((name for name in ("phones", "text_filepath") if name in where), "text")
    for name in ("audio", *columns, text):
        if name not in where:
            raise RowError(
                f"no column is called {columns.get(name, name)!r}. The columns are: "
                f"{', '.join(names)[:200]}. Rename one, or name it with data.columns.{name}=NAME."
            )
    return where


def plain_name(name: str) -> str:
    return "_".join(name.lower().split())


def accepted_names(columns: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    for ours in columns:
        if ours not in _COLUMNS:
            raise InputError(
                f"data.columns has the key {ours!r}, but its keys are {', '.join(_COLUMNS)}. "
                "Each one's value is the manifest's own name for that column."
            )
    mapped = {ours: plain_name(str(theirs)) for ours, theirs in columns.items()}
    return {
        ours: (mapped[ours],)
        if ours in mapped
        else tuple(name for name in names if name not in mapped.values())
        for ours, names in _COLUMNS.items()
    }


def _positions(names: tuple[str, ...], accepted: dict[str, tuple[str, ...]]) -> dict[str, int]:
    plain = list(map(plain_name, names))
    positions = {}
    for ours, spellings in accepted.items():
        if name := next((spelling for spelling in spellings if spelling in plain), None):
            if plain.count(name) > 1:
                raise RowError(f"two columns are called {name!r}. Rename one.")
            positions[ours] = plain.index(name)
    return positions
