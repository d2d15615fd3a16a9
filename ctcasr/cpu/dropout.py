"""Dropout whose random generator, on the CPU, belongs to the calling thread.

torch has one CPU generator for all threads, so passes that ran side by side would not repeat.
"""

from __future__ import annotations

import threading

import numpy as np
import torch


class _Generator(threading.local):
    def __init__(self) -> None:
        self.rng = np.random.default_rng()


_generator = _Generator()


def seed_dropout(seed: int, device: torch.device) -> None:
    """Fix the masks of this thread's next pass."""
    _generator.rng = np.random.default_rng(seed)
    # The rest is for other encoders, whose passes never run side by side.
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type != "cpu":
        torch.manual_seed(seed)
