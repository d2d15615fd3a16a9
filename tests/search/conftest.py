import numpy as np
import pytest
import soundfile

from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.text import Normalizer

RATE, HOP = 16000, 320
LETTERS = [" ", *"abcdefghijklmnopqrstuvwxyz'", "_"]


class ToneModel:
    """A unit is a tone, and its probability is that tone's share of the frame's power."""

    units, normalizer, sample_rate, synthetic = "chars", Normalizer(), RATE, False
    frame_seconds, frame_offset = HOP / RATE, HOP / RATE / 2
    folder = label_priors = chunked = None

    def __init__(self, tokens=LETTERS):
        self.vocabulary, self.runs = Vocabulary(tokens, blank=-1), 0
        self._bins = 10 + 4 * np.arange(len(tokens) - 1)

    def log_probs(self, waveforms):
        self.runs += len(waveforms)
        return [self._output(np.pad(x, (0, -len(x) % HOP)).reshape(-1, HOP)) for x in waveforms]

    def _output(self, frames):
        power = np.abs(np.fft.rfft(frames)[:, self._bins] / HOP * 8) ** 2 + 1e-9
        power = np.column_stack([power, np.full(len(power), 1e-3)])
        return np.log(power / power.sum(axis=1, keepdims=True)).astype(np.float32)

    def say(self, *parts):
        """A unit and its blank last 40 ms. A dict is a doubtful unit, and a float is a pause."""
        sounds, phases = [], np.arange(HOP) * 2 * np.pi / HOP
        for each in (
            x for part in parts for x in (part if isinstance(part, str | list) else [part])
        ):
            if isinstance(each, float):
                sounds.append(np.zeros(round(each * RATE / HOP) * HOP))
                continue
            shares = each if isinstance(each, dict) else {each: 1}
            bins = self._bins[[self.vocabulary.tokens.index(x) for x in shares]]
            sounds += [np.sqrt([*shares.values()]) @ np.sin(np.outer(bins, phases)) / 4, 0 * phases]
        return np.concatenate(sounds).astype(np.float32)

    def record(self, path, *parts):
        path.parent.mkdir(exist_ok=True)
        soundfile.write(path, self.say(*parts), RATE, "FLOAT")
        return path


@pytest.fixture
def make_model():
    return ToneModel


@pytest.fixture
def model(monkeypatch, tmp_path):
    """It is what any name loads, in a working folder and with a cache of the test's own."""
    model = ToneModel()
    for module in ("recognizer", "cli.model_settings"):
        monkeypatch.setattr(f"ctcasr.{module}.load_model", lambda *_: model)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return model
