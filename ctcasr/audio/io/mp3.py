"""MP3 frames (MPEG audio layer III), and the tags that lie around them.

An MP3 file has no header of its own. Its first frame may be a "Xing" frame, which has no sound and
counts the others. Without one, libsndfile guesses the length from the bit rate and stops there.
"""

from __future__ import annotations

import re
from functools import cache
from mmap import mmap
from typing import NamedTuple

_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_ID3 = re.compile(rb"ID3[\x02-\x04]\0.([\0-\x7f]{4})", re.DOTALL)
_PADDING = re.compile(rb"\0{1,65536}(?=\xff)")
_MPEG_1_KBITS = 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320
_MPEG_2_KBITS = 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160
_XING = b"Xing", b"Info"
_CONVINCING = 4  # frames in a row, which other bytes do not imitate


class Frame(NamedTuple):
    size: int  # in bytes
    rate: int
    data: int  # the offset past its side information, which depends on whether it is mono


class Stated(NamedTuple):
    """What a Xing frame says, with 0 for what it leaves out."""

    frames: int  # after it
    size: int  # in bytes, with it


@cache
def _frame(header: bytes) -> Frame | None:
    version, kbits, rate = header[1] >> 3 & 3, header[2] >> 4, header[2] >> 2 & 3
    if kbits in (0, 15) or rate == 3:
        return None
    rate, is_mono = (44100, 48000, 32000)[rate] // {3: 1, 2: 2, 0: 4}[version], header[3] >= 0xC0
    if version == 3:
        size, side = 144_000 * _MPEG_1_KBITS[kbits - 1] // rate, 17 if is_mono else 32
    else:
        size, side = 72_000 * _MPEG_2_KBITS[kbits - 1] // rate, 9 if is_mono else 17
    return Frame(size + (header[2] >> 1 & 1), rate, 4 + side)


def frame_at(content: mmap, place: int) -> Frame | None:
    header = content[place : place + 4]
    return _frame(header) if len(header) == 4 and _SYNC.match(header) else None


def count_frames(content: mmap, place: int, most: int = 1 << 60) -> tuple[int, int]:
    """How many whole frames of one recording follow each other from ``place``, and their end."""
    first, count = frame_at(content, place), 0
    while count < most and first and (frame := frame_at(content, place)):
        is_another = count and content[place + frame.data : place + frame.data + 4] in _XING
        if is_another or frame[1:] != first[1:] or place + frame.size > len(content):
            break
        count, place = count + 1, place + frame.size
    return count, place


def begins_at(content: mmap, place: int) -> bool:
    return count_frames(content, place, _CONVINCING)[0] == _CONVINCING


def find_frames(content: mmap, start: int, end: int) -> int | None:
    places = (found.start() for found in _SYNC.finditer(content, start, end))
    return next((place for place in places if begins_at(content, place)), None)


def read_xing(content: mmap, place: int) -> Stated | None:
    frame = frame_at(content, place)
    xing = content[place + frame.data : place + frame.data + 16] if frame else b""
    if xing[:4] not in _XING:
        return None
    flags, first, second = (int.from_bytes(xing[x : x + 4], "big") for x in (4, 8, 12))
    size = second if flags & 1 else first
    return Stated(first if flags & 1 else 0, size if flags & 2 else 0)


def make_xing(content: mmap, place: int, frames: int) -> bytes:
    """A Xing frame to put before the ``frames`` that begin at ``place``."""
    _, version, rate, mode = content[place : place + 4]
    header = bytes([0xFF, version | 1, 0x90 | rate & 0x0C, mode])  # with no checksum or padding
    frame = _frame(header)
    assert frame is not None
    xing = header.ljust(frame.data, b"\0") + b"Xing\0\0\0\1" + frames.to_bytes(4, "big")
    return xing.ljust(frame.size, b"\0")


def past_tags(content: mmap, place: int) -> int:
    """Where the ID3 and APE tags at ``place`` end. Other formats are given these tags too."""
    while True:
        if id3 := _ID3.match(content, place):  # its size is in four 7-bit digits
            place = id3.end() + sum(x << 7 * power for power, x in enumerate(id3[1][::-1]))
        elif content[place : place + 8] == b"APETAGEX":
            place += 32 + int.from_bytes(content[place + 12 : place + 16], "little")
        elif content[place : place + 3] == b"TAG":
            place += 128
        elif (padding := _PADDING.match(content, place)) and begins_at(content, padding.end()):
            return padding.end()
        else:
            return place
