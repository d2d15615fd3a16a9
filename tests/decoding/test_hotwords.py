import math

import pytest
from ctc_enumeration import spoken

from ctcasr import BeamDecoder, InputError
from ctcasr.ngram import NgramModel

KAROL = [*"call ", {"c": 0, "k": 2}, *"arol at home"]


@pytest.mark.parametrize("hotwords", [["karol"], "Karol", {"KAROL AT": 14}])
@pytest.mark.parametrize("penalty", [1, math.inf])
def test_a_rare_name_is_recovered(letters, english, hotwords, penalty):
    settings = {"blank": -1, "lm": english, "unknown_penalty": penalty}
    log_probs = spoken(letters, KAROL)
    assert BeamDecoder(letters, **settings).decode(log_probs)[0].words[1] == "carol"
    [best] = BeamDecoder(letters, hotwords=hotwords, **settings).decode(log_probs)
    assert best.text == "call karol at home"


@pytest.mark.parametrize("said", ["the cat sat on the mat", "karo at home", "karolina", "okarol"])
def test_other_utterances_keep_their_words_and_scores(letters, english, said):
    log_probs = spoken(letters, said, margin=30)
    [plain] = BeamDecoder(letters, blank=-1, lm=english).decode(log_probs)
    decoder = BeamDecoder(letters, blank=-1, lm=english, hotwords=["karol", "the cat ran"])
    [best] = decoder.decode(log_probs)
    assert best.text == said
    assert (best.score, best.lm_score) == pytest.approx((plain.score, plain.lm_score))


def test_a_loan_does_not_push_the_right_answer_over_the_threshold(letters):
    log_probs = spoken(letters, [{"c": 0, "k": 1}, *"arolina"], margin=60)
    decoder = BeamDecoder(letters, blank=-1, hotwords={"karol": 30}, beam_threshold=3)
    assert decoder.decode(log_probs)[0].text == "carolina"


def test_a_hotword_may_use_units_below_the_thresholds(letters):
    log_probs = spoken(letters, [{"c": 0, "k": 12}, *"arol"], margin=40)
    narrow = {"blank": -1, "beam_threshold": 4, "token_threshold": 3}
    for weight, text in ((11, "carol"), (13, "karol")):
        decoder = BeamDecoder(letters, hotwords={"karol": weight}, **narrow)
        assert decoder.decode(log_probs)[0].text == text


def test_a_negative_weight_suppresses(letters):
    decoder = BeamDecoder(letters, blank=-1, hotwords={"carol": -5})
    assert decoder.decode(spoken(letters, KAROL))[0].words[1] == "karol"


def test_a_hotword_is_possible_when_the_language_model_has_no_unknown_word(letters, random_lm):
    lm = random_lm(["call", "carol", "at", "home"], unknown=False)
    decoder = BeamDecoder(letters, blank=-1, lm=lm, hotwords=["karol"])
    assert decoder.decode(spoken(letters, KAROL))[0].words[1] == "karol"


def test_a_hotword_joins_a_lexicon(letters):
    lexicon = ["call", "carol", "at", "home"]
    decoder = BeamDecoder(letters, blank=-1, lexicon=lexicon, hotwords=["Karol"])
    assert decoder.decode(spoken(letters, KAROL))[0].text == "call Karol at home"


def test_word_pieces_may_cut_a_hotword_anywhere():
    tokens = ["▁ca", "▁k", "a", "rol", "_"]
    log_probs = spoken(tokens, [{"▁ca": 0, "▁k": 2}, {"_": 0, "a": 2}, "rol"])
    assert BeamDecoder(tokens, blank=-1, hotwords=["karol"]).decode(log_probs)[0].text == "karol"


def test_a_phrase_in_a_script_without_spaces():
    tokens = [*"北背京", "_"]
    log_probs = spoken(tokens, [{"背": 0, "北": 3}, "京"])
    decoder = BeamDecoder(
        tokens, blank=-1, hotwords=["北京"], lm=NgramModel.estimate(["背 京", "北"], order=2)
    )
    assert decoder.decode(log_probs)[0].words == ["北", "京"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hotwords": ["a zoë"]}, "'a zoë'.*do not spell 'zoë'"),
        ({"hotwords": {"a": math.inf}}, "weight inf"),
        ({"hotwords": [("a", 3)]}, "not text"),
        ({"hotwords": ["b"], "lexicon": ["a"], "word_boundary": None}, "add it to the lexicon"),
    ],
)
def test_bad_hotwords(letters, settings, message):
    with pytest.raises(InputError, match=message):
        BeamDecoder(letters, blank=-1, **settings)


@pytest.mark.parametrize(
    "lm", [None, NgramModel.estimate(["我 在 背 京 <space> 住", "北"], order=2)]
)
def test_a_chinese_phrase_inside_a_run_of_characters_that_has_boundaries(lm):
    tokens = [*"我在北背京住|", "_"]
    log_probs = spoken(tokens, [*"我在", {"背": 0, "北": 3}, *"京住|我"])
    plain, hot = (
        BeamDecoder(tokens, blank=-1, lm=lm, hotwords=x).decode(log_probs)[0]
        for x in (None, ["北京"])
    )
    assert (plain.words, hot.words) == (["我在背京住", "我"], ["我在北京住", "我"])
    assert hot.score == pytest.approx(hot.acoustic_score + 0.5 * hot.lm_score + 2 * bool(lm) + 10)


@pytest.mark.parametrize("with_lm", [False, True])
def test_a_loan_takes_no_room_in_a_full_beam(letters, english, with_lm):
    settings = {"blank": -1, "beam_size": 1, "lm": english if with_lm else None}
    decoder = BeamDecoder(letters, hotwords={"karol": 30}, **settings)
    for rest, text in (("at", "cat"), ("arol", "karol")):
        log_probs = spoken(letters, [{"c": 0, "k": 2}, *rest], margin=60)
        assert decoder.decode(log_probs)[0].text == text


def test_a_phrase_of_thousands_of_words_is_matched_where_it_overlaps_itself(letters):
    decoder = BeamDecoder(letters, blank=-1, beam_size=4, hotwords={" ".join("ab" * 1500): 7})
    [best] = decoder.decode(spoken(letters, " ".join("ab" * 1502)))
    assert best.score - best.acoustic_score == pytest.approx(3 * 7)
