"""Written numbers, aligned to a model that hears whatever is planted."""

from types import SimpleNamespace

import numpy as np
import pytest

from ctcasr import InputError, Recognizer
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.recognition import Decoder
from ctcasr.text import Normalizer

pytest.importorskip("unicode_rbnf")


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


@pytest.mark.parametrize("language", [None, "en"])
def test_digits_in_a_row_get_a_word_each_and_keep_their_written_form(language):
    said = "enter nine one six eight"
    recognizer, audio = planted(said, language)
    words = recognizer.align(audio, "Enter 9, 1, 6, 8.", 1000).words
    assert [each.word for each in words] == ["Enter", "9,", "1,", "6,", "8."]
    assert [each.start for each in words] == starts(said, *said.split())


@pytest.mark.parametrize(
    "reading",
    ["nineteen eighty four", "one nine eight four", "one thousand nine hundred eighty four"],
)
def test_the_audio_chooses_the_reading(reading):
    said = f"by {reading} we left"
    recognizer, audio = planted(said, "en")
    aligned = recognizer.align(audio, "By (1984) we left", 1000)
    assert [each.start for each in aligned.words] == starts(said, "by", reading, "we", "left")
    assert min(each.confidence for each in aligned.words) > 0.99
    assert not aligned.mismatches


def test_a_text_of_digits_alone():
    recognizer, audio = planted("four twenty one", "en")
    assert [x.start for x in recognizer.align(audio, "4 21", 1000).words] == starts(
        "four twenty one", "four", "twenty"
    )
    with pytest.raises(InputError, match="for numbers, give language="):
        planted("four")[0].align(audio, "4", 1000)


def test_a_model_with_no_spaces_writes_none():
    recognizer, audio = planted("コーヒー", tokens="コーヒ")
    assert recognizer.transcribe(audio, 1000).text == "コーヒー"
    assert [each.word for each in recognizer.align(audio, "コーヒー。", 1000).words] == [
        *"コーヒ",
        "ー。",
    ]


@pytest.mark.parametrize(
    "pieces",
    ["▁play ing ▁go", "play ing▁ go▁", "play ing</w> go</w>", "play ##ing go", "play@@ ing go"],
)
def test_word_pieces_are_joined_and_timed_by_any_mark(pieces):
    tokens = pieces.split()
    recognizer, audio = planted(tokens * 2, tokens=tokens)
    beam = Recognizer(recognizer._model, Decoder(recognizer._model.vocabulary, {}))
    for found in (
        recognizer.transcribe(audio, 1000),
        beam.transcribe(audio, 1000),
        recognizer.align(audio, "playing go playing go", 1000),
    ):
        assert [each.word for each in found.words] == ["playing", "go"] * 2
        assert [x.start for x in found.words] == pytest.approx([0.4, 0.56, 0.64, 0.8], abs=0.05)
    unspelt = recognizer.align(audio, "1 2 3 go", 1000).words
    assert [each.start for each in unspelt] == pytest.approx([0.4, 0.56, 0.64, 0.8], abs=0.05)
