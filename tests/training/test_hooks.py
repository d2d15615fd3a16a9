"""Hooks: when they are called, what they may do, and those that are built in."""

import json
import runpy
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from commands import TINY
from hooks import AtStep, on

from ctcasr import Hook, Recognizer
from ctcasr.training.run.checkpoints import load_checkpoint
from ctcasr.training.run.reporting import Forecast
from ctcasr.training.self_training.pseudo_labels import PseudoLabelling
from ctcasr.training.settings import PseudoSettings
from ctcasr.training.state import EpochState

ONE_EPOCH = {"train.epochs": 1}


def test_events_come_in_order_and_a_hook_can_add_a_figure_and_end_the_run(fit):
    seen, names = [], [name for name in vars(Hook) if name.startswith(("on", "before", "after"))]
    watch = on(**{name: lambda loop, name=name: seen.append(name) for name in names})

    def add(loop):
        row = loop.state.history[-1]
        row["doubled"] = 2 * np.float32(row["dev_cer"])

    run = fit(hooks=[watch, on(after_epoch=add), AtStep(2, lambda loop: loop.stop())])
    [row], step = run.history, ["before_step", "before_update", "after_step"]
    assert seen == ["on_start", "before_epoch", *step * row["step"], "after_epoch", "on_end"]
    assert row["doubled"] == pytest.approx(2 * row["dev_cer"])
    assert load_checkpoint(run.folder / "checkpoints").history == [row]


def test_each_loss_is_reported_for_each_label(fit):
    def constant(output, batch):
        return {"constant": 0.25 * batch.target_lengths.sum()}

    steps = []
    watch = on(after_step=lambda loop: steps.append((loop.losses, loop.batch.labels)))
    settings = ONE_EPOCH | {"train.consistency": 0.1, "augment.noise_alone": 0}
    [row] = fit(settings, objectives=[constant], hooks=[watch]).history
    assert {losses["constant"] for losses, _ in steps} == {row["constant_loss"]} == {0.25}
    mean = np.average([losses["ctc"] for losses, _ in steps], weights=[x for _, x in steps])
    assert (row["loss"], row["consistency_loss"] > 0) == (pytest.approx(mean), True)


def test_the_average_spans_its_share_of_the_steps(fit):
    biases, averages = [], []

    def note(loop):
        biases.append(loop.network.output.bias.detach().clone())
        averages.append(loop.average.output.bias.clone())

    fit(ONE_EPOCH | {"train.average": 0.5}, hooks=[on(after_step=note)])
    expected = 0
    for count, bias in enumerate(biases, 1):
        newest = min(2 / count, 1)
        expected = (1 - newest) * expected + newest * bias
    torch.testing.assert_close(averages[-1], expected)
    assert not expected.allclose(biases[-1], atol=1e-3)


def test_weight_noise_comes_in_the_second_half_and_is_taken_off_again(fit):
    noisy, clean = [], []

    def weights(loop):
        return torch.nn.utils.parameters_to_vector(loop.network.parameters()).detach()

    watch = on(
        before_step=lambda loop: noisy.append(weights(loop)),
        after_step=lambda loop: clean.append(weights(loop)),
    )
    fit(ONE_EPOCH | {"train.weight_noise": 0.1, "train.learning_rate": 1e-30}, hooks=[watch])
    deviations = [(each - clean[0]).std().item() for each in noisy]
    assert deviations == pytest.approx([0] * 5 + [0.1] * 5, abs=0.005)
    torch.testing.assert_close(clean[-1], clean[0], atol=1e-20, rtol=0)


@pytest.fixture
def forecasts(monkeypatch, caplog):
    """What is said in a run whose epochs have ten steps, each with these seconds of work."""

    def forecasts(seconds, costs, loading=0, first_save=0):
        now, forecast = 0, Forecast(costs)
        monkeypatch.setattr(time, "monotonic", lambda: now)
        state, dataset = SimpleNamespace(history=[]), SimpleNamespace(cache_file=loading)
        loop = SimpleNamespace(state=state, dataset=dataset, batches=10)
        forecast.on_start(loop)
        for each in seconds:
            state.epoch = EpochState()
            for _ in range(10):
                now += 0 if state.history else loading
                forecast.before_step(loop)
                now += each
                state.epoch.batches += 1
                forecast.after_step(loop)
            state.history.append({})
            forecast.after_epoch(loop)
            now += first_save if len(state.history) == 1 else 0
        return [message.partition("takes ")[2] for message in caplog.messages]

    caplog.set_level("INFO")
    return forecasts


def test_the_forecast_comes_early_and_again_if_the_pace_changes(forecasts):
    assert forecasts([100] + [10] * 9, [1] * 10) == [
        "2.8 hours in all, and ends in 2.8 hours.",
        "32 minutes in all, and ends in 13 minutes.",
    ]


def test_the_forecast_counts_the_filling_of_the_cache_once(forecasts):
    """100 steps of 3 s, and ten batches that first take 30 s each to make."""
    [said] = forecasts([3] * 10, [1] * 10, loading=30)
    assert said.startswith("10 minutes in all")


def test_the_forecast_does_not_take_the_first_save_for_a_step(forecasts):
    """600 steps of 1 s, with 5 s of loading and 60 s of saving in all."""
    [said] = forecasts([1] * 60, [1] * 60, loading=0.5, first_save=60)
    assert said.startswith("11 minutes in all")


def test_the_forecast_allows_for_the_epochs_with_pseudo_labels(forecasts):
    """Ten epochs take 100 s. Three also label twice as much again, at 0.8 + 0.45 times the cost."""
    labelling = object.__new__(PseudoLabelling)
    labelling.settings, labelling.dataset = PseudoSettings(), SimpleNamespace(seconds=60)
    labelling.seconds, labelling._share = 480, 0.25
    seconds = [10, 10, 10, 35, 10, 35, 10, 35, 10, 10]
    assert forecasts(seconds, labelling.costs(10)) == ["29 minutes in all, and ends in 29 minutes."]


def run_example(name, monkeypatch, *settings):
    example = Path(__file__).parents[2] / "examples" / name
    assert len(example.read_text().splitlines()) < 40
    assert "ctcasr." not in example.read_text()  # It uses public names alone.
    monkeypatch.setattr(sys, "argv", [example, *settings])
    return runpy.run_path(str(example))["run"]


def test_the_example_hook_ends_a_run_that_learns_nothing(small_manifest, tmp_path, monkeypatch):
    still = "train.learning_rate=1e-12", "train.epochs=9", "train.batch_seconds=60"
    places = f"data.root={small_manifest}", f"out={tmp_path}"
    run_example("hook.py", monkeypatch, *TINY, *still, *places)
    rows = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert [row["gradient_norm"] > 1 for row in rows] == [True] * 3  # It is not yet clipped.


@pytest.mark.filterwarnings("ignore:This is a demo model")
def test_the_example_loss_term_makes_a_model_less_sure_and_still_right(
    demo_run, corpus, small_manifest, tmp_path, monkeypatch
):
    places = f"init={demo_run}", f"data.root={small_manifest}", f"out={tmp_path}"
    run = run_example(
        "loss_term.py", monkeypatch, *places, "train.epochs=3", "train.batch_seconds=8"
    )
    audio = corpus["test"][0].audio
    before, after = (x.log_probs(audio).mean() for x in (Recognizer.load(demo_run), run.recognizer))
    assert after > before + 1
    assert run.results["test"]["cer"] < 15
