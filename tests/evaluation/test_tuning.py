import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from commands import ctcasr

from ctcasr import NgramModel, Utterance
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.evaluation.references import Scoring, ScoringSettings
from ctcasr.evaluation.tuning import Dev
from ctcasr.models.network import Network


def test_a_gain_that_could_be_luck_is_not_kept():
    """The model always says "b", by a hair, and the language model prefers "a"."""
    vocabulary = Vocabulary(["a", "b", " ", "<blank>"], blank=-1, word_boundary=" ")
    frames = np.log([[0.48, 0.5, 0.01, 0.01]], dtype=np.float32)
    lm = NgramModel.estimate(["a"] * 50 + ["b", "a b a"])

    def choose(mended, broken, **given):
        texts = ["a"] * mended + ["b"] * broken
        utterances = [Utterance(str(n), f"{n}.wav", text) for n, text in enumerate(texts)]
        outputs = [[SimpleNamespace(search_input=lambda: frames)]] * len(texts)
        dev = Dev(vocabulary, outputs, utterances, Scoring("word", ScoringSettings()))
        options = dev.choose({"lm": lm, **given}).options
        return options, dev.results_of(options).texts[0]

    assert choose(7, 3) == choose(7, 3, blank_penalty=0, beam_size=5) == ({}, "b")
    assert choose(14, 2)[1] == "a"
    assert choose(7, 3, lm_weight=0.7)[0]["lm_weight"] == 0.7
    options, text = choose(7, 3, hotwords={"ab": 0.1})
    assert (options["hotwords"], options["lm_weight"], text) == ({"ab": 0.1}, 0, "b")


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

    (tmp_path / "other.txt").write_text("quite other words")
    ctcasr("lm", tmp_path / "other.txt", f"out={tmp_path}/other.arpa")
    poor = "tune", model, f"decoder.lm={tmp_path}/other.arpa", "decoder.beam_size=2", "format=json"
    assert ctcasr(*poor).json()["wer"] == tuned["wer"]
    (tmp_path / "moved/decoder-lm.bin").write_text("damaged")
    again = ctcasr(*poor).json()
    assert (again["decoder"], again["lm_weight"]) == ("greedy", 0)
    assert ctcasr("evaluate", model, "format=json").json() == greedy


def test_what_tune_refuses(demo_run, lm, tmp_path):
    tune = "tune", f"model={demo_run}", f"decoder.lm={lm}"
    for split in ("test", "all"):
        assert "must not choose settings" in ctcasr(*tune, f"data.split={split}").stderr
    (tmp_path / "mine").touch()
    assert "is not empty" in ctcasr(*tune, f"out={tmp_path}").stderr
    greedy = ctcasr("evaluate", f"model={demo_run}", "decoder=greedy", f"decoder.lm={lm}")
    assert "no use for decoder.lm" in greedy.stderr
