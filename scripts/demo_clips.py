"""Cut a few test sentences out of the embedded corpus, as WAV files of different kinds.

python scripts/demo_clips.py FOLDER
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import soundfile

from ctcasr.corpora.loading import read_demo_corpus
from ctcasr.corpora.settings import DataSettings

KINDS = {"16k-mono": (16_000, 1), "44k-stereo": (44_100, 2), "8k-mono": (8000, 1)}


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    test = read_demo_corpus(DataSettings()).split("test")
    for place, (name, (rate, channels)) in enumerate(KINDS.items()):
        utterance = test[place * len(test) // len(KINDS)]
        samples = np.tile(utterance.read(rate)[:, None], channels)
        soundfile.write(folder / f"{name}.wav", samples, rate)
        print(f"{folder / name}.wav says: {utterance.text}")


if __name__ == "__main__":
    main()
