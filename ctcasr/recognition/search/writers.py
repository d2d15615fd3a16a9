"""Hits as lines, a sheet, or tiers for Praat and ELAN."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from ctcasr.corpora.read.annotations.document import WORD_TIMES
from ctcasr.recognition.search.searcher import Hit
from ctcasr.recognition.transcript import Word
from ctcasr.recognition.writers.elan import eaf
from ctcasr.recognition.writers.praat import textgrid
from ctcasr.recognition.writers.sheets import report_csv
from ctcasr.recognition.writers.tiers import Passage, Voice, voices_of

_TIER = "hits"
_FIELDS = [each.name for each in fields(Hit)]


class Searched(NamedTuple):
    path: str
    channel: int | None  # None for the mix
    duration: float
    hits: Sequence[Hit]


def lines(searched: Iterable[Searched]) -> str:
    return "".join(
        f"{each.path}\t"
        + (f"{each.channel}\t" if each.channel else "")
        + f"{hit.start:.2f}\t{hit.end:.2f}\t{hit.score:.2f}\t{' '.join(hit.keyword.split())}\t"
        + f"{hit.before} [{hit.text}] {hit.after}".strip()
        + "\n"
        for each in searched
        for hit in each.hits
    )


def json_lines(searched: Iterable[Searched]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in _rows(searched))


def sheet(searched: Iterable[Searched]) -> str:
    return report_csv(["path", "channel", *_FIELDS], (row.values() for row in _rows(searched)))


def for_praat(channels: Sequence[Searched], folder: Path | None) -> str:
    """One recording's."""
    return textgrid(_tiers(channels), channels[0].duration, _TIER)


def for_elan(channels: Sequence[Searched], folder: Path | None) -> str:
    """One recording's, to lie in ``folder``. Training passes over tiers of this type."""
    path, picked = channels[0].path, channels[0].channel is not None
    tiers = _tiers(channels)
    return eaf(
        path,
        tiers,
        picked=picked,
        with_words=False,
        tier_name=_TIER,
        tier_type=WORD_TIMES,
        folder=folder,
    )


def _tiers(channels: Sequence[Searched]) -> list[Voice]:
    """Hits that overlap go in further tiers."""
    passages = []
    for each in channels:
        for hit in each.hits:
            label = f"{' '.join(hit.keyword.split())} ({hit.score:.2f})"
            word = Word(label, hit.start, hit.end, hit.score)
            passages.append(Passage(hit.start, hit.end, label, [word], None, each.channel or 1))
    return voices_of(passages) or [Voice(None, channels[0].channel or 1)]


def _rows(searched: Iterable[Searched]) -> Iterator[dict[str, Any]]:
    for each in searched:
        source = {"path": each.path, "channel": each.channel or 1}
        yield from (source | {name: getattr(hit, name) for name in _FIELDS} for hit in each.hits)
