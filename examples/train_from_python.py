"""Train on data listed in code, with an encoder, loss term, augmentation and stopping of our own.

python examples/train_from_python.py FOLDER OUT      # FOLDER has a .txt beside each .wav
"""

import sys
from pathlib import Path

import torch
from torch import nn

from ctcasr import Trainer, Utterance, ctc_loss, register_encoder


@register_encoder("tdnn")
class TDNN(nn.Module):
    def __init__(self, bands: int, width: int = 128):  # encoder.width is now a setting
        super().__init__()
        self.stride, self.width = 3, width
        self.subsample = nn.Conv1d(bands, width, 7, stride=3, padding=3)
        self.layers = nn.ModuleList(nn.Conv1d(width, width, 5, padding=2) for _ in range(4))

    def forward(self, features, lengths):
        frames, lengths = self.subsample(features.mT), (lengths + 2) // 3
        inside = (torch.arange(frames.shape[2]) < lengths[:, None, None]).to(frames)
        for layer in self.layers:
            frames = frames + layer(frames * inside).relu()
        return frames.mT, lengths


def with_entropy_bonus(log_probs, targets, input_lengths, target_lengths, blank):
    ctc = ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, reduction="none")
    entropy = -(log_probs.exp() * log_probs).sum(dim=2).cumsum(dim=0)
    return ctc - 0.02 * entropy[input_lengths - 1, range(len(ctc))]  # up to each one's last frame


def add_noise(waveform, sample_rate, rng):
    snr_db = rng.uniform(20, 40)
    return waveform + rng.normal(0, waveform.std() * 10 ** (-snr_db / 20), len(waveform))


def stop_early(row):
    """Once two epochs together have removed under a tenth of the errors."""
    rates.append(row["dev_cer"])
    return len(rates) > 2 and 90 > rates[-1] > 0.9 * rates[-3]


rates = []
files = sorted(Path(sys.argv[1]).glob("*.wav"))
spoken = [Utterance(f.stem, f, f.with_suffix(".txt").read_text(encoding="utf-8")) for f in files]
data = {"train": [x for i, x in enumerate(spoken) if i % 10], "dev": spoken[::10]}
settings = {"encoder": "tdnn", "train.epochs": 30, "train.batch_seconds": 15, "out": sys.argv[2]}
own = {"criterion": with_entropy_bonus, "transform": add_noise, "callbacks": [stop_early]}
run = Trainer(settings=settings, data=data, **own).fit()
print(f"Stopped after {len(run.history)} epochs.", run.recognizer.evaluate(data["dev"]))
