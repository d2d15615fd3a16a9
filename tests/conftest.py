import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import soundfile
import torch
from commands import TINY, ctcasr, write_manifest

from ctcasr import Recognizer
from ctcasr.corpora.loading import read_demo_corpus
from ctcasr.corpora.settings import DataSettings
from ctcasr.threads import available_cores
from ctcasr.training.run import curves

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is imported


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Workers share the cores as torchrun's processes do: one thread each, and no data loaders."""
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["LOCAL_WORLD_SIZE"] = str(available_cores())


@pytest.hookimpl(tryfirst=True)  # before -m and pytest-xdist read the markers
def pytest_collection_modifyitems(config, items):
    for item in items:
        backend = item.callspec.params.get("each_backend") if hasattr(item, "callspec") else None
        if {"demo_run", "real_data"} & {*item.fixturenames} or backend == "triton-cpu":
            item.add_marker(pytest.mark.slow)
        if sys.platform == "win32" and item.get_closest_marker("posix"):
            item.add_marker(pytest.mark.skip("Windows lacks what it tests"))
    if hasattr(config, "workerinput"):
        for item in items:
            if "demo_run" in item.fixturenames:  # One worker takes these, so it is trained once.
                item.add_marker(pytest.mark.xdist_group("demo"))
        # With the quick tests last, the workers end together.
        items.sort(key=lambda item: not item.get_closest_marker("slow"))


@pytest.fixture
def two_threads():
    """For a test of what threads share, as a worker has only one."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session", autouse=True)
def plot_curves():
    """The real function. Runs get an empty plot, as drawing one takes a third of a tiny run."""
    real = curves._plot
    with mock.patch.object(curves, "_plot", lambda path, *_: path.touch()):
        yield real


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("CTCASR_DATA"):
        pytest.skip("CTCASR_DATA does not name a folder of real speech")
    return Path(os.environ["CTCASR_DATA"]).absolute()


@pytest.fixture(scope="session")
def demo_corpus():
    return read_demo_corpus(DataSettings())


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The demo recipe, trained in full. Tests must not change its folder."""
    out = tmp_path_factory.mktemp("demo") / "run"
    finished = ctcasr("train", "+recipe=demo", f"out={out}")
    assert finished.status == 0, finished.stderr
    return out


@pytest.fixture(scope="session")
def streaming_run(demo_run):
    """The demo's model, trained on for a little so that it streams."""
    settings = "encoder.chunk_ms=400", "encoder.lookahead_ms=240", "train.epochs=5"
    out = demo_run.with_name("streaming")
    finished = ctcasr("train", "+recipe=demo", f"init={demo_run}", *settings, f"out={out}")
    assert finished.status == 0, finished.stderr
    return out


@pytest.fixture(scope="session")
def dictation(demo_corpus):
    """Five utterances with pauses after them: the samples, the texts, and when each lies."""
    spoken, parts, spans = demo_corpus.train[:5], [], []
    for each in spoken:
        start = sum(map(len, parts)) / 16000
        parts += [each.read(16000), np.zeros(24000, "f")]
        spans.append((start, start + len(parts[-2]) / 16000))
    return np.concatenate(parts), [each.text for each in spoken], spans


@pytest.fixture(scope="session")
def clear(demo_run, demo_corpus):
    """Two utterances that the demo model is sure of."""
    with pytest.warns(UserWarning, match="demo model"):
        recognizer = Recognizer.load(demo_run)

    def sureness(utterance):
        heard = recognizer.transcribe(utterance.read(16000), 16000)
        return heard.text == utterance.text, min(word.confidence for word in heard.words)

    return sorted(demo_corpus.train[:30], key=sureness)[-2:]


@pytest.fixture(scope="session")
def small_manifest(tmp_path_factory, demo_corpus):
    """Enough speech to train on in a second, and too little to learn from."""
    splits = {
        "train": demo_corpus.split("train")[:24],
        "dev": demo_corpus.split("dev")[:4],
        "test": demo_corpus.split("test")[:4],
    }
    return write_manifest(tmp_path_factory.mktemp("small"), splits)


@pytest.fixture(scope="session")
def tones_manifest(tmp_path_factory):
    """A language whose three letters are tones, which the smallest model learns in seconds.

    Each begins with a frame of wav2vec2's, so that even untrained convolutions tell them apart.
    """
    folder, rng = tmp_path_factory.mktemp("tones"), np.random.default_rng(0)
    hertz, rows = {"a": 300, "b": 1200, "c": 3500}, ["audio,text,split"]

    def tone(hertz, samples):
        return np.sin(np.arange(samples) * 2 * np.pi * hertz / 16000) * np.hanning(samples)

    for number in range(64):
        text = "".join(rng.choice([*hertz], rng.integers(2, 5)))
        tones = [tone(hertz[x], 320 * rng.integers(3, 7)) for x in text]
        sound = np.concatenate([np.pad(each, 320 * rng.integers(1, 4)) for each in tones])
        soundfile.write(
            folder / f"{number}.wav", sound / 2 + rng.normal(0, 0.003, len(sound)), 16000
        )
        rows.append(
            f"{number}.wav,{text},{'train' if number < 48 else 'dev' if number < 56 else 'test'}"
        )
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, small_manifest):
    out = tmp_path_factory.mktemp("tiny") / "run"
    finished = ctcasr("train", f"data.root={small_manifest}", f"out={out}", *TINY)
    assert finished.status == 0, finished.stderr
    return out
