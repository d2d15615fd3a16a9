"""From a batch's plan to its augmented features and targets: waveform, energies, model input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset

from ctcasr.audio import Waveform
from ctcasr.audio.augment.augmentation import Augmenter
from ctcasr.audio.augment.environment import Environment
from ctcasr.audio.features import Features, FrontEnd
from ctcasr.audio.io import shards
from ctcasr.corpora.utterance import Utterance
from ctcasr.devices import one_thread
from ctcasr.errors import InputError
from ctcasr.lattice.topology import Chain
from ctcasr.training.data.copies import Copies, Heard
from ctcasr.training.data.examples import Example, Examples, frames_needed
from ctcasr.training.data.feature_cache import FeatureCache
from ctcasr.training.data.flat_start import Gaussians
from ctcasr.training.data.sampler import BatchPlan
from ctcasr.training.distributed import ProcessGroup

Transform = Callable[[Waveform, int, np.random.Generator], Any]


class Source(NamedTuple):
    """The speech in a run of a row's feature frames, which augmentation has stretched and moved."""

    utterance: Utterance
    first: int  # of the row's frames
    seconds: NDArray[np.float64]  # the time in the utterance of that frame, and of each after it


class Row(NamedTuple):
    """An utterance, or a pair that is joined."""

    views: list[Features]  # one, or two that are augmented differently
    target: list[int]
    sources: Sequence[Source] = ()
    alignment: Features | None = None  # (frames, units), for ``train.loss=hmm``


@dataclass(frozen=True)
class UnpaddedBatch:
    ids: list[str]  # of the plan's utterances
    labels: int  # in every process's
    seed: int  # for dropout and weight noise
    rows: list[Row]  # this process's share
    unreadable: dict[str, str]  # why, by id


@dataclass(frozen=True)
class TrainingDataset(Dataset[UnpaddedBatch]):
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
    copies: Copies | None = None  # which stand for the environment
    gaussians: Gaussians | None = None

    @property
    def seconds(self) -> float:
        """Of the transcribed training speech."""
        return int(self.examples.train.frames.sum()) * self.front.frame_seconds

    def __getitem__(self, plan: BatchPlan) -> UnpaddedBatch:
        sent, train = dict(plan.sent), self.examples.train
        examples = [sent.get(index) or train[index] for index in plan.indices]
        labels, row_groups = plan.share or (sum(x.labels for x in examples), 1)
        places, size = range(len(examples)), 1 + plan.timing.joined
        everyones = [places[first : first + size] for first in places[::size]]
        mine = everyones if plan.share else everyones[self.group.rank :: self.group.size]
        shards.hold(row_groups)
        # With one thread, as in a worker, sums round alike wherever a batch is loaded.
        threads = nullcontext() if self.front.is_pretrained else one_thread()
        with closing(FeatureCache(self.cache_file, self.front)) as cache, threads:
            audio = _BatchAudio(self, examples, plan.seeds, cache, {})
            rows = [row for each in mine if (row := self._row(plan, audio, each))]
        ids = [each.utterance.id for each in examples]
        return UnpaddedBatch(ids, labels, plan.seeds[-1], rows, audio.unreadable)

    def _row(self, plan: BatchPlan, audio: _BatchAudio, places: Sequence[int]) -> Row | None:
        augment, rng = self.augmenter, np.random.default_rng(plan.seeds[places[0]])
        parts: list[Features] = []
        units: list[str] = []
        sources: list[Source] = []
        words: list[list[Chain]] = []
        for place in places:
            energies, has_speech, runs_on = audio.augmented(place, plan.indices[place])
            if energies is None:
                continue
            tokenizer, utterance = self.examples.tokenizer, audio.examples[place].utterance
            own = tokenizer(utterance) if has_speech else []
            own = [*own, " "] if runs_on and own and " " in self.unit_of else own
            words += tokenizer.chains(utterance, self.unit_of) if has_speech else []
            if parts:
                parts.append(augment.pause(energies, rng))
                units += [" "] * bool(" " in self.unit_of and units and own and units[-1] != " ")
            # Speeding up stops where the transcript would no longer fit.
            frames = max(
                round(len(energies) * plan.timing.tempo), frames_needed(own, augment.stride)
            )
            warped = augment.time_warp(energies, frames, plan.timing.silence, rng)
            if has_speech:
                seconds = self.front.frame_offset + warped.positions * self.front.frame_seconds
                sources.append(Source(utterance, sum(map(len, parts)) + warped.first, seconds))
            parts.append(warped.energies)
            units += own
        if not parts:
            return None

        def other() -> Features | None:
            return audio.clean(int(rng.integers(len(plan.indices))))

        timed = np.concatenate(parts)
        views = [augment.distort(timed, rng, other) for _ in range(self.views)]
        row = Row(views, [self.unit_of[unit] for unit in units], sources)
        if self.gaussians is None:
            return row
        undistorted = self.front.normalize(torch.from_numpy(timed)).numpy()
        return row._replace(alignment=self.gaussians.align(undistorted, words))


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
        return None if waveform is None else self.cache.put(utterance, waveform)

    def augmented(self, place: int, index: int) -> Heard:
        """With a room or noise if it is to have any."""
        environment, rng = self.dataset.environment, np.random.default_rng([self.seeds[place], 2])
        if copies := self.dataset.copies:
            return copies.draw(index, rng, self.cache) or Heard(self.clean(place))
        if environment is None or (scene := environment.draw(rng)).is_clean:
            return Heard(self.clean(place))
        # Only a file that is whole has clean energies, and only then is its waveform kept.
        is_whole = self.dataset.cache_file is None or self.clean(place) is not None
        if not is_whole or (speech := self._waveform(place, to_keep=True)) is None:
            return Heard(None)

        def voice() -> Waveform | None:
            # Of shards, only what is in the buffer is at hand.
            train = self.dataset.examples.train
            others = train if train.row_groups is None else self.examples
            return self._read(others[int(rng.integers(len(others)))].utterance, to_keep=True)

        mixed = environment.apply(scene, speech, rng, voice)
        return Heard(self._energies(mixed).float().numpy(force=True), not scene.noise_only)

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
