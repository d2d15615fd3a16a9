"""Corpora that were made by other programs, or on other machines."""

import datetime
import json
import os
from pathlib import Path

import pytest
from commands import ctcasr

from ctcasr import InputError, load_corpus, system


def listed(root, **settings):
    corpus = load_corpus(root, dev_fraction=0, **settings)
    return {name: [(x.audio, x.text) for x in split] for name, split in corpus.items()}


def touch(*paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def workbook(path, **sheets):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_title_numbers_and_times(tmp_path):
    rows = [[], [None, "Field trip"], [None, "Audio", "Text", "Speaker", "Start", "End", "Day"]]
    rows += [
        [None, "a.wav", 1984, 7, 1.5, datetime.time(0, 1, 2, 500_000), datetime.date.today()],
        [],
    ]
    rows += [[None, "b.wav", 'é, "x"', "ana", datetime.timedelta(seconds=2), "0:03"]]
    path = workbook(tmp_path / "a.xlsx", notes=[["hello"]], data=rows)
    found = [
        (x.text, x.speaker, x.start, x.end) for x in load_corpus(path, dev_fraction=0)["train"]
    ]
    assert found == [("1984", "7", 1.5, 62.5), ('é, "x"', "ana", 2, 3)]


def test_a_cell_that_shows_an_error_is_refused_only_if_it_is_read(tmp_path):
    rows = [["audio", "text", "start", "rate"], ["a.wav", "one", 1, "#DIV/0!"], ["b.wav", "two", 2]]
    notes = [["#N/A", "#N/A"], ["#N/A", "#N/A"]]
    assert len(listed(workbook(tmp_path / "a.xlsx", notes=notes, data=rows))["train"]) == 2
    rows[2][2] = "#NAME?"
    with pytest.raises(InputError, match="line 3: its start is a spreadsheet's error"):
        listed(workbook(tmp_path / "a.xlsx", notes=notes, data=rows))


@pytest.mark.parametrize("name", ["errors.ods", "errors.xls"])
def test_error_cells_are_found_in_what_libreoffice_wrote(name):
    """The files are errors.csv beside them, after ``soffice --convert-to``."""
    pytest.importorskip("python_calamine")
    pytest.importorskip("xlrd")
    path = Path(__file__).with_name("libreoffice") / name
    with pytest.raises(InputError, match="line 5: its text is a spreadsheet's error"):
        listed(path)
    with pytest.raises(InputError, match="line 4: its start is a spreadsheet's error"):
        listed(path, columns={"text": "day"})


def test_minutes_and_seconds_that_a_workbook_stored_as_hours_and_minutes(tmp_path):
    rows = [["a.wav", "one", datetime.time(0, 0), datetime.time(0, 5)]]
    rows += [["a.wav", "two", datetime.time(0, 0, 7, 500_000), datetime.timedelta(hours=25.5)]]
    with pytest.raises(InputError, match="line 2: its end could be at 300 s or at 5 s"):
        listed(workbook(tmp_path / "a.xlsx", data=[["audio", "text", "start", "end"], *rows]))
    path = workbook(
        tmp_path / "a.xlsx", data=[["audio", "text", "start mm:ss", "end mm:ss"], *rows]
    )
    spans = [(x.start, x.end) for x in load_corpus(path, dev_fraction=0)["train"]]
    assert spans == [(0, 5), (7.5, 25 * 60 + 30)]


def test_a_cell_that_is_merged_down_is_each_rows(tmp_path):
    rows = [["audio", "text", "split"], ["a.wav", "one", "test"], ["b.wav", "two"], ["c.wav", "3"]]
    path = workbook(tmp_path / "a.xlsx", data=rows)
    book = pytest.importorskip("openpyxl").load_workbook(path)
    book["data"].merge_cells("C2:C3")
    book.save(path)
    assert [text for _, text in listed(path)["test"]] == ["one", "two"]
    book["data"].merge_cells("B2:B3")
    book.save(path)
    with pytest.raises(InputError, match="line 3: its text is merged"):
        listed(path)


def test_sheets_are_splits_and_other_doubts_are_named(tmp_path):
    def rows(text):
        return [["audio", "text"], [f"{text}.wav", text]]

    found = listed(workbook(tmp_path / "a.xlsx", Train=rows("a"), test=rows("b")))
    assert found == {
        "train": [(str(tmp_path / "a.wav"), "a")],
        "test": [(str(tmp_path / "b.wav"), "b")],
    }
    for sheets, says in [
        ({"new": rows("a"), "backup": rows("a")}, "several sheets that list audio: new, backup"),
        ({"a": rows(datetime.date(2020, 5, 3))}, "line 2: the spreadsheet made its text a date"),
        ({"a": [["file", "words"]]}, "The columns are: file, words"),
    ]:
        with pytest.raises(InputError, match=says):
            listed(workbook(tmp_path / "a.xlsx", **sheets))


def test_a_json_array(tmp_path):
    rows = [{"audio": "a.wav", "text": "[x], y"}, {"audio": {"path": "b.wav"}, "sentence": 7}]
    (path := tmp_path / "a.json").write_text(json.dumps(rows, indent=1))
    assert listed(path) == {
        "train": [(str(tmp_path / "a.wav"), "[x], y"), (str(tmp_path / "b.wav"), "7")]
    }
    path.write_text(json.dumps([*rows, {"text": "c"}], indent=1))
    with pytest.raises(InputError, match="line 12: no column is called 'audio'"):
        listed(path)
    path.write_text(json.dumps(rows)[:-1])
    with pytest.raises(InputError, match="not whole JSON"):
        listed(path)


def test_nemos_rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(tmp_path / "ana"))
    touch(tmp_path / "wavs/a.wav", tmp_path / "both/b.wav", tmp_path / "lists/both/b.wav")
    Path("wavs/a.txt").write_text("from a\nfile\n")
    rows = [{"audio_filename": "wavs/a.wav", "text_filepath": "wavs/a.txt", "duration": 1}]
    rows += [
        {"audio_filepath": "both/b.wav", "text": "b"},
        {"audio_filepath": "~/c.wav", "normalized_text": "c"},
    ]
    Path("lists/train.json").write_text("\n".join(map(json.dumps, rows)))
    assert listed("lists/train.json")["train"] == [
        (str(tmp_path / "wavs/a.wav"), "from a file"),
        (str(tmp_path / "lists/both/b.wav"), "b"),
        (str(tmp_path / "ana/c.wav"), "c"),
    ]


