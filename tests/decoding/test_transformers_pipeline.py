"""The example that takes pyctcdecode's place, against transformers' own greedy pipeline."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny_models import TOKENS, save_tiny

transformers = pytest.importorskip("transformers")
EXAMPLE = Path(__file__).parents[2] / "examples" / "transformers_pipeline.py"
AUDIO = np.random.default_rng(0).normal(size=40_000).astype("f")


@pytest.fixture(scope="module")
def beam_pipeline():
    return runpy.run_path(str(EXAMPLE))["beam_pipeline"]


@pytest.fixture(scope="module")
def sure_model(tmp_path_factory):
    """So sure of each frame that a beam search must find the greedy text."""
    path = save_tiny(tmp_path_factory.mktemp("model"))
    network = transformers.AutoModelForCTC.from_pretrained(path)
    with torch.no_grad():
        network.lm_head.weight *= 1e4
        network.lm_head.bias[1:4] = -1e6
        network.lm_head.bias[TOKENS.index("|")] = 800
    network.save_pretrained(path)
    return str(path)


@pytest.mark.parametrize(
    "chunking", [{}, {"chunk_length_s": 1.2}, {"chunk_length_s": 1.2, "batch_size": 2}], ids=str
)
def test_words_and_times_are_those_of_transformers(beam_pipeline, sure_model, chunking):
    theirs = transformers.pipeline("automatic-speech-recognition", sure_model)
    expected = theirs(AUDIO, return_timestamps="word", **chunking)
    found = beam_pipeline(sure_model)(AUDIO, return_timestamps="word", **chunking)
    assert len(found["chunks"]) > 3
    assert found["text"].split() == expected["text"].split()
    for ours, word in zip(found["chunks"], expected["chunks"], strict=True):
        assert (ours["text"], ours["timestamp"]) == (word["text"], pytest.approx(word["timestamp"]))


def test_the_decoder_gets_its_settings(beam_pipeline, tmp_path):
    transcribe = beam_pipeline(str(save_tiny(tmp_path)), lexicon=["TO", "AN"])
    assert {*transcribe(AUDIO)["text"].split()} in ({"TO"}, {"AN"}, {"TO", "AN"})
