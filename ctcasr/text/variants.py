"""Different characters that stand for one letter, and the one that is kept."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from functools import cache

import regex

from ctcasr.text.confusables import skeleton

_TYPESET = regex.compile(
    r"(?V1)[[\p{L}\p{Nd}]&&[\p{DT=Wide}\p{DT=Narrow}\p{DT=Initial}\p{DT=Medial}\p{DT=Final}"
    r"\p{DT=Isolated}[\p{DT=Compat}&&[\p{Latin}\p{Block=Alphabetic_Presentation_Forms}]]]]"
)
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
# Older keyboards type Thai and Lao's am and Malayalam's chillus in parts, which NFC leaves apart.
_IN_PARTS = {
    "\u0e4d\u0e32": "\u0e33",
    "\u0ecd\u0eb2": "\u0eb3",
    **{f"{x}\u0d4d\u200d": chillu for x, chillu in zip("ണനരലളക", "ൺൻർൽൾൿ", strict=True)},
}
_TATWEEL = "\u0640"  # which only stretches an Arabic word
_LOOSE_APOSTROPHE = regex.compile(r"(?<=\p{L}\p{M}*)[′‛\u1fbd\u1fbf]")
# Cyrillic is not IPA, so there the modifier letter is an apostrophe.
_CYRILLIC_APOSTROPHE = regex.compile(r"(?<=\p{Cyrillic}\p{M}*)ʼ")
_HEBREW_APOSTROPHE = regex.compile(r"(?<=\p{Hebrew}\p{M}*)'")
_APOSTROPHE_LETTERS = "ʼʻꞌ"
_ANY_APOSTROPHE = regex.compile(rf"(?<=(.?))['{_APOSTROPHE_LETTERS}]")
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_LATIN = regex.compile(r"\p{Latin}")
_LIKE_LATIN = regex.compile(r"[\p{Cyrillic}\p{Greek}]")


def plain_forms(text: str) -> str:
    """Without ligatures, or wide, narrow and positional forms, and with the digits 0 to 9."""
    text = _TYPESET.sub(lambda found: unicodedata.normalize("NFKC", found[0]).strip(), text)
    text = _OTHER_DIGIT.sub(lambda found: str(int(found[0])), text.replace(_TATWEEL, ""))
    for parts, letter in _IN_PARTS.items():
        text = text.replace(parts, letter)
    return _LOOSE_APOSTROPHE.sub("'", text)


def script_apostrophes(words: str) -> str:
    """With the apostrophe that each script has, in whatever language."""
    return _HEBREW_APOSTROPHE.sub("׳", _CYRILLIC_APOSTROPHE.sub("'", words))


class Alphabet:
    """A language's letters in lower case, some of which are several characters."""

    def __init__(self, letters: Collection[str]) -> None:
        characters = {*"".join(letters)}
        self._plain = {x for x in characters if x.isalpha()} - {*_APOSTROPHE_LETTERS}
        self._like_latin = frozenset(filter(_LIKE_LATIN.match, characters))
        marks = [x for x in _APOSTROPHE_LETTERS if x in characters]
        if self._like_latin and "a" not in characters:  # Cyrillic has the plain apostrophe
            marks = []
        self._apostrophe = marks[0] if marks else "'"
        # Uzbek has ʻ in oʻ and gʻ, and ʼ elsewhere.
        self._after = {x[0]: x[1] for x in letters if len(x) == 2 and x[1] in marks[1:]}
        self._distinct = marks if len(marks) > 1 else []

    def own_apostrophes(self, word: str) -> str:
        """A word in another script, such as IPA for Georgian, keeps its own."""

        def own(found: regex.Match[str]) -> str:
            usual = found[0] if found[0] in self._distinct else self._apostrophe
            return self._after.get(found[1], usual)

        return word if self._plain.isdisjoint(word) else _ANY_APOSTROPHE.sub(own, word)

    def in_one_script(self, text: str) -> str:
        """Latin letters inside a Cyrillic or Greek word become those that they look like."""

        def unmixed(found: regex.Match[str]) -> str:
            word = found[0].translate(_look_alikes(self._like_latin))
            return word if _LIKE_LATIN.search(found[0]) and not _LATIN.search(word) else found[0]

        return _WORD.sub(unmixed, text) if self._like_latin and _LATIN.search(text) else text


@cache
def _look_alikes(letters: frozenset[str]) -> dict[int, str]:
    """For each Latin letter, the first of these, in either case, that it looks like."""
    cased = {*letters, *(x.upper() for x in letters if len(x.upper()) == 1)}
    by_look = {skeleton(x): x for x in sorted(cased, reverse=True)}
    latin = filter(_LATIN.match, map(chr, range(0x2B0)))
    return {ord(x): by_look[skeleton(x)] for x in latin if skeleton(x) in by_look}
