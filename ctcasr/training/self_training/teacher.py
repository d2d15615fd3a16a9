"""The averaged model as a teacher: what it hears in speech that is to be learnt from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing

import torch

from ctcasr.batches import fill_batches
from ctcasr.corpora import Utterance
from ctcasr.errors import InputError
from ctcasr.models import LogProbs
from ctcasr.models.network import Network
from ctcasr.training.data.dataset import TrainingDataset
from ctcasr.training.data.feature_cache import FeatureCache
from ctcasr.training.run.curves import Record

USELESS = 60.0  # % of dev units wrong, above which its labels and alignments would teach nothing
_AT_ONCE = 128
_BATCH_SECONDS = 60


def unit_errors(record: Record) -> float:
    return record["dev_cer" if "dev_cer" in record else "dev_per"]


def can_teach(history: Sequence[Record]) -> bool:
    return bool(history) and unit_errors(history[-1]) <= USELESS


def hear(
    teacher: Network, dataset: TrainingDataset, utterances: Sequence[Utterance]
) -> Iterator[list[LogProbs | None]]:
    """Outputs for a few utterances at a time, or None for any that is unreadable.

    They come from the energies that training caches, so a costly front end runs only once.
    """
    front = teacher.front
    budget = _BATCH_SECONDS / front.frame_seconds if teacher.config.features else 0
    with closing(FeatureCache(dataset.cache_file, front)) as cache:
        for first in range(0, len(utterances), _AT_ONCE):
            features, some = {}, utterances[first : first + _AT_ONCE]
            outputs: list[LogProbs | None] = [None] * len(some)
            with torch.no_grad():
                for place, utterance in enumerate(some):
                    if (energies := cache.get(utterance)) is None:
                        try:
                            waveform = utterance.read(front.sample_rate)
                        except InputError as error:
                            dataset.examples.skipped.add(utterance.id, error)
                            continue
                        energies = cache.put(utterance, front.energies(torch.tensor(waveform)))
                    features[place] = front.normalize(torch.from_numpy(energies))
                places = [*features]
                for batch in fill_batches([len(each) for each in features.values()], budget):
                    inputs = teacher.pad([features[places[i]] for i in batch])
                    log_probs, lengths, _ = teacher(*inputs)
                    for row, index in enumerate(batch):
                        outputs[places[index]] = log_probs[: lengths[row], row].cpu().numpy().copy()
            yield outputs
