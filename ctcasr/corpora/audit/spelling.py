"""What normalising does to a corpus's transcripts, and the letters in them that may be mistakes."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ctcasr.errors import some
from ctcasr.text import Normalizer
from ctcasr.text.confusables import skeleton

_REMEDY = "write it {}, or give language=."
_RARE, _COMMON = 5, 5000  # a letter is rare if seen under so many times, and once in so many


def changes(texts: Sequence[str], normalizer: Normalizer) -> list[dict[str, Any]]:
    """Each kind of change, commonest first, with its count and its shortest example."""
    counts: Counter[str] = Counter()
    examples: dict[str, tuple[str, str]] = {}
    for text in texts:
        written, normal = unicodedata.normalize("NFC", text), normalizer(text)
        for character, count in (Counter("".join(written.split())) - Counter(normal)).items():
            if character.lower() != character and (
                character.lower() in normal or character in "Iİ"
            ):
                kind = "capitals are lowered"
            elif (
                character.isdecimal() and not character.isascii() and f"{int(character)}" in normal
            ):
                kind = "digits are written as 0 to 9"
            elif character.isdecimal():
                kind = "digits are said in words"
            else:
                kind = f"{described(character)} is removed or replaced"
            counts[kind] += count
            if kind not in examples or len(written) < len(examples[kind][0]):
                examples[kind] = written, normal
    return [
        {
            "change": kind,
            "count": count,
            "written": examples[kind][0],
            "normalized": examples[kind][1],
        }
        for kind, count in counts.most_common()
    ]


def doubts(alphabet: Mapping[str, int]) -> Iterator[str]:
    """``alphabet`` counts the units, commonest first."""
    letters, total = [each for each in alphabet if len(each) == 1], sum(alphabet.values())
    alike = defaultdict(list)
    for letter in letters:
        alike[skeleton(letter)].append(letter)
    for group in alike.values():
        if len(group) > 1 and not "".join(group).isascii():
            counted = " and ".join(f"{described(x)}, {alphabet[x]} times," for x in group)
            yield f"{counted} look alike. If they are one letter, {_REMEDY.format('one way')}"
    if rare := [described(x) for x in letters if alphabet[x] < min(_RARE, total / _COMMON)]:
        yield f"These letters are too rare to learn, and may be slips: {some(rare, 30)}."
    if digits := sum(alphabet[x] for x in letters if x.isdecimal()):
        yield f"{digits} digits would be learnt as letters. If a number, {_REMEDY.format('out')}"


def described(character: str) -> str:
    return f"{character} (U+{ord(character):04X} {unicodedata.name(character, 'unnamed').lower()})"
