"""A corpus's statistics, and the faults that would spoil a model or its figures."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ctcasr.audio import is_silent
from ctcasr.corpora.audit.alphabet import misreading
from ctcasr.corpora.audit.spelling import changes, doubts
from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.listing import column, joined
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError, some
from ctcasr.text import Normalizer, frames_to_spell
from ctcasr.text.ipa import is_tone
from ctcasr.threads import available_cores

_SAMPLE_RATE = 16_000
_READ_AT_ONCE = 256


@dataclass(frozen=True)
class Target:
    """The model that the corpus is checked for."""

    units: str
    frame_seconds: float
    normalizer: Normalizer
    tokens: Collection[str] | None = None  # None for a model yet to be trained


class Fault(NamedTuple):
    kind: str
    subject: str  # an utterance's id, a speaker or a file
    message: str


class _Sound(NamedTuple):
    seconds: float
    silent: bool
    digest: bytes


def examine(corpus: Corpus, target: Target, progress: Progress = silent) -> dict[str, Any]:
    """The JSON of ``check``. Every utterance's audio is read."""
    corpus = _as_given(corpus)
    faults: list[Fault] = []
    repeated: set[Utterance] = set()
    seconds: dict[Utterance, float] = {}
    first_with: dict[bytes, Utterance] = {}
    alphabet: Counter[str] = Counter()
    for utterance, sound in _read_all(corpus.split("all"), progress):
        units = utterance.units(target.units, target.normalizer)
        alphabet.update(units)
        found = dict(_text_faults(units, target))
        if isinstance(sound, InputError):
            found["unreadable"] = str(sound)
        else:
            seconds[utterance] = sound.seconds
            first = first_with.setdefault(sound.digest, utterance)
            frames, needed = int(sound.seconds / target.frame_seconds) + 1, frames_to_spell(units)
            if sound.silent:
                found["silent"] = f"{utterance.audio} is silent."
            elif first is not utterance:
                found["duplicate"] = f"It has the same audio as {first.id}. Keep one of them."
                repeated |= {first, utterance}
            if needed > frames:
                found["too_few_frames"] = (
                    f"Its transcript needs {needed} frames, and its {sound.seconds:.2f} s give "
                    f"{frames}. Check that they belong together, or lower encoder.stride."
                )
        faults += [Fault(kind, utterance.id, message) for kind, message in found.items()]
    if message := misreading(alphabet, target.units, corpus.split("all")):
        faults.append(Fault("alphabet", str(corpus.root), message))
    spelt = target.units != "phones"
    unlearnt = _unlearnt(corpus, target, alphabet)
    texts = [each.text for each in corpus.split("all") if spelt]
    letters = {
        x: n for x, n in alphabet.most_common() if not (target.units == "ipa" and is_tone(x))
    }
    return {
        "splits": {name: _statistics(split, seconds) for name, split in corpus.splits.items()},
        "alphabet": dict(alphabet.most_common()),
        "normalization": changes(texts, target.normalizer),
        "warnings": [*(doubts(letters) if spelt else ()), *unlearnt],
        "faults": [fault._asdict() for fault in (*faults, *_corpus_faults(corpus, repeated))],
    }


def _as_given(corpus: Corpus) -> Corpus:
    """With the speech that its own splits share put back, and no other leaks."""
    leaks, splits = [x for x in corpus.leaks if x.scored not in corpus.chosen], dict(corpus.splits)
    for leak in leaks:
        splits[leak.split] = joined([splits.get(leak.split, []), leak.utterances])
    return replace(corpus, splits=splits, leaks=leaks)


def _read_all(
    utterances: Sequence[Utterance], progress: Progress
) -> Iterator[tuple[Utterance, _Sound | InputError]]:
    with ThreadPoolExecutor(available_cores()) as pool:
        for first in range(0, len(utterances), _READ_AT_ONCE):
            some = utterances[first : first + _READ_AT_ONCE]
            yield from zip(some, pool.map(_measure, some), strict=True)
            progress("Reading audio", first + len(some), len(utterances))


def _measure(utterance: Utterance) -> _Sound | InputError:
    try:
        waveform = utterance.read(_SAMPLE_RATE)
    except InputError as error:
        return error
    digest = hashlib.sha256(waveform.data).digest()
    return _Sound(len(waveform) / _SAMPLE_RATE, is_silent(waveform), digest)


def _text_faults(units: list[str], target: Target) -> Iterator[tuple[str, str]]:
    if not units:
        yield "empty_transcript", "Its transcript is empty."
    if target.tokens is not None and (unknown := set(units).difference(target.tokens)):
        yield "unknown_units", f"The model has no unit for: {' '.join(sorted(unknown))}"


def _unlearnt(corpus: Corpus, target: Target, alphabet: Counter[str]) -> Iterator[str]:
    """A warning of the units that only dev or test has."""

    def units_of(names: list[str]) -> set[str]:
        spoken = (each for name in names for each in corpus[name])
        return {unit for each in spoken for unit in each.units(target.units, target.normalizer)}

    unseen = units_of(corpus.dev_names + corpus.test_names) - units_of(corpus.train_names)
    if unseen and corpus.train_names:
        counted = [f"{unit} ({count})" for unit, count in alphabet.most_common() if unit in unseen]
        yield (
            f"Only dev or test has these, so no model will get them right: {some(counted, 30)}. "
            "Correct them if they are slips, or add training speech that has them."
        )


def _statistics(split: Sequence[Utterance], seconds: dict[Utterance, float]) -> dict[str, Any]:
    durations = [seconds[each] for each in split if each in seconds] or [0.0]
    return {
        "utterances": len(split),
        "speakers": len({each.speaker for each in split} - {None}),
        "hours": sum(durations) / 3600,
        "shortest": min(durations),
        "median": float(np.median(durations)),
        "longest": max(durations),
    }


def _corpus_faults(corpus: Corpus, repeated: set[Utterance]) -> Iterator[Fault]:
    """Not those of splits that were held out here, nor of what is ``repeated`` exactly."""
    for file in corpus.unusable:
        yield Fault("unusable_file", file.file, str(file).replace(file.file, "It", 1))
    for leak in corpus.leaks:
        message = f"Its speech is in {leak.scored!r} too, so it is left out of {leak.split!r}."
        shared = (each for each in leak.utterances if each not in repeated)
        yield from (Fault("shared_utterance", each.id, message) for each in shared)
    roles = {"training": corpus.train_names, "dev": corpus.dev_names, "test": corpus.test_names}
    roles_of: dict[str, dict[str, None]] = defaultdict(dict)
    for role, names in roles.items():
        for name in (name for name in names if name not in corpus.chosen):
            for speaker in filter(None, column(corpus[name], "speaker")):
                roles_of[speaker][role] = None
    for speaker, found in roles_of.items():
        if len(found) > 1:
            message = f"Is in the {' and '.join(found)} splits, which flatters error rates."
            yield Fault("shared_speaker", speaker, message)
