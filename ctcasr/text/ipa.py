"""IPA transcripts as segments and tones, and the normalisation ``ipa-v1``.

Stored models depend on what ``normalize`` and ``split_ipa`` return. Unicode's categories say what
is a letter and what modifies one, so a letter that the IPA's chart lacks is a segment too.
"""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache

from ctcasr.text.letter_parts import ATTACHED

_ACCENTS = "\u030b\u0301\u0304\u0300\u030f\u030c\u0302\u1dc4\u1dc5\u1dc6\u1dc7\u1dc8\u1dc9"
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LEVELS = "[˥-˩\ua700-\ua716]", f"[0-9{_SUPERSCRIPTS}]"
# A contour has up to three levels, so a longer run is several tones, which are taken two levels at
# a time. A step, an arrow or a spacing accent is a tone too.
_TONE = re.compile("".join(f"{x}{x}(?={x}{x})|{x}{{1,3}}|" for x in _LEVELS) + "[ꜛꜜ↑↓↗↘ˉˊˋˆˇ]")
_TAG = re.compile(r"(<[^\W\d_][\w-]*>)")
_SIGN = re.compile(f"{_TAG.pattern}|{_TONE.pattern}|.")
_STRESS, _BREAKS, _TIES, _LENGTH = "ˈˌ", ".‿", "\u0361\u035c", "ːˑ:꞉"
_VOWELS = {*"iyɨʉɯuɪʏʊeøɘɵɤoəɛœɜɞʌɔæɐaɶɑɒɚɝᵻᵿɿʅ"}
_PRENASALS, _NASALS = "ᵐᶬⁿᶯᶮᵑᶰ", "mɱnɳɲŋɴ"
_WITH_CARON = {*"cjsz"}  # The Americanists' č, ǰ, š and ž have no tone.

_SENTENCE_MARK = re.compile("</?s>", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"\{([^{}/]*)/[^{}]*\}")
_INSIDE_WORDS = f"-‐‑=(){ATTACHED}"  # morpheme boundaries, and brackets round what is optional
_SAME_SOUND = str.maketrans(
    {"g": "ɡ", ":": "ː", "꞉": "ː", "\u035c": "\u0361", "↑": "ꜛ", "↓": "ꜜ"}
    | {"ʦ": "t͡s", "ʣ": "d͡z", "ʧ": "t͡ʃ", "ʤ": "d͡ʒ", "ʨ": "t͡ɕ", "ʥ": "d͡ʑ"}
    | {digit: str(value) for value, digit in enumerate(_SUPERSCRIPTS)}
)


@dataclass
class _Segment:
    before: str  # modifiers
    letters: list[str]  # each with its diacritics; there are several if they are tied
    after: str = ""
    accents: list[str] = field(default_factory=list)

    def awaits_letter(self) -> bool:
        if not self.letters:
            return not self.accents
        return self.letters[-1][-1] in _TIES and not self.after

    def units(self) -> list[str]:
        bare = _composed(self.before + "".join(self.letters) + self.after)
        return [*filter(None, [bare]), *(ATTACHED + accent for accent in self.accents)]

    def written(self) -> str:
        """Each letter takes an accent in turn, and the last takes all that are left."""
        letters = self.letters[:] or [ATTACHED * bool(self.accents)]
        for place, accent in enumerate(self.accents):
            letters[min(place, len(letters) - 1)] += accent
        return self.before + "".join(letters) + self.after


def normalize(text: str, letters: str = "") -> str:
    """Words and ``<tags>``, without brackets or punctuation. ``letters`` are signs to keep."""
    words: list[str] = []
    text = _ALTERNATIVES.sub(r" \1 ", _SENTENCE_MARK.sub(" ", text))
    for place, part in enumerate(_TAG.split(text)):
        if place % 2:
            words.append(part.lower())
        else:
            kept = "".join(sign if sign in letters else _kept(sign) for sign in part).split()
            words += [join_ipa(word.lstrip(f":{_BREAKS}").rstrip(_BREAKS)) for word in kept]
    return " ".join(filter(None, words))


