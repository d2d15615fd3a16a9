"""Words' times from the spikes of a CTC model, in planted loudness at 50 frames a second."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.recognition.alignment.texts import TextAligner
from ctcasr.recognition.inference import Segment
from ctcasr.recognition.timing import placed
from ctcasr.text import Normalizer

MODEL = SimpleNamespace(frame_seconds=0.02, frame_offset=0.01)


def times(sounds, spans):
    loudness = np.full(150, -18, "f")
    for start, end in sounds:
        loudness[start:end] = -6
    audio = Segment.unconstrained(np.zeros((150, 2), "f"), loudness)
    words = placed(MODEL, audio, "abcd"[: len(spans)], spans, [1.0] * len(spans))
    return [(word.start, word.end) for word in words]


def test_a_closure_is_no_pause_and_a_pause_is_one():
    first, second, third = times([(10, 40), (44, 70), (85, 120)], [(12, 38), (45, 66), (87, 115)])
    assert first[1] == second[0] == pytest.approx(0.82, abs=0.03)
    assert (first[0], second[1], *third) == (0.2, 1.4, 1.7, 2.4)


def test_a_final_stop_keeps_its_release():
    assert times([(10, 40), (44, 48)], [(11, 39)]) == [(0.2, 0.96)]


def test_words_with_no_frame_between_them_touch_and_last():
    found = times([(10, 30)], [(10, 14), (14.5, 15), (15.5, 16.5), (17, 29)])
    assert all(a[0] < a[1] == b[0] for a, b in pairwise(found))


def test_a_phone_model_chooses_among_pronunciations():
    vocabulary = Vocabulary(["R", "EH", "IY", "D", "_"], blank=-1, word_boundary=None)
    about = {"units": "phones", "normalizer": Normalizer(), "label_priors": None}
    model = SimpleNamespace(**vars(MODEL), **about, vocabulary=vocabulary)
    path = np.full(40, 4)
    path[[5, 9, 13, 25, 29, 33]] = 0, 2, 3, 0, 1, 3
    audio = Segment.unconstrained(np.log(np.eye(5, dtype="f")[path] + 1e-3), np.zeros(40, "f"))
    aligner = TextAligner(model, {"read": ["R EH1 D", "R IY1 D"]})
    present, past = aligner.align(aligner.read("Read, read."), audio).words
    assert [x.phone for x in (*present.phones, *past.phones)] == ["R", "IY1", "D", "R", "EH1", "D"]
    assert (present.phones[1].start, present.phones[1].end) == (0.15, 0.23)
