"""A recording's transcripts, one for each channel that was transcribed, as the text of a file."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from ctcasr.corpora.read.annotations.trigraphs import as_literal
from ctcasr.recognition.transcript import Transcript, Word
from ctcasr.recognition.writers.elan import eaf
from ctcasr.recognition.writers.segments import draft_segments, training_segments
from ctcasr.recognition.writers.subtitles import spaced, srt, vtt


class Transcribed(NamedTuple):
    path: str
    channels: Sequence[Transcript]
    picked: bool = False  # they are single channels, and not the mix
    aligned: bool = False  # the words were given, so it is their times that are new
    tier: str | None = None  # its name, in formats that have tiers; None for the format's own
    folder: Path | None = None  # where its file will lie, if that is known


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
    return _json_lines([{"path": recording.path, **asdict(each)} for each in recording.channels])


def _ctm(recording: Transcribed) -> str:
    """NIST's: the recording, the channel, the start, the duration, the word and its confidence."""
    name = re.sub(r"\s|^;", "_", Path(recording.path).stem)  # a line that starts ";;" is a comment
    return "".join(
        f"{name} {each.channel} {word.start:.3f} {word.end - word.start:.3f} "
        f"{'_'.join(word.word.split())} {word.confidence:.4f}\n"
        for each in recording.channels
        for word in each.words
    )


def _textgrid(recording: Transcribed) -> str:
    """Praat's long text form, with a tier of words for each channel."""
    duration = recording.channels[0].duration
    span = ["xmin = 0", f"xmax = {duration:.6f}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *span]
    lines += ["tiers? <exists>", f"size = {len(recording.channels)}", "item []:"]
    for tier, transcript in enumerate(recording.channels, 1):
        intervals = list(_intervals(transcript.words, duration))
        name = recording.tier or "words"
        if len(recording.channels) > 1:
            name += f" {transcript.channel}"
        head = ['class = "IntervalTier"', f"name = {_praat_text(name)}", *span]
        lines += [f"    item [{tier}]:", *(" " * 8 + line for line in head)]
        lines.append(f"        intervals: size = {len(intervals)}")
        for number, (start, end, text) in enumerate(intervals, 1):
            fields = f"xmin = {start:.6f}", f"xmax = {end:.6f}", f"text = {_praat_text(text)}"
            lines += [f"        intervals [{number}]:", *(" " * 12 + line for line in fields)]
    return "\n".join(lines) + "\n"


def _praat_text(text: str) -> str:
    return '"' + as_literal(text).replace('"', '""') + '"'


def _intervals(words: Sequence[Word], duration: float) -> Iterator[tuple[float, float, str]]:
    """A tier has no holes and no empty spans, so a word that takes no time joins what follows."""
    groups: list[list[Word]] = [[]]
    for word in words:
        groups[-1].append(word)
        if word.end > word.start:
            groups.append([])
    unplaced, time = groups.pop(), 0.0
    for group in groups:
        *timeless, word = group
        if word.start > time:
            yield time, word.start, spaced(timeless)
            group = [word]
        time = word.end
        if word is groups[-1][-1] and duration - time < 1e-6:
            group = [*group, *unplaced]
        yield word.start, word.end, spaced(group)
    if duration - time >= 1e-6:
        yield time, duration, spaced(unplaced)


def _eaf(recording: Transcribed) -> str:
    return eaf(
        recording.path,
        recording.channels,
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
            rows.append({**place, "text": spaced(words)})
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
