"""The one path from a file or an array to a mono float32 waveform at a model's sample rate."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from ctcasr.audio.io.opening import CUT_SHORT, Opened, Sound, opened
from ctcasr.errors import InputError
from ctcasr.files import storage

Waveform = NDArray[np.float32]

MAX_SECONDS = 4 * 3600  # of what is held whole; a Recording may be of any length
SAMPLE_RATES = range(1000, 768_001)
MAX_CHANNELS = 64
STDIN = "-"
# Times in a manifest are often rounded, so a segment may end this far past its file's end.
_END_SLACK_SECONDS = 0.5
_BLOCK = 1 << 18
_CANCELLED = 0.25  # of the power that the mix of unrelated channels would have
_FEWEST_TO_JUDGE, _STEP = 2000, 7  # samples; a sample of them is enough, and quicker


def read_audio(
    path: str | os.PathLike[str],
    sample_rate: int,
    *,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
    name: str | None = None,
) -> Waveform:
    """Read from ``start`` to ``end`` seconds of one ``channel`` (from 1), or of their mean.

    If any of that is missing from the file, the result is an error and never a part of it.
    """
    with opened(path, name := name or str(path), quick=bool(start) or end is not None) as file:
        span = _span(file, name, start, end, channel)
        _check_duration(name, span.seconds)
        return np.concatenate([*_blocks(span, name, sample_rate)])


def audio_seconds(
    path: str | os.PathLike[str],
    *,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
    name: str | None = None,
) -> float:
    """How long ``read_audio``'s result would be, with nothing decoded."""
    with opened(path, name := name or str(path), quick=True) as file:
        seconds = _span(file, name, start, end, channel).seconds
        _check_duration(name, seconds)
        return seconds


@dataclass(frozen=True)
class Recording:
    """A file to be read a block at a time, in memory that does not grow with its length."""

    name: str
    path: str
    channels: int  # of all its tracks, in turn
    seconds: float
    sample_rate: int  # its own

    @classmethod
    @contextmanager
    def open(cls, path: str | os.PathLike[str]) -> Iterator[Recording]:
        """Standard input, as "-", or a pipe is first copied to a file, as readers need to seek."""
        name = os.fspath(path)
        if name != STDIN and not Path(name).is_fifo():
            yield cls.of(name, name)
            return
        if name == STDIN and sys.stdin.isatty():
            raise InputError("The file - means standard input, and nothing is piped into it.")
        with ExitStack() as held:
            pipe = sys.stdin.buffer if name == STDIN else held.enter_context(Path(name).open("rb"))
            copy = held.enter_context(storage.temporary_copy(pipe))
            yield cls.of("Standard input" if name == STDIN else name, copy)

    @classmethod
    def of(cls, name: str, path: str) -> Recording:
        """A regular file, which messages call ``name``."""
        with opened(path, name, quick=False) as file:
            channels = sum(track.channels for track in file.tracks)
            spans = [_span(file._replace(tracks=[x]), name, 0, None, None) for x in file.tracks]
            seconds = max(span.seconds for span in spans)
            return cls(name, path, channels, seconds, max(x.samplerate for x in file.tracks))

    def blocks(self, sample_rate: int, channel: int | None = None) -> Iterator[Waveform]:
        with opened(self.path, self.name, quick=False) as file:
            yield from _blocks(_span(file, self.name, 0, None, channel), self.name, sample_rate)


class _Span(NamedTuple):
    sound: Sound
    channel: int | None  # of that sound
    first: int
    samples: int

    @property
    def seconds(self) -> float:
        return float(self.samples / self.sound.samplerate)


def _track(tracks: list[Sound], name: str, channel: int | None) -> tuple[Sound, int | None]:
    """The track that has the channel, and the channel's number within it."""
    check_channel(name, channel, channels := sum(track.channels for track in tracks))
    if channel is None and len(tracks) > 1:
        raise InputError(
            f"{name} has {len(tracks)} sound tracks, which may be different speakers or languages. "
            f"Choose a channel from 1 to {channels}, counting through the tracks, or mix them: "
            f"ffmpeg -i FILE -filter_complex amix=inputs={len(tracks)} out.wav"
        )
    for track in tracks:
        if channel is None or channel <= track.channels:
            break
        channel -= track.channels
    return track, channel


def _span(file: Opened, name: str, start: float, end: float | None, channel: int | None) -> _Span:
    sound, channel = _track(file.tracks, name, channel)
    check_rate(name, rate := sound.samplerate)
    duration = sound.frames / rate
    if file.cut_short and (end is None or end >= duration):
        raise InputError(f"{name} {CUT_SHORT}")
    if (start and start >= duration) or (end or 0) > duration + _END_SLACK_SECONDS:
        span = f"{start:g} s to " + ("its end" if end is None else f"{end:g} s")
        raise InputError(f"{name} lasts {duration:.2f} s, so it has no {span}. Correct the times.")
    first = round(start * rate)
    count = (sound.frames if end is None else min(round(end * rate), sound.frames)) - first
    if count <= 0:
        raise _empty(name)
    return _Span(sound, channel, first, count)


