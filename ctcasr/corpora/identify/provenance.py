"""What a model remembers of the speech that it was trained, tuned and tested on."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ctcasr.corpora.identify import PROVENANCE
from ctcasr.corpora.identify.fingerprints import FINGERPRINT, joined_fingerprints
from ctcasr.corpora.identify.marks import MARK, NO_MARKS, Marks, seconds_of
from ctcasr.corpora.identify.speech import Speech
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.files import storage

FORMAT_VERSION = 1
ROLES = "train", "dev", "test"
_MOST_HOURS = 20  # of one role in one run, above which speech is known only by its files
_TYPICAL = 10.0  # seconds, for an utterance whose length is not known


@dataclass(frozen=True)
class Provenance:
    """It holds no text, path or name."""

    train: Marks = NO_MARKS
    dev: Marks = NO_MARKS  # which chose the weights or the decoder
    test: Marks = NO_MARKS

    def __bool__(self) -> bool:
        return any(len(getattr(self, role)) for role in ROLES)

    def __add__(self, other: Provenance) -> Provenance:
        return Provenance(*(getattr(self, role) + getattr(other, role) for role in ROLES))

    def including(self, role: str, speech: Speech, *, by_sound: bool = True) -> Provenance:
        """With ``speech`` in a ``role``. What is trained on is held out no longer, and so on."""
        every = np.arange(len(speech.utterances))
        marks, by_role = speech.marks(every), {each: getattr(self, each) for each in ROLES}
        if not by_sound or seconds_of(marks.rows, _TYPICAL).sum() > _MOST_HOURS * 3600:
            marks = Marks.stored(marks.rows, joined_fingerprints([]))
        for later in ROLES[ROLES.index(role) + 1 :]:
            is_used = np.zeros(len(by_role[later]), bool)
            is_used[speech.find(by_role[later], every).marks] = True
            by_role[later] = by_role[later].where(~is_used)
        same = ["digest", "start", "end", "channel"]
        by_role[role] += marks.where(~np.isin(marks.rows[same], by_role[role].rows[same]))
        return Provenance(**by_role)

    def save(self, path: Path) -> None:
        storage.write_bytes(path, self.as_bytes())

    def as_bytes(self) -> bytes:
        arrays: dict[str, Any] = {"format_version": np.array(FORMAT_VERSION)}
        for role in ROLES:
            marks = getattr(self, role)
            arrays |= {role: marks.rows.copy(), f"{role}_fingerprints": marks.every_fingerprint()}
            arrays[role]["clue"] = 0
        np.savez_compressed(stream := io.BytesIO(), **arrays)
        return stream.getvalue()

    @classmethod
    def load(cls, path: Path) -> Provenance:
        try:
            with np.load(io.BytesIO(path.read_bytes())) as stored:
                if stored["format_version"] > FORMAT_VERSION:
                    raise InputError(f"{path} is from a later ctcasr. Upgrade to open it.")
                parts = [(stored[role], stored[f"{role}_fingerprints"]) for role in ROLES]
        except InputError:
            raise
        except (
            OSError,
            EOFError,
            KeyError,
            TypeError,
            ValueError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise storage.damaged(path, error) from None
        if any((rows.dtype, prints.dtype) != (MARK, FINGERPRINT) for rows, prints in parts):
            raise storage.damaged(path, "it does not list marks")
        return cls(*(Marks.stored(*each) for each in parts))


UNTRAINED = Provenance()


def count_learnt(model: Path | None, utterances: Sequence[Utterance]) -> int:
    """How many of them the model in that folder remembers being trained on."""
    if model is None or not (model / PROVENANCE).exists():
        return 0
    trained = Provenance.load(model / PROVENANCE).train
    return len(np.unique(Speech(utterances).find(trained, np.arange(len(utterances))).places))
