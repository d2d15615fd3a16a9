import json
import shutil
from pathlib import Path

import pytest
from commands import ctcasr

from ctcasr.evaluation.weight_search import search_weights
from ctcasr.models.network import Network


def test_the_search_finds_a_planted_minimum_and_keeps_fixed_weights():
    planted = {
        "lm_weight": 1.35,
        "word_bonus": -4.25,
        "unknown_penalty": 3.5,
        "blank_penalty": 1.75,
    }

    def distance(weights):
        return sum((weights[name] - x) ** 2 for name, x in planted.items())

    assert search_weights(distance, {}) == pytest.approx(planted)
    assert search_weights(distance, {"word_bonus": 9}) == pytest.approx(planted | {"word_bonus": 9})


@pytest.fixture(scope="module")
def lm(tmp_path_factory, demo_corpus):
    path = tmp_path_factory.mktemp("lm") / "lm.arpa"
    assert ctcasr("lm", demo_corpus.root, f"out={path}").status == 0
    return path


def test_tuning_runs_the_model_once_and_is_used_afterwards(demo_run, lm, tmp_path, monkeypatch):
    folder = shutil.copytree(demo_run / "model", tmp_path / "model")
    copy = Path(shutil.copy(lm, tmp_path))
    heard, log_probs = [], Network.log_probs
    monkeypatch.setattr(Network, "log_probs", lambda m, x: heard.extend(x) or log_probs(m, x))
    tuned = ctcasr("tune", f"model={folder}", f"decoder.lm={copy}", "format=json").json()
    assert len(heard) == tuned["utterances"] == 100
    assert json.loads((folder / "decoder.json").read_bytes())["lm_weight"] == tuned["lm_weight"]

    copy.unlink()
    model = f"model={folder.rename(tmp_path / 'moved')}"
    assert ctcasr("evaluate", model, "data.split=dev", "format=json").json()["wer"] == tuned["wer"]
    greedy = ctcasr("evaluate", model, "decoder=greedy", "format=json").json()
    assert greedy == json.loads((demo_run / "results.json").read_bytes())["test"]
    assert ctcasr("evaluate", model, "format=json").json()["wer"] < greedy["wer"]


def test_what_tune_refuses(demo_run, lm, tmp_path):
    tune = "tune", f"model={demo_run}", f"decoder.lm={lm}"
    for split in ("test", "all"):
        assert "must not choose settings" in ctcasr(*tune, f"data.split={split}").stderr
    (tmp_path / "mine").touch()
    assert "is not empty" in ctcasr(*tune, f"out={tmp_path}").stderr
    greedy = ctcasr("evaluate", f"model={demo_run}", "decoder=greedy", f"decoder.lm={lm}")
    assert "no use for decoder.lm" in greedy.stderr
