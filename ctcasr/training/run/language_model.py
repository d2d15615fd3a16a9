"""A run's own language model, from its training transcripts and ``lm.text``."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Mapping

from ctcasr.corpora.audit.leaks import LeakFilter
from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.sentences import Source
from ctcasr.corpora.settings import DataSettings
from ctcasr.display.progress import Progress
from ctcasr.evaluation.tuning import Dev
from ctcasr.evaluation.weight_search import Weights, search_weights
from ctcasr.ngram import NgramModel
from ctcasr.recognition import Decoder
from ctcasr.training.data.tokenizer import Tokenizer
from ctcasr.training.settings import LanguageModelSettings

_WORD_ORDER, _UNIT_ORDER = 3, 8
# If this share of the words occurs only once, about as many of a new text's will be unknown.
_TOO_OPEN = 0.4
_MOST_WORDS_FOR_BOTH = 500_000  # of text; with more, only the likelier kind is estimated
_BEAM = 16
_log = logging.getLogger(__name__)


def estimate_lms(
    settings: LanguageModelSettings, corpus: Corpus, tokenizer: Tokenizer, progress: Progress
) -> dict[str, NgramModel]:
    """The candidates by their descriptions, with the likelier to do well first."""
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
    kinds = [over]
    if over is None:
        counts = Counter(word for sentence in sentences("words") for word in sentence)
        is_open = sum(count == 1 for count in counts.values()) > _TOO_OPEN * counts.total()
        kinds = ["units", "words"] if is_open else ["words", "units"]
        del kinds[1 if counts.total() > _MOST_WORDS_FOR_BOTH else 2 :]
    lms = {}
    for kind in kinds:
        units, order = ("words", _WORD_ORDER) if kind == "words" else (tokenizer.kind, _UNIT_ORDER)
        lm = NgramModel.estimate(
            sentences(units),
            order=settings.order or order,
            progress=lambda done, total: progress("Estimating", done, total),
        )
        lms[f"{lm.order}-grams of {lm.counts[0]:,} {units}"] = lm
    leaks.report()
    _log.info("The language model has %s.", ", or if they do better on dev, ".join(lms))
    return lms


def best_on_dev(lms: Mapping[str, NgramModel], dev: Dev, progress: Progress) -> NgramModel:
    """Each is tried with a narrow beam and a coarse search for its weights."""
    if len(lms) == 1:
        return next(iter(lms.values()))
    errors: dict[str, tuple[int, int]] = {}
    for name, lm in lms.items():
        progress("Trying language models", len(errors), len(lms))
        errors[name] = _fewest_errors(Decoder(dev.vocabulary, {"lm": lm, "beam_size": _BEAM}), dev)
    progress("Trying language models", len(lms), len(lms))
    found = ", and ".join(f"{words} with {name}" for name, (words, _) in errors.items())
    _log.info("The errors on dev are %s.", found)
    return lms[min(errors, key=errors.__getitem__)]


def _fewest_errors(decoder: Decoder, dev: Dev) -> tuple[int, int]:
    def errors(weights: Weights) -> tuple[int, int]:
        results = dev.results(decoder.reweighted(weights))
        return sum(results.errors), sum(results.letter_errors)

    return errors(search_weights(errors, {}, step_sizes=[1]))
