"""From a run's settings and corpus to a loop that is ready to train."""

from __future__ import annotations

import copy
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from ctcasr.audio.augment.augmentation import Augmenter
from ctcasr.audio.augment.environment import Environment
from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError
from ctcasr.evaluation import Scoring
from ctcasr.files import storage
from ctcasr.models.loading import load_pieces
from ctcasr.models.network import Network
from ctcasr.ngram import NgramModel
from ctcasr.text import Normalizer
from ctcasr.text.letter_parts import are_parts
from ctcasr.text.pieces import Pieces
from ctcasr.training import hooks
from ctcasr.training.budget import epochs_within
from ctcasr.training.data.alignments import with_alignments
from ctcasr.training.data.copies import Copies
from ctcasr.training.data.dataset import TrainingDataset, Transform
from ctcasr.training.data.encoding import fill_cache
from ctcasr.training.data.examples import Examples, Skipped, gather_examples
from ctcasr.training.data.sampler import BucketingSampler
from ctcasr.training.data.shard_sampler import ShardSampler
from ctcasr.training.data.tokenizer import Tokenizer
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.freezing import freeze, order_of_use
from ctcasr.training.initial_model import (
    choose_normalizer,
    initial_model,
    is_same_language,
    with_units,
)
from ctcasr.training.loop import Hook, TrainingLoop
from ctcasr.training.objectives import Criterion, choose_objectives
from ctcasr.training.run.checkpoints import Checkpoints
from ctcasr.training.run.curves import RunFiles
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.run.language_model import estimate_lms
from ctcasr.training.run.reporting import Forecast, Logging
from ctcasr.training.self_training.distillation import Distillation
from ctcasr.training.self_training.pseudo_labels import PseudoLabelling
from ctcasr.training.self_training.teacher import Lessons, Teacher
from ctcasr.training.self_training.unlabelled import unlabelled_segments
from ctcasr.training.settings import RunSettings, TextSettings, TrainSettings
from ctcasr.training.sizing import affordable_init, sizes_for
from ctcasr.training.state import TrainingState
from ctcasr.training.step import Objective, TrainingStep
from ctcasr.training.validation import Validation

_ENOUGH_EPOCHS = 12  # with fewer, a smaller encoder does better in the same time
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extensions:
    """What a user's own code adds to a run. ``Trainer`` describes each."""

    criterion: Criterion | None = None
    transform: Transform | None = None
    objectives: Sequence[Objective] = ()
    hooks: Sequence[Hook] = ()
    callbacks: Sequence[Hook] = ()


