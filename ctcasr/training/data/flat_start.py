"""An HMM with a Gaussian for each state, whose alignments a model made for timing learns from.

A network that is free to choose its own alignments moves its boundaries wherever they are easiest
to predict. A Gaussian has to describe its frames, so its boundaries lie where the sound changes.
All states begin alike (a flat start) but the pause, and learn by the Baum-Welch algorithm from a
few minutes of speech at a time. They share their variances, so that none can become a catch-all.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctcasr.audio.features import Features
from ctcasr.lattice.topology import Chain, sentence_graph

Words = Sequence[Sequence[Chain]]
Array = NDArray[np.float32]

_CEPSTRA = 13
_SCALE = 0.3  # on log-likelihoods, as frames in a row are far from independent
_PAUSE_FRAMES = 5  # at least, between words
_QUIET = 10  # the percentage of frames that the pause begins as
_KEPT = 0.3, 0.9  # the share of its counts that a round keeps, at first and at last


@dataclass(frozen=True)
class Gaussians:
    """The pause is the last unit."""

    means: Array  # (units, dimensions)
    variances: Array  # (dimensions,)
    shares: Array  # (units,), of the frames

    def align(self, features: Features, words: Words) -> Array:
        """``(frames, units)``: each unit's posterior, or zeros if the words do not fit."""
        return self._posteriors(_cepstra(features), words)

    def _posteriors(self, frames: Array, words: Words) -> Array:
        weights = self.means / self.variances
        scores = frames @ weights.T - (self.means * weights).sum(axis=1) / 2
        pause = Chain([len(self.means) - 1] * _PAUSE_FRAMES)
        return sentence_graph(words, pause).graph.posteriors(_SCALE * scores)[1]


def flat_start(
    rounds: Iterable[Sequence[tuple[Features, Words]]], count: int, units: int
) -> Gaussians | None:
    """Learn from ``count`` rounds of utterances. None if there are no utterances in them."""
    model = None
    for number, utterances in enumerate(filter(None, rounds)):
        cepstra = [_cepstra(features) for features, _ in utterances]
        frames = np.concatenate(cepstra)
        if model is None:
            counts, sums = np.zeros(units, "f"), np.zeros((units, frames.shape[1]), "f")
            squares, centre = np.zeros(frames.shape[1], "f"), frames.mean(axis=0)
            means = np.tile(centre, (units, 1))
            means[-1] = frames[frames[:, 0] <= np.percentile(frames[:, 0], _QUIET)].mean(axis=0)
            model = Gaussians(means, frames.var(axis=0) + 1e-3, counts)
        pairs = zip(cepstra, utterances, strict=True)
        posteriors = np.concatenate([model._posteriors(x, words) for x, (_, words) in pairs])
        kept = float(np.interp(number / count, [0.5, 1], _KEPT))
        counts = kept * counts + posteriors.sum(axis=0)
        sums = kept * sums + posteriors.T @ frames
        squares = kept * squares + posteriors.sum(axis=1) @ frames**2
        # Each state has one more frame, at the centre, so that an unseen one stays there.
        means, total = (sums + centre) / (counts[:, None] + 1), counts.sum() + units
        variances = (squares - (sums * means).sum(axis=0)) / total
        model = Gaussians(means, variances.clip(min=0) + 1e-3, (counts + 1) / total)
    return model


def _cepstra(features: Features) -> Array:
    """MFCCs, with their first and second differences."""
    bands = features.shape[1]
    angles = np.outer(np.arange(bands) + 0.5, np.arange(min(_CEPSTRA, bands))) * np.pi / bands
    parts = [features @ (np.cos(angles) * (2 / bands) ** 0.5).astype("f")]
    for _ in range(2):
        x = np.pad(parts[-1], ((2, 2), (0, 0)), "edge")
        parts.append((x[3:-1] - x[1:-3] + 2 * (x[4:] - x[:-4])) / 3)
    return np.hstack(parts)
