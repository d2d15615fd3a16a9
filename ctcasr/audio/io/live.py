"""Audio as it arrives, from a pipe or the microphone."""

from __future__ import annotations

import os
import queue
import stat
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from ctcasr import system
from ctcasr.audio.io.reading import STDIN, Recording, check_channel, check_rate
from ctcasr.errors import InputError, needs_extra

Block = NDArray[np.float32]
Source = tuple[int, Iterator[Block]]  # a sample rate, and the blocks

_BLOCK_SECONDS = 0.02
_PATIENCE = 0.2  # seconds, after which a silent pipe gives an empty block
_MOST_BEHIND = 10.0  # seconds
_MOST_AFTER = 1 << 13  # bytes, which the tags after a WAV's samples stay under
_RAW = "For raw 16-bit mono, give its rate, as in rate=16000."


@contextmanager
def from_pipe(path: str, rate: int | None, channel: int | None) -> Iterator[Source]:
    """A WAV stream or, given its ``rate``, raw 16-bit mono. Or any audio file."""
    name = "Standard input" if path == STDIN else path
    if path == STDIN and sys.stdin.isatty():
        raise InputError("The file - means standard input, and nothing is piped into it.")
    if rate is None and _is_file(path):
        with ExitStack() as held:
            try:
                recording = held.enter_context(Recording.open(path))
            except InputError as error:
                raise InputError(f"{error} ({_RAW})") from None
            yield recording.sample_rate, _in_short_blocks(recording, channel)
        return
    raw: dict[str, Any] = {}
    if rate is not None:
        check_rate(name, rate)
        raw = {"samplerate": rate, "channels": 1, "subtype": "PCM_16", "format": "RAW"}
    descriptor = os.dup(sys.stdin.fileno()) if path == STDIN else os.open(path, os.O_RDONLY)

    goes_on = False

    def blocks() -> Iterator[Block]:
        nonlocal goes_on
        size, is_empty = max(round(_BLOCK_SECONDS * sound.samplerate), 1), True
        while True:
            if not (ready := size if sound.seekable() else _frames_ready(sound, descriptor)):
                yield np.empty(0, np.float32)
                continue
            if not len(block := sound.read(min(ready, size), "float32", always_2d=True)):
                break
            is_empty = False
            yield block if channel is None else block[:, channel - 1]
        if is_empty:
            raise InputError(f"{name} has no samples, or a header that says so. {_RAW}")
        goes_on = _has_more(descriptor)

    try:
        with soundfile.SoundFile(descriptor, **raw) as sound:
            check_channel(name, channel, sound.channels)
            yield sound.samplerate, blocks()
    except soundfile.LibsndfileError as error:
        raise InputError(f"{name} is not a WAV stream ({error.error_string}) {_RAW}") from None
    if goes_on:  # This comes last, so that the caller has finished with what was read.
        raise InputError(
            f"{name} goes on past the end that its header states, as when files are joined, and "
            "the rest was not read. Leave out live=true, or pipe in raw samples and give rate."
        )


def _is_file(path: str) -> bool:
    if path == STDIN:
        return stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    return Path(path).is_file()


def _in_short_blocks(recording: Recording, channel: int | None) -> Iterator[Block]:
    size = round(_BLOCK_SECONDS * recording.sample_rate)
    for block in recording.blocks(recording.sample_rate, channel):
        yield from np.split(block, range(size, len(block), size))


def _has_more(pipe: int) -> bool:
    left = _MOST_AFTER
    while left and _can_read(pipe) and (more := os.read(pipe, left)):
        left -= len(more)
    return not left


def _can_read(source: int) -> bool:
    return stat.S_ISREG(os.fstat(source).st_mode) or bool(system.bytes_waiting(source, _PATIENCE))


def _frames_ready(sound: soundfile.SoundFile, pipe: int) -> int:
    """How many can be read with no wait. libsndfile would wait for more through any signal."""
    if (waiting := system.bytes_waiting(pipe, _PATIENCE)) is None:
        return 0
    return max(waiting // (sound.channels * (2 if sound.subtype == "PCM_16" else 8)), 1)


@contextmanager
def microphone(rate: int | None, channel: int | None) -> Iterator[Source]:
    """The system's default input. What it hears is queued, so a slow model loses nothing."""
    try:
        with needs_extra("The microphone", "sounddevice", "Or pipe audio into the file -."):
            import sounddevice
    except OSError as error:
        raise InputError(
            f"The microphone needs PortAudio ({error}). On Linux: apt install libportaudio2"
        ) from None
    heard: queue.SimpleQueue[tuple[Block, bool]] = queue.SimpleQueue()

    def take(block: Block, _frames: int, _time: Any, status: Any) -> None:
        heard.put((block[:, -1].copy(), status.input_overflow))

    def blocks() -> Iterator[Block]:
        while True:
            try:
                block, overflowed = heard.get(timeout=_MOST_BEHIND / 2)
            except queue.Empty:
                warnings.warn("The microphone has stopped. Was it unplugged?", stacklevel=1)
                return
            if overflowed:
                warnings.warn("The system has dropped some of the audio.", stacklevel=1)
            if heard.qsize() * len(block) > _MOST_BEHIND * device.samplerate:
                warnings.warn("This model is too slow to keep up with speech.", stacklevel=1)
            yield block

    try:
        with sounddevice.InputStream(
            samplerate=rate, channels=channel or 1, dtype="float32", callback=take
        ) as device:
            yield round(device.samplerate), blocks()
    except sounddevice.PortAudioError as error:
        raise InputError(
            f"The microphone cannot be opened ({error}). Choose an input in the system's sound "
            "settings, or pipe audio into the file -."
        ) from None
