"""The sound of M4A, WebM and video files, through PyAV, read as a SoundFile would be."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from ctcasr.audio.io.joined import BlockReader

# FFmpeg also reads playlists, which name other files and URLs. Only these are ever tried.
_FORMATS = "aac,ac3,amr,asf,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,wav,wv"
_WARM_UP = 0.5  # seconds decoded before a place that is sought, as codecs remember their past
_GAP = 0.1  # seconds: a longer jump in the timestamps is silence, and a shorter one is rounding
_SPOILT = 3  # packets in a row
_CLOCK = re.compile(r"(\d{1,4}):(\d\d):(\d\d(?:\.\d+)?)")


class UnreadableError(Exception):
    pass


@contextmanager
def open_container(stream: Any) -> Iterator[Soundtrack]:
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    try:
        with av.open(stream, "r", options=options, metadata_errors="replace") as container:
            if not container.streams.audio or not container.streams.audio[0].codec_context:
                raise UnreadableError("it has no sound track")
            yield Soundtrack(container)
    except av.FFmpegError as error:
        raise UnreadableError(error.strerror) from None


class Soundtrack(BlockReader):
    """A container's first sound track, on the clock that a player shows."""

    def __init__(self, container: Any) -> None:
        self._container, self._track = container, container.streams.audio[0]
        self._origin = (container.start_time or 0) / av.time_base
        self.samplerate, self.channels = self._track.rate, self._track.channels
        self.tracks = len(container.streams.audio)
        self.frames = round(self._seconds() * self.samplerate)

    def _seconds(self) -> float:
        """Of the sound, which may end before the picture does."""
        container, track = self._container, self._track
        promised = (container.duration or 0) / av.time_base
        if container.format.name in ("aac", "amr", "mp3"):  # what they state may be a guess
            promised = 0
        elif track.duration:
            return self._time((track.start_time or 0) + track.duration)
        elif clock := _CLOCK.fullmatch(track.metadata.get("DURATION", "")):  # Matroska's tag
            return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) - self._origin
        elif promised and len(container.streams) == 1:
            return promised
        ends: dict[int, float] = defaultdict(float)
        for packet in container.demux():
            if packet.pts is not None:
                end = float((packet.pts + (packet.duration or 0)) * packet.time_base) - self._origin
                ends[packet.stream.index] = max(ends[packet.stream.index], end)
        container.seek(0)
        cut_short = max(ends.values(), default=0) < promised - 1
        return promised if cut_short else ends[track.index]

    def _time(self, timestamp: int) -> float:
        return float(timestamp * self._track.time_base) - self._origin

    def _decode(self, first: int) -> Iterator[NDArray[np.float32]]:
        rate, place, layout = self.samplerate, None, self._track.layout
        if (seconds := first / rate - _WARM_UP) > 0:
            self._container.seek(int((self._origin + seconds) * av.time_base))
        # Recordings that were joined may differ in rate and channels.
        for _, alike in groupby(self._frames(), lambda x: (x.rate, x.layout.name, x.format.name)):
            convert = av.AudioResampler("flt", layout, rate)
            for decoded in chain(alike, [None]):  # None drains the resampler
                timed = decoded is not None and decoded.pts is not None
                stamped = round(self._time(decoded.pts) * rate) if timed else place  # type: ignore[union-attr]
                if place is None:
                    place = min(stamped or 0, first)
                if stamped is not None and stamped - place > _GAP * rate:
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