def test_common_voices_spontaneous_speech(tmp_path):
    root = tmp_path / "sps-corpus-1.0-2025-09-05-aln"
    touch(root / "audios/1.mp3", root / "ss-reported-audios-aln.tsv")
    lines = ["client_id audio_id audio_file duration_ms prompt_id prompt transcription votes split"]
    lines += [
        "a 1 1.mp3 900 5 Why? because 1 train",
        "b 2 2.mp3 900 5 Why? maybe 0 ",
        "c 3 3.mp3 900 5 Why?  0 ",
    ]
    (root / "ss-corpus-aln.tsv").write_text("\n".join(lines).replace(" ", "\t"))
    assert listed(tmp_path) == {
        "train": [(str(root / "audios/1.mp3"), "because")],
        "other": [(str(root / "audios/2.mp3"), "maybe")],
    }
    assert load_corpus(tmp_path).train_names == ["train"]


def kaldi(folder, ids, audio="/export/corpus/wav/{}.wav"):
    folder.mkdir(parents=True)
    (folder / "wav.scp").write_text("".join(f"{x} {audio.format(x)}\n" for x in ids))
    (folder / "text").write_text("".join(f"{x} hello\n" for x in ids))


def test_kaldi_folders_that_are_not_used_neither_block_nor_double(tmp_path):
    kaldi(tmp_path / "train", ["a", "b"])
    kaldi(tmp_path / "train_sp", ["sp0.9-a", "a"], "sox {}.wav -t wav - speed 0.9 |")
    kaldi(tmp_path / "train_aug", ["sp1.1-a", "b-reverb", "a"])
    kaldi(tmp_path / "train_more", ["a"], "/other/{}.wav")
    kaldi(tmp_path / "test", ["d"])
    kaldi(tmp_path / "test_hires", ["d"])
    touch(tmp_path / "musan/wav.scp")
    assert list(listed(tmp_path)) == ["test", "train", "train_more"]
    assert len(load_corpus(tmp_path, train="train_aug", dev_fraction=0).train) == 3
    with pytest.raises(InputError, match="Commands are never run"):
        listed(tmp_path, train="train_sp")


def test_a_kaldi_folder_that_combines_others_doubles_nothing(tmp_path):
    for name, ids in {"train_a": "a", "train_all": "abc", "train_b": "b"}.items():
        kaldi(tmp_path / name, ids)
    assert [each.id for each in load_corpus(tmp_path, dev_fraction=0).train] == [*"abc"]


@pytest.fixture
def moved(tmp_path):
    ids = [f"u{number}" for number in range(40)]
    kaldi(tmp_path / "my data" / "train", ids[:30])
    kaldi(tmp_path / "my data" / "test", ids[30:])
    touch(*(tmp_path / "my data" / "audio" / "wav" / f"{each}.wav" for each in ids))
    return tmp_path / "my data"


@pytest.mark.parametrize("command", ["check", "train"])
def test_a_moved_corpus_is_told_in_a_few_lines_with_the_remedy(moved, command, monkeypatch):
    monkeypatch.chdir(moved.parent)
    finished = ctcasr(command, f"data.root={moved}")
    said = finished.stdout + finished.stderr
    assert said.count(".wav does not exist") == 3
    assert ("40 like these" if command == "check" else "30 utterances in all") in said
    assert "add " + system.quoted(f"data.audio_root={moved / 'audio'}") in said


def test_audio_root(moved, tmp_path):
    for root in (moved / "audio", moved / "audio" / "wav"):
        assert listed(moved, audio_root=root)["test"][0] == (
            str(moved / "audio/wav/u30.wav"),
            "hello",
        )
    with pytest.raises(InputError, match=rf"has none of the recordings.*my data\{os.sep}audio"):
        listed(moved, audio_root=moved)

    (tmp_path / "m.csv").write_text("audio,text\nC:\\rec\\ana\\1.wav,a\nC:\\rec\\ben\\1.wav,b")
    touch(tmp_path / "new/ana/1.wav", tmp_path / "new/ben/1.wav")
    assert listed(tmp_path / "m.csv", audio_root=tmp_path / "new")["train"][1][0] == str(
        tmp_path / "new/ben/1.wav"
    )
    with pytest.raises(InputError, match="would both be"):
        listed(tmp_path / "m.csv", audio_root=tmp_path / "new/ana")


@pytest.mark.parametrize("name", ["wav.SCP", "WAV.SCP"])
def test_kaldi_s_list_may_be_in_upper_case(tmp_path, name):
    kaldi(tmp_path / "train", ["a", "b"])
    (tmp_path / "train/wav.scp").rename(tmp_path / "train" / name)
    assert [each.id for each in load_corpus(tmp_path, dev_fraction=0).train] == ["a", "b"]
