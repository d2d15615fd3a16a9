"""How well ``align`` tells asides from speech, and how well its doubt finds wrong transcripts.

Each utterance's text is altered in known ways, and aligned to the same output of the model.
"""

from __future__ import annotations

import argparse
import random
from collections import defaultdict

import numpy as np

from ctcasr import load_corpus
from ctcasr.evaluation import model_outputs
from ctcasr.models import load_model
from ctcasr.recognition.alignment.texts import TextAligner
from ctcasr.recognition.inference import joined

LABELS = "ANNA: ", "MARIA: ", "Ana: ", "Luis: "
ASIDES = "(ruido)", "(musica)", "(risas)", "[tose]", "[ruido]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--split", default="test")
    parser.add_argument("--utterances", type=int, default=150)
    arguments = parser.parse_args()
    model, rng = load_model(arguments.model), random.Random(0)
    aligner = TextAligner(model, None)
    split = [x for x in load_corpus(arguments.corpus)[arguments.split] if len(x.text.split()) > 2]
    utterances = rng.sample(split, min(arguments.utterances, len(split)))
    vocabulary = [word for each in utterances for word in each.text.split()]
    right, doubts = defaultdict(list), defaultdict(list)
    for utterance, segments in zip(utterances, model_outputs(model, utterances), strict=True):
        audio, words = joined(segments, model.vocabulary), utterance.text.split()
        place = rng.randrange(len(words))
        before, word, after = words[:place], words[place], words[place + 1 :]
        texts = {
            "as it is": words,
            "a word replaced": [*before, rng.choice([x for x in vocabulary if x != word]), *after],
            "a word left out": [*before, *after],
            "a word added": [*before, rng.choice(vocabulary), word, *after],
            "an unspoken label": [rng.choice(LABELS), *words],
            "an unspoken aside": [*before, rng.choice(ASIDES), word, *after],
            "a spoken word in round brackets": [*before, f"({word})", *after],
            "a spoken word before a colon": [words[0].strip(".,!?¡¿").title() + ":", *words[1:]],
        }
        found = {k: aligner.align(aligner.read(" ".join(x)), audio) for k, x in texts.items()}
        for kind, alignment in found.items():
            if "spoken" in kind:
                right[kind].append(len(alignment.words) == len(found["as it is"].words))
            else:
                doubts[kind].append(aligner.doubt(alignment, audio).doubt)

    print(f"{len(utterances)} utterances")
    for kind, verdicts in right.items():
        print(f"{kind}: {np.mean(verdicts):.1%} right")
    sound = np.array(doubts.pop("as it is"))
    for kind, wrong in doubts.items():
        above = np.sign(np.subtract.outer(wrong, sound)).mean() / 2 + 0.5
        print(f"{kind}: ranked above a sound transcript in {above:.1%} of pairs")


if __name__ == "__main__":
    main()
