"""One spelling for each transcript. A model keeps the version and language that it learnt with."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from ctcasr.errors import require
from ctcasr.text import lowercase_v1
from ctcasr.text.plain_lines import PlainLines

# Model folders record these names. A change to what one returns needs a new one.
V1, V2, AS_WRITTEN = "lowercase-v1", "unicode-v2", "none"
_BCP_47 = re.compile(r"[a-z]{2,3}(-[a-z\d]{1,8})*|x(-[a-z\d]{1,8})+", re.IGNORECASE)


@dataclass(frozen=True)
class Normalizer:
    version: str = V2
    language: str | None = None  # a BCP 47 code
    letters: str = ""  # signs that are letters in the user's spelling, whatever Unicode says

    def __post_init__(self) -> None:
        require(
            self.version in (V1, V2, AS_WRITTEN),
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
        return _quick_rules(self.version, self.language, self.letters)(text)

    def readings(self, word: str) -> list[str]:
        """Each way to say a written word, the usual one first. Only a number has several."""
        if not (self.language and any(map(str.isdecimal, word))):
            return [self.folding()(word)]
        from ctcasr.text import unicode_v2

        return list(dict.fromkeys(unicode_v2.readings(word, self.language, self.letters)))

    def folding(self) -> Normalizer:
        """Itself or, if it keeps text as written, the one that would not."""
        return replace(self, version=V2) if self.version == AS_WRITTEN else self

    def in_language(self, language: str | None, letters: str | None = None) -> Normalizer:
        """The same but for what is given. The first version knows of neither."""
        if not (language or letters):
            return self
        version = V2 if self.version == V1 else self.version
        return Normalizer(version, language or self.language, letters or self.letters)


@lru_cache(maxsize=64)
def _quick_rules(version: str, language: str | None, letters: str) -> Callable[[str], str]:
    if version == V1:
        return PlainLines(lowercase_v1.normalize).normalize
    from ctcasr.text import unicode_v2  # whose packages a model that only transcribes may lack

    return PlainLines(partial(unicode_v2.normalize, code=language, letters=letters)).normalize


def without_sentence_marks(line: str) -> str:
    """Text prepared for other tools may have ``<s>`` and ``</s>`` written out."""
    if "<" not in line:
        return line
    return " ".join(word for word in line.split() if word.lower() not in ("<s>", "</s>"))
