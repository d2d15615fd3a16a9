"""Opening a sound file of any format, with a message for each way that it can fail."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, NamedTuple

import soundfile

from ctcasr import system
from ctcasr.audio.io.joined import Joined, Window
from ctcasr.audio.io.parts import MOST_PARTS, Part, find_parts
from ctcasr.errors import InputError, needs_extra

Sound = Any  # a soundfile.SoundFile, a Soundtrack or a Joined

CONVERT = "Replace it, or convert it to WAV or FLAC (ffmpeg -i FILE out.wav)."
CUT_SHORT = (
    "seems to be cut short or damaged. Copy it again or, to use what is left of it, convert it: "
    "ffmpeg -i FILE out.wav"
)
# Where an utterance is there in several formats, the first of these is used.
_PLAIN = "flac wav sph wav.wav aiff aif au caf opus ogg oga mp3"
_CONTAINERS = "m4a m4b aac amr wma webm 3gp mka mp4 m4v mov mkv avi mpg mpeg wmv flv"
SUFFIXES = tuple(f"{_PLAIN} {_CONTAINERS}".split())
_UNKNOWN_LENGTH = 1 << 60
_HEADERLESS = "PCM_", "ULAW", "ALAW", "FLOAT", "DOUBLE"  # each sample stands alone
_UNEXPLAINED = 1 << 13  # bytes, which small tags stay under
_UNSTATED = (
    "holds more sound than its header states, as when a recorder is cut off. "
    "Mend it with: sox --ignore-length FILE out.wav"
)
_JOIN = "Convert the recordings to WAV one by one, and join those."


class Opened(NamedTuple):
    tracks: list[Sound]  # which play together; read only one of them
    cut_short: bool  # so that its end is missing, though what comes before is right


@contextmanager
def opened(path: str | os.PathLike[str], name: str, *, quick: bool) -> Iterator[Opened]:
    """soundfile reads it if it can, and otherwise PyAV. Errors call it ``name``.

    ``quick`` is for a caller that will not read all of it, as in ``find_parts``.
    """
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
            yield _open(file, name, find_parts(file, status, quick=quick), held)
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    except soundfile.LibsndfileError as error:
        raise _corrupt(name, error.error_string) from None


def _open(file: str, name: str, parts: tuple[Part, ...], held: ExitStack) -> Opened:
    if len(parts) > MOST_PARTS:
        raise InputError(f"{name} is damaged, or is over {MOST_PARTS} files joined. {_JOIN}")
    last, reason = parts[-1], None
    if len(parts) == 1 and not (last.header or last.unstated):
        sound, reason = _through_libsndfile(system.exact_path(file), last, held)
        if sound is not None:
            return Opened([sound], last.cut_short)
    stream = held.enter_context(open(file, "rb"))  # noqa: PTH123, SIM115
    sounds: list[Sound] = []
    cut_short = False
    for part in parts:
        if cut_short or (part.cut_short and part is not last):  # Later times would be wrong.
            raise InputError(f"{name} is damaged, or is files joined of which one is cut. {_JOIN}")
        window = Window(stream, part.start, part.end, part.header)
        sound, why = (None, reason) if reason else _through_libsndfile(window, part, held)
        tracks = [sound] if sound is not None else _through_pyav(stream, part, name, why, held)
        cut_short = part.cut_short or (sound is None and tracks[0].cut_short)
        if len(parts) == 1 and (sound is None or not part.unstated):
            return Opened(tracks, cut_short)
        if len(tracks) > 1:
            raise InputError(f"{name} is files joined, with several sound tracks. {_JOIN}")
        sounds += tracks
        if part.unstated and sound is not None:
            sounds += _past_the_header(sound, stream, part, name, held)
    return Opened([Joined(sounds)], cut_short)


def _through_libsndfile(source: Any, part: Part, held: ExitStack) -> tuple[Sound | None, str]:
    """The sound, or else why libsndfile cannot give all of it."""
    if part.for_pyav:
        return None, part.for_pyav
    try:
        sound = held.enter_context(soundfile.SoundFile(source))
    except soundfile.LibsndfileError as error:
        return None, error.error_string
    if sound.frames > _UNKNOWN_LENGTH or (sound.format == "MP3" and not part.is_known):
        return None, "it does not state its length"
    return sound, ""


def _past_the_header(
    sound: Sound, stream: IO[bytes], part: Part, name: str, held: ExitStack
) -> list[Sound]:
    """The samples that a recorder went on to write after it last updated the header."""
    if sound.subtype.startswith(_HEADERLESS):
        usual = "BIG" if sound.format in ("AIFF", "AU", "CAF") else "LITTLE"
        order = usual if sound.endian == "FILE" else sound.endian
        window = Window(stream, part.end, part.end + part.unstated)
        like = sound.samplerate, sound.channels, sound.subtype, order, "RAW"
        return [held.enter_context(soundfile.SoundFile(window, "r", *like))]
    if part.unstated > _UNEXPLAINED:
        raise InputError(f"{name} {_UNSTATED}")
    return []


def _through_pyav(
    stream: IO[bytes], part: Part, name: str, reason: str, held: ExitStack
) -> list[Sound]:
    header = Window(stream, part.start, part.end).read(1024) or b""
    if part.for_pyav:
        purpose = f"{name} cannot be read yet: {part.for_pyav}, so it"
    elif stream.name.lower().rpartition(".")[2] in _CONTAINERS.split() or b"-shorten" in header:
        purpose = f"{name} cannot be read yet, as it"
    else:
        purpose = f"{_corrupt(name, reason)} If it is M4A, WebM or video, it"
    with needs_extra(purpose, "av"):
        import av  # noqa: F401
    from ctcasr.audio.io.containers import open_tracks

    def refusal(cause: str) -> InputError:
        return InputError(f"{name} {CUT_SHORT}") if part.cut_short else _corrupt(name, cause)

    return held.enter_context(open_tracks(stream, part.start, part.end + part.unstated, refusal))


def _corrupt(name: str, reason: str) -> InputError:
    return InputError(f"{name} is corrupt or not audio ({reason.rstrip('.')}). {CONVERT}")
