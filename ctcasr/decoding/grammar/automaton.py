"""A grammar's sentences, as a weighted finite-state automaton over words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ctcasr.errors import InputError

UNKNOWN = "[unk]"  # the filler: in a grammar it matches any speech, and in a result it is that
START, FINAL = 0, 1
MAX_ARCS = 300_000


class Arc(NamedTuple):
    source: int
    target: int
    word: str


class Epsilon(NamedTuple):
    """An arc that has no word."""

    source: int
    target: int
    weight: float = 0.0  # a natural log, at most 0


@dataclass
class Grammar:
    """Its sentences are the paths from ``START``, which no arc enters, to ``FINAL``."""

    name: str  # for messages
    states: int = 2
    arcs: list[Arc] = field(default_factory=list)
    epsilons: list[Epsilon] = field(default_factory=list)
    places: dict[str, str] = field(default_factory=dict)  # where each word is first written
    readings: dict[str, list[str]] = field(default_factory=dict)  # how words are said, if known
    # Frames without speech, after which another sentence may begin. None allows only one.
    pause: int | None = None
    _after: dict[tuple[int, str], int] = field(default_factory=dict, repr=False)

    def add_state(self) -> int:
        self.states += 1
        return self.states - 1

    def add_word(self, source: int, target: int, word: str, place: str) -> None:
        self._check_size(place)
        word = UNKNOWN if word.lower() == UNKNOWN else word
        self.places.setdefault(word, place)
        self.arcs.append(Arc(source, target, word))

    def add_epsilon(self, source: int, target: int, place: str, weight: float = 0.0) -> None:
        self._check_size(place)
        self.epsilons.append(Epsilon(source, target, weight))

    def add_phrase(self, source: int, target: int, words: Sequence[str], place: str) -> None:
        """Phrases that begin alike share their first arcs."""
        for word in words[:-1]:
            if (source, word) not in self._after:
                self._after[source, word] = self.add_state()
                self.add_word(source, self._after[source, word], word, place)
            source = self._after[source, word]
        self.add_word(source, target, words[-1], place)

    def has_sentences(self) -> bool:
        """Whether some path with a word on it is complete."""
        onward = defaultdict(list)
        for arc in self.arcs:
            onward[arc.source].append((arc.target, True))
        for epsilon in self.epsilons:
            onward[epsilon.source].append((epsilon.target, False))
        waiting = [(START, False)]
        seen = set(waiting)
        while waiting:
            state, has_word = waiting.pop()
            new = {(target, has_word or is_word) for target, is_word in onward[state]} - seen
            waiting += new
            seen |= new
        return (FINAL, True) in seen

    def _check_size(self, place: str) -> None:
        if len(self.arcs) + len(self.epsilons) >= MAX_ARCS:
            raise InputError(
                f"{place}: the grammar is too large. It may have {MAX_ARCS:,} words and rule "
                "references, where a rule counts each time that it is used."
            )
