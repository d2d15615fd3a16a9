"""The parts of one file, read in turn as a single SoundFile would be."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import soxr
from numpy.typing import NDArray

_BLOCK = 1 << 16
_PADDING = 0.1  # seconds, the most by which a codec's last packet differs from a stated length


class Window(io.RawIOBase):
    """A ``header`` and then a range of a stream's bytes, as a file of its own."""

    def __init__(self, stream: IO[bytes], start: int, end: int, header: bytes = b"") -> None:
        self._stream, self._header, self._place = stream, header, 0
        self._origin, self._size = start - len(header), len(header) + end - start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = max((0, self._place, self._size)[whence] + offset, 0)
        return self._place

    def readinto(self, buffer: Any) -> int:
        end = max(min(self._place + len(buffer), self._size), self._place)
        content = self._header[self._place : end]
        self._stream.seek(self._origin + max(self._place, len(self._header)))
        content += self._stream.read(end - self._place - len(content))
        buffer[: len(content)] = content
        self._place += len(content)
        return len(content)


class BlockReader:
    """SoundFile's ``seek`` and ``read``, for a subclass that decodes blocks."""

    samplerate: int
    channels: int
    frames: int
    _blocks: Iterator[NDArray[np.float32]] | None = None
    _ready: tuple[NDArray[np.float32], ...] = ()

    def _decode(self, first: int) -> Iterator[NDArray[np.float32]]:
        raise NotImplementedError

    def seek(self, frame: int) -> None:
        self._blocks, self._ready = self._decode(frame), ()

    def read(self, frames: int, **_: object) -> NDArray[np.float32]:
        """``(frames, channels)``, or fewer frames at the end."""
        self._blocks = self._blocks or self._decode(0)
        blocks = [np.empty((0, self.channels), np.float32), *self._ready]
        count = sum(map(len, blocks))
        while count < frames and (block := next(self._blocks, None)) is not None:
            blocks.append(block)
            count += len(block)
        wanted, rest = np.split(np.concatenate(blocks), [frames])
        self._ready = (rest,)
        return wanted


class Joined(BlockReader):
    """At the highest of their rates, and with the most of their channels."""

    def __init__(self, sounds: Sequence[Any]) -> None:
        self._sounds = [sound for sound in sounds if sound.frames]
        self.samplerate = max(sound.samplerate for sound in sounds)
        self.channels = max(sound.channels for sound in sounds)
        self._lengths = [round(x.frames * self.samplerate / x.samplerate) for x in self._sounds]
        self.frames = sum(self._lengths)

    def _decode(self, first: int) -> Iterator[NDArray[np.float32]]:
        for sound, length in zip(self._sounds, self._lengths, strict=True):
            if first < length:
                blocks = self._converted(sound, first * sound.samplerate // self.samplerate)
                yield from self._fitted(blocks, length - first)
            first = max(first - length, 0)

    def _fitted(
        self, blocks: Iterator[NDArray[np.float32]], left: int
    ) -> Iterator[NDArray[np.float32]]:
        """Rounded to their stated length, so that a time means the same however it is reached."""
        padding = _PADDING * self.samplerate
        for block in blocks:
            yield block[: max(left, 0)] if len(block) - left <= padding else block
            left -= len(block)
        if 0 < left <= padding:
            yield np.zeros((left, self.channels), np.float32)

    def _converted(self, sound: Any, first: int) -> Iterator[NDArray[np.float32]]:
        if first:
            sound.seek(first)
        resampler, last = (
            soxr.ResampleStream(sound.samplerate, self.samplerate, sound.channels),
            False,
        )
        while not last:
            block = sound.read(_BLOCK, dtype="float32", always_2d=True)
            last = len(block) < _BLOCK
            if sound.samplerate != self.samplerate:
                block = resampler.resample_chunk(block, last=last)
            yield block[:, np.arange(self.channels) % sound.channels]
