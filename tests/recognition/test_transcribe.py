import io
import json
import sys
from dataclasses import astuple

import numpy as np
import pytest
import soundfile
import torch
from commands import ctcasr

from ctcasr import InputError, Recognizer, error_rate
from ctcasr.models import load_model
from ctcasr.recognition import Decoder

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")


@pytest.mark.parametrize(
    ("rate", "gains"), [(16000, [1]), (8000, [1]), (44100, [1]), (44100, [1, 1]), (48000, [0, 1])]
)
def test_any_rate_and_channels(demo_run, demo_corpus, tmp_path, rate, gains):
    spoken = demo_corpus.split("test")[::2]
    paths = [tmp_path / f"{each.id}.wav" for each in spoken]
    for each, path in zip(spoken, paths, strict=True):
        soundfile.write(path, np.outer(each.read(rate), gains), rate)
    lines = ctcasr("transcribe", f"model={demo_run}", *paths).stdout.splitlines()
    names, texts = zip(*(line.split("\t") for line in lines), strict=True)
    assert list(names) == list(map(str, paths))
    assert error_rate([each.text for each in spoken], texts).wer < 15


def test_bad_files_are_named_and_the_rest_go_on(demo_run, clear, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    utterance = clear[0]
    soundfile.write("take=1 é.wav", utterance.read(16000), 16000)
    (tmp_path / "empty.wav").touch()
    files = "missing.wav", "take=1 é.wav", "empty.wav"
    finished = ctcasr("transcribe", f"model={demo_run}", *files, "format=json")
    assert finished.status == 1
    assert "missing.wav does not exist" in finished.stderr
    assert "empty.wav is empty" in finished.stderr
    line = finished.json()
    assert (line["path"], line["text"]) == ("take=1 é.wav", utterance.text)
    assert line["duration"] == pytest.approx(utterance.end - utterance.start)
    assert list(line["words"][0]) == ["word", "start", "end", "confidence"]
    assert ctcasr("transcribe", f"model={demo_run}", "empty.wav").status == 2


def test_a_demo_model_warns(demo_run):
    with pytest.warns(UserWarning, match="only synthetic speech"):
        Recognizer.load(demo_run)


def test_waveforms_silence_and_single_samples(demo_run, clear):
    recognizer, utterance = Recognizer.load(demo_run), clear[0]
    assert recognizer.transcribe(utterance.read(22050), sample_rate=22050).text == utterance.text
    assert (
        recognizer.transcribe(np.arange(16000, dtype=np.int16) % 3, sample_rate=16000).words == []
    )
    assert recognizer.log_probs([0.5], sample_rate=16000).shape == (1, len(recognizer.tokens))
    assert recognizer.tokens[recognizer.blank] == recognizer.tokens[-1] == "<blank>"
    with pytest.raises(InputError, match="needs its rate"):
        recognizer.transcribe(np.zeros(16000))


@pytest.mark.parametrize("options", [None, {}])
def test_planted_words_come_back_with_their_times(tiny_run, options):
    model = load_model(tiny_run)
    tokens = model.vocabulary.tokens
    path = [tokens.index(unit) if unit != "-" else -1 for unit in "--aa-t  ----te-e-"]
    sure = np.where(np.arange(len(path)) == 5, 0.8, 0.999)
    probabilities = np.outer((1 - sure) / (len(tokens) - 1), np.ones(len(tokens)))
    probabilities[np.arange(len(path)), path] = sure
    model.log_probs = lambda waveforms: [np.log(probabilities).astype(np.float32)]

    recognizer = Recognizer(model, Decoder(model.vocabulary, options))
    # Frame t lasts 30 ms, and is centred on 30t. A word outlasts its units by 40 ms, if it can.
    sound = np.sin(np.arange(7960.0))
    sound[:720] = sound[3110:5520] = sound[7430:] = 0
    words = recognizer.transcribe(sound, sample_rate=16000).words
    assert [astuple(word)[:3] for word in words] == [("at", 0.045, 0.205), ("tee", 0.345, 0.495)]
    # Each answers for the frames between its neighbours, which torch's loss sums over too.
    log_probs = torch.tensor(probabilities).log()
    for word, rows, text in zip(
        words, (log_probs[:12], log_probs[6:]), ("at ", " tee"), strict=True
    ):
        target = torch.tensor(list(map(tokens.index, text)))
        loss = torch.nn.functional.ctc_loss(
            rows, target, [len(rows)], [len(text)], len(tokens) - 1, "sum"
        )
        assert word.confidence == pytest.approx((-loss).exp().item(), abs=1e-4)


def test_silence_before_and_after_speech(demo_run, demo_corpus):
    recognizer, spoken = Recognizer.load(demo_run), demo_corpus.split("test")[::2]
    heard = [recognizer.transcribe(np.pad(each.read(16000), 32000), 16000).text for each in spoken]
    assert error_rate([each.text for each in spoken], heard).wer < 15


@pytest.fixture(scope="module")
def call(clear, tmp_path_factory):
    """A stereo file with a sentence on each channel, and the two sentences."""
    left, right = (each.read(16000) for each in clear)
    path = tmp_path_factory.mktemp("call") / "a call.wav"
    sides = np.pad(left, (0, len(right))), np.pad(right, (len(left), 0))
    soundfile.write(path, np.stack(sides, axis=1), 16000)
    return path, [each.text for each in clear]


def test_channels(demo_run, call):
    (path, texts), model = call, f"model={demo_run}"
    lines = ctcasr("transcribe", model, path, "channel=each", "format=json").stdout.splitlines()
    assert [(x["channel"], x["text"]) for x in map(json.loads, lines)] == [*enumerate(texts, 1)]
    assert ctcasr("transcribe", model, path, "channel=2").stdout == f"{texts[1]}\n"
    assert "has no channel 3" in ctcasr("transcribe", model, path, "channel=3").stderr
    samples = soundfile.read(path)[0]
    assert Recognizer.load(demo_run).transcribe(samples, 16000, channel=2).text == texts[1]


def test_standard_input(demo_run, call, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(call[0].read_bytes())))
    finished = ctcasr("transcribe", f"model={demo_run}", "-", "channel=each")
    assert finished.stdout == "1\t{}\n2\t{}\n".format(*call[1])


def test_a_folder_gives_a_file_for_each_recording(demo_run, call, tmp_path):
    for name in ("in/a.WAV", "in/deep/a.wav", "in/._a.wav", "in/notes.doc"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(call[0].read_bytes())
    (tmp_path / "in/bad.mp3").write_text("not audio")
    command = "transcribe", f"model={demo_run}", tmp_path / "in", "channel=1"
    assert ctcasr(*command, "format=vtt", f"out={tmp_path}/out").status == 1
    written = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.vtt"))
    assert written == ["out/a.vtt", "out/deep/a.vtt"]

    (tmp_path / "in/a.txt").write_text("typed by someone")
    assert "exists beside its audio" in ctcasr(*command, f"out={tmp_path}/in").stderr
    assert (tmp_path / "in/a.txt").read_text() == "typed by someone"
