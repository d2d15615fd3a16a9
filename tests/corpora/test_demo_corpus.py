import runpy
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ctcasr.corpora.loading import read_demo_corpus
from ctcasr.corpora.settings import DataSettings
from ctcasr.text import TIMIT_PHONES, Normalizer

GENERATOR = Path(__file__).parents[2] / "scripts/make_demo_corpus.py"


@pytest.fixture(scope="module")
def demo():
    return read_demo_corpus(DataSettings())


def test_it_is_small_and_known_to_be_synthetic(demo, load):
    assert sum(path.stat().st_size for path in demo.root.parent.glob("*.*")) < 6_000_000
    assert (demo.synthetic, demo.timit_phones, demo.notes) == (True, True, [])
    assert load(demo.root.parent).synthetic


def test_every_word_is_well_covered(demo):
    counts = Counter(word for each in demo.train for word in each.text.split())
    assert len(counts) >= 200
    assert min(counts.values()) >= 15
    assert {word for each in demo.split("all") for word in each.text.split()} == set(counts)


def test_sentences_and_some_voices_are_unseen(demo):
    texts = [each.text for each in demo.split("all")]
    assert len(set(texts)) == len(texts)
    train, dev, test = ({each.speaker for each in split} for split in demo.splits.values())
    assert dev - train - test
    assert test - train - dev


def test_phones_are_timits_and_line_up_with_the_words(demo):
    for each in demo.split("all"):
        assert set(each.phones) <= set(TIMIT_PHONES)
        assert each.phones[0] == each.phones[-1] == "h#"
        assert " ".join(word for word, _ in each.pronunciations) == Normalizer()(each.text)
    lexicon = {entry for each in demo.train for entry in each.pronunciations}
    assert ("church", ("tcl", "ch", "er", "tcl", "ch")) in lexicon


def test_seeking_finds_each_sentence_between_silences(demo):
    path = demo.split("test")[0].audio
    whole, rate = soundfile.read(path)
    assert rate == 16000
    for each in demo.split("test"):
        if each.audio == path:
            start, stop = round(each.start * rate), round(each.end * rate)
            part, _ = soundfile.read(path, start=start, stop=stop)
            assert np.linalg.norm(part - whole[start:stop]) < 0.01 * np.linalg.norm(part)
            assert max(abs(part[:400]).max(), abs(part[-400:]).max()) < 0.05 * abs(part).max()


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
def test_the_generator_remakes_the_first_rows(demo, tmp_path, load):
    if b" 1.51 " not in subprocess.check_output(["espeak-ng", "--version"]):
        pytest.skip("the corpus was made with espeak-ng 1.51")
    runpy.run_path(str(GENERATOR))["make_corpus"](tmp_path, {"train": {"m1": 2}})
    remade = load(tmp_path, dev_fraction=0).train
    assert [replace(each, audio=demo.train[0].audio) for each in remade] == demo.train[:2]
