"""Prefix beam search, with a language model, a lexicon and hotwords if wanted, or a grammar."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from types import EllipsisType
from typing import Any

from ctcasr.decoding._language import Language
from ctcasr.decoding._search import Search
from ctcasr.decoding.frames import as_frames, describe_fault
from ctcasr.decoding.grammar.graph import Graph
from ctcasr.decoding.grammar.reading import GrammarSource, load_grammar
from ctcasr.decoding.grammar.search import DEFAULT_THRESHOLD, GrammarSearch
from ctcasr.decoding.hotwords import Hotwords, weighted_phrases
from ctcasr.decoding.hypothesis import Hypothesis, rewritten
from ctcasr.decoding.lexicon import Lexicon
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.decoding.word_list import WordList
from ctcasr.errors import InputError
from ctcasr.ngram import NgramModel
from ctcasr.threads import available_cores, run_in_threads

MAX_BEAM_SIZE = 10_000_000
MAX_WEIGHT = 1e6
_THRESHOLDS = {"beam_threshold": 15.0, "token_threshold": 10.0}  # at the default beam and weight


@dataclass(frozen=True)
class Settings:
    """The numbers that steer a search, none of which is built into its tables."""

    beam_size: int
    beam_threshold: float | None
    token_threshold: float | None
    lm_weight: float
    word_bonus: float
    unknown_penalty: float | None
    blank_penalty: float = 0.0
    grammar_threshold: float = DEFAULT_THRESHOLD

    def __post_init__(self) -> None:
        _check_count("beam_size", self.beam_size)
        for name, low, high in (
            ("beam_size", 1, MAX_BEAM_SIZE),
            ("beam_threshold", 0, math.inf),
            ("token_threshold", 0, math.inf),
            ("lm_weight", 0, MAX_WEIGHT),
            ("word_bonus", -MAX_WEIGHT, MAX_WEIGHT),
            ("unknown_penalty", -math.inf, math.inf),
            ("blank_penalty", 0, MAX_WEIGHT),
            ("grammar_threshold", 0, 1),
        ):
            value = getattr(self, name)
            if value is None and name in (*_THRESHOLDS, "unknown_penalty"):
                continue
            if not isinstance(value, Real) or not low <= float(value) <= high:
                raise InputError(f"{name}={value!r}: give a number from {low:g} to {high:g}")

    @cached_property
    def with_lm(self) -> Settings:
        """With all that was not given following from the beam and the weights.

        Only the language model can make a prefix overtake another by much, and a narrow beam has
        no room for those that are far behind.
        """
        return self._completed(math.log(1 + self.beam_size, 101) * (0.5 + self.lm_weight))

    @cached_property
    def without_lm(self) -> Settings:
        return self._completed(1)

    def _completed(self, scale: float) -> Settings:
        defaults: dict[str, Any] = {name: scale * x for name, x in _THRESHOLDS.items()}
        # A low bonus rewards running several words together into an unknown one.
        defaults["unknown_penalty"] = min(max(2 - self.word_bonus, 1), 10)
        return replace(self, **{k: x for k, x in defaults.items() if getattr(self, k) is None})


class BeamDecoder:
    """Finds the likeliest labellings of a CTC model's outputs. Threads may share one.

    A hypothesis's score, in nats, is
    ``acoustic_score + lm_weight * lm_score + word_bonus * len(words) + hotword credit``.

    Args:
        tokens: one string for each unit, the blank's included.
        blank: the blank's index; -1 is the last.
        beam_size: the most prefixes kept from one frame to the next.
        lm: an n-gram model over words or over the units, or its path.
        lm_weight: multiplies the language model's natural log-probabilities.
        word_bonus: added for each word, if there is an ``lm``.
        unknown_penalty: taken from ``lm_score`` for each letter of a word that the ``lm`` lacks,
            whichever sign it is given. ``math.inf`` rules such words out. By default it is
            ``2 - word_bonus``, from 1 to 10.
        lexicon: the only words allowed: the path of a file of ``word unit unit...`` lines, or a
            mapping from each word to its units, or to a list of several pronunciations.
        hotwords: phrases to favour by 10 nats each time they occur, or ``{phrase: weight}``.
        word_boundary: the token between words, the word pieces' mark, or None. Unless given, it is
            found among " ", "▁", "</w>", "##", "@@", "|" and "<space>".
        beam_threshold: prefixes this many nats below the best are dropped. By default it is 15,
            and with an ``lm`` it grows and shrinks with ``beam_size`` and ``lm_weight``.
        token_threshold: units this many nats below their frame's best begin no new prefix. By
            default it is two thirds of that default.
        blank_penalty: taken from the blank's log-prob at each frame, and so from
            ``acoustic_score``. It keeps an ``lm`` from dropping sounds that were heard unclearly.
        grammar: the only sentences allowed: the path of a JSGF file or of one with a phrase on each
            line, JSGF's text, or a list of phrases. Other speech comes out as ``[unk]``. The search
            is then Viterbi's, and exact, and of the settings above it uses only ``lexicon``.
        grammar_threshold: how well a sentence must fit, from 0 to 1. At 0 nothing is rejected.
    """

    def __init__(
        self,
        tokens: Iterable[str],
        *,
        blank: int,
        beam_size: int = 100,
        lm: str | os.PathLike[str] | NgramModel | None = None,
        lm_weight: float = 0.5,
        word_bonus: float = 1.0,
        unknown_penalty: float | None = None,
        lexicon: Lexicon | None = None,
        hotwords: Hotwords | None = None,
        word_boundary: str | EllipsisType | None = ...,
        beam_threshold: float | None = None,
        token_threshold: float | None = None,
        blank_penalty: float = 0.0,
        grammar: GrammarSource | None = None,
        grammar_threshold: float = DEFAULT_THRESHOLD,
    ) -> None:
        weights = lm_weight, word_bonus, unknown_penalty, blank_penalty, grammar_threshold
        self._settings = Settings(beam_size, beam_threshold, token_threshold, *weights)
        vocabulary = Vocabulary(tokens, blank=blank, word_boundary=word_boundary)
        phrases = weighted_phrases(hotwords)
        if grammar is None:
            if lm is not None and not isinstance(lm, NgramModel):
                lm = NgramModel.load(lm)
            self._use(WordList(vocabulary, lm, lexicon, phrases))
        elif lm is not None or phrases:
            raise InputError(
                "A grammar says which sentences are allowed and how likely, so it takes the place "
                "of lm and hotwords. Leave them out."
            )
        else:
            self._use(Graph(load_grammar(grammar), vocabulary, lexicon))

    def decode(self, log_probs: Any, nbest: int = 1) -> list[Hypothesis]:
        """The best hypotheses for ``(T, C)`` natural log-probs, best first.

        There is at least one and at most ``nbest``. No two have the same units or, with a grammar,
        the same words.
        """
        _check_count("nbest", nbest)
        search = self._search()
        self._feed(search, log_probs, check_first=False)
        return self._written(search.hypotheses(nbest))

    def decode_batch(
        self, batch: Iterable[Any], nbest: int = 1, *, threads: int | None = None
    ) -> list[list[Hypothesis]]:
        """``decode`` of each utterance, on ``threads`` threads: by default, one for each core."""
        _check_count("nbest", nbest)
        threads = available_cores() if threads is None else threads
        _check_count("threads", threads)
        jobs = list(enumerate(batch))[::-1]
        results: list[list[Hypothesis]] = [[] for _ in jobs]

        def work() -> None:
            try:
                while True:
                    try:
                        index, log_probs = jobs.pop()
                    except IndexError:
                        return
                    results[index] = self.decode(log_probs, nbest)
            except InputError as error:
                raise InputError(f"utterance {index} of the batch: {error}") from None
            finally:
                jobs.clear()  # so that an error or Ctrl-C stops the other threads too

        run_in_threads(work, min(threads, len(jobs)))
        return results

    def stream(self) -> Stream:
        """Begin an utterance whose frames will come in chunks."""
        return Stream(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._tables, self._settings)

    def _reweighted(self, **changes: Any) -> BeamDecoder:
        """A decoder that shares this one's tables, with any of the ``Settings`` changed."""
        other = object.__new__(BeamDecoder)
        other.__dict__ |= vars(self) | {"_settings": replace(self._settings, **changes)}
        return other

    def _widened(self, count: int) -> BeamDecoder:
        """One that prunes less, so that even a model that is very sure has ``count`` results."""
        least = {"beam_size": count, "beam_threshold": 40.0, "token_threshold": 30.0}
        return self._reweighted(**{k: max(x, getattr(self._in_force, k)) for k, x in least.items()})

    @property
    def _in_force(self) -> Settings:
        has_lm = isinstance(self._tables, WordList) and self._tables.lm is not None
        return self._settings.with_lm if has_lm else self._settings.without_lm

    def _use(self, tables: WordList | Graph) -> None:
        self._tables = tables
        if isinstance(tables, WordList):
            self._language = Language(tables)

    def _search(self) -> Search | GrammarSearch:
        if isinstance(self._tables, Graph):
            return GrammarSearch(self._tables, self._settings.grammar_threshold)
        return Search(self._language, self._tables, self._in_force)

    def _written(self, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        """A search runs its units' spellings together, unless a lexicon or grammar names words."""
        tables, vocabulary = self._tables, self._tables.vocabulary
        are_named = isinstance(tables, Graph) or tables.names is not None
        if are_named or not (vocabulary.in_parts or vocabulary.has_accents):
            return hypotheses
        return [rewritten(each, vocabulary.written) for each in hypotheses]

    def _feed(self, search: Search | GrammarSearch, log_probs: Any, *, check_first: bool) -> None:
        frames = as_frames(log_probs, len(self._tables.vocabulary))
        start = search.frames
        faulty = search.feed(frames, check_first)
        if faulty >= 0:
            raise InputError(describe_fault(frames[faulty], start + faulty))


class Stream:
    """One utterance, decoded as it arrives. How it is cut into chunks changes nothing."""

    def __init__(self, decoder: BeamDecoder) -> None:
        self._decoder, self._search = decoder, decoder._search()
        self._lock = threading.Lock()
        self._finished = False

    def feed(self, chunk: Any) -> Hypothesis:
        """Take the next ``(T, C)`` log-probs, and return the best hypothesis so far.

        A chunk that is refused leaves the stream as it was.
        """
        with self._lock:
            if self._finished:
                raise InputError("this stream is finished: begin another with decoder.stream()")
            self._decoder._feed(self._search, chunk, check_first=True)
            return self._decoder._written(self._search.hypotheses(1, is_partial=True))[0]

    def finish(self, nbest: int = 1) -> list[Hypothesis]:
        """End the utterance, and return what ``decode`` would for all its frames."""
        _check_count("nbest", nbest)
        with self._lock:
            self._finished = True
            return self._decoder._written(self._search.hypotheses(nbest))


def _check_count(name: str, value: int) -> None:
    if not isinstance(value, int | Integral) or value < 1:
        raise InputError(f"{name}={value!r}: give a whole number, at least 1")


def _unpickle(tables: WordList | Graph, settings: Settings) -> BeamDecoder:
    decoder = object.__new__(BeamDecoder)
    decoder._settings = settings
    decoder._use(tables)
    return decoder
