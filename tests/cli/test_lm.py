import gzip

import pytest
from commands import ctcasr

from ctcasr import NgramModel

TEXT = "the cat sat\nthe dog sat\na cat ran\n"


def arpa(folder, content, *settings, name="text.txt"):
    (folder / name).write_bytes(content)
    finished = ctcasr("lm", folder / name, f"out={folder}/lm.arpa", *settings)
    assert finished.status == 0, finished.stderr
    return (folder / "lm.arpa").read_text()


@pytest.mark.parametrize(
    "messy",
    [
        "\ufeffThe cat sat.\r\n\r\nTHE DOG\tSAT\r\n“A cat ran!”",
        "<s> the cat sat </s>\n<s> the dog sat </s>\n<s> a cat ran </s>\n",
    ],
)
def test_text_as_people_save_it(tmp_path, messy):
    assert arpa(tmp_path, messy.encode()) == arpa(tmp_path, TEXT.encode())


def test_gzipped_text(tmp_path):
    packed = gzip.compress(TEXT.encode())
    assert arpa(tmp_path, packed, name="a.txt.gz") == arpa(tmp_path, TEXT.encode())


def test_units_pruning_and_no_normalising(tmp_path):
    assert "\te <space> c" in arpa(tmp_path, TEXT.encode(), "units=chars")
    assert "\tU.S." in arpa(tmp_path, b"the U.S.", "normalize=false")
    pruned = arpa(tmp_path, TEXT.encode(), "order=2", "prune=[0,1]")
    assert "ngram 2=2\n" in pruned  # "<s> the" and "sat </s>"


def test_a_corpus_gives_its_training_text_and_dev_perplexity(tmp_path):
    rows = b"audio,text,split\na.wav,one two,train\nb.wav,two one,dev\nc.wav,secret,test\n"
    assert "secret" not in arpa(tmp_path, rows, name="corpus.csv")
    report = ctcasr("lm", tmp_path / "corpus.csv", f"out={tmp_path}/lm.bin", "format=json").json()
    log10 = NgramModel.load(tmp_path / "lm.bin").log10_prob("two one")
    assert report["perplexity"]["with_unknown"] == pytest.approx(10 ** (-log10 / 3))

    (tmp_path / "other.txt").write_text("one three\n")
    settings = f"out={tmp_path}/lm.bin", f"held_out={tmp_path}/other.txt"
    assert "the 1 of 2 words" in ctcasr("lm", tmp_path / "corpus.csv", *settings).stdout


@pytest.mark.parametrize(
    ("content", "setting", "says"),
    [
        ("é".encode("latin-1"), "order=3", "text.txt, line 1: this is not UTF-8"),
        (b"a", "order=0", "order"),
        (b"a", "out=lm.txt", "must end in .arpa"),
        (b"a", "held_out=nowhere.txt", "nowhere.txt does not exist"),
        (b"\n", "order=3", "no "),
    ],
)
def test_mistakes(tmp_path, content, setting, says):
    (tmp_path / "text.txt").write_bytes(content)
    finished = ctcasr("lm", tmp_path / "text.txt", f"out={tmp_path}/lm.arpa", setting)
    assert finished.status == 2
    assert says in finished.stderr
    assert not (tmp_path / "lm.arpa").exists()
