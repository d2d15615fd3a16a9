"""How units, and words in any letter case, become strings of the decoder's symbols."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ctcasr.decoding.vocabulary import SPACE, Vocabulary
from ctcasr.text.ipa import split_ipa
from ctcasr.text.letter_parts import ATTACHED, split_letters

_TAG = re.compile(r"\[.+\]|<.+>")
_LETTER = re.compile(f"{ATTACHED}?.", re.DOTALL)


def is_tag(text: str) -> bool:
    """Whether it names an event, as ``[noise]`` does, and so has no letters."""
    return text[:1] in "[<" and _TAG.fullmatch(text) is not None


def cases(texts: Iterable[str]) -> tuple[bool, bool]:
    """Whether any has an upper-case letter, and whether any has a lower-case one."""
    letters = {*"".join(text for text in texts if not is_tag(text))}
    return any(map(str.isupper, letters)), any(map(str.islower, letters))


class UnitNames:
    """Finds units by the names that files give them."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        units = [
            unit for unit, spelling in enumerate(vocabulary.spellings)
            if spelling or vocabulary.breaks[unit]
        ]  # fmt: skip
        self._exact = {vocabulary.tokens[unit]: unit for unit in reversed(units)}
        for unit in units:
            if not vocabulary.spellings[unit]:
                self._exact |= {name: self._exact.get(name, unit) for name in (SPACE, "|")}
        self._in_parts = vocabulary.in_parts
        self._folded = {name.casefold(): unit for name, unit in self._exact.items()}

    def find(self, name: str) -> int | None:
        """The unit of that name, in that letter case if there is one, and else in any."""
        return self._exact.get(name, self._folded.get(name.casefold()))

    def find_all(self, names: Iterable[str]) -> list[int] | None:
        """The unit of each name, unless one has none."""
        units = [self.find(name) for name in names]
        return None if None in units else [unit for unit in units if unit is not None]

    def spell(self, word: str) -> list[int] | None:
        """The units of a written word: itself, its letters' parts, its segments, or its letters."""
        if self._in_parts and not is_tag(word):
            return self.find_all(split_letters(word))
        return self.find_all([word]) or self.find_all(split_ipa(word)) or self.find_all(word)


class SymbolTable:
    """Spells in symbols, each a character whose code counts from 0.

    ``by_letters``, a symbol is a letter, a letter's part or a tag, so that a word has one spelling
    however it is cut into pieces. Otherwise it is a unit, as it must be for phones: "t" "h" is not
    "th".
    """

    def __init__(self, vocabulary: Vocabulary, *, by_letters: bool, fold_case: bool) -> None:
        self.by_letters, self._fold_case = by_letters, fold_case
        self.names, self._spelt = UnitNames(vocabulary), vocabulary.spelt
        self._symbols: dict[str, str] = {}
        self.units = [self._add(spelling) if spelling else "" for spelling in vocabulary.spellings]
        self._letters = {letter for letter in self._symbols if len(letter) == 1}
        self._table = {ord(letter): self._symbols[letter] for letter in self._letters}

    def _add(self, spelling: str) -> str:
        parts: Iterable[str] = [spelling]
        if self.by_letters:
            spelling = spelling.casefold() if self._fold_case else spelling
            parts = [spelling] if is_tag(spelling) else _LETTER.findall(spelling)
        return "".join(self._symbols.setdefault(part, chr(len(self._symbols))) for part in parts)

    def of_units(self, units: Sequence[int]) -> str:
        return "".join([self.units[unit] for unit in units])

    def of_word(self, word: str) -> str | None:
        """A written word's spelling, or None if the model lacks one of its letters."""
        if not self.by_letters:
            units = self.names.spell(word)
            return None if units is None else self.of_units(units) or None
        word = self._spelt(word).casefold() if self._fold_case else self._spelt(word)
        if self._letters.issuperset(word):
            return word.translate(self._table)
        symbols = [self._symbols.get(letter, "") for letter in _LETTER.findall(word)]
        return "".join(symbols) if all(symbols) else self._symbols.get(word)

    def of_typed_word(self, word: str) -> str | None:
        """The same for a word that a user typed, in whatever case the model can spell it."""
        return self.of_word(word) or self.of_word(word.lower()) or self.of_word(word.upper())
