import shutil
from pathlib import Path

import pytest
import soundfile
from fake_timit import PHN, SAMPLES, SPEAKERS, TXT, make_timit

from ctcasr.corpora.read.sources import read_sources
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.split_names import UNNAMED


def read(root):
    return read_sources([str(root)], DataSettings())[0]


def ids(corpus):
    return {name: [each.id for each in split] for name, split in corpus.splits.items()}


def sentences(*speakers):
    return [f"{speaker}_{sentence}" for speaker in speakers for sentence in ("si1027", "sx37")]


STANDARD = {
    "train": sentences("fcjf0", "marc0"),
    "dev": sentences("faks0"),
    "test": sentences("mdab0"),
    "complete-test": sentences("faks0", "mdab0", "mabw0"),
}


@pytest.mark.parametrize("case", [str.upper, str.lower])
@pytest.mark.parametrize("under", ["", "data", "LDC93S1/timit/TIMIT"])
def test_layouts(tmp_path, load, case, under):
    make_timit(tmp_path / under, case=case)
    (tmp_path / "train_data.csv").touch()
    corpus = load(tmp_path)
    assert (corpus.kind, corpus.root, corpus.timit_phones) == ("timit", tmp_path / under, True)
    assert ids(corpus) == STANDARD
    assert (corpus.dev_names, corpus.test_names) == (["dev"], ["test"])
    assert len(corpus.split("all")) == 10
    assert {soundfile.info(each.audio).format for each in corpus.train} == {"NIST"}
    assert "train has 4 utterances, not 3696" in corpus.notes[0]


def test_converted_audio_beside_or_instead_of_sphere(tmp_path, load):
    folder = make_timit(tmp_path) / "TRAIN/DR1/FCJF0"
    for name in ("SI1027.WAV.wav", "SX37.WAV.wav"):
        soundfile.write(folder / name, [0.0] * SAMPLES, 16000)
    (folder / "SX37.WAV").unlink()
    (folder / "._SX99.PHN").write_bytes(b"\0\5\x16\7")
    soundfile.write(tmp_path / "TRAIN/DR2/MARC0/SX37.WAV", [0.0] * SAMPLES, 16000)
    corpus = load(tmp_path)
    assert ids(corpus) == STANDARD
    names = [Path(each.audio).name for each in corpus.train]
    assert names == ["SI1027.WAV", "SX37.WAV.wav", "SI1027.WAV", "SX37.WAV"]
    assert {soundfile.info(each.audio).frames for each in corpus.train} == {SAMPLES}


def test_transcripts(tmp_path, load):
    utterance = load(make_timit(tmp_path)).train[0]
    assert (utterance.text, utterance.speaker) == ("She had your.", "fcjf0")
    assert " ".join(utterance.phones) == "h# sh iy hv ae dcl jh axr h#"
    assert utterance.pronunciations == (
        ("she", ("sh", "iy")),
        ("had", ("hv", "ae", "dcl", "jh")),
        ("your", ("jh", "axr")),
    )


def test_missing_files_are_named_and_nothing_is_dropped(tmp_path, load):
    folder = make_timit(tmp_path) / "TRAIN/DR1/FCJF0"
    for name in ("SI1027.WAV", "SI1027.TXT", "SX37.PHN"):
        (folder / name).unlink()
    corpus = load(tmp_path)
    first, second = corpus.train[:2]
    assert (first.audio, first.text) == (str(folder / "SI1027.WAV"), "she had your")
    assert second.phones == ()
    assert str(folder / "SX37") in corpus.notes[0]


def test_the_test_half_alone(tmp_path, load):
    corpus = load(make_timit(tmp_path) / "TEST")
    assert corpus.train == []
    assert ids(corpus)["test"] == STANDARD["test"]


def test_a_copy_without_the_standard_speakers_still_has_every_role(tmp_path, load):
    make_timit(tmp_path)
    shutil.rmtree(tmp_path / "TEST/DR1")
    corpus = load(tmp_path)
    assert ids(corpus)["test"] == sentences("mabw0")
    assert (len(corpus.train), len(corpus.split("dev"))) == (3, 1)
    assert "No core test speaker" in corpus.notes[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("0 5 h#\n5 sh\n", "line 2: expected two"), ("0 5 sil\n", "line 1: 'sil' is not one of")],
)
def test_bad_phone_file(tmp_path, load, rows, message):
    (make_timit(tmp_path) / "TRAIN/DR1/FCJF0/SX37.PHN").write_text(rows)
    found = read(tmp_path)
    [(file, cause, utterances, _)] = found.unusable
    assert (Path(file).name, utterances, found.lost_share) == ("SX37.PHN", 1, 1 / 10)
    assert cause.startswith(message)
    assert ids(found)["train"] == ["fcjf0_si1027", *sentences("marc0")]


def test_the_complete_test_is_used_only_when_named(tmp_path):
    assert read(make_timit(tmp_path)).spare == {"complete-test"}


def rearranged(tmp_path, layout, speakers=SPEAKERS):
    """As in TIMIT, the training speakers read other texts than the rest."""
    for file in make_timit(tmp_path / "ldc", speakers, str.lower).rglob("*.*"):
        half, dialect, speaker, name = file.parts[-4:]
        name = name.replace("si1027", "si9").replace("sx37", "sx9") if half == "train" else name
        target = tmp_path / "copy" / layout.format(h=half, d=dialect, s=speaker, n=name)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)
    return tmp_path / "copy"


@pytest.mark.parametrize(
    "layout", ["{d}-{s}/{n}", "{s}/{n}", "{d}/{s}/{n}", "{d}_{s}_{n}", "timit_{h}/{s}-{n}"]
)
def test_the_standard_splits_in_any_folders(tmp_path, layout):
    found = read(rearranged(tmp_path, layout))
    assert {name: {x.speaker for x in split} for name, split in found.splits.items()} == {
        "train": {"fcjf0", "marc0"},
        "dev": {"faks0"},
        "test": {"mdab0"},
        "complete-test": {"faks0", "mdab0", "mabw0"},
    }
    assert {each.text for each in found.splits["train"]} == {"She had your."}


def test_a_half_under_another_name_is_not_trained_on(tmp_path):
    found = read(rearranged(tmp_path, "timit_{h}/{s}/{n}") / "timit_test")
    assert (ids(found)["train"], ids(found)["test"]) == ([], STANDARD["test"])


def test_nltks_sample_has_speakers_and_no_splits(tmp_path):
    found = read(rearranged(tmp_path, "{d}-{s}/{n}", SPEAKERS[:2]))
    assert ids(found) == {UNNAMED: ["fcjf0_si9", "fcjf0_sx9", "marc0_si9", "marc0_sx9"]}
    assert found.timit_phones


def test_sample_numbers_are_never_taken_for_words(tmp_path):
    (tmp_path / "LDC93S1.phn").write_text(PHN)
    (tmp_path / "ana").mkdir()
    for stem in ("LDC93S1", "ana/sx3"):
        (tmp_path / f"{stem}.txt").write_text(TXT)
        (tmp_path / f"{stem}.wav").touch()
    assert [each.text for each in read(tmp_path).splits[UNNAMED]] == ["She had your."] * 2
    (tmp_path / "ana/sx3.txt").write_text("3 little pigs")
    assert read(tmp_path / "ana").kind == "folder"


def test_a_second_copy_doubles_nothing(tmp_path):
    make_timit(tmp_path / "sphere")
    make_timit(tmp_path / "wav", case=str.lower)
    found = read(tmp_path)
    assert ids(found) == STANDARD
    assert "Second copies" in found.notes[0]
