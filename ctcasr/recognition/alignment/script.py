"""A transcript as people write it, as words that keep their spelling and know their units."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctcasr.errors import InputError
from ctcasr.recognition.alignment.asides import Aside, find_asides
from ctcasr.recognition.alignment.punctuation import Place, ends_sentence, find_words
from ctcasr.recognition.alignment.readings import UNSPOKEN, readings
from ctcasr.recognition.alignment.writing import Written
from ctcasr.text.normalization import IPA, Normalizer

MAX_CHARACTERS = 5_000_000
BRACKETS = str.maketrans("", "", "()（）[]［］【】〔〕<>{}")
_LINE_END = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")

Spell = Callable[[str], list[list[int]]]  # a ``WordTokenizer``


class Reading(NamedTuple):
    spoken: str | None  # the word written out, or None if it is that already
    ways: list[list[int]]  # its units, the usual ones first


class Token(NamedTuple):
    """A word of the text, which may or may not be spoken."""

    word: str
    place: Place
    line: int  # from 1
    ends: bool  # its sentence or line, or an aside follows it
    readings: Sequence[Reading]  # the usual one first; none if the model cannot spell it
    aside: Aside | None

    @property
    def units(self) -> list[int] | None:
        return self.readings[0].ways[0] if self.readings else None

    def written(self) -> Written:
        others = self.readings[0].ways[1:] if self.readings else ()
        return Written(self.word, self.units, self.line, self.ends, others)


class Script(NamedTuple):
    text: str
    tokens: list[Token]


def read_script(text: str, spell: Spell, normalizer: Normalizer) -> Script:
    if not isinstance(text, str):
        raise InputError(f"The text must be a string, not {type(text).__name__}. Read the file.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The text has over {MAX_CHARACTERS:,} characters. Align it in parts.")
    text = _LINE_END.sub("\n", text)

    def is_silent(signs: str) -> bool:
        is_word = signs.isalpha() or UNSPOKEN.search(signs)
        return not is_word and spell(signs)[:1] == [[]]

    def is_one_number(digits: str) -> bool:
        fold = normalizer.folding()
        return fold(digits) != " ".join(map(fold, digits.split()))

    def is_unit(each: Aside) -> bool:
        """A model may have learnt a tag such as [noise], and can then time it."""
        tag = text[each.start : each.end]
        return tag[0] in "[<" and tag[1:3].isalpha() and [*map(len, spell(tag)[:1])] == [1]

    asides = [x for x in find_asides(text, is_ipa=normalizer.version == IPA) if not is_unit(x)]
    cuts = [edge for each in asides for edge in (each.start, each.end)]
    places = find_words(text, cuts, is_silent, is_one_number)
    tokens, line, counted, waiting = [], 1, 0, asides[::-1]
    for number, place in enumerate(places, 1):
        start, end = place.core
        line, counted = line + text.count("\n", counted, start), start
        while waiting and waiting[-1].end <= start:
            waiting.pop()
        aside = waiting[-1] if waiting and waiting[-1].start <= start else None
        word = " ".join(text[place.start : place.end].split())
        ends = number == len(places) or ends_sentence(word)
        if not ends:
            following = places[number].core[0]
            ends = "\n" in text[end:following] or any(
                x.start <= following for x in waiting[-1:] if not aside
            )
        found = _readings(text[start:end], aside, spell, normalizer)
        tokens.append(Token(word, place, line, ends, found, aside))
    return Script(text, tokens)


def _readings(
    word: str, aside: Aside | None, spell: Spell, normalizer: Normalizer
) -> list[Reading]:
    bare = word.translate(BRACKETS)
    if UNSPOKEN.search(word):
        said = [Reading(x, ways) for x in readings(bare, normalizer) if any(ways := spell(x))]
        # A model that learnt digits, as for tones, spells them itself.
        if said and not (any(map(str.isalpha, word)) and spell(word)):
            return said
    ways = [] if aside and aside.kind == "brackets" else spell(word)
    if not any(ways):
        ways = spell(bare)
    return [Reading(None, ways)] if ways and ways[0] else []