def comparable(text: str, letters: str = "") -> str:
    """As it is scored: one spelling for a sound, and each accent a character, on any letter."""
    return unicodedata.normalize("NFD", normalize(text, letters)).translate(_SAME_SOUND)


def split_ipa(text: str) -> list[str]:
    """Segments, tones, marks of stress and syllables, tags, and " " between words.

    A tone accent follows its segment as a unit of its own, on a dotted circle.
    """
    return [unit for word in text.split() for unit in (" ", *_units(word))][1:]


def join_ipa(word: str) -> str:
    """The word that its units make when run together, with each accent back on its letter."""
    return _composed("".join(x if isinstance(x, str) else x.written() for x in _parse(word)))


def is_accent(unit: str) -> bool:
    return len(unit) == 2 and unit[0] == ATTACHED and unit[1] in _ACCENTS


def is_tone(unit: str) -> bool:
    return is_accent(unit) or _TONE.fullmatch(unit) is not None


def is_segment(unit: str) -> bool:
    return not (unit in f" {_STRESS}{_BREAKS}" or is_tone(unit) or _TAG.fullmatch(unit))


@lru_cache(maxsize=4096)
def _kept(sign: str) -> str:
    """What normalising leaves of it: itself, nothing or a space."""
    category = unicodedata.category(sign)
    if sign in _INSIDE_WORDS or (category in ("Cc", "Cf") and sign not in "\t\n\v\f\r\x85"):
        return ""
    if category[0] in "LM" or category == "Co" or sign in f"'’{_BREAKS}":
        return sign
    return sign if _is_modifier(sign) or _TONE.match(sign) else " "


@lru_cache(maxsize=65_536)
def _units(word: str) -> tuple[str, ...]:
    return tuple(y for x in _parse(word) for y in ([x] if isinstance(x, str) else x.units()))


def _parse(word: str) -> list[_Segment | str]:
    signs = [x[0] for x in _SIGN.finditer(unicodedata.normalize("NFD", word.replace(ATTACHED, "")))]
    parsed: list[_Segment | str] = []
    last: _Segment | None = None
    for sign, following in zip(signs, [*signs[1:], ""], strict=False):
        is_open = last is not None and parsed[-1] is last
        if _stands_alone(sign):
            parsed.append(sign)
        elif _is_letter(sign):
            if last and is_open and last.awaits_letter():
                last.letters.append(sign)
            else:
                parsed.append(last := _Segment("", [sign]))
        elif _is_modifier(sign) and (last is None or _begins(sign, following, last, is_open)):
            parsed.append(last := _Segment(sign, []))
        else:
            if last is None:
                parsed.append(last := _Segment("", []))
            _modify(last, sign)
    return parsed


def _modify(segment: _Segment, sign: str) -> None:
    letters = segment.letters
    if sign in _ACCENTS and not (sign == "\u030c" and letters and letters[-1] in _WITH_CARON):
        segment.accents.append(sign)
    elif not letters:
        segment.before += sign
    elif sign in _TIES:  # What stood after the letter is now inside the segment.
        letters[-1] += segment.after + sign
        segment.after = ""
    elif segment.after or _is_modifier(sign):
        segment.after += sign
    else:
        letters[-1] += sign


def _begins(modifier: str, following: str, last: _Segment, is_open: bool) -> bool:
    """Whether it belongs to the letter that follows it, and not to the last segment."""
    if modifier in _LENGTH or not _is_letter(following):
        return False
    if not is_open or following in _VOWELS:
        return not is_open
    if modifier == "ʰ":  # preaspiration
        return bool(last.letters) and last.letters[-1][0] in _VOWELS
    return modifier in _PRENASALS and following not in _NASALS


def _stands_alone(sign: str) -> bool:
    return len(sign) != 1 or sign in _STRESS + _BREAKS or _TONE.match(sign) is not None


def _is_modifier(sign: str) -> bool:
    return unicodedata.category(sign) == "Lm" or "\u02b0" <= sign <= "\u02ff" or sign in "’:꞉"


def _is_letter(sign: str) -> bool:
    return not (_stands_alone(sign) or _is_modifier(sign) or unicodedata.category(sign)[0] == "M")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
