"""One reading of an utterance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

_LISTS = "units", "words", "spans"


@dataclass(frozen=True)
class Hypothesis:
    """A labelling, its words and its scores, which are all in nats."""

    text: str  # the words, joined by spaces
    units: list[int]  # with no blanks, and with every word boundary and pause
    words: list[str]
    spans: list[tuple[int, int]]  # word i is spelt by units[start:end]
    score: float  # acoustic_score + lm_weight * lm_score + word_bonus * len(words) + hotword credit
    acoustic_score: float  # ln p(units | audio), summed over the paths that pruning left
    lm_score: float  # unweighted, with the sentence's end and unknown words' penalties; else 0

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Put a field of a ``deferred_hypothesis`` together."""
            if name == "text":
                value = " ".join(self.words)
            elif name in _LISTS:
                shared, size, own = self._parts[_LISTS.index(name)]
                value = shared[:size] + own
                if name == "words" and "_write" in vars(self):
                    value = list(map(self._write, value))
            else:
                raise AttributeError(f"'Hypothesis' object has no attribute {name!r}")
            return vars(self).setdefault(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))


def rewritten(hypothesis: Hypothesis, write: Callable[[str], str]) -> Hypothesis:
    """With ``write`` of each word. One that is deferred stays so."""
    if "words" not in vars(hypothesis):
        vars(hypothesis)["_write"] = write
        return hypothesis
    words = list(map(write, hypothesis.words))
    return replace(hypothesis, text=" ".join(words), words=words)


def deferred_hypothesis(
    parts: list[tuple[list[Any], int, list[Any]]], score: float, acoustic: float, lm: float
) -> Hypothesis:
    """One whose lists are made only if they are read, as a stream's grow without end.

    Each is given as a list, how much of its beginning to take, and what follows that.
    """
    hypothesis = object.__new__(Hypothesis)
    vars(hypothesis).update(_parts=parts, score=score, acoustic_score=acoustic, lm_score=lm)
    return hypothesis
