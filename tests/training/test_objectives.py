"""The wildcard loss and label priors in training, and the ranking of doubtful transcripts."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from commands import ctcasr, weights, write_manifest
from hooks import on

from ctcasr import InputError, Trainer, ctc_loss, wildcard_ctc_loss
from ctcasr.models import load_model
from ctcasr.recognition.alignment import aligner
from ctcasr.training import objectives, wildcards


def test_the_penalties_ease_to_those_given(fit, monkeypatch):
    seen = []

    def watched(*batch, **options):
        seen.append(options)
        return wildcard_ctc_loss(*batch, **options)

    monkeypatch.setattr(wildcards, "wildcard_ctc_loss", watched)
    run = fit(
        {
            "train.loss": "wildcard",
            "train.insertion_penalty": 2,
            "train.easing": 0.5,
            "train.epochs": 1,
        }
    )
    penalties = [each["insertion_penalty"] for each in seen]
    assert penalties == sorted(penalties, reverse=True)
    assert penalties[0] > 10
    assert penalties[-len(seen) // 3] == penalties[-1] == 2
    assert {load_model(run.folder).vocabulary.tokens[x["word_boundary"]] for x in seen} == {" "}


def test_infinite_penalties_learn_what_plain_ctc_does(fit, tiny_run):
    never = {"train.insertion_penalty": math.inf, "train.substitution_penalty": math.inf}
    plain = json.loads((tiny_run / "metrics.jsonl").read_text().splitlines()[-1])
    run = fit({"train.loss": "wildcard"} | never)
    assert run.history[-1]["loss"] == pytest.approx(plain["loss"], rel=1e-2)


def test_a_criterion_of_ones_own_is_not_silently_replaced(fit):
    with pytest.raises(InputError, match=r"train\.loss"):
        fit({"train.loss": "wildcard"}, criterion=ctc_loss)


def test_priors_follow_the_outputs_and_go_with_the_model(
    fit, small_manifest, demo_corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(objectives, "_PRIOR_STEPS", 1)
    run, said = fit({"train.prior_scale": 0.5, "train.average": 0}), demo_corpus.train[0]
    model = load_model(run.folder)
    [log_probs] = model.log_probs([said.read(16000)])
    np.testing.assert_allclose(
        np.exp(model.label_priors / 0.5), np.exp(log_probs).mean(0), rtol=0.2, atol=0.01
    )
    assert np.ptp(model.label_priors) > 0.3

    assert ctcasr("export", f"model={run.folder}", f"out={tmp_path}/onnx").status == 0
    np.testing.assert_array_equal(load_model(tmp_path / "onnx").label_priors, model.label_priors)
    onward = {"data.root": small_manifest, "init": run.folder, "train.epochs": 1}
    onward_run = Trainer(settings=onward | {"out": tmp_path / "on"}).fit()
    assert load_model(onward_run.folder).label_priors is None

    seen, time_labels = [], aligner._time_labels
    monkeypatch.setattr(aligner, "_time_labels", lambda *x: seen.append(x[0]) or time_labels(*x))
    with pytest.warns(UserWarning, match="Line 1|not in the text"):
        run.recognizer.align(said.read(16000), said.text * 9, 16000)
    expected = torch.log_softmax(torch.tensor(log_probs - model.label_priors), 1)
    np.testing.assert_allclose(seen[0][:50], expected[:50], atol=1e-4)


def test_a_run_with_both_resumes_exactly(fit):
    settings = {"train.prior_scale": 0.3, "train.loss": "wildcard", "train.batch_seconds": 30}
    fit(settings, "stopped", callbacks=[lambda row: True])
    resumed, whole = weights(fit(settings, "stopped").folder), weights(fit(settings).folder)
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_check_ranks_wrong_transcripts_first_and_shows_the_words(demo_run, demo_corpus, tmp_path):
    said = list(demo_corpus.train[:40])
    words = said[3].text.split()
    said[3] = replace(said[3], text=" ".join([words[0], "umbrella", *words[2:]]))
    said[20] = replace(said[20], text=" ".join(said[20].text.split()[:-2]))
    said[31] = replace(said[31], text=said[32].text)
    arguments = (
        "check",
        f"model={demo_run}",
        f"data.root={write_manifest(tmp_path, {'train': said})}",
    )
    suspects = ctcasr(*arguments, "format=json").json()["suspects"]
    assert {each["id"] for each in suspects[:3]} == {said[at].id for at in (3, 20, 31)}
    assert f"written 'umbrella', heard {words[1]!r}" in ctcasr(*arguments, "suspects=3").stdout
    assert "suspects" not in ctcasr(*arguments, "format=json", "suspects=0").json()


def test_check_ranks_a_text_that_is_far_too_long_first(demo_run, demo_corpus, tmp_path):
    said = list(demo_corpus.train[:9])
    said[2] = replace(said[2], text=said[3].text)
    said[5] = replace(said[5], text=f"{said[5].text} " * 900 + "2")
    data = f"data.root={write_manifest(tmp_path, {'train': said})}"
    found = ctcasr("check", f"model={demo_run}", data, "language=en", "format=json").json()
    assert [each["id"] for each in found["suspects"][:2]] == [said[5].id, said[2].id]


def test_the_insertion_penalty_falls_while_the_model_says_too_little():
    after = wildcards.insertion_penalty
    assert after([0.8] * 9) < after([0.9, 0.9]) < after([0.9]) < after([]) < after([1.1])
    assert after([0.9, 1.1]) == pytest.approx(after([]))
    assert math.log(2) < after([0] * 9) < after([0] * 9 + [1.1])


def test_a_run_follows_the_length_of_its_dev_outputs(fit, monkeypatch):
    """The average model is mute."""
    seen = []

    def watched(*batch, **options):
        seen.append(options["insertion_penalty"])
        return wildcard_ctc_loss(*batch, **options)

    def mute(loop):
        loop.average.output.bias.data[-1] += 50

    monkeypatch.setattr(wildcards, "wildcard_ctc_loss", watched)
    settings = {"train.loss": "wildcard", "train.easing": 0, "train.epochs": 2}
    run = fit(settings, hooks=[on(after_step=mute)])
    assert run.history[0]["dev_length"] == 0
    assert (seen[0], seen[-1]) == (3, 0.8)
