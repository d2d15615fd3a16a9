"""The built-in objectives. Each maps a network's output and a batch to named losses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from ctcasr.devices import send
from ctcasr.errors import InputError, require
from ctcasr.loss import ctc_loss
from ctcasr.models.network import Network, NetworkOutput
from ctcasr.training.loop import Hook, TrainingLoop
from ctcasr.training.settings import TrainSettings
from ctcasr.training.step import Batch, Objective
from ctcasr.training.wildcards import DevPenalty, WildcardCtc

Criterion = Callable[..., Tensor]
Losses = dict[str, Tensor]

_PRIOR_STEPS = 50  # over which the label priors are averaged
_LEAST_PRIOR = 1e-6


def choose_objectives(
    network: Network, settings: TrainSettings, criterion: Criterion | None
) -> tuple[list[Objective], dict[str, float]]:
    """Those that the settings ask for, and the weights of their losses."""
    plain = partial(ctc_loss, reduction="none", backend=settings.loss_backend)
    ctc: Objective = Ctc(criterion or plain)
    others: list[Objective] = [Consistency(settings.warmup)] if settings.consistency else []
    weights = {"consistency": settings.consistency, "distillation": settings.distillation}
    require(
        criterion is None or settings.loss == "ctc", "train.loss", "ctc if you give a criterion"
    )
    if settings.loss == "wildcard":
        require(settings.loss_backend == "auto", "train.loss_backend", "auto here")
        boundary = network.vocabulary.boundary_unit if network.units in ("chars", "ipa") else None
        others.append(penalty := DevPenalty(settings.easing))
        ctc = WildcardCtc(settings, boundary, penalty)
    if settings.loss == "hmm":
        require(not settings.prior_scale, "train.prior_scale", "0 here, as an HMM has its own")
        ctc = cross_entropy
    if share := settings.intermediate_ctc:
        rule = "0, or given with an encoder that offers a middle layer, such as the Conformer"
        require(network.has_intermediate, "train.intermediate_ctc", rule)
        ctc = IntermediateCtc(ctc)
        weights |= {"ctc": 1 - share, "intermediate_ctc": share}
    if settings.prior_scale:
        ctc = LabelPriors(ctc, network, settings.prior_scale)
    return [ctc, *others], weights


@dataclass(frozen=True)
class Ctc:
    criterion: Criterion

    def __call__(self, output: NetworkOutput, batch: Batch) -> Losses:
        blank, sizes = output.log_probs.shape[2] - 1, batch.target_lengths
        losses = self.criterion(output.log_probs, batch.targets, output.lengths, sizes, blank=blank)
        if (shape := getattr(losses, "shape", losses)) != sizes.shape:
            raise InputError(
                f'criterion must return a loss for each utterance, as reduction="none" does. For '
                f"{len(sizes)} it returned {shape}."
            )
        return {"ctc": losses.sum()}


def cross_entropy(output: NetworkOutput, batch: Batch) -> Losses:
    """With an HMM's alignments. It takes the CTC loss's place, and so its name."""
    assert batch.alignments is not None
    return {"ctc": -(batch.alignments.transpose(0, 1) * output.log_probs).sum()}


@dataclass(frozen=True)
class IntermediateCtc:
    """``ctc`` on the last layer, and its mean over the encoder's inner layers."""

    ctc: Objective

    def __call__(self, output: NetworkOutput, batch: Batch) -> Losses:
        inner = [self.ctc(output._replace(log_probs=x), batch)["ctc"] for x in output.intermediate]
        return {**self.ctc(output, batch), "intermediate_ctc": torch.stack(inner).mean()}


@dataclass(frozen=True)
class Consistency:
    """CR-CTC: each view's KL divergence from the other's, held fixed. It rises over the warmup."""

    warmup: float

    def __call__(self, output: NetworkOutput, batch: Batch) -> Losses:
        other = output.log_probs.detach().roll(len(output.lengths) // 2, dims=1)
        divergence = (other.exp() * (other - output.log_probs) * unpadded(output)).sum()
        return {"consistency": min(batch.progress / max(self.warmup, 1e-9), 1) * divergence}


class LabelPriors(Hook):
    """``ctc`` on log-probs less the scaled log of each unit's running share of the frames.

    Those priors are a buffer of the network, and are saved with its weights.
    """

    def __init__(self, ctc: Objective, network: Network, scale: float) -> None:
        self._ctc, self._scale = ctc, scale
        self._frames = torch.zeros_like(network.output.bias.detach())  # in this step
        self._priors = network.priors = scale * self._frames.log_softmax(0)

    def __call__(self, output: NetworkOutput, batch: Batch) -> Losses:
        self._frames += (output.log_probs.detach().exp() * unpadded(output)).sum((0, 1))
        final, *inner = (each - self._priors for each in (output.log_probs, *output.intermediate))
        return {**self._ctc(NetworkOutput(final, output.lengths, tuple(inner)), batch)}

    def before_update(self, loop: TrainingLoop) -> None:
        frames = loop.group.all_reduce(self._frames)
        shares = (self._priors / self._scale).exp().lerp(frames / frames.sum(), 1 / _PRIOR_STEPS)
        priors = self._scale * shares.clamp(min=_LEAST_PRIOR).log()
        self._priors.copy_(priors.where(~shares.isnan(), self._priors))
        frames.zero_()


def unpadded(output: NetworkOutput) -> Tensor:
    """``(T, N, 1)``: whether each frame lies within its utterance."""
    inside = torch.arange(len(output.log_probs))[:, None] < output.lengths
    return send(inside[:, :, None], output.log_probs.device)
