"""Where a text's words begin and end, each with the punctuation that belongs to it."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ctcasr.recognition.word_breaks import word_breaks

# Chinese and Japanese put no spaces between words, so each of their characters is timed alone.
_UNSPACED = "\u3005-\u3007\u303b\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u3105-\u312f"
_UNSPACED += "\u31f0-\u31ff\uff66-\uff9d\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# These part two words even with no space. A hyphen, an apostrophe or a full stop does not.
_PARTING = re.compile(r"[—–―⸺…/|\u200b፡።፣፤।॥།។៕၊။،؛؟，。、；！？「」『』《》“”„«»]|--|\.\.")
_PARTING_LETTERS = re.compile("[,;]")  # between digits, they are part of a number
_DASHES = "-‐‑—–―"
_QUOTES = {mark: kind for kind in ('"“”„', "'‘’‚", "«»", "‹›") for mark in kind}
_QUOTE_OR_PARAGRAPH = re.compile(f"[{''.join(_QUOTES)}]|\n[^\\S\n]*\n")
_STOPS = ".,;:!?。，、；：！？"
_SENTENCE_END = re.compile(r"[.!?…。！？।؟።។။]\W*$")
_TOKEN = re.compile(r"\S+")
_GROUPED = r"[^\w\s]{0,3}[1-9]\d{0,2}(?:[ \xa0\u202f\u2009]\d{3}){1,5}(?!\d)"
_GROUPED_OR_TOKEN = re.compile(rf"(?P<number>{_GROUPED}\S*)|\S+")


class Place(NamedTuple):
    """Of a word in the text."""

    start: int  # with the punctuation that stands apart from it
    end: int
    core: tuple[int, int]  # without that


def ends_sentence(word: str) -> bool:
    return bool(_SENTENCE_END.search(word[-8:]))


def find_words(
    text: str,
    cuts: Iterable[int],
    is_silent: Callable[[str], bool],
    is_one_number: Callable[[str], bool],
) -> list[Place]:
    """No word's core runs over any of the ``cuts``.

    ``is_silent`` tells punctuation from signs that are spoken, or are letters in this spelling.
    ``is_one_number`` is asked about digits with spaces between them, such as 12 500.
    """
    opening = _opening_quotes(text)

    def opens(place: int) -> bool:
        mark = text[place]
        if mark in _QUOTES:
            return place in opening
        return mark in "¿¡" or unicodedata.category(mark) == "Ps"

    given = sorted({*cuts, *word_breaks(text)})
    words: list[Place] = []
    waiting, last = None, 0  # the start of what opens the next word, and the last piece's end
    for first, end in _tokens(text, is_one_number):
        inner = {*given[bisect_right(given, first) : bisect_left(given, end)]}
        inner.update(_cuts_in(text, first, end, opens, is_silent))
        for a, b in pairwise([first, *sorted(inner), end]):
            if not is_silent(text[a:b]):
                words.append(Place(a if waiting is None else waiting, b, (a, b)))
                waiting = None
            elif waiting is None and (not words or _leads(text, last, a, b, opens)):
                waiting = a
            elif waiting is None:
                words[-1] = words[-1]._replace(end=b)
            last = b
    if words:
        words[-1] = words[-1]._replace(end=last)
    return words


def _tokens(text: str, is_one_number: Callable[[str], bool]) -> Iterator[tuple[int, int]]:
    for token in _GROUPED_OR_TOKEN.finditer(text):
        if token["number"] and not is_one_number(token[0]):
            yield from (each.span() for each in _TOKEN.finditer(text, *token.span()))
        else:
            yield token.span()


def _cuts_in(
    text: str, first: int, end: int, opens: Callable[[int], bool], is_silent: Callable[[str], bool]
) -> Iterator[int]:
    """In a stretch without spaces. Of the signs between two words, the second gets what opens."""
    if (token := text[first:end]).isascii() and token[1:-1].isalnum():
        return
    letters = [at for at in range(first, end) if _is_letter(text[at])]
    for before, after in pairwise(letters):
        one, signs, other = text[before], text[before + 1 : after], text[after]
        if _IS_UNSPACED.search(one + other):
            parts = not unicodedata.category(other).startswith("M")
        else:
            parts = bool(signs) and _parts(one, signs, other) and is_silent(signs)
        if parts:
            yield next(filter(opens, range(before + 1, after)), after)


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


def _parts(one: str, signs: str, other: str) -> bool:
    if one.isdigit() and other.isdigit():
        return signs != "/" and bool(_PARTING.search(signs))
    if one.islower() and other.isupper() and signs[0] in ".!?:":
        return True  # The space after a sentence is missing.
    return bool(_PARTING.search(signs) or _PARTING_LETTERS.search(signs))


def _leads(text: str, last: int, start: int, end: int, opens: Callable[[int], bool]) -> bool:
    """Whether punctuation that stands alone belongs to the next word."""
    mark = text[start]
    closes = [x for x in range(start, end) if _closes(text[x]) and not opens(x)]
    if start in closes or (mark in _STOPS and text[start:end].count(".") < 2):
        return False
    if len(text[last - 1 : start + 1].splitlines()) > 1:
        return True
    if mark in _DASHES or mark == ">":  # which begin a speaker's turn, unless they end a line
        return ends_sentence(text[max(last - 8, 0) : last]) and text[end : end + 1] == " "
    return opens(start) and not closes


def _closes(mark: str) -> bool:
    return mark in _QUOTES or unicodedata.category(mark) == "Pe"


def _opening_quotes(text: str) -> set[int]:
    """The same mark opens in one language and closes in another, so its surroundings decide."""
    opening: set[int] = set()
    unclosed: dict[str, str] = {}  # the mark that opened each kind of quotation
    for found in _QUOTE_OR_PARAGRAPH.finditer(text):
        mark, at = found[0], found.start()
        if mark not in _QUOTES:
            unclosed.clear()
            continue
        kind, sides = _QUOTES[mark], (text[at - 1 : at], text[at + 1 : at + 2])
        free_before, free_after = (not side.strip() for side in sides)
        if free_before and _is_letter(sides[1] or " "):
            is_opening = True
        elif free_after and not free_before:
            is_opening = False
        elif mark in "'’" and all(map(str.isalpha, sides)) and not _IS_UNSPACED.match(sides[0]):
            continue  # an apostrophe
        elif kind in unclosed:
            is_opening = mark == unclosed[kind] and not mark.isascii()
        else:
            is_opening = unicodedata.category(mark) != "Pf"
        if is_opening:
            opening.add(at)
            unclosed[kind] = mark
        else:
            unclosed.pop(kind, None)
    return opening
