"""Running commands in this process, which saves importing torch for each."""

import csv
import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import pytest
import soundfile
import torch

from ctcasr.cli.main import main
from ctcasr.config.loader import ConfigLoader
from ctcasr.training.run.config import RunConfig
from ctcasr.training.settings import RunSettings

TINY = (
    "encoder.channels=4",
    "encoder.layers=1",
    "encoder.cells=16",
    "train.epochs=2",
    "train.batch_seconds=8",
)

TINY_SETTINGS = dict(each.split("=") for each in TINY)

# With these a tiny model learns ``tones_manifest``, whose letters augmentation would wipe out.
FOR_TONES = (
    *(f"augment.{name}=0" for name in ("tempo", "silence", "band_limit", "noise", "reverb")),
    *("augment.frequency_masks=0", "augment.time_masks_per_second=0"),
    *("train.batch_seconds=2", "train.learning_rate=0.02", "train.weight_decay=0"),
)


def weights(run):
    return (run / "model" / "model.safetensors").read_bytes()


def run_config(overrides):
    """What ``train`` makes of these."""
    composed = ConfigLoader(RunSettings).compose(overrides)
    return RunConfig.of(composed, composed.hydra.overrides.task)


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str

    def json(self):
        return json.loads(self.stdout)


def ctcasr(*arguments):
    """Run ``ctcasr ARGUMENTS``. An error that would have been a traceback fails the test."""
    stdout, stderr = io.StringIO(), io.StringIO()
    threads = torch.get_num_threads()
    with (
        mock.patch.object(sys, "argv", ["ctcasr", *map(str, arguments)]),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as exited,
    ):
        main()
    torch.set_flush_denormal(False)  # A command sets both for a process that it takes for its own.
    torch.set_num_threads(threads)
    return Finished(exited.value.code, stdout.getvalue(), stderr.getvalue())


def write_manifest(folder, splits):
    """Save utterances as WAV files and a manifest that lists them."""
    folder.mkdir(exist_ok=True)
    with (folder / "manifest.csv").open("w", newline="", encoding="utf-8") as stream:
        table = csv.writer(stream)
        table.writerow(["audio", "text", "split"])
        for split, utterances in splits.items():
            for each in utterances:
                soundfile.write(folder / f"{each.id}.wav", each.read(16000), 16000)
                table.writerow([f"{each.id}.wav", each.text, split])
    return folder / "manifest.csv"
