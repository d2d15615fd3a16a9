"""The recordings in one file.

Files that were joined byte for byte each keep their header, and a recorder that was cut off leaves
a header that states too little. A decoder stops where the first header says, and tells nobody. So
the bytes are divided here, before any decoder sees them, and each part is then opened on its own.
"""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ctcasr.audio.io import mp3
from ctcasr.audio.io.headers import SIGNATURES, SMALL, Extent, extent_of

MOST_PARTS = 1000
_WORTH_KEEPING = 1 << 20  # bytes
_NOT_ZERO = re.compile(rb"[^\0]")
_MOST_LACKING = 4000  # bytes, as sizes are often a little wrong


class Part(NamedTuple):
    start: int  # in bytes
    end: int
    header: bytes = b""  # to be read before those
    unstated: int = 0  # bytes after those, which its header leaves out and which seem to be sound
    cut_short: bool = False
    for_pyav: str = ""  # why libsndfile would read only some of it
    is_known: bool = True  # whether its format is one whose end can be checked


def find_parts(file: str, status: os.stat_result, *, quick: bool) -> tuple[Part, ...]:
    """At most one more than ``MOST_PARTS``. To be ``quick``, long FLAC and Ogg are only sampled."""
    if not status.st_size:  # a device or a pipe
        return (Part(0, 0),)
    find = _find_parts if status.st_size > _WORTH_KEEPING else _find_parts.__wrapped__
    return find(file, quick, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(4096)  # for a long recording, which is opened for each of its utterances
def _find_parts(file: str, quick: bool, _version: object) -> tuple[Part, ...]:
    with (
        open(file, "rb", buffering=0) as stream,  # noqa: PTH123 (a Path is slow to make)
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return tuple(islice(_parts(content, quick), MOST_PARTS + 1))


def _parts(content: mmap.mmap, quick: bool) -> Iterator[Part]:
    start = mp3.past_tags(content, 0)
    while (extent := extent_of(content, start, quick=quick)) is not None:
        assert extent.end is not None
        following = _following(content, extent, extent.end)
        header, replaced = extent.header or (b"", 0)
        is_exact = header or extent.ends_in_samples
        lacking = extent.end - following
        yield Part(
            start + replaced,
            min(extent.end, following) if is_exact else following,
            header,
            _unstated(content, extent.end, following) if extent.ends_in_samples else 0,
            extent.cut_short or lacking > min((following - start) / 100, _MOST_LACKING),
            extent.for_pyav,
        )
        if (start := following) == len(content):
            return
    yield Part(0, len(content), is_known=False)  # Any later part was found by its signature.


def _unstated(content: mmap.mmap, end: int, following: int) -> int:
    """How many bytes lie between, unless they are only tags and padding."""
    rest = mp3.past_tags(content, min(end, following))
    is_sound = following - rest >= SMALL and _NOT_ZERO.search(content, rest, following)
    return following - end if is_sound else 0


def _following(content: mmap.mmap, extent: Extent, end: int) -> int:
    """Where the next file begins, or else the end of the content."""
    size = len(content)
    if end <= size:
        end = mp3.past_tags(content, end)
        if SIGNATURES.match(content, end) or mp3.begins_at(content, end):
            return end
        if size - end < SMALL and extent.body < end:
            return size
    # The stated end is wrong or rough, or something else lies in between.
    found = SIGNATURES.search(content, extent.body)
    following = found.start() if found else size
    if extent.ends_in_samples or end > size:  # A steady tone can look like MP3 frames.
        return following
    return mp3.find_frames(content, end, following) or following
