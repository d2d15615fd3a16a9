"""A pretrained front end's one pass over the corpus, which fills the cache before training."""

from __future__ import annotations

import logging
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from ctcasr.corpora.listing import joined, taken
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError
from ctcasr.recognition.chunks import LONGEST_UNCUT
from ctcasr.training.data.dataset import TrainingDataset
from ctcasr.training.data.feature_cache import FeatureCache

_HALF, _WHOLE = 2, 4  # bytes of a number, for training and for scoring
_log = logging.getLogger(__name__)


@torch.no_grad()
def fill_cache(dataset: TrainingDataset, progress: Progress) -> None:
    """Dev and test are encoded too, so that a time budget knows what is left for training."""
    if dataset.cache_file is None:
        return
    train, corpus, group = dataset.examples.train, dataset.examples.corpus, dataset.group
    rate, copies = dataset.front.sample_rate, dataset.copies
    held_out = joined([corpus.dev, corpus.test])
    with closing(FeatureCache(dataset.cache_file, dataset.front)) as cache:
        new = group.on_main(lambda: [n for n, x in enumerate(train.utterances) if x not in cache])
        passages = group.on_main(lambda: copies.missing_from(cache)) if copies else []
        if new or passages:
            frames = int(train.frames[new + [x for each in passages for x in each.indices]].sum())
            _require_room(dataset, frames, len(held_out) if new else 0, dataset.cache_file)
        else:
            _log.info("The encoder's outputs are in %s already.", dataset.cache_file)
        utterances = joined([taken(train.utterances, np.array(new, int)), held_out])
        mine = range(group.rank, len(utterances), group.size)
        for done, place in enumerate(mine, 1):
            progress("Encoding", done, len(mine))
            try:
                waveform = utterances[place].read(rate)
            except InputError:
                continue  # Training or scoring will name it.
            if place < len(new):
                cache.put(utterances[place], waveform)
            elif len(waveform) <= LONGEST_UNCUT * rate:  # The model never sees a longer one whole.
                cache.energies(torch.tensor(waveform))
        if copies:
            group.all_gather(None)  # Copies are named after their originals, so wait for those.
            passages = passages[group.rank :: group.size]
            for done, passage in enumerate(passages, 1):
                progress("Encoding augmented copies", done, len(passages))
                copies.encode(passage, cache)


def _require_room(dataset: TrainingDataset, frames: int, held_out: int, path: Path) -> None:
    """Held-out utterances are taken to be as long as the training ones."""
    front, train, dev = dataset.front, dataset.examples.train, dataset.examples.dev
    features = front.bands * (_HALF * frames + _WHOLE * held_out * train.frames.mean())
    audio = _WHOLE * front.sample_rate * dataset.seconds * len(dev) / len(train)
    needed, free = (features + audio) / 1e6, shutil.disk_usage(path.parent).free / 1e6
    if any(dataset.group.all_gather(needed > free)):
        raise InputError(
            f"The encoder's outputs need about {needed:.0f} MB in {path.parent}, which has "
            f"{free:.0f} MB free. Make room, or give train.cache=DIR on another disk."
        )
    message = "Encoding %.1f minutes, and dev and test, which adds about %.0f MB to %s."
    _log.info(message, frames * front.frame_seconds / 60, needed, path)
