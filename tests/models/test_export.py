import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from commands import ctcasr

from ctcasr import Recognizer
from ctcasr.audio.settings import FeatureSettings
from ctcasr.models.loading import load_pretrained
from ctcasr.models.network import ModelConfig, Network

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnx")
pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")

# What the manual's install command leaves out.
ABSENT = "torch torchaudio transformers matplotlib jinja2 safetensors onnx av regex"


def export(model, out, *settings):
    finished = ctcasr("export", f"model={model}", f"out={out}", *settings)
    assert finished.status == 0, finished.stderr
    return out


@pytest.fixture(scope="module")
def exported(demo_run, tmp_path_factory):
    return export(demo_run, tmp_path_factory.mktemp("onnx"))


def evaluated(model, *settings):
    return ctcasr("evaluate", f"model={model}", "format=json", *settings).json()


def test_transcripts_match_and_int8_is_close(demo_run, exported, tmp_path):
    wanted = evaluated(demo_run, f"save={tmp_path}/torch.trn")
    evaluated(exported, f"save={tmp_path}/onnx.trn")
    assert (tmp_path / "onnx.trn").read_text() == (tmp_path / "torch.trn").read_text()
    small = export(demo_run, tmp_path / "int8", "int8=true")
    assert abs(evaluated(small)["wer"] - wanted["wer"]) < 1
    assert (small / "model.onnx").stat().st_size < 0.65 * (exported / "model.onnx").stat().st_size


@pytest.mark.parametrize("samples", [1, 479, 480, 16001, 500_000])
def test_the_graph_alone_takes_a_waveform_of_any_length(demo_run, demo_corpus, exported, samples):
    waveform = np.resize(demo_corpus.train[0].read(16000)[8000:], samples)
    session = onnxruntime.InferenceSession(exported / "model.onnx")
    [theirs] = session.run(["log_probs"], {"waveform": waveform})
    [ours] = Recognizer.load(demo_run)._model.log_probs([waveform])
    np.testing.assert_allclose(np.exp(theirs), np.exp(ours), atol=1e-3)


def test_it_runs_with_its_language_model_and_without_torch(demo_run, demo_corpus, clear, tmp_path):
    model = shutil.copytree(demo_run / "model", tmp_path / "model")
    ctcasr("lm", demo_corpus.root, f"out={tmp_path}/lm.arpa")
    weights = "decoder.lm_weight=0.5", "decoder.word_bonus=1", "decoder.unknown_penalty=1"
    ctcasr("tune", f"model={model}", f"decoder.lm={tmp_path}/lm.arpa", *weights)
    out = export(model, tmp_path / "onnx")
    shutil.rmtree(model)
    utterance = clear[0]
    soundfile.write(tmp_path / "a.wav", utterance.read(16000), 16000)
    script = f"import sys; sys.modules.update(dict.fromkeys({ABSENT.split()}))\n"
    script += "from ctcasr.cli.main import main; main()"
    command = [sys.executable, "-c", script, "transcribe", tmp_path / "a.wav"]
    finished = subprocess.run([*command, f"model={out}"], capture_output=True, text=True)
    assert finished.stdout == f"{utterance.text}\n", finished.stderr
    assert "Using the tuned decoder" in finished.stderr
    grammar = f"decoder.grammar=[stop,{utterance.text.upper()}]"
    command[2] = script.replace(", 'regex'", "")  # which the manual adds for a grammar
    finished = subprocess.run([*command, f"model={out}", grammar], capture_output=True, text=True)
    assert finished.stdout == f"{utterance.text.upper()}\n", finished.stderr
    refused = subprocess.run([*command, f"model={demo_run}"], capture_output=True, text=True)
    assert "pip install torch" in refused.stderr


OURS = {
    "graves": {"name": "graves", "cells": 16, "layers": 1},
    "one convolution": {"name": "bilstm", "channels": 0, "cells": 16, "layers": 1},
}


@pytest.mark.parametrize("kind", ["wav2vec2", "wav2vec2-conformer", "fine-tuned", *OURS])
def test_other_models(published, tmp_path, kind):
    model = tmp_path / "model"
    if kind in OURS or kind == "fine-tuned":
        if kind in OURS:
            network = Network(ModelConfig(OURS[kind], FeatureSettings(), "chars", ["_"], False))
        else:
            network = load_pretrained(published(), {}).network
        network.relabel(replace(network.config, tokens=[*"ab _"]))
        network.save(model)
    else:
        shutil.copytree(published(kind), model)
    (model / "pieces.model").write_bytes(b"pieces")
    ours, theirs = Recognizer.load(model), Recognizer.load(export(model, tmp_path / "onnx"))
    assert (theirs.tokens, theirs.blank) == (ours.tokens, ours.blank)
    assert (tmp_path / "onnx/pieces.model").read_bytes() == b"pieces"
    waveform = np.random.default_rng(0).normal(0, 0.1, 20000) * np.linspace(0, 1, 20000)
    wanted = ours.log_probs(waveform, 16000)
    np.testing.assert_allclose(theirs.log_probs(waveform, 16000), wanted, atol=2e-3)
    if kind in ("fine-tuned", "graves"):  # which have between them all that is quantised
        small = Recognizer.load(export(model, tmp_path / "int8", "int8=true"))
        assert np.abs(np.exp(small.log_probs(waveform, 16000)) - np.exp(wanted)).max() < 0.1


def test_what_is_refused(exported, demo_run, tmp_path):
    assert "is not empty" in ctcasr("export", f"model={demo_run}", f"out={exported}").stderr
    assert (
        "is an exported model" in ctcasr("export", f"model={exported}", f"out={tmp_path}/x").stderr
    )
    assert not list(tmp_path.iterdir())
    assert "is an exported model" in ctcasr("train", f"init={exported}", f"out={tmp_path}/r").stderr
    broken = shutil.copytree(exported, tmp_path / "broken")
    (broken / "model.onnx").write_bytes((broken / "model.onnx").read_bytes()[:999])
    assert "model.onnx is damaged" in ctcasr("evaluate", f"model={broken}").stderr
    assert json.loads((exported / "model.json").read_bytes())["format_version"] == 3


@pytest.mark.slow
def test_the_dynamo_exporter(tiny_run, demo_corpus, tmp_path):
    pytest.importorskip("onnxscript")
    pytest.importorskip("torch", minversion="2.10")
    done = ctcasr("export", f"model={tiny_run}", f"out={tmp_path}/onnx", "exporter=dynamo")
    assert done.status == 0, done.stderr
    waveform = demo_corpus.train[0].read(16000)
    ours, theirs = (
        Recognizer.load(x).log_probs(waveform, 16000) for x in (tiny_run, tmp_path / "onnx")
    )
    np.testing.assert_allclose(theirs, ours, atol=1e-3)
