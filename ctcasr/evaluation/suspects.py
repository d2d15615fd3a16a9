"""Which transcripts a model finds hardest to believe."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from statistics import median
from typing import Any

from ctcasr.corpora.utterance import Utterance
from ctcasr.decoding import greedy_decode
from ctcasr.display.progress import Progress
from ctcasr.evaluation.outputs import model_outputs
from ctcasr.lattice import forced_align
from ctcasr.models import AcousticModel, LogProbs
from ctcasr.recognition.alignment.writing import WordTokenizer
from ctcasr.recognition.inference import joined
from ctcasr.scoring.alignment import align_tokens
from ctcasr.text import Normalizer

_WORST = 20.0  # nats below a frame's best unit, at most


def rank_transcripts(
    model: AcousticModel, utterances: Sequence[Utterance], normalize: Normalizer, progress: Progress
) -> list[dict[str, Any]]:
    """Those that the model can spell but hears otherwise, the likeliest to be wrong first.

    A transcript's cost is how far its best path lies below the best path of all. Its doubt is what
    that has over the corpus's usual cost, divided by the root of its length, as chance grows so.
    """
    vocabulary, found, rates = model.vocabulary, [], []
    spell = None if model.units == "phones" else WordTokenizer(model, None)
    unit_of = {token: unit for unit, token in enumerate(vocabulary.tokens)}
    outputs = model_outputs(model, utterances, progress)
    for utterance, segments in zip(utterances, outputs, strict=True):
        if spell:
            written = normalize(utterance.text).split()
            ways = spell(" ".join(written))
        else:
            written = list(utterance.units("phones"))
            ways = [[unit_of[x] for x in written]] if unit_of.keys() >= {*written} else []
        if not ways or not segments:
            continue
        log_probs = joined(segments, vocabulary).search_input()
        best = greedy_decode(log_probs, blank=vocabulary.blank)
        cost, length = _cost(log_probs, ways[0], vocabulary.blank), max(len(ways[0]), len(best), 1)
        rates.append(cost / length)
        heard = [vocabulary.tokens[unit] for unit in best]
        heard = normalize(vocabulary.text(best)).split() if spell else heard
        if heard != written:
            found.append((utterance, cost, length, _differences(written, heard)))
    usual = median(rates or [0])
    rows: list[dict[str, Any]] = [
        {
            "id": utterance.id,
            "audio": utterance.audio,
            "text": utterance.text,
            "doubt": round((cost - usual * length) / length**0.5, 3),
            "differences": differences,
        }
        for utterance, cost, length, differences in found
    ]
    return sorted(rows, key=lambda row: -row["doubt"])


def _cost(log_probs: LogProbs, units: list[int], blank: int) -> float:
    below = (log_probs - log_probs.max(axis=1, keepdims=True)).clip(min=-_WORST)
    with suppress(ValueError):
        return -forced_align(below, units, blank=blank).score
    return _WORST * len(units)  # The audio has no room for them.


def _differences(written: list[str], heard: list[str]) -> list[dict[str, str]]:
    runs = groupby(align_tokens(written, heard), lambda pair: pair[0] == pair[1])
    sides = (zip(*pairs, strict=True) for alike, pairs in runs if not alike)
    return [
        {"written": " ".join(filter(None, ours)), "heard": " ".join(filter(None, theirs))}
        for ours, theirs in sides
    ]
