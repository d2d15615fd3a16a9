"""``train.auto_size``: the units, the encoder and the batches that suit a corpus."""

from __future__ import annotations

import copy
import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.models.encoders import DEFAULT_ENCODER, with_defaults
from ctcasr.text import Normalizer, frames_to_spell
from ctcasr.training.budget import encoding_cost
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.settings import RunSettings

_SAMPLE = 2000  # utterances whose headers are read
# The hours from which a size pays, its layers, its cells, and the rows of Muon's blocks.
_ENCODERS = [(100, 5, 384, 128), (20, 4, 256, 128), (3, 3, 128, 128), (0, 2, 128, 64)]
_CLOSED = 0.01  # of the words occur only once: a vocabulary of commands, digits or the like
_CLOSED_WORDS = 200  # at most; each is then a piece
_ROOM = 1.5  # output frames for each that a quick speaker's transcript needs
_STRIDES = range(2, 5)
# From the best down, each with the width and the number of the layers that are used.
_WHISPERS = {"openai/whisper-large-v3-turbo": (1280, 24), "openai/whisper-small": (768, 9)}
_HEADS = [(0.5, 128), (0, 64)]  # the cells of a BiLSTM over one of those, from so many hours
_ENCODING_SHARE = 0.7  # of the time budget, at most
_log = logging.getLogger(__name__)


def sizes_for(
    settings: RunSettings, given: Collection[str], train: Sequence[Utterance], normalize: Normalizer
) -> Iterator[tuple[RunSettings, dict[str, Any]]]:
    """Settings for the corpus and then, for want of time, with ever smaller encoders.

    Each comes with what was chosen. That is never a setting that was ``given``, or that a recipe
    has moved from its default.
    """
    sample, hours = _sampled(train)
    wanted: dict[str, Any] = {"train.batch_seconds": int(np.clip(30 * hours**0.4, 16, 400))}
    is_frozen = settings.init is not None and settings.encoder.get("method") == "bilstm"
    if is_frozen:
        wanted["augment.copies"] = _copies(hours)
    if is_frozen and settings.init in _WHISPERS:
        cells = next(cells for least, cells in _HEADS if hours >= least)
        wanted |= {"encoder.lstm_cells": cells, "encoder.lstm_inputs": 2 * cells}
    if settings.init is not None or settings.encoder["name"] != DEFAULT_ENCODER:
        yield _with(settings, given, wanted)
        return

    words = Counter(word for each in train for word in normalize(each.text).split())
    once = sum(count == 1 for count in words.values())
    if len(words) <= _CLOSED_WORDS and once <= _CLOSED * words.total():
        pieces = sum(map(len, words)) + len({" "}.union(*words)) + 1
        wanted |= {"text.units": "pieces", "text.pieces": pieces}
    units = _with(settings, given, wanted)[0].text.units
    if units == "chars" and settings.text.tie_letters is not False:
        units = "parts"  # which need more frames, in the scripts that have any
    paces = [_frames(each, str(units), normalize) / seconds for each, seconds in sample]
    quick = np.quantile(paces or [0], 0.98) * settings.features.hop_ms / 1000
    wanted["encoder.stride"] = max((x for x in _STRIDES if x * quick * _ROOM <= 1), default=2)
    for least, layers, cells, rows in _ENCODERS:
        if hours >= least:
            size = {"encoder.layers": layers, "encoder.cells": cells, "train.muon_rows": rows}
            yield _with(settings, given, wanted | size)


def affordable_init(
    settings: RunSettings, given: Collection[str], corpus: Corpus, group: ProcessGroup
) -> str | None:
    """A recipe's Whisper, or a smaller one if it would take too much of the time budget."""
    names, minutes = list(_WHISPERS), settings.train.minutes
    if settings.init not in names or not minutes or {"init", "encoder.cut"} & {*given}:
        return settings.init
    hours = _sampled(corpus.train)[1]
    hours *= 1 + (settings.augment.copies if "augment.copies" in given else _copies(hours))
    held_out = (corpus[name] for name in (*corpus.dev_names, *corpus.test_names))
    hours += sum(_sampled(split)[1] for split in held_out if split)
    for name in names[names.index(settings.init) :]:
        needed = 60 * hours * encoding_cost(*_WHISPERS[name], group.device) / group.size
        _log.info("%s would take about %.0f of the %g minutes here.", name, needed, minutes)
        if needed <= _ENCODING_SHARE * minutes:
            break
    return name


def _copies(hours: float) -> float:
    """One of each utterance, up to about an hour of them or a tenth of a larger corpus."""
    return max(round(1 / max(hours, 1), 1), 0.1)


def _sampled(utterances: Sequence[Utterance]) -> tuple[list[tuple[Utterance, float]], float]:
    """Some of them with their seconds, and the hours in all."""
    found = []
    for utterance in utterances[:: -(-len(utterances) // _SAMPLE)]:
        with suppress(InputError):  # training will name it
            found.append((utterance, utterance.seconds()))
    return found, float(np.mean([seconds for _, seconds in found] or [0])) * len(utterances) / 3600


def _frames(utterance: Utterance, units: str, normalize: Normalizer) -> int:
    if units == "pieces":  # which are yet to be learnt, and span two letters or so
        return len(normalize(utterance.text)) // 2
    return frames_to_spell(utterance.units(units, normalize))


def _with(
    settings: RunSettings, given: Collection[str], wanted: dict[str, Any]
) -> tuple[RunSettings, dict[str, Any]]:
    settings, defaults = copy.deepcopy(settings), RunSettings()
    defaults.encoder, defaults.text.units = with_defaults({"name": DEFAULT_ENCODER}), "chars"
    chosen = {}
    for key, value in wanted.items():
        section, name = key.split(".")
        ours, usual = (getattr(each, section) for each in (settings, defaults))
        ours, usual = (each if isinstance(each, dict) else vars(each) for each in (ours, usual))
        if key not in given and ours.get(name) == usual.get(name):
            ours[name] = chosen[key] = value
    return settings, chosen
