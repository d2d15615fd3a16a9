"""Files that datasets 5.2 and Lhotse 1.33 wrote, in which each text names its audio's pitch."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import ctcasr

from ctcasr import InputError, load_corpus
from ctcasr.corpora import listing
from ctcasr.corpora.read.sources import read_sources
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.split_names import UNNAMED

pyarrow = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")

WRITTEN = Path(__file__).with_name("written")


def pitches(root, **settings):
    """By split, after checking each against its text."""
    found = {}
    for name, split in load_corpus(root, dev_fraction=0, **settings).items():
        for each in split:
            samples = each.read(8000)
            hertz = round(np.abs(np.fft.rfft(samples)).argmax() * 8000 / len(samples))
            assert (each.text, each.seconds()) == (f"tone {hertz}", len(samples) / 8000)
            found.setdefault(name, []).append(hertz)
        assert len({each.id for each in split}) == len(split)
    return found


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(WRITTEN, tmp_path / "copy")


def test_shards_are_named_for_their_splits():
    assert pitches(WRITTEN / "hub") == {"train": [400, 800, 1000, 1200], "validation": [2000]}
    assert pitches(WRITTEN / "hub/data/validation-00000-of-00001.parquet") == {"validation": [2000]}
    assert load_corpus(WRITTEN / "hub")["train"][1].speaker == "800"


def test_or_lie_in_folders_that_are(tmp_path):
    shards = sorted(WRITTEN.glob("hub/data/*"))
    for shard, name in zip(shards, ["train.100/0000", "train.100/0001", "test/0000"], strict=True):
        (tmp_path / "clean" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(shard, tmp_path / f"clean/{name}.parquet")
    assert pitches(tmp_path) == {"train.100": [400, 800, 1000, 1200], "test": [2000]}
    shutil.copytree(tmp_path / "clean", tmp_path / "other")
    with pytest.raises(InputError, match="several corpora"):
        load_corpus(tmp_path)


def contents(root):
    return read_sources([str(root)], DataSettings())[0]


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        ("train-00000-of-00001 validated-00000-of-00001", {"train", "validated"}),
        ("validated/0000 other/0000 test/0000", {"validated", "other", "test"}),
        ("invalidated", {"invalidated"}),
        ("cv-test data-00000-of-00001", {"test", UNNAMED}),
        ("kichwa_1 kichwa_2", {UNNAMED}),
    ],
)
def test_splits_keep_their_own_names(tmp_path, names, splits):
    for name in names.split():
        (shard := tmp_path / f"{name}.parquet").parent.mkdir(exist_ok=True)
        shutil.copy(WRITTEN / "hub/data/train-00001-of-00002.parquet", shard)
    assert contents(tmp_path).splits.keys() == splits


def test_times_cut_a_file_but_not_embedded_audio(tmp_path):
    for audio, span in [("a.wav", (1.5, 2)), (b"RIFF", (0, None))]:
        row = {"audio": [audio], "text": ["a"], "begin_time": [1.5], "end_time": [2.0]}
        parquet.write_table(pyarrow.table(row), shard := tmp_path / "a.parquet")
        assert [(x.start, x.end) for x in contents(shard).splits[UNNAMED]] == [span]


def test_audio_may_be_plain_bytes_or_a_path(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("speech")
    rows = parquet.read_table(WRITTEN / "hub/data/train-00001-of-00002.parquet").to_pylist()
    (tmp_path / "a.flac").write_bytes(content := rows[0]["audio"]["bytes"])
    for audio in (content, "a.flac", {"bytes": None, "path": "a.flac"}):
        table = pyarrow.table({"Clip": [audio], "Sentence": ["tone 1200"]})
        parquet.write_table(table, tmp_path / "mine.parquet")
        assert pitches(tmp_path, columns={"audio": "clip"}) == {"train": [1200]}
    with pytest.raises(InputError, match="no column is called 'audio'"):
        load_corpus(tmp_path)
    table = pyarrow.table({"audio": [{"array": [0.0]}], "text": ["a"]})
    parquet.write_table(table, tmp_path / "mine.parquet")
    with pytest.raises(InputError, match="not files' bytes or paths"):
        load_corpus(tmp_path)


def test_a_damaged_shard_is_named_and_left_out(copy):
    shard = copy / "hub/data/train-00001-of-00002.parquet"
    shard.write_bytes(shard.read_bytes()[:-50])
    assert pitches(copy / "hub")["train"] == [400, 800, 1000]
    (told,) = (note for note in load_corpus(copy / "hub").notes if shard.name in note)
    assert (told.count(shard.name), "is left out" in told) == (1, True)
    assert not load_corpus(copy / "hub", exclude=shard.name).unusable
    listed = sorted(shard.parent.iterdir())
    assert pitches(listed, exclude=shard.name) == pitches(copy / "hub")
    with pytest.raises(InputError, match="download it again"):
        load_corpus(shard)


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("", "train-clean"),
        ("tones_cuts_train-clean.jsonl.gz", "train-clean"),
        ("tones_supervisions_test.jsonl.gz", "test"),
        ("tones_recordings_test.jsonl.gz", "test"),
        ("windows.jsonl", "train"),
    ],
)
def test_each_of_lhotses_supervisions_is_one_utterance(name, split):
    [(found, heard)] = pitches(WRITTEN / "lhotse" / name).items()
    assert (found, sorted(heard)) == (split, [400, 800, 2000])


def test_lhotses_splits_keep_their_own_names(copy):
    cuts = copy / "lhotse/tones_cuts_train-clean.jsonl.gz"
    shutil.copy(cuts, cuts.with_name("tones_cuts_validated.jsonl.gz"))
    sizes = {name: len(split) for name, split in contents(cuts.parent).splits.items()}
    assert sizes == {"train-clean": 3, "validated": 3}


def test_a_damaged_file_of_cuts_among_others_is_named_and_left_out(copy):
    whole = (copy / "lhotse/tones_cuts_train-clean.jsonl.gz").read_bytes()
    (damaged := copy / "lhotse/tones_cuts_dev.jsonl.gz").write_bytes(whole[:-30])
    found = contents(damaged.parent)
    assert ([*found.splits], [x.file for x in found.unusable]) == (["train-clean"], [str(damaged)])
    assert str(found.unusable[0]).count(damaged.name) == 1


def test_transformed_speech_is_read_once_and_the_user_is_told():
    """Of its three tones, only 800 Hz is listed as it is. write.py says how."""
    root = WRITTEN / "lhotse/transformed.jsonl"
    spans = {x.text: (x.start, x.end, x.channel) for x in contents(root).splits[UNNAMED]}
    assert len(contents(root).splits[UNNAMED]) == 3
    for text, span in {"400": (0, 0.5, 1), "800": (0.5, 1, 1), "2000": (0.5, 1, 2)}.items():
        assert spans[f"tone {text}"] == pytest.approx(span, abs=1e-3)
    told = " ".join(contents(root).notes)
    assert "5 supervisions are left out, as they are perturbed copies" in told
    assert "without Speed and Volume" in told
    assert "without DereverbWPE and LoudnessNormalization" in told


def test_what_is_left_out_or_refused_is_explained(copy):
    folder = copy / "lhotse"
    assert "3 supervisions are left out" in load_corpus(folder).notes[0]
    with pytest.raises(InputError, match=r"line 1: this \w+Cut has no one recording"):
        load_corpus(folder / "padded.jsonl")
    (cuts := folder / "tones_cuts_train-clean.jsonl.gz").write_bytes(cuts.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged gzip"):
        load_corpus(cuts)
    (folder / "tones_recordings_test.jsonl.gz").unlink()
    with pytest.raises(InputError, match="Put its recordings beside it"):
        load_corpus(folder / "tones_supervisions_test.jsonl.gz")


def test_a_command_is_never_run(copy):
    recordings = copy / "lhotse/tones_recordings_test.jsonl.gz"
    recording = json.loads(gzip.decompress(recordings.read_bytes()))
    recording["sources"][0] |= {"type": "command", "source": f"touch {copy}/ran"}
    recordings.write_bytes(gzip.compress(json.dumps(recording).encode()))
    finished = ctcasr("check", f"data.root={recordings}")
    assert (finished.status, "No command is ever run" in finished.stderr) == (2, True)
    assert not (copy / "ran").exists()


@pytest.mark.parametrize("root", ["hub/data/train-00000-of-00002.parquet", "lhotse/windows.jsonl"])
def test_the_commands_take_them(root, tiny_run, tmp_path):
    data = f"data.root={WRITTEN / root}"
    assert ctcasr("check", data, "format=json").json()["splits"]
    scored = ctcasr(
        "evaluate", f"model={tiny_run}", data, "format=json", f"report={tmp_path}/r.html"
    )
    assert (scored.status, scored.json()["utterances"]) == (0, 3)
    assert ctcasr("lm", WRITTEN / root, f"out={tmp_path}/lm.arpa").status == 0
    assert "tone" in (tmp_path / "lm.arpa").read_text()


def test_a_large_split_is_the_list_that_it_would_be(tmp_path, monkeypatch):
    rows = [f"{n % 400}.wav,é {n},s{n % 400 % 31}" for n in range(500)]
    (manifest := tmp_path / "all.csv").write_text("\n".join(["audio,text,speaker", *rows]), "utf-8")
    plain = load_corpus(manifest, test_speakers=["s3"])
    monkeypatch.setattr(listing, "LARGE", 100)
    packed = load_corpus(manifest, test_speakers=["s3"])
    ours, theirs = packed["train"], plain["train"]
    assert (type(ours), type(theirs)) == (listing.Listing, list)
    assert {name: list(split) for name, split in packed.items()} == dict(plain)
    assert (ours[-1], ours[70], list(ours[5::7])) == (theirs[-1], theirs[70], theirs[5::7])
    assert list(packed["dev"] + ours + ours[:3]) == plain["dev"] + theirs + theirs[:3]
    assert len({each.id for each in packed.split("all")}) == 500
