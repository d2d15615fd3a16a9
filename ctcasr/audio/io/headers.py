"""How a file of each format begins, and where it ends by its own account.

Nothing is decoded. Places are offsets in bytes into ``content``, which may hold several files.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise
from mmap import mmap
from typing import Literal, NamedTuple

from ctcasr.audio.io import mp3

Order = Literal["big", "little"]

SMALL = 512  # bytes, which are a header or a tag and too few for a word
_ALWAYS_SEARCHED = 1 << 20  # bytes
_SEARCHED_FOR_ALL = 1 << 26  # bytes
_LONGEST_UNIT = 1 << 16  # bytes, of an Ogg page or an ordinary FLAC frame
_MP3_SLACK = 8  # frames
_HOLE = 4096  # bytes
_TAG = re.compile(b"ID3|TAG")
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_OGG_PAGE = b"OggS\0"
_CLUSTER = b"\x1f\x43\xb6\x75"


class Extent(NamedTuple):
    body: int  # no other file begins before this, though tags may quote another's header
    end: int | None = None  # which may lie past the content's; None if it is not stated
    ends_in_samples: bool = False  # so that whatever follows may be more of them
    cut_short: bool = False  # where ``end`` does not show it
    for_pyav: str = ""  # why libsndfile would read only some of it
    header: tuple[bytes, int] | None = None  # one to be read in place of so many first bytes


def _number(content: mmap, place: int, width: int, order: Order) -> int:
    return int.from_bytes(content[place : place + width], order)


def _stated(body: int, size: int) -> Extent:
    """A program that writes to a pipe states about the largest size that it can."""
    is_open = any(abs(size - (1 << bits)) < 1 << 25 for bits in (31, 32, 63, 64))
    return Extent(body) if is_open else Extent(body, body + size, ends_in_samples=True)


def _chunked(
    content: mmap, start: int, *, first: int, samples: bytes, width: int, order: Order
) -> Extent:
    """WAV, AIFF and CAF: each chunk has a name and a size, and one holds the ``samples``."""
    place, extent = start + first, Extent(start + first)
    while _CHUNK_NAME.fullmatch(name := content[place : place + 4]):
        body, size = place + 4 + width, _number(content, place + 4, width, order)
        if name == samples and extent.end is None:
            if (extent := _stated(body, size)).end is None:
                break
        elif body + size > len(content) or SIGNATURES.match(content, place):
            break
        elif extent.end is not None:
            extent = Extent(extent.body, body + size)
        place = body + size
        place += size % 2 and width == 4 and content[place : place + 1] == b"\0"
    return extent


def _rf64(content: mmap, start: int) -> Extent:
    return _stated(start + 8, _number(content, start + 20, 8, "little"))


def _wave64(content: mmap, start: int) -> Extent:
    return _stated(start + 24, max(_number(content, start + 16, 8, "little") - 24, 0))


def _au(content: mmap, start: int) -> Extent:
    header, size = (_number(content, start + place, 4, "big") for place in (4, 8))
    return _stated(start + header, size)


def _sphere(content: mmap, start: int) -> Extent:
    header = content[start : start + 1024]
    fields = dict(re.findall(rb"(\w+) -\w+ (\d{1,15})\n", header))
    count, width, channels = (
        int(fields.get(key, 0)) for key in (b"sample_count", b"sample_n_bytes", b"channel_count")
    )
    if b"embedded-" in header or not count * width * channels:
        return Extent(start + len(header))
    return _stated(start + int(header[8:15]), count * width * channels)


def _mp4(content: mmap, start: int) -> Extent:
    body = place = start
    while _CHUNK_NAME.fullmatch(name := content[place + 4 : place + 8]):
        if (size := _number(content, place, 4, "big")) == 1:
            size = _number(content, place + 8, 8, "big")
        if name == b"mdat" and not size:  # it runs to the end
            return Extent(place + 8)
        is_short = place + size > len(content)
        if is_short and name in (b"mdat", b"moof", b"moov"):
            return Extent(place + 8, place + size, cut_short=True)
        if is_short or size < 8 or (place > start and SIGNATURES.match(content, place)):
            break
        body, place = place, place + size
    return Extent(body + 8, place)


def _matroska(content: mmap, start: int) -> Extent:
    """It has two elements, the header and the segment. A size's first set bit gives its width."""
    body, place = max(content.find(_CLUSTER, start), start + 4), start
    for _ in range(2):
        width = 9 - _number(content, place + 4, 1, "big").bit_length()
        unknown = (1 << 7 * width) - 1
        if (size := _number(content, place + 4, width, "big") & unknown) == unknown:
            return Extent(body)
        place += 4 + width + size
    return Extent(body, place)


