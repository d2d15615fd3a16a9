"""From a run's settings and corpus to a loop that is ready to train."""

from __future__ import annotations

import copy
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ctcasr import storage
from ctcasr.audio.augment.augmentation import Augmenter
from ctcasr.audio.augment.environment import Environment
from ctcasr.corpora import Corpus, Utterance
from ctcasr.evaluation import Scoring
from ctcasr.models.loading import load_pieces
from ctcasr.models.network import Network
from ctcasr.ngram import NgramModel
from ctcasr.progress import Progress
from ctcasr.text import Normalizer
from ctcasr.text.pieces import Pieces
from ctcasr.training.budget import epochs_within
from ctcasr.training.data.dataset import TrainingDataset, Transform
from ctcasr.training.data.examples import Examples, Tokenizer, gather_examples
from ctcasr.training.data.sampler import BucketingSampler
from ctcasr.training.data.shard_sampler import ShardSampler
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.freezing import freeze, order_of_use
from ctcasr.training.initial_model import (
    choose_normalizer,
    initial_model,
    is_same_language,
    with_units,
)
from ctcasr.training.loop import Callback, TrainingLoop, refuse_great_loss
from ctcasr.training.objective import Criterion
from ctcasr.training.run.checkpoints import load_checkpoint
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.run.language_model import estimate_lm
from ctcasr.training.self_training.pseudo_labels import PseudoLabeller
from ctcasr.training.self_training.unlabelled import unlabelled_segments
from ctcasr.training.settings import RunSettings, TextSettings
from ctcasr.training.sizing import sizes_for
from ctcasr.training.step import TrainingStep
from ctcasr.training.tied_output import tie_letters

_ENOUGH_EPOCHS = 12  # with fewer, a smaller encoder does better in the same time
_log = logging.getLogger(__name__)


