"""Join a split's utterances into an hour, then transcribe and align it.

    python scripts/benchmarks/measure_long_audio.py MODEL CORPUS SPLIT [--minutes 60] [--shuffle]

The utterances repeat if they are too few. Each command runs in a process of its own, and is timed
from start to exit. The baseline is the same utterances, transcribed one by one.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from ctcasr import Recognizer, error_rate
from ctcasr.corpora.loading import load_corpus
from ctcasr.text import Normalizer

normalize = Normalizer()

RATE = 16000


def command(*arguments: object) -> tuple[dict[str, Any], float, float]:
    """Its JSON, its seconds and its peak megabytes."""
    start = time.perf_counter()
    # The shell's own child is not charged with the memory that this process had when it forked.
    probe = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    probe += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    words = [sys.executable, "-c", probe, sys.executable, "-m", "ctcasr", *map(str, arguments)]
    line, peak = subprocess.check_output([*words, "format=json"]).splitlines()
    scale = 1e6 if os.uname().sysname == "Darwin" else 1e3
    return json.loads(line), time.perf_counter() - start, int(peak) / scale


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "corpus", "split"):
        parser.add_argument(name)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--shuffle", action="store_true", help="change speaker at every utterance")
    parser.add_argument("--decoder", default="auto")
    options = parser.parse_args()
    utterances = list(load_corpus(options.corpus).split(options.split))
    if options.shuffle:
        random.Random(0).shuffle(utterances)

    recognizer = Recognizer.load(options.model, decoder=options.decoder)
    waveforms, singly, spoken, edges = {}, {}, [], [0]
    for utterance in cycle(utterances):
        if edges[-1] >= options.minutes * 60 * RATE:
            break
        if utterance not in waveforms:
            waveforms[utterance] = utterance.read(RATE)
            singly[utterance] = recognizer.transcribe(waveforms[utterance], RATE)
        spoken.append(utterance)
        edges.append(edges[-1] + len(waveforms[utterance]))
    whole, times = np.concatenate([waveforms[each] for each in spoken]), np.array(edges) / RATE
    soundfile.write(folder / "long.flac", whole, RATE)
    soundfile.write(folder / "tenth.flac", whole[: len(whole) // 10], RATE)
    texts = [normalize(each.text) for each in spoken]

    model = f"model={options.model}"
    transcribe = "transcribe", model, f"decoder={options.decoder}"
    heard, seconds, peak = command(*transcribe, folder / "long.flac")
    tenth = command(*transcribe, folder / "tenth.flac")[2]
    apart = error_rate(texts, [singly[each].text.lower() for each in spoken]).wer
    joined = error_rate([" ".join(texts)], [heard["text"].lower()]).wer
    print(f"WER one by one {apart:.2f}, joined {joined:.2f}")
    print(f"{times[-1] / seconds:.0f} times real time; peak {peak:.0f} MB, {tenth:.0f} for a tenth")

    found: dict[str, list[float]] = {}
    for word in heard["words"]:
        found.setdefault(word["word"], []).append(word["start"])
    shifts: list[list[float]] = [[] for _ in range(10)]
    for utterance, offset in zip(spoken, times, strict=False):
        for word in singly[utterance].words:
            gaps = np.array(found.get(word.word, [np.inf])) - offset - word.start
            if abs(gap := gaps[np.abs(gaps).argmin()]) < 1:
                shifts[int(10 * offset / times[-1])].append(gap)
    print(f"Mean shift of starts in any tenth: {max(abs(np.mean(x)) for x in shifts) * 1e3:.0f} ms")

    (folder / "text.txt").write_text("".join(f"{text.capitalize()}.\n" for text in texts))
    aligned, seconds, peak = command("align", model, folder / "long.flac", folder / "text.txt")
    homes = [place for place, text in enumerate(texts) for _ in text.split()]
    inside = [
        times[home] - 0.001 <= word["start"] and word["end"] <= times[home + 1] + 0.001
        for word, home in zip(aligned["words"], homes, strict=True)
    ]
    print(
        f"Aligned in {seconds:.0f} s and {peak:.0f} MB, with {np.mean(inside):.2%} of words wholly "
        f"inside their utterance and {len(aligned['mismatches'])} warnings"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
