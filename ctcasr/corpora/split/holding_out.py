"""A dev or test split for a corpus that has none."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.identify.marks import Places
from ctcasr.corpora.listing import column
from ctcasr.corpora.split.division import Division
from ctcasr.errors import some
from ctcasr.files.paths import last_name

_LARGEST_SHARE = 0.25  # of the training set, that one held-out speaker or recording may be


def hold_out(
    division: Division, role: str, fraction: float, is_new: NDArray[np.bool_], name: str | None
) -> None:
    """Whole speakers if that can be done, otherwise whole recordings, otherwise utterances.

    They are of the first source that has any that ``is_new`` to the model, so that adding a source
    changes nothing. They join the split ``name``, if one is given.
    """
    train = division.of("train")
    if not (sources := division.source[train[is_new[train]]]).size:
        division.notes.append(
            f"No {role} split can be held out, as the model has learnt from all of this speech."
        )
        return
    places = train[division.source[train] == sources.min()]
    utterances, known = division.utterances(places), division.utterances(places[~is_new[places]])
    wanted = min(fraction * len(places), (len(places) - len(known)) / 2)
    for field in ("speaker", "audio", "id"):
        sizes = Counter(column(utterances, field))
        if field == "audio" and len(sizes) == len(places):
            continue  # each recording is an utterance
        largest = len(places) / 2 if field == "id" else max(_LARGEST_SHARE * len(places), wanted)
        for group in set(column(known, field)):
            del sizes[group]
        if not (groups := _choose(sizes, wanted, largest)):
            continue
        held = places[np.fromiter(map(groups.__contains__, column(utterances, field)), bool)]
        rest = np.setdiff1d(train, held, assume_unique=True)
        matches = division.sharing(held, rest)
        if field == "id" or 2 * len(np.unique(matches.places)) <= len(rest):
            break  # Otherwise the same recordings go by several speakers' or files' names.
    else:
        division.notes.append(f"There is no {role} split, and too little data to hold one out.")
        return
    name = division.move(held, role, name)
    if field == "speaker":
        how = f"those of the speakers {some_speakers(groups)}."
    else:
        kind = "recordings" if field == "audio" else "utterances"
        how = (
            f"whole {kind}, as too few speakers are named. Voices that are also heard in "
            "training make its error rates too low."
        )
    division.notes.append(
        f"There is no {role} split, so {len(held)} of {len(train)} training utterances are held "
        f"out as {name!r}: {how}"
    )
    division.protect(name, ["train"], matches)
    if field == "speaker":
        train = division.of("train")
        note_shared_speakers(division, held, train[division.source[train] != sources.min()])


def note_shared_speakers(division: Division, held: Places, trained: Places) -> None:
    ours, theirs = ({*column(division.utterances(x), "speaker")} for x in (held, trained))
    if shared := ours & theirs - {None}:
        division.notes.append(
            f"Its speakers {some_speakers(shared)} are heard in training too, which flatters its "
            "figures."
        )


def _choose(sizes: Counter[str], wanted: float, largest: float) -> set[str]:
    """Groups whose sizes add up to about what is ``wanted``, or none if no groups will do."""
    held: set[str] = set()
    count = 0
    for group in sorted(filter(None, sizes), key=_lot):
        if sizes[group] <= largest and (count < wanted / 4 or count + sizes[group] / 2 < wanted):
            held.add(group)
            count += sizes[group]
    return held if count >= wanted / 4 else set()


def _lot(name: str) -> tuple[bytes, str]:
    """A place in a shuffled order that is the same for every seed, machine and corpus location."""
    last_part = last_name(name).encode("utf-8", "replace")
    return hashlib.sha256(last_part).digest(), name


def some_speakers(names: Iterable[str]) -> str:
    """A list short enough for a message. Common Voice's speakers have 128-digit names."""
    return some([name if len(name) <= 32 else f"{name[:12]}..." for name in sorted(names)], 12)
