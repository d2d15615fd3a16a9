"""``augment.copies``: augmented speech that a pretrained encoder hears once, and not in each epoch.

Each copy of an utterance has its own speed, volume, room and noise. It is encoded amid its
neighbours, as speech in a whole recording is, and is then cut out with the frames of the original.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soxr
import torch

from ctcasr.audio import Waveform
from ctcasr.audio.augment.environment import Environment, Scene
from ctcasr.audio.features import Features, FrontEnd
from ctcasr.errors import InputError
from ctcasr.training.data.examples import ExampleList
from ctcasr.training.data.feature_cache import FeatureCache

_PASSAGE_SECONDS = (0.0, 16.0)  # a passage ends with the utterance that passes a length like this
_SPEEDS = (0.87, 1.13)  # which move the pitch and the formants too, and so make another voice
_GAINS_DB = (-12.0, 6.0)


class Passage(NamedTuple):
    """Training utterances that are encoded as one waveform."""

    copy: int  # counted from 0
    indices: list[int]


class Heard(NamedTuple):
    """An example, after all that is done to its waveform."""

    energies: Features | None  # None: it is unreadable
    has_speech: bool = True
    runs_on: bool = False  # the encoder heard more speech after it


class Copies:
    """They do not depend on the run's seed, so runs on the same speech share them."""

    def __init__(
        self,
        count: float,
        train: ExampleList,
        front: FrontEnd,
        environment: Environment,
    ) -> None:
        self._train, self._front, self._environment = train, front, environment
        self.passages = [
            passage
            for copy in range(math.ceil(count))
            for passage in self._passages(copy, share=count - copy)
        ]
        self._passages_of: dict[int, list[Passage]] = {}
        for passage in self.passages:
            for index in passage.indices:
                self._passages_of.setdefault(index, []).append(passage)

    def draw(self, index: int, rng: np.random.Generator, cache: FeatureCache) -> Heard | None:
        """One of an example's copies or, as often as each, None for the original."""
        passages = self._passages_of.get(index, [])
        if (chosen := rng.integers(len(passages) + 1)) == len(passages):
            return None
        name = self._name(passage := passages[chosen], cache)
        if not cache.has_copy(name, index):  # It fell to another machine, or cannot be read.
            self.encode(passage, cache)
        if (energies := cache.get_copy(name, index)) is None:
            return None
        scene, _ = self._scene(passage.copy, index)
        return Heard(energies, not scene.noise_only, index != passage.indices[-1])

    def missing_from(self, cache: FeatureCache) -> list[Passage]:
        return [x for x in self.passages if not cache.has_copy(self._name(x, cache), x.indices[-1])]

    @torch.no_grad()
    def encode(self, passage: Passage, cache: FeatureCache) -> None:
        """Unless it is in the cache already."""
        front, name = self._front, self._name(passage, cache)
        if cache.has_copy(name, passage.indices[-1]):
            return
        try:
            originals = [self._train.utterances[x].read(front.sample_rate) for x in passage.indices]
        except InputError:
            return  # Training takes the originals, and names the one at fault.
        parts = [self._changed(passage, index, originals) for index in passage.indices]
        energies = front.energies(torch.from_numpy(np.concatenate(parts)))
        edges = np.cumsum([0, *map(len, parts)]) / (front.sample_rate * front.frame_seconds)
        for index, start, end in zip(passage.indices, edges, edges[1:], strict=False):
            frames = np.linspace(start, end, self._train.frames[index], endpoint=False).round()
            cache.put_copy(name, index, energies[frames.astype(int).clip(max=len(energies) - 1)])

    def _passages(self, copy: int, share: float) -> Iterator[Passage]:
        """Noise without speech is a passage of its own, as a recording of it would be."""
        rng, seconds = np.random.default_rng(copy), self._train.frames * self._front.frame_seconds
        starts, first = seconds.cumsum() - seconds, 0
        while first < len(starts):
            end = int(starts.searchsorted(starts[first] + rng.uniform(*_PASSAGE_SECONDS), "right"))
            if rng.random() < share:
                alone = [x for x in range(first, end) if self._scene(copy, x)[0].noise_only]
                yield from (Passage(copy, [index]) for index in alone)
                if spoken := [x for x in range(first, end) if x not in alone]:
                    yield Passage(copy, spoken)
            first = end

    def _scene(self, copy: int, index: int) -> tuple[Scene, np.random.Generator]:
        rng = np.random.default_rng([copy, index, 1])
        return self._environment.draw(rng), rng

    def _changed(self, passage: Passage, index: int, originals: list[Waveform]) -> Waveform:
        scene, rng = self._scene(passage.copy, index)
        speech = originals[passage.indices.index(index)]
        faster = soxr.resample(speech, rng.uniform(*_SPEEDS), 1)
        heard = self._environment.apply(
            scene, faster, rng, lambda: originals[rng.integers(len(originals))]
        )
        gain = 10 ** (rng.uniform(*_GAINS_DB) / 20) * speech.std() / (heard.std() or 1)
        return (heard * gain).astype(np.float32)

    def _name(self, passage: Passage, cache: FeatureCache) -> str:
        utterances = [self._train.utterances[index] for index in passage.indices]
        return cache.name_copies(utterances, (passage, self._environment.identity))
