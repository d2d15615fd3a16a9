"""A long recording's timed words as utterances, to train on or to correct."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from ctcasr.recognition.alignment.readings import UNSPOKEN
from ctcasr.recognition.transcript import Transcript, Word
from ctcasr.recognition.writers.spacing import break_strength, split_at_pauses, whole_words

# All in seconds.
_LONGEST = 15.0
_PAUSE = 0.5  # always ends a segment
_MARGIN = 0.25  # of the pause on each side, or half of a shorter one

_LEAST_CONFIDENCE = 0.05  # in a number's reading

_log = logging.getLogger(__name__)


def training_segments(transcript: Transcript) -> Iterator[tuple[float, float, Sequence[Word]]]:
    """Each one's start, end and words.

    Words that do not match the audio are cut out, and so are numbers and signs of which it is
    not known how they were said.
    """
    words = transcript.words
    breaks = {place for each in transcript.mismatches for place in each.words}
    misfits = {place for each in transcript.mismatches for place in range(*each.words)}
    stray = {each.words[0]: each for each in transcript.mismatches if each.kind == "speech"}
    unknown = {place for place, word in enumerate(words) if not _is_written_out(word)}
    breaks |= {*unknown, *(place + 1 for place in unknown)}
    breaks |= {*accumulate(map(len, split_at_pauses(words, _PAUSE)))}
    kept = 0
    for first, last in pairwise(sorted({0, len(words), *breaks})):
        for a, b in _short_enough(words, first, last):
            is_scrap = b - a == 1 and not unknown.isdisjoint((a - 1, a, b))
            if is_scrap or a in misfits or not 0 < words[b - 1].end - words[a].start <= _LONGEST:
                continue
            start, end = words[a].start, words[b - 1].end
            before = stray[a].end if a in stray else words[a - 1].end if a else -start
            after = words[b].start if b < len(words) else 2 * transcript.duration - end
            after = stray[b].start if b in stray else after
            start -= min(max(start - before, 0) / 2, _MARGIN)
            end += min(max(after - end, 0) / 2, _MARGIN)
            kept += b - a
            yield round(start, 3), round(end, 3), words[a:b]
    if kept < len(words):
        _log.info(
            "The manifest has %d of the %d words. The rest do not match the audio, or are "
            "numbers or signs whose words are not known.",
            kept,
            len(words),
        )


def _is_written_out(word: Word) -> bool:
    if not UNSPOKEN.search(word.word):
        return True
    return word.confidence >= _LEAST_CONFIDENCE  # It is 0 if the model could not spell it.


def draft_segments(transcript: Transcript) -> Iterator[tuple[float, float, Sequence[Word]]]:
    """The same with every word kept. Words that take no time go with their neighbours."""
    groups: list[list[Word]] = []
    for run in split_at_pauses(whole_words(transcript.words), _PAUSE):
        for a, b in _short_enough(run, 0, len(run)):
            if groups and (
                run[b - 1].end <= run[a].start or groups[-1][-1].end <= groups[-1][0].start
            ):
                groups[-1] += run[a:b]
            else:
                groups.append(list(run[a:b]))
    for place, words in enumerate(groups):
        start, end = words[0].start, words[-1].end
        earliest = (groups[place - 1][-1].end + start) / 2 if place else 0
        latest = (
            (end + groups[place + 1][0].start) / 2
            if words is not groups[-1]
            else transcript.duration
        )
        yield max(start - _MARGIN, earliest), min(end + _MARGIN, latest), words


def _short_enough(words: Sequence[Word], start: int, end: int) -> Iterator[tuple[int, int]]:
    while words[end - 1].end - words[start].start > _LONGEST and end - start > 1:
        reach = start + 1
        while words[reach].end - words[start].start <= _LONGEST:
            reach += 1
        cuts = range(start + max((reach - start) // 4, 1), reach + 1)
        cut = max(cuts, key=lambda place: break_strength(words[place - 1], words[place]))
        yield start, cut
        start = cut
    yield start, end
