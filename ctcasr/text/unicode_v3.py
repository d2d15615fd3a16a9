"""The normalisation ``unicode-v3``: ``unicode-v2``, and one spelling for a number or a letter."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import cached_property, lru_cache

from ctcasr.text.languages import LONGEST_NUMBER, Language
from ctcasr.text.unicode_v2 import UnicodeV2
from ctcasr.text.variants import Alphabet, plain_forms, script_apostrophes

# Between ordinary digits, these are the commas and stops of a Chinese sentence.
_WIDE_MARK = re.compile("(?<=[０-９])[，．](?=[０-９])")
_SPACED_GROUPS = re.compile(r"(?<![\w.,'’])[1-9]\d{0,2}(?:[\s'’ʼ]\d{3})+(?!\w)")
_GROUPED = r"[1-9]\d{0,2}(?P<group>[.,٬])(?:\d{3}(?P=group))*\d{3}|[1-9]\d?(?:,\d\d)+,\d{3}"
_NUMERAL = re.compile(rf"(?P<whole>{_GROUPED}|\d+)(?:(?P<point>[.,٫])(?P<fraction>\d+))?")


class UnicodeV3(UnicodeV2):
    def __init__(self, code: str | None, letters: str) -> None:
        super().__init__(code, letters)
        phonetic = "fonipa" in (code or "").lower()
        self._alphabet = Alphabet(self.language.alphabet if self.language and not phonetic else ())
        if self.language and re.search(r"\w[ʼꞌ] ", self.language.samples):  # as in Navajo łaʼ
            self._edge_apostrophes = True

    def _cleaned(self, text: str) -> str:
        if text.isascii():
            return text
        text = _WIDE_MARK.sub(lambda mark: "," if mark[0] == "，" else ".", text)
        return self._alphabet.in_one_script(super()._cleaned(plain_forms(text)))

    def _words(self, text: str) -> list[str]:
        words = super()._words(text)
        if text.isascii() and "'" not in text and "`" not in text:
            return words
        respelt = (x if x[0] == "[" else self._alphabet.own_apostrophes(x) for x in words)
        return script_apostrophes(" ".join(respelt)).split()

    def _ungrouped(self, text: str, language: Language) -> str:
        def joined(number: re.Match[str]) -> str:
            # In English, 5 100 is two numbers, but 000 is never one.
            apart = " " in number[0] and " 000" not in number[0] and self._marks[0] == "."
            if apart and not language.groups_with_spaces:
                return number[0]
            return "".join(filter(str.isdecimal, number[0]))

        return _SPACED_GROUPS.sub(joined, text)

    def _said(self, written: str, language: Language) -> list[str]:
        if not (numeral := _NUMERAL.fullmatch(written)):
            return language.say(written)  # a date, say
        whole, point, fraction = numeral.group("whole", "point", "fraction")
        decimal_mark, group_mark = self._marks
        if not point and whole.count(decimal_mark) == 1:
            whole, point, fraction = whole.partition(decimal_mark)
        digits = "".join(filter(str.isdecimal, whole))
        if not point:
            return language.say(digits)
        # Another language's decimal mark is one here too, unless it parts this one's thousands.
        if point in whole or (point == group_mark and whole == digits):
            return language.say(written)
        if len(digits) > LONGEST_NUMBER:
            return language.say(written)
        return [_decimal(int(digits), fraction, language) or f"{digits} {fraction}"]

    @cached_property
    def _marks(self) -> tuple[str, str]:
        """The language's decimal mark, and the one between its thousands."""
        return self.language.number_marks() if self.language else (".", ",")


@lru_cache(maxsize=10_000)
def _decimal(whole: int, fraction: str, language: Language) -> str | None:
    """Each digit is said alone, as the rules would round 3.0 to 3. None if they cannot say it."""

    def spelt(number: str) -> str:
        return "".join(language.spell(Decimal(number), "CARDINAL")[:1])

    def digit(one: str) -> str:
        return spelt(f"1.1{one}").removeprefix(spelt("1.1"))

    if not language.says_numbers or digit("5") == digit("7"):
        return None
    said = {one: digit(one) for one in {"5", *fraction}}
    return spelt(f"{whole}.5").removesuffix(said["5"]) + "".join(map(said.__getitem__, fraction))
