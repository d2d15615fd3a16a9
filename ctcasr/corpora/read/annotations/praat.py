"""Praat's TextGrids in every text layout: long, short, free and chronological.

As Praat's manual has it ("TextGrid file formats"), the data are the numbers and quoted texts that
stand free. All else is comment, as is the rest of a line after an exclamation mark.
"""

from __future__ import annotations

import math
import re
from pathlib import Path

from ctcasr.corpora.read.annotations.document import Annotation, Document, Tier
from ctcasr.corpora.read.annotations.trigraphs import from_trigraphs
from ctcasr.errors import InputError
from ctcasr.files.text_files import open_bytes, read_text

_CHRONOLOGICAL = "Praat chronological TextGrid text file"
_TOKEN = re.compile(
    r"""
      "(?P<text>[^"]*(?:""[^"]*)*)"(?!\S)
    | (?P<number>[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)s?(?!\S)
    | (?P<broken>["\d+-]\S*)
    | !.* | [^\s=]+
    """,
    re.VERBOSE,
)


class _Data:
    """A file's numbers and texts, to be taken in turn."""

    def __init__(self, path: Path) -> None:
        self._path, self._text = path, read_text(path)
        self._tokens = (each for each in _TOKEN.finditer(self._text) if each.lastgroup)
        self._next = next(self._tokens, None)

    @property
    def ahead(self) -> str | None:
        """The kind of what comes next, or None at the end."""
        return self._next.lastgroup if self._next else None

    def text(self) -> str:
        return from_trigraphs(self._take("text", "a text in quotes").replace('""', '"'))

    def number(self) -> float:
        if self._next and not math.isfinite(float(self._next["number"] or 0)):
            raise self.unexpected("a smaller number")
        return float(self._take("number", "a number such as 1.5"))

    def choice(self, *allowed: str) -> str:
        if not self._next or self._next["text"] not in allowed:
            raise self.unexpected(" or ".join(f'"{each}"' for each in allowed))
        return self.text()

    def index(self, count: int) -> int:
        """One of so many tiers, from 0."""
        if not self._next or not 1 <= float(self._next["number"] or 0) <= count:
            raise self.unexpected(f"a tier's number, from 1 to {count}")
        return int(self.number()) - 1

    def unexpected(self, wanted: str) -> InputError:
        if not self._next:
            return InputError(f"{self._path} ends before {wanted}. Copy or save it again.")
        line, found = self._text.count("\n", 0, self._next.start()) + 1, self._next[0][:30]
        remedy = "Mend that line."
        if self.ahead == "broken" and found.startswith('"'):
            remedy = "Close the text, and write each quote inside it twice."
        return InputError(f"{self._path}, line {line}: {found!r} should be {wanted}. {remedy}")

    def _take(self, kind: str, wanted: str) -> str:
        if not self._next or self.ahead != kind:
            raise self.unexpected(wanted)
        taken, self._next = self._next[kind], next(self._tokens, None)
        return taken


def read_textgrid(path: Path) -> Document:
    """Point tiers come back empty, since a point is no stretch of speech."""
    with open_bytes(path) as stream:
        is_binary = stream.read(12) == b"ooBinaryFile"
    if is_binary:
        raise InputError(f"{path} is binary. Open it in Praat, and save it again as text.")
    data = _Data(path)
    layout = data.choice("ooTextFile", "ooTextFile short", _CHRONOLOGICAL)
    if layout != _CHRONOLOGICAL:
        data.choice("TextGrid")
    _time_domain(data)
    count = int(data.number())
    return Document((_in_time_order if layout == _CHRONOLOGICAL else _tier_by_tier)(data, count))


def _tier_by_tier(data: _Data, count: int) -> list[Tier]:
    """What lies beyond a stated count is read too, for scripts and hands often leave it stale."""
    tiers: list[Tier] = []
    while data.ahead or len(tiers) < count:
        tier, has_intervals = _heading(data)
        stated = int(data.number())
        while data.ahead not in ("text", None):
            _entry(data, tier, has_intervals)
        if has_intervals and len(tier.annotations) < stated:
            tier.fault = (
                f"it has only {len(tier.annotations)} of its {stated} intervals. Copy the file "
                "again or, if none is missing, mend that number."
            )
        tiers.append(tier)
    return tiers


def _in_time_order(data: _Data, count: int) -> list[Tier]:
    headings = [_heading(data) for _ in range(count)]
    while data.ahead:
        _entry(data, *headings[data.index(count)])
    return [tier for tier, _ in headings]


def _heading(data: _Data) -> tuple[Tier, bool]:
    has_intervals = data.choice("IntervalTier", "TextTier") == "IntervalTier"
    tier = Tier(data.text(), [])
    _time_domain(data)
    return tier, has_intervals


def _entry(data: _Data, tier: Tier, has_intervals: bool) -> None:
    if has_intervals:
        tier.annotations.append(Annotation(*_time_domain(data), data.text()))
    else:
        data.number()
        data.text()


def _time_domain(data: _Data) -> tuple[float, float]:
    """Praat's times may be negative, but a recording's are not."""
    return max(data.number(), 0), max(data.number(), 0)
