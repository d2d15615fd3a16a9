"""What is trained on, what is skipped, and in which batches."""

import json
import shutil
from itertools import islice

import numpy as np
import pytest
import soundfile
import torch
from commands import TINY, ctcasr
from fake_timit import make_timit
from hypothesis import given, settings
from hypothesis import strategies as st

from ctcasr.models.batches import batch_sizes, fill_batches
from ctcasr.training.data.examples import frames_needed


def test_each_fault_is_named_and_counted(small_manifest, tmp_path):
    corpus = shutil.copytree(small_manifest.parent, tmp_path / "corpus")
    (corpus / "empty.wav").touch()
    (corpus / "corrupt.wav").write_bytes(b"RIFF" + bytes(99))
    for name, seconds in {"brief": 0.2, "blank": 1, "long": 41}.items():
        soundfile.write(corpus / f"{name}.wav", np.zeros(int(16000 * seconds)), 16000)
    soundfile.write(corpus / "cut.wav", np.sin(np.arange(32000) ** 2.0), 16000, format="FLAC")
    (corpus / "cut.wav").write_bytes((corpus / "cut.wav").read_bytes()[:20000])
    faults = {
        "cut": ("a", "cut short"),  # its header is whole, so this shows only once it is decoded
        "missing": ("a", "does not exist"),
        "empty": ("a", "is empty"),
        "corrupt": ("a", "is corrupt"),
        "brief": ("far too many words", "too long for its audio"),
        "blank": ("...", "is empty"),
        "long": ("a", "train.max_seconds"),
    }
    with (corpus / "manifest.csv").open("a") as stream:
        stream.writelines(f"{name}.wav,{text},train\n" for name, (text, _) in faults.items())

    finished = ctcasr(
        "train", f"data.root={corpus}", f"out={tmp_path}/run", *TINY, "train.max_unused=1"
    )
    assert finished.status == 0
    assert "Skipped 7 of 35 utterances" in finished.stderr
    skipped = json.loads((tmp_path / "run" / "skipped.json").read_bytes())
    for name, (_, says) in faults.items():
        assert says in skipped[name]
        assert f"{name}.wav" in skipped[name]
        assert skipped[name] in finished.stderr


def test_nothing_to_train_on_is_an_error(small_manifest, tmp_path):
    shutil.copy(small_manifest, tmp_path)
    finished = ctcasr("train", f"data.root={tmp_path}", f"out={tmp_path}/run")
    assert finished.status == 2
    assert "Every training utterance" in finished.stderr


@pytest.mark.parametrize(("units", "rate"), [("phones", "PER"), ("chars", "WER")])
def test_timit_recipe_on_timits_layout(tmp_path, units, rate):
    data = f"data.root={make_timit(tmp_path / 'TIMIT')}"
    chosen = ["text.units=chars"] * (units == "chars")
    finished = ctcasr("train", "+recipe=timit", data, f"out={tmp_path}/run", *TINY, *chosen)
    assert f"test: {rate}" in finished.stdout
    assert "DEMO" not in finished.stderr
    if units == "phones":
        assert "she sh iy\n" in (tmp_path / "run" / "model" / "lexicon.txt").read_text()


@pytest.mark.parametrize("year", [2006, 2013])
@pytest.mark.slow
def test_the_papers_recipes_on_timits_layout(tmp_path, year):
    data, out = f"data.root={make_timit(tmp_path / 'TIMIT')}", tmp_path / "run"
    ctcasr("train", f"+recipe=timit_graves{year}", data, f"out={out}", "train.epochs=2")
    first, second = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    assert first["step"] == 4  # an utterance at a time
    assert second["dev_loss"] < first["dev_loss"]
    assert json.loads((out / "results.json").read_bytes())["test"]["unit"] == "phone"


@pytest.mark.parametrize(
    "training", [["train-clean-100"], ["train-clean-100", "train-clean-360", "train-other-500"]]
)
def test_librispeech_recipe_on_its_layout(demo_corpus, tmp_path, training):
    for speaker, subset in enumerate([*training, "dev-clean", "test-clean", "test-other"]):
        chapter = tmp_path / subset / str(speaker) / "1"
        chapter.mkdir(parents=True)
        spoken = demo_corpus.train[speaker]
        soundfile.write(chapter / f"{speaker}-1-0000.flac", spoken.read(16000), 16000)
        (chapter / f"{speaker}-1.trans.txt").write_text(f"{speaker}-1-0000 {spoken.text.upper()}")
    data = f"data.root={tmp_path}"
    finished = ctcasr("train", "+recipe=librispeech", data, f"out={tmp_path}/run", *TINY)
    assert f"on {len(training)} utterances" in finished.stderr
    results = json.loads((tmp_path / "run" / "results.json").read_bytes())
    assert list(results) == ["dev-clean", "test-clean", "test-other"]
    assert "test-clean, test-other" in ctcasr("evaluate", f"model={tmp_path}/run", data).stderr


@pytest.mark.parametrize("target", [[1], [1, 2], [1, 1], [1, 1, 2, 2, 2]])
@pytest.mark.parametrize("stride", [1, 3])
def test_frames_needed_is_where_torchs_loss_becomes_finite(target, stride):
    def possible(frames):
        outputs = -(-frames // stride)
        arguments = torch.zeros(outputs, 1, 3), torch.tensor([target]), [outputs], [len(target)]
        return frames > 0 and torch.nn.functional.ctc_loss(*arguments).isfinite()

    assert possible(frames_needed(target, stride))
    assert len(target) == 1 or not possible(frames_needed(target, stride) - 1)


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(1, 60)), st.integers(1, 200), st.booleans())
def test_batches_hold_everything_once_within_the_budget(lengths, budget, even):
    batches = fill_batches(lengths, budget)
    if even:
        places = iter(range(len(lengths)))
        batches = [[*islice(places, size)] for size in batch_sizes(lengths, budget, even=True)]
    if even and budget >= 120:
        assert all(len(batch) % 2 == 0 for batch in batches[:-1])
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= budget
