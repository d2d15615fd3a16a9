"""Utterances that a program lists, checked as a corpus's readers check their files."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.identify.provenance import UNTRAINED, Provenance
from ctcasr.corpora.listing import Listing, joined
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.sources import DEMO_MANIFEST
from ctcasr.corpora.settings import SPLIT_SETTINGS, DataSettings
from ctcasr.corpora.split.dividing import divide
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.text import are_timit_phones


def listed_corpus(
    data: Mapping[str, Iterable[Utterance]], settings: DataSettings, past: Provenance = UNTRAINED
) -> Corpus:
    """The splits with their roles. ``data`` and its lists are left as they are."""
    if not isinstance(data, Mapping):
        raise InputError('data must map split names to utterances, as in {"train": utterances}.')
    splits = {str(name): checked(split, f"data[{name!r}]") for name, split in data.items()}
    like = data if isinstance(data, Corpus) else corpus_of(splits)
    is_unset = all(getattr(settings, key) == getattr(DataSettings(), key) for key in SPLIT_SETTINGS)
    if like is data and is_unset:  # It keeps the roles that ``load_corpus`` gave.
        settings = replace(
            settings, train=like.train_names, dev=like.dev_names, test=like.test_names or None
        )
    contents = Contents(like.kind, like.root, splits, [], like.timit_phones, like.synthetic)
    return divide([replace(contents, lost_share=like.lost_share)], ["train"], settings, past)


def corpus_of(splits: dict[str, Sequence[Utterance]]) -> Corpus:
    utterances = joined([*splits.values()])
    timit = are_timit_phones({phone for each in utterances for phone in each.phones or ()})
    demo_folder = str(DEMO_MANIFEST.parent) + os.sep
    synthetic = all(each.audio.startswith(demo_folder) for each in utterances)
    return Corpus("listed", Path("data"), splits, timit_phones=timit, synthetic=synthetic)


def checked(utterances: Iterable[Utterance], name: str) -> Sequence[Utterance]:
    """Copies with absolute paths. ``name`` is what the caller knows the list by."""
    if isinstance(utterances, str | Mapping) or not isinstance(utterances, Iterable):
        raise InputError(f'{name} must be a list of Utterance, such as a corpus\'s ["test"].')
    if isinstance(utterances, Listing):  # which only a reader makes
        return utterances
    found = []
    for place, each in enumerate(utterances):
        if fault := _fault(each):
            raise InputError(f"{name}[{place}]: {fault}.")
        audio = str(Path(each.audio).expanduser().absolute())
        speaker = None if each.speaker is None else str(each.speaker)
        phones = None if each.phones is None else tuple(each.phones)
        found.append(replace(each, id=str(each.id), audio=audio, speaker=speaker, phones=phones))
    for id_, count in Counter(each.id for each in set(found)).most_common(1):
        if count > 1:
            raise InputError(
                f"In {name}, {count} utterances have the id {id_!r}. Give each its own."
            )
    return found


def _fault(utterance: object) -> str | None:
    if not isinstance(utterance, Utterance):
        return f"it is a {type(utterance).__name__}. Give Utterance(id, audio, text)"
    if not isinstance(utterance.audio, str | os.PathLike):
        return "audio must be a file's path. Save samples first, as with soundfile.write"
    if not isinstance(utterance.text, str):
        return f"text must be a string, not {utterance.text!r}"
    start, end, channel = utterance.start, utterance.end, utterance.channel
    if not (isinstance(start, Real) and 0 <= start < math.inf):
        return f"start must be a time in seconds, not {start!r}"
    if end is not None and not (isinstance(end, Real) and start < end < math.inf):
        return f"end must be None or a time in seconds after the start, not {end!r}"
    if channel is not None and not (isinstance(channel, Integral) and channel >= 1):
        return f"channel must be None or a number from 1, not {channel!r}"
    return None
