"""Our BiLSTM kernel, against torch's LSTM in float64 on each utterance alone."""

import copy
from importlib import import_module

import numpy as np
import pytest
import torch
from torch import nn

from ctcasr.cpu import lstm
from ctcasr.lattice._batch import supported_instruction_sets
from ctcasr.lattice.instruction_sets import VARIABLE
from ctcasr.models.encoders.bidirectional import bidirectional


@pytest.fixture(params=supported_instruction_sets())
def build(request, monkeypatch):
    monkeypatch.setenv(VARIABLE, request.param)
    return import_module(f"ctcasr.cpu.lstm._{request.param}")


def layer(hidden_size, lengths, scale=1.0):
    torch.manual_seed(hidden_size + len(lengths))
    frames = (scale * torch.randn(max(lengths), len(lengths), 7)).requires_grad_()
    return nn.LSTM(7, hidden_size), nn.LSTM(7, hidden_size), frames, torch.tensor(lengths)


def alone(forward, backward, frames, lengths):
    rows = [frames[:length, place] for place, length in enumerate(lengths)]
    both = [
        torch.cat([forward(each)[0], backward(each.flip(0))[0].flip(0)], dim=1) for each in rows
    ]
    return nn.utils.rnn.pad_sequence(both)


@pytest.mark.parametrize(
    ("hidden_size", "lengths", "scale"),
    [
        (16, [1], 1),
        (16, [1, 1], 1),
        (48, [9, 1, 4], 1),
        (32, [2, 6, 5, 3], 300),  # saturated gates
        (80, [3, 11, 7, 11, 2], 1),
        (128, [*range(1, 14)], 1),
        (64, [200, 150], 3),
    ],
)
def test_outputs_and_gradients_are_torchs(build, hidden_size, lengths, scale):
    forward, backward, frames, lengths = layer(hidden_size, lengths, scale)
    wide = [copy.deepcopy(each).double() for each in (forward, backward)]
    ours, theirs = (
        lstm.run(forward, backward, frames, lengths),
        alone(*wide, frames.double(), lengths),
    )
    torch.testing.assert_close(ours, theirs.float(), atol=2e-5, rtol=0)

    pull = torch.randn_like(ours)
    found = torch.autograd.grad(ours, [frames, *forward.parameters(), *backward.parameters()], pull)
    wanted = torch.autograd.grad(
        theirs, [frames, *wide[0].parameters(), *wide[1].parameters()], pull.double()
    )
    for one, other in zip(found, wanted, strict=True):
        torch.testing.assert_close(one, other.float(), atol=1e-4 * other.abs().max().item(), rtol=0)


def test_a_nan_stays_a_nan_and_in_its_own_utterance(build):
    forward, backward, frames, lengths = layer(16, [5, 5])
    frames.data[2, 1, 0] = torch.nan
    outputs = lstm.run(forward, backward, frames, lengths)
    assert outputs[:, 0].isfinite().all()
    assert outputs[2:, 1, :16].isnan().all()
    assert outputs[:3, 1, 16:].isnan().all()


def test_a_size_that_the_kernel_cannot_take_goes_to_torch():
    forward, backward, frames, lengths = layer(10, [6, 3])
    outputs, wanted = (
        bidirectional(forward, backward, frames, lengths),
        alone(forward, backward, frames, lengths),
    )
    torch.testing.assert_close(outputs[:, 0], wanted[:, 0])
    torch.testing.assert_close(outputs[:3, 1], wanted[:3, 1])


def test_arrays_that_do_not_fit_their_shape_are_refused(build):
    arrays = [np.ones(2, np.int64), *(np.zeros(size, "f") for size in (2048, 768, 192, 192))]
    build.forward((3, 2, 16), *arrays)
    for place, array in enumerate(arrays):
        with pytest.raises(ValueError, match="its shape needs"):
            build.forward((3, 2, 16), *arrays[:place], array[1:], *arrays[place + 1 :])
    for shape in [(3, 2, 15), (-3, -2, 16), (0, 2, 16), (2**61 + 3, 2, 16)]:
        with pytest.raises((ValueError, OverflowError)):
            build.forward(shape, *arrays)


def test_a_second_pass_doubles_every_gradient():
    forward, backward, frames, lengths = layer(16, [4, 3])
    weights = [*forward.parameters(), *backward.parameters()]
    lstm.run(forward, backward, frames, lengths).sum().backward()
    doubled = [2 * weight.grad for weight in weights]
    lstm.run(forward, backward, frames, lengths).sum().backward()
    torch.testing.assert_close([weight.grad for weight in weights], doubled)


def test_two_threads_give_what_one_does(build, two_threads):
    forward, backward, frames, lengths = layer(32, [300, 120, 299])
    results = []
    for threads in (2, 1):
        torch.set_num_threads(threads)
        outputs = lstm.run(forward, backward, frames, lengths)
        results.append([outputs, *torch.autograd.grad(outputs.sum(), frames)])
    torch.testing.assert_close(*results)
