"""On a CUDA GPU: test the loss, time it and a BiLSTM step, and train on the demo corpus.

    python scripts/benchmarks/benchmark_gpu.py

It needs the test extra. Each time is a median, from logits to gradient, with the GPU drained.
With --device cpu it only rehearses itself on tiny sizes, in Triton's interpreter.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from loss_workloads import SHAPES, Batch, make_batch
from torch import Tensor, nn

import ctcasr
from ctcasr.models.encoders.bilstm import BiLSTM

Work = Callable[[], Tensor]


def measure(work: Work, repeats: int) -> tuple[float, float, bool]:
    """Milliseconds, peak megabytes beyond the inputs, and whether every run gave the same bits."""
    cuda = torch.cuda.is_available()
    drain = torch.cuda.synchronize if cuda else lambda: None
    first, times, same = work(), [], True
    if cuda:
        torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    work()
    peak = (torch.cuda.max_memory_allocated() - held) / 1e6
    for _ in range(repeats):
        drain()
        start = time.perf_counter()
        result = work()
        drain()
        times.append(1000 * (time.perf_counter() - start))
        same = same and torch.equal(result, first)
    return statistics.median(times), peak, same


def ours(batch: Batch, backend: str) -> Tensor:
    loss = ctcasr.ctc_loss(*batch, reduction="sum", from_logits=True, backend=backend)
    return torch.autograd.grad(loss, batch.logits)[0]


def torchs(batch: Batch) -> Tensor:
    loss = nn.functional.ctc_loss(batch.logits.log_softmax(-1), *batch[1:], reduction="sum")
    return torch.autograd.grad(loss, batch.logits)[0]


def contenders(shape: str, device: str) -> dict[str, Work]:
    """All get full-length inputs, as torch uses cuDNN only for those, and for U under 256."""
    logits, targets, frames, sizes = make_batch(shape, "random")
    logits = logits.detach().to(device).requires_grad_()
    batch = Batch(logits, targets, frames.fill_(len(logits)), sizes)
    works = {name: partial(ours, batch, name) for name in ("triton", "gather")}
    works["native"] = partial(torchs, batch._replace(targets=targets.to(device)))
    joined = torch.cat([row[:size] for row, size in zip(targets, sizes, strict=True)])
    flat = Batch(logits, joined.int(), frames.int(), sizes.int())
    if (
        torch._use_cudnn_ctc_loss(logits, flat.targets, frames.tolist(), sizes.tolist(), 0)
        if logits.is_cuda
        else False
    ):
        works["cudnn"] = partial(torchs, flat)
    return works


def loss_table(shapes: list[str], device: str, repeats: int) -> None:
    print(
        "| shape | N | triton, ms | gather | native | cuDNN | times faster | MB | theirs | repeats "
        "| error |"
    )
    print("|---" * 11 + "|")
    for shape in shapes:
        T, usual, C, U = SHAPES[shape]
        for N in (usual, 128) if device == "cuda" else (usual,):
            SHAPES[shape] = T, N, C, U
            works = contenders(shape, device)
            found = {name: measure(work, repeats) for name, work in works.items()}
            theirs = min(found[name] for name in ("native", "cudnn") if name in found)
            error = (works["triton"]() - works["gather"]()).abs().max()
            times = (
                f"{found[k][0]:.2f}" if k in found else "-"
                for k in ("triton", "gather", "native", "cudnn")
            )
            milliseconds, megabytes, same = found["triton"]
            print(
                f"| {shape} | {N} | {' | '.join(times)} | {theirs[0] / milliseconds:.2f} | "
                f"{megabytes:.0f} | {theirs[1]:.0f} | {'identical' if same else 'DIFFER'} | "
                f"{error:.0e} |",
                flush=True,
            )


def lstm_table(device: str, repeats: int, frames: int, cells: int) -> None:
    """Our exact layers against cuDNN's stack: padded, which is not exact, and packed."""
    lengths = torch.linspace(frames, 0.7 * frames, 32).long()
    inputs = torch.randn(32, frames, 2 * cells, device=device)
    sizes = {"channels": 0, "stride": 1, "layers": 5, "cells": cells, "kernel": 0, "dropout": 0}
    encoder = BiLSTM(40, **sizes).to(device)
    encoder.front.forward = lambda features, lengths: (features.transpose(0, 1), lengths)
    stack = nn.LSTM(2 * cells, cells, 5, batch_first=True, bidirectional=True).to(device)
    forwards = {
        "ctcasr": lambda: encoder(inputs, lengths)[0],
        "padded": lambda: stack(inputs)[0],
        "packed": lambda: stack(nn.utils.rnn.pack_padded_sequence(inputs, lengths, True))[0].data,
    }

    def step(forward: Work, mixed: bool) -> Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=mixed):
            total = forward().float().sum()
        total.backward()
        return total

    print("\n| BiLSTM, forward and backward | float32, ms | mixed, ms |\n|---|---|---|")
    for name, forward in forwards.items():
        kinds = (False, device == "cuda")
        times = (measure(partial(step, forward, mixed), repeats)[0] for mixed in kinds)
        print(f"| {name} | {' | '.join(f'{each:.1f}' for each in times)} |", flush=True)


def training_table(device: str, settings: list[str], backends: list[str]) -> None:
    print("\n| train.loss_backend | seconds | test WER, on synthetic speech |\n|---|---|---|")
    for backend in backends:
        with tempfile.TemporaryDirectory() as out:
            command = [
                sys.executable,
                "-m",
                "ctcasr.train",
                "+recipe=demo",
                f"out={out}",
                *settings,
            ]
            start = time.perf_counter()
            subprocess.check_output([*command, f"device={device}", f"train.loss_backend={backend}"])
            wer = json.loads(Path(out, "results.json").read_bytes())["test"]["wer"]
        print(f"| {backend} | {time.perf_counter() - start:.0f} | {wer:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    if parser.parse_args().device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
        print("A rehearsal on the CPU. These figures say nothing of any GPU.\n")
        loss_table(["tiny"], "cpu", 1)
        lstm_table("cpu", 1, 10, 8)
        training_table("cpu", ["train.epochs=1", "encoder.cells=8", "encoder.layers=1"], ["auto"])
        return
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU.")
    tests = Path(__file__).parents[2] / "tests"
    status = subprocess.call([sys.executable, "-m", "pytest", "-q", tests / "loss"])
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    loss_table([shape for shape in SHAPES if shape != "tiny"], "cuda", 20)
    lstm_table("cuda", 10, 400, 512)
    training_table("cuda", [], ["auto", "triton"])
    sys.exit("The tests FAILED." if status else 0)


if __name__ == "__main__":
    main()