def _blocks(span: _Span, name: str, sample_rate: int) -> Iterator[Waveform]:
    sound, channel, first, count = span
    rate, found, given, to_end = sound.samplerate, 0, 0, first + count == sound.frames
    left = sys.maxsize if to_end else count  # a container may hold more than it states
    if first:
        sound.seek(first)
    resampler = soxr.ResampleStream(rate, sample_rate, 1) if rate != sample_rate else None
    while left > 0:
        wanted = min(left, _BLOCK)
        block = sound.read(wanted, dtype="float32", always_2d=True)
        left = left - wanted if len(block) == wanted else 0
        found += len(block)
        mono = _mixed(block, name) if channel is None else block[:, channel - 1].copy()
        mono = resampler.resample_chunk(mono, last=left == 0) if resampler else mono
        if len(mono):
            given += len(mono)
            yield _checked(name, mono)
    if count - found > min(0.1 * (count + rate), _END_SLACK_SECONDS * rate):
        raise InputError(f"{name} {CUT_SHORT}")
    if not given:
        raise _empty(name)


def _mixed(block: NDArray[np.float32], name: str) -> Waveform:
    """The mean of ``(samples, channels)``, in which no channel cancels another."""
    shares = np.full(block.shape[1], 1 / block.shape[1], np.float32)
    # A mean along so short an axis would take longer than decoding does.
    mono = np.einsum("tc,c", block, shares)
    if len(shares) > 1 and len(block) >= _FEWEST_TO_JUDGE:
        # Changes from sample to sample are measured, as they ignore offsets and rumble.
        steps, mixed = np.diff(block[::_STEP], axis=0), np.diff(mono[::_STEP])
        products = np.einsum("tc,td->cd", steps, steps)
        if np.einsum("t,t", mixed, mixed) < _CANCELLED * products.trace() / len(shares) ** 2:
            warnings.warn(f"{name} has channels that cancel out, so one is inverted.", stacklevel=2)
            return np.einsum(
                "tc,c", block, np.copysign(shares, products[products.diagonal().argmax()])
            )
    return mono


def prepare_waveform(
    samples: Any, rate: int, sample_rate: int, channel: int | None = None
) -> Waveform:
    """Mix and resample an array or tensor of samples at ``rate``, with channels on either axis."""
    name = "The waveform"
    check_rate(name, rate)
    array = as_floats(name, samples)
    if array.ndim not in (1, 2) or (array.ndim == 2 and min(array.shape) > MAX_CHANNELS):
        raise InputError(f"{name} has shape {array.shape}. Give (samples,) or (samples, channels).")
    mono = _checked(name, array)
    channels = np.moveaxis(mono, int(np.argmin(mono.shape)), 0) if mono.ndim == 2 else mono[None]
    check_channel(name, channel, len(channels))
    mono = _mixed(channels.T, name) if channel is None else channels[channel - 1].copy()
    return mono if rate == sample_rate else _checked(name, soxr.resample(mono, rate, sample_rate))


def as_floats(name: str, samples: Any) -> NDArray[np.float32]:
    """A copy of an array or tensor, in which full scale is 1."""
    array = np.asarray(samples.detach().cpu() if hasattr(samples, "detach") else samples)
    if array.dtype.kind not in "fi":
        raise InputError(f"{name} holds {array.dtype}. Give floats or signed integers.")
    full_scale = np.iinfo(array.dtype).max + 1.0 if array.dtype.kind == "i" else 1.0
    return array.astype(np.float32) / np.float32(full_scale)


class LiveAudio:
    """Blocks of any size, ``(samples,)`` or ``(samples, channels)``, mixed and resampled."""

    def __init__(self, rate: int, sample_rate: int) -> None:
        check_rate("The stream", rate)
        self._resampler = soxr.ResampleStream(rate, sample_rate, 1) if rate != sample_rate else None

    def convert(self, samples: Any, *, last: bool = False) -> Waveform:
        block = as_floats(name := "A block", samples)
        if block.ndim == 2 and 0 < block.shape[1] <= MAX_CHANNELS:
            block = block.mean(axis=1)
        if block.ndim != 1:
            raise InputError(
                f"{name} has shape {block.shape}. Give (samples,) or (samples, channels)."
            )
        if len(block):
            _checked(name, block)
        return self._resampler.resample_chunk(block, last=last) if self._resampler else block


def is_silent(waveform: Waveform) -> bool:
    """Whether its peak is 66 dB or more below full scale."""
    return bool(np.ptp(waveform) < 1e-3)


def check_rate(name: str, rate: int) -> None:
    if rate not in SAMPLE_RATES:
        raise InputError(
            f"{name} has a sample rate of {rate} Hz. "
            f"It must be from {SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]} Hz."
        )


def check_channel(name: str, channel: int | None, channels: int) -> None:
    if channel is not None and not 1 <= channel <= channels:
        raise InputError(f"{name} has no channel {channel}. Choose 1 to {channels}.")


def _check_duration(name: str, seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise InputError(
            f"{name} lasts more than {MAX_SECONDS // 3600} hours, or was cut off before its "
            "length was written. Split it, or convert it to WAV (ffmpeg -i FILE out.wav)."
        )


def _checked(name: str, samples: Waveform) -> Waveform:
    if not samples.size:
        raise _empty(name)
    if not np.isfinite(samples).all():
        raise InputError(f"{name} has samples that are NaN or infinite. Export it again.")
    return samples


def _empty(name: str) -> InputError:
    return InputError(f"{name} is empty (no samples). Copy or record it again.")
