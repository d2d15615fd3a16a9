"""A list of utterances as recordings and stretches of them, in which marks can be found."""

from __future__ import annotations

import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.identify import fingerprints as acoustic
from ctcasr.corpora.identify.cache import cached
from ctcasr.corpora.identify.files import digest, digest_of, size_of
from ctcasr.corpora.identify.marks import MARK, Marks, Places, Rows, overlap, seconds_of
from ctcasr.corpora.identify.suspects import Search, Suspects
from ctcasr.corpora.listing import column, taken
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError
from ctcasr.files.paths import last_name
from ctcasr.threads import available_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

MANY = 10_000  # recordings, above which their headers are not read
_WORTH_CACHING = 100  # recordings that are searched
_WINDOW = 30.0  # seconds of a recording that are searched at once
_SET_ON_IMPORT = "KMP_DUPLICATE_LIB_OK"  # by threadpoolctl; child processes would inherit it


class Matches(NamedTuple):
    """Pairs of an utterance and a mark that share speech."""

    places: Places
    marks: Places


class _Located(NamedTuple):
    """Marks that lie in one recording."""

    stretches: Places  # of that recording
    numbers: Places  # of the marks
    rows: Rows  # theirs, with that recording's times


class Speech:
    """Utterances are given by their places in the list. Files are opened only as need arises."""

    def __init__(self, utterances: Sequence[Utterance], progress: Progress = silent) -> None:
        self.utterances, self._progress = utterances, progress
        self._fingerprints: dict[int, acoustic.Fingerprints] = {}

        def numbers(name: str, otherwise: float, kind: str) -> NDArray[Any]:
            values = (each or otherwise for each in column(utterances, name))
            return np.fromiter(values, kind, len(utterances))

        files = zip(column(utterances, "audio"), column(utterances, "cell"), strict=True)
        self._firsts, self._recording = _grouped(np.fromiter(map(hash, files), np.int64))
        self._start, self._end = numbers("start", 0, "f4"), numbers("end", np.inf, "f4")
        self._channel = numbers("channel", 0, "i2")
        self._is_large = len(self._firsts) > MANY
        # Each of these is 0 until it is needed.
        self._digests = np.zeros(len(self._firsts), np.int64)
        self._suffixes = np.zeros(len(self._firsts), np.int16)
        self._clues = np.zeros(len(utterances), np.int64)

    def marks(self, places: Places) -> Marks:
        """Those of the utterances at ``places``. Repeats of a stretch have one between them."""
        places = places[self._distinct(places)[0]]
        self._need_digests(self._recording[places])
        return Marks(self._rows(places), lambda some: self._fingerprints_of(places, some))

    def find(self, marks: Marks, places: Places, *, thoroughly: bool = False) -> Matches:
        """Which of the utterances at ``places`` share speech with which of the ``marks``.

        Within a file, the times tell. Where they find nothing, recordings are searched for the
        marks' fingerprints: all of them if ``thoroughly``, or else the likely copies.
        """
        if not len(marks) or not len(places):
            return Matches(places[:0], places[:0])
        firsts, stretch = self._distinct(places)
        distinct = places[firsts]
        recording = self._recording[distinct]
        self._need_digests(recording[np.isin(self._sizes[recording], marks.rows["size"])])
        rows = self._rows(distinct)
        pairs = _pairs(rows, _in_their_files(rows, marks))
        is_open = np.isin(rows["clue"], marks.rows["clue"]) | ~np.isnan(rows["length"]) | thoroughly
        is_open[pairs[0]] = False
        groups = [own for _, own in _members(recording, np.flatnonzero(is_open))]

        def by_sound(searches: Sequence[Search]) -> Places:
            def search() -> Places:
                return _pairs(rows, self._by_sound(distinct, rows, searches, marks))

            # What stored marks find also depends on which fingerprints were kept.
            if len(searches) < _WORTH_CACHING or not marks.rows["clue"].all():
                return search()
            return cached(self._question(distinct, searches, marks), search)

        suspects = Suspects(rows, groups, marks.rows)
        if thoroughly:
            searches = suspects.everywhere()
        else:
            searches = suspects.affordable(lambda sample: by_sound(sample).size > 0)
        return _for_each_utterance(np.hstack([pairs, by_sound(searches)]), places, stretch)

    def _question(
        self, places: Places, searches: Sequence[Search], marks: Marks
    ) -> Iterator[NDArray[Any]]:
        """What is sought where, by the content of the files."""
        searched = places[np.concatenate([each.stretches for each in searches])]
        self._need_digests(self._recording[searched])
        for rows in (marks.rows, self._rows(searched)):
            yield from (rows[name] for name in MARK.names or () if name != "clue")
        for each in searches:
            yield from (each.stretches, np.packbits(each.wanted()))

    def _by_sound(
        self, places: Places, rows: Rows, searches: Sequence[Search], marks: Marks
    ) -> Iterator[_Located]:
        is_wanted = np.zeros(len(marks), bool)
        for each in searches:
            is_wanted |= each.wanted()
        known = marks.fingerprints(np.flatnonzero(is_wanted))

        def carry_out(search: Search) -> list[tuple[int, float]]:
            utterance = self.utterances[places[search.stretches[0]]]
            return _search(utterance, rows[search.stretches], known[search.wanted()[known["mark"]]])

        for search, hits in zip(searches, self._each(carry_out, searches), strict=True):
            if hits:
                numbers, starts = map(np.array, zip(*hits, strict=True))
                located = marks.rows[numbers]
                ends = starts + seconds_of(located, acoustic.EVERY)
                located["start"], located["end"], located["channel"] = starts, ends, 0
                yield _Located(search.stretches, numbers, located)

    def _distinct(self, places: Places) -> tuple[Places, Places]:
        key = self._recording[places].astype(np.int64)
        for part in (self._start.view("i4"), self._end.view("i4"), self._channel):
            key = key * 0x2545F4914F6CDD1D + part[places]
        return _grouped(key)

    def _rows(self, places: Places) -> Rows:
        rows, recording = np.zeros(len(places), MARK), self._recording[places]
        rows["size"], rows["digest"] = self._sizes[recording], self._digests[recording]
        rows["cell"] = self._cells[recording]
        rows["start"], rows["end"] = self._start[places], self._end[places]
        rows["channel"], rows["length"] = self._channel[places], self._lengths[recording]
        self._need_clues(places)
        rows["suffix"], rows["clue"] = self._suffixes[recording], self._clues[places]
        return rows

    def _need_clues(self, places: Places) -> None:
        """In a large corpus a transcript alone is too common, so the file's name must agree."""
        places = places[self._clues[places] == 0]
        chosen, suffixes, clues = taken(self.utterances, places), array("q"), array("q")
        for path, text in zip(column(chosen, "audio"), column(chosen, "text"), strict=True):
            stem, _, suffix = last_name(path).rpartition(".")
            suffixes.append(_suffix_digest(suffix))
            clues.append(hash((text.casefold(), stem if self._is_large else "")))
        self._suffixes[self._recording[places]], self._clues[places] = suffixes, clues

    @cached_property
    def _cells(self) -> NDArray[np.int64]:
        """Unlike a cell's content, which takes reading the shard, this is known in any corpus."""
        found, of_shard = np.zeros(len(self._firsts), np.int64), cache(digest_of)
        if any(column(self.utterances, "cell")):
            recordings = taken(self.utterances, self._firsts)
            pairs = zip(column(recordings, "audio"), column(recordings, "cell"), strict=True)
            for number, (shard, cell) in enumerate(pairs):
                found[number] = of_shard(shard) ^ (cell[1] << 32 | cell[2]) if cell else 0
        return found

    @cached_property
    def _sizes(self) -> NDArray[np.int64]:
        recordings = taken(self.utterances, self._firsts)
        if self._is_large:
            return np.fromiter(map(size_of, column(recordings, "audio")), np.int64)
        return np.fromiter((_of_file(each, size_of) for each in recordings), np.int64)

    @cached_property
    def _lengths(self) -> NDArray[np.float32]:
        lengths = np.full(len(self._firsts), np.nan, np.float32)
        for number, each in enumerate(
            () if self._is_large else taken(self.utterances, self._firsts)
        ):
            with suppress(InputError):
                lengths[number] = replace(each, start=0.0, end=None).seconds()
            self._progress("Reading audio headers", number + 1, len(lengths))
        return lengths

    def _need_digests(self, numbers: Places) -> None:
        numbers = numbers[self._digests[numbers] == 0]
        if self._is_large:
            self._digests[numbers] = self._cells[numbers]
        numbers = np.unique(numbers[self._digests[numbers] == 0])
        recordings = taken(self.utterances, self._firsts[numbers])
        self._digests[numbers] = [_of_file(each, digest_of) for each in recordings]

    def _fingerprints_of(self, places: Places, some: Places) -> acoustic.Fingerprints:
        def take(place: int) -> acoustic.Fingerprints:
            try:
                return acoustic.fingerprints(self.utterances[place].read(acoustic.SAMPLE_RATE), 0)
            except InputError:
                return acoustic.joined_fingerprints([])

        new = [place for place in places[some].tolist() if place not in self._fingerprints]
        self._fingerprints.update(zip(new, self._each(take, new), strict=True))
        parts = [self._fingerprints[place] for place in places[some].tolist()]
        found = acoustic.joined_fingerprints(parts)
        found["mark"] = np.repeat(some, [len(part) for part in parts])
        return found

    def _each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        if not items:
            return
        with _one_blas_thread(), ThreadPoolExecutor(available_cores()) as pool:
            for done, result in enumerate(pool.map(work, items), 1):
                self._progress("Comparing recordings", done, len(items))
                yield result


