"""Bytes that arrive in pieces of any size, as samples. They may begin with a WAV header."""

from __future__ import annotations

import io
from dataclasses import dataclass

import numpy as np
import soundfile
from numpy.typing import NDArray

from ctcasr.audio.io.reading import MAX_CHANNELS, check_rate
from ctcasr.errors import InputError, require

INTEGERS = {1: "PCM_U8", 2: "PCM_16", 3: "PCM_24", 4: "PCM_32"}  # by their bytes, as in a WAV
_WIDTHS = {name: width for width, name in INTEGERS.items()}
_WIDTHS |= {"ULAW": 1, "ALAW": 1, "FLOAT": 4, "DOUBLE": 8}
_RIFF_BYTES, _LONGEST_HEADER = 12, 1 << 20


@dataclass(frozen=True)
class PcmFormat:
    rate: int
    channels: int = 1
    subtype: str = "PCM_16"  # libsndfile's name

    def __post_init__(self) -> None:
        check_rate("The stream", self.rate)
        require(1 <= self.channels <= MAX_CHANNELS, "channels", f"from 1 to {MAX_CHANNELS}")
        if self.subtype not in _WIDTHS:
            raise InputError(f"A stream cannot be {self.subtype}. Send 16-bit PCM.")

    @property
    def frame_bytes(self) -> int:
        return self.channels * _WIDTHS[self.subtype]


class PcmReader:
    """A frame that is split between two pieces comes with the second."""

    def __init__(self, format: PcmFormat) -> None:
        self.format, self._held = format, b""

    def read(self, data: bytes) -> NDArray[np.float32]:
        """The samples, of shape ``(frames, channels)``."""
        data, form = self._held + data, self.format
        whole = len(data) - len(data) % form.frame_bytes
        self._held = data[whole:]
        raw = form.rate, form.channels, form.subtype, "LITTLE", "RAW"
        with soundfile.SoundFile(io.BytesIO(data[:whole]), "r", *raw) as sound:
            return sound.read(dtype="float32", always_2d=True)


class WavHeader:
    """Takes the header, if there is one, off the start of a stream."""

    def __init__(self) -> None:
        self._held = bytearray()
        self._chunk = _RIFF_BYTES  # where the first that has not been passed over begins
        self._is_past = False

    def split(self, data: bytes) -> tuple[PcmFormat | None, bytes]:
        """The format, if this piece ends a header, and the bytes that are known to be samples."""
        if self._is_past:
            return None, data
        self._held += data
        held = self._held
        if not (b"RIFF".startswith(held[:4]) and b"WAVE".startswith(held[8:_RIFF_BYTES])):
            self._is_past = True
            return None, bytes(held)
        while (body := self._chunk + 8) <= len(held):
            if held[self._chunk : body - 4] == b"data":
                self._is_past = True
                return _format_of(held[:body]), bytes(held[body:])
            size = int.from_bytes(held[body - 4 : body], "little")
            self._chunk = body + size + size % 2
            require(self._chunk <= _LONGEST_HEADER, "A WAV header", "under 1 MiB")
        return None, b""


def _format_of(header: bytearray) -> PcmFormat:
    try:
        with soundfile.SoundFile(io.BytesIO(header)) as sound:
            return PcmFormat(sound.samplerate, sound.channels, sound.subtype)
    except soundfile.LibsndfileError as error:
        raise InputError(f"The WAV header cannot be read: {error.error_string}") from None
