"""Which way each word was said, and when its phones begin and end, once the words are placed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice, pairwise, product

import numpy as np
from numpy.typing import NDArray

from ctcasr.lattice import forced_align
from ctcasr.lattice.graph import Graph
from ctcasr.lattice.topology import Chain, sentence_graph
from ctcasr.models import AcousticModel, LogProbs
from ctcasr.recognition.alignment.pronouncing import Said
from ctcasr.recognition.inference import Segment
from ctcasr.recognition.timing import frames_at, seconds_at, with_priors
from ctcasr.recognition.transcript import Mismatch, Phone, Word

_SCALE = 0.5  # on the scores, as frames in a row are far from independent
_WORST = 20.0  # nats below a frame's best unit, at most
_STRAY, _UNSPELT = 8.0, 3.0  # the same, for speech in a pause and for a word with no phones
_SHORTEST_PAUSE = 0.04  # seconds
_SECTION = 20.0  # seconds of speech that are aligned at once
_MARGIN = 1.0  # seconds of a pause that go with the words beside it
_MOST_WAYS = 32  # of a written word, for a CTC model


def by_hmm(
    model: AcousticModel,
    states: Mapping[int, Sequence[int]],
    audio: Segment,
    words: Sequence[Word],
    said: Sequence[Said],
    mismatches: Sequence[Mismatch],
) -> list[Word]:
    """With a model made for timing. Words that do not fit keep their times, and get no phones."""
    timed, frames = list(words), len(audio.log_probs)
    for a, b, *span in _sections(words, mismatches):
        first, end = frames_at(model, np.array(span)).round().clip(0, frames).astype(int).tolist()
        if first < end:
            log_probs = with_priors(model, audio.since(first).until(end).search_input())
            timed[a:b] = _aligned(model, states, log_probs, first, words[a:b], said[a:b])
    for place, (word, following) in enumerate(pairwise(timed)):  # where one kept its rough times
        if following.start < word.end:
            if following.phones:
                start = min(word.start, following.start)
                timed[place] = replace(word, start=start, end=following.start)
            else:
                end = max(following.end, word.end)
                timed[place + 1] = replace(following, start=word.end, end=end)
    return timed


def _sections(
    words: Sequence[Word], mismatches: Sequence[Mismatch]
) -> Iterator[tuple[int, int, float, float]]:
    """Half-open spans of words that fit the audio, and the seconds between which each lies."""
    misfits = {place for each in mismatches for place in range(*each.words)}
    strays = {each.words[0]: each for each in mismatches if each.kind == "speech"}
    cuts = sorted({0, len(words), *(edge for each in mismatches for edge in each.words)})
    gaps = [np.inf, *(b.start - a.end for a, b in pairwise(words)), np.inf]
    for a, last in pairwise(cuts):
        while a < last and a not in misfits:
            b = a + 1
            while b < last and words[b].end - words[a].start < _SECTION:
                b += 1
            if b < last:  # at the longest pause in the second half
                b = max(range((a + b + 1) // 2, b + 1), key=gaps.__getitem__)
            before = words[a].start - strays[a].end if a in strays else gaps[a]
            after = strays[b].start - words[b - 1].end if b in strays else gaps[b]
            start, end = words[a].start, words[b - 1].end
            yield a, b, start - min(before / 2, _MARGIN), end + min(after / 2, _MARGIN)
            a = b


def _aligned(
    model: AcousticModel,
    states: Mapping[int, Sequence[int]],
    log_probs: LogProbs,
    first: int,
    words: Sequence[Word],
    said: Sequence[Said],
) -> list[Word]:
    """The best path chooses pronunciations and pauses. Each boundary is then its mean over all."""
    pause, anything = model.vocabulary.blank, log_probs.shape[1]
    below = np.maximum(log_probs - log_probs.max(axis=1, keepdims=True), -_WORST)
    below[:, pause] = np.maximum(below[:, pause], -_STRAY)
    scores = _SCALE * np.column_stack([below, np.full(len(below), -_UNSPELT, "f")])
    spoken = [(place, ways) for place, each in enumerate(said) for ways in each or [[]]]
    chains = [
        [Chain([x for unit in way.units for x in states[unit]], way.log_prob) for way in ways]
        or [Chain([anything] * 3)]
        for _, ways in spoken
    ]
    shortest = Chain([pause] * max(round(_SHORTEST_PAUSE / model.frame_seconds), 1))
    graph, owners, chosen = sentence_graph(chains, shortest)
    score, path = graph.best_path(scores)
    if score == -np.inf:
        return list(words)
    visited = path[np.diff(path, prepend=-1) != 0]
    _, shares = Graph.chain(graph.units[visited]).posteriors(scores, np.arange(len(visited)))
    edges = np.concatenate([[0], shares.sum(axis=0, dtype=float).cumsum()])
    times, at = seconds_at(model, first + edges).tolist(), 0
    spans: list[list[float]] = [[] for _ in words]
    phones: list[list[Phone]] = [[] for _ in words]
    for owner, run in groupby(owners[visited].tolist()):
        start, at = at, at + len([*run])
        if owner >= 0:
            place, ways = spoken[owner]
            spans[place] += times[start], times[at]
            if ways:
                labels = ways[chosen[visited[start]]].phones
                phones[place] += _phones(
                    labels, times[start : at + 1 : (at - start) // len(labels)]
                )
    return [
        replace(word, start=span[0], end=span[-1], phones=tuple(own))
        for word, span, own in zip(words, spans, phones, strict=True)
    ]


def by_ctc(
    model: AcousticModel, audio: Segment, words: Sequence[Word], said: Sequence[Said]
) -> Iterator[Word]:
    """With any other phone model. Phones part midway between the frames that mark them."""
    for word, own in zip(words, said, strict=True):
        frames = frames_at(model, np.array([word.start, word.end])).clip(min=0)
        first, end = int(frames[0]), int(np.ceil(frames[1]))
        log_probs, found = with_priors(model, audio.since(first).until(end).search_input()), []
        for ways in islice(product(*own), _MOST_WAYS if own else 0):
            with suppress(ValueError):  # There are too few frames.
                units = [unit for way in ways for unit in way.units]
                path = forced_align(log_probs, units, blank=model.vocabulary.blank)
                found.append((path.score + sum(way.log_prob for way in ways), path.spans, ways))
        if found and word.start < word.end:
            _, spans, ways = max(found, key=lambda each: each[0])
            inner: NDArray[np.float64] = np.array([a.end + b.start for a, b in pairwise(spans)]) / 2
            times = seconds_at(model, first + inner).clip(word.start, word.end).tolist()
            labels = [phone for way in ways for phone in way.phones]
            yield replace(word, phones=_phones(labels, [word.start, *times, word.end]))
        else:
            yield word


def _phones(labels: Sequence[str], edges: Sequence[float]) -> tuple[Phone, ...]:
    return tuple(map(Phone, labels, edges, edges[1:]))