@dataclass
class Assembly:
    corpus: Corpus
    folder: RunFolder
    group: ProcessGroup
    progress: Progress
    own: Extensions = field(default_factory=Extensions)
    # These are set by ``build``.
    scoring: Scoring = field(init=False)
    lms: dict[str, NgramModel] = field(default_factory=dict, init=False)  # for dev to choose among
    pool: list[Utterance] = field(default_factory=list, init=False)  # speech without transcripts
    lessons: Lessons | None = field(default=None, init=False)

    def build(
        self,
        settings: RunSettings,
        given: Collection[str] = (),
        started: float = 0.0,
        state: TrainingState | None = None,
    ) -> tuple[TrainingLoop, RunSettings]:
        """The loop, and the settings with all that was sized. ``given`` keys are never sized.

        A time budget counts from ``started``, by ``time.perf_counter``. ``state`` is to resume.
        """
        settings = copy.deepcopy(settings)
        if settings.train.teacher:
            resumed = state and self.group.on_main(lambda: Lessons.load(self.folder.lessons))
            self.lessons = resumed or self._lessons(settings, given)
            self.corpus = self.lessons.added_to(self.corpus)
        if state:
            loop = self._loop(settings, state)
        else:
            loop, settings = self._sized(settings, given, started)
        loop.hooks = self._hooks(settings, loop)
        self._announce(loop)
        if state:
            self._resume(loop, state)
        return loop, settings

    def _lessons(self, settings: RunSettings, given: Collection[str]) -> Lessons:
        train, shared = settings.train, (self.group, self.progress)
        teacher = Teacher(str(train.teacher), self._cache_file(train), *shared)
        teacher.settle(settings, "text.units" in given)
        teacher.examine(self.corpus, settings)
        pool = []
        if root := settings.data.unlabelled:
            pool = unlabelled_segments(root, self.corpus, train.max_seconds, Skipped(), *shared)
        lessons = teacher.teach(self.corpus.train, pool)
        self.group.on_main(lambda: lessons.save(self.folder.lessons))
        return lessons

    def _sized(
        self, settings: RunSettings, given: Collection[str], started: float
    ) -> tuple[TrainingLoop, RunSettings]:
        sizes = iter([(settings, dict[str, Any]())])
        if settings.train.auto_size:
            settings.init = self.group.on_main(
                lambda: affordable_init(settings, given, self.corpus, self.group)
            )
            normalizer = choose_normalizer(settings.text, Normalizer())
            sizes = sizes_for(settings, given, self.corpus.train, normalizer)
        for settings, chosen in sizes:
            loop, train = self._loop(settings, None), settings.train
            if train.epochs or not train.minutes:
                break
            trial = self._step(copy.deepcopy(loop.network), train)
            labelling = self._labelling(settings, loop.dataset)
            left = 60 * train.minutes - (time.perf_counter() - started)
            loop.epochs = epochs_within(left, loop, trial, labelling, self.progress)
            train.epochs = chosen["train.epochs"] = loop.epochs
            if loop.epochs >= _ENOUGH_EPOCHS:
                break
        if chosen:
            _log.info("Sized as %s", " ".join(f"{key}={value}" for key, value in chosen.items()))
        return loop, settings

    def _loop(self, settings: RunSettings, state: TrainingState | None) -> TrainingLoop:
        corpus, group, train = self.corpus, self.group, settings.train
        initial = initial_model(settings, self.folder.model if state else None)
        units = settings.text.units or initial.network.units
        normalizer = choose_normalizer(settings.text, initial.network.normalizer)
        normalizer = Normalizer(**state.normalizer) if state else normalizer
        tokenizer = Tokenizer.learn(corpus, units, normalizer, settings)
        if state:
            tokenizer = replace(tokenizer, in_parts=are_parts(state.labels))
        else:
            tokenizer = tokenizer.with_parts(settings.text.tie_letters, corpus, initial)
        self.scoring = Scoring.choose(
            units, normalizer, corpus, settings.scoring, phonetizer=tokenizer.phonetizer
        )
        keeps = not state and is_same_language(initial, tokenizer, corpus)
        if state and state.pieces is not None:
            tokenizer = replace(tokenizer, pieces=Pieces(bytes(state.pieces.numpy())))
        elif keeps and tokenizer.pieces and settings.text.pieces == TextSettings.pieces:
            tokenizer = replace(tokenizer, pieces=load_pieces(str(initial.network.folder)))
        if settings.lm.wanted and not self.lms:  # now, so that a fault in its text shows now
            self.lms = group.on_main(
                lambda: estimate_lms(settings.lm, corpus, tokenizer, self.progress)
            )
        trusts = state.trusts_durations if state else None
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
        group.on_main(lambda: examples.list_missing_words(self.folder.missing_words))
        labels = {*examples.labels, *(initial.network.config.tokens[:-1] if keeps else ())}
        labels = ({*state.labels} or labels) if state else tokenizer.with_space(labels)
        network = with_units(initial, tokenizer, sorted(labels), corpus.synthetic)
        order = state.freeze_order if state else order_of_use(network) if train.freeze else []
        freeze(network.to(group.device), train.freeze, order)

        dataset = self._dataset(settings, examples, network)
        if network.front.is_pretrained:
            fill_cache(dataset, self.progress)
        if tokenizer.in_states:
            dataset = with_alignments(dataset, network, settings.seed, self.progress)
        pieces = torch.ByteTensor([*tokenizer.pieces.model]) if tokenizer.pieces else None
        found = examples.fingerprint, examples.trusts_durations
        start = TrainingState(*found, asdict(normalizer), network.config.tokens[:-1], pieces, order)
        step, sampler = self._step(network, train), self._sampler(settings, dataset)
        return TrainingLoop(step, dataset, sampler, start, train)

    def _step(self, network: Network, train: TrainSettings) -> TrainingStep:
        objectives, weights = choose_objectives(network, train, self.own.criterion)
        if self.lessons and train.distillation and self.lessons.suit(network):
            objectives.append(Distillation(self.lessons, self.corpus.train, network))
        return TrainingStep(
            network, [*objectives, *self.own.objectives], weights, train, self.group
        )

    def _hooks(self, settings: RunSettings, loop: TrainingLoop) -> list[Hook]:
        """In the order that they are called."""
        train, labelling = settings.train, self._labelling(settings, loop.dataset)
        validation = Validation(self.scoring, train.validate_steps)
        objectives: Sequence[object] = loop.step.objectives
        return [
            hooks.MovingAverage(train.average),
            hooks.WeightNoise(train.weight_noise),
            hooks.OutputLayerFirst(train.output_first),
            *(each for each in objectives if isinstance(each, Hook)),
            validation,
            hooks.UnreadableAudio(loop.dataset.examples, train.max_unreadable),
            *([labelling] if labelling else []),
            *self.own.hooks,
            Logging(validation, train.examples, self.progress),
            Forecast(labelling.costs(loop.epochs) if labelling else [1] * loop.epochs),
            Checkpoints(self.folder, train.checkpoint_steps),
            RunFiles(self.folder, train.tensorboard),
            *self.own.callbacks,
        ]

    def _resume(self, loop: TrainingLoop, state: TrainingState) -> None:
        path, now = self.folder.path, loop.state
        if state.fingerprint != now.fingerprint:
            raise InputError(
                f"The run in {path} cannot resume, as its data has changed: it had "
                f"{state.fingerprint}, and now there are {now.fingerprint}. To go on from its "
                f"model with the new data, give init={path} and a new out=. It resumes only on the "
                "data that it began with, and only if none of that was also in dev or test."
            )
        try:
            loop.restore(state)
        except RuntimeError as error:
            raise InputError(
                f"The run in {path} cannot resume, as its encoder has changed "
                f"({' '.join(str(error).split())[:200]}). Start a new run with another out=."
            ) from None
        _log.info("Resuming after %d epochs and %d steps.", len(state.history), state.steps)

    def _dataset(
        self, settings: RunSettings, examples: Examples, network: Network
    ) -> TrainingDataset:
        train, augment, front = settings.train, settings.augment, network.front
        by_default = augment.copies > 0 or not front.is_pretrained
        environment = Environment(augment, front.sample_rate, by_default)
        cache_file, copies = self._cache_file(train), None
        if augment.copies and front.is_pretrained and cache_file:
            copies = Copies(augment.copies, examples.train, front, environment)
        return TrainingDataset(
            examples,
            front,
            Augmenter(augment, front, network.stride),
            {token: unit for unit, token in enumerate(network.vocabulary.tokens)},
            2 if train.consistency else 1,
            self.group,
            cache_file,
            self.own.transform,
            environment,
            copies,
        )

    def _cache_file(self, train: TrainSettings) -> Path | None:
        if not train.caches or self.own.transform is not None:
            return None
        folder = Path(train.cache_folder or self.folder.path).expanduser()
        path = storage.writable(folder / f"features-{self.group.node}.sqlite")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _sampler(self, settings: RunSettings, dataset: TrainingDataset) -> BucketingSampler:
        train, rate = dataset.examples.train, 1 / dataset.front.frame_seconds
        shared = settings.train.batch_seconds / dataset.front.frame_seconds, dataset.augmenter
        if train.row_groups is None:
            return BucketingSampler(train.frames, *shared, settings.seed)
        buffer = 60 * settings.train.buffer_minutes * rate
        return ShardSampler(train, *shared, settings.seed, buffer, self.group)

    def _labelling(self, settings: RunSettings, dataset: TrainingDataset) -> PseudoLabelling | None:
        if not settings.data.unlabelled or self.lessons:
            return None
        self.pool = self.pool or unlabelled_segments(
            settings.data.unlabelled,
            self.corpus,
            settings.train.max_seconds,
            dataset.examples.skipped,
            self.group,
            self.progress,
        )
        lm = next(iter(self.lms.values()), None)
        shared = dataset, self.scoring, lm, settings.seed, self.progress
        return PseudoLabelling(self.pool, settings.pseudo, *shared)

    def _announce(self, loop: TrainingLoop) -> None:
        examples, group = loop.dataset.examples, self.group
        _log.info(
            "Training %s weights on %d utterances (%.1f minutes), with %d %s and the blank.",
            f"{sum(weight.numel() for weight in loop.step.optimizers.weights):,}",
            len(examples.train),
            loop.dataset.seconds / 60,
            len(loop.dataset.unit_of) - 1,
            "HMM states" if loop.dataset.gaussians else examples.tokenizer.units,
        )
        if self.pool:
            message = "There are also %.1f minutes without transcripts, in %d segments."
            _log.info(message, sum((x.end or 0) - x.start for x in self.pool) / 60, len(self.pool))
        processes = f" x {group.size}" if group.size > 1 else ""
        _log.info("The run is in %s, on %s%s.", self.folder.path, group.device, processes)
