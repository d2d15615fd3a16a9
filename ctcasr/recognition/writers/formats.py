"""A recording's transcripts, one for each channel that was transcribed, as the text of a file."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from ctcasr.recognition.transcript import Transcript
from ctcasr.recognition.writers.elan import eaf
from ctcasr.recognition.writers.praat import textgrid
from ctcasr.recognition.writers.segments import draft_segments, training_segments
from ctcasr.recognition.writers.spacing import spaced
from ctcasr.recognition.writers.subtitles import srt, vtt
from ctcasr.recognition.writers.tiers import Passage, Voice, passages_of, voices_of

_ALWAYS = "word", "start", "end", "confidence"


class Transcribed(NamedTuple):
    path: str
    channels: Sequence[Transcript]
    picked: bool = False  # they are single channels, and not the mix
    aligned: bool = False  # the words were given, so it is their times that are new
    tier: str | None = None  # its name, in formats that have tiers; None for the format's own
    folder: Path | None = None  # where its file will lie, if that is known
    passages: Sequence[Passage] | None = None  # its utterances, if a corpus gives them


class Format(NamedTuple):
    suffix: str
    write: Callable[[Transcribed], str]
    joins: bool  # several recordings' texts in a row make one file
    is_live: bool = False  # and so do a stream's utterances
    has_tiers: bool = False


def _text(recording: Transcribed) -> str:
    several = len(recording.channels) > 1
    return "".join(f"{each.channel}\t" * several + f"{each.text}\n" for each in recording.channels)


def _json(recording: Transcribed) -> str:
    rows = [{"path": recording.path, **asdict(each)} for each in recording.channels]
    # What only some words have is left out of the others.
    for row in [*rows, *(each for whole in rows for each in whole["alternatives"])]:
        row["words"] = [{k: v for k, v in x.items() if v or k in _ALWAYS} for x in row["words"]]
    return _json_lines(rows)


def _ctm(recording: Transcribed) -> str:
    """NIST's: the recording, the channel, the start, the duration, the word and its confidence."""
    name = re.sub(r"\s|^;", "_", Path(recording.path).stem)  # a line that starts ";;" is a comment
    return "".join(
        f"{name} {each.channel} {word.start:.3f} {word.end - word.start:.3f} "
        f"{'_'.join(word.word.split())} {word.confidence:.4f}\n"
        for each in recording.channels
        for word in each.words
    )


def _voices(recording: Transcribed) -> list[Voice]:
    if recording.passages is not None:
        return voices_of(recording.passages)
    voices = []
    for each in recording.channels:
        own = voices_of(passages_of(each)) or [Voice(None, each.channel)]
        if len(own) == 1:  # Its words stay the model's, even where those are letters.
            own[0].words = each.words
        voices += own
    return voices


def _textgrid(recording: Transcribed) -> str:
    return textgrid(_voices(recording), recording.channels[0].duration, recording.tier)


def _eaf(recording: Transcribed) -> str:
    return eaf(
        recording.path,
        _voices(recording),
        picked=recording.picked,
        with_words=recording.aligned,
        tier_name=recording.tier,
        folder=recording.folder,
    )


def _manifest(recording: Transcribed) -> str:
    path, rows = Path(recording.path).absolute(), []
    for transcript in recording.channels:
        channel = {"channel": transcript.channel} if recording.picked else {}
        segments = (training_segments if recording.aligned else draft_segments)(transcript)
        for start, end, words in segments:
            place = {"audio": str(path), "start": round(start, 3), "end": round(end, 3), **channel}
            who = {"speaker": words[0].speaker} if words[0].speaker else {}
            rows.append(
                {**place, **who, "text": spaced(words, [x.spoken or x.word for x in words])}
            )
        if not transcript.words:
            rows.append({"audio": str(path), **channel, "text": ""})
    return _json_lines(rows)


def _json_lines(rows: Sequence[object]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


FORMATS = {
    "text": Format(".txt", _text, joins=True, is_live=True),
    "json": Format(".json", _json, joins=True, is_live=True),
    "srt": Format(".srt", lambda recording: srt(recording.channels), joins=False),
    "vtt": Format(".vtt", lambda recording: vtt(recording.channels), joins=False),
    "ctm": Format(".ctm", _ctm, joins=True, is_live=True),
    "textgrid": Format(".TextGrid", _textgrid, joins=False, has_tiers=True),
    "eaf": Format(".eaf", _eaf, joins=False, has_tiers=True),
    "manifest": Format(".jsonl", _manifest, joins=True),
}
