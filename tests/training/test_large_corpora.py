"""Shards, stated durations, validation within an epoch, and giving up on a damaged corpus."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import TINY, ctcasr, weights
from hooks import interrupt, on

from ctcasr import Utterance, load_corpus
from ctcasr.audio.augment import environment
from ctcasr.audio.augment.augmentation import Augmenter
from ctcasr.audio.features import LogMel
from ctcasr.audio.io import shards
from ctcasr.audio.settings import AugmentSettings, FeatureSettings
from ctcasr.corpora import listing
from ctcasr.corpora.identify import speech
from ctcasr.training.data import durations
from ctcasr.training.data.examples import ExampleList
from ctcasr.training.data.sampler import Readers
from ctcasr.training.data.shard_sampler import ShardSampler
from ctcasr.training.distributed import ProcessGroup


def plans(sizes, rank, size, readers, epoch=0, start=0):
    """For row groups of these sizes."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    frames = np.random.default_rng(0).integers(100, 1000, len(groups))
    examples = ExampleList([None] * len(groups), frames, frames // 10, groups)
    augmenter = Augmenter(AugmentSettings(), LogMel(FeatureSettings()), 3)
    group = ProcessGroup(torch.device("cpu"), rank, size)
    sampler = ShardSampler(examples, 4000 * readers.processes, augmenter, 0, 40_000, group)
    sampler.set_epoch(epoch, start, readers=readers)
    return list(sampler), examples


@pytest.mark.parametrize("sizes", [[20] * 30, [300, 1, 1, 70, 2, 33], [3]])
@pytest.mark.parametrize(("size", "readers"), [(1, (1, 1)), (3, (3, 2)), (2, (3, 2)), (3, (1, 4))])
def test_each_utterance_is_seen_once_in_steps_that_all_processes_share(sizes, size, readers):
    everyones = [plans(sizes, rank, size, Readers(*readers)) for rank in range(size)]
    labels, seen = everyones[0][1].labels, []
    for parts in zip(*(own for own, _ in everyones), strict=True):
        seen += (indices := [index for part in parts for index in part.indices])
        assert {(x.share[0], x.seeds[-1]) for x in parts} == {
            (labels[indices].sum(), parts[0].seeds[-1])
        }
        assert indices
    assert sorted(seen) == list(range(sum(sizes)))
    assert plans(sizes, 0, size, Readers(*readers), start=2)[0] == everyones[0][0][2:]


def test_each_worker_has_its_own_row_groups_and_needs_only_a_buffer_at_a_time():
    users, padded, real = defaultdict(set), 0, 0
    for rank in range(2):
        own, examples = plans([20] * 60, rank, 2, Readers(2, 3))
        for worker in range(3):
            turns = defaultdict(list)
            for turn, plan in enumerate(own[worker::3]):
                frames = examples.frames[plan.indices]
                padded, real = padded + frames.max() * len(frames), real + frames.sum()
                for group in examples.row_groups[plan.indices]:
                    users[group].add((rank, worker))
                    turns[group].append(turn)
            for turn, plan in enumerate(own[worker::3]):
                assert sum(x[0] <= turn <= x[-1] for x in turns.values()) <= plan.share[1] <= 6
    assert sum(len(each) - 1 for each in users.values()) <= 5  # where two stretches meet
    assert padded < 1.15 * real
    assert own != plans([20] * 60, 1, 2, Readers(2, 3), epoch=1)[0]


@pytest.fixture
def sharded(small_manifest, tmp_path):
    pyarrow, parquet = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet"))
    corpus, folder = load_corpus(small_manifest), tmp_path / "shards"
    folder.mkdir()
    parts = {"train-0000": corpus.train[:19], "train-0001": corpus.train[19:], "dev": corpus.dev}
    for name, split in parts.items():
        audio = [{"bytes": Path(x.audio).read_bytes(), "path": f"{x.id}.wav"} for x in split]
        if name == "train-0001":
            audio[1]["bytes"] = b"spoilt"
        table = pyarrow.table({"audio": audio, "text": [x.text for x in split]})
        parquet.write_table(table, folder / f"{name}.parquet", row_group_size=3)
    return {"data.root": folder, "train.buffer_minutes": 0.3, "train.cache": False}


def test_shards_are_read_once_an_epoch_and_a_bad_row_is_named(fit, sharded, monkeypatch, caplog):
    reads, read = [], shards.read_row_group
    monkeypatch.setattr(shards, "read_row_group", lambda *a: reads.append(a[0]) or read(*a))
    monkeypatch.setattr(environment, "_BABBLE", 1)
    monkeypatch.setattr(speech, "MANY", 10)  # The splits of a small corpus are compared by sound.
    fit(sharded | {"augment.noise": 0.5, "augment.babble": 1, "train.workers": 0})
    assert "train-0001.parquet (row 1 of group 0) is corrupt" in caplog.text
    assert (
        9 < sum("train-" in Path(x).name for x in reads) <= 9 * 4
    )  # headers, provenance, two epochs


@pytest.mark.slow
def test_a_run_on_shards_resumes_exactly_within_an_epoch(fit, sharded, tmp_path):
    """It is stopped just as a validation is due."""
    settings = sharded | {"train.workers": 2, "train.validate_steps": 4}
    first, last = (row["step"] for row in fit(settings, "whole").history)
    assert first < 16 < last
    with pytest.raises(KeyboardInterrupt):
        fit(settings, "cut", hooks=[interrupt(16)])
    fit(settings | {"train.workers": 0}, "cut")
    assert weights(tmp_path / "cut") == weights(tmp_path / "whole")
    assert len({(tmp_path / x / "validations.jsonl").read_text() for x in ("cut", "whole")}) == 1


def test_the_best_weights_may_be_from_within_an_epoch(fit, corpus, caplog):
    def spoil(loop):
        loop.average.output.bias.data[0] += 50 * (loop.state.steps > 4)

    caplog.set_level("INFO")
    run = fit({"train.validate_steps": 2, "train.epochs": 1}, hooks=[on(after_step=spoil)])
    rows = list(map(json.loads, (run.folder / "validations.jsonl").read_text().splitlines()))
    assert [row["step"] for row in rows] == [2, 4, 6, 8]
    best = min(rows[:2], key=lambda row: (row["dev_cer"], row["dev_loss"]))
    assert f"Step 2: dev loss {rows[0]['dev_loss']:.3f}" in caplog.text
    assert f"Kept the weights of step {best['step']}" in caplog.text
    assert run.results["dev"]["cer"] == best["dev_cer"] != run.history[0]["dev_cer"]
    assert run.recognizer.evaluate(corpus["dev"]).cer == best["dev_cer"]


@pytest.fixture
def stating(small_manifest, tmp_path, monkeypatch):
    """Trains on a corpus that counts as large, after ``change`` has had each row."""
    monkeypatch.setattr(durations, "_MANY", 50)
    monkeypatch.setattr(listing, "LARGE", 50)
    monkeypatch.setattr(speech, "MANY", 10)
    rows = [
        {"audio_filepath": x.audio, "text": x.text, "duration": round(x.seconds(), 2)}
        for x in load_corpus(small_manifest).train
    ] * 4
    opened, seconds = [], Utterance.seconds
    monkeypatch.setattr(Utterance, "seconds", lambda self: opened.append(1) or seconds(self))

    def train(change, *settings):
        lines = [json.dumps(row | change(place, row)) for place, row in enumerate(rows)]
        (manifest := tmp_path / "all.jsonl").write_text("\n".join(lines))
        quick = *TINY, "train.epochs=1", "train.batch_seconds=60", f"out={tmp_path}/run"
        return ctcasr("train", f"data.root={manifest}", *quick, *settings), len(opened)

    return train


def test_stated_durations_spare_the_headers_but_never_cost_an_utterance(stating):
    finished, opened = stating(lambda place, _: {"duration": 0.01} if place == 5 else {})
    assert (finished.status, "Skipping" in finished.stderr) == (0, False)
    assert opened < 15


def test_durations_in_milliseconds_are_not_believed(stating):
    finished, opened = stating(lambda _, row: {"duration": 1000 * row["duration"]})
    assert (finished.status, "every header is read" in finished.stderr) == (0, True)
    assert opened >= 96


@pytest.mark.parametrize("stated", [True, False])
def test_a_run_that_has_lost_much_of_its_audio_stops(stating, stated):
    def lose(place, row):
        gone = {"audio_filepath": f"gone{place}.wav"} if place % 3 == 1 else {}
        return gone | {"duration": row["duration"] if stated else None}

    finished, _ = stating(lose)
    assert (finished.status, "raise train.max_unreadable" in finished.stderr) == (2, True)
    assert stating(lose, "train.max_unreadable=0.5")[0].status == 0
