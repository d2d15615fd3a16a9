import random

import pytest

from ctcasr.errors import InputError

SPLITS = "audio,text,speaker,split\n" + "".join(
    f"{speaker}.wav,a,{speaker},{split}\n"
    for speaker, split in enumerate(["train-a", "train-b", "train-b", "dev", "test", "extra"])
)


def manifest(speakers, recordings, segments, seed=0):
    rows = [
        f"{speaker}-{recording}.wav,a,{speaker},{segment},{segment + 1}\n"
        for speaker in range(speakers)
        for recording in range(recordings)
        for segment in range(segments)
    ]
    random.Random(seed).shuffle(rows)
    return "audio,text,speaker,start,end\n" + "".join(rows)


def speakers(utterances):
    return sorted(each.speaker for each in utterances)


@pytest.mark.parametrize(
    ("shape", "field", "held", "note"),
    [
        ((50, 2, 2), "speaker", 16, "those of the speakers"),
        ((4, 5, 5), "speaker", 25, "those of the speakers"),
        ((2, 25, 4), "audio", 16, "whole recordings"),
        ((1, 2, 50), "id", 8, "whole utterances"),
        ((1, 100, 1), "id", 8, "whole utterances"),
        ((1, 2, 1), "id", 1, "whole utterances"),
    ],
)
def test_the_largest_groups_that_fit_are_held_out(load_text, shape, field, held, note):
    corpus = load_text(manifest(*shape), dev_fraction=0.08)
    dev = corpus.split("dev")
    assert (len(dev), len(corpus.train)) == (held, shape[0] * shape[1] * shape[2] - held)
    assert not {getattr(each, field) for each in dev} & {
        getattr(each, field) for each in corpus.train
    }
    assert corpus.dev_names == ["dev"]
    assert note in corpus.notes[-1]


@pytest.mark.parametrize("shape", [(50, 2, 2), (2, 25, 4), (1, 2, 50)])
def test_row_order_and_location_change_nothing(load_text, shape):
    here = load_text(manifest(*shape, seed=1), dev_fraction=0.08)
    there = load_text(manifest(*shape, seed=2), "moved/data.csv", dev_fraction=0.08)
    assert {each.id for each in here.split("dev")} == {each.id for each in there.split("dev")}


def test_a_guest_with_one_utterance_is_no_dev_split(load_text):
    corpus = load_text(manifest(1, 200, 1) + "guest.wav,a,guest,,\n", dev_fraction=0.08)
    assert len(corpus.split("dev")) == 16


def test_one_utterance_stays_for_training(load_text):
    corpus = load_text(manifest(1, 1, 1), dev_fraction=0.08)
    assert (len(corpus.train), corpus.dev_names) == (1, [])
    assert "too little data" in corpus.notes[-1]


def test_chosen_splits_leave_their_default_role(load_text):
    corpus = load_text(SPLITS, dev=["train-a"], test=["extra", "test"])
    assert speakers(corpus.train) == ["1", "2"]
    assert (corpus.dev_names, corpus.test_names) == (["train-a"], ["extra", "test"])


def test_named_speakers_leave_training(load_text):
    corpus = load_text(manifest(4, 1, 1), dev_speakers=[1], test_speakers=["2"])
    found = {name: speakers(split) for name, split in corpus.splits.items()}
    assert found == {"train": ["0", "3"], "dev": ["1"], "test": ["2"]}
    assert (corpus.dev_names, corpus.test_names) == (["dev"], ["test"])


def test_named_speakers_never_overwrite_a_split(load_text):
    corpus = load_text(SPLITS, dev_speakers=["0"])
    assert (corpus.train_names, corpus.dev_names) == (["train-b"], ["dev-held-out"])
    assert (speakers(corpus.split("dev")), speakers(corpus.split("dev-held-out"))) == (["3"], ["0"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train": ["nope"]}, "data.train names 'nope'.*train-a, train-b, dev, test, extra"),
        ({"dev": ["test"], "test": ["test"]}, "data.dev and data.test both name 'test'"),
        ({"dev_speakers": ["zed"]}, "data.dev_speakers: .* has no zed"),
        ({"dev_speakers": ["1"], "test_speakers": [1]}, "both name 1"),
        ({"dev_fraction": 8}, "data.dev_fraction"),
    ],
)
def test_bad_settings(load_text, settings, message):
    with pytest.raises(InputError, match=message):
        load_text(SPLITS, **settings)


def test_an_unknown_split_lists_those_there_are(load_text):
    with pytest.raises(InputError, match=r"no split called 'val'.*train-a, train-b, dev"):
        load_text(SPLITS).split("val")


def write_sources(folder, sources):
    """Manifests of one row each, from their paths and the splits that they name."""
    for number, (name, split) in enumerate(sources.items()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"audio,text,split\n{number}.wav,{number},{split}")
    return "[" + ",".join(str(folder / name) for name in sources) + "]"


@pytest.mark.parametrize(
    ("sources", "settings"),
    [
        ({"train/manifest.csv": "", "test/manifest.csv": ""}, {}),
        ({"test/a.csv": "", "test/eval.csv": ""}, {}),
        ({"a.csv": "", "b.csv": "cv-test"}, {}),
        ({"a.csv": "", "b.csv": "held_out"}, {}),
        ({"a.csv": "", "eval.csv": "radio"}, {}),
        ({"a.csv": "radio", "b.csv": "noisy"}, {"test": ["noisy"]}),
    ],
)
def test_a_source_that_is_meant_for_testing_is_not_trained_on(load, tmp_path, sources, settings):
    corpus = load(write_sources(tmp_path, sources), dev_fraction=0, **settings)
    assert [[each.text for each in x] for x in (corpus.train, corpus.test)] == [["0"], ["1"]]


def test_a_held_out_speaker_who_is_in_a_later_source_is_named(load, tmp_path):
    for name in "ab":
        rows = [f"{name}{n}.wav,a,s{n % 12}" for n in range(48)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["audio,text,speaker", *rows]))
    corpus = load(f"[{tmp_path}/a.csv,{tmp_path}/b.csv]")
    assert f"{corpus.dev[0].speaker} are heard in training too" in corpus.notes[-1]
