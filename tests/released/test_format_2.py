"""Every kind of folder that the release of format 2 stored must open, and mean the same.

``scripts/store_release.py`` made ``format-2`` with that release, and says what each folder is.
``computed.json`` and ``log-probs.safetensors`` are what that release computed from them.
"""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import yaml
from commands import ctcasr
from safetensors.numpy import load_file
from torch.optim.optimizer import register_optimizer_step_post_hook

from ctcasr import Recognizer
from ctcasr.models.loading import load_normalizer

STORED = Path(__file__).parent / "format-2"
THEN = json.loads((STORED / "computed.json").read_bytes())
MODELS = list(THEN["models"])
FINISHED_RUNS = sorted(path.parent.name for path in STORED.glob("*/results.json"))
CORPUS = "data.root=corpus/manifest.csv"

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    """With one thread, as the release had."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def resume(run, *changes):
    given = yaml.safe_load(Path(run, "config.yaml").read_bytes())["overrides"]
    given |= dict(change.split("=") for change in changes)
    return ctcasr("train", *(f"{key}={value}" for key, value in given.items()))


def dev_ids(model):
    finished = ctcasr("evaluate", f"model={model}", CORPUS, "data.split=dev", "save=dev.trn")
    assert finished.status == 0, finished.stderr
    lines = Path("dev.trn").read_text(encoding="utf-8").splitlines()
    return sorted(line.rpartition("(")[2].rstrip(")") for line in lines)


@pytest.mark.parametrize("name", MODELS)
def test_the_model_gives_the_same_outputs(name):
    recognizer, probe = Recognizer.load(STORED / name, device="cpu"), STORED / THEN["probe"]
    assert recognizer.tokens == THEN["models"][name]["tokens"]
    expected = load_file(STORED / "log-probs.safetensors")[name]
    np.testing.assert_allclose(recognizer.log_probs(probe), expected, atol=1e-3)
    assert recognizer.transcribe(probe).text == THEN["models"][name]["text"]


@pytest.mark.parametrize("name", ["streaming", "streaming-exported"])
def test_the_model_streams_the_same_text(name):
    samples, rate = soundfile.read(STORED / THEN["probe"], dtype="float32")
    stream = Recognizer.load(STORED / name, device="cpu").stream(rate)
    ended = [each for block in np.array_split(samples, 7) for each in stream.feed(block)]
    assert [each.text for each in [*ended, *stream.finish()]] == THEN["models"][name]["streamed"]


@pytest.mark.parametrize("name", MODELS)
def test_the_model_keeps_unicode_v2(name):
    assert load_normalizer(STORED / name).version == "unicode-v2"


def test_unicode_v2_gives_the_same_text():
    normalize = load_normalizer(STORED / "tuned")
    assert {text: normalize(text) for text in THEN["normalized"]} == THEN["normalized"]


@pytest.mark.parametrize("run", FINISHED_RUNS)
def test_the_run_goes_on_for_another_epoch(in_a_copy, run):
    finished = resume(run, "train.epochs=2")
    assert finished.status == 0, finished.stderr
    assert "Resuming after 1 epochs" in finished.stderr
    assert load_normalizer(run).version == "unicode-v2"


def test_a_run_that_was_given_settings_which_are_gone_resumes_without_them(in_a_copy):
    config = yaml.safe_load((path := Path("pieces/config.yaml")).read_bytes())
    given = [f"{key}={value}" for key, value in config["overrides"].items()]
    config["overrides"] |= {"train.cache_features": "false", "augment.noise_babble": "0.5"}
    config["train"]["cache_features"], config["augment"]["noise_babble"] = False, 0.5
    path.write_text(yaml.safe_dump(config))
    finished = ctcasr("train", *given, "train.cache=false")
    assert "Resuming after 1 epochs" in finished.stderr
    assert "began with augment.noise_babble" in finished.stderr


def test_a_run_stopped_mid_epoch_ends_as_its_release_ended_it(in_a_copy):
    """It is stopped once more on the way, so that a newer checkpoint has to carry it too."""
    then = THEN["ended"]
    with register_optimizer_step_post_hook(lambda *_: signal.raise_signal(signal.SIGINT)):
        assert f"after 1 epochs and {then['stopped_at']} steps" in resume("stopped").stderr
    assert f"after 1 epochs and {then['stopped_at'] + 1} steps" in resume("stopped").stderr
    last = json.loads(Path("stopped/metrics.jsonl").read_bytes().splitlines()[-1])
    for key in ("step", "loss", "dev_loss"):
        assert last[key] == pytest.approx(then[key], rel=1e-4)
    biases = load_file("stopped/model/model.safetensors")["output.bias"]
    np.testing.assert_allclose(biases, then["output_bias"], atol=1e-4)


def test_what_the_run_held_out_is_still_its_dev_split(in_a_copy):
    assert dev_ids("tuned") == THEN["held_out"]


def test_fine_tuning_keeps_what_was_held_out_and_the_normalisation(in_a_copy):
    other_split = "data.dev_fraction=0.3"  # which a run that had forgotten would follow
    finished = ctcasr("train", "init=tuned", CORPUS, other_split, "train.epochs=1", "out=next")
    assert finished.status == 0, finished.stderr
    assert dev_ids("next") == THEN["held_out"]
    assert load_normalizer("next").version == "unicode-v2"
