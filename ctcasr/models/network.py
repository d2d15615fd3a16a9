"""The kind of model that ``train`` makes, in a folder with ``model.safetensors``."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn

from ctcasr import storage
from ctcasr.audio import Waveform
from ctcasr.audio.features import CausalLogMel, FrontEnd, LogMel
from ctcasr.audio.settings import FeatureSettings
from ctcasr.batches import fill_batches
from ctcasr.devices import choose_device, send
from ctcasr.errors import InputError
from ctcasr.models import folder as files
from ctcasr.models.encoders import DEFAULT_ENCODER, PRETRAINED, TRANSFER, find_encoder
from ctcasr.models.encoders.latency import LatencyControlledBiLSTM, Step
from ctcasr.models.pretrained.frozen import FrozenEncoder
from ctcasr.models.protocol import LogProbs
from ctcasr.models.settings import LATENCY_KEYS
from ctcasr.models.steps import Steps
from ctcasr.text import Normalizer

WEIGHTS = "model.safetensors"
BLANK = "<blank>"

_BATCH_SECONDS = 60
_log = logging.getLogger(__name__)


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
        settings, features = dict(config.encoder), config.features
        name = settings.pop("name")
        if streams := bool(features and name == DEFAULT_ENCODER and settings.get("chunk_ms")):
            assert features is not None
            encoder = LatencyControlledBiLSTM(CausalLogMel(features), **settings)
        elif encoder is None:
            encoder = find_encoder(name)(features and features.mels, **settings)
        self.encoder: nn.Module = encoder
        self.front: FrontEnd = LogMel(features) if features and not streams else encoder.front_end
        self.stride: int = encoder.stride
        self.width: int = encoder.width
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
    def label_priors(self) -> LogProbs | None:
        return None if self.priors is None else self.priors.numpy(force=True)

    @property
    def has_intermediate(self) -> bool:
        """Whether its encoder gives inner layers' frames, for intermediate CTC."""
        return hasattr(self.encoder, "forward_intermediate")

    def forward(
        self, features: Tensor, lengths: Tensor, intermediate: bool = False
    ) -> NetworkOutput:
        """From features ``(N, T, bands)``. ``intermediate`` needs ``has_intermediate``."""
        encoder: Any = self.encoder
        encode = encoder.forward_intermediate if intermediate else encoder
        frames, lengths, *inner = encode(features, lengths)
        return NetworkOutput(self._classify(frames), lengths, tuple(map(self._classify, inner)))

    def _classify(self, frames: Tensor) -> Tensor:
        return self.output(frames.transpose(0, 1)).float().log_softmax(dim=2)

    def features(self, waveform: Tensor) -> Tensor:
        return self.front.normalize(self.front.energies(waveform))

    def pad(self, features: Sequence[Any]) -> tuple[Tensor, Tensor]:
        """``forward``'s arguments, from an array or tensor for each utterance."""
        batch = nn.utils.rnn.pad_sequence(list(map(torch.as_tensor, features)), batch_first=True)
        return send(batch, self.output.weight.device), torch.tensor(list(map(len, features)))

    @torch.inference_mode()
    def log_probs(self, waveforms: Sequence[Waveform]) -> list[LogProbs]:
        outputs = {}
        # Padding leaks into some pretrained encoders, so those take one utterance at a time.
        budget = _BATCH_SECONDS * self.sample_rate if self.config.features else 0
        for batch in fill_batches(list(map(len, waveforms)), budget):
            features = [self.features(torch.tensor(waveforms[index])) for index in batch]
            log_probs, lengths, _ = self(*self.pad(features))
            rows = log_probs.transpose(0, 1).cpu().numpy()
            for index, row, length in zip(batch, rows, lengths.tolist(), strict=True):
                outputs[index] = row[:length].copy()
        return [outputs[index] for index in range(len(waveforms))]

    @property
    def steps(self) -> Steps | None:
        if not isinstance(self.encoder, LatencyControlledBiLSTM):
            return None
        return Step(self, self.encoder).as_steps()

    def module(self) -> nn.Module:
        return _FromWaveforms(self).eval()

    def graph(self) -> nn.Module:
        if isinstance(self.front, FrozenEncoder) and not self.front.backbone.EXPORTS:
            raise InputError(
                "A model that began as w2v-BERT or Parakeet cannot be exported, as transformers "
                "computes its features. Use its own folder, or start from Whisper or wav2vec2."
            )
        if isinstance(self.encoder, LatencyControlledBiLSTM):
            return Step(self, self.encoder)
        return _Graph(self)

    def save(self, folder: Path) -> None:
        # Copies, as safetensors refuses weights that share memory.
        state = {name: x.cpu().contiguous().clone() for name, x in self.state_dict().items()}
        storage.write_bytes(folder / WEIGHTS, safetensors.torch.save(state))
        if isinstance(self.front, FrozenEncoder):
            self.front.save(folder)
        features = self.config.features and asdict(self.config.features)
        files.describe(folder, self, {"encoder": dict(self.config.encoder), "features": features})


