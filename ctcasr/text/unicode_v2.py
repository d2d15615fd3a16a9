"""The normalisation ``unicode-v2``, in which Unicode's word breaks say what a letter is."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from itertools import cycle, islice, product

import regex

from ctcasr.text.languages import Language, find_language

_NON_JOINER, _JOINER, _ZERO_WIDTH_SPACE = "\u200c", "\u200d", "\u200b"
_APOSTROPHES = "'’‘`´＇՚"
_MOST_READINGS = 40
_STAND_INS = 0x10FF00
# Tone letters, the length mark ꞉ and Hebrew's geresh are symbols or punctuation, but ALetter.
_LETTER = r"[\p{L}\p{N}\p{Co}[\p{WB=ALetter}--\p{So}--\p{Pd}]]"
_GOES_ON = rf"[{_LETTER}\p{{M}}{_JOINER}]"
# Armenian writes its question and emphasis marks over a word's vowel.
_UNSEEN = regex.compile(
    rf"(?V1)[\p{{Cf}}\p{{Variation_Selector}}[\p{{Armenian}}&&\p{{Po}}&&\p{{WB=ALetter}}]"
    rf"--[{_NON_JOINER}{_JOINER}{_ZERO_WIDTH_SPACE}՚]]"
)
_RUN = rf"{_LETTER}{_GOES_ON}*"
_MIDDLE = r"'|(?<![\d\p{Ethiopic}])\p{WB=MidLetter}(?!\d)"
_WORD_OR_TAG = regex.compile(
    rf"(?V1)\[{_RUN}(?:[_\-]{_RUN})*\]|'?{_RUN}(?:(?:{_MIDDLE}){_RUN}|{_NON_JOINER}{_GOES_ON}+)*'?"
)
_TAG = regex.compile(r"(\[[^\s\[\]]+\])")
_CLOCK = regex.compile(r"(?<=\d):(?=\d)")
_GROUPED = regex.compile(r"(?<![\w.,])[1-9]\d{0,2}(?:\s\d{3})+(?!\w)")
_NAME = r"\p{L}[\p{L}\p{M}\d_-]*"
_OTHER_TAG = regex.compile(rf"<({_NAME})/?>|(?<!\S)\(+({_NAME})\)+(?![\p{{L}}\p{{N}}])")
_SENTENCE_MARK = regex.compile(r"</?s>", regex.IGNORECASE)
_ALTERNATIVES = regex.compile(r"\{([^{}/]*)/[^{}]*\}")
_APOSTROPHE = regex.compile(f"[{_APOSTROPHES}]")
_AFTER_WORD = regex.compile(rf"(?V1)(?<={_LETTER}[\p{{M}}{_JOINER}{_NON_JOINER}]*)")
_WORD_START = regex.compile(f"(?V1){_LETTER}")
_GERSHAYIM = regex.compile(r'(?<=\p{Hebrew})"(?=\p{Hebrew})')
# Digits that touch a letter may be a tone or a name, unless the script runs its words together.
_ATTACHED = r"[\p{L}\p{M}\p{N}\p{Co}_--\p{LB=ID}--\p{LB=SA}--\p{LB=CJ}--\p{LB=NS}--\p{Hangul}]"
_NUMBER = regex.compile(rf"(?V1)(?<!{_ATTACHED}|\d[.,])(\d++(?:[.,٫٬]\d++)*+)(?!{_ATTACHED})")


class UnicodeV2:
    """Stored models depend on what this returns. Later versions override its steps."""

    def __init__(self, code: str | None, letters: str) -> None:
        self.language = find_language(code) if code else None
        self._edge_apostrophes = bool(self.language and self.language.edge_apostrophes)
        # The user's own letters pass through the rules as private-use characters.
        stand_ins = "".join(chr(_STAND_INS + place) for place in range(len(letters)))
        self._hidden = str.maketrans(letters, stand_ins)
        self._restored = str.maketrans(stand_ins, letters)

    def normalize(self, text: str) -> str:
        """Lower-case words and ``[tags]``, in composed form. docs/text.md has the rules."""
        return next(self.readings(text))

    def readings(self, text: str) -> Iterator[str]:
        """The normalised text for each way to say its numbers, the usual one first."""
        language = self.language
        text = text.translate(self._hidden) if self._hidden else text
        if "{" in text:  # sclite's { a / b }
            text = _ALTERNATIVES.sub(r" \1 ", text)
        text = self._cleaned(text)
        if "<" in text or "(" in text:
            text = _SENTENCE_MARK.sub(" ", text)
            text = _OTHER_TAG.sub(lambda tag: f" [{tag[1] or tag[2]}] ", text)
        ways = self._ways(text, language) if language else [[text]]
        for parts in islice(product(*ways), _MOST_READINGS):
            # Python lowers the dotted capital to an "i" with a second dot on top.
            lowered = unicodedata.normalize("NFC", "".join(parts).replace("İ", "i").lower())
            words = " ".join(
                self._words(lowered.translate(language.folds) if language else lowered)
            )
            yield words.translate(self._restored) if self._restored else words

    def _cleaned(self, text: str) -> str:
        return unicodedata.normalize("NFC", text if text.isascii() else _UNSEEN.sub("", text))

    def _words(self, text: str) -> list[str]:
        words = text.split()
        # Most transcripts are only letters, with an apostrophe inside a word here and there.
        if all(map(str.isalpha, " ".join(words).replace("'", " ").split(" "))):
            return words
        return _WORD_OR_TAG.findall(_unquoted(_GERSHAYIM.sub("״", text), self._edge_apostrophes))

    def _ways(self, text: str, language: Language) -> Iterator[list[str]]:
        """For each part of the text in turn, the ways to say it. Tags are in no language."""
        for place, part in enumerate(_TAG.split(text)):
            if place % 2:
                yield [part]
                continue
            part = _CLOCK.sub(" ", part.replace("I", "ı") if "ı" in language.letters else part)
            parts = _NUMBER.split(self._ungrouped(part, language))
            for is_number, each in zip(cycle([False, True]), parts):
                yield self._said(each, language) if is_number else [each]

    def _ungrouped(self, text: str, language: Language) -> str:
        if not language.groups_with_spaces:
            return text
        return _GROUPED.sub(lambda number: "".join(number[0].split()), text)

    def _said(self, written: str, language: Language) -> list[str]:
        return language.say(written)


def _unquoted(text: str, edge_apostrophes: bool) -> str:
    """With one kind of apostrophe, and without those that pair up as quotation marks."""
    marks = [found.start() for found in _APOSTROPHE.finditer(text)]
    if not marks:
        return text
    characters, opened = list(text), []
    for place in marks:
        characters[place] = "'"
        before, after = _AFTER_WORD.match(text, place), _WORD_START.match(text, place + 1)
        if after and not before:
            if text[place] in "‘`" or not edge_apostrophes:
                opened.append(place)
        elif not after and opened:
            characters[opened.pop()] = characters[place] = " "
    return "".join(characters)
