"""Which decoder a model gets: the one asked for, the one tuned for it, or greedy decoding."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ctcasr.decoding import BeamDecoder, Hypothesis, greedy_decode
from ctcasr.decoding.grammar.automaton import Grammar
from ctcasr.decoding.grammar.reading import GrammarSource, load_grammar
from ctcasr.decoding.grammar.search import DEFAULT_THRESHOLD
from ctcasr.decoding.hotwords import DEFAULT_WEIGHT
from ctcasr.decoding.vocabulary import Vocabulary, is_unspaced
from ctcasr.errors import InputError, require
from ctcasr.files import storage
from ctcasr.models import AcousticModel, LogProbs
from ctcasr.models.folder import own_lexicon
from ctcasr.ngram import NgramModel
from ctcasr.recognition.alignment.readings import SPOKEN_SIGNS, UNSPOKEN, readings
from ctcasr.recognition.tuned import STORED_FILES, TUNED, load_given, load_tuned
from ctcasr.settings import Settings, setting
from ctcasr.text.normalization import AS_WRITTEN

DECODERS = ("auto", "greedy", "beam")
_GRAMMAR_OPTIONS = "grammar", "grammar_threshold", "lexicon"
_BETWEEN_SENTENCES = 1.0  # seconds with no unit, as end an utterance of a stream
_SPELLINGS = 8  # hypotheses to ask for, for each text, as many differ only in their units
_log = logging.getLogger(__name__)


@dataclass
class DecoderSettings(Settings):
    """All but ``name`` are ``BeamDecoder``'s. None means the tuned value, or else its default."""

    PREFIX = "decoder."

    name: str = setting(
        "auto", "set as decoder=NAME; auto: beam if tuned, or if any below is set", choices=DECODERS
    )
    lm: str | None = setting(None, "an n-gram language model: ARPA, gzipped ARPA or binary")
    lexicon: str | None = setting(
        None, 'a file of "word unit unit..." lines: the only words allowed'
    )
    hotwords: list[str] | None = setting(
        None, "phrases to favour, as [ada lovelace,babbage:15]; the weight is in nats"
    )
    grammar: str | None = setting(
        None, "the only sentences allowed: a file of JSGF or of phrases, or [lights on,stop]"
    )
    grammar_threshold: float | None = setting(
        None,
        "how well speech must fit the grammar, or Vosk's phrase_list, not to be [unk]; null: 0.7",
        at_least=0,
        at_most=1,
    )
    beam_size: int | None = setting(
        None, "prefixes kept; here and below, null is the tuned value or else BeamDecoder's"
    )
    lm_weight: float | None = setting(None, "multiplies the language model's log-probabilities")
    word_bonus: float | None = setting(None, "nats added for each word")
    unknown_penalty: float | None = setting(
        None, "nats taken for each letter of a word that the language model lacks"
    )
    blank_penalty: float | None = setting(None, "nats taken from the blank at each frame")
    beam_threshold: float | None = setting(
        None, "prefixes this many nats below the best are dropped"
    )
    token_threshold: float | None = setting(
        None, "units this many nats below their frame's best start no new prefix"
    )

    def options(self) -> dict[str, Any]:
        """The arguments for ``BeamDecoder`` that were given."""
        given = {key: value for key, value in vars(self).items() if value is not None}
        del given["name"]
        for key in given.keys() & STORED_FILES:
            given[key] = Path(given[key]).expanduser()
        if self.hotwords:
            given["hotwords"] = dict(map(_weighted, self.hotwords))
        if self.grammar is not None:
            is_list = self.grammar[:1] + self.grammar[-1:] == "[]"
            phrases = self.grammar[1:-1].split(",")
            given["grammar"] = phrases if is_list else Path(self.grammar).expanduser()
        return given

    def files(self) -> list[str | None]:
        """Those that are read, and so must not be written over."""
        return [self.lm, self.lexicon, self.grammar]


def _weighted(hotword: str) -> tuple[str, float]:
    phrase, colon, weight = hotword.partition(":")
    try:
        return phrase, float(weight) if colon else DEFAULT_WEIGHT
    except ValueError:
        raise InputError(f"decoder.hotwords: write {hotword!r} as PHRASE:WEIGHT.") from None


class Labelling(NamedTuple):
    units: list[int]
    words: list[str]
    spans: list[tuple[int, int]]  # word i is spelt by units[start:end]
    score: float = 0.0  # a search's, in nats


