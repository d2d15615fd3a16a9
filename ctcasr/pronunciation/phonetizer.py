"""A transcript as phones: by a dictionary or, without one, as its own letters or IPA segments."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ctcasr.pronunciation.dictionary import Dictionary, Variant, without_stress
from ctcasr.text import Normalizer, split_units
from ctcasr.text.ipa import is_segment
from ctcasr.text.normalization import AS_WRITTEN

SPOKEN_NOISE = "spn"  # Kaldi's and MFA's phone for a word that has no pronunciation
_UNCHANGED = Normalizer(AS_WRITTEN)
_NUKTA, _VIRAMA = 7, 9  # Unicode's combining classes


@dataclass(frozen=True)
class Phonetizer:
    kind: str  # as ``split_units`` takes it
    normalizer: Normalizer
    dictionary: Dictionary | None = None

    def words(self, text: str, listed: Sequence[str] | None = None) -> list[list[Variant]]:
        """The ways to say each word, in the phones that a model learns.

        A transcript of phones, which a corpus may have ``listed`` apart, has a word for each.
        """
        if not self.dictionary and self.kind == "phones":
            return [[Variant((phone,))] for phone in (text.split() if listed is None else listed)]
        if not self.dictionary:
            words = self.normalizer(text).split()
            return [ways for word in words if (ways := self.variants(word))[0].phones]
        return [
            [Variant(tuple(map(without_stress, phones)), odds) for phones, odds in ways]
            or [Variant((SPOKEN_NOISE,))]
            for ways in map(self.variants, self.normalizer(text).split())
        ]

    def phones(self, text: str, listed: Sequence[str] | None = None) -> list[str]:
        """With each word said in its likeliest way."""
        return [phone for ways in self.words(text, listed) for phone in ways[0].phones]

    def variants(self, word: str) -> list[Variant]:
        """Of a word that has been normalised."""
        if self.dictionary:
            return self.dictionary.pronounce(word)
        return [Variant(tuple(filter(self._sounds, split_units(word, self.kind, _UNCHANGED))))]

    def _sounds(self, unit: str) -> bool:
        """Tones, stress marks and apostrophes take no time of their own."""
        if unit in self.normalizer.letters:
            return True
        if self.kind == "ipa":
            return is_segment(unit) or unit[0] == "<"
        return unit != "'" and unicodedata.combining(unit[0]) not in (_NUKTA, _VIRAMA)
