"""Forced alignment beside torchaudio's, on a model's outputs.

    python scripts/benchmarks/benchmark_aligner.py OUTPUTS.npz

It needs torchaudio. save_outputs.py writes the file, from a model of characters. torchaudio gives
only the path and its scores, and a batch of ctcasr's makes each label's span when they are read.
They take turns, and each time is the least of several.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch
from torchaudio.functional import forced_align as their_align
from torchaudio.functional import merge_tokens

from ctcasr import forced_align, forced_align_batch


def compare(title: str, theirs: Callable[[], object], **ours: Callable[[], object]) -> None:
    times = dict.fromkeys(calls := {"torchaudio": theirs, **ours}, np.inf)
    for _ in range(7):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            times[name] = min(times[name], time.perf_counter() - start)
    for name in ours:
        print(
            f"{title}, {name}: {1e3 * times[name]:.1f} ms, {times['torchaudio'] / times[name]:.1f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outputs")
    parser.add_argument("--rate", type=float, default=50, help="the model's frames a second")
    options = parser.parse_args()
    saved = np.load(options.outputs)
    blank, tokens = int(saved["blank"]), [x.replace("|", " ") for x in saved["tokens"].tolist()]
    outputs = np.split(saved["log_probs"], np.cumsum(saved["lengths"])[:-1])
    pairs = [
        (log_probs, np.array([tokens.index(letter) for letter in text]))
        for log_probs, text in zip(outputs, saved["references"].tolist(), strict=True)
        if 2 <= len(log_probs) / options.rate <= 20
    ]
    scores, targets = zip(*pairs, strict=True)
    tensors = [[torch.from_numpy(each)[None] for each in pair] for pair in pairs]
    for found, pair in zip(forced_align_batch(scores, targets, blank=blank), tensors, strict=True):
        np.testing.assert_allclose(
            found.score, their_align(*pair, blank=blank)[1].sum(), 1e-4, 1e-3
        )

    def with_spans() -> object:
        return [each.spans for each in forced_align_batch(scores, targets, blank=blank, threads=1)]

    compare(
        f"{len(pairs)} utterances",
        lambda: [their_align(*pair, blank=blank) for pair in tensors],
        singly=lambda: [forced_align(*pair, blank=blank) for pair in pairs],
        one_thread=lambda: forced_align_batch(scores, targets, blank=blank, threads=1),
        spans_read=with_spans,
        every_core=lambda: forced_align_batch(scores, targets, blank=blank),
    )
    compare(
        "The same, where torchaudio makes spans too",
        lambda: [
            merge_tokens(*(x[0] for x in their_align(*pair, blank=blank)), blank)
            for pair in tensors
        ],
        spans_read=with_spans,
    )
    count = np.cumsum([*map(len, scores)]).searchsorted(8 * 60 * options.rate)
    long = np.concatenate(scores[:count]), np.concatenate(targets[:count])
    compare(
        "8 minutes",
        lambda: their_align(*(torch.from_numpy(each)[None] for each in long), blank=blank),
        whole=lambda: forced_align(*long, blank=blank),
    )


if __name__ == "__main__":
    main()
