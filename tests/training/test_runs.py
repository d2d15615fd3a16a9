"""The run folder: what it holds, and stopping and resuming."""

import errno
import json
import multiprocessing
import os
import shutil
import signal

import pytest
import torch
import yaml
from commands import TINY, ctcasr, weights

from ctcasr import InputError
from ctcasr.migrations import CHECKPOINT
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.step import TrainingStep


@pytest.fixture
def train(small_manifest, tmp_path):
    fixed = f"data.root={small_manifest}", f"out={tmp_path}/run", *TINY
    return lambda *settings: ctcasr("train", *fixed, *settings)


def at_step(monkeypatch, number, action):
    step = TrainingStep.__call__

    def watched(self, batch, *others):
        if self.steps == number:
            action(batch)
        return step(self, batch, *others)

    monkeypatch.setattr(TrainingStep, "__call__", watched)


def test_what_a_run_leaves(tiny_run):
    names = {path.name for path in tiny_run.iterdir()} - {".lock"}
    assert names == {
        "config.yaml",
        "metrics.jsonl",
        "checkpoints",
        "model",
        "results.json",
        "curves.png",
    }
    assert list(json.loads((tiny_run / "results.json").read_bytes())) == ["dev", "test"]
    assert yaml.safe_load((tiny_run / "config.yaml").read_bytes())["encoder"]["cells"] == 16
    saved = [torch.load(path, weights_only=True) for path in tiny_run.glob("checkpoints/*")]
    assert [state["format_version"] for state in saved] == [CHECKPOINT.version] * 2


@pytest.mark.slow
def test_training_never_calls_torchs_loss_and_repeats_exactly(train, tiny_run, tmp_path):
    finished = train("train.examples=1")
    # The profiler sees only its own thread, and these passes take turns on that one.
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        train("train.accumulate=2", "train.epochs=1", f"out={tmp_path}/profiled")
    operators = {event.name for event in profile.events()}
    assert {"EagerLoss", "EagerLossBackward"} <= operators  # ours
    assert not [name for name in operators if name.startswith("aten::") and "ctc" in name]
    assert finished.stderr.count("said:") == finished.stderr.count("heard:") == 2
    assert weights(tmp_path / "run") == weights(tiny_run)


@pytest.mark.parametrize(("number", "step"), [(signal.SIGINT, 2), (signal.SIGTERM, 9)])
def test_a_signal_saves_and_the_run_resumes_exactly(train, tiny_run, tmp_path, number, step):
    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, step, lambda batch: os.kill(os.getpid(), number))
        assert train().status == 130
    assert f"and {step + 1} steps" in train().stderr
    assert weights(tmp_path / "run") == weights(tiny_run)


def test_a_damaged_newest_checkpoint_is_passed_over(train, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    shutil.rmtree(run / "model")
    newest = max(run.glob("checkpoints/*"))
    newest.write_bytes(newest.read_bytes()[:9000] + b"rot" + newest.read_bytes()[9003:])
    assert f"{newest.name} is damaged" in train().stderr
    assert weights(run) == weights(tiny_run)


@pytest.mark.slow
def test_only_harmless_changes_resume(train, tiny_run, small_manifest, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    for change, says in {
        "seed=5": "seed was 0, and is now 5",
        "train.epochs=1": "train.epochs was 2, and is now 1",
        "+recipe=an4": "recipe was None, and is now an4",
    }.items():
        refused = train(change)
        assert refused.status == 2
        assert says in refused.stderr

    moved = shutil.copytree(small_manifest.parent, tmp_path / "moved") / "manifest.csv"
    assert "Resuming after 2 epochs" in train(f"data.root={moved}", "train.epochs=3").stderr
    assert len((run / "metrics.jsonl").read_text().splitlines()) == 3
    moved.write_text(moved.read_text().replace("cat", "act"))
    assert "its data has changed" in train(f"data.root={moved}", "train.epochs=3").stderr


def test_a_folder_in_use_or_with_other_contents_is_left_alone(train, tmp_path):
    with RunFolder(tmp_path / "run").locked():
        assert "Another run is using" in train().stderr
    (tmp_path / "config.yaml").write_text("mine")
    assert "would overwrite" in train(f"out={tmp_path}").stderr
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_a_worker_that_outlives_its_run_does_not_hold_the_folder(tmp_path):
    def work():
        started.set()
        signal.pause()

    context = multiprocessing.get_context("fork")
    started, worker = context.Event(), context.Process(target=work)
    folder = RunFolder(tmp_path / "run")
    try:
        with folder.locked():
            worker.start()
            assert started.wait(30)
            with pytest.raises(InputError, match="Another run"), folder.locked():
                pass
        with folder.locked():
            assert worker.is_alive()
    finally:
        worker.kill()
        worker.join()


def test_a_step_that_is_not_finite_is_skipped_and_named(train, tmp_path, monkeypatch):
    spoilt = []

    def spoil(batch):
        batch.views[0][0][:] = float("nan")
        spoilt.extend(batch.ids)

    at_step(monkeypatch, 1, spoil)
    assert f"not finite. It had: {', '.join(spoilt)}" in train().stderr
    state = torch.load(max((tmp_path / "run").glob("checkpoints/*")), weights_only=True)
    assert all(weight.isfinite().all() for weight in state["learner"]["network"].values())


@pytest.mark.slow
def test_a_full_disk_loses_nothing_older(train, tiny_run, tmp_path):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, 13, lambda batch: patch.setattr(os, "fsync", full))
        assert "cannot be written: No space left" in train().stderr
    assert "Resuming after 1 epochs" in train().stderr
    assert weights(tmp_path / "run") == weights(tiny_run)


def test_tensorboard_has_each_epochs_figures(train, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train("train.tensorboard=true")
    logged = events.EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload()
    epochs = map(json.loads, (tmp_path / "run" / "metrics.jsonl").read_text().splitlines())
    assert [each.value for each in logged.Scalars("loss")] == pytest.approx(
        [e["loss"] for e in epochs]
    )


def test_a_model_of_blanks_is_warned_of(train):
    assert train("train.learning_rate=0.03").stderr.count("still gives only blanks") == 1


@pytest.mark.slow
def test_noise_and_rooms_repeat_on_resuming_with_any_workers(train, tiny_run, tmp_path):
    noisy = "augment.noise=0.7", "augment.noise_babble=0.3", "augment.noise_alone=0.2"
    noisy += ("augment.reverb=0.3",)
    assert train(*noisy, f"out={tmp_path}/whole", "train.workers=1").status == 0
    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, 9, lambda batch: os.kill(os.getpid(), signal.SIGTERM))
        assert train(*noisy, "train.workers=0").status == 130
    assert "and 10 steps" in train(*noisy).stderr
    assert weights(tmp_path / "run") == weights(tmp_path / "whole") != weights(tiny_run)
