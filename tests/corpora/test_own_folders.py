"""Kaldi data, Common Voice, and recordings with text files."""

import pytest

from ctcasr import InputError
from ctcasr.corpora.loading import read_corpus
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.utterance import Utterance


def load(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return read_corpus(DataSettings(str(root), dev_fraction=0))


def test_kaldi_splits_segments_and_paths_from_the_recipes_folder(tmp_path):
    corpus = load(
        tmp_path,
        {
            "audio/a b.wav": "",
            "data/train/wav.scp": "\ufeffrec audio/a b.wav\r\n\r\n",
            "data/train/segments": "u1 rec 0.5 2\nu2\trec 2 -1 1\n",
            "data/train/text": "u1 Hello there\nu2\n",
            "data/train/utt2spk": "u1 ana\nu2 ben\n",
            "data/test/wav.scp": f"t {tmp_path.parent / 't.flac'}",
            "data/test/text": "t yes",
            "data/lang/words.txt": "",
        },
    )
    audio = str(tmp_path / "audio/a b.wav")
    assert corpus.train == [
        Utterance("u1", audio, "Hello there", "ana", 0.5, 2),
        Utterance("u2", audio, "", "ben", 2, None, 2),
    ]
    assert corpus.split("test") == [Utterance("t", str(tmp_path.parent / "t.flac"), "yes")]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"wav.scp": "u touch ran |"}, r"wav\.scp, line 1: .* Commands are never run"),
        ({"wav.scp": "u all.ark:12"}, "archives are not read"),
        ({"text": "u a\nu b"}, "text, line 2: u is repeated"),
        ({"text": "u a\nv b"}, r"text, line 2: v is not in wav\.scp"),
        ({"text": ""}, "no line for u"),
        ({"segments": "u u 2 1"}, "segments, line 1: expected"),
        ({"segments": "u u 0 nan"}, "segments, line 1: expected"),
        ({"segments": "u other 0 1"}, "other is not in"),
    ],
)
def test_kaldi_faults(tmp_path, monkeypatch, change, says):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=says):
        load(tmp_path, {"wav.scp": "u a.wav", "text": "u a"} | change)
    assert not (tmp_path / "ran").exists()


def test_common_voice_never_trains_on_validated_beside_its_splits(tmp_path):
    def table(*clips):
        return "client_id\tpath\tsentence\n" + "".join(f'{c}\t{c}.mp3\t"So\n' for c in clips)

    files = {"cy/clips/a.mp3": "", "cy/validated.tsv": table("a", "b")}
    assert len(load(tmp_path, files).train) == 2
    corpus = load(tmp_path, {"cy/train.tsv": table("a"), "cy/test.tsv": table("b")})
    assert corpus.train == [Utterance("a", str(tmp_path / "cy/clips/a.mp3"), '"So', "a")]
    assert corpus.test_names == ["test"]


def test_recordings_with_text_files(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    corpus = load(
        tmp_path,
        {
            "ana/Take 1.2.WAV": "",
            "ana/take 1.2.TXT": "\ufeffTwo\r\nlines\r\n",
            "ana/forgotten.wav": "",
            "README.txt": "notes",
            "test/b.mp3": "",
            "test/b.mp3.txt": "yes",
        },
    )
    assert corpus.splits == {
        "train": [
            Utterance("ana/Take 1.2", str(tmp_path / "ana/Take 1.2.WAV"), "Two lines", "ana")
        ],
        "test": [Utterance("test/b", str(tmp_path / "test/b.mp3"), "yes")],
    }
    assert "forgotten.wav" in corpus.notes[1]
    assert "README.txt" in corpus.notes[0]
