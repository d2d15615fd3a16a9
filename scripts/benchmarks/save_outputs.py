"""Save a model's log-probs on a split of a corpus, as input for the decoder's benchmark.

    python scripts/benchmarks/save_outputs.py MODEL CORPUS SPLIT OUT.npz

The file has ``log_probs`` (every utterance's frames, joined), ``lengths``, ``references``,
``tokens`` and ``blank``.
"""

from __future__ import annotations

import argparse

import numpy as np

from ctcasr.corpora.loading import load_corpus
from ctcasr.display.console import reporting
from ctcasr.evaluation import model_outputs
from ctcasr.models import load_model
from ctcasr.recognition.inference import joined
from ctcasr.text import Normalizer

normalize = Normalizer()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "corpus", "split", "out"):
        parser.add_argument(name)
    arguments = parser.parse_args()

    model = load_model(arguments.model)
    utterances = load_corpus(arguments.corpus).split(arguments.split)
    with reporting(command=True) as console:
        found = model_outputs(model, utterances, console)
        outputs = [joined(segments, model.vocabulary).log_probs for segments in found]
    case = str.upper if "".join(model.vocabulary.spellings[-10:]).isupper() else str.lower
    np.savez(
        arguments.out,
        log_probs=np.concatenate(outputs),
        lengths=list(map(len, outputs)),
        references=[case(normalize(each.text)) for each in utterances],
        tokens=model.vocabulary.tokens,
        blank=model.vocabulary.blank,
    )


if __name__ == "__main__":
    main()
