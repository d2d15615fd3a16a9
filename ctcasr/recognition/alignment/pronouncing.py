"""Written words as a phone model's units, with every way to say each."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from ctcasr.decoding.lexicon import Lexicon, dictionary_of
from ctcasr.decoding.spelling import UnitNames
from ctcasr.errors import InputError, some
from ctcasr.models import AcousticModel
from ctcasr.models.folder import own_lexicon
from ctcasr.pronunciation import Phonetizer
from ctcasr.recognition.alignment.punctuation import Place
from ctcasr.recognition.alignment.readings import SPOKEN_SIGNS
from ctcasr.recognition.alignment.script import BRACKETS, MAX_CHARACTERS, Reading, Script, Token
from ctcasr.text import unit_kind, without_accents

_log = logging.getLogger(__name__)


class Way(NamedTuple):
    """To say a word."""

    phones: Sequence[str]  # as the dictionary or the text writes them
    units: Sequence[int]
    log_prob: float = 0.0


Said = list[list[Way]]  # for each spoken word of a written one, as 21 has two


class Pronouncer:
    """By ``lexicon`` or the model's own. With neither, letters or IPA segments are the phones."""

    def __init__(self, model: AcousticModel, lexicon: Lexicon | None) -> None:
        names, self._normalizer = UnitNames(model.vocabulary), model.normalizer
        self._find: Callable[[str], Any] = cache(partial(_unit_of, names))
        if not lexicon and model.units == "phones":
            lexicon = own_lexicon(model.folder)
        self._dictionary = None
        if lexicon:
            self._dictionary = dictionary_of(lexicon).only(lambda x: self._find(x) is not None)
        self._kind = unit_kind(model.units, model.vocabulary.tokens)
        self._phonetizer = Phonetizer(self._kind, model.normalizer, self._dictionary)
        self._readings = lru_cache(100_000)(self._read)

    def __call__(self, written: str) -> list[list[int]]:
        """As a ``WordTokenizer``: the units of each reading, said in its likeliest way."""
        return list(map(_likeliest, self._readings(written)))

    def said(self, text: str, token: Token) -> Said:
        """The ways to say the reading that a token of the text has come to have."""
        if not token.units:
            return []
        core = text[slice(*token.place.core)]
        if token.readings[0].spoken == core:  # one of a list of phones
            return [[Way([core], token.units)]]
        forms = token.readings[0].spoken or core, core.translate(BRACKETS)
        readings = (each for form in forms for each in self._readings(form))
        return next(each for each in readings if _likeliest(each) == token.units)

    def as_phones(self, text: str) -> Script | None:
        """If the text is a list of the model's phones, the script in which each is a word."""
        if self._kind != "phones" or not isinstance(text, str) or len(text) > MAX_CHARACTERS:
            return None
        listed, dictionary = text.split(), self._dictionary
        if unknown := next((x for x in listed if self._find(x) is None), None):
            if dictionary is None:
                raise InputError(
                    f"To align words, a phone model needs lexicon=FILE. {unknown[:30]!r} is not "
                    "one of its phones."
                )
            return None
        if dictionary and all(each in dictionary for each in listed):  # such as "b t s"
            return None
        tokens, line, end = [], 1, 0
        for found in re.finditer(r"\S+", text):
            line, (start, end) = line + text.count("\n", end, found.start()), found.span()
            reading = Reading(found[0], [[self._find(found[0])]])
            tokens.append(
                Token(found[0], Place(start, end, (start, end)), line, True, [reading], None)
            )
        return Script(text, tokens)

    @property
    def guesses(self) -> dict[str, str]:
        """Each word so far that the dictionary lacks, and the likeliest phones learnt for it."""
        missing = self._dictionary.missing if self._dictionary else {}
        return {word: " ".join(ways[0].phones) for word, ways in missing.items() if ways}

    def _read(self, written: str) -> list[Said]:
        if SPOKEN_SIGNS.search(written):
            return []
        spoken = written if self._kind == "ipa" else written.replace("(", " ").replace(")", " ")
        found = ([*map(self._ways, x.split())] for x in self._normalizer.readings(spoken))
        return [[ways for ways in said if ways[0].units] for said in found if all(said)]

    def _ways(self, word: str) -> list[Way]:
        """An accent that the model lacks is left out."""
        plain = without_accents(word.casefold())
        is_listed = self._dictionary and word not in self._dictionary and plain in self._dictionary
        for form in [plain] if is_listed else [word, plain]:
            ways = [
                Way(phones, units, math.log(probability))
                for phones, probability in self._phonetizer.variants(form)
                if None not in (units := [*map(self._find, phones)])
            ]
            if ways:
                return ways
        return []


def tell_of_guesses(guesses: Collection[tuple[str, str]]) -> None:
    if guesses:
        listed = some([f"{word} ({phones})" for word, phones in guesses], 20)
        _log.warning("Words that the dictionary lacks have guessed pronunciations: %s.", listed)


def _likeliest(said: Said) -> list[int]:
    return [unit for ways in said for unit in ways[0].units]


def _unit_of(names: UnitNames, phone: str) -> int | None:
    unit = names.find(phone)
    return names.find(phone.rstrip("012")) if unit is None else unit  # without CMUdict's stress
