"""The search through a grammar, against every path of a small utterance."""

import itertools
import math
import pickle
import re

import numpy as np
import pytest
from ctc_enumeration import random_log_probs, spoken

from ctcasr import BeamDecoder, InputError, collapse, forced_align
from ctcasr.decoding.vocabulary import Vocabulary

LETTERS = [*"abcdefghijklmnopqrstuvwxyz ", "_"]
UNITS = {
    "letters": ["a", "b", " ", "_"],
    "first pieces": ["▁a", "▁b", "b", "▁ab", "_"],
    "lone mark": ["▁", "a", "b", "▁a", "_"],
    "last pieces": ["a</w>", "b</w>", "a", "ab</w>", "_"],
}
# Each grammar, and the same language as a regular expression over "word " after "word ".
LANGUAGES = {
    "a b | ab | b b | a": "a b |ab |b b |a ",
    "(a | ab | b)+": "(a |ab |b )+",
    "[a] ([b] [ab])* a": "(a )?((b )?(ab )?)*a ",
    "b | a <s> | ab <s>": "(a |ab )*b ",
    "(a | a | a b) [b] <NULL> | b <VOID>": "(a |a b )(b )?",
}


def jsgf(expansion):
    return f"#JSGF V1.0; public <s> = {expansion};"


def best_paths(log_probs, words_of):
    """The score of the best path to each list of words."""
    frames, units = log_probs.shape
    paths = np.array(list(itertools.product(range(units), repeat=frames)))
    scores, best = log_probs[np.arange(frames), paths].sum(axis=1), {}
    labellings = {}
    for at in np.argsort(-scores):
        labellings.setdefault(tuple(collapse(paths[at], blank=units - 1)), scores[at])
    for labelling, score in labellings.items():
        for words in words_of(labelling):
            best.setdefault(" ".join(words), score)
    return best


@pytest.mark.parametrize("kind", UNITS)
def test_the_best_sentences_are_those_of_enumeration(kind):
    tokens = UNITS[kind]
    vocabulary = Vocabulary(tokens, blank=-1)
    for seed in range(2):
        log_probs = random_log_probs(seed, 7 if len(tokens) == 4 else 6, len(tokens))
        everything = best_paths(log_probs, lambda units: [vocabulary.words(units)])
        for expansion, pattern in LANGUAGES.items():
            allowed = [x for x in everything if not x or re.fullmatch(pattern, f"{x} ")]
            decoder = BeamDecoder(tokens, blank=-1, grammar=jsgf(expansion), grammar_threshold=0)
            for count in (1, 2, 5, 60):
                found = decoder.decode(log_probs, count)
                assert [each.text for each in found] == allowed[:count]
                assert [x.score for x in found] == pytest.approx(
                    [everything[x] for x in allowed[:count]]
                )
            for each in found:
                assert vocabulary.words(each.units) == each.words
                assert vocabulary.word_spans(each.units) == each.spans
                aligned = forced_align(log_probs, each.units, blank=-1)
                assert aligned.score == pytest.approx(each.acoustic_score, abs=1e-4)


def test_phones_repeat_across_words_and_may_have_pauses_between_them():
    tokens = ["p", "q", "sil", "_"]
    lexicon = {"one": ["p q", "p"], "two": ["q q"], "too": ["q q"], "three": ["q p"]}
    said = {"one": "(pq|p)", "two": "qq", "three": "qp"}
    sentences = [x for n in range(6) for x in itertools.product(said, repeat=n)]
    patterns = {x: re.compile("s*".join(["", *map(said.get, x), ""])) for x in sentences}
    decoder = BeamDecoder(
        tokens, blank=-1, grammar=jsgf("(one|two|three)+"), lexicon=lexicon, grammar_threshold=0
    )

    def words_of(units):
        text = "".join(tokens[unit][0] for unit in units)
        return [words for words, pattern in patterns.items() if pattern.fullmatch(text)]

    for seed in range(4):
        log_probs = random_log_probs(seed, 6, 4)
        expected = best_paths(log_probs, words_of)
        found = decoder.decode(log_probs, 12)
        assert [x.score for x in found] == pytest.approx(sorted(expected.values())[::-1][:12])
        assert [x.score for x in found] == pytest.approx([expected[x.text] for x in found])


def test_weights_are_relative_to_the_heaviest_alternative():
    log_probs = spoken(LETTERS, [{"a": 0, "b": 1}])
    decoder = BeamDecoder(LETTERS, blank=-1, grammar=jsgf("/1/ a | /10/ b | /0/ c"))
    first, _, second = decoder.decode(log_probs, 3)  # with [unk] between them
    assert (first.text, first.lm_score, second.text) == ("b", 0, "a")
    assert second.lm_score == pytest.approx(math.log(0.1))
    assert second.acoustic_score - first.acoustic_score == pytest.approx(1)


