"""Which letters of a dictionary's words give which phones, found by expectation-maximisation.

A graphone is a letter with the 0, 1 or 2 phones that it gives. With p a graphone's probability,
the ways in which a word's first i letters can give its first j phones add up to

    alpha[i, j] = sum_k alpha[i-1, j-k] * p(letter i, phones j-k+1 to j)

Words with as many letters and phones as each other are worked on together, along the last axis.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

Graphone = tuple[str, tuple[str, ...]]
Pair = tuple[str, Sequence[str]]  # a word's letters, and its phones

_MOST_LETTERS = 300  # different ones. A script with more has no rules to learn
_LONGEST = 40  # letters
_SAMPLED = 8000  # words, which are enough for the probabilities
_ROUNDS = 6
_UNSEEN = 1e-7


def align_letters(pairs: Sequence[Pair]) -> tuple[list[Graphone], list[list[int]]]:
    """The graphones, and each word in them. Words that cannot be cut so are left out."""
    letters = [x for x, _ in Counter("".join(w for w, _ in pairs)).most_common(_MOST_LETTERS)]
    phones = sorted({*chain.from_iterable(said for _, said in pairs)})
    shapes = _by_shape(pairs, letters, phones)
    if not shapes:
        return [], []
    # Column 0 is for no phone, then come the single ones, and then the pairs that occur.
    seen = np.zeros((len(phones), len(phones)), bool)
    for _, said in shapes:
        seen[said[:-1], said[1:]] = True
    sounds = [(), *zip(phones), *((phones[a], phones[b]) for a, b in np.argwhere(seen))]
    column_of = seen.cumsum().reshape(seen.shape) + len(phones)

    def cells(spelt: Any, said: Any) -> list[NDArray[np.intp]]:
        """For k phones, ``(letters, phones + 1 - k, words)`` places in the flat table."""
        none = np.zeros((len(said) + 1, 1), np.intp)
        columns = none, said + 1, column_of[said[:-1], said[1:]]
        return [spelt[:, None] * len(sounds) + each for each in columns]

    every = max(len(pairs) // _SAMPLED, 1)
    sample = [cells(spelt[:, ::every], said[:, ::every]) for spelt, said in shapes]
    table = np.tile([1.0 if len(each) == 1 else 0.1 for each in sounds], len(letters))
    for _ in range(_ROUNDS):
        places, shares = zip(*(x for each in sample for x in _expected(table, each)), strict=True)
        counts = np.bincount(np.concatenate(places), np.concatenate(shares), len(table))
        table = counts / counts.sum() + _UNSEEN
    cuts = [_best(table, cells(*shape)) for shape in shapes]
    used = np.unique(np.concatenate([each.ravel() for each in cuts]))
    graphones = [(letters[x // len(sounds)], sounds[x % len(sounds)]) for x in used.tolist()]
    return graphones, [word for each in cuts for word in used.searchsorted(each).tolist()]


def _by_shape(pairs: Sequence[Pair], letters: list[str], phones: list[str]) -> list[Any]:
    """Arrays ``(letters, words)`` and ``(phones, words)`` of numbers, for each pair of lengths."""
    letter_of, phone_of = ({x: n for n, x in enumerate(each)} for each in (letters, phones))
    alike, known = defaultdict(list), {*letters}
    for word, said in pairs:
        if len(said) <= 2 * len(word) <= 2 * _LONGEST and known.issuperset(word):
            alike[len(word), len(said)].append((word, said))

    def numbered(rows: Sequence[Sequence[str]], number_of: dict[str, int]) -> NDArray[np.intp]:
        numbers = map(number_of.__getitem__, chain.from_iterable(rows))
        return np.fromiter(numbers, np.intp).reshape(len(rows), -1).T.copy()

    return [
        tuple(map(numbered, zip(*each, strict=True), (letter_of, phone_of)))
        for each in alike.values()
    ]


def _forward(steps: Sequence[Any], combine: np.ufunc = np.add) -> NDArray[np.float64]:
    letters, places, words = len(steps[0]), steps[1].shape[1] + 1, steps[0].shape[2]
    alpha = np.zeros((letters + 1, places, words))
    alpha[0, 0] = 1
    for i in range(letters):
        for k, step in enumerate(steps):
            combine(alpha[i + 1, k:], alpha[i, : places - k] * step[i], out=alpha[i + 1, k:])
    return alpha


def _expected(table: Any, cells: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """Places in the table, and how often these words are expected to use each."""
    steps = [table[each] for each in cells]
    alpha, beta = _forward(steps), _forward([each[::-1, ::-1] for each in steps])[::-1, ::-1]
    for k, (places, step) in enumerate(zip(cells, steps, strict=True)):
        shares = alpha[:-1, : step.shape[1]] * step * beta[1:, k:] / (alpha[-1, -1] + 1e-300)
        yield places.ravel(), shares.ravel()


def _best(table: Any, cells: Sequence[Any]) -> NDArray[np.intp]:
    """``(words, letters)``: each word's likeliest cut, as places in the table."""
    alpha = _forward([table[each] for each in cells], np.maximum)
    words, j = np.arange(alpha.shape[2]), np.full(alpha.shape[2], alpha.shape[1] - 1)
    cut = np.empty((len(words), len(alpha) - 1), np.intp)
    for i in reversed(range(len(alpha) - 1)):
        ways = [(k, each) for k, each in enumerate(cells) if each.shape[1]]
        places = np.array([each[i, (j - k).clip(min=0), words] for k, each in ways])
        scores = [np.where(j < k, -1, alpha[i, j - k, words] * table[places[k]]) for k, _ in ways]
        taken = np.argmax(scores, axis=0)
        cut[:, i], j = places[taken, words], j - taken
    return cut
