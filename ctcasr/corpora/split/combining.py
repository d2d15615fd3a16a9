"""Several corpora as one, as in ``data.root=[old.tsv,new.tsv]``."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.listing import Packer, column, fields_of, joined, taken
from ctcasr.corpora.split_names import role_of
from ctcasr.corpora.utterance import Utterance


def roots_of(root: str) -> list[str]:
    """The paths that ``data.root`` lists, or the one that it is."""
    if not (root.startswith("[") and root.endswith("]")) or os.path.exists(root):  # noqa: PTH110
        return [root]
    quote = "'" if root[1:].lstrip().startswith("'") else '"'
    paths = next(csv.reader([root[1:-1]], quotechar=quote, skipinitialspace=True), [])
    return [path.strip() for path in paths if path.strip()] or [root]


def as_root(paths: Iterable[str | os.PathLike[str]]) -> str:
    """What ``roots_of`` takes apart."""
    if len(names := [os.fspath(each) for each in paths]) == 1:
        return names[0]
    csv.writer(stream := io.StringIO(), lineterminator="").writerow(names)
    return f"[{stream.getvalue()}]"


def absolute_root(root: str) -> str:
    return as_root(Path(each).expanduser().absolute() for each in roots_of(root))


def combined(parts: Sequence[Corpus]) -> Corpus:
    """Training splits are joined. Dev and test splits stay apart, so that their scores compare."""
    whole = Corpus("combined", Path(as_root(each.root for each in parts)), {})
    whole.synthetic = all(each.synthetic for each in parts)
    whole.timit_phones = all(each.timit_phones for each in parts)
    whole.lost_share = sum(each.lost_share for each in parts) / len(parts)
    ids: set[int] = set()
    for number, part in enumerate(parts, 1):
        whole.notes += part.notes
        for name, split in part.splits.items():
            name = "train" if len(part.splits) == 1 and not role_of(name) else name
            trains = role_of(name) == "train"
            if number > 1:
                own = (replace(x, id=f"{x.id}-{number}") if hash(x.id) in ids else x for x in split)
                split = Packer(map(fields_of, own)).split()
            if name in whole.splits and not trains:
                name = f"{name}-{number}"
            whole.splits[name] = joined([whole.splits.get(name, []), split])
        if number < len(parts):
            ids = {hash(x) for split in whole.splits.values() for x in column(split, "id")}
    return whole


def leave_out_scored(corpus: Corpus) -> None:
    """One corpus may train on what another scores, or repeat what was held out of it."""
    scored = {_sound(x) for name in corpus.dev_names + corpus.test_names for x in corpus[name]}
    for name in corpus.train_names:
        is_scored = np.fromiter((_sound(each) in scored for each in corpus[name]), bool)
        if count := is_scored.sum():
            corpus.splits[name] = taken(corpus[name], np.flatnonzero(~is_scored))
            corpus.notes.append(
                f"{count} utterances of {name!r} are in a dev or test split too, and are not "
                "trained on."
            )


def _sound(utterance: Utterance) -> object:
    path = os.path.normpath(utterance.audio)
    return path, utterance.cell, utterance.start, utterance.end, utterance.channel
