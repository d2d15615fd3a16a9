"""What each speaker says in a recording, for the formats that have tiers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ctcasr.corpora.read.annotations.document import Annotation
from ctcasr.recognition.transcript import Transcript, Word
from ctcasr.recognition.writers.segments import draft_segments
from ctcasr.recognition.writers.spacing import spaced


class Passage(NamedTuple):
    """An utterance, with its words."""

    start: float  # seconds
    end: float
    text: str
    words: Sequence[Word]
    speaker: str | None
    channel: int


@dataclass
class Voice:
    """Passages that follow one another, so that they fit on one tier."""

    speaker: str | None
    channel: int
    lane: int = 1  # a speaker has more than one only where their own utterances overlap
    passages: list[Passage] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)

    @property
    def phones(self) -> list[Annotation]:
        return [Annotation(x.start, x.end, x.phone) for word in self.words for x in word.phones]


def passages_of(transcript: Transcript) -> Iterator[Passage]:
    for start, end, words in draft_segments(transcript):
        yield Passage(start, end, spaced(words), words, words[0].speaker, transcript.channel)


def voices_of(passages: Iterable[Passage]) -> list[Voice]:
    """By channel, and then in the order in which they first speak."""
    found: dict[tuple[int, str | None], list[Voice]] = {}
    for each in sorted(passages, key=lambda each: (each.channel, each.start)):
        lanes = found.setdefault((each.channel, each.speaker), [])
        voice = next((x for x in lanes if x.passages[-1].end <= each.start + 1e-6), None)
        if voice is None:
            lanes.append(voice := Voice(each.speaker, each.channel, len(lanes) + 1))
        voice.passages.append(each)
        voice.words += each.words
    return [voice for lanes in found.values() for voice in lanes]
