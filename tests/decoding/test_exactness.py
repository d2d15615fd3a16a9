"""With pruning off, the whole n-best list must equal what enumerating every path gives."""

import itertools
import math

import numpy as np
import pytest
from ctc_enumeration import EXACT, labellings, random_log_probs

from ctcasr import BeamDecoder, greedy_decode

LN10 = math.log(10)
WEIGHTS = {"lm_weight": 0.7, "word_bonus": 0.3}
LETTERS = ["a", "b", " ", "-"]
PIECES = [
    ["a", "b▁", "▁", "ab▁", "-"],
    ["a", "b</w>", "a</w>", "b", "-"],
    ["a", "##b", "b", "##a", "-"],
    ["a@@", "b", "a", "b@@", "-"],
]


def weighted(lm_score, words):
    return WEIGHTS["lm_weight"] * lm_score + WEIGHTS["word_bonus"] * len(words)


def words_of(units, tokens):
    if any("##" in token or "@@" in token for token in tokens):
        text = " ".join(["", *(tokens[unit] for unit in units), ""])
        return text.replace(" ##", "").replace("@@ ", "").split()
    text = "".join(tokens[unit] for unit in units).replace("</w>", " ")
    return text.replace("▁", " ").replace("<s>", "").split()


def occurrences(phrase, words):
    run = phrase.split()
    return sum(words[at : at + len(run)] == run for at in range(len(words)))


def check(tokens, reading, *, frames=6, blank=-1, seed=0, **settings):
    """``reading(units)`` gives (words, lm score, all that is added), or None if not allowed."""
    log_probs = random_log_probs(seed, frames, len(tokens))
    expected = {}
    for units, acoustic in labellings(log_probs, blank % len(tokens)).items():
        if (read := reading(units)) is not None:
            expected[units] = (read[0], acoustic + read[2], acoustic, read[1])
    decoder = BeamDecoder(tokens, blank=blank, **EXACT, **settings)
    found = decoder.decode(log_probs, nbest=10**6)

    assert len(found) == len(expected) > 5
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    for each in found:
        words, *scores = expected.pop(tuple(each.units))
        assert each.words == words
        assert each.text == " ".join(words)
        assert [each.score, each.acoustic_score, each.lm_score] == pytest.approx(scores, abs=2e-5)
    assert decoder.decode(log_probs) == found[:1]
    assert decoder.decode(log_probs, nbest=4) == found[:4]
    stream = decoder.stream()
    assert [stream.feed(frame[None]) for frame in log_probs][-1] == found[0]


@pytest.mark.parametrize("blank", range(4))
def test_without_a_language_model(blank):
    tokens = ["a", "b", " "]
    tokens.insert(blank, "-")
    check(tokens, lambda units: (words_of(units, tokens), 0, 0), blank=blank, seed=blank)


@pytest.mark.parametrize("spread", [0.1, 5, 400])
def test_acoustic_scores_keep_double_precision_over_any_range(spread):
    log_probs = random_log_probs(1, 7, 3, spread)
    found = BeamDecoder("ab-", blank=-1, **EXACT).decode(log_probs, nbest=1000)
    scores = {tuple(each.units): each.score for each in found}
    assert scores == pytest.approx(labellings(log_probs, 2), abs=1e-9, rel=0)


@pytest.mark.parametrize("blank", [0, -1])
def test_a_blank_penalty_is_paid_for_each_blank_of_a_path(blank):
    log_probs, expected = random_log_probs(2, 5, 3), {}
    for path in itertools.product(range(3), repeat=5):
        units = tuple(unit for unit, _ in itertools.groupby(path) if unit != blank % 3)
        score = log_probs[range(5), path].sum() - 1.5 * path.count(blank % 3)
        expected[units] = np.logaddexp(expected.get(units, -math.inf), score)
    log_probs.flags.writeable = False
    decoder = BeamDecoder("xyz", blank=blank, blank_penalty=1.5, **EXACT)
    found = decoder.decode(log_probs, nbest=1000)
    assert {tuple(each.units): each.score for each in found} == pytest.approx(expected)
    (stream := decoder.stream()).feed(log_probs[:2])
    stream.feed(log_probs[2:])
    assert stream.finish(nbest=1000) == found


