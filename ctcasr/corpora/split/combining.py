"""Several sources as one corpus, as in ``data.root=[old.tsv,new.tsv]``."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ctcasr.corpora.identify.speech import Speech
from ctcasr.corpora.listing import changed, column, joined
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.split.division import Division
from ctcasr.corpora.split_names import UNNAMED, role_in, role_of
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress


def combined(
    sources: Sequence[Contents],
    defaults: Sequence[str],
    listed: Collection[str],
    progress: Progress,
) -> Division:
    """Training splits are joined. Dev and test splits stay apart, so that their scores compare.

    ``defaults`` has for each source the name of a split that its files do not name. The ``listed``
    names are those to which a setting gives a role.
    """
    first_from: dict[str, int] = {}  # each split's name, and the source that it came from
    parts: list[tuple[int, str, Sequence[Utterance]]] = []
    notes = []
    for number, (source, default) in enumerate(zip(sources, defaults, strict=True)):
        notes += [*source.notes, *map(str, source.unusable)]
        splits = {name: split for name, split in source.splits.items() if split}
        ids = {hash(x) for *_, earlier in parts for x in column(earlier, "id")}
        for name, split in splits.items():
            has_role = name in listed or role_of(name) or role_in(name)
            if name == UNNAMED:
                name = default
            elif len(sources) > 1 and len(splits) == 1 and not has_role:
                notes.append(f"The split {name!r} is all of {source.root}, so it is {default!r}.")
                name = default
            if first_from.get(name, number) != number and role_of(name) != "train":
                name = f"{name}-{number + 1}"
            first_from.setdefault(name, number)
            if ids and not ids.isdisjoint(map(hash, column(split, "id"))):
                split = changed(split, partial(_with_own_id, ids, number + 1))
            parts.append((number, name, split))
    names, sizes = list(first_from), [len(split) for *_, split in parts]
    return Division(
        Speech(joined([split for *_, split in parts]), progress),
        np.repeat(np.array([number for number, *_ in parts], np.int16), sizes),
        np.repeat(np.array([names.index(name) for _, name, _ in parts], np.int32), sizes),
        names,
        notes=notes,
    )


def _with_own_id(taken: set[int], source: int, utterance: Utterance) -> Utterance:
    return (
        replace(utterance, id=f"{utterance.id}-{source}")
        if hash(utterance.id) in taken
        else utterance
    )
