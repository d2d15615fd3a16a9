"""Measure what keyword search finds and how true its scores are, beside searching the transcript.

    python scripts/benchmarks/measure_search.py MODEL,CORPUS,SPLIT[,EVERY]... [OPTIONS]

EVERY takes only every so many utterances. With --saved DIR, a model's outputs are kept for reuse.
--fit prints the weights of ``search/scores.py``, fitted to all the sets: give dev splits.

The keywords are all the words of the references, and samples of their phrases and stems, and of
the training split's other words. A hit is right if its middle is within half a second of an
occurrence that no surer hit has taken. Occurrences are timed by aligning with the same model.
The term-weighted value (TWV) is NIST's: the mean, over the keywords that occur, of
1 - P(miss) - 999.9 P(false alarm), with a trial each second.
"""

from __future__ import annotations

import argparse
import hashlib
import pickle
import random
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path

import numpy as np

from ctcasr import forced_align
from ctcasr.corpora.loading import load_corpus
from ctcasr.display.console import reporting
from ctcasr.evaluation import model_outputs
from ctcasr.models import load_model
from ctcasr.recognition import Decoder, load_decoder
from ctcasr.recognition.alignment.writing import WordTokenizer
from ctcasr.recognition.confidence import sigmoid
from ctcasr.recognition.inference import joined
from ctcasr.recognition.search import scores
from ctcasr.recognition.search.keywords import Alphabet
from ctcasr.recognition.search.posteriorgram import Posteriorgram
from ctcasr.recognition.search.searcher import THRESHOLD, Searcher, Spotted

BETA, TOLERANCE = 999.9, 0.5
LONG, STEM, SAMPLE = 5, 5, 300  # letters, letters and keywords
FALSE_SAMPLE, RIDGE = 30_000, 1e-3  # of a search's false places, so many are fitted to
BANDS = 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.001


@dataclass
class Trials:
    """Places where keywords were found."""

    keywords: np.ndarray
    scores: np.ndarray
    right: np.ndarray