def _one_blas_thread() -> AbstractContextManager[object]:
    """Its own threads would spin beside ours."""
    was_set = _SET_ON_IMPORT in os.environ
    from threadpoolctl import threadpool_limits

    if not was_set:
        os.environ.pop(_SET_ON_IMPORT, None)
    return threadpool_limits(1, "blas")


@cache
def _suffix_digest(suffix: str) -> int:
    return digest(suffix.lower()) >> 48


def _of_file(utterance: Utterance, measure: Callable[[str], int]) -> int:
    try:
        with utterance.file() as (path, _):
            return measure(path)
    except InputError:  # in a damaged shard
        return digest((utterance.audio, utterance.cell))


def _grouped(keys: NDArray[np.int64]) -> tuple[Places, Places]:
    """The place of each distinct key's first, in order, and which of those each key is."""
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[groups]


def _members(keys: NDArray[Any], places: Places) -> Iterable[tuple[int, Places]]:
    """Each distinct key among those at ``places``, with the places that have it."""
    places = places[np.argsort(keys[places], kind="stable")]
    distinct, starts = np.unique(keys[places], return_index=True)
    return zip(distinct.tolist(), np.split(places, starts)[1:], strict=True)


def _in_their_files(rows: Rows, marks: Marks) -> Iterator[_Located]:
    """By cell as well as by content, since a large corpus's cells are not read."""
    for ours, theirs in ((rows[key], marks.rows[key]) for key in ("digest", "cell")):
        numbers = dict(_members(theirs, np.flatnonzero((theirs != 0) & np.isin(theirs, ours))))
        for key, own in _members(ours, np.flatnonzero(np.isin(ours, [*numbers]))):
            yield _Located(own, numbers[key], marks.rows[numbers[key]])


