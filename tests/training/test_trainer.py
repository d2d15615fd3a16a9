"""Training from Python."""

import json
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import TINY, TINY_SETTINGS, ctcasr, weights
from hooks import AtStep, forgetful, on
from torch import nn

from ctcasr import Hook, InputError, Recognizer, Trainer, Utterance, load_corpus, register_encoder
from ctcasr.models import encoders
from ctcasr.training.run.config import identify
from ctcasr.training.state import TrainingState


def test_it_gives_the_commands_weights_and_what_the_folder_holds(
    tiny_run, small_manifest, tmp_path
):
    settings = {"data.root": small_manifest, "out": tmp_path, "train.batch_seconds": 8.0}
    settings |= {
        "train": {"epochs": np.int64(2)},
        "encoder": {"channels": 4, "layers": 1, "cells": 16},
    }
    run = Trainer(settings=settings).fit()
    assert weights(run.folder) == weights(tiny_run)
    assert run.history == list(
        map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    )
    assert run.results == json.loads((tiny_run / "results.json").read_bytes())
    assert (
        run.recognizer.evaluate(load_corpus(small_manifest)["test"]).as_dict()
        == run.results["test"]
    )
    resumed = ctcasr("train", f"data.root={small_manifest}", f"out={tmp_path}", *TINY)
    assert "Resuming after 2 epochs" in resumed.stderr


def test_listed_data_off_the_main_thread(fit, corpus, tiny_run, monkeypatch):
    monkeypatch.chdir(corpus.root.parent)
    data = {
        name: tuple(Utterance(x.id, Path(Path(x.audio).name), x.text) for x in split)
        for name, split in corpus.items()
    }
    run = ThreadPoolExecutor().submit(fit, data=data).result()
    assert weights(run.folder) == weights(tiny_run)


