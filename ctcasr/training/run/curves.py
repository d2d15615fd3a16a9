"""Each epoch's figures, as ``metrics.jsonl``, as a plot, and for TensorBoard."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ctcasr import storage
from ctcasr.errors import needs_extra

Record = dict[str, Any]

_PANELS = {
    "CTC loss (nats a unit)": {"loss": "training, augmented", "dev_loss": "dev"},
    "Greedy error rate on dev (%)": {"dev_wer": "WER", "dev_cer": "CER", "dev_per": "PER"},
}


def write_metrics(path: Path, history: list[Record]) -> None:
    storage.write_text(path, "".join(json.dumps(record) + "\n" for record in history))


def plot_curves(path: Path, history: list[Record], kept: int) -> None:
    from matplotlib.figure import Figure  # slow to import, so not before the first step

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    epochs = [record["epoch"] for record in history]
    for axes, (title, curves) in zip(figure.subplots(1, 2), _PANELS.items(), strict=True):
        for name, label in curves.items():
            if name in history[0]:
                axes.plot(epochs, [record[name] for record in history], ".-", label=label)
        axes.axvline(kept, color="grey", linestyle=":", label="weights kept")
        axes.set(title=title, xlabel="epoch", ylim=(0, None))
        axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)
        axes.legend()
    with storage.replacing(path) as stream:
        figure.savefig(stream, format="png")


def log_to_tensorboard(folder: Path, records: list[Record]) -> None:
    with needs_extra("train.tensorboard", "tensorboard"):
        from torch.utils.tensorboard import SummaryWriter
    with SummaryWriter(str(folder)) as writer:
        for record in records:
            for name in record.keys() - {"epoch", "step"}:
                if record[name] is not None:
                    writer.add_scalar(name, record[name], record["step"])
