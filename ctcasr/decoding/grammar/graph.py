"""A grammar spelt in a model's units: the decoding graph.

Each state of the grammar becomes two. In the *closed* one a word has just been spelt, and the next
can begin only with a piece that starts a word. In the *open* one the word is known to have ended,
as a word boundary has passed, so the next may begin with any unit. A word's arcs are a lattice of
all the ways to cut it into units.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ctcasr.decoding.grammar._viterbi import FILLER_AFTER_WORD, FILLER_ANYWHERE, NO_WORD
from ctcasr.decoding.grammar.automaton import FINAL, START, UNKNOWN, Grammar
from ctcasr.decoding.lexicon import Lexicon, spell_lexicon
from ctcasr.decoding.spelling import SymbolTable, is_tag
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.errors import InputError

MAX_UNITS = 1_000_000
# A word's lattice numbers its states so: these four, and then those inside the word.
_FROM_CLOSED, _FROM_OPEN, _TO_CLOSED, _TO_OPEN, _INSIDE = range(5)


class _Lattice(NamedTuple):
    arcs: list[tuple[int, int, int]]  # source, target and unit
    inner_states: int


class Graph:
    """What ``Viterbi`` searches. Beside the grammar's sentences, it has silence and ``[unk]``.

    Attributes:
        arcs: ``(A, 4)``: the source, the target, the unit, and the word that the unit completes.
        epsilons: ``(E, 2)``: the source and the target. The last leads from ``final`` to ``start``.
        weights: each epsilon's.
        words: as they are written. The first is ``[unk]``.
        is_pause: which units may come between words.
        fillers: for each unit, the most demanding kind of filler that can begin with it, or 0.
    """

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary, lexicon: Lexicon | None) -> None:
        self.vocabulary, self.pause = vocabulary, grammar.pause
        self.words = list(dict.fromkeys([UNKNOWN, *grammar.places]))
        speller = _Speller(vocabulary, lexicon)
        self.is_pause = np.isin(np.arange(len(vocabulary)), speller.pauses)
        self.fillers = np.where(speller.breaks, FILLER_AFTER_WORD, FILLER_ANYWHERE)
        self.fillers[self.is_pause | [not each for each in vocabulary.spellings]] = 0
        self.start, self.final = 2 * START + 1, 2 * FINAL + 1

        self.states, rows = 2 * grammar.states, array("i")
        epsilons = [*grammar.epsilons, (START, FINAL, 0.0)]
        spelt: dict[str, tuple[int, _Lattice]] = {}
        for index, word in enumerate(self.words):
            readings = grammar.readings.get(word, [word])
            if word == UNKNOWN:
                spelt[word] = index, speller.filler()
            elif readings != [""]:  # as punctuation's are
                spelt[word] = index, speller.lattice(word, readings, grammar.places[word])
        arcs = [*grammar.arcs, (START, FINAL, UNKNOWN)]
        if sum(len(spelt[word][1].arcs) for *_, word in arcs if word in spelt) > MAX_UNITS:
            raise InputError(
                f"{grammar.name} is too large: its words may take {MAX_UNITS:,} units to spell, "
                "where a rule counts each time that it is used."
            )
        for source, target, word in arcs:
            if word not in spelt:
                epsilons.append((source, target, 0.0))
                continue
            index, lattice = spelt[word]
            states = [2 * source, 2 * source + 1, 2 * target, 2 * target + 1]
            states += range(self.states, self.states + lattice.inner_states)
            self.states += lattice.inner_states
            for first, last, unit in lattice.arcs:
                completed = index if last in (_TO_CLOSED, _TO_OPEN) else NO_WORD
                rows.extend((states[first], states[last], unit, completed))
        for state in {FINAL, *(source for source, *_ in arcs)}:
            for unit in speller.pauses:
                rows.extend((2 * state, 2 * state + 1, unit, NO_WORD))
                rows.extend((2 * state + 1, 2 * state + 1, unit, NO_WORD))

        doubled = [(2 * a + side, 2 * b + side, x) for a, b, x in epsilons for side in (0, 1)]
        doubled += [(2 * FINAL, self.final, 0.0), (self.final, self.start, 0.0)]
        self.arcs = np.array(rows, np.int32).reshape(-1, 4)
        self.epsilons = np.array([each[:2] for each in doubled], np.int32)
        self.weights = np.array([each[2] for each in doubled], np.float64)


class _Speller:
    def __init__(self, vocabulary: Vocabulary, lexicon: Lexicon | None) -> None:
        self._is_bounded = vocabulary.word_boundary is not None
        self._has_lexicon, self._has_pieces = lexicon is not None, vocabulary.has_pieces
        by_letters = self._is_bounded and (vocabulary.has_pieces or lexicon is None)
        self._symbols = SymbolTable(vocabulary, by_letters=by_letters, fold_case=True)
        self.breaks = [each and self._is_bounded for each in vocabulary.breaks]
        self._ends = [each or not self._is_bounded for each in vocabulary.ends]
        self._units = defaultdict(list)  # by their spellings
        for unit, spelling in enumerate(self._symbols.units):
            self._units[spelling].append(unit)
        self._longest = max(map(len, self._units))

        self._listed = defaultdict(list)  # each word's spellings, and under None the pauses'
        entries = [] if lexicon is None else spell_lexicon(lexicon, vocabulary, self._symbols)
        for name, spelling in entries:
            self._listed[name and name.casefold()].append(spelling)
        self.pauses = [
            unit
            for unit, text in enumerate(vocabulary.spellings)
            if (self.breaks[unit] and not text)
            or (is_tag(text) and "unk" not in text.lower())
            or self._symbols.units[unit] in self._listed[None]
        ]

    def filler(self) -> _Lattice:
        end = _TO_OPEN if any(self._ends) else _TO_CLOSED
        arcs = [(_FROM_OPEN, end, FILLER_ANYWHERE), (_FROM_CLOSED, end, FILLER_AFTER_WORD)]
        return _Lattice(arcs, 0)

    def lattice(self, written: str, readings: list[str], place: str) -> _Lattice:
        """Each reading is one or more spoken words."""
        arcs: list[tuple[int, int, int]] = []
        free = _INSIDE
        for reading in readings:
            spoken = [self._spellings(word) for word in reading.split()]
            if not (spoken and all(spoken)):
                continue
            before = _FROM_CLOSED
            for count, spellings in enumerate(spoken, 1):
                if count > 1:
                    arcs += [(before + i, before + 1, unit) for unit in self.pauses for i in (0, 1)]
                after, free = (free, free + 2) if count < len(spoken) else (_TO_CLOSED, free)
                for spelling in spellings:
                    arcs += self._cuts(spelling, before, after, free)
                    free += len(spelling) - 1
                before = after
        if not _is_connected(arcs):
            remedy = "Write it out as it is said, in the model's letters"
            if not self._is_bounded:
                remedy = "Give a lexicon that has it"
            elif self._has_pieces and written.isalpha():
                remedy = "Its word pieces lack it, so leave it out, or train with text.units=chars"
            raise InputError(f"{place}: the model cannot spell {written[:30]!r}. {remedy}.")
        return _Lattice(arcs, free - _INSIDE)

    def _spellings(self, word: str) -> list[str]:
        if listed := self._listed.get(word.casefold()):
            return listed
        if self._has_lexicon and not self._is_bounded:
            return []  # its letters might be the names of phones, but only by chance
        return [spelling] if (spelling := self._symbols.of_typed_word(word)) else []

    def _cuts(
        self, spelling: str, before: int, after: int, free: int
    ) -> list[tuple[int, int, int]]:
        """``before`` and ``after`` are closed states. Inner ones are numbered from ``free``."""
        arcs, size = [], len(spelling)
        for start in range(size):
            for end in range(start + 1, min(start + self._longest, size) + 1):
                for unit in self._units.get(spelling[start:end], ()):
                    breaks, ends = self.breaks[unit], self._ends[unit]
                    if (start and breaks) or (end < size and ends and self._is_bounded):
                        continue
                    target = free + end - 1 if end < size else after + ends
                    arcs.append((free + start - 1 if start else before + 1, target, unit))
                    if breaks:
                        arcs.append((before, target, unit))
        return arcs


def _is_connected(arcs: list[tuple[int, int, int]]) -> bool:
    """Whether a lattice has a path through it. Its arcs are in the order in which they are said."""
    reached = {_FROM_OPEN}
    for source, target, _ in arcs:
        if source in reached:
            reached.add(target)
    return not reached.isdisjoint((_TO_CLOSED, _TO_OPEN))
