"""How many commands a grammar gets right, and how much other speech and noise it accepts.

    python scripts/benchmarks/measure_grammar.py MODEL CORPUS NOISE [--an4 [--pocketsphinx NAME...]]

With --an4 the grammars have some of AN4's kinds of sentence. For any other corpus, every second
sentence of up to six words is a phrase of a list, which is also tried as Vosk's ``phrase_list``.
Each system's threshold is the one with the fewest errors on dev and on NOISE/train, or the middle
one of those that tie. The figures are of test and NOISE/test.
"""

from __future__ import annotations

import argparse
import math
import pickle
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ctcasr import Utterance, load_corpus
from ctcasr.decoding.grammar.search import DEFAULT_THRESHOLD
from ctcasr.evaluation import decode_outputs, model_outputs
from ctcasr.models import load_model
from ctcasr.recognition import Decoder, load_decoder
from ctcasr.serving.phrase_list import decoder_for

DIGIT = "zero|oh|one|two|three|four|five|six|seven|eight|nine"
NUMBER = (
    f"{DIGIT}|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen|"
    "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety|hundred|thousand|and"
)
WORDS, ENTRIES = "yes|no|go|stop|start|repeat|help", f"enter ({NUMBER})+"
CODES = "|".join(f"({DIGIT}) " * length for length in (5, 7, 10))  # postal and telephone
EDITS = f"(erase|rubout) ({'|'.join('abcdefghijklmnopqrstuvwxyz')})+ ({NUMBER})+"
AN4 = {
    "words and codes": f"{WORDS}|{CODES}",
    "and entries": f"{WORDS}|{CODES}|{ENTRIES}",
    "and spelt edits": f"{WORDS}|{CODES}|{ENTRIES}|{EDITS}",
}
THRESHOLDS = [each / 20 for each in range(6, 20)]
NOISE_CLIPS = 80


class Trial(NamedTuple):
    """The utterances of a split, and then clips of noise, which have no text."""

    utterances: list[Utterance]
    texts: list[str]
    outputs: list[Any]


class Counts(NamedTuple):
    right: int
    commands: int
    accepted: int
    others: int
    noise: int
    clips: int

    @property
    def errors(self) -> int:
        return self.commands - self.right + self.accepted + self.noise

    def __str__(self) -> str:
        return "right {}/{}, others accepted {}/{}, noise accepted {}/{}".format(*self)


def count(said: Sequence[str], heard: Sequence[str], is_command: Callable[[str], Any]) -> Counts:
    pairs = [(x, (y or "").lower()) for x, y in zip(said, heard, strict=True)]
    right = [x == y for x, y in pairs if is_command(x)]
    others = [bool(y.replace("[unk]", "").strip()) for x, y in pairs if x and not is_command(x)]
    noise = [bool(y.replace("[unk]", "").strip()) for x, y in pairs if not x]
    return Counts(*(n for each in (right, others, noise) for n in (sum(each), len(each))))