def test_the_best_path_is_not_the_best_labelling():
    log_probs = np.log([[0.4, 0.6], [0.4, 0.6]])
    assert greedy_decode(log_probs, blank=1) == []
    first, second = BeamDecoder(["a", "-"], blank=1).decode(log_probs, nbest=5)
    assert (first.units, second.units) == ([0], [])
    assert math.exp(first.score) == pytest.approx(0.4 * 0.4 + 2 * 0.4 * 0.6)
    assert math.exp(second.score) == pytest.approx(0.6 * 0.6)


@pytest.mark.parametrize("penalty", [0, 1.3, math.inf])
@pytest.mark.parametrize(
    ("tokens", "frames"),
    [
        (LETTERS, 6),
        (["▁a", "b", "▁", "ab", "▁ba", "-"], 4),
        (["a", "<s>", "b", " ", "-"], 5),
        *((x, 4) for x in PIECES),
    ],
)
def test_a_model_over_words(random_lm, tokens, frames, penalty):
    known = ["a", "ab", "aba", "bab", "bb"]
    lm = random_lm(known)

    def reading(units):
        words = words_of(units, tokens)
        letters = sum(len(word) for word in words if word not in known)
        if letters and penalty == math.inf:
            return None
        score = LN10 * lm.log10_prob(words) - (letters and penalty * letters)
        return words, score, weighted(score, words)

    check(tokens, reading, frames=frames, lm=lm, unknown_penalty=penalty, **WEIGHTS)


@pytest.mark.parametrize(
    ("tokens", "names"),
    [
        (LETTERS, ["a", "b", "<space>"]),
        (["▁a", "b", "▁ba", "-"], ["▁a", "b", "▁ba"]),
        *((x, x[:-1]) for x in PIECES[1:]),
    ],
)
def test_a_model_over_units(random_lm, tokens, names):
    lm = random_lm(names)

    def reading(units):
        words, score = words_of(units, tokens), LN10 * lm.log10_prob([names[u] for u in units])
        return words, score, weighted(score, words)

    check(tokens, reading, frames=5, lm=lm, **WEIGHTS)


def test_a_model_over_phones(random_lm):
    tokens = ["t", "h", "th", "-"]
    lm = random_lm(["T", "H", "TH"])

    def reading(units):
        words = [tokens[unit] for unit in units]
        score = LN10 * lm.log10_prob([word.upper() for word in words])
        return words, score, weighted(score, words)

    check(tokens, reading, lm=lm, **WEIGHTS)


def test_a_lexicon_with_a_word_boundary(random_lm):
    lm = random_lm(["one", "won", "two"])
    lexicon = {"one": "a b", "won": "a b", "two": ["b", "b a |"], "other": "a"}
    sounds = {"ab": ["one", "won"], "b": ["two"], "ba": ["two"], "a": ["other"]}

    def reading(units):
        choices = itertools.product(*(sounds.get(word, []) for word in words_of(units, LETTERS)))
        readings = [(list(words), LN10 * lm.log10_prob(words)) for words in choices]
        return best_of((words, score, weighted(score, words)) for words, score in readings)

    check(LETTERS, reading, lm=lm, lexicon=lexicon, **WEIGHTS)


@pytest.mark.parametrize("tokens", PIECES)
def test_word_pieces_with_homophones_and_hotwords(random_lm, tokens):
    lm, hotwords = random_lm(["one", "won", "two"]), {"won": 0.6, "two one": 1.5}
    sounds = {"ab": ["one", "won"], "b": ["two"], "a": ["other"]}
    spelt = {}
    for size in (2, 1):
        for units in itertools.product(range(4), repeat=size):
            spelt[" ".join(words_of(units, tokens))] = " ".join(tokens[unit] for unit in units)
    lexicon = {word: spelt[sound] for sound, words in sounds.items() for word in words}

    def readings(units):
        for words in itertools.product(*(sounds.get(x, []) for x in words_of(units, tokens))):
            words, score = list(words), LN10 * lm.log10_prob(words)
            credit = sum(occurrences(phrase, words) * hotwords[phrase] for phrase in hotwords)
            yield words, score, weighted(score, words) + credit

    settings = {"lm": lm, "lexicon": lexicon, "hotwords": hotwords, **WEIGHTS}
    check(tokens, lambda units: best_of(readings(units)), frames=4, **settings)


