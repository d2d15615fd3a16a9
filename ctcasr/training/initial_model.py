"""The network that a run begins with: a new one, or a trained one with the run's units."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ctcasr.corpora.corpus import Corpus
from ctcasr.decoding.vocabulary import PIECE_MARK
from ctcasr.errors import InputError
from ctcasr.models.folder import DESCRIPTION
from ctcasr.models.loading import load_pretrained
from ctcasr.models.network import BLANK, ModelConfig, Network, Pretrained
from ctcasr.text import unit_kind
from ctcasr.text.normalization import AS_WRITTEN, Normalizer
from ctcasr.text.states import are_states
from ctcasr.training.data.tokenizer import Tokenizer
from ctcasr.training.settings import RunSettings, TextSettings

_SAMPLED = 200  # utterances
_FINE_TUNING_RATE = 4e-4  # between the usual rates for trained weights and for new ones
_log = logging.getLogger(__name__)


def initial_model(settings: RunSettings, resumed: Path | None = None) -> Pretrained:
    """A fine-tuning run that resumes has a model folder of its own, so ``init`` may be gone."""
    torch.default_generator.manual_seed(settings.seed)
    if settings.init is not None:
        if resumed and (resumed / DESCRIPTION).exists():
            return load_pretrained(resumed, {})
        freeze = settings.train.freeze
        initial = load_pretrained(settings.init, settings.encoder, settings.text.language, freeze)
        if (
            freeze
            and initial.network.abilities.freezes_itself
            and initial.method in (None, "bilstm")
        ):
            _log.info("train.freeze is unused, as the model already says which weights learn.")
        _check_rate(initial.method, settings.train.learning_rate)
        return initial
    network = Network(ModelConfig(settings.encoder, settings.features, "chars", [BLANK], True))
    _check_encoder(network)
    _check_streaming(network)
    return Pretrained(network, {})


def choose_normalizer(text: TextSettings, initial: Normalizer) -> Normalizer:
    """The initial model's, but for what the settings say."""
    chosen = initial.in_language(text.language, text.letters)
    if text.normalize is not None:
        chosen = chosen.folding() if text.normalize else replace(chosen, version=AS_WRITTEN)
    return chosen.for_units(text.units) if text.units else chosen


def is_same_language(initial: Pretrained, tokenizer: Tokenizer, corpus: Corpus) -> bool:
    """Whether it is a model of ours that is to go on with more of what it knows."""
    network = initial.network
    languages = {network.normalizer.language, tokenizer.normalizer.language}
    kind = unit_kind(network.units, network.config.tokens)
    if are_states(network.config.tokens) != tokenizer.in_states:
        return False
    if network.folder is None or kind != tokenizer.kind or len(languages - {None}) > 1:
        return False
    sample = corpus.train[:: max(len(corpus.train) // _SAMPLED, 1)]
    letters = [
        x for each in sample for x in "".join(tokenizer(each)).replace(PIECE_MARK, "") if x != " "
    ]
    known = set("".join(network.config.tokens[:-1]))
    return sum(x in known for x in letters) > len(letters) / 2


@torch.no_grad()
def with_units(
    initial: Pretrained, tokenizer: Tokenizer, labels: list[str], synthetic: bool
) -> Network:
    """Its network under a new output layer, in which the units that it knew keep their weights."""
    (network, known, _), labels = initial, [label for label in labels if label != BLANK]
    synthetic = synthetic and network.synthetic
    network.relabel(
        replace(
            network.config,
            units=tokenizer.units,
            normalizer=tokenizer.normalizer,
            tokens=[*labels, BLANK],
            synthetic=synthetic,
        )
    )
    network.folder = None
    if known:
        # A new unit starts as the known ones' mean, so it is never likelier than all of them.
        weights, biases = map(torch.stack, zip(*known.values(), strict=True))
        mean = weights.mean(dim=0), biases.mean()
        for unit, label in enumerate([*labels, None]):
            network.output.weight[unit], network.output.bias[unit] = known.get(label, mean)
        new = [label for label in labels if label not in known]
        _log.info(
            "%d units keep their trained weights, %d are dropped, and %d are new%s",
            len(labels) - len(new),
            len(known.keys() - {*labels, None}),
            len(new),
            f": {' '.join(new[:50])}" if new else ".",
        )
    return network


def _check_rate(method: str | None, rate: float) -> None:
    """New weights need a rate that would wreck trained ones, so no one recipe suits both."""
    if method and (method in ("bilstm", "adapters")) != (rate > _FINE_TUNING_RATE):
        _log.warning(
            "train.learning_rate=%g is too %s for encoder.method=%s. +recipe=%s suits it.",
            rate,
            "high" if rate > _FINE_TUNING_RATE else "low",
            method,
            {"bilstm": "frozen", "adapters": "adapters"}.get(method, "finetune"),
        )


@torch.no_grad()
def _check_encoder(network: Network) -> None:
    """Hold it to the protocol now, as a breach would otherwise show as a puzzle later."""
    lengths = torch.tensor([20 * network.stride + 1, 9 * network.stride])
    features = torch.randn(2, int(lengths[0]), network.front.bands)
    features[1, lengths[1] :] = 0
    encoder, name = network.encoder.eval(), network.config.encoder["name"]
    frames, counts = encoder(features, lengths)
    if frames.shape != (2, 21, network.width) or counts.tolist() != [21, 9]:
        raise InputError(
            f"The encoder {name} must give frames (N, ceil(T / stride), width) and their lengths. "
            f"For lengths {lengths.tolist()} that is {(2, 21, network.width)} and [21, 9], but it "
            f"gave {tuple(frames.shape)} and {counts.tolist()}."
        )
    alone, _ = encoder(features[1:, : lengths[1]], lengths[1:])
    if not torch.allclose(alone[0], frames[1, :9], atol=1e-3):
        _log.warning(
            "Padding changes what the encoder %s gives, so results will depend on the batches. "
            "Mask the frames past each length.",
            name,
        )


def _check_streaming(network: Network) -> None:
    """A model that learnt from ``forward`` must give the same a chunk at a time."""
    with torch.random.fork_rng(devices=[]):  # With the blank alone, every log-prob would be 0.
        network = Network(replace(network.config, tokens=list("abcdefgh")), network.encoder).eval()
    if not (chunked := network.chunked):
        return
    noise = np.random.default_rng(0).normal(0, 0.1, 3 * chunked.sizes.window).astype(np.float32)
    [whole], streamed = network.log_probs([noise]), chunked.log_probs([noise])
    if whole.shape != streamed.shape or not np.allclose(whole, streamed, atol=1e-3):
        raise InputError(
            f"The encoder {network.config.encoder['name']} must give the same frames from "
            "forward_chunk as from forward. Check its state, and its Streaming's contexts."
        )
