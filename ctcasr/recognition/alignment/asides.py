"""What a script holds besides speech: speakers' labels, asides, timestamps and line numbers.

Each may be speech after all, as "Note:" and "(in 1984)" are. So these are only candidates, and
the audio has the last word.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

_BRACKETS = zip("(（[［【〔<{", ")）]］】〕>}", strict=True)
_INSIDE = r"(?:(?!\n\s*\n)[^{}]){{1,400}}"
_ENCLOSED = "|".join(
    f"{re.escape(a)}{{1,2}}{_INSIDE.format(re.escape(a + b))}{re.escape(b)}{{1,2}}"
    for a, b in _BRACKETS
)
_TRAILING = r"[.,;:!?…。，、；：！？—–]*"
_SPACED_LETTER = r"[^\W\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff]"
# Brackets that touch a word are part of it, as in friend(s) and [T]he. A footnote's are not.
_ASIDE = re.compile(
    rf"(?:(?<!{_SPACED_LETTER})(?:{_ENCLOSED}|\*[^\W\d][^*\n]{{0,60}}\*)(?!{_SPACED_LETTER})"
    rf"|\[\d{{1,3}}\]){_TRAILING}"
)
_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?"
_TIMESTAMP = re.compile(
    rf"[\[(#]{_CLOCK}(?:-\d| ?[-–] ?{_CLOCK})?[\])#](?!:)"
    rf"|^[^\S\n]*{_CLOCK}(?: ?[-–] ?{_CLOCK})?(?=\s)",
    re.MULTILINE,
)
_LINE_NUMBER = re.compile(r"^[^\S\n]*\d{1,4}[.)]?(?=[^\S\n]+\W?([^\W\d]))", re.MULTILINE)

_NAME_WORD = r"[^\s\d:：()（）\[\]<>*\"“”«»,;!?。，—-][^\s:：()（）\[\]<>*\"“”«»,;!?。，]{0,24}"
_NAME = rf"{_NAME_WORD}(?: (?:{_NAME_WORD}|#?\d{{1,3}})){{0,3}}"
_DIRECTION = r"(?: ?[(（\[][^()（）\[\]\n]{1,60}[)）\]])?"
_COLON = r" ?(?:：|:\**(?![^\s(\[“\"])|:(?=[A-Z\u0e00-\u109f\u3000-\u9fff]))"
_LABEL = re.compile(rf"(?:>> ?)?[*\[]{{0,2}}(?P<name>{_NAME})[*\]]{{0,2}}{_DIRECTION}{_COLON}")
# Labels with no colon. Transcription services put a time or a tab after the name, and plays put
# it in capitals, above the speech or with a full stop.
_LISTED_LABEL = re.compile(
    rf"^[^\S\n]*(?P<name>{_NAME})(?:[^\S\n]+{_CLOCK}[^\S\n]*$|\t)", re.MULTILINE
)
_PLAY_LABEL = re.compile(
    rf"^[^\S\n]*(?P<name>(?:MR?S?\. |DR\. )?\w[\w'’ -]{{0,30}}[\w'’]){_DIRECTION}"
    r"(?:\.(?=\s)|[^\S\n]*$)",
    re.MULTILINE,
)
_TURN = re.compile(
    r"(?P<line>^[^\S\n]*(?:[-–—] ?)?)|(?P<sentence>[.!?…。！？\])][\"”’»]? *)| +(?=[A-Z]{2})",
    re.MULTILINE,
)
_TITLE = re.compile(r"(?:\w|mrs?|ms|dra?|prof|sra?|st|rev|sen|rep|mme|hon|gen|capt)\.", re.I)


class Aside(NamedTuple):
    start: int  # in the text
    end: int
    kind: str  # "label", "brackets", or "reference" for a timestamp or a line's number
    is_plain: bool  # few texts have such a thing and mean it to be spoken
    speaker: str | None = None  # whom a label names


def find_asides(text: str, *, is_ipa: bool) -> list[Aside]:
    """In order, and apart from one another. IPA puts speech itself in square brackets."""
    references = [*_references(text)]
    found = [*_labels(text, {each.end for each in references}), *references]
    for match in _ASIDE.finditer(text):
        mark = match[0][0]
        if not (is_ipa and mark == "[") and not (mark == "{" and "/" in match[0]):  # sclite's
            is_plain = mark not in "(（*" or match[0].startswith("((")
            found.append(Aside(*match.span(), "brackets", is_plain))
    apart: list[Aside] = []
    for each in sorted(found, key=lambda each: each.start):
        if not apart or each.start >= apart[-1].end:
            apart.append(each)
    return apart


def _references(text: str) -> Iterator[Aside]:
    for match in _TIMESTAMP.finditer(text):
        yield Aside(*match.span(), "reference", is_plain=match[0][0] in "[(#")
    numbers = [match for match in _LINE_NUMBER.finditer(text) if not match[1].islower()]
    if len(numbers) > 1:
        yield from (Aside(*match.span(), "reference", is_plain=False) for match in numbers)


def _labels(text: str, references: set[int]) -> Iterator[Aside]:
    """A name that is in capitals, or that recurs, is plainly a label."""
    has_lower_case = any(map(str.islower, text))
    starts = {turn.end(): turn.lastgroup for turn in _TURN.finditer(text)}
    starts |= {end + 1: "line" for end in references}
    matches = [x for at in starts if (x := _LABEL.match(text, at)) and _is_name(x["name"])]
    counts = Counter(match["name"] for match in matches)
    for match in matches:
        name, where = match["name"], starts[match.start()]
        stands_out = name.isupper() and has_lower_case
        if where is None and not (stands_out and counts[name] > 1):
            continue
        if name[0].islower() and not (where == "line" and counts[name] > 1):
            continue
        yield Aside(*match.span(), "label", stands_out or counts[name] > 1, name)

    listed = [x for x in _LISTED_LABEL.finditer(text) if _is_name(x["name"])]
    if len(listed) > 1:
        yield from (Aside(*x.span(), "label", x["name"][0].isupper(), x["name"]) for x in listed)
    parts = [x for x in _PLAY_LABEL.finditer(text) if x["name"].isupper() and has_lower_case]
    counts = Counter(match["name"] for match in parts)
    if len(counts) < len(parts):  # Otherwise they are headings.
        yield from (Aside(*x.span(), "label", counts[x["name"]] > 1, x["name"]) for x in parts)


def _is_name(name: str) -> bool:
    """Ben, Dr. de Vries and SPEAKER 2 are. "He said" and "Yes. Ben" are not."""
    first, *others = words = name.split()
    titles = [word for word in words[:-1] if word.endswith(".")]
    if not first[0].isalpha() or not all(map(_TITLE.fullmatch, titles)):
        return False
    return not others or not (first[0].islower() or others[-1][0].islower())
