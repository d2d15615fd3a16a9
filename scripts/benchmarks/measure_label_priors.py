"""Phone and word boundaries, from models trained with and without label priors.

    python scripts/benchmarks/measure_label_priors.py [--scales 0 0.3] [--plot FIGURE.png]

The speech is synthetic: espeak-ng's library says the demo corpus's sentences in its speakers'
voices, and tells when each phone begins. An error is the mean distance of a start or an end from
that of the span that forced alignment gives, with nothing grown over the sound beside it.
"""

from __future__ import annotations

import argparse
import ctypes
import ctypes.util
import tempfile
from itertools import count, pairwise, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from matplotlib.figure import Figure

from ctcasr import Trainer, Utterance, forced_align, forward_backward
from ctcasr.corpora.loading import read_demo_corpus
from ctcasr.corpora.settings import DataSettings
from ctcasr.models import load_model
from ctcasr.recognition.timing import seconds_at, with_priors

WORD, PHONEME = 1, 7  # kinds of event


class Event(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("kind", "id", "place", "length", "ms", "sample")),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


class Speaker:
    def __init__(self) -> None:
        self._library = ctypes.CDLL(ctypes.util.find_library("espeak-ng"))
        self.rate = self._library.espeak_Initialize(2, 0, None, 1)  # synchronous, with phonemes
        arguments = ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(Event)
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(self._hear)
        self._library.espeak_SetSynthCallback(self._callback)

    def _hear(self, samples: Any, size: int, events: Any) -> int:
        self._samples += samples[:size] if samples else []
        for event in takewhile(lambda event: event.kind, map(events.__getitem__, count())):
            if event.kind == WORD:
                self._words += 1
            elif event.kind == PHONEME:
                self._phones.append((event.name.decode(), event.ms / 1000, self._words))
        return 0

    def say(self, each: Utterance, path: Path) -> tuple[Utterance, np.ndarray]:
        """The utterance anew, and each phone's start, end and word."""
        self._samples, self._phones, self._words = [], [], 0
        self._library.espeak_SetVoiceByName(f"en-us+{each.speaker}".encode())
        text = each.text.encode()
        self._library.espeak_Synth(
            text, ctypes.c_size_t(len(text) + 1), 0, 1, 0, 0x1000, None, None
        )
        soundfile.write(path, np.array(self._samples, np.int16), self.rate)
        spoken = [(a, b) for a, b in pairwise(self._phones) if a[0][0] != "_" and b[1] > a[1]]
        phones, times = tuple(a[0] for a, _ in spoken), [(a[1], b[1], a[2]) for a, b in spoken]
        return Utterance(each.id, str(path), each.text, each.speaker, phones=phones), np.array(
            times
        )


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=float, nargs="+", default=[0, 0.3])
    parser.add_argument("--plot")
    options, speaker = parser.parse_args(), Speaker()
    said = {
        name: [speaker.say(each, folder / f"{each.id}.wav") for each in split]
        for name, split in read_demo_corpus(DataSettings()).items()
    }
    data = {name: [each for each, _ in pairs] for name, pairs in said.items()}
    figure = Figure(figsize=(10, 2.2 * len(options.scales)), layout="constrained")
    print("| scale | split | PER | blank frames | phones, ms | words, ms |\n" + "|---" * 6 + "|")
    for scale, [axes] in zip(
        options.scales,
        figure.subplots(len(options.scales), sharex=True, squeeze=False),
        strict=True,
    ):
        settings = {"text.units": "phones", "train.prior_scale": scale, "encoder.stride": 2}
        run = Trainer("demo", settings | {"out": folder / f"run{scale}"}, data=data).fit()
        model = load_model(run.folder)
        blank, tokens = model.vocabulary.blank, list(model.vocabulary.tokens)
        for name in ("dev", "test"):
            phones, words, paths = [], [], []
            for each, true in said[name]:
                if not set(each.phones) <= set(tokens):
                    continue
                scores = with_priors(model, model.log_probs([each.read(model.sample_rate)])[0])
                found = forced_align(
                    scores, target := [*map(tokens.index, each.phones)], blank=blank
                )
                errors = abs(seconds_at(model, np.array(found.spans)[:, 1:3]) - true[:, :2])
                starts = np.diff(true[:, 2], prepend=-1) != 0
                words += [*errors[starts, 0], *errors[np.roll(starts, -1), 1]]
                phones += [*errors.flat]
                paths += [*found.path]
            figures = run.results[name]["per"], 100 * np.mean(np.equal(paths, blank))
            figures += 1000 * np.mean(phones), 1000 * np.mean(words)
            print(f"| {scale} | {name} |", " | ".join(f"{x:.1f}" for x in figures), "|", flush=True)
        occupancy = forward_backward(scores, target, blank=blank).occupancy
        times = seconds_at(model, np.arange(len(scores)) + 0.5)
        axes.plot(times, occupancy[:, 1::2])
        axes.plot(times, occupancy[:, ::2].sum(axis=1), "--", color="0.5")
        axes.set_xticks(true[:, 0], [f" {phone}" for phone in each.phones], ha="left")
        axes.grid(axis="x")
        axes.set(title=f"prior_scale={scale:g}", ylabel="occupancy", xlim=(0, min(times[-1], 1.3)))
    if options.plot:
        figure.savefig(options.plot, dpi=90)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
