"""A whole run: a corpus in, a model folder and its results out."""

from __future__ import annotations

import hashlib
import logging
import os
import shlex
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from ctcasr import storage
from ctcasr.config import ConfigLoader, from_python
from ctcasr.console import Console, reporting
from ctcasr.corpora import Corpus, Utterance, read_corpus, read_demo_corpus
from ctcasr.corpora.identify.provenance import Provenance
from ctcasr.corpora.listed import listed_corpus
from ctcasr.devices import without_tf32
from ctcasr.errors import InputError, require
from ctcasr.recognition.tuned import load_tuned, warn_if_stale
from ctcasr.recognizer import Recognizer
from ctcasr.training.assembly import Assembly
from ctcasr.training.data.dataset import Transform
from ctcasr.training.data.examples import require_splits
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.loop import Callback
from ctcasr.training.objective import Criterion
from ctcasr.training.run.checkpoints import has_checkpoint
from ctcasr.training.run.config import RunConfig, identify
from ctcasr.training.run.ending import score, tune_run
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.run.model_card import write_card
from ctcasr.training.run.past import keep_past, past_of
from ctcasr.training.settings import RunSettings

_log = logging.getLogger(__name__)
_TORCHS_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"  # making an optimiser sets it, to its default
_DEMO_NOTICE = """\
{rule}
NO data.root WAS GIVEN, SO THIS IS A DEMO. It trains a small model on the synthetic
speech that comes with ctcasr. The results are not TIMIT's, nor any real corpus's.
To train on the real one: python -m ctcasr.train {recipe}data.root=/path/to/corpus
{rule}"""


@dataclass
class Run:
    """What ``Trainer.fit`` gives."""

    folder: Path
    history: list[dict[str, Any]] = field(repr=False)  # the rows of metrics.jsonl
    results: dict[str, dict[str, Any]] = field(repr=False)  # as in results.json
    _device: str = field(repr=False)

    @cached_property
    def recognizer(self) -> Recognizer:
        """The best model, loaded from the folder."""
        return Recognizer.load(self.folder, device=self._device)


