"""Which splits train, which choose settings and which test; and a dev split where there is none."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

import numpy as np

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.identify.held_out import NOTHING, HeldOut, key_of
from ctcasr.corpora.listing import column, joined, taken
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.split_names import role_of
from ctcasr.errors import InputError, some

SPLIT_SETTINGS = ("train", "dev", "test", "dev_speakers", "test_speakers", "dev_fraction")
_LARGEST_SHARE = 0.25  # of the training set, that one held-out speaker or recording may be


def assign_roles(corpus: Corpus, settings: DataSettings, held_out: HeldOut = NOTHING) -> Corpus:
    """Fill in the names of ``corpus``'s training, dev and test splits, and return it.

    What was ``held_out`` before is so again, if most of it is here and no setting says otherwise.
    """
    _drop_empty_splits(corpus)
    if not corpus.splits:
        raise InputError(f"{corpus.root} has no utterances.")
    corpus.train_names, corpus.dev_names, corpus.test_names = _roles(corpus, settings)
    # Hydra reads LibriSpeech's speakers as numbers.
    dev_speakers = set(map(str, settings.dev_speakers or ()))
    test_speakers = set(map(str, settings.test_speakers or ()))
    if both := dev_speakers & test_speakers:
        raise InputError(f"data.dev_speakers and data.test_speakers both name {_some(both)}.")
    # A corpus's own split replaces the one that was held out, but that of an added corpus does not.
    given, has_parts = {*corpus.splits}, corpus.kind == "combined"
    if test_speakers:
        corpus.test_names = [_take_speakers(corpus, "test", test_speakers)]
    elif settings.test is None and (has_parts or not corpus.test_names):
        corpus.test_names[:0] = _hold_out_again(corpus, "test", held_out.test)
    if dev_speakers:
        corpus.dev_names = [_take_speakers(corpus, "dev", dev_speakers)]
    elif settings.dev_fraction and corpus.train_names:
        if not corpus.dev_names or (has_parts and settings.dev is None):
            corpus.dev_names[:0] = _hold_out_again(corpus, "dev", held_out.dev)
        if not corpus.dev_names:
            _hold_out(corpus, settings.dev_fraction)

    def keys(names: list[str], *, are_moved: bool) -> frozenset[str]:
        moved = (corpus[name] for name in names if are_moved or name not in given)
        return frozenset(key_of(each) for split in moved for each in split)

    corpus.held_out = HeldOut(
        keys(corpus.dev_names, are_moved=bool(dev_speakers)),
        keys(corpus.test_names, are_moved=bool(test_speakers)),
    )
    return corpus


def _roles(corpus: Corpus, settings: DataSettings) -> list[list[str]]:
    chosen = {"train": settings.train, "dev": settings.dev, "test": settings.test}
    roles: dict[str, str] = {}
    for role, names in chosen.items():
        for name in map(str, names or ()):
            if name not in corpus.splits:
                raise InputError(
                    f"data.{role} names {name!r}, but the splits of {corpus.root} are: "
                    f"{', '.join(corpus.splits)}."
                )
            if roles.setdefault(name, role) != role:
                raise InputError(
                    f"data.{roles[name]} and data.{role} both name {name!r}. A split can serve "
                    "only one role."
                )
    for name in corpus.splits:
        role = role_of(name)
        if not role and len(corpus.splits) == 1:
            role = "train"
        if role and chosen[role] is None:
            roles.setdefault(name, role)
        elif not role and name not in roles and corpus.kind != "timit":
            corpus.notes.append(
                f"The split {name!r} is unused. To use it, list it in data.train, data.dev or "
                "data.test."
            )
    return [[name for name in roles if roles[name] == role] for role in chosen]


def _take_speakers(corpus: Corpus, role: str, speakers: set[str]) -> str:
    known = {x for split in corpus.splits.values() for x in column(split, "speaker") if x}
    if missing := speakers - known:
        near = get_close_matches(min(missing), known) or known
        hint = f"Its speakers include {_some(near)}." if known else "It names no speakers."
        raise InputError(f"data.{role}_speakers: {corpus.root} has no {_some(missing)}. {hint}")
    name = _move(corpus, list(corpus.splits), role, "speaker", speakers)
    corpus.notes.append(f"The split {name!r} is the speakers {_some(speakers)}.")
    return name


def _hold_out_again(corpus: Corpus, role: str, keys: frozenset[str]) -> list[str]:
    """The new split's name, or none."""
    ids = {each.id for each in corpus.train if key_of(each) in keys} if keys else set()
    if len(ids) <= len(keys) / 2:
        return []
    name = _move(corpus, corpus.train_names, role, "id", ids)
    corpus.notes.append(f"The same {len(ids)} utterances as before are held out as {name!r}.")
    if heard := {*column(corpus[name], "speaker")} & {*column(corpus.train, "speaker")} - {None}:
        corpus.notes.append(
            f"Its speakers {_some(heard)} are heard in training too, which flatters its figures."
        )
    return [name]


