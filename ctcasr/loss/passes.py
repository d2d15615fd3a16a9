"""The kernel's two passes, for CPU scores of float32 or float64 whose rows are contiguous."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ctcasr.lattice import _batch
from ctcasr.lattice.arguments import as_integers
from ctcasr.lattice.instruction_sets import use_instruction_set
from ctcasr.loss import memory
from ctcasr.loss.openmp import borrow_torch_threads

Integers = Tensor | Sequence[int] | int

use_instruction_set()
borrow_torch_threads()


class Wildcards(NamedTuple):
    word_boundary: int | None
    insertion_penalty: float
    substitution_penalty: float


class Settings(NamedTuple):
    blank: int
    reduction: str
    zero_infinity: bool
    from_logits: bool
    with_gradient: bool
    wildcards: Wildcards | None = None


class Targets(NamedTuple):
    """A batch's checked targets, in host memory."""

    labels: NDArray[np.int64]  # (N, longest), padded with the blank
    frames: NDArray[np.int64]
    sizes: NDArray[np.int64]
    blank: int

    @classmethod
    def read(
        cls, scores: Tensor, integers: tuple[Integers, Integers, Integers], blank: int
    ) -> Targets:
        given = _integers(integers[0], "targets")
        frames = _integers(integers[1], "input_lengths").flatten()
        sizes = _integers(integers[2], "target_lengths").flatten()
        blank = _batch.check(tuple(scores.shape), given, frames, sizes, blank)
        inside = np.arange(sizes.max(initial=0)) < sizes[:, None]
        labels = np.full(inside.shape, blank)
        labels[inside] = given if given.ndim == 1 else given[:, : inside.shape[1]][inside]
        return cls(labels, frames, sizes, blank)


def loss_pass(
    scores: Tensor,
    targets: Integers,
    input_lengths: Integers,
    target_lengths: Integers,
    settings: Settings,
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The reduced loss, and the records and ledger that ``gradient_pass`` needs."""
    return _batch.loss(
        scores.numpy(force=True),
        _integers(targets, "targets"),
        _integers(input_lengths, "input_lengths").ravel(),
        _integers(target_lengths, "target_lengths").ravel(),
        *settings,
        torch.get_num_threads(),
    )


def gradient_pass(
    scores: Tensor,
    records: NDArray[Any],
    ledger: NDArray[Any],
    upstream: Tensor,
    reduction: str,
    from_logits: bool,
    has_wildcards: bool = False,
) -> Tensor:
    """The gradient by ``scores``, batch-first in memory if they are."""
    array = scores.numpy(force=True)
    gradient = memory.empty(array.shape, array.dtype, is_batch_first(scores))
    _batch.gradient(
        array,
        records,
        ledger,
        upstream.tolist(),
        reduction,
        from_logits,
        has_wildcards,
        gradient,
        torch.get_num_threads(),
    )
    return torch.from_numpy(gradient)


def with_whole_rows(scores: Tensor) -> Tensor:
    """The scores, copied only if a frame's units are not side by side."""
    return scores if scores.stride(-1) == 1 else scores.contiguous()


def is_batch_first(scores: Tensor) -> bool:
    strides = scores.stride()
    return strides[1] > strides[0]


def _integers(values: Integers, name: str) -> NDArray[np.int64]:
    if isinstance(values, Tensor) and values.dtype is torch.int64 and values.is_cpu:
        return values.numpy()  # The usual case, a few microseconds sooner.
    return as_integers(values, name)
