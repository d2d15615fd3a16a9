"""Align words that were spoken alone and then joined at known times.

    python scripts/benchmarks/measure_word_times.py MODEL [AN4]

The words are espeak-ng's, or else AN4's utterances of one word. Each is cut to where its amplitude
is within 26 dB of its peak. They are joined with pauses of up to 0.4 s, and then with none.
"""

from __future__ import annotations

import io
import subprocess
import sys
import warnings

import numpy as np
import soundfile

from ctcasr import Recognizer
from ctcasr.audio import Waveform, prepare_waveform
from ctcasr.corpora.loading import load_corpus, read_demo_corpus
from ctcasr.corpora.settings import DataSettings

RATE = 16000


def synthetic_words() -> list[tuple[str, Waveform]]:
    words = sorted(
        {w for each in read_demo_corpus(DataSettings()).train for w in each.text.split()}
    )
    spoken = []
    for word in np.random.default_rng(0).permutation(words)[:150].tolist():
        wav = subprocess.check_output(["espeak-ng", "-v", "en-us", "--stdout", word])
        spoken.append((word, prepare_waveform(*soundfile.read(io.BytesIO(wav)), RATE)))
    return spoken


def real_words(root: str) -> list[tuple[str, Waveform]]:
    utterances = load_corpus(root).split("all")
    return [(each.text, each.read(RATE)) for each in utterances if " " not in each.text]


def trimmed(waveform: Waveform) -> Waveform:
    centred = waveform - waveform.mean()
    amplitude = np.sqrt(np.convolve(centred**2, np.ones(160) / 160, "same"))
    loud = np.flatnonzero(amplitude > amplitude.max() / 20)
    return 0.1 * centred[loud[0] : loud[-1]] / amplitude.max()


def main() -> None:
    warnings.simplefilter("ignore")
    recognizer, rng = Recognizer.load(sys.argv[1]), np.random.default_rng(0)
    words, sounds = zip(
        *(real_words(sys.argv[2]) if sys.argv[2:] else synthetic_words()), strict=True
    )
    for longest in (0.4, 0.0):
        pauses = (np.zeros(round(rng.uniform(0, longest) * RATE)) for _ in sounds)
        pieces = [x for pair in zip(pauses, map(trimmed, sounds), strict=True) for x in pair]
        true = np.cumsum(list(map(len, pieces))).reshape(-1, 2) / RATE
        audio = np.concatenate(pieces)
        aligned = recognizer.align(audio + rng.normal(0, 3e-4, len(audio)), " ".join(words), RATE)
        errors = np.array([(word.start, word.end) for word in aligned.words]) - true
        starts, ends = 1000 * np.median(np.abs(errors), axis=0)
        print(
            f"{len(words)} words, pauses to {longest} s: starts {starts:.0f} ms, ends {ends:.0f} ms"
        )


if __name__ == "__main__":
    main()
