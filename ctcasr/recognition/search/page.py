"""Hits as one HTML page that plays each, and needs no other file."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import soundfile

from ctcasr.audio import read_audio
from ctcasr.display.clock import clock
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError, needs_extra
from ctcasr.recognition.search.searcher import Hit
from ctcasr.recognition.search.writers import Searched

MAX_HITS = 5000
_MARGIN = 1.0  # seconds that are played on each side of a hit
_LONGEST = 15.0  # of a clip
_SAMPLE_RATE = 16_000


def page(searched: Sequence[Searched], keywords: Sequence[str], progress: Progress = silent) -> str:
    """A table for each keyword, with its surest hits first."""
    with needs_extra("format=html", "Jinja2"):
        import jinja2
    found = [(hit, each) for each in searched for hit in each.hits]
    if len(found) > MAX_HITS:
        raise InputError(
            f"There are {len(found):,} hits, and a page holds {MAX_HITS:,}. Give fewer keywords, a "
            "higher threshold, or another format."
        )
    tables: dict[str, list[tuple[Hit, Searched, str]]] = {keyword: [] for keyword in keywords}
    for done, (hit, source) in enumerate(sorted(found, key=lambda pair: -pair[0].score), 1):
        tables[hit.keyword].append((hit, source, _clip(hit, source)))
        progress("Cutting clips", done, len(found))
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        tables=tables,
        hits=len(found),
        recordings=len({each.path for each in searched}),
        clock=clock,
    )


def _clip(hit: Hit, source: Searched) -> str:
    """MP3 in base 64: the one compact format that libsndfile writes and every browser plays."""
    start = max(hit.start - _MARGIN, 0)
    end = min(hit.end + _MARGIN, start + _LONGEST, source.duration)
    waveform = read_audio(source.path, _SAMPLE_RATE, start=start, end=end, channel=source.channel)
    soundfile.write(encoded := io.BytesIO(), waveform.clip(-1, 1), _SAMPLE_RATE, format="MP3")
    return base64.b64encode(encoded.getvalue()).decode()
