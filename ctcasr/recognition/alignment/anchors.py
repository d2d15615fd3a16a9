"""Places where what a model heard agrees with a text beyond doubt.

They cut a long alignment into short ones. So its time grows with the audio's length and not with
its square, and a passage that does not match disturbs only the words between two of them.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

from ctcasr.scoring.levenshtein import edit_distance

Pair = tuple[int, int]  # a place in the text's units, and one in the heard units

_BITS = 48  # in a run of units that is to be an anchor: about twelve letters
_SURROUNDINGS = 2  # runs on each side, which must be alike too
_MOST_EDITS = 0.5  # a share of those; unrelated texts need about 0.8


def find_anchors(text: Sequence[int], heard: Sequence[int]) -> list[Pair]:
    """Pairs of places, rising on both sides, with the same run of units around each."""
    shares = [count / len(text) for count in Counter(text).values()]
    length = math.ceil(_BITS / max(-sum(share * math.log2(share) for share in shares), 2))
    ours, theirs = ("".join(map(chr, units)) for units in (text, heard))
    in_text, in_heard = _unique_runs(ours, length), _unique_runs(theirs, length)
    reach, middle = _SURROUNDINGS * length, length // 2

    def alike(i: int, j: int) -> bool:
        before, after = min(i, j, reach), min(len(ours) - i, len(theirs) - j, reach + length)
        edits = edit_distance(ours[i - before : i + after], theirs[j - before : j + after])
        return edits <= _MOST_EDITS * (before + after - length)

    pairs = [(i, in_heard[run]) for run, i in in_text.items() if run in in_heard]
    chain = _longest_rising([pair for pair in pairs if alike(*pair)])
    # Of a long agreement, its two ends and a place in every few runs are enough.
    inside = {(i + 1, j + 1) for i, j in chain} & {(i - 1, j - 1) for i, j in chain}
    kept = [(i, j) for i, j in chain if (i, j) not in inside or i % (8 * length) == 0]
    return [(i + middle, j + middle) for i, j in kept]


def _unique_runs(units: str, length: int) -> dict[str, int]:
    runs = [units[start : start + length] for start in range(len(units) - length + 1)]
    counts = Counter(runs)
    return {run: start for start, run in enumerate(runs) if counts[run] == 1}


def _longest_rising(pairs: list[Pair]) -> list[Pair]:
    """The most pairs whose second places rise, as their first ones do (patience sorting)."""
    tops: list[int] = []  # the least second place that ends a chain of each length
    lengths = []
    for _, j in pairs:
        lengths.append(length := bisect_left(tops, j))
        tops[length : length + 1] = [j]
    chain: list[Pair] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tops) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]
