"""Timed words as SubRip and WebVTT cues that can be read at a glance."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ctcasr.recognition.transcript import Transcript, Word
from ctcasr.recognition.writers.spacing import break_strength, spaced, split_at_pauses, whole_words

_LINE = 42  # columns, and a cue has two lines at most
_LONGEST = 7.0  # seconds
_SHORTEST = 1.0  # seconds on the screen, unless the next cue comes sooner
_PAUSE = 0.7  # seconds between words, which always end a cue


class Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]
    channel: int


def srt(channels: Sequence[Transcript]) -> str:
    blocks = []
    for number, cue in enumerate(_all_cues(channels), 1):
        # SubRip has no escapes. A word joiner, which is invisible, stops a tag or an arrow.
        text = re.sub(r"(?<=[<{\\])(?=\S)|(?<=--)(?=>)", "\u2060", "\n".join(cue.lines))
        label = f"[{cue.channel}] " * (len(channels) > 1)
        blocks.append(f"{number}\n{_times(cue, ',')}\n{label}{text}\n\n")
    return "".join(blocks)


def vtt(channels: Sequence[Transcript]) -> str:
    blocks = ["WEBVTT\n\n"]
    for cue in _all_cues(channels):
        text = html.escape("\n".join(cue.lines), quote=False)
        label = f"<v Channel {cue.channel}>" * (len(channels) > 1)
        blocks.append(f"{_times(cue, '.')}\n{label}{text}\n\n")
    return "".join(blocks)


def phrases(words: Sequence[Word]) -> list[Sequence[Word]]:
    """The words of each cue."""
    return [part for run in split_at_pauses(whole_words(words), _PAUSE) for part in _fitted(run)]


def _all_cues(channels: Sequence[Transcript]) -> list[Cue]:
    return sorted((cue for each in channels for cue in _cues(each)), key=lambda cue: cue.start)


def _cues(transcript: Transcript) -> Iterator[Cue]:
    groups = phrases(transcript.words)
    limits = [*(group[0].start for group in groups[1:]), transcript.duration]
    free = 0.0  # Words that the audio lacks take no time, and players drop a cue that takes none.
    for group, limit in zip(groups, limits, strict=False):
        start = max(group[0].start, free)
        free = max(min(start + _SHORTEST, limit), group[-1].end, start + 0.001)
        yield Cue(start, free, _lines(group), transcript.channel)


def _fitted(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Cues that fit, each ending at its strongest break, and seldom leaving a word stranded."""
    start = 0
    while start < len(words):
        end = start + 1
        while end < len(words) and _fits(words[start : end + 1]):
            end += 1
        if end < len(words):
            size, total = end - start, min(len(words) - start, 2 * (end - start))
            scores = {
                start + count: break_strength(words[start + count - 1], words[start + count])
                - 0.4 * abs(count - total / 2) / size
                for count in range(max(size // 4, 1), size + 1)
            }
            end = max(scores, key=scores.__getitem__)
        yield words[start:end]
        start = end


def _fits(words: Sequence[Word]) -> bool:
    return words[-1].end - words[0].start <= _LONGEST and max(map(_width, _lines(words))) <= _LINE


def _lines(words: Sequence[Word]) -> list[str]:
    """One line or, if that is too long, the two that are most alike in length."""
    texts = list(map(_shown, words))
    if _width(whole := spaced(words, texts)) <= _LINE or len(words) == 1:
        return [whole]
    *ends, total = accumulate(
        _width(x) + (not y.attached) for x, y in zip(texts, words, strict=True)
    )
    cut = 1 + min(range(len(ends)), key=lambda place: abs(2 * ends[place] - total))
    return [spaced(words[:cut], texts[:cut]), spaced(words[cut:], texts[cut:])]


def _shown(word: Word) -> str:
    """With its label and asides, unless they would not fit on its line."""
    label = f"{word.speaker}: " if word.speaker and word.speaker in word.before else ""
    for before, after in [(word.before, word.after), (word.before, ""), (label, word.after)]:
        if _width(text := before + word.word + after) <= _LINE:
            return text
    return label + word.word


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in shown)


def _times(cue: Cue, mark: str) -> str:
    def clock(seconds: float) -> str:
        whole, thousandths = divmod(round(seconds * 1000), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{thousandths:03}"

    return f"{clock(cue.start)} --> {clock(cue.end)}"
