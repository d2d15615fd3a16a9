"""A run's own language model, from its training transcripts and ``lm.text``."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator

from ctcasr.corpora import Corpus, DataSettings
from ctcasr.corpora.audit.leaks import LeakFilter
from ctcasr.corpora.sentences import Source
from ctcasr.display.progress import Progress
from ctcasr.ngram import NgramModel
from ctcasr.training.data.tokenizer import Tokenizer
from ctcasr.training.settings import LanguageModelSettings

_WORD_ORDER, _UNIT_ORDER = 3, 6
# If this share of the words occurs only once, about as many of a new text's will be unknown.
_TOO_OPEN = 0.4
_log = logging.getLogger(__name__)


def estimate_lm(
    settings: LanguageModelSettings, corpus: Corpus, tokenizer: Tokenizer, progress: Progress
) -> NgramModel:
    leaks = LeakFilter([corpus], tokenizer.normalizer)

    def sentences(units: str) -> Iterator[list[str]]:
        """Lines of ``lm.text`` that are training transcripts would count twice."""
        pieces = tokenizer.pieces if units == "pieces" else None
        origins: list[Corpus | str] = [corpus, *settings.text]
        own, *others = (
            Source(each, DataSettings(), units, pieces, tokenizer.normalizer) for each in origins
        )
        trained = set()
        for sentence in own.training(leaks, progress):
            trained.add(hash(tuple(sentence)))
            yield sentence
        for source in others:
            yield from (
                x for x in source.training(leaks, progress) if hash(tuple(x)) not in trained
            )

    over = "units" if tokenizer.units == "phones" else settings.over
    if over is None:
        counts = Counter(word for sentence in sentences("words") for word in sentence)
        once = sum(count == 1 for count in counts.values())
        over = "units" if once > _TOO_OPEN * counts.total() else "words"
    units, order = ("words", _WORD_ORDER) if over == "words" else (tokenizer.kind, _UNIT_ORDER)
    lm = NgramModel.estimate(
        sentences(units),
        order=settings.order or order,
        progress=lambda done, total: progress("Estimating", done, total),
    )
    leaks.report()
    _log.info("The language model is a %d-gram of %s %s.", lm.order, f"{lm.counts[0]:,}", units)
    return lm
