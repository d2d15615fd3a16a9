"""The time and memory to the first step on a million utterances, and one worker's speed.

    python scripts/benchmarks/measure_large_corpus.py CORPUS [--rows 1000000]

200 of the corpus's utterances are written as FLAC, and a NeMo-style manifest names them over and
over, each time with another id, speaker and text. The baseline is the same command on 2,000 rows.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow
import soundfile
import torch
from pyarrow import parquet

from ctcasr import Trainer, Utterance, load_corpus
from ctcasr.display.progress import silent
from ctcasr.training.assembly import Assembly
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.run.folder import RunFolder

FIRST_STEP = """
import os, resource, sys, time
from ctcasr import Trainer
def criterion(*_, **__):
    now = int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(time.process_time(), now, peak, flush=True)
    os._exit(0)
settings = {"data.root": sys.argv[1], "out": sys.argv[2], "train.workers": 0}
settings |= {"encoder.layers": 1, "encoder.cells": 16, "encoder.channels": 0}
Trainer("librispeech", settings, criterion=criterion).fit()
"""


def write_manifest(path: Path, files: list[Utterance], words: list[str], rows: int) -> None:
    seconds = [round(each.seconds(), 2) for each in files]
    with path.open("w") as stream:
        for number in range(rows):
            each = files[place := number % len(files)]
            text = " ".join(random.choices(words, k=len(each.text.split())))
            row = {"id": f"{each.id}-{number}", "audio_filepath": each.audio, "text": text}
            row |= {"duration": seconds[place], "speaker": f"s{number // 120}"}
            stream.write(json.dumps(row) + "\n")


def worker_speed(root: Path, out: Path) -> float:
    """Times real time, with the recipe's augmentation and no cache."""
    settings = {"data.root": root, "train.cache": False, "data.dev_fraction": 0.01}
    trainer, group = Trainer("mini_librispeech", settings), ProcessGroup(torch.device("cpu"))
    corpus = load_corpus(root, dev_fraction=0.01)
    assembly = Assembly(corpus, RunFolder(out), group, silent)
    loop = assembly.build(trainer._config.settings)[0]
    loop.sampler.set_epoch(0)
    started = time.process_time()
    for plan in loop.sampler:
        loop.dataset[plan]
    return loop.dataset.seconds / (time.process_time() - started)


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    train, files = load_corpus(options.corpus).train, []
    for each in train[:: len(train) // 200]:
        soundfile.write(path := folder / f"{each.id}.flac", each.read(16000), 16000)
        files.append(Utterance(each.id, str(path), each.text))
    words = [word for each in train for word in each.text.split()]

    print("| rows | CPU seconds to the first step | MB then | peak MB |\n|---|---|---|---|")
    for rows in (2000, options.rows):
        write_manifest(manifest := folder / f"{rows}.jsonl", files, words, rows)
        command = [sys.executable, "-c", FIRST_STEP, manifest, folder / f"run{rows}"]
        figures = subprocess.check_output(command).split()[:3]
        print(f"| {rows:,} | {' | '.join(f'{float(x):.0f}' for x in figures)} |", flush=True)

    torch.set_num_threads(1)
    audio = [{"bytes": Path(x.audio).read_bytes(), "path": x.id} for x in files]
    table = pyarrow.table({"audio": audio, "text": [x.text for x in files]})
    parquet.write_table(table, folder / "train.parquet", row_group_size=100)
    write_manifest(folder / "files.jsonl", files, words, len(files))
    for name in ("files.jsonl", "train.parquet"):
        print(f"One worker on {name}: {worker_speed(folder / name, folder):.0f} times real time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
