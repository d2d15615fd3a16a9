"""A model that streams: in blocks, in batches and exported, it gives the same log-probs."""

import json

import numpy as np
import pytest
import torch
from commands import TINY, ctcasr

from ctcasr import InputError, Recognizer
from ctcasr.audio.io.reading import LiveAudio, prepare_waveform
from ctcasr.audio.settings import FeatureSettings
from ctcasr.models import load_model
from ctcasr.models.network import ModelConfig, Network
from ctcasr.models.streaming import StreamState

SHAPES = [
    {"chunk_ms": 400, "lookahead_ms": 240},
    {"chunk_ms": 80, "stride": 4, "channels": 0},
    {"chunk_ms": 200, "lookahead_ms": 400, "stride": 2, "kernel": 0},
    {"chunk_ms": 100, "lookahead_ms": 50, "stride": 1, "kernel": 1},
]


def network(**settings):
    torch.manual_seed(0)
    encoder = {"name": "bilstm", "channels": 4, "layers": 2, "cells": 8} | settings
    return Network(ModelConfig(encoder, FeatureSettings(), "chars", [*"ab ", "_"], False)).eval()


def sound(samples, seed=0):
    noise = np.random.default_rng(seed).normal(0.01, 0.1, samples)
    return (noise * (0.001 + np.sin(np.arange(samples) / 3000) ** 4)).astype(np.float32)


@pytest.mark.parametrize("settings", SHAPES)
@pytest.mark.parametrize("rate", [16000, 8000, 44100])
def test_blocks_of_any_size_give_what_a_padded_batch_does(settings, rate):
    model, rng = network(**settings), np.random.default_rng(rate)
    sounds = [sound(round(rate * seconds)) for seconds in (0.003, 0.39, 0.4, 1.2, 2.71)]
    wholes = model.log_probs([prepare_waveform(each, rate, 16000) for each in sounds])
    for samples, whole in zip(sounds, wholes, strict=True):
        cuts = np.cumsum(rng.choice([0, 1, 1, 7, 160, 999, 9000], 60))
        live, state, chunks = LiveAudio(rate, 16000), StreamState(model.chunked), []
        for block in np.split(samples, cuts):
            chunks += state.feed(live.convert(block))
        chunks += state.feed(live.convert([], last=True)) + state.finish()
        np.testing.assert_allclose(np.concatenate(chunks), whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize("settings", SHAPES[::2])
def test_nothing_past_the_lookahead_is_used(settings):
    model, before = network(**settings), sound(48000)
    frames = 3 * int(settings["chunk_ms"] / 1000 / model.frame_seconds)
    end = round((frames * model.frame_seconds + settings["lookahead_ms"] / 1000) * 16000)

    def change_from(sample):
        after = np.r_[before[:sample], 9 * sound(48000 - sample, seed=1)]
        [one], [other] = model.log_probs([before]), model.log_probs([after])
        return np.abs(one - other)[:frames].max()

    assert change_from(end) == 0
    assert change_from(end - 1600) > 1e-5


def test_the_level_and_an_offset_do_not_matter():
    model, samples = network(**SHAPES[0]), np.random.default_rng(0).normal(0, 0.1, 32000)
    samples = (samples * (0.1 + np.sin(np.arange(32000) / 3000) ** 2)).astype("f")
    usual, quiet, raised = model.log_probs([samples, samples / 20, samples + 0.02])
    np.testing.assert_allclose(quiet, usual, atol=0.01)
    np.testing.assert_allclose(raised[20:-20], usual[20:-20], atol=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"chunk_ms": 20}, "chunk_ms.*at least one output frame, 30 ms"),
        ({"chunk_ms": 400, "lookahead_ms": 10}, "lookahead_ms.*at least 46"),
        ({"lookahead_ms": 100}, "together with encoder.chunk_ms"),
    ],
)
def test_latencies_that_cannot_be_kept_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        network(**settings)


@pytest.mark.parametrize("settings", SHAPES[::2])
def test_an_exported_model_streams(tmp_path, settings):
    pytest.importorskip("onnxruntime")
    (model := network(**settings)).save(tmp_path / "model")
    for name, int8, tolerance in [("onnx", "false", 1e-4), ("small", "true", 0.1)]:
        done = ctcasr("export", f"model={tmp_path}/model", f"out={tmp_path / name}", f"int8={int8}")
        assert done.status == 0, done.stderr
        assert load_model(tmp_path / name).chunked.sizes == model.chunked.sizes
        found = Recognizer.load(tmp_path / name).log_probs(sound(50000), 16000)
        np.testing.assert_allclose(found, model.log_probs([sound(50000)])[0], atol=tolerance)


def test_it_starts_from_a_whole_utterance_model_and_resumes(tiny_run, small_manifest, tmp_path):
    settings = f"data.root={small_manifest}", f"out={tmp_path}", f"init={tiny_run}", TINY[-1]
    for epochs in (1, 2):
        done = ctcasr(
            "train", "+recipe=mini_librispeech_streaming", *settings, f"train.epochs={epochs}"
        )
        assert done.status == 0, done.stderr
    stored = json.loads((tmp_path / "model/model.json").read_text())["encoder"]
    assert (stored["cells"], stored["chunk_ms"]) == (16, 390)
    assert load_model(tmp_path).chunked.sizes.frames == 13
