"""The run folder: what it holds, and stopping and resuming."""

import errno
import json
import multiprocessing
import os
import shutil
import signal

import numpy as np
import pytest
import torch
import yaml
from commands import TINY, ctcasr, run_config, weights
from hooks import AtStep, interrupt
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from torch.optim.optimizer import register_optimizer_step_post_hook

from ctcasr import InputError, system
from ctcasr.files.migrations import CHECKPOINT
from ctcasr.training.run.checkpoints import load_checkpoint
from ctcasr.training.run.folder import RunFolder
from ctcasr.training.state import TrainingState


@pytest.fixture
def train(small_manifest, tmp_path):
    fixed = f"data.root={small_manifest}", f"out={tmp_path}/run", *TINY
    return lambda *settings: ctcasr("train", *fixed, *settings)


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
    assert saved[0].keys() == {"format_version", *TrainingState.__annotations__}


def test_the_curves_are_drawn(plot_curves, tmp_path):
    rows = [
        {"epoch": x, "loss": x, "dev_loss": 3 - x, "dev_wer": x, "dev_cer": 3 - x} for x in (1, 2)
    ]
    plot_curves(tmp_path / "a.png", rows, 1)
    pixels = imread(tmp_path / "a.png")[:, :, :3]
    for half in np.array_split(pixels, 2, axis=1):  # Each panel has two curves.
        for colour in ("C0", "C1"):
            assert np.isclose(half, to_rgb(colour), atol=0.01).all(axis=2).sum() > 200


def test_training_never_calls_torchs_loss(train):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        finished = train("train.epochs=1", "train.batch_seconds=60", "train.examples=1")
    operators = {event.name for event in profile.events()}
    assert {"EagerLoss", "EagerLossBackward"} <= operators  # ours
    assert not [name for name in operators if name.startswith("aten::") and "ctc" in name]
    assert finished.stderr.count("said:") == finished.stderr.count("heard:") == 1


def test_signals_save_and_the_run_resumes_exactly(train, fit, tiny_run, tmp_path):
    """The second comes in an epoch's last step."""
    with register_optimizer_step_post_hook(lambda *_: signal.raise_signal(signal.SIGINT)):
        assert train().status == 130
    last = load_checkpoint(tiny_run / "checkpoints").history[0]["step"]
    with pytest.raises(KeyboardInterrupt):
        fit(hooks=[interrupt(last, system.TERMINATE)])
    assert f"after 0 epochs and {last} steps" in train().stderr
    assert weights(tmp_path / "run") == weights(tiny_run)


def test_a_killed_run_goes_on_from_its_last_regular_checkpoint(train, fit, tiny_run, tmp_path):
    with pytest.raises(ZeroDivisionError):
        fit({"train.checkpoint_steps": 3}, hooks=[AtStep(8, lambda loop: 1 / 0)])
    assert "after 0 epochs and 6 steps" in train().stderr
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


@pytest.mark.posix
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


def test_a_step_that_is_not_finite_is_skipped_and_named(fit, caplog):
    spoilt = []

    def spoil(loop):
        loop.batch.rows[0].views[0][:] = float("nan")
        spoilt.extend(loop.batch.ids)

    run = fit({"train.epochs": 1}, hooks=[AtStep(2, spoil)])
    assert (
        f"step 2, whose loss or gradient is not finite. It had: {', '.join(spoilt)}\n"
        in caplog.text
    )
    assert caplog.text.count("not finite") == 1
    assert np.isfinite([run.history[0]["loss"], run.history[0]["dev_loss"]]).all()


def test_a_full_disk_loses_nothing_older(train, fit, tiny_run, tmp_path):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="No space left"):
        fit(hooks=[AtStep(14, lambda loop: patch.setattr(os, "fsync", full))])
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


@pytest.mark.parametrize(
    ("given", "length"),
    [
        ("recipe=an4", (90, None)),
        ("recipe=an4 train.steps=50", (None, None)),
        ("recipe=an4 train.minutes=5", (None, 5)),
        ("recipe=own_language", (None, 60)),
        ("recipe=own_language train.steps=50", (None, None)),
        ("recipe=own_language train.epochs=3", (3, 60)),
        ("recipe=frozen train.minutes=5", (None, 5)),
    ],
)
def test_a_length_that_is_given_replaces_the_recipes(given, length):
    """Epochs count if there are any, or else minutes, or else steps."""
    train = run_config(dict(each.split("=") for each in given.split())).settings.train
    assert (train.epochs, train.minutes) == length


def test_steps_are_rounded_up_to_whole_epochs(small_manifest, tmp_path):
    small = [each for each in TINY if "epochs" not in each]
    ctcasr("train", f"data.root={small_manifest}", f"out={tmp_path}", *small, "train.steps=12")
    first, last = (row["step"] for row in load_checkpoint(tmp_path / "checkpoints").history)
    assert first < 12 <= last


@pytest.mark.parametrize("cache", [None, False, "kept"])
def test_the_cache_is_where_its_setting_says(fit, cache, tmp_path, monkeypatch):
    def folders():
        return [path.parent.name for path in tmp_path.rglob("*.sqlite")]

    monkeypatch.chdir(tmp_path)
    during, quick = [], {"train.epochs": 1, "train.batch_seconds": 60}
    fit(quick | {"train.cache": cache}, callbacks=[lambda row: during.extend(folders())])
    expected = {None: (["run"], []), False: ([], []), "kept": (["kept"], ["kept"])}
    assert (during, folders()) == expected[cache]
