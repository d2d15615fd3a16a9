"""Timed words and phones as a Praat TextGrid, in its long text form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ctcasr.corpora.read.annotations.trigraphs import as_literal
from ctcasr.recognition.transcript import Word
from ctcasr.recognition.writers.spacing import spaced
from ctcasr.recognition.writers.tiers import Voice


def textgrid(voices: Sequence[Voice], duration: float, tier_name: str | None) -> str:
    """A tier of words for each voice, and one of phones if the words have them.

    Where there are several speakers, the names are like MFA's: "ana - words" and "ana - phones".
    """
    speakers, channels = {x.speaker for x in voices}, {x.channel for x in voices}
    has_phones, tiers = any(word.phones for each in voices for word in each.words), []
    for voice in voices:
        prefix = f"{voice.speaker} - " if voice.speaker and len(speakers) > 1 else ""
        suffix = f" {voice.channel}" * (len(channels) > 1) + f" ({voice.lane})" * (voice.lane > 1)
        tiers.append((prefix + (tier_name or "words") + suffix, voice.words))
        if has_phones:
            phones = [
                Word(text, start, end, 1, attached=False) for start, end, text in voice.phones
            ]
            tiers.append((f"{prefix}phones{suffix}", phones))

    span = ["xmin = 0", f"xmax = {duration:.6f}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *span]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for tier, (name, words) in enumerate(tiers, 1):
        intervals = list(_intervals(words, duration))
        head = ['class = "IntervalTier"', f"name = {_praat_text(name)}", *span]
        lines += [f"    item [{tier}]:", *(" " * 8 + line for line in head)]
        lines.append(f"        intervals: size = {len(intervals)}")
        for number, (start, end, text) in enumerate(intervals, 1):
            fields = f"xmin = {start:.6f}", f"xmax = {end:.6f}", f"text = {_praat_text(text)}"
            lines += [f"        intervals [{number}]:", *(" " * 12 + line for line in fields)]
    return "\n".join(lines) + "\n"


def _praat_text(text: str) -> str:
    return '"' + as_literal(text).replace('"', '""') + '"'


def _intervals(words: Sequence[Word], duration: float) -> Iterator[tuple[float, float, str]]:
    """A tier has no holes and no empty spans, so a word that takes no time joins what follows."""
    groups: list[list[Word]] = [[]]
    for word in words:
        groups[-1].append(word)
        if word.end > word.start:
            groups.append([])
    unplaced, time = groups.pop(), 0.0
    for group in groups:
        *timeless, word = group
        if word.start > time:
            yield time, word.start, spaced(timeless)
            group = [word]
        time = word.end
        if word is groups[-1][-1] and duration - time < 1e-6:
            group = [*group, *unplaced]
        yield word.start, word.end, spaced(group)
    if duration - time >= 1e-6:
        yield time, duration, spaced(unplaced)
