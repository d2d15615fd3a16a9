"""Draw the manual's picture of an alignment: a spectrogram over its word and phone tiers.

python scripts/draw_alignment.py MODEL AUDIO TEXT SECONDS docs/figures/alignment.png
"""

from __future__ import annotations

import sys

import matplotlib.pyplot as plt

from ctcasr import Recognizer
from ctcasr.audio import read_audio

RATE = 16000


def main() -> None:
    model, audio, text, seconds, out = sys.argv[1:]
    words = [x for x in Recognizer.load(model).align(audio, text).words if x.end <= float(seconds)]
    tiers = {
        "words": [(x.word.lower(), x.start, x.end) for x in words],
        "phones": [(x.phone, x.start, x.end) for word in words for x in word.phones],
    }
    figure, (top, *rows) = plt.subplots(
        3, figsize=(11, 3.8), sharex=True, height_ratios=[6, 1, 1], gridspec_kw={"hspace": 0}
    )
    waveform = read_audio(audio, RATE)
    emphasised = waveform[1:] - 0.97 * waveform[:-1]
    *_, image = top.specgram(emphasised, NFFT=96, Fs=RATE, noverlap=80, pad_to=512, cmap="Greys")
    image.set_clim(image.get_clim()[1] - 55, None)
    top.set(ylim=(0, 7000), ylabel="Hz", xlim=(max(words[0].start - 0.1, 0), words[-1].end))
    for axes, (name, tier) in zip(rows, tiers.items(), strict=True):
        axes.set_yticks([0.5], [name])
        for label, start, end in tier:
            axes.text((start + end) / 2, 0.5, label, ha="center", va="center", fontsize=8)
            for edge in (start, end):
                axes.axvline(edge, linewidth=1)
                top.axvline(edge, linewidth=0.5, alpha=0.4)
    rows[-1].set_xlabel("seconds")
    figure.savefig(out, dpi=100, bbox_inches="tight")


if __name__ == "__main__":
    main()
