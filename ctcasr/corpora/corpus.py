"""What every corpus comes to: named splits of utterances."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ctcasr.corpora.identify.held_out import NOTHING, HeldOut
from ctcasr.corpora.listing import Listing, joined
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError


@dataclass(repr=False)
class Corpus(Mapping[str, Sequence[Utterance]]):
    """A mapping from split names to utterances, with each split's role.

    Readers fill the first four fields.
    """

    kind: str  # its reader's name, such as timit, manifest or parquet
    root: Path  # the corpus folder or manifest that was found
    splits: dict[str, Sequence[Utterance]]
    notes: list[str] = field(default_factory=list)  # what the user should be told
    timit_phones: bool = False  # its phones are TIMIT's 61, to be folded for scoring
    synthetic: bool = False
    lost_share: float = 0.0  # of its shards, which are damaged and left out
    held_out: HeldOut = NOTHING
    train_names: list[str] = field(default_factory=list)
    dev_names: list[str] = field(default_factory=list)
    test_names: list[str] = field(default_factory=list)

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
        if name == "all":
            every = joined([*self.splits.values()])  # of which only TIMIT's repeat
            return every if isinstance(every, Listing) else list(dict.fromkeys(every))
        raise InputError(
            f"{self.root} has no split called {name!r}. It has: {', '.join(self.splits)}."
        )
