"""Learning from speech without transcripts, by pseudo-labels."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from hooks import interrupt, on

from ctcasr import InputError, Recognizer, Trainer, Utterance, error_rate
from ctcasr.corpora.listed import corpus_of
from ctcasr.display.progress import silent
from ctcasr.training.data.examples import Skipped
from ctcasr.training.distributed import ProcessGroup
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


@pytest.mark.posix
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
    assert pseudo_labels._can_teach([{"dev_cer": each} for each in errors]) == trusted


@pytest.mark.parametrize(
    ("epochs", "rounds"), [(2, [1]), (3, [1]), (10, [3, 5, 7]), (18, [6, 8, 10, 12, 14])]
)
def test_transcripts_alone_are_learnt_between_the_rounds_and_at_the_end(epochs, rounds):
    assert [*pseudo_labels.rounds(PseudoSettings(), epochs)] == rounds


@pytest.mark.filterwarnings("ignore:This is a demo model")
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
    given = {"init": demo_run, "data.root": small_manifest, "data.unlabelled": folder}
    given |= {"lm.text": [text], "train.epochs": 2, "train.batch_seconds": 8}
    given |= {"train.learning_rate": 0.0003, "pseudo.keep": 1}

    def fit(out, *hooks, workers=0):
        settings = given | {"out": tmp_path / out, "train.workers": workers}
        return Trainer(settings=settings, hooks=hooks).fit()

    first, last = (row["step"] for row in fit("whole", workers=1).history)
    assert last - first > 1.5 * first  # The labels are learnt from.
    with pytest.raises(KeyboardInterrupt):
        fit("cut", interrupt(first + 5))
    labels = sorted(load_checkpoint(tmp_path / "cut" / "checkpoints").epoch.pseudo_labels)
    assert {audio for audio, *_ in labels} == {str(folder / "talk.wav")}
    heard = " ".join(text for *_, text in labels)
    assert error_rate([" ".join(each.text for each in said)], [heard]).cer < 15

    assert fit("cut").history[1]["pseudo_labels"] == len(labels)
    ends = [load_checkpoint(tmp_path / name / "checkpoints") for name in ("whole", "cut")]
    torch.testing.assert_close(ends[0].network, ends[1].network, atol=0, rtol=0)


@pytest.mark.filterwarnings("ignore:This is a demo model")
def test_the_teacher_transcribes_as_a_recognizer_does_and_its_surest_labels_are_kept(
    demo_run, demo_corpus, small_manifest, tmp_path
):
    """Four of the recordings are in so much noise that they are the least sure."""
    (folder := tmp_path / "unlabelled").mkdir()
    for place, each in enumerate(demo_corpus["train"][100:112]):
        speech = each.read(16000)
        noise = np.random.default_rng(0).normal(0, speech.std() / 3, len(speech))
        soundfile.write(folder / f"{place:02}.wav", speech + noise * (place >= 8), 16000)
    labels = []

    def note(loop):
        if loop.state.epoch.pseudo_labels:
            labels.extend(loop.state.epoch.pseudo_labels)
            loop.average.save(tmp_path / "teacher")

    given = {"init": demo_run, "data.root": small_manifest, "data.unlabelled": folder}
    given |= {"train.epochs": 2, "train.learning_rate": 1e-5, "pseudo.keep": 0.5}
    Trainer(settings=given | {"out": tmp_path / "run"}, hooks=[on(before_epoch=note)]).fit()
    teacher = Recognizer.load(tmp_path / "teacher")
    assert 4 <= len(labels) <= 6
    for audio, _, _, text in labels:
        assert (int(Path(audio).stem) < 8, text) == (True, teacher.transcribe(audio).text)
