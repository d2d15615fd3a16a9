"""Learning from speech without transcripts, by pseudo-labels."""

import os
import signal
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from commands import ctcasr

from ctcasr import InputError, Utterance, error_rate
from ctcasr.corpora.listed import corpus_of
from ctcasr.progress import silent
from ctcasr.training import step
from ctcasr.training.data.examples import Skipped
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.run import forecast
from ctcasr.training.run.checkpoints import load_checkpoint
from ctcasr.training.self_training import pseudo_labels
from ctcasr.training.self_training.unlabelled import unlabelled_segments
from ctcasr.training.settings import PseudoSettings


def segments(root, known=(), skipped=None):
    group = ProcessGroup.join("cpu")
    return unlabelled_segments(
        str(root),
        corpus_of({"train": list(known)}),
        40,
        Skipped() if skipped is None else skipped,
        group,
        silent,
    )


def test_a_long_recording_is_cut_in_its_pauses_and_known_speech_is_left_out(tmp_path):
    """Bursts of 4 s start every 5 s."""
    times = np.arange(60 * 8000) / 8000
    sound = np.random.default_rng(0).normal(0, 0.1, len(times)) * np.where(times % 5 < 4, 1, 1e-3)
    soundfile.write(tmp_path / "long.wav", sound, 8000)
    soundfile.write(tmp_path / "test.wav", sound[:8000], 8000)
    (tmp_path / "link.wav").symlink_to(tmp_path / "test.wav")
    (tmp_path / "broken.wav").write_bytes(b"RIFF")
    known = [
        Utterance("a", str(tmp_path / "link.wav"), "a"),
        Utterance("b", str(tmp_path / "long.wav"), "b", start=11, end=13),
    ]
    found = segments(tmp_path, known, skipped := Skipped())
    assert {each.audio for each in found} == {str(tmp_path / "long.wav")}
    assert [round((each.start + 0.5) / 5) for each in found] == [0, 1, *range(3, 12)]
    assert all(each.start % 5 > 4 for each in found[1:])
    assert list(skipped) == [str(tmp_path / "broken.wav")]


def test_a_folder_with_nothing_new_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(8000), 8000)
    with pytest.raises(InputError, match="beyond the corpus's own"):
        segments(tmp_path, [Utterance("a", str(tmp_path / "a.wav"), "a")])


@pytest.mark.parametrize(
    ("errors", "trusted"),
    [([95, 70], False), ([95, 40], True), ([30, 20, 22], True), ([30, 20, 26], False)],
)
def test_a_model_that_is_poor_or_collapsing_labels_nothing(errors, trusted):
    assert pseudo_labels._is_trusted([{"dev_cer": each} for each in errors]) == trusted


@pytest.mark.parametrize(
    ("epochs", "rounds"), [(2, [1]), (3, [1]), (10, [3, 5, 7]), (18, [6, 8, 10, 12, 14])]
)
def test_transcripts_alone_are_learnt_between_the_rounds_and_at_the_end(epochs, rounds):
    labeller = object.__new__(pseudo_labels.PseudoLabeller)
    labeller.settings = PseudoSettings()
    assert [*labeller.rounds(epochs)] == rounds


def test_the_forecast_allows_for_the_longer_epochs_to_come(monkeypatch, caplog):
    """Ten epochs take 100 s. Three also hear twice as much again, at 0.8 + 0.45 times the cost."""
    caplog.set_level("INFO")
    monkeypatch.setattr(forecast.time, "monotonic", lambda: now)
    now, labeller = 0, object.__new__(pseudo_labels.PseudoLabeller)
    labeller.settings, labeller.dataset = PseudoSettings(), SimpleNamespace(seconds=60)
    labeller.seconds, labeller.share = 480, 0.25
    ahead = forecast.Forecast(10, 0, lambda done: labeller.work(done, 10))
    for now, epochs in [(30, 0.3), (100, 1), (200, 2), (300, 3), (650, 4), (750, 5)]:  # noqa: B007
        ahead.update(epochs)
    assert caplog.messages == [
        "At this pace, training takes 29 minutes in all, and ends in 29 minutes."
    ]


def test_pseudo_labels_are_what_was_said_and_the_run_resumes_exactly(
    demo_run, demo_corpus, small_manifest, tmp_path
):
    """It goes on from the demo model. One recording is of sentences in a row, and one is a hum."""
    (folder := tmp_path / "unlabelled").mkdir()
    said = demo_corpus["train"][100:124]
    waveforms = [np.pad(each.read(16000), 6000) for each in said]
    soundfile.write(folder / "talk.wav", np.concatenate(waveforms), 16000)
    soundfile.write(folder / "hum.wav", np.sin(np.arange(64000) / 20) / 2, 16000)
    (text := tmp_path / "text.txt").write_text("\n".join(x.text for x in demo_corpus["train"]))
    given = [
        *(f"init={demo_run}", f"data.root={small_manifest}", f"data.unlabelled={folder}"),
        *(f"lm.text=[{text}]", "train.epochs=2", "train.batch_seconds=8"),
        *("train.learning_rate=0.0003", "pseudo.keep=1"),
    ]
    assert ctcasr("train", *given, f"out={tmp_path}/whole", "train.workers=1").status == 0

    learn = step.TrainingStep.__call__

    def interrupted(self, batch, done, each):
        learn(self, batch, done, each)
        if done > 0.7:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(step.TrainingStep, "__call__", interrupted)
        assert ctcasr("train", *given, f"out={tmp_path}/cut").status == 130
    state = load_checkpoint(tmp_path / "cut" / "checkpoints")
    labels = sorted(state["current"]["pseudo_labels"])
    assert {audio for audio, *_ in labels} == {str(folder / "talk.wav")}
    heard = " ".join(text for *_, text in labels)
    assert error_rate([" ".join(each.text for each in said)], [heard]).cer < 15

    assert ctcasr("train", *given, f"out={tmp_path}/cut").status == 0
    ends = [load_checkpoint(tmp_path / name / "checkpoints") for name in ("whole", "cut")]
    assert ends[0]["history"][1]["pseudo_labels"] == len(labels)
    for name, weight in ends[0]["learner"]["network"].items():
        assert weight.equal(ends[1]["learner"]["network"][name])
