"""What differs between systems behaves the same on each. The wheels' workflow runs these on all."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ctcasr import NgramModel, system
from ctcasr.audio import read_audio
from ctcasr.files import storage
from ctcasr.files.ledger import Output
from ctcasr.lattice._batch import supported_instruction_sets

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="it is about Windows")
NAME = "ሰላም kawsay ñ"  # in no one code page


def test_a_lock_keeps_out_others_until_it_is_closed_but_lets_them_read(tmp_path):
    (path := tmp_path / NAME).write_bytes(b"text")
    with path.open("ab") as second:
        with path.open("ab") as first:
            assert system.lock(first, wait=False)
            assert not system.lock(second, wait=False)
            assert path.read_bytes() == b"text"
        assert system.lock(second, wait=True)


def test_a_locked_folder_keeps_a_second_writer_waiting(tmp_path):
    order = []

    def second():
        with system.locked(tmp_path / "."):
            order.append("second")

    with system.locked(tmp_path):
        (thread := threading.Thread(target=second)).start()
        thread.join(0.2)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_two_writers_of_one_file_leave_a_whole_one_and_nothing_else(tmp_path):
    path = tmp_path / NAME
    with storage.replacing(path) as first:
        first.write(b"first\n")
        storage.write_bytes(path, b"second")
        assert path.read_bytes() == b"second"
    assert path.read_bytes() == b"first\n"
    assert list(tmp_path.iterdir()) == [path]


def test_a_language_model_can_be_replaced_while_it_is_in_use(tmp_path):
    NgramModel.estimate(["a b"], order=2).save(path := tmp_path / "lm.bin")
    loaded = NgramModel.load(path)
    before = loaded.log10_prob("a b")
    NgramModel.estimate(["b a", "c"], order=2).save(path)
    assert loaded.log10_prob("a b") == before != NgramModel.load(path).log10_prob("a b")


def test_a_pipe_tells_waiting_bytes_from_silence_and_from_its_end():
    reading, writing = os.pipe()
    assert system.bytes_waiting(reading, 0.01) is None
    os.write(writing, b"abc")
    os.close(writing)
    assert system.bytes_waiting(reading, 1) == 3
    os.read(reading, 3)
    assert system.bytes_waiting(reading, 1) == 0
    os.close(reading)


def test_audio_is_read_under_any_name(tmp_path):
    soundfile.write(path := tmp_path / f"{NAME}.wav", np.full(160, 0.5), 16000)
    assert read_audio(path, 16000).tolist() == [0.5] * 160


def test_messages_are_utf8_whatever_the_consoles_encoding():
    command = [sys.executable, "-m", "ctcasr", "transcribe", f"{NAME}=1", f"--{NAME}"]
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252"}
    finished = subprocess.run(command, env=legacy, capture_output=True)
    assert finished.returncode == 2
    assert NAME.encode() in finished.stderr


@on_windows
def test_patterns_and_single_quotes_work_as_in_a_posix_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b [1].wav", "a [1].wav", "a 1.wav"):
        (tmp_path / name).touch()
    words = ["* [1].wav", "'lm.text=[a.txt]'", "keywords=[harvest*]", "'*.wav'", "*.mp3"]
    wanted = ["a [1].wav", "b [1].wav", "lm.text=[a.txt]", "keywords=[harvest*]", "*.wav", "*.mp3"]
    assert system.expanded(words) == wanted


@on_windows
def test_a_result_is_kept_beside_a_file_that_another_program_has_open(tmp_path):
    Output(path := tmp_path / "drafts.csv", "draft").write(b"old")
    with path.open("rb"):
        Output(path, "draft").write(b"new")
    assert (path.read_bytes(), (tmp_path / "drafts.new.csv").read_bytes()) == (b"old", b"new")


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="it asks Linux")
def test_the_instruction_sets_are_those_that_the_system_lists():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"avx512": {"avx512f", "avx512dq"}, "avx2": {"avx2", "fma"}, "portable": set()}
    assert supported_instruction_sets() == [name for name in needs if needs[name] <= flags]
