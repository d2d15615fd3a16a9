"""Batches: their plan, their bound, their joining, and the cache that they come from."""

import math
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from commands import run_config

from ctcasr import Utterance, ctc_loss
from ctcasr.audio.augment.augmentation import Augmenter, Timing
from ctcasr.audio.augment.environment import Environment
from ctcasr.audio.features import LogMel
from ctcasr.audio.settings import AugmentSettings, FeatureSettings
from ctcasr.text import Normalizer
from ctcasr.training.data.copies import Copies
from ctcasr.training.data.dataset import TrainingDataset
from ctcasr.training.data.examples import ExampleList, Examples, Skipped
from ctcasr.training.data.feature_cache import FeatureCache
from ctcasr.training.data.sampler import BatchPlan, BucketingSampler
from ctcasr.training.data.tokenizer import Tokenizer
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.initial_model import initial_model, with_units

CHARS = Tokenizer("chars", Normalizer())
FRONT = LogMel(FeatureSettings())


def dataset_of(folder, texts, samples, augment, stride=3):
    utterances = []
    for place, (text, count) in enumerate(zip(texts, samples, strict=True)):
        soundfile.write(path := str(folder / f"{place}.wav"), np.sin(np.arange(count)), 16000)
        utterances.append(Utterance(str(place), path, text))
    frames = np.array([int(count / 16000 / 0.01) + 1 for count in samples])
    examples = ExampleList(utterances, frames, np.array(list(map(len, texts))))
    return TrainingDataset(
        Examples(None, examples, [], CHARS, [], Skipped(), ""),
        FRONT,
        Augmenter(augment, FRONT, stride),
        {" ": 0, "a": 1, "b": 2},
        1,
        ProcessGroup(torch.device("cpu")),
        folder / "cache",
    )


@pytest.mark.parametrize("changes", [{"silence": 1}, {"tempo": 0.5}, {"join": 1, "silence": 0.5}])
def test_batch_seconds_bounds_the_padded_audio_after_augmentation(tmp_path, changes):
    samples = np.random.default_rng(0).integers(20, 120, 40) * 160
    augment = replace(AugmentSettings(tempo=0, silence=0), **changes)
    dataset = dataset_of(tmp_path, ["ab"] * 40, samples, augment)
    sampler = BucketingSampler(dataset.examples.train.frames, 800, dataset.augmenter, 0)

    def sizes(epoch, **options):
        sampler.set_epoch(epoch, **options)
        batches = [dataset[plan] for plan in sampler]
        assert sorted(int(id_) for batch in batches for id_ in batch.ids) == list(range(40))
        return [len(x.rows) * max(len(row.views[0]) for row in x.rows) for x in batches]

    assert 700 < max(size for epoch in range(3) for size in sizes(epoch)) <= 800
    assert max(size for epoch in range(3) for size in sizes(epoch, bounded=False)) > 800


def test_a_sampler_that_starts_mid_epoch_gives_the_same_remaining_batches():
    sampler = BucketingSampler(range(50, 150), 900, Augmenter(AugmentSettings(), FRONT, 3), 5)
    plans = {}
    for epoch, start in [(0, 0), (1, 0), (1, 4)]:
        sampler.set_epoch(epoch, start)
        plans[epoch, start] = list(sampler)
    assert plans[1, 4] == plans[1, 0][4:]
    assert plans[0, 0] != plans[1, 0]


@pytest.mark.parametrize("stride", [1, 3, 8])
def test_joined_pairs_keep_their_words_and_fit_their_frames(tmp_path, stride):
    """Each utterance has just the frames that it needs, so a join has none to spare."""
    run = run_config({"encoder.stride": str(stride), "demo": "false"}).settings
    network = with_units(initial_model(run), CHARS, [" ", "a", "b"], False)
    dataset = dataset_of(
        tmp_path, ["a b", "b a", "aa b", "b", "ab ba"], [9] * 5, run.augment, stride
    )
    for seed in range(20):
        batch = dataset[BatchPlan([*range(5)], Timing(0.9, 0, True), [*range(seed, seed + 6)])]
        spelt = ["".join(" ab"[unit] for unit in row.target) for row in batch.rows]
        assert spelt == ["a b b a", "aa b b", "ab ba"]
        for [view], target, *_ in batch.rows:
            log_probs, lengths, _ = network(*network.pad([view]))
            assert ctc_loss(log_probs, torch.tensor([target]), lengths, [len(target)], 3).isfinite()


def with_copies(dataset, count, **changes):
    environment = Environment(AugmentSettings(**{"noise": 0, "reverb": 0} | changes), 16000)
    return replace(dataset, copies=Copies(count, dataset.examples.train, FRONT, environment))


def copies_of(dataset, index):
    with closing(FeatureCache(dataset.cache_file, FRONT)) as cache:
        drawn = (dataset.copies.draw(index, np.random.default_rng(x), cache) for x in range(20))
        return [each for each in drawn if each]


