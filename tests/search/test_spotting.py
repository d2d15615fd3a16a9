"""The kernel's posteriors, against a sum over every path."""

import re

import numpy as np
import pytest
from ctc_enumeration import labellings, random_log_probs

from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.recognition.search._spotting import Frames, Spotter
from ctcasr.recognition.search.graph import roles_of
from ctcasr.recognition.search.keywords import Alphabet, compile_keywords
from ctcasr.recognition.search.posteriorgram import STEP, likely_units
from ctcasr.text import Normalizer

KEYWORDS = ["a", "ab", "aa", "aba", "a b", "ab a", "ab*", "*ab", "*ba*", "*a b*"]
WEIGHTS = np.exp(-STEP * np.arange(256))


def frames_of(log_probs, vocabulary):
    counts, units, deficits = likely_units(log_probs)
    offsets = np.cumsum([0, *counts.tolist()], dtype=np.int64)
    return Frames(offsets, units.astype(np.uint32), deficits, roles_of(vocabulary), WEIGHTS, 0)


def rounded(log_probs):
    """To what a posteriorgram can hold."""
    steps = np.rint((log_probs - log_probs.max(axis=1, keepdims=True)) / STEP) * STEP
    return steps - np.logaddexp.reduce(steps, axis=1, keepdims=True)


def occurrences(keyword, text):
    start, end = "" if keyword[0] == "*" else r"\b", "" if keyword[-1] == "*" else r"\b"
    return len(re.findall(f"(?={start}{keyword.strip('*')}{end})", text))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "tokens",
    [
        ["a", "b", " ", "_"],
        ["▁a", "a", "b", "▁b", "▁ab", "_"],
        ["▁", "a", "▁b", "ba", "b", "_"],
        ["a", "b", "a</w>", "ab</w>", "b</w>", "_"],
        ["a", "b", "##a", "##b", "_"],
    ],
    ids=" ".join,
)
def test_a_keyword_s_posteriors_add_up_to_its_expected_count(tokens, seed):
    vocabulary = Vocabulary(tokens, blank=-1)
    log_probs = rounded(random_log_probs(seed, 11 - len(tokens), len(tokens)))
    texts = [
        (vocabulary.text(x), np.exp(p)) for x, p in labellings(log_probs, vocabulary.blank).items()
    ]
    keywords, graph = compile_keywords(KEYWORDS, Alphabet(vocabulary, "chars", Normalizer()), None)
    spotter = Spotter(graph, np.zeros(len(graph.units)))
    places, posteriors = spotter.spot(frames_of(log_probs, vocabulary))
    assert [each.text for each in keywords] == KEYWORDS
    for number, keyword in enumerate(KEYWORDS):
        expected = sum(chance * occurrences(keyword, text) for text, chance in texts)
        own = places[:, 0] == number
        assert posteriors[own].sum() == pytest.approx(expected, rel=1e-9), keyword
        assert (places[own][1:, 1] >= places[own][:-1, 2]).all()


def test_phones_need_no_boundary_and_each_pronunciation_counts():
    vocabulary = Vocabulary(["t", "h", "th", "_"], blank=-1, word_boundary=None)
    log_probs, lexicon = rounded(random_log_probs(0, 6, 4)), {"Word": ["t h", "th t t"]}
    _, graph = compile_keywords(["word"], Alphabet(vocabulary, "phones", Normalizer()), lexicon)
    _, found = Spotter(graph, np.zeros(len(graph.units))).spot(frames_of(log_probs, vocabulary))
    expected = sum(
        np.exp(score) * sum(x[i : i + 2] == (0, 1) or x[i : i + 3] == (2, 0, 0) for i in range(6))
        for x, score in labellings(log_probs, 3).items()
    )
    assert found.sum() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("offsets", "units"), [([0, 1, 3], [0, 1]), ([0, 2, 1, 2], [0, 1]), ([0, 2], [0, 9])]
)
def test_frames_that_would_be_read_out_of_bounds_are_refused(offsets, units):
    lists = np.array(offsets, np.int64), np.array(units, np.uint32), np.zeros(2, np.uint8)
    with pytest.raises(ValueError, match="do not fit"):
        Frames(*lists, np.zeros(3, np.uint8), WEIGHTS, 0)
