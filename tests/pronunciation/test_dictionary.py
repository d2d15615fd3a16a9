import re

import numpy as np
import pytest

from ctcasr import InputError
from ctcasr.pronunciation import Dictionary, Phonetizer, Variant
from ctcasr.pronunciation.g2p import G2P
from ctcasr.text import Normalizer


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "words.dict").write_bytes(text.encode(encoding))
    return Dictionary.read(tmp_path / "words.dict")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (";;; a note\nREAD  R EH1 D\nREAD(1)  R IY1 D\n", "utf-8"),
        ("read R EH1 D\n\nread(2) R IY1 D # present\nread(3) R IY0 D\n", "utf-8"),
        ("Read\tR EH1 D\r\nread\tR IY1 D\r\n\t\r\n", "utf-8-sig"),
        ("read\tR EH1 D\r\nread\tR IY1 D", "utf-16"),
        ("read\t\tR EH1 D\nread\tR\tIY1\tD # the present\n", "utf-8"),
    ],
)
def test_files_as_they_come(tmp_path, text, encoding):
    found = read(tmp_path, text, encoding).pronounce("rEAd")
    assert found == [Variant(("R", "EH1", "D")), Variant(("R", "IY1", "D"))]


@pytest.mark.parametrize(
    "text",
    [
        "the\t0.25\t0.06\t1.2\t0.97\tð iː\nthe\t1.0\t0.01\t2.14\t1.1\tð ə\n",
        "the\t0,25\t0,06\t1\t0,97\tð iː\nthe\t1\t0\t2,14\t1,1\tð ə\n",
        "the 2.5e-1 ð iː\nthe 1.0 ð ə\n",
        "the\t2.5E-01\tð iː\nthe\t1.0E+00\tð ə\n",
    ],
)
def test_probabilities(tmp_path, text):
    expected = [Variant(("ð", "ə"), 1), Variant(("ð", "iː"), 0.25)]
    assert read(tmp_path, text).pronounce("the") == expected


def test_a_digit_may_be_a_phone(tmp_path):
    assert read(tmp_path, "œuf\t9 f\n").pronounce("Œuf") == [Variant(("9", "f"))]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "has no words"),
        ("a AH0\ncat\n", "line 2: 'cat' must be followed"),
        ("cat,K AE T\n", "line 1: .* like CSV"),
        ("cat;0.9;K AE T\n", "line 1: .* like CSV"),
        ('"cat"\t"K AE T"\n', "line 1: .* like CSV"),
        ("a\t1.0\tAH0\ncat\t#DIV/0!\tK AE T\n", "line 2: the probability"),
        ("cat 7.5 K AE T\n", "line 1: the probability"),
        ("".join(f"w{n} p{n}\n" for n in range(2000)), "spaces between phones"),
    ],
    ids=range(8),
)
def test_faults_are_named(tmp_path, text, says):
    with pytest.raises(InputError, match=f"words.dict.*{says}"):
        read(tmp_path, text)


def by_rule(word):
    """A spelling with a soft c, a digraph, a letter for two phones and a silent final e."""
    for letters, sounds in [("c(?=[ei])", "s"), ("c", "k"), ("th", "T"), ("x", "ks"), ("e$", "")]:
        word = re.sub(letters, sounds, word)
    return tuple(word)


def test_the_rules_of_a_spelling_are_learnt():
    rng = np.random.default_rng(0)
    syllables = [a + b for a in ("c", "th", "t", "x", "m", "s", "k") for b in "aeio"]
    words = list(dict.fromkeys("".join(rng.choice(syllables, 3)) for _ in range(1100)))
    g2p = G2P((word, by_rule(word)) for word in words[100:])
    assert sum(g2p.guess(word)[0][0] == by_rule(word) for word in words[:100]) >= 97
    assert g2p.guess("thá-ma") == g2p.guess("thama")
    assert g2p.guess("мама") == g2p.guess("ma2") == []


def test_missing_words_are_guessed_and_listed(tmp_path):
    dictionary = read(tmp_path, "ma M AA1\nam AA1 M\nta T AA1\nat AA1 T\n")
    phones = Phonetizer("phones", Normalizer(), dictionary).phones("Ma, tam! [cough]")
    assert phones == ["M", "AA", "T", "AA", "M", "spn"]
    assert [*dictionary.missing] == ["tam", "[cough]"]


def test_without_a_dictionary_what_takes_no_time_is_no_phone():
    ipa = Phonetizer("ipa", Normalizer().for_units("ipa"))
    assert ipa.phones("ˈt͡ɕʰi˧˩.bò aː") == ["t͡ɕʰ", "i", "b", "o", "aː"]
    assert Phonetizer("chars", Normalizer()).phones("It's ñ.") == [*"itsñ"]
    assert Phonetizer("chars", Normalizer(letters="'")).phones("a'a") == [*"a'a"]
