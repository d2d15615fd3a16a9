"""From a batch's plan to its augmented features and targets: waveform, energies, model input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from ctcasr import cpu
from ctcasr.audio import Waveform
from ctcasr.audio.augment.augmentation import Augmenter
from ctcasr.audio.augment.environment import Environment
from ctcasr.audio.features import Features, FrontEnd
from ctcasr.audio.io import shards
from ctcasr.corpora import Utterance
from ctcasr.errors import InputError
from ctcasr.threads import cores_of_each_process
from ctcasr.training.data.examples import Example, Examples, frames_needed
from ctcasr.training.data.feature_cache import FeatureCache
from ctcasr.training.data.sampler import BatchPlan
from ctcasr.training.distributed import ProcessGroup

Transform = Callable[[Waveform, int, np.random.Generator], Any]


@dataclass(frozen=True)
class Batch:
    ids: list[str]  # of the plan's utterances
    labels: int  # in every process's
    seed: int  # for dropout and weight noise
    # This process's share: one or two views of each utterance or joined pair, and its units.
    views: list[list[Features]] = field(default_factory=list)
    targets: list[list[int]] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)  # why, by id


@dataclass(frozen=True)
class TrainingDataset(Dataset[Batch]):
    """Indexed by whole batches, as in Lhotse, since joining and babble mix a batch's utterances."""

    examples: Examples
    front: FrontEnd
    augmenter: Augmenter
    unit_of: dict[str, int]
    views: int  # two for CR-CTC
    group: ProcessGroup
    cache_file: Path | None = None
    transform: Transform | None = None
    environment: Environment | None = None

    @property
    def seconds(self) -> float:
        """Of the transcribed training speech."""
        return int(self.examples.train.frames.sum()) * self.front.frame_seconds

    def __getitem__(self, plan: BatchPlan) -> Batch:
        sent, train = dict(plan.sent), self.examples.train
        examples = [sent.get(index) or train[index] for index in plan.indices]
        labels, row_groups = plan.share or (sum(x.labels for x in examples), 1)
        batch = Batch([x.utterance.id for x in examples], labels, plan.seeds[-1])
        places, size = range(len(examples)), 1 + plan.timing.joined
        rows = [places[first : first + size] for first in places[::size]]
        shards.hold(row_groups)
        # Each row gets one thread, as in a worker, so that its sums round alike wherever it loads.
        # A front end on an accelerator takes them in turn, as MPS aborts if threads share it.
        on_cpu = self.group.device.type == "cpu" or not self.front.is_pretrained
        threads = min(torch.get_num_threads(), cores_of_each_process()) if on_cpu else 1
        with (
            closing(FeatureCache(self.cache_file, self.front)) as cache,
            cpu.lanes(threads) as each,
        ):
            audio = _BatchAudio(self, examples, plan.seeds, cache, batch.unreadable)
            mine = rows if plan.share else rows[self.group.rank :: self.group.size]
            for views, target in filter(None, each(partial(self._row, plan, audio), mine)):
                batch.views.append(views)
                batch.targets.append(target)
        return batch

    def _row(
        self, plan: BatchPlan, audio: _BatchAudio, places: Sequence[int]
    ) -> tuple[list[Features], list[int]] | None:
        """The views and target of one utterance, or of a pair that is joined."""
        augment, rng = self.augmenter, np.random.default_rng(plan.seeds[places[0]])
        parts: list[Features] = []
        units: list[str] = []
        for place in places:
            energies, has_speech = audio.in_its_scene(place)
            if energies is None:
                continue
            own = self.examples.tokenizer(audio.examples[place].utterance) if has_speech else []
            if parts:
                parts.append(augment.pause(energies, rng))
                units += [" "] * bool(" " in self.unit_of and units and own)
            # Speeding up stops where the transcript would no longer fit.
            frames = max(
                round(len(energies) * plan.timing.tempo), frames_needed(own, augment.stride)
            )
            parts.append(augment.retime(energies, frames, plan.timing.silence, rng))
            units += own
        if not parts:
            return None

        def other() -> Features | None:
            return audio.clean(int(rng.integers(len(plan.indices))))

        timed = np.concatenate(parts)
        views = [augment.distort(timed, rng, other) for _ in range(self.views)]
        return views, [self.unit_of[unit] for unit in units]


@dataclass(frozen=True)
class _BatchAudio:
    """The waveform stage: the energies of a batch's examples, by their place. None: unreadable."""

    dataset: TrainingDataset
    examples: list[Example]
    seeds: list[int]
    cache: FeatureCache
    unreadable: dict[str, str]

    def clean(self, place: int) -> Features | None:
        utterance = self.examples[place].utterance
        if (stored := self.cache.get(utterance)) is not None:
            return stored
        waveform = self._waveform(place)
        return None if waveform is None else self.cache.put(utterance, self._energies(waveform))

    def in_its_scene(self, place: int) -> tuple[Features | None, bool]:
        """With a room or noise if it is to have any, and whether its speech is still there."""
        environment, rng = self.dataset.environment, np.random.default_rng([self.seeds[place], 2])
        if environment is None or (scene := environment.draw(rng)).is_clean:
            return self.clean(place), True
        # Only a file that is whole has clean energies, and only then is its waveform kept.
        is_whole = self.dataset.cache_file is None or self.clean(place) is not None
        if not is_whole or (speech := self._waveform(place, to_keep=True)) is None:
            return None, True

        def voice() -> Waveform | None:
            # Of shards, only what is in the buffer is at hand.
            train = self.dataset.examples.train
            others = train if train.row_groups is None else self.examples
            return self._read(others[int(rng.integers(len(others)))].utterance, to_keep=True)

        heard = environment.apply(scene, speech, rng, voice)
        return self._energies(heard).float().numpy(force=True), not scene.speechless

    @torch.no_grad()
    def _energies(self, waveform: Waveform) -> torch.Tensor:
        return self.dataset.front.energies(torch.from_numpy(waveform.copy()))

    def _waveform(self, place: int, *, to_keep: bool = False) -> Waveform | None:
        utterance, transform = self.examples[place].utterance, self.dataset.transform
        if (waveform := self._read(utterance, to_keep=to_keep)) is None or not transform:
            return waveform
        rng = np.random.default_rng([self.seeds[place], 1])
        changed = transform(waveform, self.dataset.front.sample_rate, rng)
        waveform = np.asarray(changed, np.float32)
        if waveform.ndim != 1 or not waveform.size or not np.isfinite(waveform).all():
            raise InputError(
                f"transform must return finite samples of shape (samples,). For {utterance.id} "
                f"it returned {changed!r:.80}."
            )
        return waveform

    def _read(self, utterance: Utterance, *, to_keep: bool) -> Waveform | None:
        try:
            if to_keep and self.dataset.cache_file:
                return self.cache.waveform(utterance)
            return utterance.read(self.dataset.front.sample_rate)
        except InputError as error:
            self.unreadable[utterance.id] = str(error)
            return None
