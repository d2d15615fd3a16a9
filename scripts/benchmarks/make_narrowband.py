"""Copy a split at 8 kHz, to see how a model copes with telephone audio.

python scripts/benchmarks/make_narrowband.py CORPUS SPLIT FOLDER
ctcasr evaluate model=DIR data.root=FOLDER
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

import soundfile

from ctcasr.corpora.loading import load_corpus


def main() -> None:
    root, split, folder = sys.argv[1:]
    Path(folder).mkdir(parents=True)
    with Path(folder, "manifest.jsonl").open("w") as manifest:
        for number, utterance in enumerate(load_corpus(root).split(split)):
            soundfile.write(Path(folder, f"{number}.flac"), utterance.read(8000).clip(-1, 1), 8000)
            row = {"audio": f"{number}.flac", "text": utterance.text, "split": "test"}
            print(json.dumps(row), file=manifest)


if __name__ == "__main__":
    main()
