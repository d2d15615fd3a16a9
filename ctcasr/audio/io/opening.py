"""Opening a sound file of any format, with a message for each way that it can fail."""

from __future__ import annotations

import os
import re
import stat
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import soundfile

from ctcasr.audio.io.joined import Joined, Window
from ctcasr.audio.io.parts import find_parts, has_unread_part, mp3_bytes
from ctcasr.errors import InputError, needs_extra

Sound = Any  # a soundfile.SoundFile, a Soundtrack or a Joined

CONVERT = "Replace it, or convert it to WAV or FLAC (ffmpeg -i FILE out.wav)."
CUT_SHORT = f"seems to be cut short. {CONVERT}"
# Where an utterance is there in several formats, the first of these is used.
_PLAIN = "flac wav sph wav.wav aiff aif au caf opus ogg oga mp3"
_CONTAINERS = "m4a m4b aac amr wma webm 3gp mka mp4 m4v mov mkv avi mpg wmv flv"
SUFFIXES = tuple(f"{_PLAIN} {_CONTAINERS}".split())
_UNKNOWN_LENGTH = 1 << 60
_FIRST_FRAMES = 4096  # bytes
_SEVERAL_TRACKS = (
    "{} has {} sound tracks, and only the first is heard. For the second, save it on its own: "
    "ffmpeg -i FILE -map 0:a:1 out.wav"
)
_UNREAD = (
    "{} holds more than its header states, as when files are joined or a recorder is cut off, and "
    "only the first part is heard. Join files with sox, or mend this one with sox --ignore-length."
)
_GUESSED_LENGTH = (
    "An MP3 file does not state its length, so if its bit rate varies, its end may be missed. "
    "To be sure of all of it, pip install av."
)


@contextmanager
def opened(path: str | os.PathLike[str], name: str) -> Iterator[Sound]:
    """soundfile reads it if it can, and otherwise PyAV. Errors call it ``name``."""
    file = os.fspath(path)
    try:
        status = os.stat(file)  # noqa: PTH116 (a Path takes longer to make than a header to read)
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{name} is a folder. Name the audio files in it.")
        if stat.S_ISREG(status.st_mode) and not status.st_size:
            raise InputError(f"{name} is empty (0 bytes). Copy or record it again.")
        if not os.access(file, os.R_OK):
            raise InputError(f"{name} cannot be read. Check its permissions.")
        if file.lower().endswith(".raw"):
            raise InputError(f"{name} has no header to give its sample rate. {CONVERT}")
        with ExitStack() as held:
            yield _open(file, name, status.st_size, held)
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    except soundfile.LibsndfileError as error:
        raise _corrupt(name, error.error_string) from None


def _open(file: str, name: str, size: int, held: ExitStack) -> Sound:
    whole, reason = None, ""
    try:
        whole = held.enter_context(soundfile.SoundFile(os.fsencode(file)))
    except soundfile.LibsndfileError as error:
        reason = error.error_string
    parts = find_parts(file, whole, size) if size else []
    if (
        not parts
        and whole is not None
        and whole.format != "MP3"
        and whole.frames <= _UNKNOWN_LENGTH
    ):
        return whole
    stream = held.enter_context(Path(file).open("rb"))  # noqa: SIM115
    if not parts and whole is None:
        return held.enter_context(_through_pyav(stream, name, reason))
    if not parts:
        return _measured(whole, stream, name, held)
    sounds: list[Sound] = []
    for start, end, raw in parts:
        like = (
            [getattr(sounds[-1], key) for key in ("samplerate", "channels", "subtype")]
            if raw
            else []
        )
        options = (*like, "LITTLE", "RAW") if raw else ()
        sound = held.enter_context(soundfile.SoundFile(Window(stream, start, end), "r", *options))
        sounds.append(_measured(sound, Window(stream, start, end), name, held))
    return Joined(sounds)


def _measured(sound: Sound, stream: Any, name: str, held: ExitStack) -> Sound:
    """The sound or, if libsndfile cannot tell where that ends, PyAV's reading of it."""
    if sound.format == "FLAC" and sound.frames > _UNKNOWN_LENGTH:
        return held.enter_context(_through_pyav(stream, name, "its length was never written"))
    if sound.format != "MP3":
        return sound
    # With no Xing header, libsndfile guesses from the first frame's bit rate, and stops there.
    stream.seek(mp3_bytes(stream.read(10), 0)[0])
    if mp3_bytes(stream.read(_FIRST_FRAMES), 0)[1] is not None:
        return sound
    if find_spec("av") is None:
        warnings.warn(_GUESSED_LENGTH, stacklevel=1)
        sound.guessed = True
        return sound
    return held.enter_context(_through_pyav(stream, name, ""))


@contextmanager
def _through_pyav(stream: Any, name: str, reason: str) -> Iterator[Sound]:
    stream.seek(0)
    suffix = str(getattr(stream, "name", "")).lower().rpartition(".")[2]
    if suffix in _CONTAINERS.split() or b"embedded-shorten" in stream.read(1024):
        purpose = f"{name} cannot be read yet, as it"
    else:
        purpose = f"{_corrupt(name, reason)} If it is M4A, WebM or video, it"
    with needs_extra(purpose, "av"):
        import av  # noqa: F401
    from ctcasr.audio.io.containers import UnreadableError, open_container

    stream.seek(0)
    try:
        with open_container(stream) as sound:
            if sound.tracks > 1:
                warnings.warn(_SEVERAL_TRACKS.format(name, sound.tracks), stacklevel=1)
            yield sound
    except UnreadableError as error:
        raise _corrupt(name, str(error)) from None


def _corrupt(name: str, reason: str) -> InputError:
    return InputError(f"{name} is corrupt or not audio ({reason.rstrip('.')}). {CONVERT}")


def fault_at_end(sound: Sound) -> str | None:
    """What is wrong with a file that libsndfile has read to its end without an error."""
    promised = found = 0
    if isinstance(sound, soundfile.SoundFile) and has_unread_part(os.fsdecode(sound.name), sound):
        warnings.warn(_UNREAD.format(os.fsdecode(sound.name)), stacklevel=2)
    if sound.format == "NIST":
        with open(sound.name, "rb") as stream:  # noqa: PTH123 (the name is bytes)
            if match := re.search(rb"sample_count -i (\d+)", stream.read(1024)):
                promised, found = int(match[1]), sound.frames
    elif sizes := re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", sound.extra_info):
        promised, found = map(int, sizes.groups())
    # A program that writes to a pipe promises the largest size that it can.
    lacking = promised < 2e9 and promised - found > min(promised / 100, sound.samplerate / 2)
    return CUT_SHORT if lacking or "lacks an end-of-stream bit" in sound.extra_info else None
