"""One spelling for each transcript. A model keeps the version and language that it learnt with."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from ctcasr.errors import require
from ctcasr.text import ipa, lowercase_v1
from ctcasr.text.plain_lines import PlainLines

if TYPE_CHECKING:
    from ctcasr.text.unicode_v2 import UnicodeV2

# Model folders record these names. A change to what one returns needs a new one.
V1, V2, V3, AS_WRITTEN = "lowercase-v1", "unicode-v2", "unicode-v3", "none"
IPA = "ipa-v1"
LATEST = V3
_BCP_47 = re.compile(r"[a-z]{2,3}(-[a-z\d]{1,8})*|x(-[a-z\d]{1,8})+", re.IGNORECASE)


@dataclass(frozen=True)
class Normalizer:
    version: str = LATEST
    language: str | None = None  # a BCP 47 code
    letters: str = ""  # signs that are letters in the user's spelling, whatever Unicode says

    def __post_init__(self) -> None:
        require(
            self.version in (V1, V2, V3, IPA, AS_WRITTEN),
            "normalization",
            "one that this ctcasr knows. Upgrade it",
        )
        usable = len(self.letters) <= 100 and not re.search(r"[\s\[\]]", self.letters)
        require(usable, "letters", "at most 100 signs, with no spaces or square brackets")
        valid = self.language is None or _BCP_47.fullmatch(self.language.replace("_", "-"))
        require(
            bool(valid), "The language", f"a BCP 47 code such as tr or pt-BR, not {self.language!r}"
        )

    def __call__(self, text: str) -> str:
        """With single spaces between its words."""
        if self.version == AS_WRITTEN:
            return " ".join(text.split())
        if self.version == IPA:
            return ipa.normalize(text, self.letters)
        return _quick_rules(self.version, self.language, self.letters)(text)

    def comparable(self, text: str) -> str:
        """The text as it is scored, by the latest rules whatever a model learnt with."""
        if self.version == V1:  # Its models never learnt the signs that later versions keep.
            text = self(text)
        return _quick_rules(LATEST, self.language, self.letters)(text)

    def readings(self, word: str) -> list[str]:
        """Each way to say or spell a written word, the usual one first."""
        own = self.folding()
        if not self.language or own.version in (V1, IPA):
            return [own(word)]
        # The language may have been given to a model that learnt another spelling.
        versions = (V2, V3) if own.version == V2 else (V3, V2)
        rules = (_rules(version, self.language, self.letters) for version in versions)
        return list(dict.fromkeys(way for each in rules for way in each.readings(word)))

    def folding(self) -> Normalizer:
        """Itself or, if it keeps text as written, the one that would not."""
        return replace(self, version=LATEST) if self.version == AS_WRITTEN else self

    def for_units(self, units: str) -> Normalizer:
        """IPA has rules of its own, which suit no other units."""
        if self.version == AS_WRITTEN or (units == "ipa") == (self.version == IPA):
            return self
        return replace(self, version=IPA if units == "ipa" else LATEST)

    def in_language(self, language: str | None, letters: str | None = None) -> Normalizer:
        """The same but for what is given. The first version knows of neither."""
        if not (language or letters):
            return self
        version = LATEST if self.version == V1 else self.version
        return Normalizer(version, language or self.language, letters or self.letters)


@lru_cache(maxsize=64)
def _quick_rules(version: str, language: str | None, letters: str) -> Callable[[str], str]:
    rules = lowercase_v1 if version == V1 else _rules(version, language, letters)
    return PlainLines(rules.normalize).normalize


@lru_cache(maxsize=64)
def _rules(version: str, language: str | None, letters: str) -> UnicodeV2:
    from ctcasr.text import unicode_v2, unicode_v3  # which need more than transcribing does

    return {V2: unicode_v2.UnicodeV2, V3: unicode_v3.UnicodeV3}[version](language, letters)


def without_sentence_marks(line: str) -> str:
    """Text prepared for other tools may have ``<s>`` and ``</s>`` written out."""
    if "<" not in line:
        return line
    return " ".join(word for word in line.split() if word.lower() not in ("<s>", "</s>"))
