import math

import numpy as np
import pytest
from ctc_enumeration import spoken

from ctcasr import BeamDecoder, InputError

PHONES = ["ay", "r", "eh", "iy", "d", "dh", "ax", "b", "uh", "k", "h#", "pau", "q", "<blank>"]
LEXICON = "i ay\nread r eh d\nread r iy d\nred r eh d\nthe dh ax\nbook b uh k\n"
SAID = ["h#", "ay", "r", "eh", "d", "pau", "dh", "ax", "r", "eh", "d", "b", "uh", "k", "h#"]


@pytest.fixture
def decode(tmp_path, english):
    def run(lexicon, said=SAID, encoding="utf-8"):
        if isinstance(lexicon, str):
            (tmp_path / "lexicon.txt").write_bytes(lexicon.encode(encoding))
            lexicon = tmp_path / "lexicon.txt"
        decoder = BeamDecoder(PHONES, blank=-1, lexicon=lexicon, lm=english)
        return decoder.decode(spoken(PHONES, said))[0]

    return run


def test_phones_become_words_and_context_chooses_among_homophones(decode):
    best = decode(LEXICON)
    assert best.text == "i read the red book"
    assert [PHONES[unit] for unit in best.units] == SAID
    assert best.spans == [(1, 2), (2, 5), (6, 8), (8, 11), (11, 14)]


@pytest.mark.parametrize(
    "lexicon",
    [
        "\ufeff" + LEXICON.replace("\n", "\r\n\r\n").replace(" ", "\t"),
        ";;; CMUdict\ni  AY1\nread  R IY1 D\nread(2)  R EH1 D # past\nred  R EH1 D\nthe  DH AX0\n"
        "book  B UH1 K",
        "\n".join(line.replace(" ", " 1.0 ", 1) for line in LEXICON.splitlines()),
        LEXICON + LEXICON + "<SIL> h#\n<sil> pau\n",
        LEXICON.splitlines(),
        {
            "i": ["ay"], "read": ["r eh d", "r iy d"], "red": [["r", "eh", "d"]], "the": "dh ax",
            "book": ("b", "uh", "k"), "<sil>": ["h#", "pau"],
        },
    ],
)  # fmt: skip
def test_every_form_means_the_same(decode, lexicon):
    assert decode(lexicon) == decode(LEXICON)


def test_words_keep_the_lexicons_case_whatever_the_language_models(decode):
    best = decode(LEXICON.upper())
    assert (best.text, best.score) == ("I READ THE RED BOOK", decode(LEXICON).score)


def test_a_lexicon_may_name_its_own_pauses(decode):
    best = decode(LEXICON + "<sil> q", ["q", "ay", "pau"])
    assert (best.words, best.spans) == (["i"], [(1, 2)])
    assert PHONES.index("pau") not in best.units


def test_a_word_is_finished_even_by_a_unit_below_the_token_threshold(decode):
    said = ["dh", {"q": 0, "ax": 12}, "b", "uh", "k"]
    assert decode(LEXICON, said).text == "the book"


def test_there_is_an_answer_when_no_word_is_finished():
    decoder = BeamDecoder(PHONES, blank=-1, lexicon=LEXICON.splitlines())
    [best] = decoder.decode(spoken(PHONES, ["ay", "b", "uh"], margin=99))
    assert (best.words, len(best.units)) == (["i"], 3)


def test_there_is_an_answer_when_the_lexicon_is_impossible():
    log_probs = np.where(np.eye(len(PHONES))[[0, PHONES.index("q"), 0]], 0, -np.inf)
    [best] = BeamDecoder(PHONES, blank=-1, lexicon={"i": "ay"}).decode(log_probs)
    assert (best.text, best.acoustic_score, best.score) == ("i i", -math.inf, -math.inf)


def test_flashlights_form_for_letters_and_pieces(letters):
    decoder = BeamDecoder(letters, blank=-1, lexicon=["cat c a t |", "Dr. d o c <space>"])
    assert decoder.decode(spoken(letters, ["c", {"o": 0, "a": 3}, *"t doc"]))[0].text == "cat Dr."
    pieces = ["▁c", "▁", "c", "at", "ot", "_"]
    log_probs = spoken(pieces, ["▁c", {"ot": 0, "at": 3}, "▁", "c", "at"])
    assert (
        BeamDecoder(pieces, blank=-1, lexicon=["cat ▁c at"]).decode(log_probs)[0].text == "cat cat"
    )


def test_more_units_than_a_mask_has_bits():
    tokens = [f"p{unit}x" for unit in range(200)]
    lexicon = {f"w{unit}": [tokens[unit], tokens[198 - unit]] for unit in range(0, 199, 3)}
    said = [name for names in lexicon.values() for name in names]
    decoder = BeamDecoder(tokens, blank=-1, lexicon=lexicon)
    assert decoder.decode(spoken(tokens, said))[0].words == list(lexicon)


def test_a_few_unusable_entries_are_left_out_with_a_warning(decode):
    with pytest.warns(UserWarning, match=r"lexicon.txt, line 7: the model has no unit 'zh'"):
        assert decode(LEXICON + "beige b zh\n") == decode(LEXICON)


@pytest.mark.parametrize(
    ("lexicon", "encoding", "message"),
    [
        ("", "utf-8", "lexicon.txt has no words"),
        (LEXICON.replace(" ", ","), "utf-8", "line 1.*6 of the lexicon's 6.*separated by spaces"),
        ("red;r eh d\nthe;dh ax", "utf-8", "line 1: 'red;r' looks like a word and a unit"),
        ("é r", "latin-1", "lexicon.txt, line 1: this is not UTF-8"),
    ],
)
def test_unusable_lexicons(decode, lexicon, encoding, message):
    with pytest.raises(InputError, match=message):
        decode(lexicon, encoding=encoding)


def test_a_missing_lexicon(tmp_path):
    with pytest.raises(InputError, match=r"absent.* cannot be read"):
        BeamDecoder(PHONES, blank=-1, lexicon=tmp_path / "absent")
