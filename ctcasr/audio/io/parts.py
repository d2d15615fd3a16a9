"""The sound that lies past the end of what a file's header promises.

Recordings joined byte for byte each keep their header, and a recorder that was cut off leaves a
WAV header that is too short. libsndfile stops where the first header says, and tells nobody.
"""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

_WIDTHS = {
    "PCM_U8": 1,
    "PCM_S8": 1,
    "ULAW": 1,
    "ALAW": 1,
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}
_SMALL = 512  # bytes, which are a header or a tag and too few for a word
_CHUNK = re.compile(rb"[A-Za-z_][\w ]{3}")
_MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_FLAC = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")
_WAV = re.compile(rb"RIFF....WAVE", re.DOTALL)
_FIRST_PAGE = re.compile(rb"OggS\x00\x02\x00{8}")
_PADDING = 1 << 16  # the most bytes that may lie between two files
_UNEXPLAINED = 1 << 13  # bytes, which headers and small tags stay under
_LONGEST_PAGE = 65_307  # bytes, in Ogg


class Part(NamedTuple):
    start: int  # in bytes
    end: int
    raw: bool = False  # it has no header, and goes on from the part before


def find_parts(file: str, sound: Any, size: int) -> list[Part]:
    """The file's recordings, or none if ``sound`` is all of it. It seldom has to read much.

    ``sound`` is None if libsndfile refused the file, as it does a WAV with a second header.
    """
    find: Any = (
        {"WAV": _wav, "WAVEX": _wav, "MP3": _mp3, "OGG": _ogg}.get(sound.format)
        if sound is not None
        else _wav
    )
    width = 0 if sound is None else _WIDTHS.get(sound.subtype, 0)
    if find is None or (
        find is _wav and width and size - sound.frames * sound.channels * width < _SMALL
    ):
        return []
    with _mapped(file) as content:
        parts = list(find(content))
    return parts if len(parts) > 1 and (width or not any(part.raw for part in parts)) else []


def has_unread_part(file: str, sound: Any) -> bool:
    """Whether more follows ``sound`` that ``find_parts`` cannot give. It may read every byte."""
    with _mapped(file) as content:
        if sound.format == "FLAC":
            return len(_FLAC.findall(content)) > 1
        if sound.format == "OGG":
            return len(_ogg_starts(content)) > 1
        if sound.format in ("WAV", "WAVEX"):
            return sound.subtype not in _WIDTHS and len(list(_wav(content))) > 1
        if sound.format == "MP3":
            first, count = mp3_bytes(content, 0)
            return bool(count and _WAV.search(content, first + count))
        stated = sound.frames * sound.channels * _WIDTHS.get(sound.subtype, len(content))
        return len(content) - stated > _UNEXPLAINED and content.find(b"ID3", stated) < 0


def mp3_bytes(content: Any, start: int) -> tuple[int, int | None]:
    """Where an MP3's frames begin, and how many bytes its Xing header says that they take.

    That is 0 if the header does not say, and None if there is no header.
    """
    while content[start : start + 3] == b"ID3":  # its size is in four 7-bit digits
        start += 10 + sum(
            x << 7 * place for place, x in enumerate(content[start + 6 : start + 10][::-1])
        )
    frame = content[start : start + 216]
    if not (xing := re.search(b"Xing|Info", frame[:200])):
        return start, None
    flags, count = _number(frame, xing.end(), "big"), xing.end() + 4
    return start, _number(frame, count + 4 * (flags & 1), "big") if flags & 2 else 0


@contextmanager
def _mapped(file: str) -> Iterator[mmap.mmap]:
    with (
        Path(file).open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        yield content


def _number(content: Any, place: int, order: Any = "little") -> int:
    return int.from_bytes(content[place : place + 4], order)


def _wav(content: mmap.mmap) -> Iterator[Part]:
    start, place, size, sound_end = 0, 12, len(content), 0
    while content[:4] == b"RIFF" and place + 8 <= size:
        name, end = content[place : place + 4], place + 8 + _number(content, place + 4)
        if name == b"RIFF" and content[place + 8 : place + 12] == b"WAVE":
            yield Part(start, place)
            start, place = place, place + 12
        elif name == b"data" or (_CHUNK.fullmatch(name) and end <= size):
            place = end + (end - place) % 2 * (content[end : end + 1] == b"\0")
            sound_end = end if name == b"data" else 0
        elif (found := _WAV.search(content, place, place + _PADDING)) is not None:
            place = found.start()
        elif name[:3] == b"TAG" and size - place >= 128 and not sound_end == place < size - 128:
            place += 128
        elif sound_end and name[:3] != b"ID3" and size - place >= _SMALL:
            yield Part(start, sound_end)
            yield Part(sound_end, size, raw=True)
            return
        else:
            break
    yield Part(start, size)


def _mp3(content: mmap.mmap) -> Iterator[Part]:
    start: int | None = 0
    while start is not None:
        first, count = mp3_bytes(content, start)
        following = _next_mp3(content, first + count) if count else None
        yield Part(start, len(content) if following is None else first + (count or 0))
        start = following


def _next_mp3(content: mmap.mmap, place: int) -> int | None:
    """Where frames begin again, after the tags of the file that ended at ``place``."""
    if content[place : place + 8] == b"APETAGEX":
        place += 32 + _number(content, place + 12)
    if content[place : place + 3] == b"TAG":
        place += 128
    place = mp3_bytes(content, place)[0]
    if later := re.compile(b"Xing|Info").search(content, place, place + _PADDING):
        place = max(place, later.start() - 36)  # which is as far into its frame as that can lie
    found = _MP3_FRAME.search(content, place, place + 4 * _SMALL)
    return found.start() if found and len(content) - found.start() >= _SMALL else None


def _ogg(content: mmap.mmap) -> Iterator[Part]:
    """A chain's last page belongs to another stream than its first."""
    last = content.rfind(b"OggS\0", max(len(content) - _LONGEST_PAGE, 0))
    if last < 0 or _number(content, last + 14) == _number(content, 14):
        return
    starts = _ogg_starts(content)
    yield from map(Part, starts, [*starts[1:], len(content)])


def _ogg_starts(content: mmap.mmap) -> list[int]:
    """Streams that play together all begin before any goes on, so a first page follows another."""
    firsts = [found.start() for found in _FIRST_PAGE.finditer(content)]
    return [0, *(b for a, b in pairwise(firsts) if content.find(b"OggS", a + 1) != b)]