class Trainer:
    """Trains as the ``train`` command does, and gives the same weights from the same settings.

    ``recipe`` is a recipe's name or file, and ``settings`` a mapping with the command's keys, as in
    ``{"data.root": "mine.csv", "train.epochs": 3}``.

    ``data``, in place of ``data.root``, maps split names to sequences of ``Utterance``.
    ``criterion(log_probs, targets, input_lengths, target_lengths, blank=...)`` replaces the CTC
    loss. It takes ``(T, N, C)``, ``(N, S)``, ``(N,)`` and ``(N,)``, and gives ``(N,)``.
    ``transform(waveform, sample_rate, rng)`` gives the waveform to learn from, for each training
    utterance in each epoch. ``rng`` is a NumPy ``Generator`` that repeats on resuming.
    Each of ``callbacks`` is called with an epoch's row of metrics, and a true result ends the run.
    """

    def __init__(
        self,
        recipe: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        data: Mapping[str, Sequence[Utterance]] | None = None,
        criterion: Criterion | None = None,
        transform: Transform | None = None,
        callbacks: Iterable[Callback] = (),
    ) -> None:
        require(not isinstance(recipe, Mapping), "recipe", "a name or file. Give settings=")
        require(not callable(callbacks), "callbacks", "a list of functions")
        self._criterion, self._transform, self._callbacks = criterion, transform, list(callbacks)
        given = {"criterion": criterion, "transform": transform}
        functions = {name: each for name, each in given.items() if each is not None}
        for name, each in [*functions.items(), *(("Each callback", x) for x in self._callbacks)]:
            require(callable(each), name, "a function")

        overrides = from_python({**({"recipe": recipe} if recipe else {}), **(settings or {})})
        composed = ConfigLoader(RunSettings, demo=data is None).compose(overrides)
        self._config = RunConfig.of(composed, composed.hydra.overrides.task)
        self._config.python = {name: identify(each) for name, each in functions.items()}
        self._data, self._corpus = data or {}, None
        if data is not None:
            require("data.root" not in overrides, "data.root", "left out when data= is given")
            self._corpus = listed_corpus(data, self._config.settings.data)
            listing = ascii([self._corpus.train, self._corpus.dev]).encode()
            self._config.python["data"] = hashlib.sha256(listing).hexdigest()[:12]
            self._config.settings.data.root = None

    @classmethod
    def _of(cls, config: RunConfig) -> Trainer:
        """For the command, whose config Hydra has composed already."""
        trainer = cls.__new__(cls)
        trainer._config, trainer._callbacks = config, []
        trainer._corpus = trainer._criterion = trainer._transform = None
        return trainer

    def fit(self) -> Run:
        """Train, or resume the run in ``out``, and then score the best model on dev and test."""
        with reporting() as console, ExitStack() as held:
            started, group = time.perf_counter(), ProcessGroup.join(self._config.settings.device)
            folder = RunFolder(group.on_main(lambda: self._config.out))  # which may hold the time
            held.enter_context(
                torch.random.fork_rng([group.device] * (group.device.type == "cuda"))
            )
            held.enter_context(torch.enable_grad())
            if _TORCHS_VARIABLE not in os.environ:
                held.callback(os.environ.pop, _TORCHS_VARIABLE, None)
            console.muted = console.muted or not group.is_main
            corpus = self._read_corpus(console, group.on_main(lambda: self._past(folder)))
            group.on_main(lambda: held.enter_context(folder.locked()))
            config = group.on_main(lambda: self._settle(folder))
            if config.settings.train.precision == "float32":
                held.enter_context(without_tf32())
            functions = self._criterion, self._transform, self._callbacks
            assembly = Assembly(corpus, folder, group, console, *functions)
            loop, settings = assembly.build(config.settings, config.overrides, started)
            group.on_main(lambda: replace(config, settings=settings).save(folder.config))
            group.on_main(lambda: keep_past(folder, corpus.past))
            best, examples = loop.run(), loop.dataset.examples
            if loop.dataset.cache_file and settings.train.cache is None:
                loop.dataset.cache_file.unlink(missing_ok=True)
            if skipped := len(examples.skipped):
                total = len(corpus.train) + len(corpus.dev)
                total += len(loop.labeller.pool) if loop.labeller else 0
                _log.warning(
                    "Skipped %d of %d utterances. %s lists them.", skipped, total, folder.skipped
                )
            tuned = None
            if lm := assembly.lm:
                group.on_main(
                    lambda: tune_run(best, lm, examples.dev, loop.scoring, folder, console)
                )
                tuned = group.on_main(lambda: load_tuned(folder.model))
            group.on_main(lambda: warn_if_stale(folder.model))
            results = score(best, tuned, corpus, loop.scoring, group, console)
            group.on_main(lambda: storage.write_json(folder.results, results))
            card = best, settings, corpus, loop.dataset, results
            group.on_main(lambda: write_card(folder.model, *card))
        return Run(folder.path, loop.history, results, str(group.device))

    def _past(self, folder: RunFolder) -> Provenance:
        return past_of(folder, self._config.settings, resumes=has_checkpoint(folder.checkpoints))

    def _read_corpus(self, console: Console, past: Provenance) -> Corpus:
        settings, recipe = self._config.settings, self._config.recipe
        if self._corpus is not None:
            corpus = listed_corpus(self._data, settings.data, past) if past else self._corpus
        elif settings.demo and settings.data.root is None and not settings.data.download:
            named = "" if recipe in (None, "demo") else f"+recipe={shlex.quote(str(recipe))} "
            console.say(_DEMO_NOTICE.format(rule="=" * 82, recipe=named), "bold yellow")
            corpus = read_demo_corpus(settings.data)
        else:
            corpus = read_corpus(settings.data, console, past)
        for note in corpus.notes:
            _log.info("%s", note)
        require_splits(corpus)
        return corpus

    def _settle(self, folder: RunFolder) -> RunConfig:
        """The config to carry out: this one, or the one that the folder's run began with."""
        if has_checkpoint(folder.checkpoints):
            return self._config.resuming(folder.config)
        init = Path(self._config.settings.init or os.devnull).expanduser().resolve()
        if folder.results.exists() or init in (folder.path.resolve(), folder.model.resolve()):
            raise InputError(
                f"A run would overwrite {folder.model}, which has no checkpoints to go on from. "
                "Choose another out=."
            )
        return self._config