class _FromWaveforms(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.frozen = network.front.backbone if isinstance(network.front, FrozenEncoder) else None

    def train(self, mode: bool = True) -> _FromWaveforms:
        self.training = mode
        self.network.train(mode)  # and not what is frozen
        return self

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        network = self.network
        return network(*network.pad(list(map(network.features, unpadded(waveforms, lengths)))))[:2]


class _Graph(_FromWaveforms):
    def forward(self, waveform: Tensor) -> Tensor:  # type: ignore[override]
        features = self.network.features(waveform)
        length = torch.ones_like(features[:, 0], dtype=torch.int64).sum(0, keepdim=True)
        return self.network(features[None], length).log_probs[:, 0]


def unpadded(waveforms: Tensor, lengths: Tensor | Sequence[int]) -> list[Tensor]:
    sizes = torch.as_tensor(lengths).tolist()
    if waveforms.ndim != 2 or not all(0 < size <= waveforms.shape[1] for size in sizes):
        raise ValueError(
            f"Give waveforms (N, samples) and lengths from 1 to samples, "
            f"not {tuple(waveforms.shape)} and {sizes}."
        )
    return [waveform[:size].float() for waveform, size in zip(waveforms, sizes, strict=True)]


class Pretrained(NamedTuple):
    """A model to fine-tune, whose output layer is to be made afresh."""

    network: Network
    # Each token that it knew, or None for the blank: its weights in the output layer, and its bias.
    outputs: dict[str | None, tuple[Tensor, Tensor]]


def load(folder: Path, device: str, changes: Mapping[str, Any] | None = None) -> Network:
    """``changes`` are to settings of its encoder that leave its weights' shapes as they are."""
    stored = files.read_description(folder)
    with files.understanding(folder):
        encoder, changes = stored["encoder"], changes or {}
        features = stored["features"] and FeatureSettings(**stored["features"])
        if encoder["name"] == DEFAULT_ENCODER:
            encoder |= {key: changes[key] for key in LATENCY_KEYS if key in changes}
        dropout = changes.get("dropout")
        if dropout is not None and "dropout" in encoder:
            encoder["dropout"] = dropout
        elif dropout is not None:
            _log.warning("The encoder of %s has no dropout, so encoder.dropout is unused.", folder)
        config = ModelConfig(
            encoder,
            features,
            stored["units"],
            stored["tokens"],
            stored["synthetic"],
            files.normalizer_of(stored),
        )
        with torch.random.fork_rng(devices=[]):  # first weights are drawn, only to be replaced
            network = Network(config)
    try:
        weights = safetensors.torch.load((folder / WEIGHTS).read_bytes())
        network.priors = torch.zeros(len(config.tokens)) if "priors" in weights else None
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise storage.damaged(
            folder / files.DESCRIPTION, f"{WEIGHTS} does not fit it: {error}"
        ) from None
    except (OSError, safetensors.SafetensorError) as error:
        raise storage.damaged(folder / WEIGHTS, error) from None
    if isinstance(network.front, FrozenEncoder):
        network.front.load(folder)
    network.folder = folder
    return network.to(choose_device(device)).eval()


def load_pretrained(folder: Path, settings: Mapping[str, Any]) -> Pretrained:
    network = load(folder, "cpu", settings)
    encoder = network.config.encoder
    own = {TRANSFER: encoder, PRETRAINED: {"method": "full"}}.get(encoder["name"], {})
    if encoder["name"] == DEFAULT_ENCODER:
        own = {key: encoder.get(key) for key in LATENCY_KEYS}
    for key, value in settings.items():
        if key != "dropout" and value != own.get(key):
            raise InputError(
                f"encoder.{key} must be left out with init={folder}, which keeps the architecture "
                "that it was trained with."
            )
    rows = zip(network.output.weight.detach(), network.output.bias.detach(), strict=True)
    return Pretrained(
        network, dict(zip([*network.vocabulary.tokens[:-1], None], rows, strict=True))
    )
