"""Pretrained encoders, taken apart, against transformers' own forward pass."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from commands import ctcasr
from safetensors.torch import load_file
from tiny_models import save_encoder, save_tiny

from ctcasr import InputError, Recognizer
from ctcasr.devices import without_int8
from ctcasr.models.loading import load_pretrained

pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")

KINDS = "whisper", "wav2vec2-bert", "parakeet_encoder", "wav2vec2", "wavlm"
WAVEFORM = torch.tensor(np.random.default_rng(0).normal(0, 0.1, 40000), dtype=torch.float32)


def encoder_from(source, freeze=0, **settings):
    return load_pretrained(source, settings, freeze=freeze).network.encoder.eval()


def encoded(encoder, *waveforms):
    front = encoder.front_end
    features = [front.normalize(front.energies(each)) for each in waveforms]
    batch = torch.nn.utils.rnn.pad_sequence(features, batch_first=True)
    frames, lengths = encoder(batch, torch.tensor(list(map(len, features))))
    return [each[:length] for each, length in zip(frames, lengths, strict=True)]


@pytest.fixture
def train(small_manifest, tmp_path):
    def run(*settings):
        finished = ctcasr("train", f"data.root={small_manifest}", f"out={tmp_path}/run", *settings)
        assert finished.status == 0, finished.stderr
        return finished

    return run


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["layers", "adapters", "full"])
def test_it_begins_as_transformers_runs_it_and_ignores_padding(published_encoder, kind, method):
    folder, theirs, extractor = published_encoder(kind)
    second = WAVEFORM[:16000]
    inputs = extractor(second.numpy(), sampling_rate=16000, return_tensors="pt")
    expected = theirs(**inputs).last_hidden_state[0]
    ours = encoder_from(folder, method=method)
    [alone], [padded, _] = encoded(ours, second), encoded(ours, second, WAVEFORM)
    torch.testing.assert_close(alone, expected, atol=2e-4, rtol=1e-3)
    torch.testing.assert_close(padded, alone, atol=2e-4, rtol=1e-3)


def distance(ours, theirs):
    return float((ours - theirs).norm() / theirs.norm())


@pytest.mark.parametrize("kind", KINDS)
def test_8_bit_layers_are_close_to_float32_on_any_device(published_encoder, kind):
    whole, small = (
        encoder_from(published_encoder(kind)[0], method="bilstm", int8=x) for x in (False, True)
    )
    expected = whole.front_end.energies(WAVEFORM)
    assert 0 < distance(small.front_end.energies(WAVEFORM), expected) < 0.03
    with without_int8():
        assert 0 < distance(small.front_end.energies(WAVEFORM), expected) < 0.03


@torch.no_grad()
def test_a_few_frames_of_silence_stand_for_whispers_padding(published_encoder):
    folder, theirs, extractor = published_encoder("whisper")
    inputs = extractor(WAVEFORM[:4800].numpy(), sampling_rate=16000, return_tensors="pt")
    padded = theirs(**inputs, output_hidden_states=True).hidden_states[2][0, :15]
    fronts = (
        encoder_from(folder, cut=2, int8=False, silence_frames=x).front_end for x in (0, 8, 31)
    )
    none, few, every = (distance(front.energies(WAVEFORM[:4800]), padded) for front in fronts)
    assert few < none / 4
    assert every < 0.02


@pytest.mark.parametrize("kind", KINDS)
def test_frames_are_as_far_apart_as_stated(published_encoder, kind):
    ours = encoder_from(published_encoder(kind)[0], method="layers")
    short, long = encoded(ours, WAVEFORM[:8000], WAVEFORM[: 8000 + 25600])
    assert (len(long) - len(short)) * ours.front_end.frame_seconds == pytest.approx(1.6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rate", [0, 0.3])
def test_dropout_is_set_in_all_that_learns(published_encoder, kind, rate):
    ours = encoder_from(published_encoder(kind)[0], method="full", dropout=rate).train()
    assert {x.p for x in ours.modules() if isinstance(x, torch.nn.Dropout)} <= {rate}
    [once], [again] = (encoded(ours, WAVEFORM[:8000]) for _ in range(2))
    assert once.equal(again) == (rate == 0)


@pytest.mark.parametrize(
    ("method", "freeze", "learning"),
    [
        ("layers", 0, 1),
        ("layers", 0.4, 2),
        ("layers", -3, 3),
        ("adapters", 0, 3),
        ("adapters", -1, 1),
    ],
)
def test_freeze_says_how_many_layers_learn(published_encoder, method, freeze, learning):
    ours = encoder_from(published_encoder("whisper")[0], freeze, method=method)
    assert (len(getattr(ours, method)), ours.front_end.cached) == (learning, 3 - learning)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cut": 4}, "encoder.cut.*at most 3"),
        ({"method": "layers", "freeze": -4}, "train.freeze.*at least -3"),
        ({"freeze": -1}, "train.freeze.*a share"),
        ({"adapter_size": 8}, "encoder.adapter_size.*is for adapters"),
    ],
)
def test_settings_that_do_not_fit_are_refused(published_encoder, settings, message):
    with pytest.raises(InputError, match=message):
        encoder_from(published_encoder("whisper")[0], **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("whisper", "bilstm"),
        ("whisper", "full"),
        ("wav2vec2-bert", "adapters"),
        ("parakeet_encoder", "layers"),
    ],
)
def test_it_trains_resumes_and_loads_without_its_source(train, tmp_path, kind, method):
    save_encoder(source := tmp_path / "source", kind)
    settings = f"init={source}", f"encoder.method={method}", "train.learning_rate=0.01"
    train(*settings, "train.epochs=2")
    frozen = (tmp_path / "run/model/frozen.safetensors").read_bytes()
    shutil.rmtree(source)
    assert "Resuming after 2" in train(*settings, "train.epochs=3").stderr
    first, _, last = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    assert last["dev_loss"] < first["dev_loss"]
    assert (tmp_path / "run/model/frozen.safetensors").read_bytes() == frozen

    recognizer = Recognizer.load(shutil.move(tmp_path / "run/model", tmp_path / "moved"))
    aligned = recognizer.align(WAVEFORM.repeat(20), "the duck", 16000)
    assert [word.word for word in aligned.words] == ["the", "duck"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["whisper", "wav2vec2-bert", "parakeet_encoder"])
def test_a_frozen_encoder_exports(published_encoder, tmp_path, kind):
    pytest.importorskip("onnxruntime")
    network = load_pretrained(published_encoder(kind)[0], {"lstm_cells": 8}).network
    network.relabel(replace(network.config, units="chars", tokens=[*"ab _"]))
    network.save(tmp_path / "model")
    exported = ctcasr("export", f"model={tmp_path}/model", f"out={tmp_path}/onnx")
    assert exported.status == 0, exported.stderr
    ours, theirs = Recognizer.load(tmp_path / "model"), Recognizer.load(tmp_path / "onnx")
    for waveform in (WAVEFORM[:9000], WAVEFORM):
        with without_int8():
            expected = ours.log_probs(waveform, 16000)
        np.testing.assert_allclose(theirs.log_probs(waveform, 16000), expected, atol=1e-3)


def test_mms_goes_on_with_the_adapter_of_its_language(train, published, tmp_path):
    source = published("mms")
    train("+recipe=adapters", f"init={source}:amh", "train.steps=1", "train.learning_rate=1e-12")
    learnt = load_file(tmp_path / "run/model/model.safetensors")
    published = load_file(source / "adapter.amh.safetensors")
    torch.testing.assert_close(
        learnt["encoder.adapters.1.0.linear_1.weight"],
        published["wav2vec2.encoder.layers.1.adapter_layer.linear_1.weight"],
    )
    assert not any("attention" in name for name in learnt)


def test_stored_gradient_checkpointing_does_not_stop_learning(train, tmp_path):
    source = save_tiny(tmp_path / "source")
    config = json.loads((source / "config.json").read_text()) | {"gradient_checkpointing": True}
    (source / "config.json").write_text(json.dumps(config))
    train("+recipe=finetune", f"init={source}", "train.steps=3", "train.weight_decay=0")
    before = load_file(source / "model.safetensors")
    after = load_file(tmp_path / "run/model/model.safetensors")
    top = [name for name in after if ".layers.1." in name and name.endswith("weight")]
    assert len(top) == 8
    for name in top:
        assert not after[name].equal(before[name.replace("encoder.model", "wav2vec2")])
