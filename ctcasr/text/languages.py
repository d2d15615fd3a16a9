"""What Unicode's CLDR knows of a language: its letters, and how it writes and says numbers."""

from __future__ import annotations

import logging
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import cache, cached_property, lru_cache
from typing import Any

import regex

from ctcasr.errors import needs_extra
from ctcasr.text.confusables import skeleton

LONGEST_NUMBER = 15  # digits; a longer one is read out digit by digit
_ARABIC = regex.compile(r"\p{Arabic}")
# The Arabic letters of which each language's keyboard has its own form.
_FAMILIES = [
    regex.compile(rf"[\p{{JG={a}}}\p{{JG={b}}}]") for a, b in [("Yeh", "Farsi_Yeh"), ("Kaf", "Gaf")]
]
_WRONG_RULES = {"am"}  # They say 25 as "two ten five", and Amharic has words for the tens.
_log = logging.getLogger(__name__)


@cache
def find_language(code: str) -> Language:
    with needs_extra(f"The language {code}", "babel gflanguages unicode-rbnf"):
        return Language(code)


class Language:
    def __init__(self, code: str) -> None:
        import gflanguages
        from babel.core import get_global
        from unicode_rbnf import RbnfEngine

        name, *more = re.split("[-_]", self._canonical(code))
        name = get_global("language_aliases").get(name, name).partition("_")[0]  # tur is tr
        self.code: str = name  # without its script or region
        # From the most particular locale to the language alone, as pt_PT and then pt.
        self._locales = ["_".join([name, *more[:count]]) for count in range(len(more), -1, -1)]
        self._code, supported = code, {*RbnfEngine.get_supported_languages()} - _WRONG_RULES
        rules = next(
            (x for x in [*self._locales, *["no"] * (name == "nb")] if x in supported), None
        )
        self._engine = rules and RbnfEngine.for_language(rules)

        known = _cldr(gflanguages)
        entries = [known[x] for x in self._locales if x in known]  # if its script was named
        entries = entries or [each for each in known.values() if each.language == name]
        if not entries:
            _log.warning("Nothing is known of the language %s, so the general rules hold.", code)
        self.letters = {
            x for e in entries for x in gflanguages.parse(e.exemplar_chars.base.lower())
        }
        self.alphabet = {  # the same, but with letters such as ch whole
            x.strip("{}") for e in entries for x in e.exemplar_chars.base.lower().split()
        }
        self._foreign = {x for e in entries for x in gflanguages.parse(e.exemplar_chars.auxiliary)}
        self.samples = " ".join(str(x) for e in entries for _, x in e.sample_text.ListFields())
        self.edge_apostrophes = bool(re.search(r"\w['’] ", self.samples))  # as in Maltese ta'

    @staticmethod
    def _canonical(code: str) -> str:
        name, *more = re.split("[-_]", code)
        return "_".join([name.lower(), *(x.title() if len(x) == 4 else x.upper() for x in more)])

    @cached_property
    def folds(self) -> dict[int, str]:
        """Each foreign letter that turns up in its texts, for the one of its own that looks so."""
        # Arabic keyboards serve many languages, so any of their letters may turn up.
        arabic = map(chr, range(0x621, 0x64B)) if any(map(_ARABIC.match, self.letters)) else ()
        folds = {}
        for letter in filter(str.isalpha, {*self._foreign, *arabic} - self.letters):
            alike = [own for own in self.letters if _interchangeable(own, letter)]
            if len(alike) == 1:
                folds[ord(letter)] = alike[0]
        return folds

    @cached_property
    def groups_with_spaces(self) -> bool:
        """Whether a thousand is written 1 000."""
        return self._parsed("1\xa0000") == 1000 or self._parsed("1\u202f000") == 1000

    def number_marks(self) -> tuple[str, str]:
        """Its decimal mark with the digits 0 to 9, and the mark between their thousands."""
        from babel import UnknownLocaleError, numbers

        for locale in self._locales:
            with suppress(UnknownLocaleError, ValueError):
                return numbers.get_decimal_symbol(locale), numbers.get_group_symbol(locale)
        return ".", ","

    @property
    def says_numbers(self) -> bool:
        """If not, a warning says so once."""
        if not self._engine:
            self._warn_of_numbers  # noqa: B018
        return bool(self._engine)

    @lru_cache(maxsize=10_000)  # noqa: B019 (a Language is kept for good anyway)
    def say(self, written: str) -> list[str]:
        """The ways to say digits and their separators, the cardinal first."""
        if not self.says_numbers:
            return [written]
        digits = "".join(str(unicodedata.digit(x, x)) for x in written)
        if not digits.isdecimal():
            if (number := self._parsed(digits)) is not None:
                # In some languages, the rules say every fraction alike.
                tenths = [self.spell(Decimal(x), "CARDINAL")[:1] for x in ("3.5", "3.7")]
                trusted = number == int(number) or tenths[0] != tenths[1]
                return self.spell(number, "CARDINAL") * trusted or [written]
            return [" ".join(self.say(group)[0] for group in re.findall(r"\d+", digits))]  # a date
        one_by_one = " ".join(self.spell(int(digit), "CARDINAL")[0] for digit in digits)
        if len(digits) > LONGEST_NUMBER or digits[0] == "0":
            return [one_by_one]
        cardinal, year, ordinal = (
            self.spell(int(digits), x) for x in ("CARDINAL", "YEAR", "ORDINAL")
        )
        return list(dict.fromkeys([*cardinal[:1], *year[:1], one_by_one, *cardinal, *ordinal]))

    @cached_property
    def _warn_of_numbers(self) -> None:
        _log.warning(
            "There are no rules for saying numbers in %s. Write them in words.", self._code
        )

    def _parsed(self, digits: str) -> Any:
        from babel import UnknownLocaleError, numbers

        plain = digits.replace("٫", ".").replace("٬", ",")
        for locale in self._locales:
            with suppress(UnknownLocaleError, ValueError):
                number = numbers.parse_decimal(plain, locale, strict=True)
                return number if len(plain) <= 2 * LONGEST_NUMBER else None
        return None

    def spell(self, number: Any, purpose: str) -> list[str]:
        from unicode_rbnf import FormatPurpose
        from unicode_rbnf.engine import RbnfError

        try:
            found = self._engine.format_number(number, FormatPurpose[purpose])  # type: ignore[union-attr]
        except (RbnfError, ValueError):  # the language has no rule for it
            return []
        ways = (x.replace("\u200b", "") for x in (found.text, *found.text_by_ruleset.values()))
        return [way for way in ways if way and not re.search(r"\d", way)]


def _interchangeable(one: str, other: str) -> bool:
    """Unicode also calls letters confusable that differ in their dots, or only join alike."""
    bases = {unicodedata.normalize("NFD", each)[0] for each in (one, other)}
    related = len(bases) == 1 or any(each.match(one) and each.match(other) for each in _FAMILIES)
    return related and skeleton(one) == skeleton(other)


@cache
def _cldr(gflanguages: Any) -> dict[str, Any]:
    return gflanguages.LoadLanguages()