def accepts(grammar, log_probs, threshold):
    decoder = BeamDecoder(LETTERS, blank=-1, grammar=grammar, grammar_threshold=threshold)
    return decoder.decode(log_probs)[0].words != ["[unk]"]


def test_a_sure_model_is_overruled_only_a_little():
    """Four certain frames are charged 4 * 1.5 * (1 - t) / t, which is 6 nats at t = 0.5."""
    log_probs = spoken(LETTERS, ["s", "t", {"o": 0, "e": 6}, "p"])
    assert [accepts(["step"], log_probs, x) for x in (0, 0.49, 0.51, 1)] == [1, 1, 0, 0]
    [unknown] = BeamDecoder(LETTERS, blank=-1, grammar=["step"]).decode(log_probs)
    assert (unknown.units, unknown.spans) == ([LETTERS.index(x) for x in "stop"], [(0, 4)])


def test_a_faint_sentence_is_rejected_even_if_it_is_the_likeliest():
    """With p = 0.5 and a blank of 0.25, it explains half of the evidence of speech."""
    log_probs = spoken(LETTERS, [{"a": 0, "b": math.log(2), "_": math.log(2)}])
    assert [accepts(["a"], log_probs, x) for x in (0.49, 0.51)] == [1, 0]


def test_silence_gives_no_words_and_unk_may_be_part_of_a_sentence():
    decoder = BeamDecoder(LETTERS, blank=-1, grammar=["Call [unk] now", "stop"])
    said = ["call anna smith now", "call now", "stop", "____", "", "go"]
    found = [decoder.decode(spoken(LETTERS, x))[0].text for x in said]
    assert found == ["Call [unk] now", "[unk]", "stop", "", "", "[unk]"]
    looped = BeamDecoder(LETTERS, blank=-1, grammar=jsgf("(no | [unk])+"))
    found = [x.text for x in looped.decode(spoken(LETTERS, "i know no more at all"), 20)]
    assert found[0] == "[unk] no [unk]"
    assert len({*found}) == 20 and "[unk] [unk]" not in "|".join(found)


def test_a_stream_gives_the_same_in_any_chunks_and_forgets_no_word_of_a_long_one():
    rng = np.random.default_rng(0)
    words = rng.choice(["one", "two", "three", "on"], 300).tolist()
    log_probs = spoken(LETTERS, " ".join(words), margin=8)
    decoder = BeamDecoder(LETTERS, blank=-1, grammar=jsgf("(one | two | three | on)+"))
    stream, whole = decoder.stream(), decoder.decode(log_probs, 3)
    assert whole[0].words == words
    for chunk in np.split(log_probs, np.sort(rng.integers(0, len(log_probs), 40))):
        so_far = stream.feed(chunk).words[:-1]
        assert so_far == words[: len(so_far)]
        with pytest.raises(InputError, match="NaN in frame"):
            stream.feed(np.stack([log_probs[0], log_probs[0] * np.nan]))
    assert len(so_far) >= 298
    assert stream.finish(3) == whole
    assert pickle.loads(pickle.dumps(decoder)).decode_batch([log_probs], 3) == [whole]


def test_a_partial_result_has_the_words_of_an_unfinished_sentence():
    stream = BeamDecoder(LETTERS, blank=-1, grammar=["turn the light on"]).stream()
    assert stream.feed(spoken(LETTERS, "turn the li")).text == "turn the"
    assert stream.finish()[0].text == "[unk]"


def test_impossible_frames_and_unusable_input():
    decoder = BeamDecoder(LETTERS, blank=-1, grammar=["a"], grammar_threshold=0)
    with np.errstate(divide="ignore"):
        certain = np.log(np.eye(len(LETTERS)))
    assert [x.text for x in decoder.decode(certain[[0, -1]], 5)] == ["a"]
    assert [(x.text, x.score) for x in decoder.decode(certain[[1]], 5)] == [("", -math.inf)]
    with pytest.raises(InputError, match="looks like probabilities"):
        decoder.decode(np.exp(spoken(LETTERS, "a", margin=2)))
    with pytest.raises(InputError, match="takes the place of lm and hotwords"):
        BeamDecoder(LETTERS, blank=-1, grammar=["a"], hotwords=["a"])
    with pytest.raises(InputError, match="from 0 to 1"):
        BeamDecoder(LETTERS, blank=-1, grammar=["a"], grammar_threshold=2)
