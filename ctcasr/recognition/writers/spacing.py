"""Timed words as running text, and the places at which that may be broken."""

from __future__ import annotations

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import fmean

from ctcasr.decoding.vocabulary import is_unspaced
from ctcasr.recognition.alignment.punctuation import ends_sentence
from ctcasr.recognition.transcript import Word
from ctcasr.recognition.word_breaks import PHRASE, has_dictionary, word_breaks

# No Chinese or Japanese line begins with one of these.
_NEVER_FIRST = "ぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮヵヶーｰ々ゝゞヽヾ・、。，．！？：；）」』》"
_PAUSE = 0.25  # seconds


def spaced(words: Sequence[Word], texts: Iterable[str] | None = None) -> str:
    """``texts`` are to stand for the words."""
    return "".join(map(str.__add__, _gaps(words), texts or (each.word for each in words)))


def _gaps(words: Sequence[Word]) -> list[str]:
    return ["", *("" if _run_together(a, b) else " " for a, b in pairwise(words))]


def _run_together(one: Word, other: Word) -> bool:
    """Chinese and Japanese always do. Thai has spaces between phrases, so only its letters do."""
    if other.attached is not None:
        return other.attached
    ends = one.word[-1], other.word[0]
    if all(unicodedata.east_asian_width(x) in "WFH" for x in ends):
        return not any(unicodedata.name(x, "").startswith("HANGUL") for x in ends)
    return min(len(one.word), len(other.word)) == 1 and all(map(is_unspaced, ends))


def starts_turn(before: Word, word: Word) -> bool:
    return word.speaker != before.speaker or bool(word.speaker and word.speaker in word.before)


def split_at_pauses(words: Sequence[Word], pause: float) -> list[Sequence[Word]]:
    """And wherever a speaker's turn begins."""
    pairs = enumerate(pairwise(words), 1)
    cuts = [i for i, (a, b) in pairs if b.start - a.end >= pause or starts_turn(a, b)]
    return [words[a:b] for a, b in pairwise([0, *cuts, len(words)]) if a < b]


def break_strength(before: Word, after: Word) -> float:
    """How good a place this is to cut, as the seconds of a pause that would be as good."""
    text = before.word + before.after
    punctuated = 0.5 if ends_sentence(text) else 0.2 * (text[-1] in ",;:—–，、；：")
    is_phrase_end = after.attached is False and bool(PHRASE.match(text[-1]))  # Thai's comma
    return after.start - before.end + punctuated + 0.2 * is_phrase_end


def whole_words(words: Sequence[Word]) -> Sequence[Word]:
    """Where a script has no spaces, a model gives letters or phrases. These become words.

    A phrase's time is shared among its letters. The words of an aligned text are whole already.
    """
    if not any(is_unspaced(x.word[0]) for x in words) or words[0].attached is not None:
        return words
    text, gaps = spaced(words), _gaps(words)
    ends = list(accumulate(len(gap + each.word) for gap, each in zip(gaps, words, strict=True)))
    starts = [end - len(each.word) for end, each in zip(ends, words, strict=True)]
    cuts = {0, *word_breaks(text), len(text)}
    for start, (before, word) in zip(starts[1:], pairwise(words), strict=True):
        if PHRASE.fullmatch(text, start - 1, start + 1):
            may_break = not has_dictionary() and word.start - before.end >= _PAUSE
        else:
            may_break = text[start - 1] == " " or text[start] not in _NEVER_FIRST
        cuts.update([start] if may_break else [])

    def time(word: int, place: int) -> float:
        each = words[word]
        share = min((place - starts[word]) / len(each.word), 1)
        return round(each.start + share * (each.end - each.start), 3)

    def regrouped() -> Iterator[Word]:
        for a, b in pairwise(sorted(cuts)):
            first, last = bisect_right(starts, a) - 1, bisect_left(starts, b) - 1
            sure = fmean(each.confidence for each in words[first : last + 1])
            span = time(first, a), time(last, b)
            yield Word(text[a:b].strip(), *span, sure, attached=text[a - 1 : a] != " ")

    return list(regrouped())
