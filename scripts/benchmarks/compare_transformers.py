"""Check that a Hugging Face model's transcripts are those of transformers' own greedy decoding.

python scripts/benchmarks/compare_transformers.py MODEL CORPUS SPLIT [EVERY]
"""

from __future__ import annotations

import sys

import torch
import transformers

from ctcasr import Recognizer, error_rate
from ctcasr.corpora.loading import load_corpus
from ctcasr.text import Normalizer

normalize = Normalizer()


@torch.no_grad()
def main() -> None:
    name, root, split, *every = sys.argv[1:]
    utterances = load_corpus(root).split(split)[:: int(*every or [1])]
    recognizer = Recognizer.load(name, device="cpu")
    ours = recognizer.evaluate(utterances).hypotheses

    processor = transformers.AutoProcessor.from_pretrained(name)
    network = transformers.AutoModelForCTC.from_pretrained(name)
    theirs = []
    for utterance in utterances:
        rate = recognizer.sample_rate
        inputs = processor(utterance.read(rate), sampling_rate=rate, return_tensors="pt")
        theirs.append(" ".join(processor.decode(network(**inputs).logits[0].argmax(1)).split()))

    references = [normalize(each.text) for each in utterances]
    for system, texts in {"ctcasr": ours, "transformers": theirs}.items():
        print(f"{system}: WER {error_rate(references, list(map(normalize, texts))).wer:.2f}")
    print(f"{sum(map(str.__eq__, ours, theirs))} of {len(ours)} transcripts are the same")


if __name__ == "__main__":
    main()
