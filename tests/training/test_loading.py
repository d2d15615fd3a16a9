"""Batches: their plan, their bound, their joining, and the cache that they come from."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from commands import run_config

from ctcasr import Utterance, ctc_loss
from ctcasr.audio.augment.augmentation import Augmenter, Timing
from ctcasr.audio.features import LogMel
from ctcasr.audio.settings import AugmentSettings, FeatureSettings
from ctcasr.text import Normalizer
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
