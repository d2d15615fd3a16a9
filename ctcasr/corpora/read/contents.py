"""What every reader gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ctcasr.corpora.utterance import Utterance


class Unusable(NamedTuple):
    """A file that was left out whole."""

    file: str
    cause: str  # what is wrong and how to mend it, in sentences
    utterances: int | None = None  # that it would have added, if that can be told
    seconds: float | None = None

    def __str__(self) -> str:
        added = ""
        if self.utterances is not None:
            minutes = f" ({self.seconds / 60:.1f} minutes)" if self.seconds else ""
            added = f", with its {self.utterances:,} utterances{minutes}"
        return f"{self.file} is left out{added}: {self.cause}"


@dataclass
class Contents:
    """What the files of one source hold."""

    kind: str  # its reader's name, such as timit, manifest or parquet
    root: Path  # the corpus folder or manifest that was found
    splits: dict[str, Sequence[Utterance]]  # by the names that the files give, or UNNAMED
    notes: list[str] = field(default_factory=list)  # what the user should be told
    timit_phones: bool = False  # its phones are TIMIT's 61, to be folded for scoring
    synthetic: bool = False
    unusable: list[Unusable] = field(default_factory=list)
    lost_share: float = 0.0  # of its speech, which is there but was lost with an unusable file
    spare: frozenset[str] = frozenset()  # splits that are meant to be used only when named
    unsplit: list[Utterance] = field(default_factory=list)  # never to be trained or scored on
