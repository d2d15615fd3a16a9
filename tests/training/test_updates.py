"""The parts of one update."""

import copy

import numpy as np
import pytest
import torch
from commands import run_config
from torch.nn import functional

from ctcasr.text import Normalizer
from ctcasr.training.data.dataset import Batch
from ctcasr.training.data.examples import Tokenizer
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.initial_model import initial_model, with_units
from ctcasr.training.optim.muon import Muon, orthogonalize
from ctcasr.training.step import TrainingStep, consistency_loss


def step_with(**settings):
    sizes = {"encoder.layers": "1", "encoder.cells": "16", "encoder.dropout": "0"}
    changes = {f"train.{key}": str(value) for key, value in settings.items()}
    run = run_config(sizes | changes | {"train.precision": "float32"}).settings
    network = with_units(initial_model(run), Tokenizer("chars", Normalizer()), ["a", "b"], False)
    return TrainingStep(network, run.train, ProcessGroup(torch.device("cpu")))


def batch(fill=None, views=1):
    features = np.random.default_rng(0).normal(size=(2, 30, 40)).astype(np.float32)
    if fill is not None:
        features[:] = fill
    return Batch(["x", "y"], 3, 7, [[each] * views for each in features], [[0], [1, 0]])


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-3), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("shape", [(20, 50), (50, 20), (20, 30)])
def test_orthogonalizing_keeps_singular_vectors_and_evens_their_values(shape, dtype, error):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    matrix = left * torch.logspace(0, -2, 20) @ right
    core = left.T @ orthogonalize(matrix[None].to(dtype))[0].float() @ right.T
    assert 0.65 < core.diagonal().min() <= core.diagonal().max() < 1.25
    torch.testing.assert_close(core, core.diagonal().diag(), atol=error, rtol=0)


@pytest.mark.parametrize("columns", [64, 512])
@pytest.mark.parametrize("rank", [0, 1, 5])
def test_orthogonalizing_adds_no_direction_to_a_matrix_of_low_rank(rank, columns):
    torch.manual_seed(0)
    matrices = torch.randn(8, 64, rank) @ torch.randn(8, rank, columns)
    values = torch.linalg.svdvals(orthogonalize(matrices))
    assert ((values[:, :rank] - 1).abs() < 0.3).all()
    assert values[:, rank:].max() < 1e-3


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
def test_muon_follows_torchs_when_given_its_polynomial(monkeypatch):
    monkeypatch.setattr("ctcasr.training.optim.muon._QUINTICS", [(3.4445, -4.7750, 2.0315)] * 5)
    torch.manual_seed(0)
    weights = [torch.zeros(24, 40, requires_grad=True) for _ in range(2)]
    ours = Muon([{"params": weights[:1], "lr": 0.1}], 0.5, torch.float32)
    theirs = torch.optim.Muon(weights[1:], 0.1, 0.5, adjust_lr_fn="match_rms_adamw")
    for gradient in torch.randn(4, 24, 40):
        weights[0].grad, weights[1].grad = gradient, gradient.clone()
        ours.step()
        theirs.step()
    assert (weights[0] - weights[1]).norm() < 0.03 * weights[1].norm()  # torch's is in bfloat16


@pytest.mark.skipif(torch.__version__ < "2.4", reason="needs a fused optimiser on the CPU")
def test_a_step_that_the_device_skips_leaves_no_trace():
    """This is how CUDA skips one, so as not to wait for the answer."""
    skipping, plain = step_with(), step_with()
    skipping.optimizers.decides_on_device = True
    for fill in (np.nan, None, np.inf, None):
        skipping(batch(fill), 0.3)
        if fill is None:
            plain(batch(), 0.3)
    assert list(skipping.read_losses()) == list(plain.read_losses())
    torch.testing.assert_close(skipping.state_dict()["network"], plain.state_dict()["network"])


def test_weight_noise_changes_the_loss_and_is_taken_off_again():
    step = step_with(weight_noise=0.1, learning_rate=1e-30, optimizer="sgd")
    before = copy.deepcopy(step.state_dict()["network"])
    for done in (0.1, 0.2, 0.9):
        step(batch(), done)
    early, again, late = step.read_losses()
    assert early == again != late
    torch.testing.assert_close(step.state_dict()["network"], before, atol=1e-20, rtol=0)


def test_the_consistency_loss_is_the_kl_divergence_both_ways_without_the_padding():
    log_probs = torch.randn(5, 4, 3, generator=torch.Generator().manual_seed(0)).log_softmax(2)
    pairs = (log_probs[:5, 0], log_probs[:5, 2]), (log_probs[:2, 1], log_probs[:2, 3])
    expected = sum(
        torch.nn.functional.kl_div(*views, reduction="sum", log_target=True)
        for pair in pairs
        for views in (pair, pair[::-1])
    )
    torch.testing.assert_close(consistency_loss(log_probs, torch.tensor([5, 2, 5, 2])), expected)


def test_two_equal_views_make_the_update_of_one():
    two, one = step_with(consistency=0.2, optimizer="sgd"), step_with(optimizer="sgd")
    two(batch(views=2), 0.3)
    one(batch(), 0.3)
    torch.testing.assert_close(two.state_dict()["network"], one.state_dict()["network"])


def test_bands_of_rows_move_as_matrices_of_their_own_would():
    gradient = torch.randn(32, 40, generator=torch.Generator().manual_seed(0))
    whole, *bands = (torch.zeros(rows, 40) for rows in (32, 16, 16))
    whole.grad, bands[0].grad, bands[1].grad = gradient, *gradient.chunk(2)
    groups = [{"params": [whole], "lr": 0.1, "rows": 16}, {"params": bands, "lr": 0.1}]
    Muon(groups, 0.0, torch.float32).step()
    assert whole.norm() > 0.5
    torch.testing.assert_close(whole, torch.cat(bands))


@pytest.mark.parametrize(("done", "weight"), [(0.025, 0.25), (0.3, 0.5)])
def test_the_consistency_term_reaches_the_gradient_with_its_weight(done, weight):
    """Its weight rises over the warmup. The expected gradient is from torch's own two losses."""
    step = step_with(consistency=0.5, learning_rate=1e-30, clip=1e9, optimizer="sgd")
    network = copy.deepcopy(step._network)
    views = np.random.default_rng(0).normal(size=(2, 30, 40)).astype(np.float32)
    step(Batch(["x"], 2, 7, [list(views)], [[1, 0]]), done)

    log_probs = network(*network.pad(views)).log_probs
    ctc = functional.ctc_loss(log_probs, torch.tensor([[1, 0]] * 2), (10, 10), (2, 2), 2, "sum")
    kl = functional.kl_div(log_probs, log_probs.detach().flip(1), reduction="sum", log_target=True)
    plain, wanted = (
        torch.autograd.grad((ctc + x * kl) / 4, network.output.weight, retain_graph=True)[0]
        for x in (0, weight)
    )
    torch.testing.assert_close(step._network.output.weight.grad, wanted, atol=1e-5, rtol=0)
    assert (wanted - plain).abs().max() > 1e-3


def test_the_average_spans_its_share_of_the_steps():
    step, expected = step_with(average=0.5, learning_rate=0.1), 0
    for count in range(1, 7):
        step(batch(), 0.3)
        newest = min(2 / count, 1)
        expected = (1 - newest) * expected + newest * step._network.output.bias.detach()
    torch.testing.assert_close(step.average.output.bias, expected)
    assert not expected.allclose(step._network.output.bias, atol=1e-3)