def chosen(results: dict[float, Counts]) -> float:
    fewest = min(each.errors for each in results.values())
    ties = [threshold for threshold, each in results.items() if each.errors == fewest]
    return ties[len(ties) // 2]


def as_jsgf(expansion: str) -> str:
    return f"#JSGF V1.0;\ngrammar an4;\npublic <command> = {expansion};\n"


def as_pattern(expansion: str) -> Callable[[str], Any]:
    pattern = re.compile(re.sub(r"\w+", r"\g<0>_", expansion).replace(" ", ""))
    return lambda text: pattern.fullmatch("".join(f"{word}_" for word in text.split()))


def ours(model: Any, trial: Trial, grammar: Any, is_command: Any) -> Callable[[float], Counts]:
    decoder = load_decoder(model, "auto", {"grammar": grammar})

    def at(threshold: float) -> Counts:
        weighted = decoder.reweighted({"grammar_threshold": threshold})
        return count(trial.texts, decode_outputs(trial.outputs, weighted), is_command)

    return at


def report(on_dev: Callable[[float], Counts], on_test: Callable[[float], Counts]) -> None:
    dev = {threshold: on_dev(threshold) for threshold in (0, *THRESHOLDS)}
    for name, value in ("chosen", chosen(dev)), ("default", DEFAULT_THRESHOLD), ("none", 0):
        print(f"  ctcasr, {name} {value}: {on_test(value)}; on dev {dev[value]}")


def pocketsphinx(trials: Sequence[Trial], grammar: str, is_command: Any) -> None:
    """Its score is relative to each frame's best senone, so a threshold on its mean can reject."""
    from pocketsphinx import Decoder as Sphinx

    sphinx = Sphinx(lm=None, compallsen=True, bestpath=False, loglevel="FATAL")
    sphinx.add_jsgf_string("an4", grammar)
    sphinx.activate_search("an4")

    def hear(utterance: Utterance) -> tuple[str, float]:
        samples = (utterance.read(16000).clip(-1, 1) * 32767).astype("<i2")
        sphinx.start_utt()
        sphinx.process_raw(samples.tobytes(), full_utt=True)
        sphinx.end_utt()
        if (best := sphinx.hyp()) is None or not is_command(best.hypstr) or not best.score:
            return "", -math.inf
        return best.hypstr, math.log(best.score) / sphinx.n_frames()

    def at(split: int, threshold: float) -> Counts:
        texts = [text if score >= threshold else "" for text, score in heard[split]]
        return count(trials[split].texts, texts, is_command)

    heard = [list(map(hear, trial.utterances)) for trial in trials]
    best = chosen({x: at(0, x) for x in sorted({score for _, score in heard[0]})})
    print(f"  PocketSphinx, chosen {best:.4f}: {at(1, best)}; on dev {at(0, best)}")
    print(f"  PocketSphinx, none: {at(1, -math.inf)}")


def phrase_lists(model: Any, trials: Sequence[Trial]) -> None:
    short = ([x for x in dict.fromkeys(t.texts) if 0 < len(x.split()) <= 6] for t in trials)
    dev, test = lists = [each[::2] for each in short]
    report(*(ours(model, t, x, x.__contains__) for t, x in zip(trials, lists, strict=True)))
    for name, trial, phrases in ("dev", trials[0], dev), ("test", trials[1], test):
        vosk = decoder_for([*phrases, "[unk]"], model, Decoder(model.vocabulary))
        heard = [f" {each} " for each in decode_outputs(trial.outputs, vosk)]
        # A client acts if a phrase is anywhere in the text, unless it was indeed said there.
        fired = [
            max(
                (x for x in phrases if f" {x} " in text and (x == said or x not in said)),
                key=len,
                default="",
            )
            for said, text in zip(trial.texts, heard, strict=True)
        ]
        print(f"  phrase_list, on {name}: {count(trial.texts, fired, phrases.__contains__)}")


def trials_of(model: Any, corpus: str, noise: Path) -> list[Trial]:
    splits, trials = load_corpus(corpus), []
    for split, folder in ("dev", "train"), ("test", "test"):
        clips = sorted((noise / folder).iterdir())
        picked = np.linspace(0, len(clips) - 1, NOISE_CLIPS).round().astype(int)
        utterances = [*splits[split], *(Utterance(clips[x].name, clips[x], "") for x in picked)]
        texts = [model.normalizer(each.text).lower() for each in utterances]
        trials.append(Trial(utterances, texts, list(model_outputs(model, utterances))))
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("noise", type=Path)
    parser.add_argument("--an4", action="store_true")
    parser.add_argument("--pocketsphinx", nargs="*", default=[], choices=AN4, metavar="NAME")
    parser.add_argument("--cache", type=Path, help="a file that keeps the model's outputs")
    options = parser.parse_args()

    model = load_model(options.model)
    if options.cache and options.cache.exists():
        trials = [Trial(*each) for each in pickle.loads(options.cache.read_bytes())]
    else:
        trials = trials_of(model, options.corpus, options.noise)
        if options.cache:
            options.cache.write_bytes(pickle.dumps(list(map(tuple, trials))))
    if not options.an4:
        phrase_lists(model, trials)
        return
    for name, expansion in AN4.items():
        grammar, is_command = as_jsgf(expansion), as_pattern(expansion)
        print(name)
        spellable = grammar.replace("|thirteen", "")  # AN4's training set, and its pieces, lack it
        report(*(ours(model, trial, spellable, is_command) for trial in trials))
        if name in options.pocketsphinx:
            start = time.process_time()
            pocketsphinx(trials, grammar, is_command)
            print(f"  PocketSphinx took {time.process_time() - start:.0f} s")


if __name__ == "__main__":
    main()
