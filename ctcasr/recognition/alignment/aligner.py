"""Timing a known text, which may hold more or less than the audio does.

The target is the words' units with a *gap* around each word. A gap is a wildcard: it takes blanks
and word boundaries at their own probability, and any other frame at its best unit's, less a
penalty. So it absorbs speech that the text leaves out. A word that the model cannot spell is a
wildcard too, with a smaller penalty. Text that the audio lacks is given rows that take no time.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcasr.audio.vad import runs
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.display.clock import clock
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError
from ctcasr.lattice import forced_align
from ctcasr.models import LogProbs
from ctcasr.recognition.alignment.anchors import find_anchors
from ctcasr.recognition.alignment.numbers import choose_readings
from ctcasr.recognition.alignment.writing import Written
from ctcasr.recognition.inference import Segment
from ctcasr.recognition.timing import Timing, placed, seconds_at, with_priors
from ctcasr.recognition.transcript import Mismatch, Word
from ctcasr.text import frames_to_spell

MAX_HOURS = 24

# The wildcards, as labels that count back from the end of a row, and their penalties in nats.
_GAP_IN_SENTENCE, _GAP_AT_END, _UNSPELT = -3, -2, -1
_PENALTIES = (3.0, 2.0, 1.0)
_WORST = 10.0  # nats below a frame's best, at most: a model is never as sure as it may claim
_SPARE = 5.0  # what a label costs in a row that takes no time
_SURPLUS = 12  # units more than were heard, from which a section gets such rows
_MAX_CELLS = 4e10  # in one section's lattice: two hours without an anchor, and a minute's work

_FITS = 3.0  # nats a unit: text that costs less fits the audio
_MISFIT = 50.0  # nats over that, in a stretch of words, for a warning
_STRAY_UNITS = 6  # in one gap, for a warning
_MOST_WARNINGS = 50


class _Timed(NamedTuple):
    """For each label of the target."""

    starts: NDArray[np.float64]  # in frames
    ends: NDArray[np.float64]
    costs: NDArray[np.float64]  # nats below the best unit, at the label's best frame
    peaks: NDArray[np.float64]  # its log-probability there


def align_words(
    model: Timing, audio: Segment, written: Sequence[Written], progress: Progress
) -> tuple[list[Word], list[Mismatch]]:
    log_probs = with_priors(model, audio.search_input())
    timed, places, greedy_at = _time_labels(log_probs, written, model.vocabulary, progress)
    if any(word.others for word in written):
        spans = [(timed.starts[a], timed.ends[b - 1]) for a, b in places]
        if (chosen := choose_readings(written, spans, log_probs, model.vocabulary)) != written:
            written = chosen
            timed, places, greedy_at = _time_labels(log_probs, written, model.vocabulary, progress)

    spans, confidences = [], []
    for word, (a, b) in zip(written, places, strict=True):
        start, end = timed.starts[a], timed.ends[b - 1]
        if not word.units and len(
            inside := greedy_at[slice(*greedy_at.searchsorted([start, end]))]
        ):
            start, end = inside[0], min(inside[-1] + 1, end)  # a wildcard takes silence too
        spans.append((start, end))
        confidences.append(float(np.exp(timed.peaks[a:b].mean())) if word.units else 0.0)
    _share_out(spans, written, log_probs.argmax(axis=1), greedy_at, model.vocabulary)
    words = placed(model, audio, [word.word for word in written], spans, confidences)

    excess = [
        (timed.costs[a:b] - _FITS).sum() if word.units else 0
        for word, (a, b) in zip(written, places, strict=True)
    ]
    mismatches = [
        Mismatch("text", words[a].start, words[b - 1].end, written[a].line, (a, b))
        for a, b in _heaviest_stretches(excess, _MISFIT)
    ]
    misfits = {place for each in mismatches for place in range(each.words[0], each.words[1] + 1)}
    edges = [0, *(edge for span in spans for edge in span), len(log_probs)]
    for place, (a, b) in enumerate(greedy_at.searchsorted(edges).reshape(-1, 2)):
        if b - a >= _STRAY_UNITS and place not in misfits:
            start, end = seconds_at(model, greedy_at[[a, b - 1]] + np.array([0.0, 1.0])).tolist()
            line = written[min(place, len(written) - 1)].line
            mismatches.append(Mismatch("speech", start, end, line, (place, place)))
    mismatches.sort(key=lambda each: each.start)
    return words, mismatches


def _time_labels(
    log_probs: LogProbs, written: Sequence[Written], vocabulary: Vocabulary, progress: Progress
) -> tuple[_Timed, list[tuple[int, int]], NDArray[np.intp]]:
    """Also each word's span of labels, and the frames at which greedy decoding spells something."""
    labels, places = [_GAP_AT_END], []
    for word in written:
        units = word.units or [_UNSPELT]
        places.append((len(labels), len(labels) + len(units)))
        labels += [*units, _GAP_AT_END if word.ends else _GAP_IN_SENTENCE]
    target = np.array(labels)

    spells = np.array([*map(bool, vocabulary.spellings), False, False, False])
    best = log_probs.argmax(axis=1)
    greedy_at = np.flatnonzero(spells[best] & (np.diff(best, prepend=-1) != 0))
    spelt_at = np.flatnonzero(spells[target])
    anchors = find_anchors(target[spelt_at].tolist(), best[greedy_at].tolist())
    cuts = [(0, 0), *((spelt_at[i], greedy_at[j]) for i, j in anchors), (len(target), len(best))]
    sections = []
    for done, ((a, first), (b, end)) in enumerate(pairwise(cuts), 1):
        surplus = spells[target[a:b]].sum() - np.ptp(greedy_at.searchsorted([first, end]))
        starts, ends, *rest = _section(log_probs[first:end], target[a:b], vocabulary, surplus)
        sections.append((starts + first, ends + first, *rest))
        progress("Aligning", done, len(cuts) - 1)
    return _Timed(*map(np.concatenate, zip(*sections, strict=True))), places, greedy_at


