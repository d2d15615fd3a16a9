"""Running a model that streams, a chunk at a time. Nothing here imports torch."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from ctcasr.audio import Waveform

Array = NDArray[np.float32]


@dataclass(frozen=True)
class ChunkSizes:
    window: int  # the samples that one call takes: its chunk, the look-ahead and the margins
    lead: int  # of which so many come before the chunk
    hop: int  # samples in a feature frame
    stride: int  # feature frames in an output frame
    frames: int  # output frames in a chunk
    state: int  # the numbers that are carried on, which begin as zeros

    def __post_init__(self) -> None:
        if not all(isinstance(each, int) and 0 < each < 1 << 26 for each in astuple(self)):
            raise ValueError("a chunk's sizes must be whole numbers")


@dataclass(frozen=True)
class ChunkedModel:
    sizes: ChunkSizes
    # From a window, the feature frames that are left from its chunk's start on, and the state,
    # to the chunk's log-probs and the next state.
    run: Callable[[Waveform, NDArray[np.int64], Array], tuple[Array, Array]]

    def log_probs(self, blocks: Iterable[Waveform]) -> Array:
        """Of one recording, which may be of any length."""
        stream = StreamState(self)
        return np.concatenate([x for block in blocks for x in stream.feed(block)] + stream.finish())


class StreamState:
    """Of one stream. Both methods give the log-probs of each chunk that is then complete."""

    def __init__(self, model: ChunkedModel) -> None:
        self._run, self._sizes = model.run, model.sizes
        self._held = np.zeros(model.sizes.lead, np.float32)
        self._state = np.zeros(model.sizes.state, np.float32)

    @property
    def wanted(self) -> int:
        """The samples that the next chunk waits for."""
        return self._sizes.window - len(self._held)

    def feed(self, samples: Waveform) -> list[Array]:
        self._held, outputs = np.concatenate([self._held, samples]), []
        while self.wanted <= 0:
            outputs.append(self._next_chunk(self._sizes.window))
        return outputs

    def finish(self) -> list[Array]:
        sizes, outputs = self._sizes, []
        features = (len(self._held) - sizes.lead) // sizes.hop + 1
        for left in range(features, 0, -sizes.frames * sizes.stride):
            self._held = np.pad(self._held, (0, self.wanted))
            outputs.append(self._next_chunk(left)[: -(-left // sizes.stride)])
        return outputs

    def _next_chunk(self, features_left: int) -> Array:
        sizes, left = self._sizes, np.array([features_left], np.int64)
        log_probs, self._state = self._run(self._held[: sizes.window], left, self._state)
        self._held = self._held[sizes.frames * sizes.stride * sizes.hop :]
        return log_probs
