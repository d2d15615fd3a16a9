"""The unit of every corpus."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from ctcasr.audio import Waveform, audio_seconds, read_audio
from ctcasr.audio.io.shards import Cell, as_file
from ctcasr.text import Normalizer, split_units

_LATEST = Normalizer()
Pronunciations = tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True, slots=True)
class Utterance:
    """A stretch of one audio file, and what is said in it."""

    id: str
    audio: str  # the file's path, which a corpus's reader makes absolute
    text: str  # as written, not normalised
    speaker: str | None = None
    start: float = 0.0  # seconds
    end: float | None = None  # seconds; None is the file's end
    channel: int | None = None  # from 1; None mixes them all
    phones: tuple[str, ...] | None = None  # None in a corpus without phones
    pronunciations: Pronunciations = ()  # each word with its phones, where they are known
    # If ``audio`` is a Parquet file, the ``Cell`` in which the recording is embedded.
    cell: tuple[str, int, int] | None = field(default=None, repr=False)
    stated_seconds: float | None = field(default=None, repr=False, compare=False)  # by a manifest

    def read(self, sample_rate: int) -> Waveform:
        with self.file() as (path, name):
            return read_audio(
                path,
                sample_rate,
                start=self.start,
                end=self.end,
                channel=self.channel,
                name=name,
            )

    def seconds(self) -> float:
        with self.file() as (path, name):
            return audio_seconds(
                path, start=self.start, end=self.end, channel=self.channel, name=name
            )

    def units(self, kind: str, normalizer: Normalizer = _LATEST) -> list[str]:
        """As ``split_units`` has them. Without phones of its own, its text lists them."""
        if kind == "phones" and self.phones is not None:
            return list(self.phones)
        return split_units(self.text, kind, normalizer)

    def file(self) -> AbstractContextManager[tuple[str, str]]:
        """The path of a file that holds its recording, and what messages should call that."""
        if self.cell is None:
            return nullcontext((self.audio, str(self.audio)))
        return as_file(self.audio, Cell(*self.cell))
