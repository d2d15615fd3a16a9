"""Models whose units are not the text's own characters, through every command."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from commands import TINY, ctcasr, write_manifest

from ctcasr import NgramModel, Recognizer, load_corpus
from ctcasr.files.migrations import CHECKPOINT

GEEZ = "ለሉሊላሌሎመሙሚማሜሞሰሱሲሳሴሶበቡቢባቤቦልም"


@pytest.fixture
def respelt(small_manifest, tmp_path):
    """The small corpus with other letters for a to z. Returns it and a training utterance."""

    def respelt(letters):
        table = dict(zip(range(ord("a"), ord("z") + 1), letters, strict=True))
        splits = {
            name: [replace(each, text=each.text.lower().translate(table)) for each in split]
            for name, split in load_corpus(small_manifest).items()
        }
        return f"data.root={write_manifest(tmp_path / 'corpus', splits)}", splits["train"][0]

    return respelt


def succeeds(*arguments):
    finished = ctcasr(*arguments)
    assert finished.status == 0, finished.stderr
    return finished


def test_a_syllabary_is_learnt_in_parts_and_used_as_ordinary_text(respelt, tmp_path):
    (corpus, utterance), run = respelt(GEEZ), tmp_path / "run"
    brief = [each for each in TINY if "epochs" not in each]
    succeeds("train", corpus, f"out={run}", *brief, "train.epochs=1")
    assert "Resuming" in succeeds("train", corpus, f"out={run}", *brief, "train.epochs=2").stderr
    recognizer, audio = Recognizer.load(run), utterance.read(16000)
    parts = {" ", *"ልምስብ", *("◌" + vowel for vowel in "አኡኢኣኤኦ")}
    assert {*recognizer.tokens[:-1]} == parts
    words = recognizer.align(audio, utterance.text, 16000).words
    assert [word.word for word in words] == utterance.text.split()
    assert all(word.confidence > 0 for word in words)

    checked = json.loads(ctcasr("check", corpus, f"model={run}", "format=json").stdout)
    assert not [each for each in checked["faults"] if each["kind"] == "unknown_units"]
    lm = tmp_path / "letters.arpa"
    succeeds("lm", corpus, f"model={run}", "units=chars", f"out={lm}")
    assert {*NgramModel.load(lm)._words[3:]} == {x.strip() or "<space>" for x in parts}

    for name, settings in {"kept": [], "whole": ["text.tie_letters=false"]}.items():
        succeeds(
            "train", corpus, f"init={run}", f"out={tmp_path / name}", "train.epochs=1", *settings
        )
    assert {*Recognizer.load(tmp_path / "kept").tokens[:-1]} == parts
    assert {*Recognizer.load(tmp_path / "whole").tokens[:-1]} <= {" ", *GEEZ}


def test_a_checkpoint_with_tied_output_weights_has_their_sums():
    prefix = "output.parametrizations.weight."
    own, shared = torch.tensor([[1.0], [2], [3], [4]]), torch.tensor([[10.0], [100]])  # a, acute

    def tied():
        return {f"{prefix}original": own, f"{prefix}0.parts": shared}

    groups = [{"params": [0, 1]}, {"params": [2]}]
    optimizer = {"state": {0: "own", 1: "parts", 2: "bias"}, "param_groups": groups}
    stored = {
        "format_version": 2,
        "labels": ["a", "á", "é"],
        "current": {"loss": 0.0},
        "learner": {"network": tied(), "average": tied(), "optimizers": [optimizer]},
        "best_weights": tied(),
    }
    state = CHECKPOINT.migrated(stored, Path("step.pt"))
    for name in ("network", "average", "best_weights"):
        assert state[name]["output.weight"].flatten().tolist() == [11, 112, 103, 4]
    assert state["optimizers"][0]["state"] == {0: "own", 1: "bias"}


def test_an_ipa_model_is_scored_checked_and_aligned_in_segments_and_tones(respelt, tmp_path):
    sounds = ["t͡ɕʰ", "k", "ˈm", "á", "ə́", "àː"]
    (corpus, utterance), run = respelt((sounds * 5)[:26]), tmp_path / "run"
    succeeds("train", corpus, f"out={run}", "text.units=ipa", *TINY)
    units = {" ", "t͡ɕʰ", "k", "ˈ", "m", "a", "ə", "aː", "◌́", "◌̀"}
    recognizer = Recognizer.load(run)
    assert {*recognizer.tokens[:-1]} == units
    stored = json.loads((run / "results.json").read_bytes())["test"]
    scored = recognizer.evaluate(load_corpus(corpus.partition("=")[2]).split("test"))
    assert scored.segment_error_rate == stored["segment_error_rate"]
    assert scored.tone_error_rate == stored["tone_error_rate"]
    words = recognizer.align(utterance.read(16000), f"[{utterance.text}]", 16000).words
    assert len(words) == len(utterance.text.split())
    assert all(word.confidence > 0 for word in words)
    for way in (f"model={run}", "units=ipa"):
        assert {
            *json.loads(ctcasr("check", corpus, way, "format=json").stdout)["alphabet"]
        } == units
    succeeds("lm", corpus, "units=ipa", f"out={tmp_path}/lm.arpa")
    assert {*NgramModel.load(tmp_path / "lm.arpa")._words[3:]} == units - {" "} | {"<space>"}
