"""The timed words of every utterance of a corpus, a recording at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple, TypeVar

from ctcasr.audio import Recording, Waveform
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError
from ctcasr.evaluation.outputs import model_outputs
from ctcasr.models import AcousticModel
from ctcasr.recognition.alignment.script import Script
from ctcasr.recognition.alignment.texts import Doubt, TextAligner
from ctcasr.recognition.inference import joined
from ctcasr.recognition.timing import within
from ctcasr.recognition.transcript import Mismatch, Phone, Transcript, Word
from ctcasr.recognition.writers.tiers import Passage, passages_of

_MARGIN = 0.5  # seconds: one speaker's utterances that overlap by less only have generous margins
_READ_AHEAD = 240  # seconds
_LONGEST_WHOLE = 40  # seconds; a longer recording with one transcript is cut into passages

Timed = TypeVar("Timed", Word, Phone, Mismatch)


@dataclass
class Aligned:
    """A recording. All times are from its start."""

    seconds: float = 0.0
    parts: list[Transcript] = field(default_factory=list)  # of the utterances that were aligned
    passages: list[Passage] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)
    faults: list[tuple[str, str]] = field(default_factory=list)  # the others' ids, and the causes

    def channels(self) -> list[Transcript]:
        """Each one's utterances as one transcript."""
        transcripts = []
        for channel in sorted({each.channel for each in self.parts}):
            own = [each for each in self.parts if each.channel == channel]
            whole = Transcript(" ".join(each.text for each in own), [], self.seconds, channel)
            for part in own:
                count = len(whole.words)
                for each in part.mismatches:
                    first, end = each.words
                    whole.mismatches.append(replace(each, words=(first + count, end + count)))
                whole.words.extend(part.words)
            transcripts.append(whole)
        return transcripts


class _Read(NamedTuple):
    waveform: Waveform | None  # None if it cannot be read, or has been passed on
    seconds: float = 0.0
    fault: str = ""


def align_recordings(
    model: AcousticModel,
    aligner: TextAligner,
    recordings: Sequence[Sequence[Utterance]],
    progress: Progress,
) -> Iterator[Aligned]:
    """Each of the ``recordings`` is a list of its utterances. Recordings share batches."""
    recordings = list(map(_apart, recordings))
    utterances = list(chain.from_iterable(recordings))
    waveforms, taken = _read_ahead(utterances, model.sample_rate), deque[_Read]()

    def read(*_: object) -> Waveform | None:
        taken.append((found := next(waveforms))._replace(waveform=None))
        return found.waveform

    outputs = model_outputs(model, utterances, progress, read)
    for own in recordings:
        aligned = Aligned()
        for utterance, segments in zip(own, outputs, strict=False):
            _, seconds, fault = taken.popleft()
            aligned.seconds = max(aligned.seconds, utterance.start + seconds)
            try:
                if fault:
                    raise InputError(fault)
                script = _script(aligner, utterance)
                audio = joined(segments, model.vocabulary)
                words, mismatches, _, asides = alignment = aligner.align(script, audio)
            except InputError as error:
                aligned.faults.append((utterance.id, str(error)))
                continue
            aligned.asides += asides
            text, channel = " ".join(script.text.split()), utterance.channel or 1
            part = Transcript(text, within(words, seconds), seconds, channel, mismatches)
            _add(aligned, utterance, part, aligner.doubt(alignment, audio))
        if aligned.parts and any(each.start or each.end for each in own):
            with suppress(InputError), own[0].file() as (path, name):
                aligned.seconds = max(aligned.seconds, Recording.of(name, path).seconds)
        yield aligned


def _script(aligner: TextAligner, utterance: Utterance) -> Script:
    return aligner.read(utterance.text or " ".join(utterance.phones or ()))


def _add(aligned: Aligned, utterance: Utterance, part: Transcript, doubt: Doubt) -> None:
    """A script's own labels name its speakers. Otherwise the corpus does."""
    origin, is_script = round(utterance.start, 3), any(word.speaker for word in part.words)

    def moved(each: Timed) -> Timed:
        return replace(each, start=round(origin + each.start, 3), end=round(origin + each.end, 3))

    def placed(word: Word) -> Word:
        if origin:
            word = replace(moved(word), phones=tuple(map(moved, word.phones)))
        return replace(word, speaker=word.speaker or utterance.speaker)

    mismatches = list(map(moved, part.mismatches))
    end = origin + int(part.duration * 1000) / 1000
    end = min(end, round(utterance.end, 3)) if utterance.end else end
    part = replace(part, words=list(map(placed, part.words)), duration=end, mismatches=mismatches)
    aligned.parts.append(part)
    aligned.doubts.append(doubt._replace(time=round(origin + doubt.time, 3)))
    if is_script or (utterance.end is None and end - origin > _LONGEST_WHOLE and part.words):
        aligned.passages += (x._replace(start=max(x.start, origin)) for x in passages_of(part))
    else:
        whole = Passage(origin, end, part.text, part.words, utterance.speaker, part.channel)
        aligned.passages.append(whole)


def _apart(utterances: Sequence[Utterance]) -> list[Utterance]:
    """In order of time. Where one speaker's margins overlap, each keeps half."""
    ordered = sorted(utterances, key=lambda each: each.start)
    latest: dict[tuple[str | None, int | None], int] = {}
    for place, each in enumerate(ordered):
        if (before := latest.get(voice := (each.speaker, each.channel))) is not None:
            end = ordered[before].end or 0
            if ordered[before].start < each.start < end < min(each.start + _MARGIN, each.end or 0):
                middle = round((each.start + end) / 2, 3)
                ordered[before] = replace(ordered[before], end=middle)
                ordered[place] = replace(each, start=middle)
        latest[voice] = place
    return ordered


def _read_ahead(utterances: Iterable[Utterance], sample_rate: int) -> Iterator[_Read]:
    """Decoding compressed audio takes as long as a small model does, so a thread does it."""
    waiting = iter(utterances)

    def batch() -> list[_Read]:
        found, seconds = [], 0.0
        while seconds < _READ_AHEAD and (utterance := next(waiting, None)):
            try:
                waveform = utterance.read(sample_rate)
                found.append(_Read(waveform, len(waveform) / sample_rate))
            except InputError as error:
                found.append(_Read(None, fault=str(error)))
            seconds += found[-1].seconds
        return found

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(batch)
        while ready := coming.result():
            coming = pool.submit(batch)
            yield from ready
