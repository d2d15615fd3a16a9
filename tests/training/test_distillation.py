"""``+recipe=distil``: a teacher's transcripts and frames."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
from commands import TINY, TINY_SETTINGS, ctcasr, weights, write_manifest
from hooks import interrupt

from ctcasr import Recognizer, Trainer, Utterance, load_corpus
from ctcasr.models.network import BLANK, NetworkOutput
from ctcasr.training.data.dataset import Source
from ctcasr.training.self_training.distillation import Distillation
from ctcasr.training.self_training.teacher import Lessons, Posteriors

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def divergence(student_says, at):
    """The teacher says "a" from 0.39 to 0.45 s, and the student hears that 0.3 s late."""
    utterance, units = Utterance("x", "x.wav", "a"), np.zeros((50, 1), np.int32)
    units[20:23] = 2
    posteriors = Posteriors(units, np.ones((50, 1), np.float16))
    lessons = Lessons([], [posteriors], [BLANK, "b", "a"], 0.02, 0.0)
    vocabulary = SimpleNamespace(tokens=["a", "b", BLANK])
    student = SimpleNamespace(stride=3, frame_seconds=0.03, vocabulary=vocabulary)
    probabilities = torch.tensor([1e-6, 1e-6, 1.0]).repeat(44, 1, 1)
    probabilities[at : at + 2, 0] = torch.eye(3)[student_says].clamp(min=1e-6)
    # A hair late, so that no time falls midway between two of the teacher's frames.
    batch = SimpleNamespace(sources=[[Source(utterance, 29, np.arange(100) / 100 + 1e-4)]])
    output = NetworkOutput(probabilities.log(), torch.tensor([44]))
    return Distillation(lessons, [utterance], student)(output, batch)["distillation"].item()


def test_the_teachers_units_are_wanted_at_their_times_or_near_them():
    # Feature frames 68 to 73 make output frames 23 and 24.
    assert divergence(0, at=23) == pytest.approx(0, abs=1e-3)
    near, far, wrong = divergence(0, at=24), divergence(0, at=33), divergence(1, at=23)
    assert 0.1 < near < far / 3
    assert near < wrong / 3


def test_sources_say_where_each_frame_came_from(tones_manifest, tmp_path):
    """Through tempo, time warping, silence and joining, each frame keeps its loudest band."""
    agreed, heard = [], {}

    def check(output, batch):
        for features, sources in zip(batch.features, batch.sources, strict=True):
            for utterance, first, seconds in sources:
                samples = heard.setdefault(utterance, utterance.read(16000))
                for frame, time in enumerate(seconds, first):
                    around = samples[max(int(time * 16000) - 80, 0) :][:160]
                    if len(around) == 160 and around.std() > 0.25:
                        hertz = 100 * np.abs(np.fft.rfft(around)).argmax()
                        bands = features[frame, [5, 15, 28]]  # of 300, 1,200 and 3,500 Hz
                        agreed.append(bands.argmax() == np.searchsorted([700, 2000], hertz))
        return {}

    augment = {"tempo": 0.4, "sway": 0.5, "silence": 0.5, "join": 0.5, "warp": 0, "band_limit": 0}
    augment |= {"noise": 0, "reverb": 0, "frequency_masks": 0, "time_masks_per_second": 0}
    given = TINY_SETTINGS | {f"augment.{key}": value for key, value in augment.items()}
    given |= {"data.root": tones_manifest, "out": tmp_path / "run", "train.epochs": 1}
    Trainer(settings=given, objectives=[check]).fit()
    assert len(agreed) > 100
    assert np.mean(agreed) > 0.95


def test_a_student_learns_the_teachers_transcripts_and_resumes_without_it(
    demo_run, demo_corpus, small_manifest, tmp_path
):
    """The student streams. Among the recordings is a copy of one of dev's."""
    teacher = shutil.copytree(demo_run / "model", tmp_path / "teacher")
    (folder := tmp_path / "unlabelled").mkdir()
    for place, each in enumerate([*demo_corpus["train"][100:108], demo_corpus["dev"][0]]):
        soundfile.write(folder / f"{place}.flac", each.read(16000), 16000)
    given = TINY_SETTINGS | {"data.root": small_manifest, "data.unlabelled": folder}
    given |= {"train.teacher": teacher, "encoder.chunk_ms": 400, "lm.estimate": False}

    def fit(out, *hooks):
        return Trainer("distil", given | {"out": tmp_path / out}, hooks=hooks).fit()

    whole, recognizer = fit("whole"), Recognizer.load(teacher)
    labels = Lessons.load(whole.folder / "teacher.pt").labels
    paths = [str(folder / f"{place}.flac") for place in range(8)]
    assert {x[0]: x[3] for x in labels} == {x: recognizer.transcribe(x).text for x in paths}
    assert 0 < whole.history[-1]["distillation_loss"] < whole.history[0]["distillation_loss"]
    card = (whole.folder / "model/README.md").read_text()
    assert "transcribed by another model: 32 utterances" in card
    assert str(tmp_path) not in card

    with pytest.raises(KeyboardInterrupt):
        fit("cut", interrupt(3))
    shutil.rmtree(teacher)
    assert weights(fit("cut").folder) == weights(whole.folder)


def test_a_student_is_not_scored_on_what_its_teacher_learnt(demo_run, demo_corpus, tmp_path):
    spoken = demo_corpus["train"]
    splits = {"train": spoken[:12], "dev": demo_corpus["dev"][:3]}
    splits["test"] = [*spoken[20:23], *demo_corpus["test"][:2]]
    manifest, teacher = write_manifest(tmp_path / "corpus", splits), tmp_path / "teacher"
    taught = write_manifest(tmp_path / "old", {"train": spoken[20:30], "dev": splits["dev"]})
    briefly = "train.epochs=1", "train.learning_rate=1e-5", f"init={demo_run}"
    assert ctcasr("train", f"data.root={taught}", f"out={teacher}", *briefly).status == 0
    given = f"data.root={manifest}", f"train.teacher={teacher}", f"out={tmp_path / 'run'}"
    assert ctcasr("train", *given, *TINY).status == 0
    assert len(load_corpus(manifest)["test"]) == 5
    assert json.loads((tmp_path / "run/results.json").read_bytes())["test"]["utterances"] == 2


def test_a_teacher_must_be_given_and_must_know_the_language(tiny_run, small_manifest, tmp_path):
    given = "train", "+recipe=distil", f"data.root={small_manifest}", "train.epochs=1"
    given += (f"out={tmp_path / 'run'}",)
    for more, message in [
        ([], "train.teacher"),
        ([f"train.teacher={tmp_path / 'typo'}"], "is not a folder"),
        ([f"train.teacher={tiny_run}"], "nothing to teach"),
        ([f"train.teacher={tiny_run}", "text.units=ipa"], "the teacher's, chars"),
    ]:
        finished = ctcasr(*given, *more)
        assert (finished.status, message in finished.stderr) == (2, True), finished.stderr