class Decoder:
    """Greedy decoding or, given ``BeamDecoder``'s options, a beam search.

    One more option, ``calibration``, has the weights that make a word's confidence.
    """

    def __init__(self, vocabulary: Vocabulary, options: Mapping[str, Any] | None = None) -> None:
        self._vocabulary, self.blank = vocabulary, vocabulary.blank
        given = dict(options or {})
        self.calibration: Mapping[str, float] | None = given.pop("calibration", None)
        if isinstance(given.get("lm"), str | os.PathLike):
            given["lm"] = NgramModel.load(given["lm"])
        self.lm: NgramModel | None = given.get("lm")
        self.lexicon: Any = given.get("lexicon")
        self.has_lexicon = self.lexicon is not None
        self.grammar_threshold: float = given.get("grammar_threshold", DEFAULT_THRESHOLD)
        self.has_grammar = given.get("grammar") is not None
        are_named = self.has_lexicon or self.has_grammar
        self.finds_words = vocabulary.word_boundary is not None or are_named
        self.beam = None
        if options is not None:
            self.beam = BeamDecoder(
                vocabulary.tokens,
                blank=vocabulary.blank,
                word_boundary=vocabulary.word_boundary,
                **given,
            )

    def text(self, words: Sequence[str]) -> str:
        """With no word boundary every unit is a word, but Chinese or Thai takes no spaces."""
        if self.finds_words:
            return " ".join(words)
        gaps = ("" if is_unspaced(a[-1]) and is_unspaced(b[0]) else " " for a, b in pairwise(words))
        return "".join(map(str.__add__, words, [*gaps, ""]))

    def reweighted(self, weights: Mapping[str, float]) -> Decoder:
        """The same search with other weights, sharing this one's tables."""
        other = copy.copy(self)
        other.beam = self.beam and self.beam._reweighted(**weights)
        return other

    def searching(self) -> Decoder:
        """Itself or, as greedy decoding has no alternatives, a plain beam search."""
        return self if self.beam is not None else Decoder(self._vocabulary, {})

    def alternatives(self, log_probs: LogProbs, count: int) -> list[Labelling]:
        """A search's best, no two with the same words."""
        assert self.beam is not None
        if self.has_grammar:
            found = self.beam.decode(log_probs, count)
        else:
            found = _distinct(self.beam.decode(log_probs, asked := _SPELLINGS * count))
            if len(found) < count:
                found = _distinct(self.beam._widened(asked).decode(log_probs, asked))
        return [Labelling(x.units, x.words, x.spans, x.score) for x in found[:count]]

    def decode(self, outputs: Sequence[LogProbs]) -> list[Labelling]:
        if self.beam is not None:
            found = self.beam.decode_batch(outputs)
            return [Labelling(best.units, best.words, best.spans) for [best] in found]
        vocabulary = self._vocabulary
        labellings = [greedy_decode(each, blank=vocabulary.blank) for each in outputs]
        return [Labelling(u, vocabulary.words(u), vocabulary.word_spans(u)) for u in labellings]


def _distinct(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    first: dict[str, Hypothesis] = {}
    return [each for each in hypotheses if first.setdefault(each.text, each) is each]


def load_decoder(model: AcousticModel, name: str, options: Mapping[str, Any]) -> Decoder:
    """Under the name "auto", a beam search if any option is given or was tuned."""
    require(name in DECODERS, "decoder", "auto, greedy or beam")
    if "grammar_threshold" in options and options.get("grammar") is None:
        others = dict(options)  # The threshold waits for a client's phrase_list.
        threshold = others.pop("grammar_threshold")
        (decoder := load_decoder(model, name, others)).grammar_threshold = threshold
        return decoder
    if name == "greedy":
        if options:
            raise InputError(
                f"Greedy decoding has no use for decoder.{next(iter(options))}. "
                "Leave out one of the two."
            )
        return Decoder(model.vocabulary)
    if options.get("grammar") is not None:
        return _grammar_decoder(model, options)
    if tuned := load_tuned(model.folder):
        _log.info("Using the tuned decoder of %s. For none, choose decoder=greedy.", model.folder)
        assert model.folder is not None
        try:  # alone, so that a fault is known to be the file's
            Decoder(model.vocabulary, {k: x for k, x in tuned.items() if k not in STORED_FILES})
        except InputError as error:
            if "lexicon" not in tuned:  # without which a phone model can spell no hotword
                raise storage.damaged(model.folder / TUNED, error) from None
    searches = name == "beam" or options or tuned
    return Decoder(model.vocabulary, {**tuned, **options} if searches else None)


def _grammar_decoder(model: AcousticModel, options: Mapping[str, Any]) -> Decoder:
    """Of a tuned decoder it takes only the lexicon. A phone model has one of its own too."""
    if unused := [
        key for key, x in options.items() if key not in _GRAMMAR_OPTIONS and x is not None
    ]:
        raise InputError(f"A grammar has no use for decoder.{unused[0]}. Leave out one of the two.")
    lexicon = options.get("lexicon") or load_given(model.folder).get("lexicon")
    if model.units == "phones" and not lexicon:
        lexicon = own_lexicon(model.folder)
    grammar = _as_spoken(options["grammar"], model)
    return Decoder(model.vocabulary, {**options, "grammar": grammar, "lexicon": lexicon})


def _as_spoken(source: GrammarSource, model: AcousticModel) -> Grammar:
    """With its words in the spelling that the model learnt, and its numbers in words."""
    grammar, normalizer = load_grammar(source), model.normalizer

    def spoken(word: str) -> list[str]:
        ways = readings(word, normalizer) if UNSPOKEN.search(word) else []
        if not SPOKEN_SIGNS.search(word):  # which normalisation drops, but a speaker would not
            ways.append(word)
        said = [reading for way in ways for reading in normalizer.readings(way) if reading]
        if not ways or (said and (model.units == "phones" or normalizer.version == AS_WRITTEN)):
            said.append(word)
        return list(dict.fromkeys(said)) or [""]

    pause = round(_BETWEEN_SENTENCES / model.frame_seconds)
    return replace(grammar, readings={x: spoken(x) for x in grammar.places}, pause=pause)
