"""Dev and test sentences in a language model's text, which would flatter every figure."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.listing import column
from ctcasr.text import Normalizer
from ctcasr.vocabulary import is_unspaced

_SHORTEST = 4  # words; any text may have a shorter phrase by chance
_LEAST_UNSPACED = 10  # letters, in a script that has no spaces
_log = logging.getLogger(__name__)


class LeakFilter:
    """A sentence that a training transcript is too really recurs, and so is no leak."""

    def __init__(self, corpora: Iterable[Corpus], normalizer: Normalizer) -> None:
        self._normalizer, self.count = normalizer.folding(), 0
        sentences: set[str] = set()
        for corpus in corpora:
            scored = (corpus[name] for name in corpus.dev_names + corpus.test_names)
            own = {self._normalizer(text) for split in scored for text in column(split, "text")}
            sentences |= own.difference(
                map(self._normalizer, column(corpus.train, "text") if own else ())
            )
        self._whole = {x for x in sentences if len(x) >= _LEAST_UNSPACED and is_unspaced(x[0])}
        self._by_start = defaultdict(list)
        for words in sorted(map(str.split, sentences), key=len, reverse=True):
            if len(words) >= _SHORTEST:
                self._by_start[tuple(words[:_SHORTEST])].append(words)

    def __call__(self, line: str) -> Iterator[str]:
        """The line as it is or, if it holds such sentences, the stretches around them."""
        text = self._normalizer(line) if self._by_start or self._whole else ""
        if text in self._whole:
            self.count += 1
            return
        words, first, place = text.split(), 0, 0
        while place < len(words):
            for sentence in self._by_start.get(tuple(words[place : place + _SHORTEST]), ()):
                if words[place : place + len(sentence)] == sentence:
                    yield from [" ".join(words[first:place])] * (place > first)
                    first = place = place + len(sentence)
                    self.count += 1
                    break
            else:
                place += 1
        if not first:
            yield line
        elif first < len(words):
            yield " ".join(words[first:])

    def report(self) -> None:
        if self.count:
            _log.warning("Left out %d dev or test sentences that the text had.", self.count)