def test_a_copy_has_another_pitch_and_the_times_of_its_original(tmp_path):
    """Each utterance has one beep of 2 kHz, and each beep comes later than the last."""
    dataset = with_copies(dataset_of(tmp_path, ["a"] * 8, [16000] * 8, AugmentSettings()), 1)
    beep, bands = np.sin(np.arange(1600) * np.pi / 4) * np.hanning(1600) / 2, set()
    for index in range(8):
        sound = np.pad(beep, (1600 * (index + 1), 1600 * (8 - index)))
        soundfile.write(tmp_path / f"{index}.wav", sound, 16000)
    original = FRONT.energies(torch.tensor(sound).float()).amax(dim=0).argmax()
    for index in range(8):
        energies = copies_of(dataset, index)[0].energies
        assert len(energies) == 101
        frame, band = np.unravel_index(energies.argmax(), energies.shape)
        assert frame == pytest.approx(10 * index + 15, abs=1)
        bands.add(band - int(original))
    assert {-1, 1} <= bands <= {-2, -1, 0, 1, 2}


def test_a_copy_ends_in_a_space_if_speech_follows_and_has_no_words_if_it_is_noise(tmp_path):
    dataset = dataset_of(tmp_path, ["ab"] * 30, [9, 8000] * 15, AugmentSettings())
    dataset = with_copies(dataset, 1, noise=1, noise_alone=0.3, reverb=0.5)

    def spelt(joined):
        plans = (BatchPlan([*range(30)], Timing(1, 0, joined), [x] * 31) for x in range(6))
        return {"".join(" ab"[x] for x in row.target) for y in plans for row in dataset[y].rows}

    assert spelt(joined=False) == {"", "ab", "ab "}
    assert {"ab ab", "ab ab "} <= spelt(joined=True) <= {"", "ab", "ab ", "ab ab", "ab ab "}
    for passage in dataset.copies.passages:
        heard = [copies_of(dataset, index)[0] for index in passage.indices]
        assert [each.runs_on for each in heard] == [True] * (len(heard) - 1) + [False]
        assert len(heard) == 1 or all(each.has_speech for each in heard)


@pytest.mark.parametrize("count", [0.3, 1, 2.5])
def test_there_are_as_many_copies_as_were_asked_for(count):
    train = ExampleList([], np.full(5000, 300), np.ones(5000))
    copies = Copies(count, train, FRONT, Environment(AugmentSettings(), 16000))
    each = np.bincount(np.concatenate([x.indices for x in copies.passages]), minlength=5000)
    assert {*each} == {math.floor(count), math.ceil(count)}
    assert each.mean() == pytest.approx(count, abs=0.04)


def test_copies_are_made_again_only_if_their_speech_or_noise_changes(tmp_path):
    def missing(**changes):
        copies = with_copies(dataset, 1, **{"noise": 1, "noise_root": str(noise)} | changes).copies
        with closing(FeatureCache(dataset.cache_file, FRONT)) as cache:
            found = copies.missing_from(cache)
            for passage in found:
                copies.encode(passage, cache)
        return len(found)

    dataset = dataset_of(tmp_path, ["a"], [8000], AugmentSettings())
    (noise := tmp_path / "noise").mkdir()
    soundfile.write(noise / "one.wav", np.sin(np.arange(999)), 16000)
    assert [missing(), missing(), missing(time_mask_ms=1), missing(reverb=1)] == [1, 0, 0, 1]
    soundfile.write(noise / "two.wav", np.cos(np.arange(999)), 16000)
    assert missing() == 1
    soundfile.write(tmp_path / "0.wav", np.zeros(9000), 16000)
    assert [missing(), missing()] == [1, 0]


def test_a_broken_file_costs_its_neighbours_only_their_copies(tmp_path):
    dataset = with_copies(dataset_of(tmp_path, ["a"] * 3, [1600] * 3, AugmentSettings()), 5)
    (tmp_path / "1.wav").write_bytes(b"not audio")
    batch = dataset[BatchPlan([0, 1, 2], Timing(1, 0, False), [0, 1, 2, 3])]
    assert ([row.target for row in batch.rows], [*batch.unreadable]) == ([[1], [1]], ["1"])


def test_the_cache_is_used_until_a_file_or_setting_changes(tmp_path, monkeypatch):
    def features(**changes):
        return (
            replace(dataset, **changes)[BatchPlan([0], Timing(1, 0, False), [0, 0])]
            .rows[0]
            .views[0]
        )

    reads, read = [], Utterance.read
    monkeypatch.setattr(Utterance, "read", lambda *a, **k: reads.append(1) or read(*a, **k))
    dataset = dataset_of(tmp_path, ["a"], [1600], AugmentSettings(band_limit=0))
    np.testing.assert_array_equal(features(), features())
    assert len(reads) == 1
    np.testing.assert_array_equal(features(cache_file=None), features())
    assert len(reads) == 2
    assert features(front=LogMel(FeatureSettings(mels=20))).shape == (11, 20)
    soundfile.write(tmp_path / "0.wav", np.zeros(3200), 16000)
    assert features().shape == (21, 40)


def test_a_dev_waveform_comes_back_exactly(demo_corpus, tmp_path, monkeypatch):
    utterance = demo_corpus.dev[0]
    expected = utterance.read(16000)
    with closing(FeatureCache(tmp_path / "cache", FRONT)) as cache:
        cache.waveform(utterance)
        monkeypatch.delattr(Utterance, "read")
        np.testing.assert_array_equal(cache.waveform(utterance), expected)
