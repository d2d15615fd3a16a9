"""Grapheme-to-phoneme conversion (G2P) by a joint-sequence model (Bisani and Ney 2008).

A dictionary's words are cut into graphones, and an n-gram model learns their sequences. A new
word's pronunciations are those of the likeliest sequences that spell it, found by a beam search.
Words are read from their ends, as an ending says much about the vowels before it.
"""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from heapq import nlargest

from ctcasr.ngram import NgramModel, kneser_ney
from ctcasr.ngram.levels import BOS, EOS
from ctcasr.pronunciation.graphones import align_letters

_ORDER = 7
_BEAM = 20
_LEAST_SHARE = 0.1  # of the best guess's probability, for another to be worth trying


class G2P:
    def __init__(self, entries: Iterable[tuple[str, Sequence[str]]]) -> None:
        """From words and their phones."""
        graphones, words = align_letters([(_letters(word), said) for word, said in entries])
        self._readings: dict[str, list[tuple[int, tuple[str, ...]]]] = defaultdict(list)
        if not words:
            return
        names = list(map(str, range(len(graphones))))
        kneser_ney.logger.addFilter(mute := lambda _: False)  # Its notes are for language models.
        try:
            model = NgramModel.estimate(([names[x] for x in word[::-1]] for word in words), _ORDER)
        finally:
            kneser_ney.logger.removeFilter(mute)
        self._step = model._tables.step
        for id_, name in enumerate(model._words[EOS + 1 :], EOS + 1):
            letter, phones = graphones[int(name)]
            self._readings[letter].append((id_, phones))

    def guess(self, word: str, most: int = 1) -> list[tuple[tuple[str, ...], float]]:
        """Phones, best first, each with its probability over the best's.

        An accent or a mark that the dictionary never has is passed over. With such a letter or
        digit there is no guess.
        """
        known = self._readings
        letters = [x for x in _letters(word) if x in known or x.isalnum()]
        if not letters or not all(x in known for x in letters):
            return []
        beam: list[tuple[float, int, tuple[str, ...]]] = [(0.0, self._step(0, BOS)[1], ())]
        for letter in reversed(letters):
            grown = []
            for score, state, after in beam:
                for id_, phones in known[letter]:
                    log10_prob, target = self._step(state, id_)
                    grown.append((score + log10_prob, target, phones + after))
            beam = nlargest(_BEAM, grown)
        totals: dict[tuple[str, ...], float] = defaultdict(float)
        for score, state, phones in beam:
            if phones:
                totals[phones] += 10 ** (score - beam[0][0] + self._step(state, EOS)[0])
        best = Counter(totals).most_common(most)
        return [(x, total / best[0][1]) for x, total in best if total >= _LEAST_SHARE * best[0][1]]


def _letters(word: str) -> str:
    """Accents and the parts of Hangul's syllables count as letters."""
    return unicodedata.normalize("NFD", word)
