"""A language model's text loses the dev and test sentences, however it is laid out."""

import random
import textwrap

import pytest

from ctcasr.corpora.audit import leaks
from ctcasr.corpora.audit.leaks import LeakFilter
from ctcasr.text import Normalizer


def sentences(letters, count, seed):
    chance = random.Random(seed)
    words = ["".join(chance.choices(letters, k=chance.randint(3, 9))) for _ in range(300)]
    return [" ".join(chance.choices(words, k=chance.choice([1, 2, 5, 14]))) for _ in range(count)]


@pytest.fixture
def kept(load_text):
    def filtered(lines, test, train=()):
        rows = [f"t{n}.wav,{text},test,ana" for n, text in enumerate(test)]
        rows += [f"{audio},{text},train,{speaker}" for audio, text, speaker in train]
        corpus = load_text("\n".join(["audio,text,split,speaker", *rows]))
        return list(LeakFilter([corpus], Normalizer())(lines))

    return filtered


@pytest.mark.parametrize("width", [20, 60, 10_000])
def test_a_chapter_goes_whole_from_a_wrapped_book(kept, monkeypatch, width):
    """The chapter is spelt with other letters than the rest."""
    monkeypatch.setattr(leaks, "_LINES", 60)
    chapter, before, after = (
        sentences("abcdef", 40, 0),
        *(sentences("uvwxyz", 30, n) for n in (1, 2)),
    )
    book = ". ".join(map(str.capitalize, before + chapter + after))
    found = " ".join(kept(textwrap.wrap(book, width), chapter))
    assert found.lower().replace(".", "").split() == " ".join(before + after).split()


def test_hyphens_at_line_ends_and_a_changed_word_hide_nothing(kept):
    test = ["the quick brown fox jumps over the lazy dog and runs to mister smith"]
    lines = ["Then the quick brown fox jum-", "ps over the lazy dog and runs to Mr. Smith."]
    assert kept(lines, test) == ["then", "mr smith"]


def test_a_script_without_spaces_is_matched_anywhere(kept):
    assert kept(
        ["他说今天天气非常好我", "们去公园散步吧然后"], ["今天天气非常好我们去公园散步吧"]
    ) == ["他说", "然后"]


def test_short_phrases_and_parts_of_words_stay(kept):
    lines = ["Yes please.", "Someone two three fours."]
    assert kept(lines, ["yes please", "one two three four"]) == lines


@pytest.mark.parametrize(
    ("audio", "speaker", "stays"),
    [
        ("there.wav", "", True),
        ("absent.wav", "ben", True),
        ("absent.wav", "", False),
        ("absent.wav", "ana", False),
    ],
)
def test_a_sentence_stays_if_it_was_really_said_again(kept, tmp_path, audio, speaker, stays):
    (tmp_path / "there.wav").touch()
    line = "now turn on the kitchen light"
    found = kept([line], ["turn on the kitchen light"], [(audio, line, speaker)])
    assert found == [line if stays else "now"]
