"""What a release stored must open in every later one, and mean the same.

``format-1`` is a run of one epoch on the demo corpus, which was then tuned and exported.
``heard.json`` is what the release that stored it heard in ``chirp()``.
"""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml
from commands import ctcasr
from safetensors.numpy import load_file
from torch.optim.optimizer import register_optimizer_step_post_hook

from ctcasr import Recognizer, Utterance

RUNS = sorted(Path(__file__).parent.glob("format-1"))


def chirp():
    rising = np.sin(np.arange(4000) ** 2 / 3000)
    return np.pad(rising, (0, 4000)) / 2


@pytest.mark.filterwarnings("ignore:This is a demo model")
@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
@pytest.mark.parametrize("folder", ["model", "exported"])
def test_the_model_and_its_decoder_hear_the_same(run, folder):
    heard = json.loads((run / "heard.json").read_bytes())
    recognizer = Recognizer.load(run / folder, device="cpu")
    blanks = recognizer.log_probs(chirp(), 16000)[:, recognizer.blank]
    np.testing.assert_allclose(blanks, heard["blank_log_probs"], atol=1e-3)
    assert recognizer.transcribe(chirp(), 16000).text == heard["text"]


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_the_run_resumes(run, tmp_path):
    given = yaml.safe_load((run / "config.yaml").read_bytes())["overrides"]
    given |= {"out": shutil.copytree(run, tmp_path / "run"), "train.epochs": 2}
    finished = ctcasr("train", *(f"{key}={value}" for key, value in given.items()))
    assert finished.status == 0
    assert "Resuming after 1 epochs" in finished.stderr
    assert "lowercase-v1" in (tmp_path / "run" / "model" / "model.json").read_text()


@pytest.mark.slow
def test_a_run_stopped_mid_epoch_goes_on_as_its_release_would_have(tmp_path, monkeypatch):
    """``stopped-1`` has a frozen half. ``then.json`` is where it lay and how its release ended it.

    It is stopped once more on the way, so that a newer checkpoint has to carry all that too.
    """
    source = Path(__file__).parent / "stopped-1"
    then = json.loads((source / "then.json").read_bytes())
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(source, Path(then["folder"]))
    with register_optimizer_step_post_hook(lambda *_: signal.raise_signal(signal.SIGINT)):
        assert "after 0 epochs and 5 steps" in ctcasr(*then["command"]).stderr
    assert "after 0 epochs and 6 steps" in ctcasr(*then["command"]).stderr
    ended = json.loads((run / "metrics.jsonl").read_bytes())
    assert ended["step"] == then["step"]
    assert ended["loss"] == pytest.approx(then["loss"], rel=1e-4)
    biases = load_file(run / "model" / "model.safetensors")["output.bias"]
    np.testing.assert_allclose(biases, then["output_bias"], atol=1e-4)


@pytest.mark.filterwarnings("ignore:This is a demo model")
@pytest.mark.slow
def test_a_stored_model_keeps_its_normalisation_when_scored_or_fine_tuned(tmp_path):
    utterance = Utterance("a", str(tmp_path / "a.wav"), "pel·lícules")
    soundfile.write(utterance.audio, chirp(), 16000)
    for folder in ("model", "exported"):
        assert Recognizer.load(RUNS[0] / folder).evaluate([utterance]).reference_length == 2
    small = "data.train=[dev]", "data.dev=[test]", "train.epochs=1"
    ctcasr("train", f"init={RUNS[0]}", f"out={tmp_path}/run", *small)
    stored = json.loads((tmp_path / "run" / "model" / "model.json").read_bytes())
    assert stored["normalization"] == "lowercase-v1"
