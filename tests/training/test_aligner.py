"""``+recipe=aligner`` on a language of tones, whose true boundaries are known."""

import json
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from commands import FOR_TONES, ctcasr

from ctcasr import InputError, Recognizer

RATE = 16000
HERTZ = {"AA1": 300, "M": 700, "IY1": 1500, "T": 2800, "S": 5000}
LETTERS = dict(zip("amits", HERTZ, strict=True))
WORDS = ["ma", "mi", "sat", "sit", "tam", "tis", "sim", "mat"]
OTHER_WAY = ["M", "IY1", "S"]  # to say "mat"
SMALL = "encoder.width=48", "encoder.layers=1", "encoder.context=2", "train.steps=60"


def speak(words, rng):
    """From each word's phones and the pause after it, the samples and each phone's times."""
    parts, times = [np.zeros(rng.integers(1600, 3200))], []
    for phones, pause in words:
        for phone in phones:
            start, length = sum(map(len, parts)), rng.integers(900, 2400)
            parts.append(np.sin(np.arange(length) * 2 * np.pi * HERTZ[phone] / RATE) / 3)
            times.append((start / RATE, (start + length) / RATE))
        parts.append(np.zeros(round(pause * RATE)))
    samples = np.concatenate([*parts, np.zeros(2400)])
    return samples + rng.normal(0, 0.003, len(samples)), times


def usual(word):
    return [LETTERS[letter] for letter in word]


def sentence(rng, count):
    """No word begins with the sound that ended the last, as nothing would mark the boundary."""
    words = [rng.choice(WORDS)]
    while len(words) < count:
        words.append(rng.choice([x for x in WORDS if x[0] != words[-1][-1]]))
    return words


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("tones"), np.random.default_rng(0)
    rows = ["audio,text,split"]
    for number in range(28):
        words = sentence(rng, 3)
        samples, _ = speak([(usual(x), rng.choice([0, 0, 0.2])) for x in words], rng)
        soundfile.write(folder / f"{number}.wav", samples, RATE)
        rows.append(f"{number}.wav,{' '.join(words)},{'train' if number < 25 else 'dev'}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    lines = [f"{x.upper()} {' '.join(usual(x))}" for x in WORDS if x != "sim"]
    (folder / "words.dict").write_text("\n".join([*lines, f"MAT(2) {' '.join(OTHER_WAY)}"]))
    return folder


def train(corpus, name, *settings):
    out, data = corpus.with_name(name), f"data.root={corpus}/manifest.csv"
    finished = ctcasr("train", "+recipe=aligner", data, f"out={out}", *FOR_TONES, *SMALL, *settings)
    assert finished.status == 0, finished.stderr
    return out


@pytest.fixture(scope="module")
def run(corpus):
    return train(corpus, "with-lexicon", f"text.lexicon={corpus}/words.dict")


@pytest.fixture(scope="module")
def recognizer(run):
    return Recognizer.load(run)


def phones_of(words):
    return [each for word in words for each in word.phones]


def error(words, times):
    return np.abs(np.subtract([(x.start, x.end) for x in phones_of(words)], times)).mean()


def test_the_run_lists_missing_words_and_shares_no_path(run, corpus):
    assert (run / "missing_words.txt").read_text().startswith("sim\t1.000\tS IY1 M\n")
    assert str(corpus) not in (run / "model" / "README.md").read_text()
    data = f"data.root={corpus}/manifest.csv", "data.split=dev", "format=json"
    scored = ctcasr("evaluate", f"model={run}", *data).json()
    assert scored["per"] == json.loads((run / "results.json").read_text())["dev"]["per"]


def test_variants_pauses_and_boundaries(recognizer, caplog):
    said = [(OTHER_WAY, 0), (usual("tim"), 0.15), (usual("mat"), 0), (usual("sit"), 0)]
    samples, times = speak(said, np.random.default_rng(1))
    words = recognizer.align(samples, "Mat, Tim: mat sit.", RATE).words
    assert [[x.phone for x in word.phones] for word in words] == [phones for phones, _ in said]
    assert "tim (T IY1 M)" in caplog.text
    assert error(words, times) < 0.012
    assert [a.end == b.start for a, b in pairwise(words)] == [True, False, True]
    for word in words:
        assert (word.start, word.end) == (word.phones[0].start, word.phones[-1].end)
        assert all(a.start < a.end == b.start for a, b in pairwise(word.phones))


def test_a_transcript_of_phones(recognizer):
    samples, times = speak([(usual("samit"), 0)], np.random.default_rng(2))
    words = recognizer.align(samples, "S AA1 M\nIY1 T", RATE).words
    assert [x.phone for x in phones_of(words)] == [x.word for x in words] == usual("samit")
    assert error(words, times) < 0.012


def test_a_long_recording_with_a_word_that_has_no_phones(recognizer):
    rng = np.random.default_rng(3)
    words = sentence(rng, 130)
    samples, times = speak([(usual(x), rng.choice([0, 0, 0.4])) for x in words], rng)
    before = sum(map(len, words[:70]))
    del times[before : before + len(words[70])]
    words[70] = "Москва"
    aligned = recognizer.align(samples, " ".join(words), RATE)
    assert (aligned.duration > 45, aligned.mismatches, aligned.words[70].phones) == (True, [], ())
    assert error(aligned.words, times) < 0.015
    assert all(a.start < a.end <= b.start for a, b in pairwise(aligned.words))


@pytest.mark.filterwarnings("ignore:Line 1")
def test_audio_too_short_for_its_text(recognizer):
    words = recognizer.align([0.0, 0.1], "sat mat", RATE).words
    assert [(x.word, x.phones) for x in words] == [("sat", ()), ("mat", ())]


def test_a_corpus_gets_phone_tiers_and_a_list_of_missing_words(run, corpus, tmp_path):
    finished = ctcasr(
        "align", f"model={run}", f"data.root={corpus}/manifest.csv", f"out={tmp_path}"
    )
    assert finished.status == 0, finished.stderr
    assert 'name = "phones"' in (tmp_path / "0.TextGrid").read_text()
    assert (tmp_path / "missing_words.txt").read_text() == "sim\tS IY1 M\n"


def test_without_a_dictionary_letters_are_the_phones(corpus):
    samples, times = speak([(usual("tas"), 0), (usual("im"), 0)], np.random.default_rng(4))
    words = Recognizer.load(train(corpus, "letters")).align(samples, "Ta's ím!", RATE).words
    assert [x.phone for x in phones_of(words)] == [*"tasim"]
    assert error(words, times) < 0.012


def test_a_ctc_model_takes_a_dictionary_too(corpus):
    settings = f"text.lexicon={corpus}/words.dict", "train.loss=ctc", "train.steps=1"
    run = train(corpus, "ctc", *settings)
    assert Recognizer.load(run).tokens[:-1] == ["AA", "IY", "M", "S", "T"]
    (run / "model" / "lexicon.txt").unlink()
    with pytest.raises(InputError, match=r"needs lexicon=FILE\. 'mat' is not"):
        Recognizer.load(run).align([0.0, 0.1], "mat mat", RATE)
