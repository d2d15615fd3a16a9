"""Written numbers, aligned to a model that hears whatever is planted."""

import pytest
from planted import manifest, planted, starts

from ctcasr import InputError, Recognizer
from ctcasr.recognition import Decoder

pytest.importorskip("unicode_rbnf")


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


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("1,", "one"),
        ("105.", "a hundred and five"),
        ("2024", "two thousand and twenty four"),
        ("407", "four oh seven"),
        ("21st", "twenty first"),
        ("1990s", "nineteen nineties"),
        ("(1984)", "nineteen eighty four"),
        ("3.5", "three point five"),
        ("12 000", "twelve thousand"),
        ("9:00", "nine o'clock"),
        ("10:05", "ten oh five"),
        ("B52", "b fifty two"),
        ("40%", "forty percent"),
        ("90°", "ninety degrees"),
        ("$1", "one dollar"),
        ("£5.20", "five pounds twenty"),
        ("$5.20", "five dollars and twenty cents"),
        ("&", "and"),
    ],
)
def test_a_manifest_has_numbers_as_they_were_said(written, said):
    recognizer, audio = planted(f"we saw {said} go by", "en", " abcdefghijklmnopqrstuvwxyz'")
    aligned = recognizer.align(audio, f"We saw {written} go by", 1000)
    assert [each.word for each in aligned.words] == ["We", "saw", written, "go", "by"]
    mark = written[-1] * (written[-1] in ".,")
    assert [row["text"] for row in manifest(aligned)] == [f"We saw {said}{mark} go by"]


def test_numbers_and_signs_of_another_language():
    recognizer, audio = planted("le premier mai douze mille cinq cents euros", "fr")
    [row] = manifest(recognizer.align(audio, "Le 1er mai 12 500 €", 1000))
    assert row["text"] == "Le premier mai douze mille cinq cents euros"


@pytest.mark.filterwarnings("ignore:The speech")
@pytest.mark.parametrize(("language", "written"), [(None, "4"), (None, "&"), ("en", "6")])
def test_a_manifest_loses_only_the_number_whose_words_are_unknown(language, written):
    said = "we all saw four go by us"
    recognizer, audio = planted(said, language)
    rows = manifest(recognizer.align(audio, f"We all saw {written} go by us", 1000))
    assert [row["text"] for row in rows] == ["We all saw", "go by us"]
