"""What recognition needs of a trained model, whoever trained it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from ctcasr.audio import Waveform
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.models.streaming import ChunkedModel
from ctcasr.text import Normalizer

if TYPE_CHECKING:
    from torch import nn

LogProbs = NDArray[np.float32]  # (frames, units), natural logs


class AcousticModel(Protocol):
    vocabulary: Vocabulary
    units: str  # "chars", "ipa", "phones" or "pieces"
    normalizer: Normalizer  # of the text that it learnt
    sample_rate: int
    frame_seconds: float  # from one output frame to the next
    frame_offset: float  # the time of frame 0's centre
    synthetic: bool  # it has learnt only from the demo corpus
    folder: Path | None  # where it was loaded from, if that is the user's own folder

    @property
    def label_priors(self) -> LogProbs | None:
        """``(units,)``: what training took from its log-probs, and aligning must take too."""

    @property
    def chunked(self) -> ChunkedModel | None:
        """How to run it a chunk at a time, if it streams."""

    def log_probs(self, waveforms: Sequence[Waveform]) -> list[LogProbs]:
        """Each waveform's output, which does not depend on the others."""

    def module(self) -> nn.Module:
        """Padded waveforms and their lengths to log-probs ``(T, N, C)`` and theirs."""

    def graph(self) -> nn.Module:
        """One waveform, or one chunk if it streams, to log-probs in operations that ONNX has."""

    def save(self, folder: Path) -> None:
        """Write what ``load_model`` needs into a folder."""