def _hold_out(corpus: Corpus, fraction: float) -> None:
    train = corpus.train
    for field in ("speaker", "audio", "id"):
        sizes = Counter(column(train, field))
        if field == "audio" and len(sizes) == len(train):
            continue  # each recording is an utterance
        if held := _choose(sizes, fraction, last_resort=field == "id"):
            break
    else:
        corpus.notes.append("There is no dev split, and too little data to hold one out.")
        return
    name = _move(corpus, corpus.train_names, "dev", field, held)
    corpus.dev_names = [name]
    share = f"{len(corpus.splits[name])} of {len(train)} training utterances"
    if field == "speaker":
        how = f"those of the speakers {_some(held)}."
    else:
        kind = "recordings" if field == "audio" else "utterances"
        how = (
            f"whole {kind}, as too few speakers are named. Voices that are also heard in "
            "training make its error rates too low."
        )
    corpus.notes.append(f"There is no dev split, so {share} are held out as {name!r}: {how}")


def _choose(sizes: Counter[str], fraction: float, *, last_resort: bool) -> set[str]:
    """Groups whose sizes add up to about ``fraction`` of all, or none if no groups will do."""
    total = sum(sizes.values())
    wanted = fraction * total
    largest = total / 2 if last_resort else max(_LARGEST_SHARE * total, wanted)
    held: set[str] = set()
    count = 0
    for group in sorted(filter(None, sizes), key=_lot):
        if sizes[group] <= largest and (count < wanted / 4 or count + sizes[group] / 2 < wanted):
            held.add(group)
            count += sizes[group]
    return held if count >= wanted / 4 else set()


def _lot(name: str) -> tuple[bytes, str]:
    """A place in a shuffled order that is the same for every seed, machine and corpus location."""
    last_part = name.rpartition("/")[2].encode("utf-8", "replace")
    return hashlib.sha256(last_part).digest(), name


def _move(corpus: Corpus, sources: list[str], role: str, field: str, values: set[str]) -> str:
    """Make a new split for ``role`` of the utterances with such a ``field``. Returns its name."""
    parts = []
    for source in sources:
        split = corpus.splits[source]
        moves = np.fromiter(map(values.__contains__, column(split, field)), bool)
        parts.append(taken(split, np.flatnonzero(moves)))
        corpus.splits[source] = taken(split, np.flatnonzero(~moves))
    moved = joined(parts)
    _drop_empty_splits(corpus)
    name = role
    while name in corpus.splits:
        name += "-held-out"
    # TIMIT's complete test set repeats other splits.
    corpus.splits[name] = list(dict.fromkeys(moved)) if isinstance(moved, list) else moved
    return name


def _drop_empty_splits(corpus: Corpus) -> None:
    corpus.splits = {name: split for name, split in corpus.splits.items() if split}
    for names in (corpus.train_names, corpus.dev_names, corpus.test_names):
        names[:] = [name for name in names if name in corpus.splits]


def _some(names: Iterable[str], most: int = 12) -> str:
    """A list short enough for a message. Common Voice's speakers have 128-digit names."""
    shown = [name if len(name) <= 32 else f"{name[:12]}..." for name in sorted(names)]
    return some(shown, most)