class Speech:
    """A split as a model hears it, with the keywords and where they really are."""

    def __init__(self, model, utterances, segments, other_texts) -> None:
        self.model, self.segments = model, segments
        self.outputs = [Posteriorgram.of(model, each) for each in segments]
        self.seconds = sum(each.duration for each in self.outputs)
        self._tokenizer = WordTokenizer(model, None)
        self.references = [self._words(each.text) for each in utterances]
        self.groups = self._choose({word for text in other_texts for word in self._words(text)})
        self.keywords = sorted({*chain(*self.groups.values())})
        self.number = {keyword: place for place, keyword in enumerate(self.keywords)}
        self.truth = [self._spot(*each) for each in zip(self.references, segments, strict=True)]
        self.counts = np.zeros(len(self.keywords))
        for spoken in self.truth:
            for keyword, spans in spoken.items():
                self.counts[keyword] += len(spans)

    def _words(self, text: str) -> list[str]:
        return self.model.normalizer.comparable(text).split()

    def _choose(self, others: set[str]) -> dict[str, list[str]]:
        def sample(texts: set[str]) -> list[str]:
            usable = sorted(filter(self._is_spelt, texts))
            return random.Random(0).sample(usable, min(SAMPLE, len(usable)))

        words = sorted(filter(self._is_spelt, {word for each in self.references for word in each}))
        runs = (
            x[i : i + n] for x in self.references for n in (2, 3) for i in range(len(x) - n + 1)
        )
        return {
            "all words": words,
            f"words of {LONG}+ letters": [word for word in words if len(word) >= LONG],
            "phrases": sample(set(map(" ".join, runs))),
            "stems": [x + "*" for x in sample({word[:STEM] for word in words if word[STEM:]})],
            "words not said": sample(others - {*words}),
        }

    def _is_spelt(self, text: str) -> bool:
        return all(x.replace("'", "").isalpha() and self._tokenizer(x) for x in text.split())

    def _spot(self, words: list[str], segments) -> dict[int, list[tuple[int, int]]]:
        """The frames of each keyword that the words have, when they are aligned to the audio."""
        vocabulary, found = self.model.vocabulary, defaultdict(list)
        gap = [vocabulary.boundary_unit] * vocabulary.spaced
        spelt = [(self._tokenizer(word) or [[]])[0] + gap for word in words]
        log_probs = joined(segments, vocabulary).search_input()
        units = [*chain(*spelt)][: -1 if gap else None]
        path = forced_align(log_probs, units, blank=vocabulary.blank).path
        begins = np.flatnonzero((np.diff(path, prepend=-1) != 0) & (path != vocabulary.blank))
        begins = np.append(begins, len(path))
        edges = [0, *accumulate(map(len, spelt))]
        for first, word in enumerate(words):
            ends = [(" ".join(words[first : first + n]), n) for n in (1, 2, 3)]
            for text, n in [*ends, (word[:STEM] + "*", 1)]:
                if text in self.number and first + n <= len(words):
                    last = max(edges[first + n] - 1 - len(gap), 0)
                    found[self.number[text]].append((begins[edges[first]], begins[last] + 1))
        return found

    def judge(self, place: int, found: np.ndarray, sureness: np.ndarray) -> np.ndarray:
        """Which of an utterance's rows of (keyword, first frame, last frame) are right."""
        left = {keyword: list(spans) for keyword, spans in self.truth[place].items()}
        right, reach = np.zeros(len(found), bool), TOLERANCE / self.model.frame_seconds
        spoken = np.flatnonzero(np.isin(found[:, 0], list(left)))
        for row in spoken[np.argsort(-sureness[spoken], kind="stable")].tolist():
            keyword, start, end = found[row].tolist()
            middle, spans = (start + end) / 2, left[keyword]
            if near := [x for x in spans if x[0] - reach <= middle <= x[1] + reach]:
                spans.remove(min(near, key=lambda span: abs(sum(span) / 2 - middle)))
                right[row] = True
        return right

    def searched(self, together: int) -> tuple[Trials, dict[str, np.ndarray]]:
        """With so many utterances in each search. The evidence for each trial comes too."""
        searcher, spotted, right = self._spotted
        parts = [
            searcher.evidence(spotted[x : x + together]) for x in range(0, len(spotted), together)
        ]
        evidence = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
        keywords = np.concatenate([each.places[:, 0] for each in spotted])
        return Trials(keywords, scores.chances(evidence), right), evidence

    @cached_property
    def _spotted(self) -> tuple[Searcher, list[Spotted], np.ndarray]:
        searcher = Searcher(self.keywords, Alphabet.of(self.model))
        spotted = list(map(searcher.spot, self.outputs))
        right = [self.judge(n, x.places, x.clues.posterior) for n, x in enumerate(spotted)]
        return searcher, spotted, np.concatenate(right)

    def transcribed(self, decoder: Decoder) -> Trials:
        parts = []
        for place, segments in enumerate(self.segments):
            labellings = decoder.decode([each.search_input() for each in segments])
            words = self._words(" ".join(word for each in labellings for word in each.words))
            spotted = self._spot(words, segments) if words else {}
            rows = [(keyword, *span) for keyword, spans in spotted.items() for span in spans]
            found, ones = np.array(rows, int).reshape(-1, 3), np.ones(len(rows))
            parts.append((found[:, 0], ones, self.judge(place, found, ones)))
        return Trials(*map(np.concatenate, zip(*parts, strict=True)))

    def importance(self, trials: Trials) -> np.ndarray:
        """Each keyword counts alike, or "the" would decide."""
        return 1 / self.counts[trials.keywords].clip(min=1)

    def figures(self, trials: Trials, group: str, threshold: float) -> dict[str, float]:
        chosen = [self.number[each] for each in self.groups[group]]
        mine = np.isin(trials.keywords, chosen)
        right, sureness = trials.right[mine], trials.scores[mine]
        counts, hits = self.counts[trials.keywords[mine]], sureness >= threshold
        values = np.where(right, 1 / counts.clip(min=1), -BETA / (self.seconds - counts))
        values /= max(len(chosen), 1)
        return {
            "found": right[hits].sum() / max(self.counts[chosen].sum(), 1),
            "false": (~right[hits]).sum() / max(hits.sum(), 1),
            "hits": hits.sum(),
            "twv": values[hits].sum(),
            "best": max(values[sureness >= least].sum() for least in np.linspace(0.02, 1, 50)),
        }


