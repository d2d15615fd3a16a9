import errno
import gzip
import os
import pickle
import struct

import pytest
from ngram_reference import format_arpa

from ctcasr import InputError, NgramModel
from ctcasr.ngram import perplexity

SENTENCE, SCORE = "the café sat", -0.2 - 0.1 - 0.05 - 0.35

# The trigram fixture as a binary. Users have such files, so this one is never made anew.
VERSION_1 = """
89637463617372206e2d6772616d0d0a01000000f85b44bf030000000100000030000000000000001d00000000000000
060000000000000004000000000000000200000000000000000000c0000000000000c6c20c000000000080bf00000000
666666bf120000009a9999bf180000009a9919bf1e000000000000bf000000000100000075601517cdcc4cbe24000000
cdcc4cbe0000000001000000c4e6dd78333333bf18000000cdccccbd000000000100000062f36e3c3333b3be00000000
9a9999be0000000001000000136da6dacdccccbe2a0000009a9919be1e00000001000000136da6dacdccccbd2a000000
000080be1200000001000000c4e6dd78cdcc4cbd1800000000000000060000000a0000000f0000001500000019000000
1d0000003c756e6b3e0a3c733e0a3c2f733e0a636166c3a90a7361740a7468650a
"""


@pytest.mark.parametrize("suffix", [".arpa", ".arpa.gz", ".bin", ".ARPA"])
def test_every_form_loads_by_its_content_as_the_same_model(load, saved, trigram, suffix):
    model = load(trigram)
    copy = load(saved(model, suffix))
    assert copy.log10_prob(SENTENCE) == pytest.approx(SCORE)
    assert saved(copy, suffix) == saved(model, suffix)


def test_gzip_holds_the_plain_file(load, saved, trigram):
    model = load(trigram)
    assert gzip.decompress(saved(model, ".arpa.gz")) == saved(model, ".arpa")
    assert load(gzip.compress(saved(model, ".bin"))).log10_prob(SENTENCE) == pytest.approx(SCORE)


def test_a_binary_of_format_version_1_still_loads(load):
    model = load(bytes.fromhex(VERSION_1))
    assert model.log10_prob(SENTENCE) == pytest.approx(SCORE)
    assert model.log10_prob("the dog") == pytest.approx(-0.2 + (-0.15 - 0.3 - 2.0) - 1.0)


def test_a_newer_format_version_asks_for_an_upgrade(load, saved, trigram):
    data = bytearray(saved(load(trigram), ".bin"))
    struct.pack_into("<I", data, 16, 2)
    with pytest.raises(InputError, match=r"format version 2.*upgrade"):
        load(data)


def test_every_cut_and_every_changed_byte_of_a_binary_is_noticed(load, saved, trigram):
    data = saved(load(trigram), ".bin")
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]):
            with pytest.raises(InputError, match=r"lm\.arpa"):
                load(damaged)


def test_a_mapped_model_and_its_pickle_outlive_the_file(load, trigram, tmp_path):
    path = tmp_path / "lm.bin"
    load(trigram).save(path)
    mapped = NgramModel.load(path)
    load(trigram.replace("-0.05", "-3")).save(path)
    path.unlink()
    for model in (mapped, pickle.loads(pickle.dumps(mapped))):
        assert model.log10_prob(SENTENCE) == pytest.approx(SCORE)


def test_a_failed_save_leaves_the_old_file_alone(load, trigram, tmp_path, monkeypatch):
    def fill_the_disk(_):
        yield b"\\data\\\n"
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    model = load(trigram)
    monkeypatch.setattr("ctcasr.ngram.model.write_arpa", fill_the_disk)
    with pytest.raises(InputError, match=r"cannot be written: No space"):
        model.save(tmp_path / "lm.arpa")
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == [trigram]


def test_save_makes_folders_and_needs_a_known_suffix(load, trigram, tmp_path):
    model = load(trigram)
    model.save(tmp_path / "new/lm.arpa")
    assert NgramModel.load(tmp_path / "new/lm.arpa").counts == (6, 4, 2)
    with pytest.raises(InputError, match=r"must end in \.arpa, \.arpa\.gz or \.bin"):
        model.save(tmp_path / "lm.txt")


def test_the_constructor_points_to_load():
    with pytest.raises(TypeError, match=r"NgramModel\.load"):
        NgramModel("lm.arpa")


@pytest.mark.parametrize(
    "sentence", [" the\tcafé  sat\n", f"<s> {SENTENCE} </s>", SENTENCE.split()]
)
def test_a_sentence_may_be_spaced_marked_or_split(load, trigram, sentence):
    assert load(trigram).log10_prob(sentence) == pytest.approx(SCORE)


def test_every_word_is_found_and_no_other(load):
    words = ["!", "<", "<t", "A", "a", "aa", "aaa", "ab", "é", "語", "\uffff", "😀"]
    unigrams = {(word,): (-n, 0) for n, word in enumerate(words)}
    model = load(format_arpa(unigrams | {("<s>",): (-99, 0), ("</s>",): (0, 0)}, 1))
    assert [model.log10_prob(word) for word in words] == [-n for n in range(len(words))]
    assert {model.log10_prob([word]) for word in ["", "aaaa", "b", "\ud800", "😁"]} == {-100}


def test_what_decoders_see(load, trigram):
    model = load(trigram)
    assert model._words == ["<unk>", "<s>", "</s>", "café", "sat", "the"]
    assert model._unigrams.tolist() == pytest.approx([-2, -99, -1, -0.9, -1.2, -0.6])
    assert model._tables.step(0, 12345) == (-2, 0)


def test_histories_that_score_alike_share_a_state(load, trigram):
    model = load(trigram)

    def state_after(history):
        state = 0
        for word in history.split():
            _, state = model._tables.step(state, model._words.index(word))
        return state

    assert state_after("<s> the café sat") == state_after("café sat") == state_after("sat")
    assert state_after("<s> the café") == state_after("the café") != state_after("café")
    assert state_after("the <unk>") == state_after("")


def test_perplexity_worked_by_hand(load, trigram):
    result = perplexity(load(trigram), [SENTENCE, "", ["the", "dog"]])
    known, unknown = SCORE - 0.2 - 1.0, -0.15 - 0.3 - 2.0
    assert (result.sentences, result.words, result.unknown_words) == (2, 5, 1)
    assert result.with_unknown == pytest.approx(10 ** (-(known + unknown) / 7))
    assert result.without_unknown == pytest.approx(10 ** (-known / 6))


def test_perplexity_needs_sentences(load, trigram):
    with pytest.raises(InputError, match="no text"):
        perplexity(load(trigram), ["", []])
    with pytest.raises(TypeError, match="not one string"):
        perplexity(load(trigram), SENTENCE)
