"""Greedy decoding of the dev split, which chooses the epoch whose weights are kept."""

from __future__ import annotations

import copy
import logging
import math
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

import torch

from ctcasr.audio import Waveform
from ctcasr.corpora import Utterance
from ctcasr.errors import InputError
from ctcasr.evaluation import Results, Scoring, decode_outputs, model_outputs
from ctcasr.models.network import Network
from ctcasr.recognition import Decoder
from ctcasr.recognition.inference import joined
from ctcasr.training.data.dataset import TrainingDataset
from ctcasr.training.data.feature_cache import FeatureCache
from ctcasr.training.step import losses

_log = logging.getLogger(__name__)


def validate(
    network: Network, dataset: TrainingDataset, scoring: Scoring
) -> tuple[Results, float | None, list[str]]:
    """What ``evaluate`` would find, the loss in nats a unit, and the ids that the loss leaves out.

    Those have too many units for their frames, so their loss is infinite whatever the model.
    """
    dev = dataset.examples.dev
    rows = dataset.group.sharded(partial(_recognise, network, dataset), dev)
    texts, nats, labels = zip(*rows, strict=True)
    impossible = [each.id for each, x in zip(dev, nats, strict=True) if x == math.inf]
    total = sum(count for x, count in zip(nats, labels, strict=True) if x < math.inf)
    loss = sum(x for x in nats if x < math.inf) / total if total else None
    return Results(dev, texts, scoring), loss, impossible


def _recognise(
    network: Network, dataset: TrainingDataset, utterances: Sequence[Utterance]
) -> list[tuple[str | None, float, int]]:
    decoder, examples, unit_of, rows = (
        Decoder(network.vocabulary),
        dataset.examples,
        dataset.unit_of,
        [],
    )

    def read(utterance: Utterance, sample_rate: int) -> Waveform | None:
        try:
            return cache.waveform(utterance) if dataset.cache_file else utterance.read(sample_rate)
        except InputError as error:
            examples.skipped.add(utterance.id, error)
            return None

    with closing(FeatureCache(dataset.cache_file, network.front)) as cache:
        if dataset.cache_file and network.front.is_pretrained:
            network = _through(cache, network)
        for each, segments in zip(
            utterances, model_outputs(network, utterances, read=read), strict=True
        ):
            [text], loss, target = decode_outputs([segments], decoder), 0.0, []
            if segments:
                target = [unit_of[unit] for unit in examples.tokenizer(each) if unit in unit_of]
                log_probs = torch.from_numpy(joined(segments, network.vocabulary).log_probs)
                loss = losses(log_probs[:, None], torch.tensor([len(log_probs)]), [target]).item()
            rows.append((text, loss, len(target)))
    return rows


def _through(cache: FeatureCache, network: Network) -> Network:
    """The same weights, under a front end that computes each chunk's energies only once."""
    front: Any = copy.copy(network.front)
    front.energies = cache.energies
    cached = copy.copy(network)
    cached.front = front
    return cached


def best_epoch(history: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The one with the fewest dev errors, and of those the lowest dev loss.

    A model that has begun to spell can make over 100% word errors, more than a mute one does.
    So word error rates above 90% count as equal, and the character error rate decides.
    """
    return min(
        history,
        key=lambda x: (
            min(x.get("dev_wer", 0), 90),
            x.get("dev_cer", x.get("dev_per")),
            x["dev_loss"] or math.inf,
        ),
    )


def show_examples(results: Results, count: int) -> None:
    """Log a few hypotheses, of the same utterances each time."""
    count = min(count, len(results.utterances))
    for place in range(count):
        index = (2 * place + 1) * len(results.utterances) // (2 * count)
        _log.info("    said:  %s", " ".join(results.references[index]))
        _log.info("    heard: %s", " ".join(results.hypotheses[index]))
