"""The sound of M4A, WebM and video files, through PyAV, read as a SoundFile would be."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from ctcasr.audio.io.joined import BlockReader, Window

# FFmpeg also reads playlists, which name other files and URLs. Only these are ever tried.
_FORMATS = "aac,ac3,amr,asf,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,wav,wv"
_WARM_UP = 0.5  # seconds decoded before a place that is sought, as codecs remember their past
_GAP = 0.1  # seconds: a longer jump in the timestamps is silence, and a shorter one is rounding
_SPOILT = 3  # packets in a row
_TAIL = 5  # seconds before its stated end, from which a container is measured
# These have no header, so that the stated length is a guess, and joined ones cannot be divided.
_STREAMS = "aac", "ac3", "amr", "mp3", "mpeg", "mpegts", "wv"


def _open(stream: IO[bytes], start: int, end: int) -> Any:
    # PyAV's ``options`` go to each stream too. Up to 17.0, that crashes the interpreter on
    # formats whose streams are found only while reading, such as MPEG and FLV.
    limits = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    window: Any = Window(stream, start, end)
    return av.open(window, "r", container_options=limits, metadata_errors="replace")


@contextmanager
def open_tracks(
    stream: IO[bytes], start: int, end: int, refusal: Callable[[str], Exception]
) -> Iterator[list[Soundtrack]]:
    """The sound tracks in those bytes. ``refusal`` makes the error for a cause."""
    try:
        with _open(stream, start, end) as container:
            # Phones add a spatial copy of the sound, in a codec that FFmpeg does not know.
            tracks = [track for track in container.streams.audio if track.codec_context]
            if not tracks:
                raise refusal("it has no sound track")
            status = os.fstat(stream.fileno())
            source = _Source(stream.name, start, end, (status.st_ino, status.st_ctime_ns))
            yield [Soundtrack(container, track, source) for track in tracks]
    except av.FFmpegError as error:
        raise refusal(error.strerror) from None


def _origin(container: Any) -> float:
    """The time at which it starts to play. What comes before 0 only primes a codec."""
    return float(max(container.start_time or 0, 0) / av.time_base)


class _Source(NamedTuple):
    file: str
    start: int  # in bytes
    end: int
    version: object


class _Length(NamedTuple):
    seconds: float
    restarts: bool = False  # whether its clock does, so that a time cannot be sought
    cut_short: bool = False


@lru_cache(4096)  # for a long recording, which is opened for each of its utterances
def _measure(source: _Source, index: int) -> _Length:
    """A track's length by its packets, as a stated one may be stale or be the picture's."""
    with Path(source.file).open("rb") as stream:
        for only_tail in (True, False):
            with _open(stream, source.start, source.end) as container:
                origin, stated = _origin(container), (container.duration or 0) / av.time_base
                stated = 0 if container.format.name in _STREAMS else stated
                if only_tail and (stated < 2 * _TAIL or container.format.name == "flac"):
                    continue
                if only_tail:
                    container.seek(int((stated - _TAIL) * av.time_base))
                ends, lost = _ends(container)
            cut_short = max(ends.values(), default=0) < stated - 1
            if index in ends and not cut_short:
                break
    return _Length(ends[index] + lost[index] - origin, lost[index] > 0, cut_short)


def _ends(container: Any) -> tuple[dict[int, float], dict[int, float]]:
    """When each stream's last packet ends, and how many seconds its clock was put back in all."""
    ends: dict[int, float] = defaultdict(float)
    lost: dict[int, float] = defaultdict(float)
    for packet in container.demux():
        if packet.pts is not None:
            index, start = packet.stream.index, float(packet.pts * packet.time_base)
            if index in ends and start < ends[index] - _GAP and packet.stream.type == "audio":
                lost[index] += ends.pop(index) - start
            ends[index] = max(ends[index], start + float((packet.duration or 0) * packet.time_base))
    return ends, lost


class Soundtrack(BlockReader):
    """One of a container's sound tracks, on the clock that a player shows."""

    def __init__(self, container: Any, track: Any, source: _Source) -> None:
        self._container, self._track = container, track
        self._origin = _origin(container)
        self.samplerate, self.channels = track.rate, track.channels
        if track.duration and "mp4" in container.format.name:  # which lists every packet
            length = _Length(self._time((track.start_time or 0) + track.duration))
        else:
            length = _measure(source, track.index)
        seconds, self._restarts, self.cut_short = length
        self.frames = max(round(seconds * self.samplerate), 0)

    def _time(self, timestamp: int) -> float:
        return float(timestamp * self._track.time_base) - self._origin

    def _decode(self, first: int) -> Iterator[NDArray[np.float32]]:
        rate, place, layout = self.samplerate, None, self._track.layout
        if (seconds := first / rate - _WARM_UP) > 0 and not self._restarts:
            self._container.seek(int((self._origin + seconds) * av.time_base))
        # Recordings that were joined may differ in rate and channels.
        for _, alike in groupby(self._frames(), lambda x: (x.rate, x.layout.name, x.format.name)):
            convert = av.AudioResampler("flt", layout, rate)
            for decoded in chain(alike, [None]):  # None drains the resampler
                timed = decoded is not None and decoded.pts is not None
                stamped = round(self._time(decoded.pts) * rate) if timed else place  # type: ignore[union-attr]
                least = 0 if place is None else _GAP * rate
                if place is None:
                    place = min(stamped or 0, first)
                if stamped is not None and stamped - place > least:
                    for start in range(max(place, first), min(stamped, self.frames), rate):
                        yield np.zeros((min(rate, stamped - start), self.channels), np.float32)
                    place = stamped
                for frame in convert.resample(decoded):
                    block: Any = frame.to_ndarray().reshape(-1, self.channels)
                    yield block[max(first - place, 0) :]
                    place += len(block)

    def _frames(self) -> Iterator[Any]:
        failed = 0
        for packet in self._container.demux(self._track):
            try:
                yield from packet.decode()
                failed = 0
            except av.InvalidDataError:
                # Where MP3s were joined, the tags between them spoil a packet, of 26 ms or so.
                failed += 1
                if self._container.format.name != "mp3" or failed > _SPOILT:
                    raise
