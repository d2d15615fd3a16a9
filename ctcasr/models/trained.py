"""Opening a folder that ``train`` wrote, to recognise with or to fine-tune."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ctcasr.audio.settings import FeatureSettings
from ctcasr.devices import choose_device
from ctcasr.errors import require
from ctcasr.files import storage
from ctcasr.models import folder as files
from ctcasr.models import weights
from ctcasr.models.network import ModelConfig, Network, Pretrained
from ctcasr.models.settings import LATENCY_KEYS

_ADJUSTABLE = "dropout", *LATENCY_KEYS  # they leave the weights' shapes as they are
_log = logging.getLogger(__name__)


def load(folder: Path, device: str, changes: Mapping[str, Any] | None = None) -> Network:
    """``changes`` are to the settings of its encoder."""
    stored = files.read_description(folder)
    with files.understanding(folder):
        encoder = dict(stored["encoder"])
    for key, value in (changes or {}).items():
        if key in _ADJUSTABLE and key in encoder:
            encoder[key] = value
        elif key == "dropout":
            _log.warning("The encoder of %s has no dropout, so encoder.dropout is unused.", folder)
        else:
            rule = f"left out with init={folder}, which keeps the architecture that it has"
            require(value == encoder.get(key), f"encoder.{key}", rule)
    # The first weights are drawn only to be replaced.
    with files.understanding(folder), torch.random.fork_rng(devices=[]):
        features = stored["features"] and FeatureSettings(**stored["features"])
        units = stored["units"], stored["tokens"], stored["synthetic"], files.normalizer_of(stored)
        network = Network(ModelConfig(encoder, features, *units))
    learnt = weights.read(folder / weights.LEARNT)
    network.priors = torch.zeros(len(network.vocabulary)) if "priors" in learnt else None
    _fit(network, learnt, folder / weights.LEARNT)
    if (frozen := network.abilities.frozen_weights) is not None:
        _fit(frozen, weights.read(folder / weights.FROZEN), folder / weights.FROZEN)
    network.folder = folder
    return network.to(choose_device(device)).eval()


def load_pretrained(folder: Path, settings: Mapping[str, Any], freeze: float) -> Pretrained:
    network = load(folder, "cpu", settings)
    rows = zip(network.output.weight.detach(), network.output.bias.detach(), strict=True)
    tokens = [*network.vocabulary.tokens[:-1], None]
    return Pretrained(network, dict(zip(tokens, rows, strict=True)))


def _fit(module: nn.Module, state: dict[str, Tensor], path: Path) -> None:
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        cause = f"{path.name} does not fit it: {error}"
        raise storage.damaged(path.with_name(files.DESCRIPTION), cause) from None