def _share_out(
    spans: list[Any],
    written: Sequence[Written],
    best: NDArray[np.intp],
    greedy_at: NDArray[np.intp],
    vocabulary: Vocabulary,
) -> None:
    """Wildcards in a row cost the same however they divide their speech. Greedy words decide."""
    for unspelt, run in groupby(range(len(written)), lambda place: not written[place].units):
        places = list(run)
        if not unspelt or len(places) == 1:
            continue
        first, end = spans[places[0]][0], spans[places[-1]][1]
        frames = greedy_at[slice(*greedy_at.searchsorted([first, end]))]
        if len(frames) < len(places):
            continue
        words = vocabulary.word_spans(best[frames[0] : frames[-1] + 1].tolist())
        starts = np.flatnonzero(np.isin(frames - frames[0], [start for start, _ in words]))
        starts = starts if len(starts) >= len(places) else np.arange(len(frames))
        cuts = [share[0] for share in np.array_split(starts, len(places))[1:]]
        for place, own in zip(places, np.split(frames, cuts), strict=True):
            spans[place] = own[0], min(own[-1] + 1, end)


def _section(
    log_probs: LogProbs, target: NDArray[np.int64], vocabulary: Vocabulary, surplus: int
) -> _Timed:
    blank, best = vocabulary.blank, log_probs.max(axis=1, keepdims=True)
    below = np.maximum(log_probs - best, -_WORST)
    idle = below[:, [not spelling for spelling in vocabulary.spellings]].max(axis=1, keepdims=True)
    rows = np.hstack([below, np.maximum(idle, -np.array(_PENALTIES, np.float32))])
    frames = np.arange(len(rows))
    # A gap needs a row. Where words part with no unit between them, a frame becomes two.
    parts = 1 if vocabulary.spaced else 2
    rows, frames = rows.repeat(parts, axis=0) / parts, frames.repeat(parts)
    starts = np.arange(len(rows)) / parts
    ends = starts + 1 / parts

    # The first and last gaps may fall outside the audio, and unspoken text in the longest pause.
    lacking = max(frames_to_spell(target.tolist()) - len(rows), 2 * surplus * (surplus >= _SURPLUS))
    pause = max(runs(idle[:, 0] == 0), key=lambda span: span[1] - span[0], default=(0, 0))
    where = [0, *[sum(pause) // 2 * parts] * lacking, len(rows)]
    if (len(rows) + lacking) * len(target) > _MAX_CELLS:
        raise InputError(
            f"About {len(target)} characters of the text in a row match nothing in the audio. "
            "Check that the two belong together, and cut the text to what is spoken."
        )
    spare = np.full(rows.shape[1], -_SPARE, np.float32)
    spare[[blank, _GAP_IN_SENTENCE, _GAP_AT_END]] = 0
    instants = np.array(where) / parts
    rows, frames = np.insert(rows, where, spare, axis=0), np.insert(frames, where, -1)
    starts, ends = np.insert(starts, where, instants), np.insert(ends, where, instants)

    found = forced_align(rows, target % rows.shape[1], blank=blank)
    _, first, last, _ = map(np.array, zip(*found.spans, strict=True))
    steps = np.where(frames < 0, -_WORST, rows[np.arange(len(rows)), found.path] * parts)
    steps[found.path == blank] = -np.inf
    peaks = np.maximum.reduceat(steps + np.where(frames < 0, 0, best[frames, 0]), first)
    return _Timed(starts[first], ends[last - 1], -np.maximum.reduceat(steps, first), peaks)


def _heaviest_stretches(values: Sequence[float], least: float) -> Iterator[tuple[int, int]]:
    """Spans whose values add up to ``least`` or more, and that lose by growing or shrinking."""
    start = end = 0
    total = peak = 0.0
    for place, value in enumerate([*values, -np.inf]):
        total += value
        if total > peak:
            peak, end = total, place + 1
        elif total <= max(peak - least, 0):
            if peak >= least:
                yield start, end
            start, total, peak = place + 1, 0.0, 0.0


def warn_of(mismatches: Sequence[Mismatch], written: Sequence[Word]) -> None:
    for each in mismatches[:_MOST_WARNINGS]:
        (a, b), when = each.words, f"{clock(each.start)} to {clock(each.end)}"
        shown = [word.word for word in written[min(a, len(written) - 1) : max(b, a + 1)]]
        quoted = '"' + " ".join([*shown[:4], "...", *shown[-3:]] if len(shown) > 8 else shown) + '"'
        if each.kind == "text":
            message = f"Line {each.line}, {quoted}, does not match the audio at {when}."
        else:
            side = "before" if a < len(written) else "after"
            message = (
                f"The speech at {when}, {side} {quoted} in line {each.line}, is not in the text."
            )
        warnings.warn(message, stacklevel=3)
    if (more := len(mismatches) - _MOST_WARNINGS) > 0:
        warnings.warn(f"The text and the audio differ in {more} more places.", stacklevel=3)
