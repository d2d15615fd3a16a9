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

_PADDING = 0.2  # seconds, that encoding a recording again may add to it
_ROUNDING = 0.002  # seconds, that resampling may
_COMMON = 20  # marks with one transcript, above which it is a command and no clue
# Seconds of work, roughly, for a second of audio: to decode it, and to seek a fingerprint in it.
_TO_DECODE, _TO_SEEK = 2e-3, 1e-6


class Search(NamedTuple):
    stretches: Places  # of one recording
    wanted: Callable[[], Mask]  # the marks to look for; made on demand, as there may be many


def suspects(
    rows: Rows, groups: Sequence[Places], marks: Rows, *, thoroughly: bool
) -> list[Search]:
    """Each of ``groups`` is the ``rows`` of one recording. The widest search that is quick wins."""
    clues, counts = np.unique(marks["clue"], return_counts=True)
    has_clue = np.isin(marks["clue"], clues[(counts <= _COMMON) & (clues != 0)])
    are_parts = _are_parts(marks)
    fingerprints = np.ceil(seconds_of(marks, EVERY) / EVERY)

    def likely(own: Rows) -> Mask:
        """With the same transcript, or as long and in another format."""
        is_as_long = np.abs(marks["length"] - own["length"][0]) < _PADDING
        is_converted = is_as_long & (marks["suffix"] != own["suffix"][0])
        return is_converted | (has_clue & np.isin(marks["clue"], own["clue"]))

    def possible(own: Rows) -> Mask:
        """Or exactly as long, or where one is a clip that may have been cut from the other."""
        is_as_long = np.abs(marks["length"] - own["length"][0]) < _ROUNDING
        return likely(own) | is_as_long | (are_parts != _are_parts(own).any())

    def every(_: Rows) -> Mask:
        return np.ones(len(marks), bool)

    def elsewhere(rule: Callable[[Rows], Mask], own: Rows) -> Mask:
        return rule(own) & (marks["digest"] != own["digest"][0])

    def within(seconds: float, rule: Callable[[Rows], Mask]) -> list[Search] | None:
        searches: list[Search] = []
        for group in groups:
            if count := fingerprints[elsewhere(rule, own := rows[group])].sum():
                searches.append(Search(group, partial(elsewhere, rule, own)))
                seconds -= np.nan_to_num(own["length"][0]) * (_TO_DECODE + count * _TO_SEEK)
            if seconds < 0:
                return None
        return searches

    for seconds, rule in [(np.inf if thoroughly else 2, every), (30, possible), (np.inf, likely)]:
        if (searches := within(seconds, rule)) is not None:
            break
    return searches or []


def _are_parts(rows: Rows) -> Mask:
    return seconds_of(rows) < rows["length"] - 1
