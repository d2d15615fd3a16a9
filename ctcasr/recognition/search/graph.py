"""Keywords as one graph of CTC states, with every way that a model's units can spell them.

A keyword's *form* is a string of symbols with a ``GAP`` wherever a word must begin or end, so a
stem has none on its open side. A unit is such a string too. Keywords that begin alike share their
states, as in a prefix tree.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcasr.decoding.vocabulary import Vocabulary

GAP = chr(0x10FFFF)
_SILENT, _OPENS, _CLOSES = 1, 2, 4


class Graph(NamedTuple):
    units: NDArray[np.int32]  # the one that each state emits
    depths: NDArray[np.int32]  # how many symbols have been spelt in each state
    arcs: NDArray[np.int32]  # sorted rows of (from, to)
    entries: NDArray[np.int32]  # rows of (state, whether a word boundary must come before it)
    exits: NDArray[np.int32]  # sorted rows of (state, whether one must come after it, keyword)


def roles_of(vocabulary: Vocabulary) -> NDArray[np.uint8]:
    """Whether each unit is silent, whether no word runs into it, and whether none runs out."""
    roles = [
        _OPENS * breaks + _CLOSES * (ends or not spelling) if spelling or breaks else _SILENT
        for spelling, breaks, ends in zip(
            vocabulary.spellings, vocabulary.breaks, vocabulary.ends, strict=True
        )
    ]
    return np.array(roles, np.uint8)


class GraphBuilder:
    """``spellings`` has each unit's symbols. A word boundary may follow any of ``unspaced``."""

    def __init__(
        self, vocabulary: Vocabulary, spellings: Sequence[str], unspaced: Collection[str] = ()
    ) -> None:
        self._blank, self._loose = vocabulary.blank, {GAP, *unspaced}
        gap = GAP * (vocabulary.word_boundary is not None)
        # Each part of a unit's string: the unit, and whether it has more before and after the part.
        self._parts: dict[str, list[tuple[int, bool, bool]]] = defaultdict(list)
        for unit, spelling in enumerate(spellings):
            text = gap * vocabulary.breaks[unit] + spelling + gap * vocabulary.ends[unit]
            for start, end in combinations(range(len(text) + 1), 2):
                self._parts[text[start:end]].append((unit, start > 0, end < len(text)))
        self._longest = max(map(len, self._parts), default=0)
        self._states: dict[tuple[str, str, int], int] = {}  # by what is spelt before, in it, unit
        self._into: dict[str, set[int]] = defaultdict(set)  # by all that is spelt
        self._out_of: dict[str, set[int]] = defaultdict(set)
        self._entries: set[tuple[int, bool]] = set()
        self._exits: set[tuple[int, bool, int]] = set()

    def add(self, keyword: int, form: str) -> bool:
        """Whether the units can spell it."""
        first, last = int(form[0] == GAP), len(form) - (form[-1] == GAP)  # the span of its letters
        reached, is_spelt = {0, first}, False
        for start in range(last):
            for end, unit, overhangs in self._steps(form, start, first) if start in reached else ():
                key = form[:start], form[start:end], unit
                state = self._states.setdefault(key, len(self._states))
                if start <= first:
                    self._entries.add((state, start > 0))
                else:
                    self._out_of[form[:start]].add(state)
                if end >= last:
                    self._exits.add((state, end < len(form), keyword))
                    is_spelt = True
                if not overhangs:
                    self._into[form[:end]].add(state)
                    reached.add(end)
        return is_spelt

    def _steps(self, form: str, start: int, first: int) -> Iterator[tuple[int, int, bool]]:
        """Each unit that may come at ``start``, where it ends, and whether it spells more there."""
        leads = ("", GAP) if start > first and form[start - 1] in self._loose else ("",)
        for end in range(max(start, first + 1), min(start + self._longest, len(form)) + 1):
            for lead in leads:
                for unit, before, after in self._parts.get(lead + form[start:end], ()):
                    if (start == 0 or not before) and (end == len(form) or not after):
                        yield end, unit, after

    def graph(self) -> Graph:
        units = [unit for _, _, unit in self._states]
        depths = [len(before + own) for before, own, _ in self._states]
        arcs = []
        for spelt, following in self._out_of.items():
            blank = len(units)
            units.append(self._blank)
            depths.append(len(spelt))
            arcs += [(state, blank) for state in self._into[spelt]]
            arcs += [(blank, state) for state in following]
            arcs += [(a, b) for a in self._into[spelt] for b in following if units[a] != units[b]]
        arcs += [(state, state) for state in range(len(units))]
        tables = units, depths, sorted(arcs), sorted(self._entries), sorted(self._exits)
        return Graph(*(np.array(each, np.int32) for each in tables))
