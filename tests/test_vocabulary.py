import pytest

from ctcasr import InputError
from ctcasr.decoding.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("tokens", "blank", "said", "words"),
    [
        (["a", "b", " ", "<blank>"], -1, [" ", "a", "b", " ", " ", "a", " "], ["ab", "a"]),
        (["a", "[noise]", " ", "_"], -1, ["[noise]", " ", "a"], ["[noise]", "a"]),
        (["<pad>", "<s>", "<unk>", "|", "A"], 0, ["A", "<s>", "A", "|", "<unk>"], ["AA", "<unk>"]),
        (["a", "<space>", "_"], 2, ["a", "<space>", "a"], ["a", "a"]),
        (["▁he", "llo", "▁", "|", "_"], -1, ["llo", "▁he", "llo", "▁", "|"], ["llo", "hello", "|"]),
        (["t", "h", "th", "_"], -1, ["t", "h", "th"], ["t", "h", "th"]),
        (["a", "b", " "], -1, ["a", "b"], ["a", "b"]),  # a blank is no boundary, however spelt
        (["a", " ", "_"], -1, [" "], []),
        (["a", "b▁", "▁", "_"], -1, ["a", "b▁", "▁", "a", "▁", "b▁", "a"], ["ab", "a", "b", "a"]),
        (["a", "b</w>", "|", "_"], -1, ["a", "b</w>", "b</w>", "|"], ["ab", "b", "|"]),
        (["a", "##b", "|", "_"], -1, ["a", "##b", "##b", "a", "|"], ["abb", "a", "|"]),
        (["a@@", "b", "_"], -1, ["a@@", "a@@", "b", "b", "a@@"], ["aab", "b", "a"]),
        (["@@", "h#", "##", "_"], -1, ["@@", "h#", "##"], ["@@", "h#", "##"]),  # phones
    ],
)
def test_words(tokens, blank, said, words):
    vocabulary = Vocabulary(tokens, blank=blank)
    units = [tokens.index(token) for token in said]
    assert vocabulary.words(units) == words
    assert vocabulary.text(units) == " ".join(words)


def test_word_spans_leave_out_boundaries():
    assert Vocabulary("ab _", blank=-1).word_spans([2, 0, 1, 2, 2, 0]) == [(1, 3), (5, 6)]


def test_the_boundary_can_be_named_or_turned_off():
    assert Vocabulary(["Ġa", "b", "_"], blank=-1, word_boundary="Ġ").text([0, 1, 0]) == "ab a"
    assert Vocabulary("a|_", blank=-1, word_boundary=None).text([0, 1, 0]) == "a | a"


@pytest.mark.parametrize(
    "tokens", ["▁ab cd ▁abc c", "ab cd</w> abc d", "ab ##cd abc d", "ab@@ cd abc@@ d@@"]
)
def test_a_word_is_cut_into_the_pieces_that_may_stand_there(tokens):
    vocabulary = Vocabulary([*tokens.split(), "_"], blank=-1)
    assert (vocabulary.cut("abcd"), vocabulary.cut("abd")) == ([0, 1], None)


def test_a_negative_blank_counts_from_the_end():
    assert Vocabulary("ab_", blank=-1).blank == 2


@pytest.mark.parametrize(
    ("tokens", "settings", "message"),
    [
        ("ab_", {"blank": 3}, "blank=3 is not one of the 3 units"),
        ([], {"blank": 0}, "0 units"),
        ("ab_", {"blank": 2, "word_boundary": "#"}, "word_boundary='#'"),
        (["a", None], {"blank": 1}, r"tokens\[1\] is None"),
        ({"b": 1, "a": 0}, {"blank": 0}, "order of the model's outputs"),
    ],
)
def test_mistakes_are_named(tokens, settings, message):
    with pytest.raises(InputError, match=message):
        Vocabulary(tokens, **settings)
