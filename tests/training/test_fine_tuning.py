"""Starting from a trained model, and from an encoder of one's own."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import FOR_TONES, ctcasr
from safetensors.torch import load_file
from tiny_models import save_tiny

from ctcasr import Recognizer

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")
STILL = "train.epochs=1", "train.learning_rate=1e-12"
WAVEFORM = np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32)


@pytest.fixture
def train(small_manifest, tmp_path):
    def run(*settings, data=small_manifest):
        finished = ctcasr("train", f"data.root={data}", f"out={tmp_path}/run", *settings)
        assert finished.status == 0, finished.stderr
        return finished

    return run


def stored(run):
    tokens = json.loads((run / "model" / "model.json").read_bytes())["tokens"]
    return tokens, load_file(run / "model" / "model.safetensors")


def test_a_model_keeps_its_letters_and_gains_new_ones(train, demo_run, small_manifest, tmp_path):
    manifest = shutil.copytree(small_manifest.parent, tmp_path / "data") / "manifest.csv"
    rows = [line.split(",") for line in manifest.read_text().splitlines()]
    rows[1:] = [[audio, text.replace("a", "å"), split] for audio, text, split in rows[1:]]
    manifest.write_text("\n".join(map(",".join, rows)), encoding="utf-8")
    assert "1 are new: å" in train(f"init={demo_run}", *STILL, data=manifest).stderr

    (old_tokens, old), (tokens, new) = stored(demo_run), stored(tmp_path / "run")
    assert ("a" in tokens, "å" in tokens) == (True, True)
    for name, weight in new.items():
        if name.startswith("output"):
            kept = [token for token in tokens if token != "å"]
            weight = weight[[tokens.index(token) for token in kept]]
            old[name] = old[name][[old_tokens.index(token) for token in kept]]
        torch.testing.assert_close(weight, old[name])


@pytest.mark.parametrize(("setting", "share"), [("freeze=0.5", 0.5), ("output_first=1", 1)])
def test_frozen_weights_stay(train, tiny_run, tmp_path, setting, share):
    train(f"init={tiny_run}", f"train.{setting}", "train.epochs=1", "train.batch_seconds=8")
    old, new = stored(tiny_run)[1], stored(tmp_path / "run")[1]
    sizes = {name: weight.numel() for name, weight in old.items() if name.startswith("encoder")}
    fixed = sum(size for name, size in sizes.items() if old[name].equal(new[name]))
    assert share - 0.25 < fixed / sum(sizes.values()) <= share
    assert old["encoder.front.projection.weight"].equal(new["encoder.front.projection.weight"])
    assert not old["output.weight"].equal(new["output.weight"])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("wav2vec2", {}),
        ("wav2vec2", {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}),
        *(
            (kind, {})
            for kind in ("hubert", "wavlm", "unispeech", "unispeech-sat", "data2vec-audio")
        ),
    ],
)
@pytest.mark.slow
def test_a_pretrained_model_begins_as_transformers_runs_it(train, tmp_path, kind, options):
    source = save_tiny(tmp_path / "source", kind, **options)
    train("+recipe=finetune", f"init={source}", *STILL)
    theirs, ours = Recognizer.load(source), Recognizer.load(tmp_path / "run")
    names = {" ": "|", "<blank>": "<pad>"}
    columns = [theirs.tokens.index(names.get(token, token.upper())) for token in ours.tokens]
    expected = torch.tensor(theirs.log_probs(WAVEFORM, 16000)[:, columns]).log_softmax(1)
    np.testing.assert_allclose(ours.log_probs(WAVEFORM, 16000), expected, atol=1e-4)


@pytest.mark.slow
def test_a_self_supervised_model_learns_and_resumes_without_its_source(
    train, tones_manifest, tmp_path
):
    source = save_tiny(tmp_path / "source", outputs=False, conv_dim=[32] * 7)
    settings = "+recipe=finetune", f"init={source}", "encoder.dropout=0", *FOR_TONES
    settings += ("train.learning_rate=0.01",)
    train(*settings, "train.steps=100", data=tones_manifest)
    shutil.rmtree(source)
    assert "Resuming after" in train(*settings, "train.steps=140", data=tones_manifest).stderr
    assert json.loads((tmp_path / "run" / "results.json").read_bytes())["test"]["cer"] < 20


def install(folder, name, module, target):
    """What pip would leave in site-packages."""
    (about := folder / f"{module}-1.dist-info").mkdir()
    (about / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[ctcasr.encoders]\n{name} = {module}:{target}\n")


@pytest.mark.slow
def test_the_example_encoder_plugs_in(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[2] / "examples/gru_encoder/gru_encoder.py", tmp_path)
    install(tmp_path, "gru", "gru_encoder", "GRUEncoder")
    monkeypatch.syspath_prepend(tmp_path)
    settings = "encoder=gru", "encoder.cells=48", "encoder.layers=1", "train.epochs=1"
    finished = ctcasr("train", f"out={tmp_path}/run", *settings)
    assert "Padding changes" not in finished.stderr
    model = f"model={tmp_path}/run"
    assert ctcasr("evaluate", model, "format=json").json()["cer"] < 70
    encoder = json.loads((tmp_path / "run/model/model.json").read_bytes())["encoder"]
    assert encoder == {"name": "gru", "cells": 48, "layers": 1, "stride": 3, "chunk": 0}
    assert "Resuming" in ctcasr("train", f"out={tmp_path}/run", *settings).stderr

    command = [sys.executable, "-m", "ctcasr", "evaluate", model]
    elsewhere = subprocess.run(command, capture_output=True, text=True)
    assert "The encoder 'gru' is not installed" in elsewhere.stderr


@pytest.mark.parametrize(
    ("name", "frames", "says"),
    [
        ("leaky", "x + x.mean(1, True)", "Padding changes"),
        ("short", "x[:, 1:]", "must give frames"),
    ],
)
def test_an_encoder_is_held_to_the_protocol(
    small_manifest, tmp_path, monkeypatch, name, frames, says
):
    (tmp_path / f"{name}.py").write_text(
        "import torch\n"
        "class Encoder(torch.nn.Module):\n"
        "    stride, width = 1, 40\n"
        "    def __init__(self, bands): super().__init__()\n"
        f"    def forward(self, x, lengths): return {frames}, lengths\n"
    )
    install(tmp_path, name, name, "Encoder")
    monkeypatch.syspath_prepend(tmp_path)
    settings = f"data.root={small_manifest}", f"out={tmp_path}/run", "train.epochs=1"
    assert says in ctcasr("train", f"encoder={name}", *settings).stderr


def test_a_model_folder_cannot_name_a_module(tiny_run, tmp_path):
    description = shutil.copytree(tiny_run / "model", tmp_path / "model") / "model.json"
    description.write_text(description.read_text().replace('"bilstm"', '"os:system"'))
    assert "'os:system' is not installed" in ctcasr("evaluate", f"model={tmp_path}").stderr


def test_freezing_goes_from_the_input_up(train, tmp_path):
    """Each layer's convolutional block comes before it, though the layers are registered first."""
    sizes = "encoder.channels=4", "encoder.layers=2", "encoder.cells=16", "train.batch_seconds=8"
    train(*sizes, *STILL, f"out={tmp_path}/start")
    train(f"init={tmp_path}/start", "train.freeze=0.58", "train.epochs=1", "train.batch_seconds=8")
    old, new = stored(tmp_path / "start")[1], stored(tmp_path / "run")[1]
    for part in ("front", "blocks.0", "layers.0", "layers.1", "norm"):
        fixed = {old[name].equal(new[name]) for name in old if name.startswith(f"encoder.{part}.")}
        assert fixed == {part[-1] in "t0"}, part


@pytest.mark.parametrize(
    ("recipe", "dropout"), [("encoder: {dropout: 0.4, cells: 9}", 0.4), ("seed: 1", 0.2)]
)
def test_a_recipes_dropout_applies_with_init(train, tiny_run, tmp_path, recipe, dropout):
    (tmp_path / "mine.yaml").write_text(recipe)
    train(f"+recipe={tmp_path}/mine.yaml", f"init={tiny_run}", *STILL)
    encoder = json.loads((tmp_path / "run" / "model" / "model.json").read_bytes())["encoder"]
    assert (encoder["dropout"], encoder["cells"]) == (dropout, 16)
