"""An encoder from outside the package can do all that ours can, through the protocol alone."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import ctcasr

from ctcasr import InputError, Recognizer, Streaming, Trainer, register_encoder
from ctcasr.audio.settings import FeatureSettings
from ctcasr.models import encoders
from ctcasr.models.network import ModelConfig, Network

EXAMPLE = Path(__file__).parents[2] / "examples/gru_encoder/gru_encoder.py"
GRUEncoder = runpy.run_path(str(EXAMPLE))["GRUEncoder"]
NOISE = np.random.default_rng(0).normal(0, 0.1, 30011).astype(np.float32)


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    monkeypatch.setattr(encoders, "_registered", {"gru": GRUEncoder})


def network(name, **settings):
    torch.manual_seed(0)
    config = ModelConfig({"name": name, **settings}, FeatureSettings(), "chars", [*"ab _"], False)
    return Network(config).eval()


def train(manifest, out, **settings):
    return Trainer(settings={"data.root": manifest, "out": out, "train.epochs": 1} | settings).fit()


def exported(folder):
    pytest.importorskip("onnxruntime")
    finished = ctcasr("export", f"model={folder}", f"out={folder}/onnx")
    assert finished.status == 0, finished.stderr
    return Recognizer.load(folder / "onnx")


def test_the_example_trains_streams_and_exports(small_manifest, tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    settings = {"encoder": "gru", "encoder.cells": 8, "encoder.chunk": 4}
    ours = train(small_manifest, tmp_path, **settings).recognizer
    whole = ours.module(torch.tensor(NOISE)[None], [len(NOISE)])[0][:, 0].detach()
    theirs = exported(tmp_path)
    assert json.loads((tmp_path / "onnx/model.json").read_bytes())["step"]["frames"] == 4
    for each in (ours, theirs):  # which both run it a chunk at a time
        np.testing.assert_allclose(each.log_probs(NOISE, 16000), whole, atol=1e-4)


def test_without_a_chunk_the_example_exports_whole(tmp_path):
    (ours := network("gru", cells=8)).save(tmp_path)
    assert ours.chunked is None
    [expected] = ours.log_probs([NOISE])
    np.testing.assert_allclose(exported(tmp_path).log_probs(NOISE, 16000), expected, atol=1e-4)


class ByFrame(torch.nn.Module):
    """All that the manual of the second release asks of an encoder."""

    stride, width = 1, 6

    def __init__(self, bands):
        super().__init__()
        self.layer = torch.nn.Linear(bands, 6)

    def forward(self, features, lengths):
        return self.layer(features), lengths


def test_an_encoders_own_use_of_the_optional_names_is_no_ability(tmp_path):
    @register_encoder("plain")
    class Plain(ByFrame):
        def __init__(self, bands):
            super().__init__(bands)
            self.streaming, self.front_end = True, torch.nn.Identity()
            self.frozen_weights = torch.nn.Linear(2, 2)

    (plain := network("plain")).save(tmp_path)
    assert (plain.chunked, plain.has_intermediate) == (None, False)
    assert {path.name for path in tmp_path.iterdir()} == {"model.json", "model.safetensors"}


def test_one_with_no_context_or_state_streams_and_exports(tmp_path):
    @register_encoder("stateless")
    class Stateless(ByFrame):
        streaming = Streaming(5)

        def forward_chunk(self, features, remaining, state):
            return self.layer(features), state

    (ours := network("stateless")).save(tmp_path)
    theirs = exported(tmp_path)
    for samples in (1, 799, 800, 961, 30011):
        [expected] = ours.log_probs([NOISE[:samples]])
        np.testing.assert_allclose(theirs.log_probs(NOISE[:samples], 16000), expected, atol=1e-4)


def test_chunks_that_differ_from_the_whole_are_refused_before_training(small_manifest, tmp_path):
    @register_encoder("forgetful")
    class Forgetful(GRUEncoder):
        def forward_chunk(self, features, remaining, state):
            return super().forward_chunk(features, remaining, state)[0], state

    with pytest.raises(InputError, match="same frames from forward_chunk"):
        train(small_manifest, tmp_path, **{"encoder": "forgetful", "encoder.chunk": 4})


def test_inner_layers_go_through_the_same_output_layer():
    @register_encoder("deep")
    class Deep(ByFrame):
        def forward_intermediate(self, features, lengths):
            return *self(features, lengths), features[:, :, :6], features[:, :, 6:12]

    deep, features = network("deep"), torch.randn(2, 7, 40)
    output = deep(features, torch.tensor([7, 3]), intermediate=True)
    for first, log_probs in zip((0, 6), output.intermediate, strict=True):
        expected = deep.output(features[:, :, first : first + 6]).log_softmax(2)
        torch.testing.assert_close(log_probs, expected.transpose(0, 1))


def test_one_that_says_it_does_not_export_is_refused(tmp_path):
    pytest.importorskip("onnxruntime")
    register_encoder("private")(type("Private", (ByFrame,), {"exportable": False}))
    network("private").save(tmp_path)
    refused = ctcasr("export", f"model={tmp_path}", f"out={tmp_path}/onnx")
    assert "cannot be exported" in refused.stderr
