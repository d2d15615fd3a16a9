"""A model that hears whatever is planted."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from ctcasr import Recognizer
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.recognition import Decoder
from ctcasr.recognition.writers.formats import FORMATS, Transcribed
from ctcasr.text import Normalizer


def planted(said, language=None, tokens=" abcdefghijklmnopqrstuvwxyz"):
    """Letter i is at (20 + 4 i) frames of 20 ms. Returns the recognizer and the audio."""
    path = (
        [-1] * 20 + [x for letter in said for x in (tokens.index(letter), -1, -1, -1)] + [-1] * 20
    )
    log_probs = np.log(np.eye(len(tokens) + 1, dtype="f")[path] + 1e-5)
    vocabulary = Vocabulary([*tokens, "_"], blank=-1)
    model = SimpleNamespace(
        vocabulary=vocabulary, log_probs=lambda _: [log_probs], units="chars", folder=None
    )
    vars(model).update(
        sample_rate=1000,
        frame_seconds=0.02,
        frame_offset=0.01,
        label_priors=None,
        normalizer=Normalizer(language=language),
    )
    spelt = np.repeat([unit >= 0 and tokens[unit] != " " for unit in path], 20)
    return Recognizer(model, Decoder(vocabulary)), np.sin(np.arange(len(spelt))) * (spelt + 1e-3)


def starts(said, *words):
    return pytest.approx([(20 + 4 * said.index(word)) * 0.02 for word in words], abs=0.05)


def written(name, transcript):
    return FORMATS[name].write(Transcribed("talk.wav", [transcript], aligned=True))


def manifest(transcript):
    return list(map(json.loads, written("manifest", transcript).splitlines()))
