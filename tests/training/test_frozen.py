"""``+recipe=frozen``: the choice of encoder, its one pass over the speech, and the report."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from commands import ctcasr, run_config
from tiny_models import save_encoder

from ctcasr import Recognizer, load_corpus
from ctcasr.models.pretrained import transfer
from ctcasr.text import Normalizer
from ctcasr.training import sizing

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")


@pytest.fixture
def train(tmp_path, monkeypatch):
    save_encoder(source := tmp_path / "whisper", "whisper")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(manifest, out, *more):
        given = f"data.root={manifest}", f"init={source}", f"out={tmp_path / out}", *more
        return ctcasr("train", "+recipe=frozen", *given, "train.epochs=2", "encoder.lstm_cells=8")

    return run


@pytest.mark.slow
def test_speech_is_encoded_once_for_all_runs(train, small_manifest, tmp_path, monkeypatch):
    passes, energies = [], transfer.FrozenLayers.energies
    monkeypatch.setattr(
        transfer.FrozenLayers, "energies", lambda *given: passes.append(1) or energies(*given)
    )
    said = train(small_manifest, "plain", "augment.copies=0").stderr
    assert f"MB to {tmp_path / 'cache/ctcasr'}" in said
    assert len(passes) == 24 + 4 + 4
    assert "augment.copies=1.0" in train(small_manifest, "first").stderr
    assert 0 < (passages := len(passes) - (24 + 4 + 4)) < 24
    moved = shutil.copytree(small_manifest.parent, tmp_path / "moved") / small_manifest.name
    assert train(moved, "second").status == 0
    assert len(passes) == 24 + 4 + 4 + passages

    reported = json.loads((tmp_path / "second/results.json").read_bytes())["test"]
    del reported["greedy"]
    evaluated = Recognizer.load(tmp_path / "second").evaluate(load_corpus(small_manifest)["test"])
    assert reported == evaluated.as_dict()


def test_a_full_disk_is_found_before_the_encoder_runs(train, small_manifest, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    finished = train(small_manifest, "run")
    assert finished.status == 2
    assert "train.cache=DIR on another disk" in finished.stderr


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "large-v3-turbo"),
        ({"train.minutes": "0.5"}, "small"),
        ({"train.minutes": "0.5", "init": "openai/whisper-large-v3-turbo"}, "large-v3-turbo"),
    ],
)
def test_a_short_budget_gets_a_smaller_whisper(small_manifest, monkeypatch, given, expected):
    monkeypatch.setattr(sizing, "encoding_cost", lambda width, *_: width / 1000)
    config = run_config({"recipe": "frozen", **given})
    group = SimpleNamespace(device=torch.device("cpu"), size=1)
    corpus = load_corpus(small_manifest)
    chosen = sizing.affordable_init(config.settings, config.overrides, corpus, group)
    assert chosen == f"openai/whisper-{expected}"


def test_little_speech_gets_a_small_bilstm_unless_its_size_is_given(small_manifest):
    config = run_config({"recipe": "frozen", "encoder.lstm_inputs": "50"})
    train = load_corpus(small_manifest).train
    [(settings, _)] = sizing.sizes_for(config.settings, config.overrides, train, Normalizer())
    assert settings.encoder == {"method": "bilstm", "lstm_inputs": 50, "lstm_cells": 64}
