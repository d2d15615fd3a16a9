"""Syllabaries and Hangul, taken apart and put together, alone and in every decoder."""

import random
import unicodedata

import numpy as np
import pytest

from ctcasr import BeamDecoder, NgramModel
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.errors import InputError
from ctcasr.text.letter_parts import are_parts, join_letters, split_letters

SCRIPTS = ["ETHIOPIC SYL", "CANADIAN SYL", "CHEROKEE", "VAI SYL", "YI SYL", "HANGUL SYL"]
NAMES = {chr(code): unicodedata.name(chr(code), "") for code in range(0x1100, 0xD7A4)}


@pytest.mark.parametrize(
    "chart",
    [
        ["ለሉሊላሌሎ", "መሙሚማሜሞ", "ሸሹሺሻሼሾ", "አኡኢኣኤኦ", "ወዉዊዋዌዎ"],
        ["ᐱᐳᐸ", "ᑎᑐᑕ", "ᒥᒧᒪ"],
        ["ᎳᎴᎵᎸ", "ᎾᏁᏂᏅ", "ᏩᏪᏫᏮ"],
        ["가거고", "나너노"],
    ],
    ids=["Ge'ez", "Inuktitut", "Cherokee", "Hangul"],
)
def test_letters_share_a_part_with_their_row_and_their_column(chart):
    cells = [(r, c, {*split_letters(x)}) for r, row in enumerate(chart) for c, x in enumerate(row)]
    for row, column, parts in cells:
        for other_row, other_column, others in cells:
            assert len(parts & others) == (row == other_row) + (column == other_column)


@pytest.mark.parametrize("script", SCRIPTS)
def test_any_text_comes_back_and_any_parts_make_ordinary_text(script):
    letters, rng = [x for x, name in NAMES.items() if name.startswith(script)], random.Random(0)
    text = "".join([*letters, *rng.choices([*letters, *"a1 ㅋ"], k=5000)])
    assert join_letters("".join(split_letters(text))) == text
    parts = sorted({*split_letters(letters)})
    assert are_parts(parts)
    assert not are_parts([*parts, *letters])
    written = {*join_letters("".join(rng.choices(parts, k=5000)))}
    assert all(NAMES[x].startswith((script, "HANGUL LETTER")) for x in written)


@pytest.mark.parametrize(
    ("parts", "written"),
    [
        ("◌ኡል", "ኡል"),
        ("ል◌ኡ◌ኣ", "ሉኣ"),
        ("ል◌ዊ", "ልዊ"),
        ("\u1100\u1102\u1161", "ㄱ나"),
        ("\u1161\u11ab\u11a8", "안ㄱ"),
    ],
)
def test_a_part_that_makes_no_letter_is_a_letter_of_its_own(parts, written):
    assert join_letters(parts) == written


def test_other_units_stay_whole():
    units = ["á", "語", "か", "[가나]", "<blank>"]
    assert split_letters(units) == units
    assert not are_parts(units)


def spoken(text, tokens, doubt=None):
    """Log-probs that spell the text, or slightly rather ``doubt``'s second unit for its first."""
    path = [each for part in split_letters(text) for each in (tokens.index(part), -1)]
    probs = np.eye(len(tokens))[path] + 1e-6
    if doubt:
        said, rival = map(tokens.index, doubt)
        probs[probs[:, said] > 0.5, rival] = 1.2
    return np.log(probs / probs.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("text", "doubt", "misheard"),
    [("ሰላም ሉሲ", ("◌ኡ", "◌ኢ"), "ሰላም ሊሲ"), ("한국 사람", ("\u116e", "\u1161"), "한각 사람")],
)
def test_every_decoder_reads_and_writes_ordinary_text(text, doubt, misheard):
    tokens = [*sorted({*split_letters(text)}), "<blank>"]
    log_probs, words = spoken(text, tokens, doubt), text.split()
    parts = [x.strip() or "<space>" for x in split_letters(text)]
    [plain] = BeamDecoder(tokens, blank=-1).decode(log_probs)
    assert plain.text == Vocabulary(tokens, blank=-1).text(plain.units) == misheard
    for options in (
        {"lm": NgramModel.estimate([words] * 3, order=2)},
        {"lm": NgramModel.estimate([parts] * 3, order=3), "lm_weight": 2},
        {"lexicon": words},
        {"lexicon": {word: split_letters(word) for word in words}},
        {"hotwords": [text]},
    ):
        stream = BeamDecoder(tokens, blank=-1, **options).stream()
        assert stream.feed(log_probs).words == stream.finish()[0].words == words

    long = " ".join([text] * 50)
    assert BeamDecoder(tokens, blank=-1).stream().feed(spoken(long, tokens)).text == long
    whole = NgramModel.estimate([[x.strip() or "<space>" for x in text]] * 3, order=2)
    with pytest.raises(InputError, match="units=chars model="):
        BeamDecoder(tokens, blank=-1, lm=whole)
