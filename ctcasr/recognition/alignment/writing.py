"""A transcript as people write it, as words that keep their spelling and have a model's units."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from ctcasr.decoding.lexicon import Lexicon, pronunciations
from ctcasr.errors import InputError
from ctcasr.models import AcousticModel
from ctcasr.models.folder import own_lexicon
from ctcasr.models.loading import load_pieces
from ctcasr.recognition.alignment.readings import SPOKEN_SIGNS
from ctcasr.text import split_units, unit_kind, without_accents
from ctcasr.text.normalization import AS_WRITTEN, Normalizer

_UNCHANGED = Normalizer(AS_WRITTEN)


class Written(NamedTuple):
    word: str  # as it is in the text, with its punctuation
    units: list[int] | None  # None if the model cannot spell it
    line: int  # from 1
    ends: bool  # its sentence or line
    others: Sequence[list[int]] = ()  # the units of other ways to say it


class WordTokenizer:
    """Words as a model's units, with no guesses. A phone model uses its own lexicon by default."""

    def __init__(self, model: AcousticModel, lexicon: Lexicon | None) -> None:
        vocabulary = model.vocabulary
        self._normalizer = model.normalizer
        self._boundary, self._cut = vocabulary.boundary_unit, vocabulary.cut
        tokens = [(token, unit) for unit, token in enumerate(vocabulary.tokens)]
        del tokens[vocabulary.blank]
        self._unit_of = {token.lower(): unit for token, unit in tokens} | dict(tokens)
        self._pieces = self._lexicon = None
        if model.units == "pieces" and model.folder:
            self._pieces = load_pieces(model.folder)
        if model.units == "phones" and not (lexicon := lexicon or own_lexicon(model.folder)):
            raise InputError("To spell words, a phone model needs lexicon=FILE.")
        if lexicon:
            self._lexicon = pronunciations(lexicon, vocabulary)
        self._kind = (
            "chars" if model.units == "pieces" else unit_kind(model.units, vocabulary.tokens)
        )

    def __call__(self, written: str) -> list[list[int]]:
        """The units of each way to say it that the model can spell, the usual one first."""
        if SPOKEN_SIGNS.search(written):
            return []
        # Outside a transcript, a word in round brackets is spoken like any other.
        spoken = written if self._kind == "ipa" else written.replace("(", " ").replace(")", " ")
        readings = self._normalizer.readings(spoken)
        if self._normalizer.version == AS_WRITTEN and any(map(str.isalpha, written)):
            readings.insert(0, written)
        return [units for units in map(self._units, readings) if units is not None]

    def _units(self, reading: str) -> list[int] | None:
        units: list[int] = []
        marks = (
            "" if "'" in self._normalizer.letters else "'"
        )  # at a word's edge, they may quote it
        for word in (each.strip(marks) for each in reading.split()):
            plain = without_accents(word.casefold().replace("'", ""))
            spelt = self._spell(word) or self._spell(plain)
            if not spelt:
                return None
            parted = units and self._boundary is not None and not self._pieces
            units += [self._boundary, *spelt] if parted else spelt  # type: ignore[list-item]
        return units

    def _spell(self, word: str) -> list[int] | None:
        if self._lexicon and word in self._lexicon:
            return self._lexicon[word]
        if self._kind == "phones":
            return None
        if not self._pieces and (units := self._cut(word)):
            return units
        tokens = (
            self._pieces.split(word) if self._pieces else split_units(word, self._kind, _UNCHANGED)
        )
        if all(token in self._unit_of for token in tokens):
            return [self._unit_of[token] for token in tokens]
        if self._pieces:  # A piece that the training text never used has no unit.
            return self._longest_first("".join(tokens))
        return None

    def _longest_first(self, text: str) -> list[int] | None:
        units = []
        while text:
            known = [start for start in accumulate(text[:16]) if start in self._unit_of]
            if not known:
                return None
            units.append(self._unit_of[known[-1]])
            text = text[len(known[-1]) :]
        return units
