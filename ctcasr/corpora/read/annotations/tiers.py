"""The tiers of an ELAN, Praat or subtitle file: stretches of a recording, each with its text."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ctcasr.corpora.read.annotations.document import (
    SUBTITLES,
    WORD_TIMES,
    Annotation,
    Document,
    Tier,
)
from ctcasr.corpora.read.annotations.elan import read_eaf
from ctcasr.corpora.read.annotations.praat import read_textgrid
from ctcasr.corpora.read.annotations.subtitles import read_srt, read_vtt

__all__ = ["READERS", "SUBTITLES", "WORD_TIMES", "Annotation", "Document", "Tier", "read_document"]

# Where a recording has several, the first of these is used.
READERS: dict[str, Callable[[Path], Document]] = {
    ".eaf": read_eaf,
    ".textgrid": read_textgrid,
    ".vtt": read_vtt,
    ".srt": read_srt,
}


def read_document(path: Path) -> Document:
    """The tiers that have text or a fault, each in order of time."""
    document = READERS[path.suffix.lower()](path)
    for tier in document.tiers:
        tidied = (each._replace(text=" ".join(each.text.split())) for each in tier.annotations)
        tier.annotations = sorted(each for each in tidied if each.text)
    document.tiers = [tier for tier in document.tiers if tier.annotations or tier.fault]
    return document
