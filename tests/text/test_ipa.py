"""IPA as segments and tones: units, normalisation, decoding and error rates."""

import json
import random
import unicodedata

import numpy as np
import pytest
from commands import ctcasr

from ctcasr import BeamDecoder, NgramModel
from ctcasr.text import Normalizer, split_units
from ctcasr.text.ipa import is_segment, join_ipa, split_ipa

IPA = Normalizer().for_units("ipa")


@pytest.mark.parametrize(
    ("word", "units"),
    [
        ("t͡ɕʰãː", "t͡ɕʰ ãː"),
        ("káːlə́", "k aː ◌́ l ə ◌́"),
        ("bòr̥õ̂", "b o ◌̀ r̥ õ ◌̂"),
        ("ˈka.la", "ˈ k a . l a"),
        ("ma˥˩ma55ma²¹⁴", "m a ˥˩ m a 55 m a ²¹⁴"),
        ("kan˥˧˧˩", "k a n ˥˧ ˧˩"),
        ("ꜜŋ̩́", "ꜜ ŋ̩ ◌́"),
        ("ᵐbaⁿdaʰta˥ˀba", "ᵐb a ⁿd a ʰt a ˥ ˀb a"),
        ("dⁿakʷʼ", "dⁿ a kʷʼ"),
        ("á͡ìk͡pa:", "a͡i ◌́ ◌̀ k͡p a:"),
        ("čǎçaN", "č a ◌̌ ç a N"),
    ],
)
def test_a_word_is_its_segments_and_tones_and_comes_back_as_written(word, units):
    word, units = (unicodedata.normalize("NFC", each) for each in (word, units))
    for form in ("NFC", "NFD"):
        assert split_units(unicodedata.normalize(form, word), "ipa", IPA) == units.split()
    assert join_ipa("".join(units.split())) == IPA(word) == word


@pytest.mark.parametrize(
    ("written", "normalised"),
    [
        ("[ka] /ˈka.la/, ⟨ta⟩.", "ka ˈka.la ta"),
        ("ka-la=ni ka(ː)la | ta ‖", "kalani kaːla ta"),
        ("<s> ka<Noise>ta </s>", "ka <noise> ta"),
        ("kə\x1d˥˧\u200b\tta˥ː", "kə˥˧ taː˥"),
        ("{ ka / ga }", "ka"),
    ],
)
def test_what_is_not_speech_is_dropped(written, normalised):
    assert IPA(written) == normalised


def test_the_users_own_signs_are_segments():
    assert split_units("a?a!", "ipa", IPA.in_language(None, "?")) == ["a", "?", "a"]


def test_any_units_make_a_word_with_as_many_tones():
    units, rng = ["t͡ɕʰ", "ⁿd", "aː", "ə̃", "◌́", "◌̀", "ˈ"], random.Random(0)
    for _ in range(500):
        said = rng.choices(units, k=rng.randint(1, 6))
        word = join_ipa("".join(said))
        assert IPA(word) == word
        assert sorted(split_ipa(word)) == sorted(said)


def test_segments_are_ipatoks():
    ipatok, rng = pytest.importorskip("ipatok"), random.Random(0)
    consonants = [
        x + y for x in [*"ptkbdmnŋsʃɬɹʔ", "t͡ɕ", "k͡p"] for y in ("", "ʷ", "ʲ", "ʼ", "̥", "ː")
    ]
    vowels = [x + y for x in "aeiouəɯɔ" for y in ("", "̃", "ː", "̰ː", "˥˩", "˞")]
    for _ in range(300):
        word = "ˈ" + ".".join(rng.choice(consonants) + rng.choice(vowels) for _ in range(3))
        theirs = [unicodedata.normalize("NFC", each) for each in ipatok.tokenise(word)]
        assert list(filter(is_segment, split_ipa(word))) == theirs


@pytest.mark.parametrize("text", ["t͡ɕʰə̂ːla káː", "t͡ɕʰəː˥˩la kaː˥", "t͡ɕʰəː51la kaː55"])
def test_every_decoder_reads_and_writes_words(text):
    said, words = split_ipa(text), text.split()
    tokens = [*sorted({*said}), "<blank>"]
    probs = np.eye(len(tokens))[[x for unit in said for x in (tokens.index(unit), -1)]] + 1e-6
    probs[0, tokens.index("k")] = 1.2
    log_probs = np.log(probs / probs.sum(axis=1, keepdims=True))
    assert BeamDecoder(tokens, blank=-1).decode(log_probs)[0].text == text.replace("t͡ɕʰ", "k")
    for options in (
        {"lm": NgramModel.estimate([words] * 3, order=2)},
        {"lm": NgramModel.estimate([split_ipa(words[0]), split_ipa(words[1])], order=3)},
        {"lexicon": words},
        {"hotwords": [words[0]]},
    ):
        assert BeamDecoder(tokens, blank=-1, **options).decode(log_probs)[0].words == words


def test_a_lexicon_may_leave_accents_on_their_vowels():
    decoder = BeamDecoder(["k", "a", "◌́", " ", "_"], blank=-1, lexicon={"crow": "k á"})
    assert decoder.decode(np.log(np.eye(5)[:3] + 1e-9))[0].text == "crow"


@pytest.mark.parametrize(
    ("ref", "hyp"),
    [
        ("[t͡ɕʰá ˈɡə́.là]", "t͡ɕá ˈgə̀.là"),
        ("[t͡ɕʰa˥˧ ˈɡə˥˧.la˧˩]", "t͡ɕa˥˧ ˈgə˧˩.la˧˩"),
        ("[t͡ɕʰa⁵³ ˈɡə⁵³.la³¹]", "t͡ɕa53 ˈgə31.la31"),
    ],
)
def test_one_of_six_segments_and_one_of_three_tones_are_wrong(ref, hyp, tmp_path):
    for name, text in {"ref": ref, "hyp": hyp}.items():
        (tmp_path / name).write_text(f"{text}\n", encoding="utf-8")
    given = "evaluate", f"ref={tmp_path}/ref", f"hyp={tmp_path}/hyp"
    figures = json.loads(ctcasr(*given, "scoring.ipa=true", "format=json").stdout)
    assert figures["reference_length"] == 2
    assert figures["segment_error_rate"] == pytest.approx(100 / 6)
    assert figures["tone_error_rate"] == pytest.approx(100 / 3)
    assert "segment errors 16.67%, tone errors 33.33%" in ctcasr(*given, "scoring.ipa=true").stdout
    assert "tone" not in ctcasr(*given, "format=json").stdout.replace(str(tmp_path), "")
