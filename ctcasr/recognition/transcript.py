"""What recognition and alignment give."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field


@dataclass(frozen=True, slots=True)
class Phone:
    phone: str
    start: float  # seconds
    end: float


@dataclass(frozen=True, slots=True)
class Word:
    word: str
    start: float  # seconds
    end: float
    confidence: float  # from 0 to 1
    phones: tuple[Phone, ...] = ()  # only an alignment by a phone model has any
    _: KW_ONLY  # The rest come from the text that was aligned.
    speaker: str | None = None
    spoken: str | None = None  # the word as it was said, if that is not how it is written
    before: str = ""  # a label or asides, which are not spoken, with their spaces
    after: str = ""
    attached: bool | None = None  # to the word before, with no space; None: as its script has it


@dataclass(frozen=True)
class Mismatch:
    """A place where an aligned text and its audio differ."""

    kind: str  # "text": words that do not fit the audio; "speech": speech that the text lacks
    start: float  # seconds
    end: float
    line: int  # of the text, from 1
    words: tuple[int, int]  # the half-open span of those that do not fit; empty for "speech"


@dataclass(frozen=True)
class Alternative:
    """One entry of an n-best list."""

    text: str
    words: list[Word]
    score: float  # the decoder's, in nats


@dataclass(frozen=True)
class Transcript:
    text: str
    words: list[Word]
    duration: float  # of the audio, in seconds
    channel: int = 1  # from 1; the mix of all counts as the first
    mismatches: list[Mismatch] = field(default_factory=list)  # only an alignment has any
    alternatives: list[Alternative] = field(default_factory=list)  # with nbest; the first is this