def test_listed_data_gets_a_dev_split_and_a_folder_of_its_own(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings, lists = TINY_SETTINGS | {"train.epochs": 1}, [corpus["train"], corpus["train"][1:]]
    runs = [Trainer(settings=settings, data={"train": each}).fit() for each in lists]
    assert runs[0].folder != runs[1].folder
    assert list(runs[0].results) == ["dev"]
    assert len(lists[0]) == 24


@pytest.mark.slow
def test_the_process_is_left_as_it_was(small_manifest, tmp_path):
    """In a fresh one, where nothing is imported or set yet, and inside a Hydra application."""
    script = f"""
import logging, os, random, signal, threading, multiprocessing, hydra, numpy, torch
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from ctcasr import Trainer

def state():
    log = logging.getLogger("ctcasr")
    return dict(os.environ) | dict(
        signals=[signal.getsignal(number) for number in signal.valid_signals()],
        threads=(torch.get_num_threads(), threading.active_count()),
        subnormal=(torch.full((99_999,), 1e-42) * 2).min().item(),
        random=(torch.get_rng_state().tolist(), random.getstate()),
        numpys=numpy.random.get_state()[1].tolist(),
        log=(log.level, [*log.handlers], [*logging.root.handlers]),
        hydra=(GlobalHydra.instance().hydra, [*ConfigStore.instance().repo]),
        job=(hydra.core.utils.JobRuntime().get("name"), hydra.version.getbase()),
        rest=(os.getcwd(), torch.is_grad_enabled(), multiprocessing.active_children()),
    )

ConfigStore.instance().store("bilstm", dict(theirs=1), "encoder")
with hydra.initialize(job_name="theirs", version_base="1.2"), torch.no_grad():
    before = state()
    settings = {TINY_SETTINGS} | {{"data.root": {str(small_manifest)!r}, "train.workers": 1}}
    Trainer(settings=settings).fit().recognizer
    after = state()
print([key for key in before | after if before.get(key) != after.get(key)])
"""
    plain = {key: x for key, x in os.environ.items() if "CACHE" not in key}
    plain["OMP_NUM_THREADS"] = "2"  # With one, a count that is left at one would pass.
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=plain, capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
    assert "Epoch 2/2" in done.stderr


def test_a_program_that_logs_gets_the_messages(fit, caplog, capsys):
    with caplog.at_level(logging.INFO):
        fit({"train.epochs": 1})
    assert "Epoch 1/1" in caplog.text
    assert "Epoch 1/1" not in capsys.readouterr().err


@pytest.mark.slow
def test_a_callback_ends_the_run_and_it_resumes_exactly(fit, tiny_run):
    rows = []
    run = fit(callbacks=[lambda row: True, rows.append])
    assert rows == run.history
    assert (len(rows), list(run.results)) == (1, ["dev", "test"])
    assert (run.folder / "curves.png").exists()
    assert weights(fit().folder) == weights(tiny_run)


def test_a_callback_that_raises_loses_nothing_and_leaves_no_worker(fit, tiny_run):
    handler, before = signal.getsignal(signal.SIGINT), multiprocessing.active_children()
    with pytest.raises(ZeroDivisionError):
        fit({"train.workers": 1}, callbacks=[lambda row: 1 / 0])
    assert (signal.getsignal(signal.SIGINT), multiprocessing.active_children()) == (handler, before)
    assert weights(fit().folder) == weights(tiny_run)


@pytest.mark.slow
def test_torchs_loss_as_the_criterion_follows_ours_and_a_doubled_one_doubles(fit):
    exact = {"train.precision": "float32", "train.epochs": 1}
    torchs = partial(nn.functional.ctc_loss, reduction="none")
    ours, theirs = fit(exact, "a").history[0], fit(exact, "b", criterion=torchs).history[0]
    assert theirs["loss"] == pytest.approx(ours["loss"], rel=1e-3)
    doubled = fit(exact, "c", criterion=lambda *a, **k: 2 * torchs(*a, **k)).history[0]
    assert doubled["loss"] == pytest.approx(2 * ours["loss"], rel=0.02)
    with pytest.raises(InputError, match=r"criterion was ctc_loss \(\w+\), and is now None"):
        fit(exact, "b")


def test_functions_that_differ_get_folders_of_their_own():
    def scaled(factor):
        return lambda waveform, rate, rng: waveform * factor

    functions = [scaled(1), scaled(2), partial(noisy, rng=1), partial(noisy, rng=2), noisy]
    functions += [lambda x, *_: x + 1]
    functions += [lambda x, *_: x - 1]
    assert len({identify(each) for each in [*functions, scaled(1)]}) == len(functions)
    arguments = [{"transform": noisy}, {"objectives": [noisy]}, {"hooks": [Hook()]}, {}]
    assert len({Trainer(**each)._config.out for each in arguments}) == len(arguments)


def test_ctrl_c_again_stops_a_step_that_hangs(fit, monkeypatch):
    def hanging(*_, **__):
        for _ in range(2):
            signal.raise_signal(signal.SIGINT)
        pytest.fail("The step went on.")

    monkeypatch.setattr("ctcasr.training.stopping._PATIENCE", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(criterion=hanging)


def noisy(waveform, sample_rate, rng):
    return waveform + rng.normal(0, 0.05, len(waveform))


def test_the_transform_gets_each_training_waveform_with_new_randomness(fit, corpus, tiny_run):
    seen = set()

    def watch(waveform, sample_rate, rng):
        seen.add((len(waveform) / sample_rate, rng.random()))
        return waveform

    assert weights(fit({"train.workers": 0}, transform=watch).folder) == weights(tiny_run)
    assert sorted(seconds for seconds, _ in seen) == sorted(
        2 * [x.seconds() for x in corpus["train"]]
    )
    assert len({draw for _, draw in seen}) == 48
    assert weights(fit(out="noisy", transform=noisy).folder) != weights(tiny_run)


@pytest.mark.parametrize("transform", [None, noisy])
@pytest.mark.slow
@pytest.mark.posix
def test_workers_the_cache_and_a_stop_mid_epoch_change_nothing(fit, transform, two_threads):
    def run(name, hooks=(), **changes):
        settings = {"augment.babble": 0.5, "augment.join": 0.5, "train.accumulate": 2}
        settings |= {"augment.noise": 0.7, "augment.noise_alone": 0.2, "augment.reverb": 0.3}
        settings |= {f"train.{key}": value for key, value in changes.items()}
        return weights(fit(settings, name, transform=transform, hooks=hooks).folder)

    def signal_all(loop):  # as a terminal or Slurm does it
        for process in [*multiprocessing.active_children(), multiprocessing.current_process()]:
            if process.daemon or process.pid == os.getpid():
                os.kill(process.pid, signal.SIGTERM)

    expected = run("whole", workers=2, cache=False)
    with pytest.raises(KeyboardInterrupt):
        run("cut", [AtStep(4, signal_all)], workers=1)
    assert run("cut", workers=0) == expected


@pytest.mark.slow
def test_spawned_workers_train_as_forked_ones_do(fit, monkeypatch, tiny_run):
    monkeypatch.setattr("ctcasr.training.data.loading._START_METHOD", "spawn")
    with pytest.raises(InputError, match="transform cannot be sent"):
        fit({"train.workers": 1}, "lambda", transform=lambda waveform, *_: waveform)
    assert weights(fit({"train.workers": 1}).folder) == weights(tiny_run)


def test_the_best_epoch_on_dev_is_kept_and_not_the_last(fit):
    """The average model says nothing but after the second epoch, when it says one letter."""
    seen = []

    def script(loop):
        loop.average.output.bias.data[2 if len(loop.state.history) == 1 else -1] += 50

    def note(loop):
        seen.append(loop.average.output.bias.detach().clone())

    run = fit(
        {"train.epochs": 3, "train.average": 0}, hooks=[on(after_step=script, after_epoch=note)]
    )
    assert [row["dev_cer"] < 100 for row in run.history] == [False, True, False]
    assert run.results["dev"]["cer"] == run.history[1]["dev_cer"]
    kept = run.recognizer.module.network.output.bias
    assert [kept.equal(each) for each in seen] == [False, True, False]


def test_a_model_that_has_begun_to_spell_beats_a_mute_one():
    mute = {"dev_wer": 100, "dev_cer": 100, "dev_loss": 3}
    spelling = {"dev_wer": 120, "dev_cer": 70, "dev_loss": 4}
    assert TrainingState(*[None] * 6, history=[mute, spelling]).best is spelling


@pytest.mark.slow
def test_the_dev_loss_is_torchs_without_an_impossible_utterance(fit, corpus, caplog):
    dev = corpus["dev"]
    impossible = replace(dev[0], id="crammed", text=dev[0].text * 20)
    run = fit({"train.epochs": 1}, data={"train": corpus["train"], "dev": [*dev, impossible]})
    assert "too long for their audio: crammed" in caplog.text
    tokens, nats, labels = run.recognizer.tokens, 0, 0
    for each in dev:
        log_probs = torch.from_numpy(run.recognizer.log_probs(each.audio))
        target = torch.tensor([tokens.index(unit) for unit in each.text if unit in tokens])
        sizes = [len(log_probs)], [len(target)]
        nats += nn.functional.ctc_loss(log_probs, target, *sizes, len(tokens) - 1, "sum").item()
        labels += len(target)
    assert run.history[0]["dev_loss"] == pytest.approx(nats / labels, rel=1e-4)
    assert run.history[0]["dev_wer"] == run.results["dev"]["wer"]
    alone = fit(out="alone", data={"train": corpus["train"], "dev": [impossible]})
    assert [row["dev_loss"] for row in alone.history] == [None, None]


class Backwards(nn.Module):
    """Its modules are registered from the output down."""

    stride, width = 3, 40

    def __init__(self, bands, scale: float = 1.0):
        super().__init__()
        self.top, self.bottom = nn.Linear(bands, bands), nn.Linear(bands, bands)

    def forward(self, features, lengths):
        return self.top(self.bottom(features[:, ::3])), (lengths + 2) // 3


def test_a_registered_encoder_trains_and_freezes_from_its_input_up(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(encoders, "_registered", {})
    register_encoder("mine")(nn.Identity)
    assert register_encoder("mine")(Backwards) is Backwards
    settings = {"encoder": "mine", "encoder.scale": 2, "train.epochs": 1, "train.freeze": 0.5}
    run = Trainer("mini_librispeech", settings | {"out": tmp_path}, data=corpus).fit()
    torch.manual_seed(0)
    first, last = Backwards(40), run.recognizer.module.network.encoder
    assert (
        last.bottom.weight.equal(first.bottom.weight),
        last.top.weight.equal(first.top.weight),
    ) == (True, False)
    monkeypatch.setattr(encoders, "_registered", {})
    with pytest.raises(InputError, match="first run the code that registers it"):
        Recognizer.load(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"settings": {"train.epoch": 3}}, "Did you mean train.epochs"),
        ({"settings": {"train.epochs": 2.5}}, "train.epochs must be a whole number"),
        ({"settings": {"no such key": 1}}, "no setting 'no such key'"),
        ({"recipe": {"seed": 1}}, "Give settings="),
        ({"data": [1]}, "must map split names"),
        ({"data": {"train": ["a.wav"]}}, r"data\['train'\]\[0\]: it is a str"),
        ({"data": {"train": [Utterance("a", np.zeros(9), "a")]}}, "audio must be a file's path"),
        ({"data": {"train": [Utterance("a", "a.wav", float("nan"))]}}, "text must be a string"),
        ({"data": {"train": [Utterance("a", "a.wav", "a", start=2, end=1)]}}, "end must be"),
        (
            {"data": {"train": [Utterance("a", "a.wav", "a"), Utterance("a", "b.wav", "b")]}},
            "the id 'a'",
        ),
        ({"data": {"train": []}, "settings": {"data.root": "x"}}, "left out when data="),
        ({"callbacks": print}, "a list of functions"),
        ({"objectives": print}, "objectives must be a list of functions"),
        ({"hooks": [Hook]}, "instances of ctcasr.Hook"),
        ({"settings": {"train.cache_features": False}}, "give train.cache=false"),
        ({"settings": {"augment.noise_babble": 0.5}}, "give augment.babble"),
        ({"criterion": "ctc"}, "criterion must be a function"),
    ],
)
def test_a_mistake_is_named_before_any_work(arguments, says):
    with pytest.raises(InputError, match=says):
        Trainer(**arguments)


def test_a_function_that_returns_the_wrong_thing_is_named(fit):
    with pytest.raises(InputError, match='reduction="none"'):
        fit(criterion=nn.functional.ctc_loss)
    with pytest.raises(InputError, match=r"^transform must return finite samples"):
        fit({"train.workers": 1}, transform=forgetful)
    with pytest.raises(InputError, match='as in @register_encoder\\("mine"\\)'):
        register_encoder(Backwards)
    with pytest.raises(InputError, match="none of ctcasr's own"):
        register_encoder("bilstm")
