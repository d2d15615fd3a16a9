"""Transcripts as sequences of units."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence
from operator import eq

from ctcasr.errors import InputError
from ctcasr.text.ipa import split_ipa
from ctcasr.text.letter_parts import are_parts, split_letters
from ctcasr.text.normalization import Normalizer

_TAG_OR_CHARACTER = re.compile(r"\[[^ \[\]]+\]|.")


def split_units(text: str, units: str, normalizer: Normalizer) -> list[str]:
    """Split ``text`` into "chars", their "parts", "ipa" or "phones".

    Characters are the code points of the normalised text, with " " between words and a tag such
    as ``[noise]`` as one unit. Phones are separated by white space and keep their case, which
    tells them apart in alphabets such as X-SAMPA.
    """
    if units == "chars":
        text = normalizer(text)
        return _TAG_OR_CHARACTER.findall(text) if "[" in text else list(text)
    if units == "parts":
        return split_letters(split_units(text, "chars", normalizer))
    if units == "ipa":
        return split_ipa(normalizer(text))
    if units == "phones":
        return text.split()
    raise InputError(f"text.units must be chars, ipa or phones, not {units!r}.")


def without_accents(word: str) -> str:
    """For a model that lacks them. Ligatures and the like become plain letters too."""
    return "".join(x for x in unicodedata.normalize("NFKD", word) if not unicodedata.combining(x))


def unit_kind(units: str, tokens: Collection[str]) -> str:
    """How text is split for a model: its ``text.units``, or "parts" if it spells in those."""
    return "parts" if units == "chars" and are_parts(tokens) else units


def frames_to_spell(units: Sequence[object]) -> int:
    """The fewest frames of a CTC path: one for each unit, and a blank between repeats."""
    return len(units) + sum(map(eq, units, units[1:]))
