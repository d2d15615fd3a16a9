"""The letters of syllabaries and of Hangul, taken apart and put together again.

A Hangul block is its jamo, by Unicode's decomposition. A syllabary's letters are named for their
sounds, as in ETHIOPIC SYLLABLE LU, which gives a chart with a row for each consonant and a column
for each vowel. A letter of the row stands for the consonant, and one of the column, after a dotted
circle, for the vowel: ሉ is ል and ◌ኡ. So the parts say what they are, and a model needs no table.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

ATTACHED = "\u25cc"  # the dotted circle, which begins a unit that changes the one before it

# How the names of each script's letters begin, and the letters that begin a vowel in the rest.
_SCRIPTS = {
    "ETHIOPIC SYLLABLE": "AEIOU",
    "CANADIAN SYLLABICS": "AEIOU",
    "VAI SYLLABLE": "AEIOU",
    "YI SYLLABLE": "AEIOUY",
    "CHEROKEE LETTER": "AEIOUV",
    "CHEROKEE SMALL LETTER": "AEIOUV",
}
_BLOCKS = (0x1200, 0x1680), (0x18B0, 0x1900), (0x2D80, 0x2DE0), (0xA000, 0xA640), (0xAB00, 0xABC0)
_VOWELLESS = {"ETHIOPIC SYLLABLE": "E"}  # Ge'ez writes a lone consonant in its sixth order
_WITH_VOWEL = re.compile(f"([^{ATTACHED}]?)({ATTACHED}\\w)")

_INITIAL, _MEDIAL, _SILENT_INITIAL = "\u1100-\u115f", "\u1160-\u11a7", "\u110b"
_VOWEL_PART = re.compile(f"{ATTACHED}\\w|[\u1161-\u1175]")
_LONE_MEDIAL = re.compile(f"(?<![{_INITIAL}])[\u1161-\u1175]")
_LONE_CONSONANT = re.compile(f"[\u1100-\u1112](?![{_MEDIAL}])|(?<![{_MEDIAL}])[\u11a8-\u11c2]")


class _Place(NamedTuple):
    script: str
    consonant: str
    vowel: str


def split_letters(letters: Iterable[str]) -> list[str]:
    """Each letter's parts. Any other letter or unit stays whole."""
    parts = _chart()
    return [
        part
        for letter in letters
        for part in parts.get(letter)
        or (unicodedata.normalize("NFD", letter) if _is_block(letter) else [letter])
    ]


def join_letters(word: str) -> str:
    """The letters that a word's parts make. A part that makes none is written as a letter alone."""
    word = _WITH_VOWEL.sub(lambda x: _syllables().get(x.groups(), x[1] + x[2][1:]), word)
    word = _LONE_MEDIAL.sub(lambda vowel: _SILENT_INITIAL + vowel[0], word)
    return unicodedata.normalize("NFC", _LONE_CONSONANT.sub(_hangul_letter, word))


def are_parts(units: Collection[str]) -> bool:
    """Whether these are the units of a model that spells in parts."""
    if not any(map(_VOWEL_PART.fullmatch, units)):
        return False
    return all(split_letters([unit])[0] == unit for unit in units)


def _is_block(letter: str) -> bool:
    return len(letter) == 1 and "가" <= letter <= "힣"


def _hangul_letter(jamo: re.Match[str]) -> str:
    return unicodedata.lookup(f"HANGUL LETTER {unicodedata.name(jamo[0]).split()[-1]}")


@cache
def _syllables() -> dict[tuple[str, ...], str]:
    return {tuple(parts): letter for letter, parts in _chart().items()}


@cache
def _chart() -> dict[str, list[str]]:
    """The consonant and the vowel of each letter that has both, and others in its row."""
    letters = (chr(code) for block in _BLOCKS for code in range(*block))
    named = {unicodedata.name(letter, ""): letter for letter in letters}
    places = {letter: place for name, letter in named.items() if (place := _place(name))}
    row_sizes = Counter(place[:2] for place in places.values())
    rows = {place[:2]: letter for letter, place in places.items() if not place.vowel}
    columns: dict[tuple[str, str], str] = {}
    chart = {}
    for letter, (script, consonant, vowel) in places.items():
        if consonant and vowel and row_sizes[script, consonant] > 1:
            alone = named.get(f"{script} {vowel}") or named.get(f"{script} GLOTTAL {vowel}")
            chart[letter] = [
                rows.setdefault((script, consonant), letter),
                ATTACHED + columns.setdefault((script, vowel), alone or letter),
            ]
    return chart


def _place(name: str) -> _Place | None:
    """A W between a consonant and a vowel rounds the vowel, and so goes with it."""
    for script in filter(name.startswith, _SCRIPTS):
        vowels = _SCRIPTS[script]
        consonant = f"(?:.* )?(?:[^AEIOU ][^{vowels} ]*?)?"
        if found := re.fullmatch(f"{script} ({consonant})((?:W?[{vowels}][A-Z]*)?)", name):
            return _Place(script, found[1], "" if found[2] == _VOWELLESS.get(script) else found[2])
    return None
