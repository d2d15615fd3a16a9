"""A BiLSTM layer for the CPU, whose time steps are written in ``steps.pxi``.

The inputs' share of every gate is one large product, which torch makes. What is left for each step
is so small that oneDNN spends most of its time around it. This needs no reversed copies either.
"""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ctcasr.devices import is_being_exported
from ctcasr.lattice.instruction_sets import chosen_instruction_set
from ctcasr.loss.openmp import borrow_torch_threads

_WIDEST = 16  # the most lanes that any build has
_MOST_THREADS = 4  # the steps run on two, so oneDNN is left to use many more

borrow_torch_threads()


def fused_bilstm(
    forward: nn.LSTM, backward: nn.LSTM, frames: Tensor, lengths: Tensor
) -> Tensor | None:
    """``run``'s result, or None where torch's own LSTM must or had better do it."""
    suits = (
        frames.is_cpu
        and forward.weight_hh_l0.dtype == torch.float32
        and forward.hidden_size % _WIDEST == 0
        and torch.get_num_threads() <= _MOST_THREADS
        and not is_being_exported()
    )
    return run(forward, backward, frames, lengths) if suits else None


def run(forward: nn.LSTM, backward: nn.LSTM, frames: Tensor, lengths: Tensor) -> Tensor:
    """``(T, N, inputs)`` to the two directions' outputs side by side, with zeros for padding."""
    inward, recurrent, bias = map(
        torch.cat, zip(_weights(forward), _weights(backward), strict=True)
    )
    gates = nn.functional.linear(frames, inward, bias).float().contiguous()
    return _Steps.apply(gates, recurrent, lengths.long().contiguous())


def _weights(lstm: nn.LSTM) -> tuple[Tensor, Tensor, Tensor]:
    # Added after the directions were joined, the two biases' gradients would share their memory.
    inward, recurrent, first_bias, second_bias = lstm.parameters()
    return inward, recurrent, first_bias + second_bias


def _build() -> ModuleType:
    return import_module(f"{__name__}._{chosen_instruction_set()}")


def _arrays(*tensors: Tensor) -> list[Any]:
    return [tensor.detach().numpy() for tensor in tensors]


class _Steps(torch.autograd.Function):
    """It overwrites ``gates``, which nothing else keeps."""

    @staticmethod
    def forward(context: Any, gates: Tensor, weights: Tensor, lengths: Tensor) -> Tensor:
        (time, count, _), size = gates.shape, weights.shape[1]
        cells, outputs = (gates.new_empty(time, count, 2 * size) for _ in range(2))
        arrays = _arrays(lengths, weights, gates, cells, outputs)
        _build().forward((time, count, size), *arrays, torch.get_num_threads())
        context.save_for_backward(lengths, weights, gates, cells, outputs)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(context: Any, by_outputs: Tensor) -> tuple[Tensor, Tensor, None]:
        lengths, weights, gates, cells, outputs = context.saved_tensors
        (time, count, _), size = gates.shape, weights.shape[1]
        by_gates, by_weights = torch.empty_like(gates), torch.empty_like(weights)
        arrays = _arrays(lengths, weights, gates, cells, by_outputs.contiguous(), by_gates)
        _build().backward((time, count, size), *arrays, torch.get_num_threads())
        causes, effects = outputs.view(-1, 2, size), by_gates.view(-1, 2, 4 * size)
        torch.mm(effects[count:, 0].T, causes[:-count, 0], out=by_weights[: 4 * size])
        torch.mm(effects[:-count, 1].T, causes[count:, 1], out=by_weights[4 * size :])
        return by_gates, by_weights, None
