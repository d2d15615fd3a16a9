import bz2
import gzip
import os
import random
import re
from pathlib import Path

import numpy as np
import pytest
from ngram_reference import format_arpa, parse_arpa, sentence_score, zipf_sentences

from ctcasr import InputError, NgramModel
from ctcasr.ngram import MAX_ORDER

SCORES = {
    "the café sat": -0.2 - 0.1 - 0.05 - 0.35,
    "the café": -0.2 - 0.1 + (-0.25 - 0.2 - 1.0),
    "sat the": (-0.5 - 1.2) + (-0.1 - 0.6) + (-0.3 - 1.0),
    "the dog": -0.2 + (-0.15 - 0.3 - 2.0) - 1.0,
    "": -0.5 - 1.0,
}

DIALECTS = {
    "clean": lambda text: text,
    "spaces": lambda text: text.replace("\t", "   "),
    "tabs": lambda text: text.replace(" ", "\t"),
    "padded lines": lambda text: text.replace("\n", " \t\n  "),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.encode("utf-16"),
    "no empty lines": lambda text: text.replace("\n\n", "\n").rstrip(),
    "more empty lines": lambda text: text.replace("\n", "\n\n"),
    "IRSTLM's header": lambda text: re.sub(r"ngram (\d)=", r"ngram  \1=        ", text),
    "CMU's preamble": lambda text: "Mark: \\data\\\nngram 1=nr # count\n\\1-grams:\np wd\n" + text,
    "Latin-1 preamble": lambda text: b"Cr\xe9\xe9 par moi\n" + text.encode(),
    "a note at the end": lambda text: text + "made yesterday\n",
    "<UNK>": lambda text: text.replace("<unk>", "<UNK>"),
    "capital markers": lambda text: re.sub(r"<\S+>|\\\S+|ngram", lambda m: m[0].upper(), text),
    "zero back-offs": lambda text: text.replace("sat\n", "sat\t0.0000\n"),
    "a back-off at the highest order": lambda text: text.replace("the café\n", "the café\t-3\n"),
    "exponents": lambda text: text.replace("-0.05", "-5E-002").replace("-0.6", "-.6"),
    "many digits": lambda text: text.replace("-0.35", "-0.35000000000000000001"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_scores_worked_by_hand(load, trigram, dialect):
    model = load(DIALECTS[dialect](trigram))
    assert (model.order, model.counts) == (3, (6, 4, 2))
    assert {sentence: model.log10_prob(sentence) for sentence in SCORES} == pytest.approx(SCORES)


def test_without_unk_an_unknown_word_scores_minus_100(load, saved, trigram):
    model = load(trigram.replace("-2.0\t<unk>\n", "").replace("1=6", "1=5"))
    assert model.log10_prob("dog") == pytest.approx(-0.5 - 100 - 1.0)
    assert not model._has_unknown
    assert not load(saved(model, ".arpa"))._has_unknown
    assert not load(saved(model, ".bin"))._has_unknown


def test_beside_unk_its_capitals_are_a_word(load, trigram):
    model = load(trigram.replace("sat", "<UNK>"))
    assert model.log10_prob("the café <UNK>") == pytest.approx(SCORES["the café sat"])
    assert model.log10_prob("the dog") == pytest.approx(SCORES["the dog"])


@pytest.mark.parametrize("word", ["a\u00a0b", "\u3000", "a\x85b", "a\0b", "#1", "\\end\\", "-1.5"])
def test_a_word_is_anything_between_ascii_spaces(load, saved, trigram, word):
    model = load(saved(load(trigram.replace("sat", word)), ".arpa"))
    assert model.log10_prob(f"the café {word}") == pytest.approx(SCORES["the café sat"])


def test_a_model_without_sentence_ends_loads_with_a_warning(load):
    with pytest.warns(UserWarning, match="has no <s> or </s>"):
        model = load(format_arpa({("a",): (-0.3, 0)}, 1))
    assert model.log10_prob("a a") == pytest.approx(-0.6)


def test_a_positive_log_probability_is_read_as_zero(load, trigram):
    with pytest.warns(UserWarning, match="line 21: a log10 probability is above 0"):
        model = load(trigram.replace("-0.1\t<s>", "0.01\t<s>"))
    assert model.log10_prob("the café sat") == pytest.approx(-0.2 - 0.05 - 0.35)


def test_minus_infinity_stays_finite(load, trigram):
    assert load(trigram.replace("-2.0", "-inf")).log10_prob("dog") == -0.5 - 999 - 1.0


@pytest.mark.parametrize("seed", range(40))
def test_shuffled_models_with_missing_contexts_score_by_the_definition(load, saved, seed):
    generator = random.Random(seed)
    order = generator.randint(1, 6)
    words = ["<unk>", *(f"w{n}" for n in range(generator.choice([1, 2, 5, 40])))]
    ngrams = [(word,) for word in [*words, "<s>", "</s>"]]
    sentences = [generator.choices(words, k=generator.randint(0, 8)) for _ in range(150)]
    for sentence in sentences[:100]:
        text = ("<s>", *sentence, "</s>")
        for start in generator.choices(range(len(text)), k=6):
            ngrams.append(text[start : start + generator.randint(1, order)])
    generator.shuffle(ngrams)
    reference = {
        ngram: (generator.uniform(-5, -2), generator.choice([0, generator.uniform(-1, 0.3)]))
        for ngram in ngrams
    }
    model = load(format_arpa(reference, order))
    expected = [sentence_score(reference, order, sentence) for sentence in sentences]
    assert [model.log10_prob(s) for s in sentences] == pytest.approx(expected, abs=1e-4)
    assert saved(load(saved(model, ".arpa")), ".bin") == saved(model, ".bin")


def test_many_more_contexts_can_be_missing_than_are_declared(load):
    words = [f"w{n}" for n in range(30)]
    reference = {(word,): (-2.0, -0.1) for word in [*words, "<s>", "</s>"]}
    reference |= {(a, b, "</s>"): (-n / 10, 0) for a in words for n, b in enumerate(words)}
    model = load(format_arpa(reference, 3))
    assert model.counts == (33, 900, 900)
    assert model.log10_prob("w3 w7") == pytest.approx(-2.1 - 2.1 - 0.7)


def test_a_file_of_many_blocks_keeps_its_lines_and_their_numbers(load, saved):
    model = NgramModel.estimate(zipf_sentences(6000, 1000), order=5)
    text = saved(model, ".arpa")
    assert len(text) > 2 << 20
    assert saved(load(text), ".bin") == saved(model, ".bin")
    with pytest.raises(InputError, match=f"line {len(text.splitlines())}: expected a log10"):
        load(text.replace(b"\\end\\", b"oops"))


def test_written_numbers_are_the_same_floats(load, saved):
    values = -(10 ** np.random.default_rng(0).uniform(-12, 2.99, 2000))
    values = [*values.astype(np.float32).tolist(), 0.0, -10.0, -100.0, -9.999999046325684, -1e-40]
    reference = {(f"w{n}",): (value, -value) for n, value in enumerate(values)}
    reference |= {("<s>",): (-99, 0), ("</s>",): (-1, 0)}
    written = parse_arpa(saved(load(format_arpa(reference, 2)), ".arpa").decode())
    np.testing.assert_array_equal(
        np.float32([written[ngram] for ngram in reference]), np.float32(list(reference.values()))
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ngram 2=4", "ngram 2=four", "line 3: expected 'ngram 2=COUNT'"),
        ("ngram 2=4\n", "", "line 3: expected 'ngram 2=COUNT'"),
        ("ngram 2=4", "ngram 2=5", "line 20: .* has 4 2-grams, but the header says 5"),
        ("ngram 2=4", "ngram 2=3", "line 20: .* write 'ngram 2=4'"),
        ("ngram 2=4", "ngram 2=999999999999999", "line 20: .* has 4 2-grams"),
        ("ngram 3=2\n", "", r"line 19: expected \\end\\"),
        ("\\2-grams:", "\\3-grams:", r"line 14: expected \\2-grams:"),
        ("-0.6", "-0,6", "line 10: expected a log10 probability, but found '-0,6'"),
        ("-0.6", "nan", "line 10: expected a log10 probability"),
        ("-0.6", "-0.6.1", "line 10: expected a log10 probability"),
        ("-0.6", "-", "line 10: expected a log10 probability"),
        ("\t-0.3\n", "\tinf\n", "line 10: expected a back-off weight"),
        ("-0.7\tcafé sat", "-0.7\tcafé", "line 17: expected a log10 probability, a 2-gram"),
        ("-0.7\tcafé sat", "-0.7\tcafé sat the", "line 17: expected a back-off .* 'the'"),
        ("-0.7\tcafé sat", "-0.7" + " sat" * 99, "line 17: expected a log10 probability, a 2"),
        ("-0.7\tcafé sat", "-0.7\tcafé dog", "line 17: the word 'dog' is not among the 1-grams"),
        ("-0.7\tcafé sat", "-0.7\tthe café", "line 17: 'the café' is listed twice"),
        ("-1.2\tsat", "-1.2\tthe", "line 12: 'the' is listed twice"),
        ("\\end\\\n", "", "line 23: the file ends after 2 of its 2 3-grams.*cut short"),
    ],
)
def test_a_broken_file_gets_its_line_number(load, trigram, old, new, message):
    with pytest.raises(InputError, match=f"lm.arpa, {message}"):
        load(trigram.replace(old, new))


def test_another_encoding_is_named(load, trigram):
    with pytest.raises(InputError, match=r"line 11: .* is not UTF-8"):
        load(trigram.encode("latin-1"))


def test_limits_are_refused(load, trigram):
    with pytest.raises(InputError, match="line 10: the line has more than a million"):
        load(trigram.replace("-0.6", "0" * 3_000_000))
    with pytest.raises(InputError, match=f"highest order that can be read is {MAX_ORDER}"):
        load(format_arpa({}, MAX_ORDER + 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a language model"),
        (b"the cat sat\n", "make one from text with `ctcasr lm`"),
        (b"mmap lm http://kheafield.com/code format version 5\n\0", "KenLM binary.*Use the ARPA"),
        (b"SRILM_BINARY_NGRAM_002\n", "ngram -write-lm"),
        (b"Trie Language Model\3", "sphinx_lm_convert"),
        (b"iARPA\n\n\\data\\\n", "compile-lm"),
        (b"qARPA 3 256 256 256\n\n\\data\\\n", "compile-lm"),
        (b"blmt 3 10 20 30\n\0\0", "compile-lm"),
        (bz2.compress(b"\\data\\"), "unpack it first"),
    ],
)
def test_other_formats_get_their_remedy(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_damaged_gzip_file_is_refused(load, trigram):
    data = gzip.compress(trigram.encode(), compresslevel=0)
    for damaged in (data[:-20], data.replace(b"-0.35", b"-0.45")):
        with pytest.raises(InputError, match="damaged gzip file"):
            load(damaged)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent.arpa", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            NgramModel.load(path)


@pytest.mark.skipif("CTCASR_DATA" not in os.environ, reason="needs AN4 under CTCASR_DATA")
def test_the_model_that_comes_with_an4():
    model = NgramModel.load(Path(os.environ["CTCASR_DATA"]) / "an4/etc/an4.lm")
    assert model.counts == (107, 1)
    assert model.log10_prob("YES unheard") == pytest.approx(3 * -2.0253)
    assert model.log10_prob("") == 0
