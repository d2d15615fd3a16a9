"""Each word's pronunciations: those that a dictionary lists, or else ones learnt from it."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from ctcasr.errors import InputError
from ctcasr.files.text_files import lines_of
from ctcasr.pronunciation.entries import read_entries
from ctcasr.pronunciation.g2p import G2P

_MOST_PHONES = 1000  # different ones
_LONGEST = 200  # phones or letters in a word
_MOST_VARIANTS = 16  # of a word; the least likely are dropped
_LEAST_PROBABILITY = 0.01
_GUESSES = 3
_STRESSED = re.compile(r"[AEIOU][A-Z][012]")  # ARPAbet's vowels
_JOINED = re.compile(r'[^,;]+([,;][^,;]+)+|".+"')  # as a spreadsheet saves columns


class Variant(NamedTuple):
    phones: tuple[str, ...]
    probability: float = 1.0


@lru_cache(maxsize=4096)
def without_stress(phone: str) -> str:
    """The sound that a model learns for it. ARPAbet's AH0, AH1 and AH2 are all AH."""
    return phone[:2] if _STRESSED.fullmatch(phone) else phone


class Dictionary:
    """Words are found in any letter case.

    Attributes:
        missing: each word that was asked for and is not listed, with the guesses for it.
    """

    def __init__(self, entries: Iterable[tuple[str, Variant]]) -> None:
        self._listed: dict[str, list[Variant]] = {}
        for word, variant in entries:
            self._listed.setdefault(_key(word), []).append(variant)
        self.missing: dict[str, list[Variant]] = {}

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Dictionary:
        return cls(_checked(lines_of(os.fspath(path)), os.fspath(path)))

    def __iter__(self) -> Iterator[tuple[str, Variant]]:
        return ((word, each) for word, variants in self._listed.items() for each in variants)

    def __contains__(self, word: str) -> bool:
        return _key(word) in self._listed

    def only(self, is_known: Callable[[str], bool]) -> Dictionary:
        """Without the pronunciations that have a phone which is not known."""
        unknown = {x for x in {x for _, each in self for x in each.phones} if not is_known(x)}
        kept = ((word, each) for word, each in self if unknown.isdisjoint(each.phones))
        return Dictionary(kept) if unknown else self

    def pronounce(self, word: str) -> list[Variant]:
        """The likeliest first. A tag, or a word with signs that no listed word has, has none."""
        key = _key(word)
        if listed := self._listed.get(key) or self._listed.get(key.strip("'")):
            return _distinct(listed)
        if key not in self.missing:
            is_word = len(key) <= _LONGEST and key[:1] not in "[<{"
            guesses = self._g2p.guess(key, _GUESSES) if is_word else []
            self.missing[key] = _distinct([Variant(*each) for each in guesses])
        return self.missing[key]

    @cached_property
    def _g2p(self) -> G2P:
        spoken = ((word, each.phones) for word, each in self if word[0] not in "[<{!")
        return G2P((word, phones) for word, phones in spoken if not any(map(str.isdigit, word)))


def as_lines(entries: Iterable[tuple[str, Variant]]) -> str:
    """In MFA's format."""
    return "".join(f"{word}\t{x.probability:.3f}\t{' '.join(x.phones)}\n" for word, x in entries)


def _key(word: str) -> str:
    return word.lower() if word.isascii() else _folded(word)


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", word.casefold().replace("’", "'"))


def _distinct(variants: list[Variant]) -> list[Variant]:
    """Of those that differ only in stress, and so sound the same to a model, the likeliest."""
    found: dict[tuple[str, ...], Variant] = {}
    for each in sorted(variants, key=lambda each: -each.probability):
        likely = each._replace(probability=max(each.probability, _LEAST_PROBABILITY))
        found.setdefault(tuple(map(without_stress, each.phones)), likely)
    return [*found.values()][:_MOST_VARIANTS]


def _checked(lines: Iterable[str], name: str) -> Iterator[tuple[str, Variant]]:
    seen: set[str] = set()
    for line, word, phones, probability in read_entries(lines):
        fault = None
        if _JOINED.fullmatch(word) and not seen:
            fault = f"{word[:40]!r} looks like CSV. Save the columns with tabs and no quotes"
        elif not 0 < len(phones) <= _LONGEST:
            fault = f"{word[:40]!r} must be followed by 1 to {_LONGEST} phones, between spaces"
        elif not probability <= 1:
            fault = f"the probability of {word[:40]!r} must be a number from 0 to 1"
        elif len(seen) > _MOST_PHONES:
            fault = f"there are over {_MOST_PHONES} different phones. Put spaces between phones"
        if fault:
            raise InputError(f"{name}, line {line}: {fault}.")
        seen.update(phones)
        yield word, Variant(tuple(phones), probability)
    if not seen:
        raise InputError(f"{name} has no words. Give a word and its phones on each line.")
