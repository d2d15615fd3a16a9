"""The files that show a run so far: its figures, their plot, and its best model."""

from __future__ import annotations

import json
from pathlib import Path

from ctcasr.errors import needs_extra
from ctcasr.files import storage
from ctcasr.recognition.tuned import tie_tuned
from ctcasr.training.loop import Hook, TrainingLoop
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.state import Record

_WORTH_A_PLOT = 60  # seconds; after quicker epochs than this, only the last is plotted
_PANELS = {
    "CTC loss (nats a unit)": {"loss": "training, augmented", "dev_loss": "dev"},
    "Greedy error rate on dev (%)": {"dev_wer": "WER", "dev_cer": "CER", "dev_per": "PER"},
}


class RunFiles(Hook):
    """Writes after each validation. All of it can be written again from a checkpoint."""

    main_only = True

    def __init__(self, folder: RunFolder, tensorboard: bool) -> None:
        self._folder, self._tensorboard, self._written = folder, tensorboard, 0

    def on_start(self, loop: TrainingLoop) -> None:
        self._write(loop)

    def after_step(self, loop: TrainingLoop) -> None:
        if len(loop.state.history) + len(loop.state.validations) > self._written:
            self._write(loop)

    def after_epoch(self, loop: TrainingLoop) -> None:
        self._write(loop)
        if loop.state.history[-1]["seconds"] > _WORTH_A_PLOT:
            self.on_end(loop)

    def on_end(self, loop: TrainingLoop) -> None:
        _plot(self._folder.curves, loop.state.history, loop.state.best["epoch"])

    def _write(self, loop: TrainingLoop) -> None:
        state, folder = loop.state, self._folder
        new = state.records[self._written :]
        self._written += len(new)
        _write_rows(folder.metrics, state.history)
        if state.validations:
            _write_rows(folder.validations, state.validations)
        if self._tensorboard:
            _log_to_tensorboard(folder.tensorboard, new)
        if new and state.best in new:
            tie_tuned(folder.model)
            loop.dataset.examples.save_units(folder.model)
            loop.best_network().save(folder.model)


def _write_rows(path: Path, records: list[Record]) -> None:
    storage.write_text(path, "".join(json.dumps(record) + "\n" for record in records))


def _plot(path: Path, history: list[Record], kept: int) -> None:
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


def _log_to_tensorboard(folder: Path, records: list[Record]) -> None:
    with needs_extra("train.tensorboard", "tensorboard"):
        from torch.utils.tensorboard import SummaryWriter
    with SummaryWriter(str(folder)) as writer:
        for record in records:
            for name in record.keys() - {"epoch", "step"}:
                if isinstance(record[name], int | float):
                    writer.add_scalar(name, record[name], record["step"])