def test_a_hotword_of_one_piece_is_tried_below_the_token_threshold():
    decoder = BeamDecoder(["cat</w>", "kat</w>", "-"], blank=-1, hotwords={"kat": 20})
    assert decoder.decode(np.array([[0.0, -15, -30]]))[0].words == ["kat"]


def best_of(readings):
    return max(readings, key=lambda reading: reading[2], default=None)


@pytest.mark.parametrize("over", ["words", "phones"])
def test_a_lexicon_of_phones_with_pauses_and_homophones(random_lm, over):
    tokens = ["t", "h", "th", "pau", "-"]
    entries = [("x", [0]), ("y", [0, 1]), ("y", [2]), ("z", [2]), ("w", [1, 0, 0]), (None, [3])]
    lexicon = {"x": "t", "y": [["t", "h"], ["th"]], "z": ["th"], "w": "h t t", "<sil>": "pau"}
    lm = random_lm(["x", "y", "z", "w"] if over == "words" else tokens[:4])
    hotwords = {"z": 0.9, "x y": 0.4}

    def parses(units):
        if not units:
            yield []
        for word, sound in entries:
            if units[: len(sound)] == sound:
                for rest in parses(units[len(sound) :]):
                    yield [word] * bool(word) + rest

    def readings(units):
        for words in parses(list(units)):
            score = LN10 * lm.log10_prob(words if over == "words" else [tokens[u] for u in units])
            credit = sum(occurrences(phrase, words) * hotwords[phrase] for phrase in hotwords)
            yield words, score, weighted(score, words) + credit

    settings = {"lm": lm, "lexicon": lexicon, "hotwords": hotwords, **WEIGHTS}
    check(tokens, lambda units: best_of(readings(units)), frames=5, **settings)


@pytest.mark.parametrize("with_lm", [False, True])
def test_hotwords_earn_their_weight_for_each_whole_occurrence(random_lm, with_lm):
    hotwords = {"a": 0.5, "a a": 1.25, "a a b": 2.0, "a b": 4.0, "bab": 8.0, "bb": -3.0}
    lm = random_lm(["a", "b", "ab"])

    def reading(units):
        words = words_of(units, LETTERS)
        credit = sum(occurrences(phrase, words) * weight for phrase, weight in hotwords.items())
        if not with_lm:
            return words, 0, credit
        unknown = [word for word in words if word not in ("a", "b", "ab", "bab")]
        score = LN10 * lm.log10_prob(words) - 1.5 * len("".join(unknown))
        return words, score, weighted(score, words) + credit

    settings = {"lm": lm, "unknown_penalty": 1.5, **WEIGHTS} if with_lm else {}
    check(LETTERS, reading, frames=7, hotwords=hotwords, **settings)


def plain_beam_search(log_probs, blank, size):
    """Prefix beam search as textbooks give it."""
    beam = {(): (0.0, -math.inf)}
    for row in log_probs:
        sums = {}
        for prefix, (in_blank, in_label) in beam.items():
            total = np.logaddexp(in_blank, in_label)
            arrivals = [(prefix, 0, total + row[blank])]
            for unit in set(range(len(row))) - {blank}:
                repeats = prefix[-1:] == (unit,)
                arrivals.append(((*prefix, unit), 1, (in_blank if repeats else total) + row[unit]))
                arrivals += [(prefix, 1, in_label + row[unit])] * repeats
            for target, side, score in arrivals:
                pair = sums.setdefault(target, [-math.inf, -math.inf])
                pair[side] = np.logaddexp(pair[side], score)
        beam = dict(sorted(sums.items(), key=lambda item: -np.logaddexp(*item[1]))[:size])
    return {prefix: np.logaddexp(*pair) for prefix, pair in beam.items()}


@pytest.mark.parametrize(
    ("frames", "units", "size"),
    [(60, 3, 1), (200, 3, 5), (60, 70, 12), (8, 1000, 20), (700, 3, 40)],
)
def test_a_narrow_beam_keeps_what_the_textbook_algorithm_keeps(frames, units, size):
    # Prefixes leave the beam and return while their children stay, and the longest run is swept.
    log_probs = random_log_probs(size, frames, units, spread=1.0)
    decoder = BeamDecoder(map(str, range(units)), blank=1, **EXACT | {"beam_size": size})
    found = {tuple(each.units): each.score for each in decoder.decode(log_probs, nbest=100)}
    assert found == pytest.approx(plain_beam_search(log_probs, 1, size), abs=1e-7, rel=0)
