"""A whole run: a corpus in, a model folder and its results out."""

from __future__ import annotations

import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from ctcasr import system
from ctcasr.config.loader import ConfigLoader
from ctcasr.config.overrides import from_python
from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.listed import listed_corpus
from ctcasr.corpora.loading import read_corpus, read_demo_corpus
from ctcasr.corpora.utterance import Utterance
from ctcasr.devices import without_tf32
from ctcasr.display.console import Console, reporting
from ctcasr.errors import InputError, require
from ctcasr.recognizer import Recognizer
from ctcasr.training.assembly import Assembly, Extensions
from ctcasr.training.data.dataset import Transform
from ctcasr.training.data.examples import require_splits
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.hooks import Callback
from ctcasr.training.loop import Hook
from ctcasr.training.objectives import Criterion
from ctcasr.training.run.checkpoints import has_checkpoint, load_checkpoint
from ctcasr.training.run.config import RunConfig, identify
from ctcasr.training.run.ending import finish
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.run.past import Past, keep_past, past_of
from ctcasr.training.settings import RunSettings
from ctcasr.training.state import Record, TrainingState
from ctcasr.training.step import Objective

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
    Each of ``objectives`` maps the network's output and the batch to named losses, which are added
    to the CTC loss. Each of ``hooks`` is a ``Hook``, and is called around the steps and epochs.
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
        objectives: Iterable[Objective] = (),
        hooks: Iterable[Hook] = (),
        callbacks: Iterable[Callable[[Record], object]] = (),
    ) -> None:
        require(not isinstance(recipe, Mapping), "recipe", "a name or file. Give settings=")
        own = {
            "criterion": _functions("criterion", [criterion] if criterion else [], "a function"),
            "transform": _functions("transform", [transform] if transform else [], "a function"),
            "objectives": _functions("objectives", objectives),
            "hooks": list(hooks) if isinstance(hooks, Iterable) else [None],
        }
        are_hooks = all(isinstance(each, Hook) for each in own["hooks"])
        require(are_hooks, "hooks", "a list of instances of ctcasr.Hook")
        called = list(map(Callback, _functions("callbacks", callbacks)))
        self._own = Extensions(criterion, transform, own["objectives"], own["hooks"], called)

        overrides = from_python({**({"recipe": recipe} if recipe else {}), **(settings or {})})
        composed = ConfigLoader(RunSettings, demo=data is None).compose(overrides)
        self._config = RunConfig.of(composed, composed.hydra.overrides.task)
        self._config.python = {name: ", ".join(map(identify, x)) for name, x in own.items() if x}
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
        trainer._config, trainer._corpus, trainer._own = config, None, Extensions()
        return trainer

    def fit(self) -> Run:
        """Train, or resume the run in ``out``, and then score the best model on dev and test."""
        with reporting() as console, ExitStack() as held:
            started, group = time.perf_counter(), ProcessGroup.join(self._config.settings.device)
            folder = RunFolder(group.on_main(lambda: self._config.out))  # which may hold the time
            held.enter_context(_torch_restored(group.device))
            console.muted = console.muted or not group.is_main
            past = group.on_main(lambda: self._past(folder))
            corpus = self._read_corpus(console, past)
            config, state = group.on_main(lambda: self._open(folder, held))
            if config.settings.train.precision == "float32":
                held.enter_context(without_tf32())
            assembly = Assembly(corpus, folder, group, console, self._own)
            loop, settings = assembly.build(config.settings, config.overrides, started, state)
            del state  # whose copies of the weights are no longer needed
            group.on_main(lambda: keep_past(folder, past))
            group.on_main(lambda: replace(config, settings=settings).save(folder.config))
            loop.run()
            results = finish(assembly, loop, settings)
        return Run(folder.path, loop.state.history, results, str(group.device))

    def _past(self, folder: RunFolder) -> Past:
        return past_of(folder, self._config.settings, resumes=has_checkpoint(folder.checkpoints))

    def _read_corpus(self, console: Console, past: Past) -> Corpus:
        settings, recipe, known = self._config.settings, self._config.recipe, past.provenance
        if self._corpus is not None:
            corpus = listed_corpus(self._data, settings.data, known) if known else self._corpus
        elif settings.demo and settings.data.root is None and not settings.data.download:
            named = "" if recipe in (None, "demo") else f"+recipe={system.quoted(str(recipe))} "
            console.say(_DEMO_NOTICE.format(rule="=" * 82, recipe=named), "bold yellow")
            corpus = read_demo_corpus(settings.data)
        else:
            corpus = read_corpus(
                settings.data, console, known, roles_from_paths=past.roles_from_paths
            )
        for note in corpus.notes:
            _log.info("%s", note)
        require_splits(corpus)
        return corpus

    def _open(self, folder: RunFolder, held: ExitStack) -> tuple[RunConfig, TrainingState | None]:
        """Lock the folder. If it has a run, that goes on with the config that it began with."""
        held.enter_context(folder.locked())
        if has_checkpoint(folder.checkpoints):
            return self._config.resuming(folder.config), load_checkpoint(folder.checkpoints)
        init = Path(self._config.settings.init or os.devnull).expanduser().resolve()
        if folder.results.exists() or init in (folder.path.resolve(), folder.model.resolve()):
            raise InputError(
                f"A run would overwrite {folder.model}, which has no checkpoints to go on from. "
                "Choose another out=."
            )
        return self._config, None


def _functions(name: str, given: Any, rule: str = "a list of functions") -> list[Any]:
    functions = list(given) if isinstance(given, Iterable) else [None]
    require(all(map(callable, functions)), name, rule)
    return functions


@contextmanager
def _torch_restored(device: torch.device) -> Iterator[None]:
    """Training leaves torch's random generators, its grad mode and the environment as they were."""
    with ExitStack() as undo, torch.enable_grad():
        undo.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        if _TORCHS_VARIABLE not in os.environ:
            undo.callback(os.environ.pop, _TORCHS_VARIABLE, None)
        yield
