"""Dev and test sentences in a language model's text, which would flatter every figure.

Sentences are matched letter by letter, so it does not matter where lines or words are broken.
"""

from __future__ import annotations

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.listing import joined
from ctcasr.corpora.utterance import Utterance
from ctcasr.decoding.vocabulary import is_unspaced
from ctcasr.text import Normalizer

# Any text may have a phrase by chance, unless it has this many letters, and is also of so many
# words, or twice as long, or in a script without spaces.
_LETTERS, _WORDS = 10, 4
_RUN = 8  # words; so many in a row are a leak too, in case the text differs a little elsewhere
_LINES, _CONTEXT = 2000, 50  # that are searched at once, and that are seen to each side of those
_CUT = "\0"
_log = logging.getLogger(__name__)


class _Found(NamedTuple):
    start: int  # in letters
    end: int
    phrase: str


class LeakFilter:
    """For the corpora's dev and test sentences, and any others that are ``held_out``.

    A sentence that someone also says in a corpus's training split really recurs, and stays.
    """

    def __init__(
        self, corpora: Sequence[Corpus], normalizer: Normalizer, held_out: Iterable[str] = ()
    ) -> None:
        self._normalizer = normalizer.folding()
        self._phrases, self._left_out = _Phrases(), set[str]()
        for corpus in corpora:
            self._add([(x.text, x.speaker) for x in (*corpus.dev, *corpus.test)], corpus.train)
        self._add([(line, None) for line in held_out], joined([x.train for x in corpora]))

    def _add(self, said: Iterable[tuple[str, str | None]], train: Iterable[Utterance]) -> None:
        """Sentences, each with its speaker, unless they are said again in ``train``."""
        own, speakers = _Phrases(), defaultdict(set)
        for text, speaker in said:
            own.add(sentence := self._normalizer(text))
            speakers[sentence].add(speaker)
        for each in train if speakers else ():
            for found in own.within(self._normalizer(each.text)):
                if _is_another_take(each, speakers[own.sentences[found]]):
                    own.discard(found)
        for phrase, sentence in own.sentences.items():
            self._phrases.add_phrase(phrase, sentence, is_long=phrase not in own.short)

    @property
    def count(self) -> int:
        """How many dev and test sentences were left out so far."""
        return len(self._left_out)

    def __call__(self, lines: Iterable[str]) -> Iterator[str]:
        """Each line as it is or, if it has any part of such a sentence, the stretches around it."""
        if not self._phrases.sentences:
            yield from lines
            return
        pairs = ((line, self._normalizer(line)) for line in lines)
        before, block = list[tuple[str, str]](), list(islice(pairs, _LINES))
        while block:
            after = list(islice(pairs, _LINES))
            seen = [text for _, text in (*before, *block, *after[:_CONTEXT])]
            for (line, _), text in zip(block, self._cut(seen)[len(before) :], strict=False):
                yield from (
                    filter(None, map(str.strip, text.split(_CUT))) if _CUT in text else [line]
                )
            before, block = block[-_CONTEXT:], after

    def _cut(self, lines: Sequence[str]) -> Sequence[str]:
        text = "\n".join(lines)
        if not (found := self._phrases.leaks(text)):
            return lines
        letters, places = list(text), [match.start() for match in re.finditer(r"\S", text)]
        for start, end, phrase in found:
            self._left_out.add(self._phrases.sentences[phrase])
            for place in places[start:end]:
                letters[place] = _CUT
        return "".join(letters).split("\n")

    def report(self) -> None:
        if self.count:
            _log.warning("Left out %d dev or test sentences that the text had.", self.count)


def _is_another_take(utterance: Utterance, speakers: set[str | None]) -> bool:
    """Training audio is known to be other speech. Without it, only another's name tells that."""
    is_another = utterance.speaker is not None and not {utterance.speaker, None} & speakers
    return is_another or os.path.exists(utterance.audio)  # noqa: PTH110


class _Phrases:
    """Each is its letters alone, without spaces."""

    def __init__(self) -> None:
        self.sentences: dict[str, str] = {}  # that each phrase is from
        self.short: set[str] = set()
        self._by_start: dict[str, list[str]] = {}

    def add(self, sentence: str) -> None:
        if words := sentence.split():
            phrase = "".join(words)
            is_rare = len(words) >= _WORDS or len(phrase) >= 2 * _LETTERS or is_unspaced(phrase[0])
            self.add_phrase(phrase, sentence, is_long=is_rare and len(phrase) >= _LETTERS)
        for first in range(len(words) - _RUN + 1):
            if len(phrase := "".join(words[first : first + _RUN])) >= 2 * _LETTERS:
                self.add_phrase(phrase, sentence, is_long=True)

    def add_phrase(self, phrase: str, sentence: str, *, is_long: bool) -> None:
        if phrase not in self.sentences:
            self.sentences[phrase] = sentence
            if is_long:
                self._by_start.setdefault(phrase[:_LETTERS], []).append(phrase)
            else:
                self.short.add(phrase)

    def discard(self, phrase: str) -> None:
        del self.sentences[phrase]
        if phrase in self.short:
            self.short.remove(phrase)
        else:
            self._by_start[phrase[:_LETTERS]].remove(phrase)

    def within(self, sentence: str) -> set[str]:
        """The long phrases that it has, and the short one that it is."""
        letters, bounds = _letters_and_bounds(sentence)
        return {each.phrase for each in self._long(letters, bounds)} | (self.short & {letters})

    def leaks(self, text: str) -> list[_Found]:
        """The long phrases, and short ones that adjoin a leak, as they do in a copied chapter."""
        letters, bounds = _letters_and_bounds(text)
        found = set(open_ := self._long(letters, bounds))
        while open_:
            first, last, _ = open_.pop()
            for size in range(1, 2 * _LETTERS):
                for start, end in [(first - size, first), (last, last + size)]:
                    each = _Found(start, end, letters[start:end])
                    if each.phrase in self.short and {start, end} <= bounds and each not in found:
                        found.add(each)
                        open_.append(each)
        return list(found)

    def _long(self, letters: str, bounds: set[int]) -> list[_Found]:
        return [
            _Found(start, start + len(phrase), phrase)
            for start in bounds
            for phrase in self._by_start.get(letters[start : start + _LETTERS], ())
            if letters.startswith(phrase, start) and start + len(phrase) in bounds
        ]


def _letters_and_bounds(text: str) -> tuple[str, set[int]]:
    """The text without spaces, and the places in that where a word may begin or end."""
    words = text.split()
    ends = list(accumulate(map(len, words)))
    bounds = {0, *ends}
    for word, end in () if text.isascii() else zip(words, ends, strict=True):
        if is_unspaced(word[0]):
            bounds.update(range(end - len(word), end))
    return "".join(words), bounds
