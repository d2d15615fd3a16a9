"""What an annotation file holds, whatever its format: tiers of timed text, and linked media."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SUBTITLES = "subtitles"  # the name of such a file's one tier
WORD_TIMES = "ctcasr-words"  # the linguistic type of the tier that ``align`` adds to its ELAN files


class Annotation(NamedTuple):
    start: float  # seconds
    end: float
    text: str


@dataclass
class Tier:
    name: str
    annotations: list[Annotation]
    speaker: str | None = None  # if the file says
    kind: str = ""  # ELAN's linguistic type
    # Why some of its text could not be placed, and the remedy, without the file's name. Then
    # ``annotations`` holds the rest, and only then may it be empty.
    fault: str | None = None


@dataclass
class Document:
    tiers: list[Tier]
    # Each linked recording: the paths that it may have, and its time at the document's 0.
    media: list[tuple[list[Path], float]] = field(default_factory=list)
