"""Seconds of audio learnt from in a second: the trainer, beside two plain PyTorch loops.

    python scripts/benchmarks/benchmark_training.py an4 corpora/an4 [OPTION] [SETTING=VALUE ...]

The plain loops have the same model and batches, with bidirectional=True, torch's loss and dropout,
float32 and fused AdamW, and are handed their batches ready-made. One is padded, which lets the
padding leak in, and one is packed.
The trainer's time includes loading and augmenting, from a full cache.
With --without, the trainer is instead set beside itself with each of its aids to speed off.
With --beside 'SETTING=VALUE ...', it is set beside itself with those settings too.

Each contender has a process of its own. They take short turns in random order, and a ratio is the
median over those turns, as a shared host's speed wanders.
"""

from __future__ import annotations

import argparse
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn

from ctcasr import Trainer, cpu, load_corpus
from ctcasr.cli.command import limit_kernel_caches
from ctcasr.display.progress import silent
from ctcasr.models.encoders import bilstm
from ctcasr.models.network import Network
from ctcasr.training.assembly import Assembly
from ctcasr.training.data.dataset import UnpaddedBatch
from ctcasr.training.data.loading import data_loader
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.hooks import MovingAverage
from ctcasr.training.loop import TrainingLoop
from ctcasr.training.run.folder import RunFolder

MINUTES = 20  # of the corpus that are used
PEERS = {
    "plain, padded": {},
    "plain, packed": {},
    "ctcasr in float32": {"train.precision": "float32"},
    "ctcasr with AdamW in float32": {"train.optimizer": "adamw", "train.precision": "float32"},
    "ctcasr": {},
}
SWITCHES = {
    "ctcasr": {},
    "ctcasr again": {},
    "without the LSTM kernel": {},
    "with torch's dropout": {},
    "without Muon's blocks": {"train.muon_rows": 0},
    "without the limits on kernel caches": {},
}


def switch_off(name: str) -> None:
    if "caches" not in name:
        limit_kernel_caches()
    if "LSTM" in name:
        cpu.fused_bilstm = lambda *_: None
    if "dropout" in name or "plain" in name:
        cpu.Dropout.forward = nn.Dropout.forward


class PlainLayer(nn.Module):
    def __init__(self, layer: bilstm._Layer, packed: bool) -> None:
        super().__init__()
        self.norm, self.dropout, self.packed = layer.norm, layer.dropout, packed
        sizes = layer.forward_lstm.input_size, layer.forward_lstm.hidden_size
        self.lstm = nn.LSTM(*sizes, bidirectional=True)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        if not self.packed:
            return frames + self.dropout(self.lstm(self.norm(frames))[0])
        rows = nn.utils.rnn.pack_padded_sequence(self.norm(frames), lengths, False, False)
        return frames + self.dropout(nn.utils.rnn.pad_packed_sequence(self.lstm(rows)[0])[0])


def plain_step(network: Network, packed: bool) -> Callable[..., None]:
    network.encoder.layers = nn.ModuleList(PlainLayer(x, packed) for x in network.encoder.layers)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3, fused=True)

    def step(batch: UnpaddedBatch) -> None:
        log_probs, frames, _ = network(*network.pad([row.views[0] for row in batch.rows]))
        targets = torch.tensor([unit for row in batch.rows for unit in row.target])
        sizes = torch.tensor([len(row.target) for row in batch.rows])
        optimizer.zero_grad()
        blank = network.vocabulary.blank
        nn.functional.ctc_loss(log_probs, targets, frames, sizes, blank).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()

    return step


def own_step(loop: TrainingLoop) -> Callable[..., None]:
    """With the one hook that does much work in each step."""
    average = MovingAverage(loop.settings.average)

    def step(batch: UnpaddedBatch) -> None:
        loop.step(batch, 0.3)
        loop.state.steps += 1
        average.after_step(loop)

    return step


def contend(name: str, options: argparse.Namespace, settings: dict, pipe: Connection) -> None:
    """Answer each round's number with a speed and the share of time spent waiting for data."""
    switch_off(name)
    corpus = load_corpus(options.corpus)
    seconds = sum(each.seconds() for each in corpus.train[::20]) * 20
    data = {"train": corpus.train[:: max(round(seconds / 60 / MINUTES), 1)], "dev": corpus.dev[:1]}
    trainer, group = Trainer(options.recipe, settings, data=data), ProcessGroup(torch.device("cpu"))
    run = trainer._config.settings
    loop, _ = Assembly(trainer._corpus, RunFolder(Path(run.train.cache)), group, silent).build(run)
    loop.sampler.set_epoch(0)
    for plan in loop.sampler:
        loop.dataset[plan]  # which fills the cache
    plain = name.startswith("plain")
    step = plain_step(loop.network, "packed" in name) if plain else own_step(loop)
    held, workers = ExitStack(), 0 if plain else run.train.workers
    loader = held.enter_context(data_loader(loop.dataset, loop.sampler, workers))
    pipe.send(None)
    while (turn := pipe.recv()) is not None:
        loop.sampler.set_epoch(turn, -options.batches)
        batches = list(loader) if plain else loader
        frames, waited = 0, 0.0
        started = ended = time.perf_counter()
        for batch in batches:
            waited += time.perf_counter() - ended
            step(batch)
            frames += sum(len(row.views[0]) for row in batch.rows)
            ended = time.perf_counter()
        spent = ended - started
        pipe.send((frames * loop.dataset.front.frame_seconds / spent, waited / spent))
    held.close()
    pipe.send(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)


def take_turns(pipes: dict[str, Connection], rounds: int) -> None:
    found: dict[str, list[tuple[float, float]]] = {name: [] for name in pipes}
    for turn in range(rounds + 1):  # the first warms up
        for name in random.sample([*pipes], len(pipes)):
            pipes[name].send(turn)
            found[name] += [pipes[name].recv()][:turn]
    first = next(iter(pipes))
    print(f"| | times real time | over {first} | in the step alone | waiting for data | peak MB |")
    print("|---" * 6 + "|")
    for name, turns in found.items():
        speeds, waits = zip(*turns, strict=True)
        ratio = median(
            ours / theirs for ours, (theirs, _) in zip(speeds, found[first], strict=True)
        )
        pipes[name].send(None)
        steps = ([speed / (1 - wait) for speed, wait in each] for each in (turns, found[first]))
        alone = median(ours / theirs for ours, theirs in zip(*steps, strict=True))
        figures = f"{median(speeds):.0f} | {ratio:.2f} | {alone:.2f} | {median(waits):.0%}"
        print(f"| {name} | {figures} | {pipes[name].recv():.0f} |")


def as_settings(words: list[str]) -> dict[str, Any]:
    return dict(word.split("=", 1) for word in words)


def main(cache: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("corpus")
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--without", action="store_true")
    parser.add_argument("--beside", action="append", default=[])
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--batches", type=int, default=4, help="in each turn")
    options = parser.parse_intermixed_args()
    given = as_settings(options.settings) | {"train.cache": cache}
    contenders = SWITCHES if options.without else PEERS
    if options.beside:
        contenders = {"ctcasr": {}}
        for number, words in enumerate(options.beside, 1):
            contenders[f"with --beside {number}"] = as_settings(words.split())
    context, pipes = multiprocessing.get_context("spawn"), {}
    for name, changes in contenders.items():
        pipes[name], theirs = context.Pipe()
        context.Process(target=contend, args=(name, options, given | changes, theirs)).start()
        theirs.close()
        pipes[name].recv()
    take_turns(pipes, options.rounds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
