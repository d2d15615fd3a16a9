"""Hotword phrases as a matcher over words, with credit lent on the way through each."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

from ctcasr.errors import InputError

Hotwords = Iterable[str] | Mapping[str, float]

DEFAULT_WEIGHT = 10.0
MAX_WEIGHT = 1e6


def weighted_phrases(hotwords: Hotwords | None) -> dict[str, float]:
    """The phrases that have any effect, and their weights."""
    if not isinstance(hotwords, Mapping):
        phrases = [hotwords] if isinstance(hotwords, str) else [] if hotwords is None else hotwords
        hotwords = dict.fromkeys(phrases, DEFAULT_WEIGHT)
    for phrase, weight in hotwords.items():
        if not isinstance(phrase, str):
            raise InputError(f"the hotword {phrase!r} is not text: give phrases, or phrase: weight")
        if not isinstance(weight, Real) or not math.fabs(weight) <= MAX_WEIGHT:
            raise InputError(
                f"the hotword {phrase!r} has weight {weight!r}: give a number of nats, such as 10"
            )
    return {
        phrase: float(weight) for phrase, weight in hotwords.items() if weight and phrase.strip()
    }


class PhraseMatcher:
    """Aho and Corasick's automaton, whose states are the runs of words that begin a phrase.

    ``phrases`` gives each phrase's weight by the ids of its words, and ``spellings`` each id's.

    Attributes:
        steps: the state after (state, id).
        shorter: each state's longest proper end that is a state too.
        earned: the weights of the phrases that each state ends with.
        loans: the credit for (state, the start of the next word's spelling). It grows evenly with
            the symbols, to the phrase's weight at its last.
    """

    def __init__(
        self, phrases: Mapping[tuple[int, ...], float], spellings: Sequence[Sequence[str]]
    ) -> None:
        self.greatest_weight = max([0.0, *phrases.values()])
        self.steps: dict[tuple[int, int], int] = {}
        self.shorter, self.earned = [0], [0.0]
        # A word of every phrase at a time, so that shorter runs are complete before longer ones.
        going, at = [(phrase, weight, 0) for phrase, weight in phrases.items()], 0
        while going:
            known = len(self.shorter)
            going = [(phrase, x, self._grow(state, phrase[at])) for phrase, x, state in going]
            self.earned += [self.earned[each] for each in self.shorter[known:]]
            at += 1
            for phrase, weight, state in going:
                self.earned[state] += weight if len(phrase) == at else 0.0
            going = [each for each in going if len(each[0]) > at]

        self.loans: dict[tuple[int, str], float] = {}
        for phrase, weight in phrases.items():
            lengths = [len(spellings[word][0]) for word in phrase]
            rate, lent, state = weight / sum(lengths), 0.0, 0
            for word, length in zip(phrase, lengths, strict=True):
                share = rate * length
                for spelling in spellings[word]:
                    for end in range(len(spelling) + 1):
                        loan = lent + share * end / len(spelling)
                        if loan > self.loans.get((state, spelling[:end]), 0.0):
                            self.loans[state, spelling[:end]] = loan
                lent, state = lent + share, self.steps[state, word]

    def _grow(self, state: int, word: int) -> int:
        """The state after the word, which is added if it is new."""
        if (state, word) not in self.steps:
            end = self.shorter[state]
            while end and (end, word) not in self.steps:
                end = self.shorter[end]
            self.shorter.append(self.steps.get((end, word), 0))
            self.steps[state, word] = len(self.shorter) - 1
        return self.steps[state, word]
