"""The parts of one update."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from commands import run_config
from torch.nn import functional

from ctcasr import InputError
from ctcasr.text import Normalizer
from ctcasr.training.data.dataset import Row, UnpaddedBatch
from ctcasr.training.data.tokenizer import Tokenizer
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.initial_model import initial_model, with_units
from ctcasr.training.objectives import choose_objectives
from ctcasr.training.optim.muon import Muon, orthogonalize
from ctcasr.training.step import TrainingStep


@pytest.fixture(scope="module")
def step_with():
    """A new step of plain SGD, on the same small network each time."""
    sizes = {"encoder": "conformer", "encoder.layers": "2", "encoder.width": "16"}
    run = run_config(sizes | {"encoder.channels": "4", "encoder.dropout": "0"}).settings
    first = with_units(initial_model(run), Tokenizer("chars", Normalizer()), ["a", "b"], False)

    def step_with(*own, **changes):
        settings = replace(
            run.train, precision="float32", optimizer="sgd", **{"clip": 1e9} | changes
        )
        objectives, weights = choose_objectives(network := copy.deepcopy(first), settings, None)
        group = ProcessGroup(torch.device("cpu"))
        return TrainingStep(network, [*objectives, *own], weights, settings, group)

    return step_with


FEATURES = np.random.default_rng(0).normal(size=(4, 30, 40)).astype(np.float32)


def batch(*views):
    """Two utterances of three labels in all. The second is shorter."""
    rows = [
        Row([FEATURES[x] for x in views], [0]),
        Row([FEATURES[2 + x, :18] for x in views], [1, 0]),
    ]
    return UnpaddedBatch(["x", "y"], 3, 7, rows, {})


def torchs_ctc(log_probs, target):
    sizes = [len(log_probs)], [len(target)]
    return functional.ctc_loss(log_probs, torch.tensor([target]), *sizes, 2, "sum")


def assert_minimises(step, progress, views, loss_of):
    """``loss_of(outputs, target)`` takes each view's output for one utterance, with no padding."""
    network, given = copy.deepcopy(step.network), batch(*views)
    for row in given.rows:
        outputs = [network(*network.pad([view]), True) for view in row.views]
        (loss_of(outputs, row.target) / 3 / len(views)).backward()
    losses = step(given, progress)
    gradients = ([x.grad for x in each.parameters()] for each in (step.network, network))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)
    return losses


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


def test_bands_of_rows_move_as_matrices_of_their_own_would():
    gradient = torch.randn(32, 40, generator=torch.Generator().manual_seed(0))
    whole, *bands = (torch.zeros(rows, 40) for rows in (32, 16, 16))
    whole.grad, bands[0].grad, bands[1].grad = gradient, *gradient.chunk(2)
    groups = [{"params": [whole], "lr": 0.1, "rows": 16}, {"params": bands, "lr": 0.1}]
    Muon(groups, 0.0, torch.float32).step()
    assert whole.norm() > 0.5
    torch.testing.assert_close(whole, torch.cat(bands))


@pytest.mark.parametrize("accumulate", [1, 2, 5])
def test_a_step_follows_the_gradient_of_the_ctc_loss_for_each_label(step_with, accumulate):
    step = step_with(accumulate=accumulate, learning_rate=0.1)
    before, bias = step.network.output.bias.detach().clone(), step.network.output.bias
    assert_minimises(step, 0.75, [0], lambda outputs, y: torchs_ctc(outputs[0].log_probs, y))
    torch.testing.assert_close(bias, before - 0.05 * bias.grad)  # Biases have no weight decay.


@pytest.mark.parametrize(("progress", "weight"), [(0.025, 0.25), (0.3, 0.5)])
def test_consistency_adds_the_kl_divergence_both_ways(step_with, progress, weight):
    """Its weight rises over the warmup."""

    def loss_of(outputs, target):
        one, other = (each.log_probs for each in outputs)
        return sum(
            torchs_ctc(x, target)
            + weight * functional.kl_div(x, y.detach(), reduction="sum", log_target=True)
            for x, y in [(one, other), (other, one)]
        )

    assert_minimises(step_with(consistency=0.5), progress, [0, 1], loss_of)


def test_intermediate_ctc_takes_its_share_and_priors_apply_to_both_layers(step_with):
    step, priors = step_with(intermediate_ctc=0.3, prior_scale=0.5), torch.tensor([-1, -2, -0.1])
    step.network.priors.copy_(priors)

    def loss_of(outputs, target):
        """torch's gradient is right only for log-probs, so each frame's total is taken out."""
        [(final, _, [inner])] = outputs
        losses = [
            torchs_ctc((x - priors).log_softmax(2), target) - (x - priors).logsumexp(2).sum()
            for x in (final, inner)
        ]
        return 0.7 * losses[0] + 0.3 * losses[1]

    assert [*assert_minimises(step, 0.3, [0], loss_of)] == ["ctc", "intermediate_ctc"]


def test_the_gradient_is_clipped(step_with):
    step = step_with(clip=0.01)
    step(batch(0), 0.3)
    gradient = torch.cat([weight.grad.flatten() for weight in step.network.parameters()])
    assert gradient.norm().item() == pytest.approx(0.01, rel=1e-3)


def test_each_step_and_pass_has_its_own_randomness_for_dropout_and_it_repeats(step_with):
    drawn = []
    step = step_with(lambda *_: drawn.append(torch.rand(()).item()) or {}, accumulate=2)
    for seed in (10, 20, 10):
        step(replace(batch(0), seed=seed), 0.3)
    assert (len({*drawn}), drawn[:2]) == (4, drawn[4:])


def test_an_objective_of_ones_own_is_added(step_with):
    def first_frames(output, batch):
        return {"first": batch.progress * output.log_probs[0, :, 0].sum()}

    def loss_of(outputs, target):
        return torchs_ctc(outputs[0].log_probs, target) + 0.3 * outputs[0].log_probs[0, 0, 0]

    assert_minimises(step_with(first_frames), 0.3, [0], loss_of)


@pytest.mark.parametrize(
    ("result", "says"),
    [
        (lambda x: x.sum(), "a dict of scalar tensors"),
        (lambda x: {"mine": x}, "a dict of scalar tensors"),
        (lambda x: {"mine": 1.0}, "a dict of scalar tensors"),
        (lambda x: None, "a dict of scalar tensors"),
        (lambda x: {"ctc": x.sum()}, "'ctc' must be given another name"),
    ],
)
def test_an_objective_that_returns_the_wrong_thing_is_named(step_with, result, says):
    with pytest.raises(InputError, match=says):
        step_with(lambda output, _: result(output.log_probs))(batch(0), 0.3)


@pytest.mark.parametrize("bad", [lambda x: x.sum() + torch.inf, lambda x: (0 * x.sum()).sqrt()])
def test_a_loss_or_a_gradient_that_is_not_finite_changes_nothing(step_with, bad):
    step = step_with(lambda output, _: {"bad": bad(output.log_probs)})
    before = copy.deepcopy(step.network.state_dict())
    assert step(batch(0), 0.3) is None
    torch.testing.assert_close(step.network.state_dict(), before, atol=0, rtol=0)
