"""One rule for every output: write over only what we wrote and nobody changed, unless told to."""

import csv
import errno
import hashlib
import os
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from commands import ctcasr

from ctcasr import Recognizer, system
from ctcasr.files import storage
from ctcasr.files.ledger import NAME, Output

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")

RELEASED = Path(__file__).parents[1] / "released/format-1"
MODEL = f"model={RELEASED}/model", "decoder=greedy"
SCORING = "evaluate", "ref=ref.txt", "hyp=hyp.txt"
COMMANDS = {
    "out.trn": (*SCORING, "save=out.trn"),
    "out.html": (*SCORING, "report=out.html"),
    "out.arpa": ("lm", "ref.txt", "out=out.arpa"),
    "out.csv": ("transcribe", *MODEL, "a.wav", "format=csv", "out=out.csv"),
    "aligned.csv": ("align", MODEL[0], "a.wav", "hyp.txt", "format=csv", "out=aligned.csv"),
    "out/a.srt": ("transcribe", *MODEL, "a.wav", "format=srt", "out=out"),
    "out/a.json": ("align", MODEL[0], "a.wav", "hyp.txt", "out=out"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        soundfile.write(f"{name}.wav", np.sin(np.arange(16000) ** 2 / 9000) / 2, 16000)
    Path("ref.txt").write_text("the cat ran\n")
    Path("hyp.txt").write_text("the dog\n")


def done(*arguments):
    finished = ctcasr(*arguments)
    assert finished.status == 0, finished.stderr
    return finished


def drafted(sheet):
    """The recordings that have rows in it."""
    if sheet.endswith(".xlsx"):
        rows = list(pytest.importorskip("openpyxl").load_workbook(sheet).active.values)
    else:
        rows = list(csv.reader(Path(sheet).read_text("utf-8-sig").splitlines()))
    return "".join(sorted({Path(row[0]).stem for row in rows[1:]}))


def before_recording(monkeypatch, number, action):
    """Do something as ``transcribe`` comes to a recording, counted from 1."""
    transcribe, calls = Recognizer.transcribe, []

    def patched(*arguments, **options):
        calls.append(None)
        if len(calls) == number:
            action()
        return transcribe(*arguments, **options)

    monkeypatch.setattr(Recognizer, "transcribe", patched)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_file_is_replaced_only_if_it_is_as_we_left_it_or_we_are_told_to(name):
    path, command = Path(name), COMMANDS[name]
    done(*command)
    os.utime(path, (0, 0))
    done(*command)
    assert path.stat().st_mtime > 0

    path.write_text("corrected")
    kept = ctcasr(*command)
    assert kept.status == (0 if name.startswith("out/") else 2)
    assert f"{Path(name)} has been edited" in kept.stderr
    assert "overwrite=true" in kept.stderr
    assert path.read_text() == "corrected"
    done(*command, "overwrite=true")
    assert path.read_bytes() != b"corrected"


def test_one_kind_of_output_does_not_replace_another():
    done(*COMMANDS["out.arpa"])
    assert "is a language model, not a report" in ctcasr(*SCORING, "report=out.arpa").stderr
    assert "two outputs" in ctcasr(*SCORING, "report=both", "save=./both").stderr
    assert Path("out.arpa").read_text().lstrip().startswith("\\data\\")


@pytest.mark.posix
def test_an_input_a_model_or_a_checkpoint_is_not_replaced_even_when_told_to():
    shutil.copytree(RELEASED, "run")
    Path("link").symlink_to("ref.txt")
    parts = [*Path("run").glob("checkpoints/*"), *Path("run").glob("model/*"), Path("link")]
    for path in parts:
        before = path.read_bytes()
        assert ctcasr(*SCORING, f"save={path}", "overwrite=true").status == 2
        assert path.read_bytes() == before


def test_an_exported_model_is_replaced_only_when_told_to():
    pytest.importorskip("onnx")
    shutil.copytree(RELEASED / "exported", "old")
    shutil.copytree(RELEASED / "model", "new", ignore=shutil.ignore_patterns("decoder*"))
    Path("old/LICENSE").write_text("mine")
    assert "overwrite=true" in ctcasr("export", "model=new", "out=old").stderr
    assert "is not empty" in ctcasr("export", "model=new", "out=new", "overwrite=true").stderr
    done("export", "model=new", "out=old", "overwrite=true")
    assert Path("old/LICENSE").read_text() == "mine"
    assert not list(Path("old").glob("decoder*"))
    done("transcribe", "model=old", "a.wav")


def test_a_ledger_of_the_release_is_understood():
    """It has a digest on each line, of the path within the folder, a zero byte and the content."""
    Path("in/deep").mkdir(parents=True)
    Path("out/deep").mkdir(parents=True)
    for name in "ab":
        shutil.copy(f"{name}.wav", "in/deep")
    names = "deep/a.txt", "deep/b.txt", "manifest.csv"
    digests = (hashlib.sha256(f"{name}\0old".encode()).hexdigest() for name in names)
    Path("out", NAME).write_text("".join(f"{each}\n" for each in digests))
    for name, text in zip(names, ["old", "corrected", "old"], strict=True):
        Path("out", name).write_text(text)
    done("transcribe", *MODEL, "in", "out=out")
    done("transcribe", *MODEL, "in", "out=out", "format=csv")
    assert Path("out/deep/a.txt").read_text() != "old"
    assert Path("out/deep/b.txt").read_text() == "corrected"
    assert drafted("out/manifest.csv") == "ab"


def test_a_model_card_that_the_release_wrote_is_ours():
    card = RELEASED.with_name("format-2") / "conformer/model/README.md"
    assert Output(card, "model card").objection() is None
    assert Output(card, "report").objection()


def test_a_ledger_that_is_torn_anywhere_forgets_only_its_last_file():
    for name in ("first", "second"):
        Output(Path(name), "draft").write(b"words")
    whole = Path(NAME).read_bytes()
    for length in range(whole.rindex(b"{"), whole.rindex(b"}") + 1, 7):
        Path(NAME).write_bytes(whole[:length] + b"\0\xff" * (length % 2))
        Output(Path("third"), "draft").write(b"%d" % length)
        known = [not Output(Path(x), "draft").objection() for x in ("first", "second", "third")]
        assert known == [True, False, True]


@pytest.mark.parametrize(
    ("kind", "number"),
    [("xlsx", signal.SIGINT), *(("csv", x) for x in (system.TERMINATE, *system.HANG_UP))],
)
def test_an_interrupted_run_saves_its_sheet_and_spares_a_fuller_one(monkeypatch, kind, number):
    if kind == "xlsx":
        pytest.importorskip("xlsxwriter")
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("the tests were started with this signal ignored")
    command = "transcribe", *MODEL, ".", f"format={kind}", f"out=week.{kind}"
    before_recording(monkeypatch, 3, lambda: signal.raise_signal(number))
    assert ctcasr(*command).status == 128 + number
    assert drafted(f"week.{kind}") == "ab"
    done(*command)
    before_recording(monkeypatch, 2, lambda: signal.raise_signal(number))
    assert ctcasr(*command).status == 128 + number
    assert (drafted(f"week.{kind}"), drafted(f"week.new.{kind}")) == ("abc", "a")


def test_a_correction_that_is_saved_during_the_run_is_kept(monkeypatch):
    done(*COMMANDS["out.csv"])
    before_recording(monkeypatch, 1, lambda: Path("out.csv").write_text("corrected"))
    assert "Writing" in done(*COMMANDS["out.csv"]).stderr
    assert (Path("out.csv").read_text(), drafted("out.new.csv")) == ("corrected", "a")


def test_runs_into_one_folder_each_keep_their_sheet():
    for name in "ab":
        done("transcribe", *MODEL, f"{name}.wav", "format=csv", "out=out")
    assert (drafted("out/manifest.csv"), drafted("out/manifest.new.csv")) == ("a", "b")
    done("transcribe", *MODEL, "c.wav", "format=csv", "out=out/manifest.csv")
    assert drafted("out/manifest.csv") == "c"


def test_writers_of_one_file_at_once_each_leave_a_whole_one():
    outputs = [Output(Path("out/a.txt"), "draft") for _ in range(8)]
    contents = [bytes([number]) * 100_000 for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(Output.write, outputs, contents))
    assert [each.path.read_bytes() for each in outputs] == contents
    assert len(list(Path("out").iterdir())) == 8 + 1
    assert not any(Output(each.path, "draft").objection() for each in outputs)


@pytest.mark.parametrize("has_locks", [True, False])
def test_two_writers_never_share_a_partial_file(monkeypatch, has_locks):
    def no_locks(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    if not has_locks:
        monkeypatch.setattr(system, "lock", no_locks)
    with storage.replacing(path := Path("file")) as first:
        first.write(b"the first")
        first.flush()
        storage.write_bytes(path, b"second")
        assert path.read_bytes() == b"second"
    assert path.read_bytes() == b"the first"


@pytest.mark.posix
def test_a_file_keeps_its_permissions_and_its_links():
    Output(Path("file"), "draft").write(b"old")
    Path("file").chmod(0o600)
    Path("link").symlink_to("file")
    Output(Path("link"), "draft").write(b"new")
    assert Path("link").is_symlink()
    assert (Path("file").read_bytes(), stat.S_IMODE(Path("file").stat().st_mode)) == (b"new", 0o600)