@dataclass
class Assembly:
    corpus: Corpus
    folder: RunFolder
    group: ProcessGroup
    progress: Progress
    criterion: Criterion | None
    transform: Transform | None
    callbacks: Sequence[Callback]
    lm: NgramModel | None = field(default=None, init=False)  # the run's own, if it is to have one
    _pool: list[Utterance] = field(default_factory=list, init=False)

    def build(
        self, settings: RunSettings, given: Collection[str], started: float
    ) -> tuple[TrainingLoop, RunSettings]:
        """The loop, and the settings with all that was sized. ``given`` keys are never sized.

        A time budget counts from ``started``, by ``time.perf_counter``.
        """
        if state := self.group.on_main(lambda: load_checkpoint(self.folder.checkpoints)):
            loop = self._loop(settings, state)[0]
            self._announce(loop)
            loop.resume(state)
            return loop, settings

        sizes = iter([(copy.deepcopy(settings), dict[str, Any]())])
        if settings.train.auto_size:
            normalizer = choose_normalizer(settings.text, Normalizer())
            sizes = sizes_for(settings, given, self.corpus.train, normalizer)
        for settings, chosen in sizes:
            loop, network = self._loop(settings, None)
            if (train := settings.train).minutes is None or "train.epochs" in given:
                break
            trial = TrainingStep(copy.deepcopy(network), train, self.group, self.criterion)
            left = 60 * train.minutes - (time.perf_counter() - started)
            train.epochs = chosen["train.epochs"] = loop.epochs = epochs_within(left, loop, trial)
            if loop.epochs >= _ENOUGH_EPOCHS:
                break
        if chosen:
            _log.info("Sized as %s", " ".join(f"{key}={value}" for key, value in chosen.items()))
        self._announce(loop)
        return loop, settings

    def _loop(
        self, settings: RunSettings, state: dict[str, Any] | None
    ) -> tuple[TrainingLoop, Network]:
        corpus, group, train = self.corpus, self.group, settings.train
        initial = initial_model(settings, self.folder.model if state else None)
        units = settings.text.units or initial.network.units
        normalizer = choose_normalizer(settings.text, initial.network.normalizer)
        normalizer = Normalizer(**state["normalizer"]) if state else normalizer
        scoring = Scoring.choose(units, normalizer, corpus, settings.scoring)
        tokenizer = Tokenizer.learn(corpus, units, normalizer, settings.text.pieces)
        keeps = not state and is_same_language(initial, tokenizer, corpus)
        if state and "pieces" in state:
            tokenizer = replace(tokenizer, pieces=Pieces(bytes(state["pieces"].numpy())))
        elif keeps and tokenizer.pieces and settings.text.pieces == TextSettings.pieces:
            tokenizer = replace(tokenizer, pieces=load_pieces(str(initial.network.folder)))
        if settings.lm.wanted and self.lm is None:  # now, so that a fault in its text shows now
            self.lm = group.on_main(
                lambda: estimate_lm(settings.lm, corpus, tokenizer, self.progress)
            )
        trusts = state.get("trusts_durations", False) if state else None
        examples = gather_examples(
            corpus,
            tokenizer,
            initial.network,
            train.max_seconds,
            group,
            self.progress,
            trusts,
            1 if state else train.max_unused,
        )
        refuse_great_loss(examples, 0, train)
        labels = {*examples.labels, *(initial.network.config.tokens[:-1] if keeps else ())}
        labels = (state or {}).get("labels", labels)
        network = with_units(initial, tokenizer, sorted(labels), corpus.synthetic)
        if settings.text.tie_letters:
            tie_letters(network)
        order = state["freeze_order"] if state else order_of_use(network) if train.freeze else []
        freeze(network.to(group.device), train.freeze, order)

        dataset = self._dataset(settings, examples, network)
        loop = TrainingLoop(
            TrainingStep(network, train, group, self.criterion),
            dataset,
            self._sampler(settings, dataset),
            scoring,
            self.folder,
            train,
            order,
            self.callbacks,
            self.progress,
            self._labeller(settings, dataset, scoring),
        )
        return loop, network

    def _dataset(
        self, settings: RunSettings, examples: Examples, network: Network
    ) -> TrainingDataset:
        train, front, cache_file = settings.train, network.front, None
        if train.cache_features and self.transform is None:
            folder = Path(train.cache or self.folder.path).expanduser()
            cache_file = folder / f"features-{self.group.node}.sqlite"
            storage.writable(cache_file).parent.mkdir(parents=True, exist_ok=True)
        return TrainingDataset(
            examples,
            front,
            Augmenter(settings.augment, front, network.stride),
            {token: unit for unit, token in enumerate(network.vocabulary.tokens)},
            2 if train.consistency else 1,
            self.group,
            cache_file,
            self.transform,
            Environment(settings.augment, front.sample_rate),
        )

    def _sampler(self, settings: RunSettings, dataset: TrainingDataset) -> BucketingSampler:
        train, rate = dataset.examples.train, 1 / dataset.front.frame_seconds
        shared = settings.train.batch_seconds / dataset.front.frame_seconds, dataset.augmenter
        if train.row_groups is None:
            return BucketingSampler(train.frames, *shared, settings.seed)
        buffer = 60 * settings.train.buffer_minutes * rate
        return ShardSampler(train, *shared, settings.seed, buffer, self.group)

    def _labeller(
        self, settings: RunSettings, dataset: TrainingDataset, scoring: Scoring
    ) -> PseudoLabeller | None:
        if not settings.data.unlabelled:
            return None
        self._pool = self._pool or unlabelled_segments(
            settings.data.unlabelled,
            self.corpus,
            settings.train.max_seconds,
            dataset.examples.skipped,
            self.group,
            self.progress,
        )
        return PseudoLabeller(self._pool, settings.pseudo, dataset, scoring, self.lm, settings.seed)

    def _announce(self, loop: TrainingLoop) -> None:
        examples, group = loop.dataset.examples, self.group
        _log.info(
            "Training %s weights on %d utterances (%.1f minutes), with %d %s and the blank.",
            f"{sum(weight.numel() for weight in loop.step.optimizers.weights):,}",
            len(examples.train),
            loop.dataset.seconds / 60,
            len(loop.dataset.unit_of) - 1,
            examples.tokenizer.units,
        )
        if labeller := loop.labeller:
            _log.info(
                "There are also %.1f minutes without transcripts, in %d segments.",
                labeller.seconds / 60,
                len(labeller.pool),
            )
        processes = f" x {group.size}" * (group.size > 1)
        _log.info("The run is in %s, on %s%s.", self.folder.path, group.device, processes)
