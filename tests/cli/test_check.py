import numpy as np
import pytest
import soundfile
from commands import ctcasr


def test_every_planted_fault_is_found_and_no_other(tmp_path, tiny_run):
    noise = np.random.default_rng(0).integers(-9000, 9000, (5, 16000), dtype=np.int16)
    sounds = {
        "good.wav": noise[0],
        "copy.flac": noise[0],
        "quiet.wav": noise[1] // 1000,
        "mute.wav": noise[2],
        "brief.wav": noise[3, :1600],
        "later.wav": noise[4],
    }
    for name, samples in sounds.items():
        soundfile.write(tmp_path / name, samples, 16000)
    (tmp_path / "manifest.csv").write_text(
        "audio,text,speaker,split\ngood.wav,aña,ana,train\ncopy.flac,a,ana,train\n"
        "quiet.wav,a,ben,train\nmute.wav,?,ben,train\nbrief.wav,aaa,cy,dev\ngone.wav,a,cy,dev\n"
        "later.wav,a,ana,test\n",
        encoding="utf-8",
    )
    finished = ctcasr("check", f"data.root={tmp_path}", "format=json")
    report = finished.json()
    assert finished.status == 1
    assert {fault["kind"]: fault["subject"] for fault in report["faults"]} == {
        "duplicate": "copy",
        "silent": "quiet",
        "empty_transcript": "mute",
        "too_few_frames": "brief",
        "unreadable": "gone",
        "shared_speaker": "ana",
    }
    assert len(report["faults"]) == 6
    assert report["alphabet"] == {"a": 9, "ñ": 1}
    assert report["splits"]["train"]["hours"] == pytest.approx(4 / 3600)
    assert report["splits"]["train"]["speakers"] == 2
    shown = ctcasr("check", f"data.root={tmp_path}", f"model={tiny_run}").stdout
    assert "unknown_units: good: The model has no unit for: ñ" in shown


def test_a_sound_corpus_passes(small_manifest):
    finished = ctcasr("check", f"data.root={small_manifest}")
    assert finished.status == 0
    assert finished.stdout.endswith("Faults: 0\n")
