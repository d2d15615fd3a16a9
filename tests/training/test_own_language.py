"""``+recipe=own_language``: sizing, the time budget, and the tuned decoder."""

import json
import time

import numpy as np
import pytest
import soundfile
import yaml
from commands import TINY, ctcasr, run_config, weights
from torch.optim.optimizer import register_optimizer_step_post_hook

from ctcasr import NgramModel, Recognizer, Utterance, load_corpus
from ctcasr.text import Normalizer
from ctcasr.training.sizing import sizes_for

SMALL = [each for each in TINY if "epochs" not in each]


@pytest.fixture
def train(small_manifest, tmp_path):
    def train(*settings, out="run"):
        given = "+recipe=own_language", f"data.root={small_manifest}", f"out={tmp_path / out}"
        return ctcasr("train", *given, *SMALL, *settings)

    return train


def sized(tmp_path, texts, count, *overrides):
    """The choices for so many utterances of 4 s."""
    soundfile.write(audio := tmp_path / "a.wav", np.zeros(32000), 8000)
    train = [Utterance(str(n), str(audio), texts(n)) for n in range(count)]
    config = run_config({"recipe": "own_language", **dict(each.split("=") for each in overrides)})
    return [
        chosen for _, chosen in sizes_for(config.settings, config.overrides, train, Normalizer())
    ]


def nonsense(letters):
    def text(number):
        signs = np.random.default_rng(number).choice([*"abcdefghijklmnopqrstuvwxyz    "], letters)
        return "".join(signs)

    return text


def test_sizes_follow_the_amount_and_the_pace_of_speech(tmp_path):
    [little], much = sized(tmp_path, nonsense(20), 300), sized(tmp_path, nonsense(110), 4000)
    assert (little["encoder.layers"], little["encoder.stride"]) == (2, 4)
    assert [each["encoder.layers"] for each in much] == [3, 2]
    assert much[0]["encoder.stride"] == 2
    assert much[0]["train.batch_seconds"] > 2 * little["train.batch_seconds"]
    assert "text.units" not in little


def test_a_closed_vocabulary_is_learnt_as_words_and_given_settings_stay(tmp_path):
    def commands(number):
        return ["go left", "stop", "go right"][number % 3]

    assert sized(tmp_path, commands, 60)[0]["text.units"] == "pieces"
    [chosen] = sized(tmp_path, commands, 60, "text.units=chars", "encoder.cells=128")
    assert not {"text.units", "encoder.cells"} & chosen.keys()


@pytest.mark.slow
def test_the_epochs_fit_the_budget_and_the_same_number_repeats_the_run(train, tmp_path):
    """On a clock that only steps move, by 2 s each."""
    clock = [0.0]

    def tick(*_):  # for each of a step's two optimisers
        clock[0] += 1

    with pytest.MonkeyPatch.context() as patch, register_optimizer_step_post_hook(tick):
        patch.setattr(time, "perf_counter", lambda: clock[0])
        assert train("train.minutes=2", "train.epochs=null", "lm.estimate=false").status == 0
    assert 80 <= clock[0] <= 120
    epochs = yaml.safe_load((tmp_path / "run" / "config.yaml").read_bytes())["train"]["epochs"]
    assert f"Resuming after {epochs} epochs" in train("train.minutes=2", "lm.estimate=false").stderr
    train(f"train.epochs={epochs}", "lm.estimate=false", out="again")
    assert weights(tmp_path / "again") == weights(tmp_path / "run")


@pytest.mark.slow
def test_it_ends_with_a_tuned_decoder_that_has_seen_no_test_text(train, small_manifest, tmp_path):
    corpus, run = load_corpus(small_manifest), tmp_path / "run"
    lines = ["Zebras hum.", corpus["test"][0].text.upper(), corpus["train"][0].text]
    (text := tmp_path / "more.txt").write_text("\r\n".join(lines), "utf-8-sig")
    settings = "train.epochs=1", f"lm.text=[{text}]", "lm.over=words"
    assert "Left out 1 dev or test sentences" in train(*settings).stderr
    expected = NgramModel.estimate([*(each.text for each in corpus["train"]), "zebras hum"])
    expected.save(tmp_path / "expected.bin")
    assert (run / "lm.bin").read_bytes() == (tmp_path / "expected.bin").read_bytes()

    results = json.loads((run / "results.json").read_bytes())["test"]
    greedy = Recognizer.load(run, decoder="greedy").evaluate(corpus["test"])
    assert results.pop("greedy")["cer"] == greedy.cer
    assert results == Recognizer.load(run).evaluate(corpus["test"]).as_dict()

    own = f"model={run}", f"data.root={small_manifest}", f"decoder.lm={run}/lm.bin"
    assert ctcasr("tune", *own, "decoder.lm_weight=0.123").status == 0
    train(*settings)
    assert json.loads((run / "model" / "decoder.json").read_bytes())["lm_weight"] == 0.123


def test_a_missing_text_is_refused_before_training(train, tmp_path):
    finished = train("lm.text=[absent.txt]")
    assert finished.status == 2
    assert "absent.txt does not exist" in finished.stderr
    assert not list(tmp_path.glob("run/checkpoints/*"))
