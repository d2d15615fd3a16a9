"""A large gradient's memory is used again, but never while anything can still read it."""

import torch

import ctcasr


def gradient(seed):
    torch.manual_seed(seed)
    logits = torch.randn(300, 2, 2000, requires_grad=True)  # 4.8 MB
    arguments = torch.randint(1, 2000, (2, 9)), [300, 200 + seed], [9, 4]
    theirs = torch.nn.functional.ctc_loss(logits.double().log_softmax(-1), *arguments)
    ours = ctcasr.ctc_loss(logits, *arguments, from_logits=True)
    found, wanted = (torch.autograd.grad(loss, logits)[0] for loss in (ours, theirs))
    torch.testing.assert_close(found, wanted)
    return found


def test_a_view_keeps_its_gradient_from_being_overwritten():
    view = gradient(0)[5:].numpy()[:, 1]
    kept = view.copy()
    addresses = {gradient(seed).data_ptr() for seed in (3, 2, 1)}
    assert (view == kept).all()
    assert len(addresses) == 1
