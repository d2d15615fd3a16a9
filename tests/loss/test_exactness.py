import math
import sys

import numpy as np
import pytest
import torch
from ctc_paths import SEEDED, enumerated, small_cases
from hypothesis import given
from hypothesis import strategies as st
from loss_cases import (
    assert_close,
    assert_identical,
    ctc_loss,
    loss_and_gradient,
    ours,
    random_batch,
    reference,
)

from ctcasr import forward_backward

pytestmark = pytest.mark.usefixtures("each_backend")
TOLERANCES = {torch.float32: 2e-5, torch.float64: 1e-11}


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.interpreted()
@SEEDED
@given(small_cases())
def test_equals_enumeration(dtype, case):
    scores, target, blank = case
    log_p, occupancy = enumerated(scores, target, blank)
    arguments = torch.tensor(target), len(scores), len(target), blank, "sum"
    loss, gradient = loss_and_gradient(ctc_loss, torch.tensor(scores, dtype=dtype), *arguments)
    assert loss.item() == pytest.approx(-log_p, rel=TOLERANCES[dtype], abs=TOLERANCES[dtype])
    assert gradient.numpy() == pytest.approx(-occupancy, abs=TOLERANCES[dtype])
    assert (gradient.numpy()[scores == -np.inf] == 0).all()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("from_logits", [True, False])
@pytest.mark.interpreted()
@SEEDED
@given(st.integers(0, 2**32))
def test_equals_float64_at_every_size_of_vector_tail(dtype, from_logits, seed):
    random = np.random.default_rng(seed)
    T = int(random.integers(2, 80))
    C = int(random.choice([random.integers(2, 20), random.integers(20, 140)]))
    spread = random.choice([0.1, 1, 10])
    batch = random_batch(T, 3, C, int(random.integers(T)), spread=spread, dtype=dtype, seed=seed)
    options = {"reduction": "none", "zero_infinity": True}

    def function(logits):
        scores = logits if from_logits else logits.log_softmax(-1)
        return ctc_loss(scores, *batch[1:], from_logits=from_logits, **options)

    results = loss_and_gradient(function, batch[0])
    assert_close(results, reference(*batch, **options), TOLERANCES[dtype])


@pytest.mark.parametrize("from_logits", [True, False])
@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.interpreted(0, 3)
def test_gradcheck_on_unnormalised_scores(from_logits, reduction, each_backend):
    scores, *rest = random_batch(7, 2, 4, 3, dtype=torch.float64)
    assert torch.autograd.gradcheck(
        lambda x: ctc_loss(x, *rest, reduction=reduction, from_logits=from_logits),
        scores.requires_grad_(),
        fast_mode=each_backend == "triton-cpu",
    )


@pytest.mark.parametrize("blank_lead", [0, 8.5, -20])
@pytest.mark.parametrize(
    ("T", "C", "U"), [(900, 29, 220), (500, 29, 460), (700, 300, 130), (9001, 5, 3), (60, 5000, 20)]
)
@pytest.mark.interpreted()
def test_large_lattices_keep_their_digits(T, C, U, blank_lead):
    """All but the last are recomputed from checkpoints. A lead of 8.5 puts the blank at 0.99."""
    logits, *rest = random_batch(T, 1, C, U)
    logits[:, :, 0] += blank_lead
    expected = reference(logits, *rest, reduction="sum")
    assert expected[0].isfinite()
    assert_close(ours(logits, *rest, reduction="sum"), expected)
    assert_close(ours(logits.double(), *rest, reduction="sum"), expected, 1e-8)


@pytest.mark.interpreted()
def test_two_distant_alignments_both_keep_their_share():
    """The target is said twice, so the occupancy has two ridges with nothing between them."""
    target = torch.arange(1, 81)
    path = torch.cat([target, torch.zeros(300, dtype=torch.long), target])
    scores = -30.0 * (1 - torch.eye(81)[path])
    scores[:80, 0] = scores[-80:, 0] = 0
    gradient = loss_and_gradient(ctc_loss, scores, target, 460, 80, reduction="sum")[1]
    lattice = forward_backward(scores, target, blank=0)
    assert gradient.numpy() == pytest.approx(
        -lattice.occupancy @ np.eye(81)[lattice.states], abs=3e-6
    )


@pytest.mark.interpreted()
def test_uniform_outputs_count_the_paths():
    """There are C(T + U - r, 2U) of them, which here is far beyond a float64."""
    T, target = 2000, torch.tensor([1, 2, 2, 3] * 100)
    loss = ctc_loss(torch.zeros(T, 4), target, T, 400, reduction="sum")
    assert -loss.item() == pytest.approx(math.log(math.comb(T + 400 - 100, 800)), rel=1e-6)


