"""LibriSpeech, AN4, and finding a corpus from its root."""

import os
import re
from pathlib import Path

import pytest

from ctcasr.corpora.loading import read_corpus
from ctcasr.corpora.read.sources import read_sources
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError

DATA = os.environ.get("CTCASR_DATA")
needs_data = pytest.mark.skipif(not DATA, reason="CTCASR_DATA is not set")


def make_chapter(subset, speaker="19", suffix="flac"):
    folder = subset / speaker / "198"
    folder.mkdir(parents=True)
    lines = f"{speaker}-198-0000 IT'S A START\r\n\r\n{speaker}-198-0001\tTHE END\r\n"
    (folder / f"{speaker}-198.trans.txt").write_bytes(lines.encode("utf-8-sig"))
    for number in range(2):
        (folder / f"{speaker}-198-000{number}.{suffix}").touch()
    return folder


def make_an4(root, transcription="<s> GO ON </s> (a1-fash-b)\nYES (a2-mblw-b)\n"):
    (root / "etc").mkdir(parents=True)
    (root / "etc/an4_train.fileids").write_text("clstk/mblw/a2-mblw-b\nclstk/fash/a1-fash-b\n")
    (root / "etc/an4_train.transcription").write_text(transcription)
    (root / "wav/clstk/fash").mkdir(parents=True)
    (root / "wav/clstk/fash/a1-fash-b.sph").touch()
    return root


def test_librispeech_subsets_take_roles_from_their_names(tmp_path, load):
    for number, name in enumerate(["train-a", "train-b", "dev-clean", "test-other", "spare"]):
        make_chapter(tmp_path / "LibriSpeech" / name, str(number))
    corpus = load(tmp_path)
    assert (corpus.kind, corpus.root) == ("librispeech", tmp_path / "LibriSpeech")
    assert [each.speaker for each in corpus.train] == ["0", "0", "1", "1"]
    assert (corpus.dev_names, corpus.test_names) == (["dev-clean"], ["test-other"])
    assert "'spare' is unused" in corpus.notes[0]
    assert not corpus.synthetic


def test_one_test_subset_with_a_missing_and_a_stray_file(tmp_path, load, monkeypatch):
    folder = make_chapter(tmp_path / "test-clean", suffix="mp3")
    (folder / "19-198-0001.mp3").rename(folder / "19-198-0007.mp3")
    monkeypatch.chdir(tmp_path / "test-clean")
    corpus = load(".")
    assert (corpus.train, corpus.dev_names, corpus.test_names) == ([], [], ["test-clean"])
    assert corpus.split("test-clean") == [
        Utterance("19-198-0000", str(folder / "19-198-0000.mp3"), "IT'S A START", "19"),
        Utterance("19-198-0001", str(folder / "19-198-0001.mp3"), "THE END", "19"),
    ]
    assert str(folder) in corpus.notes[0]


def test_a_lone_subset_of_any_name_is_for_training(tmp_path, load):
    make_chapter(tmp_path / "mine")
    assert len(load(tmp_path / "mine", dev_fraction=0).train) == 2


@pytest.mark.parametrize(
    ("lines", "message"),
    [("19-198-0 A\nWRAPPED\n", "expected an id"), ("19-198-0 A\n19-198-0 B\n", ".* is repeated")],
)
def test_bad_librispeech_transcript(tmp_path, load, lines, message):
    (make_chapter(tmp_path / "train") / "19-198.trans.txt").write_text(lines)
    with pytest.raises(InputError, match=f"19-198.trans.txt is left out.*: line 2: {message}"):
        load(tmp_path)
    make_chapter(tmp_path / "train", "20")
    [found] = read_sources([str(tmp_path)], DataSettings())
    assert [each.speaker for each in found.splits["train"]] == ["20", "20"]
    assert ([each.utterances for each in found.unusable], found.lost_share) == ([2], 0.5)


def test_an4_pairs_its_two_lists_by_id(tmp_path, load):
    wav = make_an4(tmp_path / "an4") / "wav/clstk"
    assert load(tmp_path, dev_fraction=0).train == [
        Utterance("a1-fash-b", str(wav / "fash/a1-fash-b.sph"), "GO ON", "fash"),
        Utterance("a2-mblw-b", str(wav / "mblw/a2-mblw-b.wav"), "YES", "mblw"),
    ]


@pytest.mark.parametrize(
    ("transcription", "message"),
    [
        ("GO\n", "line 1: expected words"),
        ("GO (a9-fash-b)\n", "line 1: a9-fash-b is repeated, or is not in an4_train.fileids"),
        ("GO (a1-fash-b)\n", "no line for a2-mblw-b"),
    ],
)
def test_bad_an4_transcription(tmp_path, load, transcription, message):
    with pytest.raises(InputError, match=message):
        load(make_an4(tmp_path, transcription))


def test_wrong_roots_are_named(tmp_path, load):
    with pytest.raises(InputError, match=r"data\.root is not set"):
        read_corpus(DataSettings())
    with pytest.raises(InputError, match=r"nowhere does not exist.*manifest.*TIMIT"):
        load(tmp_path / "nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "rows.csv").touch()
    top = re.escape(tmp_path.anchor)
    with pytest.raises(
        InputError, match=rf"{tmp_path.name} is not a corpus.*AN4.*={top}.*rows\.csv"
    ):
        load(tmp_path)


def test_two_corpora_are_not_chosen_between(tmp_path, load):
    make_an4(tmp_path / "an4")
    make_chapter(tmp_path / "LibriSpeech/train")
    with pytest.raises(InputError, match=r"several corpora.*LibriSpeech.*an4"):
        load(tmp_path)


@needs_data
def test_real_an4(load):
    corpus = load(Path(DATA, "an4"))
    assert (len(corpus.train) + len(corpus.split("dev")), len(corpus.split("test"))) == (948, 130)
    assert sum(len(each.text.split()) for each in corpus.split("test")) == 773
    assert all(Path(each.audio).is_file() for each in corpus.split("all"))
    # Published results depend on who is held out, so this may never change.
    held_out = {each.speaker for each in corpus.split("dev")}
    assert held_out == {"fbbh", "fjam", "mcel", "mmaf", "mnjl", "mtje"}


@needs_data
def test_real_librispeech(load):
    corpus = load(Path(DATA, "LibriSpeech"))
    assert len(corpus.split("train-clean-5")) == 1519
    assert all(Path(each.audio).is_file() for each in corpus.split("all"))
    assert corpus.notes == []


def test_an4_s_lists_may_be_in_upper_case(tmp_path, load):
    etc = make_an4(tmp_path) / "etc"
    (etc / "an4_train.transcription").rename(etc / "an4_train.TRANSCRIPTION")
    (etc / "an4_train.fileids").rename(etc / "AN4_TRAIN.FILEIDS")
    assert [each.text for each in load(tmp_path, dev_fraction=0).train] == ["GO ON", "YES"]
