"""A new loss term: label smoothing, which keeps a model from becoming too sure of itself.

python examples/loss_term.py data.root=corpora/an4 out=runs/smoothed [SETTING=VALUE ...]
"""

import math
import sys

import torch

from ctcasr import Trainer

WEIGHT = 0.05


def label_smoothing(output, batch):
    """The KL divergence from the uniform distribution to each frame's, summed over the batch."""
    log_probs = output.log_probs  # (T, N, units)
    divergence = -log_probs.mean(dim=2) - math.log(log_probs.shape[2])
    is_speech = torch.arange(len(log_probs))[:, None] < output.lengths  # and not padding
    return {"smoothing": WEIGHT * divergence[is_speech].sum()}


settings = dict(argument.split("=", 1) for argument in sys.argv[1:])
run = Trainer(settings=settings, objectives=[label_smoothing]).fit()
for row in run.history:
    print(f"Epoch {row['epoch']}: CTC {row['loss']:.3f}, smoothing {row['smoothing_loss']:.3f}")
