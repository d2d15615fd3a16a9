"""WebVTT and SubRip files. Each voice is a tier."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ctcasr.corpora.read.annotations.cues import Cue, parse_cue
from ctcasr.corpora.read.annotations.document import SUBTITLES, Annotation, Document, Tier
from ctcasr.corpora.read.annotations.rolling import said_once
from ctcasr.errors import InputError, some
from ctcasr.files.text_files import lines_of

_TIME = r"(?:\d{1,6}:)?[0-5]?\d:[0-5]?\d[.,]\d{1,3}|\d{1,6}:[0-5]\d:[0-5]\d"
_TIMINGS = re.compile(rf"\s*({_TIME})\s*[-–—]+ ?>\s*({_TIME})(?:\s.*)?")
_MEANT_AS_TIMINGS = re.compile(r"\s*-?\d[\d:.,; ]*-->|\s*\d+:\d+:\d+[.,]\d+\W+\d+:\d+:\d")
_NO_CUE = re.compile(r"\ufeff?(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
_NUMBER = re.compile(r"\ufeff?\s*\d+\s*")


class _Section(NamedTuple):
    """A line of timings, and all lines up to the next."""

    line: int  # its number
    start: float
    end: float
    lines: list[str]


def read_srt(path: Path) -> Document:
    head, sections = _sections(path)
    filled = [line for line in head if line.strip()]
    if filled and not sections:
        raise InputError(f"{path} has no line of times, such as 00:01:02,500 --> 00:01:04,000.")
    is_numbered, cues = bool(filled and _NUMBER.fullmatch(filled[-1])), []
    for section in sections:
        lines = section.lines
        if is_numbered and section is not sections[-1]:
            lines = _without_next_number(lines)
        payload = "\n".join(lines).strip()
        cues.append(parse_cue(section.start, section.end, payload, is_webvtt=False))
    return _document(cues, None)


def read_vtt(path: Path) -> Document:
    head, sections = _sections(path)
    if not sections and not _NO_CUE.match("\n".join(head).strip() or "WEBVTT"):
        raise InputError(f"{path} has no line of times, such as 00:01:02.500 --> 00:01:04.000.")
    cues, strays = [], []
    for section in sections:
        lines = section.lines
        if section is not sections[-1] and len(lines) > 1 and lines[-1] and not lines[-2].strip():
            lines = lines[:-2]  # the next cue's identifier
        blocks = [
            (offset, block)
            for offset, block in _blocks(lines)
            if offset == 0 or (block.strip() and not _NO_CUE.match(block))
        ]
        payload = blocks[0][1] if blocks else ""
        cues.append(parse_cue(section.start, section.end, payload, is_webvtt=True))
        strays += [f"line {section.line + 1 + offset}" for offset, _ in blocks[1:]]
    fault = f"some text belongs to no cue ({some(strays)}). Remove the empty line above it, or "
    return _document(cues, f"{fault}give it times." if strays else None)


def _sections(path: Path) -> tuple[list[str], list[_Section]]:
    """The lines before the first timings, and the rest."""
    head: list[str] = []
    sections: list[_Section] = []
    for number, line in enumerate(lines_of(path), 1):
        if timings := _TIMINGS.fullmatch(line):
            sections.append(_Section(number, _seconds(timings[1]), _seconds(timings[2]), []))
        elif _MEANT_AS_TIMINGS.match(line):
            raise InputError(
                f"{path}, line {number}: the times of a cue must be in the form "
                f"00:01:02.500 --> 00:01:04.000, not {line.strip()[:40]!r}."
            )
        else:
            (sections[-1].lines if sections else head).append(line)
    return head, sections


def _seconds(time: str) -> float:
    clock, _, fraction = time.replace(",", ".").partition(".")
    whole = sum(int(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))
    return (1000 * whole + int(fraction.ljust(3, "0"))) / 1000


def _without_next_number(lines: list[str]) -> list[str]:
    """A cue's number touches its timings or stands alone. Other numbers are text."""
    last = max((place for place, line in enumerate(lines) if line.strip()), default=None)
    if last is None or not _NUMBER.fullmatch(lines[last]):
        return lines
    stands_alone = last > 0 and not lines[last - 1].strip()
    return lines[:last] if last == len(lines) - 1 or stands_alone else lines


def _blocks(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """What lies between empty lines, with its offset. A line of spaces is not empty."""
    for is_filled, group in groupby(enumerate(lines), key=lambda each: bool(each[1])):
        if is_filled:
            offsets, block = zip(*group, strict=True)
            yield offsets[0], "\n".join(block)


def _document(cues: Sequence[Cue], fault: str | None) -> Document:
    by_voice = defaultdict(list)
    for cue in said_once(cues):
        by_voice[cue.voice].append(Annotation(cue.start, cue.end, cue.text))
    tiers = [Tier(SUBTITLES, found, voice) for voice, found in by_voice.items()]
    tiers = tiers or [Tier(SUBTITLES, [])]
    tiers[0].fault = fault
    return Document(tiers)