def load(name: str, saved: Path | None) -> Speech:
    source, root, split, *every = name.split(",")
    model, corpus = load_model(source), load_corpus(root)
    utterances = corpus.split(split)[:: int(*every or [1])]
    file = saved and saved / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.pickle"
    if file and file.exists():
        segments = pickle.loads(file.read_bytes())
    else:
        with reporting(command=True) as console:
            segments = list(model_outputs(model, utterances, console))
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(pickle.dumps(segments))
    return Speech(model, utterances, segments, [each.text for each in corpus.train])


def report(speech: Speech, threshold: float) -> None:
    decoder = load_decoder(speech.model, "auto", {})
    baselines = {"greedy transcript": speech.transcribed(Decoder(speech.model.vocabulary))}
    if decoder.beam:
        baselines["tuned transcript"] = speech.transcribed(decoder)
    searches = {"search": len(speech.outputs), "each utterance alone": 1}
    trials = {name: speech.searched(together)[0] for name, together in searches.items()}
    for group, keywords in speech.groups.items():
        figures = {
            name: speech.figures(x, group, threshold) for name, x in (trials | baselines).items()
        }
        print(f"{group}: {len(keywords)} keywords")
        for name, own in figures.items() if keywords else ():
            if group == "words not said":
                hourly = own["hits"] / len(keywords) / speech.seconds * 3600
                print(f"  {name:21} {hourly:.2f} hits an hour for each")
                continue
            line = "  {0:21} found {found:6.1%}  false {false:5.1%}  TWV {twv:6.3f}".format(
                name, **own
            )
            if name in trials:
                print(f"{line}, or {own['best']:.3f} at the best threshold")
            else:
                closed = (figures["search"]["twv"] - own["twv"]) / (1 - own["twv"] or 1)
                print(f"{line}; search closes {closed:.1%} of the gap")
    for name, own in trials.items():
        bands, importance = np.digitize(own.scores, BANDS), speech.importance(own)
        means = (
            [
                np.average(x[bands == n], weights=importance[bands == n])
                for x in (own.scores, own.right)
            ]
            for n in np.unique(bands[bands > 0])
        )
        print(f"{name}, mean score: share right.", *(f"{a:.2f}: {b:.2f} " for a, b in means))


def fit(sets: list[Speech]) -> dict[str, float]:
    """A logistic regression by Newton's method, on searches of several sizes. Sets count alike."""
    samples, random = [], np.random.default_rng(0)
    for speech in sets:
        for together in (1, len(speech.outputs) // 6, len(speech.outputs)):
            trials, evidence = speech.searched(together)
            share = min(FALSE_SAMPLE / (~trials.right).sum(), 1)
            kept = trials.right | (random.random(len(trials.right)) < share)
            importance = speech.importance(trials) / np.where(trials.right, 1, share)
            inputs = np.stack([each[kept] for each in evidence.values()], axis=1)
            samples.append((inputs, trials.right[kept], importance[kept] / len(speech.keywords)))
    inputs, right, importance = map(np.concatenate, zip(*samples, strict=True))
    weights, ridge = np.zeros(len(evidence)), RIDGE * np.eye(len(evidence))
    for _ in range(16):
        chances = sigmoid(inputs @ weights)
        curvature = (inputs.T * (importance * chances * (1 - chances))) @ inputs + ridge
        slope = inputs.T @ (importance * (right - chances)) - ridge @ weights
        weights += np.linalg.solve(curvature, slope)
    return dict(zip(evidence, weights.round(3).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--saved", type=Path)
    parser.add_argument("--threshold", type=float, default=THRESHOLD)
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    sets = {name: load(name, arguments.saved) for name in arguments.sets}
    if arguments.fit:
        scores.CALIBRATION = fit(list(sets.values()))
        print(scores.CALIBRATION)
    for name, speech in sets.items():
        print(f"\n{name}: {speech.seconds / 60:.1f} minutes")
        report(speech, arguments.threshold)


if __name__ == "__main__":
    main()
