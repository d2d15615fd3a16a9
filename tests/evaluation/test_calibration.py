import json
import shutil

import numpy as np
import pytest
from commands import ctcasr

from ctcasr import InputError, NgramModel, Recognizer
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.evaluation.calibration import fit_logistic
from ctcasr.recognition import Decoder
from ctcasr.recognition.confidence import confidences
from ctcasr.recognition.timing import word_frames

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")


def test_the_fit_finds_the_weights_that_made_the_data():
    rng, weights = np.random.default_rng(0), np.array([0.5, 2.0, -1.0])
    rows = np.c_[np.ones(40000), rng.normal(size=(40000, 2))]
    right = rng.random(len(rows)) < 1 / (1 + np.exp(-rows @ weights))
    fitted = fit_logistic(rows, right.astype(float), np.array([9.0, -9.0, 9.0]))
    np.testing.assert_allclose(fitted, weights, atol=0.06)


@pytest.mark.parametrize("words", [0, 5])
def test_a_few_words_that_are_all_right_leave_the_weights_near_their_defaults(words):
    [bias] = fit_logistic(np.ones((words, 1)), np.ones(words), np.array([1.0]))
    assert 1 <= bias < 1.5


def test_a_misheard_word_is_surer_where_the_language_model_has_only_one_choice():
    """The first letter sounds as much like b as like c."""
    tokens = [*"abct ", "<blank>"]
    log_probs = np.full((8, len(tokens)), -15, np.float32)
    log_probs[np.arange(8), [5, 1, 5, 0, 5, 3, 5, 5]] = 0
    log_probs[1, [1, 2]] = np.log(0.5)

    def sureness(*sentences):
        lm = NgramModel.estimate(sentences * 20, order=2)
        decoder = Decoder(Vocabulary(tokens, blank=5), {"lm": lm, "lm_weight": 2})
        [found] = decoder.decode([log_probs])
        return confidences(decoder, log_probs, found, word_frames(decoder, log_probs, found))[0]

    assert sureness("cat", "tab") > sureness("cat", "bat") + 0.2


@pytest.mark.filterwarnings("ignore:.*discount")
def test_tuning_makes_confidence_match_how_often_words_are_right(
    demo_run, demo_corpus, small_manifest, tmp_path
):
    """With references that are all wrong, no word may stay sure."""
    folder = shutil.copytree(small_manifest.parent, tmp_path / "data")
    rows = [line.split(",")[0] for line in small_manifest.read_text().splitlines()[1:]]
    lines = ["audio,text,split", f"{rows[0]},x,train", *(f"{x},q q q,dev" for x in rows[1:])]
    (folder / "manifest.csv").write_text("\n".join(lines))
    NgramModel.estimate([x.text for x in demo_corpus.train]).save(lm := tmp_path / "lm.arpa")
    fixed = "decoder.lm_weight=0.5", "decoder.word_bonus=1", "decoder.unknown_penalty=1"
    data = f"data.root={folder}/manifest.csv", f"decoder.lm={lm}", f"out={tmp_path}/tuned"
    assert ctcasr("tune", f"model={demo_run}", *data, *fixed).status == 0

    def mean(recognizer):
        return np.mean([x.confidence for x in recognizer.transcribe(folder / rows[0]).words])

    assert mean(Recognizer.load(demo_run, lm=lm)) > 0.8
    assert mean(Recognizer.load(tmp_path / "tuned")) < 0.1

    stored = tmp_path / "tuned/decoder.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"calibration": {"bias": []}}))
    with pytest.raises(InputError, match="calibration"):
        Recognizer.load(tmp_path / "tuned")
