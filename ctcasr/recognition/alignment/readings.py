"""The ways to say a word that has digits or signs in it, such as 1984, 21st, $5.50 and &."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

from ctcasr.text import Normalizer

_CURRENCIES = {"$": "USD", "£": "GBP", "€": "EUR", "¥": "JPY", "₹": "INR"}
_UNITS = {"%": "concentr-percent", "°": "angle-degree"}
SPOKEN_SIGNS = re.compile(r"[&%@+=§°$£€¥₹]")
UNSPOKEN = re.compile(rf"\d|{SPOKEN_SIGNS.pattern}")  # what does not show how it was said
_EDGES = re.compile(r"(?P<lead>[^\w&%°$£€¥₹]*)(?P<body>.*[\w&%°$£€¥₹])(?P<trail>.*)", re.DOTALL)
_AMOUNT = re.compile(r"(?P<first>[$£€¥₹]?)(?P<number>\d[\d.,\s]*)(?P<last>[%°$£€¥₹]?)")
_SUFFIXED = re.compile(r"(?P<number>\d+)['’-]?(?P<suffix>[^\W\d]{1,4})")
_LONGEST = 60  # characters
_MOST = 80  # readings

# What English speakers say, and CLDR's rules do not.
_LARGE = "hundred|thousand|million"
_ENGLISH = [
    (re.compile(rf"\b({_LARGE}) (?!\w+ hundred|{_LARGE}|point)"), r"\1 and "),
    (re.compile(rf"^one (?={_LARGE})"), "a "),
    (re.compile(r"\bzero\b"), "oh"),
]


def readings(word: str, normalizer: Normalizer) -> list[str]:
    """The word written out, with its punctuation. There are none unless the language is known."""
    if not (normalizer.language and len(word) <= _LONGEST and (edges := _EDGES.match(word))):
        return []
    found = dict.fromkeys(islice(_said(edges["body"], normalizer), _MOST))
    return [edges["lead"] + x + edges["trail"] for x in found if x and not UNSPOKEN.search(x)]


def _said(body: str, normalizer: Normalizer) -> Iterator[str]:
    from ctcasr.text.languages import find_language  # which needs more than transcribing does

    code = find_language(str(normalizer.language)).code
    if (amount := _AMOUNT.fullmatch(body)) and (sign := amount["first"] or amount["last"]):
        yield from _amounts(amount["number"], sign, normalizer, code)
    elif body in ("&", *_UNITS, *_CURRENCIES):
        yield from (x.format("").strip() for x in _names(body, code))
    elif suffixed := _SUFFIXED.fullmatch(body):
        ending = unicodedata.normalize("NFKC", suffixed["suffix"]).lower()
        ways = _numbers(suffixed["number"], normalizer, code)
        yield from (way for way in ways if way.endswith(ending))  # 21st, 1er and 2º
        if (code, ending) == ("en", "s"):
            yield from (re.sub("y$", "ie", way) + "s" for way in ways)
        yield from _numbers(f"{suffixed['number']} {ending}", normalizer, code)
    elif not SPOKEN_SIGNS.search(body):
        yield from (ways := _numbers(body, normalizer, code))
        if UNSPOKEN.search(ways[0]):  # The digits touch letters, as in B52.
            yield from _numbers(re.sub(r"\d+", r" \g<0> ", body), normalizer, code)
        if code == "en" and (hour := re.fullmatch(r"(\d\d?):00", body)):
            yield from (said := normalizer.folding()(hour[1]), f"{said} o'clock")


def _numbers(text: str, normalizer: Normalizer, code: str) -> list[str]:
    ways = normalizer.readings(text)
    for pattern, said in _ENGLISH if code == "en" else ():
        ways += [pattern.sub(said, way) for way in ways if pattern.search(way)]
    return ways


def _amounts(number: str, sign: str, normalizer: Normalizer, code: str) -> Iterator[str]:
    names = _names(sign, code)
    for way, name in product(_numbers(number, normalizer, code)[:6], names):
        yield name.format(way)
    if sign in _CURRENCIES and (price := re.fullmatch(r"(.+)[.,](\d\d)", number)):
        whole, cents = (normalizer.readings(x.lstrip("0") or "0")[0] for x in price.groups())
        small = " pence" if sign == "£" else " cents"
        for amount in (whole, *(name.format(whole) for name in names)):
            yield from (amount, f"{amount} {cents}")
            if code == "en":
                yield from (f"{amount} {cents}{small}", f"{amount} and {cents}{small}")


def _names(sign: str, code: str) -> list[str]:
    """Patterns with {} for the number. "US dollars" is seldom said whole, so each word is one."""
    from babel import UnknownLocaleError, lists, numbers, units

    names = []
    with suppress(UnknownLocaleError, ValueError):
        if sign == "&":
            return [lists.format_list(["", ""], locale=code).strip()]
        for count in (5, 2, 1):  # which have different plurals in some languages
            if sign in _UNITS:
                said = units.format_unit(count, _UNITS[sign], "long", locale=code)
                names.append(said.replace(str(count), "{}"))
            else:
                said = numbers.get_currency_name(_CURRENCIES[sign], count, code).lower()
                names += (f"{{}} {x}" for x in (*reversed(re.split("[ -]", said)), said))
    return list(dict.fromkeys(names))
