"""How a language model's vocabulary meets an acoustic model's."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Collection, Iterable

import numpy as np

from ctcasr.decoding.spelling import UnitNames
from ctcasr.decoding.vocabulary import SPACE, Vocabulary
from ctcasr.errors import InputError
from ctcasr.ngram import NgramModel

UNK = 0
FIRST_WORD = 3  # after <unk>, <s> and </s>
_LOG_ZERO = -98 * math.log(10)  # ARPA files write log10(0) as -99
_NEARLY_ALL = 0.9
# IPA's own signs and the parts of letters, which are no words even if no sentence has a boundary.
_NO_WORD = re.compile("[\u0250-\u02ff\u0361\u1100-\u11ff\u25cc]")


class LmWords:
    """A language model's words by id, and their unigram log-probabilities in nats."""

    def __init__(self, lm: NgramModel) -> None:
        self.words = lm._words
        # A damaged binary may hold anything, and the search needs finite scores.
        log10_probs = np.nan_to_num(lm._unigrams).astype(float).clip(-100, 0)
        self.unigrams: list[float] = (log10_probs * math.log(10)).tolist()
        self.ids = range(FIRST_WORD, len(self.words))
        # A model that gives <unk> no probability would rule out hotwords and a lexicon's other
        # words as well. They score as its rarest word does, whatever comes before them.
        self.stand_in = 0.0
        if self.unigrams[UNK] < _LOG_ZERO:
            possible = (score for score in self.unigrams if _LOG_ZERO < score < 0)
            self.stand_in = min(possible, default=_LOG_ZERO)
        self._exact: dict[str, int] = {}
        self._folded: dict[str, int] = {}

    def find(self, word: str) -> int:
        """The word's id, or its likeliest other case's, or UNK."""
        if not self._exact:
            self._exact = {self.words[at]: at for at in self.ids}
            by_probability = sorted(self.ids, key=self.unigrams.__getitem__)
            self._folded = {self.words[at].casefold(): at for at in by_probability}
        return self._exact.get(word) or self._folded.get(word.casefold(), UNK)

    def unigram(self, lm_id: int) -> float:
        """As a listed word scores."""
        return self.stand_in if lm_id == UNK and self.stand_in else self.unigrams[lm_id]

    def share(self, ids: Iterable[int]) -> float:
        """How much of the words' unigram probability these have."""
        whole = sum(math.exp(self.unigrams[at]) for at in self.ids)
        part = sum(math.exp(self.unigrams[at]) for at in {*ids} if at >= FIRST_WORD)
        return part / whole if whole else 0.0

    def are_units(self, vocabulary: Vocabulary, names: UnitNames, lexicon: Collection[str]) -> bool:
        """Whether this is a model over the acoustic model's units, not over words."""
        if vocabulary.word_boundary is None and not lexicon:
            return True
        units = [unit for at in self.ids if (unit := names.find(self.words[at])) is not None]
        if vocabulary.word_boundary is None:
            return len(units) > len({self.find(word) for word in lexicon} - {UNK})
        if vocabulary.in_parts and SPACE in self.words:
            if self.share(self.find(token) for token in (*vocabulary.tokens, SPACE)) < _NEARLY_ALL:
                raise InputError(
                    "The language model is of other letters than the model's, which spells in "
                    "parts of letters. Make one with `ctcasr lm TEXT units=chars model=MODEL`."
                )
            return True
        # Single letters can be words, but the boundary and pieces with its mark cannot.
        marked = any(vocabulary.tokens[unit] != vocabulary.spellings[unit] for unit in units)
        marked |= any(_NO_WORD.search(vocabulary.tokens[unit]) for unit in units)
        return 2 * len(units) > len(self.ids) and marked

    def unit_ids(self, vocabulary: Vocabulary) -> list[int]:
        """Each unit's id in a model over units, or -1 for those that it does not score."""
        ids = []
        for unit, token in enumerate(vocabulary.tokens):
            if vocabulary.spellings[unit]:
                ids.append(self.find(token))
            elif vocabulary.breaks[unit]:
                ids.append(self.find(token) or self.find(SPACE) or self.find("|"))
            else:
                ids.append(-1)
        if self.share(ids) < 0.5:
            self.warn(
                ids, "are the model's units",
                "Use one over these units or, for a model over words, give a lexicon",
            )  # fmt: skip
        return ids

    def warn(self, usable: Collection[int], criterion: str, remedy: str) -> None:
        usable = {*usable} - {-1, UNK}
        others = sorted({*self.ids} - usable, key=self.unigrams.__getitem__, reverse=True)
        warnings.warn(
            f"The language model and the acoustic model overlap poorly: only {len(usable)} of the "
            f"{len(self.ids)} words in the language model's vocabulary {criterion} (not "
            f"{', '.join(repr(self.words[at]) for at in others[:3])}), so it may do more harm than "
            f"good. {remedy}.",
            stacklevel=5,
        )