def _avi(content: mmap, start: int) -> Extent:
    """A long one goes on in chunks of the type AVIX."""
    end = _stated(start + 8, _number(content, start + 4, 4, "little")).end
    while end and content[end : end + 4] + content[end + 8 : end + 12] == b"RIFFAVIX":
        end += 8 + _number(content, end + 4, 4, "little")
    return Extent(start + 12, end)


def _unstated(_content: mmap, start: int) -> Extent:
    return Extent(start + 4)


def _next_of_its_kind(
    content: mmap,
    body: int,
    signature: re.Pattern[bytes],
    number_before: Callable[[int], int | None] | None,
) -> int:
    """Where the next FLAC or Ogg file begins. These state no size, so they have to be searched.

    Their frames or pages are numbered, though. Given a way to read those numbers, most of a long
    file is left unread if they rise all the way, in steps of a quarter of what came before.
    """
    limit = len(content)
    if number_before and limit - body > 2 * _ALWAYS_SEARCHED:
        places = [body + _ALWAYS_SEARCHED]
        while (place := body + (places[-1] - body) * 5 // 4) < limit - 2 * _LONGEST_UNIT:
            places.append(place)
        numbers = [number_before(place) for place in (*places, limit)]
        if all(a is not None and b is not None and a < b for a, b in pairwise(numbers)):
            limit = places[0]
    found = signature.search(content, body, limit)
    return found.start() if found else len(content)


def _flac_frames(content: mmap, body: int, end: int) -> Iterator[tuple[int, int]]:
    """The number and place of each seeming frame like the first, from ``end`` backwards."""
    like = content[body : body + 3]
    while (end := content.rfind(like, body, end)) >= 0:
        # The number is coded as a character is in UTF-8.
        lead, *rest = content[end + 4 : end + 11] or b"\0"
        ones = 8 - (~lead & 0xFF).bit_length()
        number = lead & 0x7F >> ones
        for byte in rest[: max(ones - 1, 0)]:
            number = number << 6 | byte & 0x3F
        yield number, end


def _last_flac_frame(content: mmap, body: int, end: int) -> tuple[int, int] | None:
    """Sound can imitate a frame's header, but not two that are numbered in turn."""
    pairs = islice(pairwise(_flac_frames(content, body, end)), 64)
    return next((last for last, before in pairs if last[0] == before[0] + 1), None)


def _flac(content: mmap, start: int, *, quick: bool = False) -> Extent:
    body, is_last = start + 4, False
    while not is_last and body < len(content):
        is_last, body = content[body] >= 0x80, body + 4 + _number(content, body + 1, 3, "big")
    if body + 4 > len(content):
        return Extent(body, body, cut_short=True)

    def number_before(place: int) -> int | None:
        return (_last_flac_frame(content, body, place) or [None])[0]

    limit = _next_of_its_kind(content, body, _FLAC, number_before if quick else None)
    stated = _number(content, start + 21, 5, "big") & (1 << 36) - 1  # samples, or 0
    number, last = _last_flac_frame(content, body, limit) or (None, body)
    is_wrong, lacking = not stated, 0
    if number is not None and content[body + 1] == 0xF8:  # all frames but the last are as long
        block = _number(content, start + 10, 2, "big")
        lacking = stated - (number + 2) * block
        is_wrong = stated <= number * block
    reason = "its header does not state its whole length" if is_wrong else ""
    return Extent(last, last, cut_short=lacking > 0, for_pyav=reason)


def _ogg_page_end(content: mmap, page: int) -> int:
    segments = _number(content, page + 26, 1, "big")
    return page + 27 + segments + sum(content[page + 27 : page + 27 + segments])


def _ogg(content: mmap, start: int, *, quick: bool = False) -> Extent:
    """Streams that play together all have their first page before any has another."""
    body, streams = start, 0
    while _OGG.match(content, body):
        body, streams = _ogg_page_end(content, body), streams + 1

    def number_before(place: int) -> int | None:
        page = content.rfind(_OGG_PAGE, place - _LONGEST_UNIT, place)
        is_same = page > 0 and content[page + 14 : page + 18] == content[start + 14 : start + 18]
        return _number(content, page + 18, 4, "little") if is_same else None

    limit = _next_of_its_kind(content, body, _OGG, number_before if quick else None)
    last = content.rfind(_OGG_PAGE, start, limit)
    # Many recorders never mark the last page as such, so that alone does not show a cut. An
    # unfinished download may be followed by zeros, in the space that was set aside for it.
    end, is_marked = _ogg_page_end(content, last), _number(content, last + 5, 1, "big") & 4
    cut_short = end > limit or (not is_marked and content[end : end + SMALL] == bytes(SMALL))
    reason = "it has several streams" if streams > 1 else ""
    return Extent(last + 4, min(end, limit), cut_short=cut_short, for_pyav=reason)


def _mp3(content: mmap, start: int) -> Extent:
    stated = mp3.read_xing(content, start)
    if stated and all(stated):
        end = start + stated.size
        if 0 <= len(content) - mp3.past_tags(content, end) < SMALL:
            return Extent(end, end)
    count, end = mp3.count_frames(content, start)
    count -= stated is not None
    if stated and stated.frames and count <= stated.frames + 1:
        return Extent(end, end, cut_short=count < stated.frames - _MP3_SLACK)
    replaced = mp3.count_frames(content, start, 1)[1] - start if stated else 0
    header = mp3.make_xing(content, start, count), replaced
    return Extent(end, end, cut_short=_is_hole(content, end), header=header)


def _is_hole(content: mmap, end: int) -> bool:
    """Whether MP3 frames go on after many bytes that are no tag and begin no other file."""
    again = mp3.find_frames(content, end, len(content))
    if again is None or again - end < _HOLE or mp3.read_xing(content, again):
        return False
    return not (_TAG.search(content, end, again) or SIGNATURES.search(content, end, again))


_FLAC = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_OGG = re.compile(rb"OggS\0\x02\0{8}")
_WAV = partial(_chunked, first=12, samples=b"data", width=4, order="little")
_READERS: dict[bytes, Callable[..., Extent]] = {
    rb"RIFF....WAVE": _WAV,
    _FLAC.pattern: _flac,
    _OGG.pattern: _ogg,
    rb"NIST_1A\n {1,3}\d{4}\n": _sphere,
    rb"\0\0\0[\x10-\xff]ftyp": _mp4,
    rb"\x1a\x45\xdf\xa3.{1,60}?\x42\x82.{1,8}?(?:matroska|webm)": _matroska,
    rb"RIFX....WAVE": partial(_WAV, order="big"),
    rb"FORM....AIF[FC]": partial(_WAV, samples=b"SSND", order="big"),
    rb"caff\0\x01\0\0desc": partial(_WAV, first=8, width=8, order="big"),
    rb"RF64....WAVEds64": _rf64,
    rb"riff\x2e\x91\xcf\x11\xa5\xd6\x28\xdb": _wave64,
    rb"\.snd\0\0.[\x08-\xff]....\0\0\0": _au,
    rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11": _unstated,  # ASF, which is WMA and WMV
    rb"RIFF....AVI LIST": _avi,
    rb"FLV\x01[\0-\x05]\0\0\0\x09": _unstated,
    rb"#!AMR(?:-WB)?\n": _unstated,
}
_FORMATS = {re.compile(pattern, re.DOTALL): reader for pattern, reader in _READERS.items()}
SIGNATURES = re.compile(b"|".join(_READERS), re.DOTALL)


def extent_of(content: mmap, start: int, *, quick: bool) -> Extent | None:
    """That of the file at ``start``, or None for a format that is not known here.

    If it states no end, that is where the next file begins.
    """
    for signature, reader in _FORMATS.items():
        if signature.match(content, start):
            if reader in (_flac, _ogg):
                return reader(content, start, quick=quick)
            if (extent := reader(content, start)).end is not None:
                return extent
            # One signature is found many times faster than all of them.
            is_long = len(content) - extent.body > _SEARCHED_FOR_ALL
            following = (signature if is_long else SIGNATURES).search(content, extent.body)
            end = following.start() if following else len(content)
            return extent._replace(body=end, end=end)
    return _mp3(content, start) if mp3.begins_at(content, start) else None
