"""A hook: it logs the gradient's norm, and ends the run when the dev loss stops falling.

python examples/hook.py data.root=corpora/an4 out=runs/watched [SETTING=VALUE ...]
"""

import sys
from statistics import median

import torch

from ctcasr import Hook, Trainer


class Watch(Hook):
    def __init__(self, patience):
        self.patience = patience

    def before_epoch(self, loop):
        self.norms = []

    def before_update(self, loop):
        gradients = [x.grad for x in loop.network.parameters() if x.grad is not None]
        self.norms.append(torch.stack([x.norm() for x in gradients]).norm().item())

    def after_epoch(self, loop):
        history = loop.state.history  # which a resumed run has too
        history[-1]["gradient_norm"] = median(self.norms) if self.norms else None
        best = min(history, key=lambda row: round(row["dev_loss"], 3))
        if len(history) - best["epoch"] >= self.patience:
            loop.stop()


settings = dict(argument.split("=", 1) for argument in sys.argv[1:])
run = Trainer(settings=settings, hooks=[Watch(patience=2)]).fit()
print(f"It ended after {len(run.history)} epochs, with {run.history[-1]}")
