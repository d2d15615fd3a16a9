"""What every corpus comes to: named splits of utterances."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctcasr.corpora.identify.provenance import UNTRAINED, Provenance
from ctcasr.corpora.identify.speech import Speech
from ctcasr.corpora.listing import Listing, joined
from ctcasr.corpora.read.contents import Unusable
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError, some

LEARNT = "learnt"  # the split for dev and test speech that a model turns out to have learnt from
UNHEARD = "unheard"  # stands for all that a model was neither trained nor tuned on
_log = logging.getLogger(__name__)


class Leak(NamedTuple):
    """Utterances that were taken out of a split, as one that is scored has the same speech."""

    split: str
    scored: str
    utterances: Sequence[Utterance]

    def __str__(self) -> str:
        ids, more = [each.id for each in self.utterances[:3]], len(self.utterances) > 3
        return (
            f"{len(self.utterances):,} utterances of {self.split!r} have speech that is in "
            f"{self.scored!r}, and are left out: {some(ids)}{' and others' if more else ''}."
        )


@dataclass(repr=False)
class Corpus(Mapping[str, Sequence[Utterance]]):
    """A mapping from split names to utterances, with each split's role."""

    kind: str  # its reader's name, such as timit, manifest or parquet
    root: Path  # the corpus folder or manifest that was found
    splits: dict[str, Sequence[Utterance]]
    notes: list[str] = field(default_factory=list)  # what the user should be told
    timit_phones: bool = False  # its phones are TIMIT's 61, to be folded for scoring
    synthetic: bool = False
    lost_share: float = 0.0  # of its speech, which was lost with unusable files
    train_names: list[str] = field(default_factory=list)
    dev_names: list[str] = field(default_factory=list)
    test_names: list[str] = field(default_factory=list)
    chosen: frozenset[str] = frozenset()  # the splits that were held out, and not given by files
    unusable: list[Unusable] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)
    unlabelled: list[Utterance] = field(default_factory=list)
    past: Provenance = UNTRAINED  # of the model that it was read for
    learnt: dict[str, int] = field(default_factory=dict)  # how many of each split that trained on
    unheard: Sequence[Utterance] | None = None  # what is new to it, if it has a past

    def __getitem__(self, name: str) -> Sequence[Utterance]:
        return self.splits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.splits)

    def __len__(self) -> int:
        return len(self.splits)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} ({len(split)})" for name, split in self.splits.items())
        return f"<Corpus at {self.root}: {sizes}>"

    @property
    def train(self) -> Sequence[Utterance]:
        """The utterances of every training split: none, if the corpus is only for testing."""
        return joined([self.splits[name] for name in self.train_names])

    @property
    def dev(self) -> Sequence[Utterance]:
        return joined([self.splits[name] for name in self.dev_names])

    @property
    def test(self) -> Sequence[Utterance]:
        return joined([self.splits[name] for name in self.test_names])

    @cached_property
    def provenance(self) -> Provenance:
        """That of a model which is trained on it. This reads from all its files."""
        found = self.past
        for role, utterances in [
            ("train", joined([self.train, self.unlabelled])),
            ("dev", self.dev),
            ("test", self.test),
        ]:
            found = found.including(role, Speech(utterances), by_sound=not self.synthetic)
        return found

    def admit(self, segments: Sequence[Utterance], progress: Progress) -> list[Utterance]:
        """Take as ``unlabelled`` those of the ``segments`` that have no dev or test speech."""
        scored, speech = Speech(joined([self.dev, self.test]), progress), Speech(segments, progress)
        marks = scored.marks(np.arange(len(scored.utterances))) + self.past.dev + self.past.test
        leaks = {*speech.find(marks, np.arange(len(segments)), thoroughly=True).places.tolist()}
        if leaks:
            _log.info(
                "%d unlabelled segments have dev or test speech, and are left out.", len(leaks)
            )
        self.unlabelled = [each for place, each in enumerate(segments) if place not in leaks]
        return self.unlabelled

    def count_learnt(self, name: str) -> int:
        return sum(self.learnt.values()) if name == "all" else self.learnt.get(name, 0)

    def require_phones(self) -> None:
        if self.kind in ("an4", "librispeech", "common_voice"):
            raise InputError(
                f"{self.root} has words and no phones. Use characters, or give a phone model a "
                "decoder.lexicon."
            )
        if all(each.phones is None for split in self.splits.values() for each in split[:1]):
            warnings.warn(
                f"{self.root} has no phones column, so its text is taken for phones with spaces "
                "between them. If it is words, use characters, or give a decoder.lexicon.",
                stacklevel=1,
            )

    def split(self, name: str) -> Sequence[Utterance]:
        """The split called ``name``. "all" is every utterance, once."""
        if name in self.splits:
            return self.splits[name]
        if name == UNHEARD and self.unheard:
            return self.unheard
        if name == "all":
            every = joined([*self.splits.values()])  # of which only TIMIT's repeat
            return every if isinstance(every, Listing) else list(dict.fromkeys(every))
        raise InputError(
            f"{self.root} has no split called {name!r}. It has: {', '.join(self.splits)}."
        )
