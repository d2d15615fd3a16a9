"""A model in torch: a front end, an encoder and an output layer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ctcasr.audio import Waveform
from ctcasr.audio.features import CausalLogMel, FrontEnd, LogMel
from ctcasr.audio.settings import FeatureSettings
from ctcasr.devices import send
from ctcasr.errors import InputError
from ctcasr.models import folder as files
from ctcasr.models import weights
from ctcasr.models.batches import fill_batches
from ctcasr.models.chunk_graph import ChunkGraph
from ctcasr.models.encoders import make_encoder
from ctcasr.models.encoders.protocol import Abilities
from ctcasr.models.protocol import LogProbs
from ctcasr.models.streaming import ChunkedModel
from ctcasr.text import Normalizer

BLANK = "<blank>"
_BATCH_SECONDS = 60


@dataclass(frozen=True)
class ModelConfig:
    """All of a model but its weights."""

    encoder: Mapping[str, Any]  # its name, and its settings
    features: FeatureSettings | None  # None: the encoder brings its own
    units: str
    tokens: list[str]  # the blank is the last
    synthetic: bool
    normalizer: Normalizer = field(default_factory=Normalizer)


class NetworkOutput(NamedTuple):
    log_probs: Tensor  # (T, N, units), natural logs in float32
    lengths: Tensor  # (N,), the frames of each utterance, on the CPU
    intermediate: tuple[Tensor, ...] = ()  # the same log-probs from inner layers, if asked for


class Network(nn.Module):
    """An encoder under a log-softmax layer whose last unit is the blank."""

    priors: Tensor | None  # ``label_priors``, as a buffer

    def __init__(self, config: ModelConfig, encoder: Any = None) -> None:
        """``encoder`` is the one that the config describes, if it has been made already."""
        super().__init__()
        if encoder is None:
            encoder = make_encoder(config.encoder, config.features)
        self.encoder: nn.Module = encoder
        self.stride: int = encoder.stride
        self.width: int = encoder.width
        log_mel = CausalLogMel if self.abilities.streaming else LogMel
        self.front: FrontEnd = log_mel(config.features) if config.features else encoder.front_end
        self.sample_rate = self.front.sample_rate
        self.frame_seconds = self.front.frame_seconds * self.stride
        self.frame_offset = self.front.frame_offset
        self.folder: Path | None = None
        self.relabel(config)

    def relabel(self, config: ModelConfig) -> None:
        """Take a config that differs only in its units, with a new output layer for them."""
        self.config, self.units, self.synthetic = config, config.units, config.synthetic
        self.normalizer = config.normalizer
        self.output = nn.Linear(self.width, len(config.tokens))
        self.vocabulary = files.own_vocabulary(config.units, config.tokens)
        self.register_buffer("priors", None)

    @property
    def abilities(self) -> Abilities:
        return Abilities.of(self.encoder)

    @property
    def has_intermediate(self) -> bool:
        return self.abilities.forward_intermediate is not None

    @property
    def label_priors(self) -> LogProbs | None:
        return None if self.priors is None else self.priors.numpy(force=True)

    def forward(
        self, features: Tensor, lengths: Tensor, intermediate: bool = False
    ) -> NetworkOutput:
        """From features ``(N, T, bands)``. ``intermediate`` needs ``has_intermediate``."""
        encode: Any = self.abilities.forward_intermediate if intermediate else self.encoder
        frames, lengths, *inner = encode(features, lengths)
        return NetworkOutput(self._classify(frames), lengths, tuple(map(self._classify, inner)))

    def _classify(self, frames: Tensor) -> Tensor:
        return self.output(frames.transpose(0, 1)).float().log_softmax(dim=2)

    def features(self, waveform: Tensor) -> Tensor:
        return self.front.normalize(self.front.energies(waveform))

    def pad(self, features: Sequence[Any]) -> tuple[Tensor, Tensor]:
        """``forward``'s arguments, from an array or tensor for each utterance."""
        batch = nn.utils.rnn.pad_sequence(list(map(torch.as_tensor, features)), batch_first=True)
        return send(batch, next(self.parameters()).device), torch.tensor(list(map(len, features)))

    @torch.inference_mode()
    def log_probs(self, waveforms: Sequence[Waveform]) -> list[LogProbs]:
        outputs = {}
        # A pretrained encoder is large enough to keep a device busy with one utterance.
        budget = _BATCH_SECONDS * self.sample_rate if self.config.features else 0
        for batch in fill_batches(list(map(len, waveforms)), budget):
            features = [self.features(torch.tensor(waveforms[index])) for index in batch]
            log_probs, lengths, _ = self(*self.pad(features))
            rows = log_probs.transpose(0, 1).cpu().numpy()
            for index, row, length in zip(batch, rows, lengths.tolist(), strict=True):
                outputs[index] = row[:length].copy()
        return [outputs[index] for index in range(len(waveforms))]

    @property
    def chunked(self) -> ChunkedModel | None:
        graph = self._chunk_graph()
        return ChunkedModel(graph.sizes, graph.run) if graph else None

    def _chunk_graph(self) -> ChunkGraph | None:
        front: Any = self.front
        streaming = self.abilities.streaming
        return ChunkGraph(front, self.encoder, streaming, self.output) if streaming else None

    def module(self) -> nn.Module:
        return _FromWaveforms(self).eval()

    def graph(self) -> nn.Module:
        if not self.abilities.exportable:
            raise InputError(
                "This model cannot be exported, as its encoder needs operations that ONNX lacks. "
                "Use its own folder."
            )
        return self._chunk_graph() or _Graph(self)

    def save(self, folder: Path) -> None:
        weights.save(self, folder / weights.LEARNT)
        if (frozen := self.abilities.frozen_weights) is not None:
            weights.save(frozen, folder / weights.FROZEN, self.front.identity)
        features = self.config.features and asdict(self.config.features)
        files.describe(folder, self, {"encoder": dict(self.config.encoder), "features": features})

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Network:
        """``to`` and its like also reach the frozen weights."""
        if (frozen := self.abilities.frozen_weights) is not None:
            frozen._apply(fn, recurse)
        return super()._apply(fn, recurse)


class _FromWaveforms(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.frozen = network, network.abilities.frozen_weights

    def train(self, mode: bool = True) -> _FromWaveforms:
        self.training = mode
        self.network.train(mode)  # and not what is frozen
        return self

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        network, sizes = self.network, torch.as_tensor(lengths).tolist()
        if waveforms.ndim != 2 or not all(0 < size <= waveforms.shape[1] for size in sizes):
            raise ValueError(
                f"Give waveforms (N, samples) and lengths from 1 to samples, "
                f"not {tuple(waveforms.shape)} and {sizes}."
            )
        features = [network.features(x[:n].float()) for x, n in zip(waveforms, sizes, strict=True)]
        return network(*network.pad(features))[:2]


class _Graph(_FromWaveforms):
    def forward(self, waveform: Tensor) -> Tensor:  # type: ignore[override]
        features = self.network.features(waveform)
        length = torch.ones_like(features[:, 0], dtype=torch.int64).sum(0, keepdim=True)
        return self.network(features[None], length).log_probs[:, 0]


class Pretrained(NamedTuple):
    """A model to fine-tune, whose output layer is to be made afresh."""

    network: Network
    # Each token that it knew, or None for the blank: its weights in the output layer, and its bias.
    outputs: dict[str | None, tuple[Tensor, Tensor]]
    method: str | None = None  # encoder.method, if the model comes from Hugging Face just now