@pytest.mark.parametrize("C", [7, 200])
@pytest.mark.parametrize("mask", [-math.inf, torch.finfo(torch.float32).min, -1e30, -1e9, -1e4])
@pytest.mark.interpreted(0, 3)
def test_masked_scores_have_no_gradient(C, mask):
    logits, *rest = random_batch(60, 4, C, 6)
    masked = torch.rand(logits.shape, generator=torch.Generator().manual_seed(0)) < 0.1
    masked[1:, :, 0] = False  # so that every target is still possible
    results = ours(logits.masked_fill(masked, mask), *rest, reduction="none")
    assert_close(results, reference(logits.masked_fill(masked, -1e4), *rest, reduction="none"))
    assert (results[1][masked] == 0).all()


@pytest.mark.interpreted()
def test_a_near_certain_target_has_no_negative_loss():
    logits = random_batch(12, 200, 3)[0]
    logits[:, :, 2] = logits[:-1, :, 1] = logits[-2:, :, 0] = -math.inf
    logits[-2, :, :2] = torch.randn(200, 2, generator=torch.Generator().manual_seed(0))
    losses = ctc_loss(logits, torch.ones(200), [12] * 200, [1] * 200, 0, "none", from_logits=True)
    assert 0 <= losses.min() <= losses.max() < 1e-6


@pytest.mark.parametrize("spread", [1e3, 1e6, 1e12, 1e30])
@pytest.mark.interpreted(2)
def test_huge_logits_give_the_loss_and_a_bounded_gradient(spread):
    batch = random_batch(100, 4, 7, 30, spread=spread)
    loss, gradient = ours(*batch, reduction="sum")
    assert loss.item() == pytest.approx(reference(*batch, reduction="sum")[0].item(), rel=1e-5)
    assert gradient.abs().max() <= 1.0001


@pytest.mark.parametrize("C", [7, 200])
@pytest.mark.parametrize("from_logits", [True, False])
@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.interpreted(0, 6)
def test_nan_stays_in_its_own_utterance(C, from_logits, poison):
    scores, *rest = random_batch(C=C)
    options = {"reduction": "none", "from_logits": from_logits, "zero_infinity": True}
    clean = loss_and_gradient(ctc_loss, scores, *rest, **options)
    scores[3, 1, 5] = scores[-1, 3] = poison  # The second is only in the padding.
    loss, gradient = loss_and_gradient(ctc_loss, scores, *rest, **options)
    assert loss[1].isnan()
    assert gradient[: rest[1][1], 1, 0].isnan().all()
    others = [0, 2, 3]
    assert_identical((loss[others], gradient[:, others]), (clean[0][others], clean[1][:, others]))


@pytest.mark.parametrize("zero_infinity", [True, False])
def test_impossible_targets(zero_infinity):
    logits = torch.zeros(3, 4, 3)
    logits[1, 2] = logits[:, 3, 1] = -math.inf
    targets = torch.tensor([[1, 2, 1, 2], [1, 1, 2, 0], [1, 0, 0, 0], [1, 0, 0, 0]])
    loss, gradient = ours(logits, targets, [3] * 4, [4, 3, 1, 1], 0, "none", zero_infinity)
    assert loss.tolist() == [0 if zero_infinity else math.inf] * 4
    assert not gradient.any()


@pytest.mark.parametrize("C", [29, 300])
@pytest.mark.interpreted()
def test_bits_depend_on_neither_threads_nor_neighbours_nor_grad_mode(C, each_backend):
    logits, targets, frames, sizes = batch = random_batch(500, 6, C, 120)
    loss, gradient = ours(*batch, reduction="sum")
    losses = ctc_loss(*batch, reduction="none", from_logits=True)
    for n, (T, U) in enumerate(zip(frames, sizes, strict=True)):
        alone = ours(logits[:T, n].clone(), targets[n, :U], T, U, reduction="sum")
        # On a GPU, the order of a sum follows the longest target in the batch.
        same = assert_close if each_backend.endswith(("cuda", "mps")) else assert_identical
        if sys.platform == "win32" and each_backend == "gather-cpu":  # which is torch's softmax
            same = assert_close
        same(alone, (losses[n], gradient[:T, n]))
    for threads in (2, 3):
        torch.set_num_threads(threads)
        assert_identical(ours(*batch, reduction="sum"), (loss, gradient))
