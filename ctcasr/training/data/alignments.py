"""Giving a dataset the alignments that ``train.loss=hmm`` learns from."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from ctcasr.audio.features import Features
from ctcasr.devices import one_thread
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError, require
from ctcasr.models.network import Network
from ctcasr.training.data.dataset import TrainingDataset
from ctcasr.training.data.feature_cache import FeatureCache
from ctcasr.training.data.flat_start import Words, flat_start

_ROUNDS = 32
_SECONDS_A_ROUND = 240
_MOST_IN_A_ROUND = 64  # utterances


def with_alignments(
    dataset: TrainingDataset, network: Network, seed: int, progress: Progress
) -> TrainingDataset:
    """Also sets the network's label priors. A run that resumes finds the same again."""
    rule = "ctc, unless the encoder has log-mel features and a stride of 1, as encoder=window has"
    require(network.stride == 1 and not network.front.is_pretrained, "train.loss", rule)
    rounds = _rounds(dataset, np.random.default_rng(seed), progress)
    with one_thread(), threadpool_limits(1):
        gaussians = dataset.group.on_main(lambda: flat_start(rounds, _ROUNDS, len(dataset.unit_of)))
    if gaussians is None:
        raise InputError("None of the training audio can be read. `ctcasr check` says why.")
    network.priors = torch.tensor(gaussians.shares, device=dataset.group.device).log()
    return replace(dataset, gaussians=gaussians)


def _rounds(
    dataset: TrainingDataset, rng: np.random.Generator, progress: Progress
) -> Iterator[list[tuple[Features, Words]]]:
    train, front, tokenizer = dataset.examples.train, dataset.front, dataset.examples.tokenizer
    enough = int(_SECONDS_A_ROUND / front.frame_seconds / train.frames.mean()) + 1
    size = min(enough, _MOST_IN_A_ROUND, len(train))
    with closing(FeatureCache(dataset.cache_file, front)) as cache:
        for done in range(1, _ROUNDS + 1):
            utterances: list[tuple[Features, Words]] = []
            for index in np.sort(rng.choice(len(train), size, replace=False)).tolist():
                each = train.utterances[index]
                with suppress(InputError):  # training will name it
                    if (energies := cache.get(each)) is None:
                        energies = cache.put(each, each.read(front.sample_rate))
                    features = front.normalize(torch.from_numpy(energies)).numpy()
                    utterances.append((features, tokenizer.chains(each, dataset.unit_of)))
            yield utterances
            progress("Aligning from a flat start", done, _ROUNDS)
