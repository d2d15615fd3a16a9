"""Our dropout, against the binomial distribution."""

import pytest
import torch

from ctcasr.cpu import Dropout


@pytest.mark.parametrize("share", [0.1, 0.2, 0.9])
def test_it_drops_its_share_independently_and_keeps_the_mean(share):
    torch.manual_seed(0)
    ones = torch.ones(1001, 3, 333, requires_grad=True)
    outputs = Dropout(share)(ones)
    dropped, error = (outputs == 0).flatten().float(), 4 / ones.numel() ** 0.5
    assert dropped.mean() == pytest.approx(share, abs=error / 2)
    assert (dropped[1:] * dropped[:-1]).mean() == pytest.approx(share**2, abs=error)
    assert outputs.unique().tolist() == pytest.approx([0, 1 / (1 - share)], rel=1e-4)
    assert torch.autograd.grad(outputs.sum(), ones)[0].equal(outputs)


def test_torchs_seed_decides_the_mask():
    ones, dropout = torch.ones(100), Dropout(0.5)
    torch.manual_seed(1)
    first, second = dropout(ones), dropout(ones)
    torch.manual_seed(1)
    assert dropout(ones).equal(first)
    assert not second.equal(first)


def test_the_extremes_and_evaluation():
    ones = torch.ones(7)
    assert Dropout(0)(ones).equal(ones)
    assert Dropout(0.5).eval()(ones).equal(ones)
    assert not Dropout(1)(ones).any()
