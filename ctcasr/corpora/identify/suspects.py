"""Which recordings are worth searching for which marks, since decoding them all is slow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.identify.fingerprints import EVERY
from ctcasr.corpora.identify.marks import Places, Rows, seconds_of

Mask = NDArray[np.bool_]
Rule = Callable[[Rows], Mask]

_PADDING = 0.2  # seconds, that encoding a recording again may add to it
_ROUNDING = 0.002  # seconds, that resampling may
_SAMPLED = 30  # recordings
_COMMON = 20  # marks with one transcript, above which it is a command and no clue
# Seconds of work, roughly, for a second of audio: to decode it, and to seek a fingerprint in it.
_TO_DECODE, _TO_SEEK = 2e-3, 1e-6


class Search(NamedTuple):
    stretches: Places  # of one recording
    wanted: Callable[[], Mask]  # the marks to look for; made on demand, as there may be many


class Suspects:
    """Each of ``groups`` is the ``rows`` of one recording.

    A rule takes those rows, and gives the marks that are worth looking for in them.
    """

    def __init__(self, rows: Rows, groups: Sequence[Places], marks: Rows) -> None:
        self._rows, self._groups, self._marks = rows, groups, marks
        clues, counts = np.unique(marks["clue"], return_counts=True)
        self._has_clue = np.isin(marks["clue"], clues[(counts <= _COMMON) & (clues != 0)])
        self._are_parts = _are_parts(marks)
        self._fingerprints = np.ceil(seconds_of(marks, EVERY) / EVERY)

    def everywhere(self) -> list[Search]:
        return self._plan(self._every, self._groups) or []

    def affordable(self, finds_any: Callable[[list[Search]], bool]) -> list[Search]:
        """The widest search that is quick, or else the likely copies however long they take.

        A stored mark has no transcript to point to its copy. So a sample is searched, and tells
        whether the corpus is an old one that was resampled or made louder.
        """
        for seconds, rule in [(2, self._every), (30, self._possible)]:
            if (searches := self._plan(rule, self._groups, seconds)) is not None:
                return searches
        sample = self._groups[:: len(self._groups) // _SAMPLED + 1]
        is_old = finds_any(self._plan(self._stored_and_as_long, sample) or [])
        return self._plan(self._likely_or_as_long if is_old else self._likely, self._groups) or []

    def _plan(
        self, rule: Rule, groups: Sequence[Places], seconds: float = np.inf
    ) -> list[Search] | None:
        """None, if it would take more than so many ``seconds``."""
        searches: list[Search] = []
        for group in groups:
            wanted = partial(self._in_other_files, rule, own := self._rows[group])
            if count := self._fingerprints[wanted()].sum():
                searches.append(Search(group, wanted))
                seconds -= np.nan_to_num(own["length"][0]) * (_TO_DECODE + count * _TO_SEEK)
            if seconds < 0:
                return None
        return searches

    def _in_other_files(self, rule: Rule, own: Rows) -> Mask:
        return rule(own) & (self._marks["digest"] != own["digest"][0])

    def _as_long(self, own: Rows, tolerance: float) -> Mask:
        return np.abs(self._marks["length"] - own["length"][0]) < tolerance

    def _stored_and_as_long(self, own: Rows) -> Mask:
        return self._as_long(own, _ROUNDING) & (self._marks["clue"] == 0)

    def _likely(self, own: Rows) -> Mask:
        """With the same transcript, or about as long and in another format."""
        is_converted = self._as_long(own, _PADDING) & (self._marks["suffix"] != own["suffix"][0])
        return is_converted | (self._has_clue & np.isin(self._marks["clue"], own["clue"]))

    def _likely_or_as_long(self, own: Rows) -> Mask:
        return self._likely(own) | self._as_long(own, _ROUNDING)

    def _possible(self, own: Rows) -> Mask:
        """Also where one is a clip that may have been cut from the other."""
        return self._likely_or_as_long(own) | (self._are_parts != _are_parts(own).any())

    def _every(self, _: Rows) -> Mask:
        return np.ones(len(self._marks), bool)


def _are_parts(rows: Rows) -> Mask:
    return seconds_of(rows) < rows["length"] - 1
