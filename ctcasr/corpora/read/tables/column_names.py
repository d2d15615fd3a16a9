"""What a column's name says: which of ours it is or may be, and in what unit its times are."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from ctcasr.errors import InputError

NONE = "none"  # in ``data.columns``: the table has no such column, whatever it seems to have
TIMES = "start", "end", "offset", "duration"

# Our name for each column, then NeMo's, Common Voice's and DeepSpeech's.
_COLUMNS = {
    "audio": ("audio", "audio_filepath", "path", "wav_filename", "audio_filename", "audio_file"),
    "text": ("text", "sentence", "transcript", "transcription", "normalized_text"),
    "text_filepath": ("text_filepath",),
    "id": ("id",),
    "speaker": ("speaker", "speaker_id", "client_id"),
    "split": ("split",),
    "channel": ("channel",),
    "start": ("start",),
    "end": ("end",),
    "offset": ("offset",),
    "duration": ("duration",),
    "phones": ("phones",),
}
# For each of ours, the words that mean it and those that only may.
_WORDS = {
    "start": ("(t|seg|utt)?(start|begin|beginning|onset)(time)?|beg|[tx]min|stime", "from|in|t0"),
    "end": ("(t|seg|utt)?(end|ending|stop|finish)(time)?|[tx]max|etime", "to|until|out|t1"),
    "offset": ("offset", ""),
    "duration": ("duration|dur", "length|len"),
    "speaker": (
        "(speaker|spk|spkr)(id|name)?|talker|participant|informant|consultant|narrator|reader",
        "user(id|name)?|subject|person|who|voice|actor|speakers",
    ),
    "split": ("splits?|subset|partition|set", ""),
    "channel": ("", "channel(id)?|chan|ch|track|side"),
}
_BESIDE_A_TIME = re.compile("t|time|timestamp|timecode|at|in|of|seg|segment|utt|utterance|audio")
_BESIDE_A_NAME = re.compile("id|name|code|label|no|nr|number|index|selector|data|dataset")
# The first that fits a name's words. ELAN's are "hh:mm:ss.ms", "ss.msec", "msec", "PAL" and "NTSC".
_UNITS = {
    "hh:mm:ss": "hh? mm? ss?( ms| msec| m{3}| s{3}| f{3})?|hms",
    "mm:ss": "(mm?|min) (ss?|sec)( ms| msec)?",
    "seconds": "ss msec|ss?|secs?|seconds?",
    "milliseconds": "ms|msecs?|millis|milliseconds?",
    "other": "samples?|frames?|pal|ntsc|mins?|minutes?|hours?|[ucnµ]s|(micro|centi|nano)seconds?",
}


class Meaning(NamedTuple):
    ours: str = ""  # the column that it is or may be, if any
    is_sure: bool = False
    unit: str = ""  # one of ``_UNITS``, if it names one
    stem: tuple[str, ...] = ()  # its words, but for the unit


@lru_cache(1000)
def meaning_of(name: str) -> Meaning:
    """As ``beginTime``, ``Start (s)`` and ``End Time - ss.msec`` are times."""
    spaced = " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    unit = ""
    for each, spelling in _UNITS.items():
        spaced, count = re.subn(rf"\b(?:{spelling})\b", "", spaced, count=1)
        if count:
            unit = each
            break
    stem, likeliest = tuple(spaced.split()), ""
    for is_sure in (True, False):
        for ours, (sure, possible) in _WORDS.items():
            rest = [x for x in stem if not re.fullmatch(sure if is_sure else possible, x)]
            if len(rest) == len(stem):
                continue
            beside = _BESIDE_A_TIME if ours in TIMES else _BESIDE_A_NAME
            if all(map(beside.fullmatch, rest)):
                return Meaning(ours, is_sure and unit != "other", unit, stem)
            if is_sure and ours in TIMES:  # "original_start" may be one, but "speaker_age" is none
                likeliest = likeliest or ours
    return Meaning(likeliest, False, unit, stem)


def plain_name(name: str) -> str:
    return "_".join(name.lower().split())


def accepted_names(columns: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """The plain names that each of ours has for certain. ``columns`` maps ours to a table's own."""
    for ours in columns:
        if ours not in _COLUMNS:
            raise InputError(
                f"data.columns has the key {ours!r}, but its keys are {', '.join(_COLUMNS)}. "
                "Each one's value is the manifest's own name for that column."
            )
    mapped = {ours: plain_name(str(theirs)) for ours, theirs in columns.items()}
    return {
        ours: (mapped[ours],)
        if ours in mapped
        else tuple(name for name in names if name not in mapped.values())
        for ours, names in _COLUMNS.items()
    }