def _pairs(rows: Rows, located: Iterable[_Located]) -> Places:
    """The stretches and the marks that overlap, with shape ``(2, pairs)``."""
    pairs = [np.zeros((2, 0), np.intp)]
    for each in located:
        ours, theirs = np.nonzero(overlap(rows[each.stretches], each.rows))
        pairs.append(np.stack([each.stretches[ours], each.numbers[theirs]]))
    return np.hstack(pairs)


def _for_each_utterance(pairs: Places, places: Places, stretch: Places) -> Matches:
    """From pairs of a stretch and a mark, to those of each utterance of the stretch."""
    stretches, marks = np.unique(pairs, axis=1)
    first, end = (np.searchsorted(stretches, stretch, side) for side in ("left", "right"))
    counts = end - first
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return Matches(np.repeat(places, counts), marks[np.repeat(first, counts) + within])


def _search(
    utterance: Utterance, stretches: Rows, wanted: acoustic.Fingerprints
) -> list[tuple[int, float]]:
    """The marks that sound within some stretches of a recording, each with its start there."""
    hits = []
    for channel in np.unique(stretches["channel"]).tolist() if len(wanted) else ():
        own = stretches[stretches["channel"] == channel]
        with suppress(InputError):  # It is named when its turn comes to be read.
            for start, end in _windows(own):
                window = replace(utterance, start=start, end=end, channel=channel or None)
                found = acoustic.search(wanted, window.read(acoustic.SAMPLE_RATE))
                hits += [(mark, start + offset) for mark, offset in found]
    return hits


def _windows(stretches: Rows) -> Iterator[tuple[float, float | None]]:
    """They reach beyond the stretches, as a mark that overlaps one may have its peak outside."""
    length = float(stretches["length"][0])
    if np.isnan(length):
        yield from (
            (float(a), float(b) if b < np.inf else None) for a, b in stretches[["start", "end"]]
        )
        return
    first = max(float(stretches["start"].min()) - acoustic.EVERY, 0)
    last = min(float(stretches["end"].max()) + acoustic.EVERY, length)
    for start in np.arange(first, last, _WINDOW).tolist():
        end = start + _WINDOW + acoustic.REACH
        yield max(start - acoustic.REACH, 0), end if end < length else None
