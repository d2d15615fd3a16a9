"""The units that a run learns, and each transcript in them."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import repeat

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.listing import column
from ctcasr.corpora.utterance import Utterance
from ctcasr.decoding.vocabulary import is_unspaced
from ctcasr.errors import InputError, require
from ctcasr.lattice.topology import Chain
from ctcasr.models.network import Pretrained
from ctcasr.pronunciation import Dictionary, Phonetizer
from ctcasr.text import Normalizer, frames_to_spell, split_units
from ctcasr.text.letter_parts import are_parts, split_letters
from ctcasr.text.pieces import Pieces
from ctcasr.text.states import states_of
from ctcasr.training.settings import RunSettings

_SAMPLED = 300  # utterances
_SMALLER_ALPHABET = 2 / 3  # Parts are worth their frames if they shrink the alphabet to this.
_FITTING = 0.98  # the share of utterances that must have the frames for them
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tokenizer:
    """An utterance's transcript as ``text.units``."""

    units: str
    normalizer: Normalizer
    pieces: Pieces | None = None
    in_parts: bool = False  # whether the letters of syllabaries and Hangul are taken apart
    dictionary: Dictionary | None = None
    in_states: bool = False  # whether each phone, letter or segment is three states of an HMM

    @classmethod
    def learn(
        cls, corpus: Corpus, units: str, normalizer: Normalizer, settings: RunSettings
    ) -> Tokenizer:
        text, in_states = settings.text, settings.train.loss == "hmm"
        rule = "chars, ipa or phones with train.loss=hmm"
        require(not in_states or units != "pieces", "text.units", rule)
        texts = (normalizer(each.text) for each in corpus.train)
        pieces = Pieces.learn(texts, text.pieces) if units == "pieces" else None
        dictionary = Dictionary.read(text.lexicon) if text.lexicon else None
        return cls(units, normalizer, pieces, False, dictionary, in_states)

    @property
    def kind(self) -> str:
        """As ``unit_kind`` will say of the model."""
        return "parts" if self.in_parts else self.units

    def with_space(self, labels: set[str]) -> set[str]:
        """Without it each letter would be a word, after training on a list of single words."""
        is_spaced = self.units == "chars" and not any(is_unspaced(x[0]) for x in labels)
        return labels | {" "} if (is_spaced or self.in_parts) and not self.in_states else labels

    @property
    def phonetizer(self) -> Phonetizer | None:
        """If the units are phones that are made of the transcripts."""
        makes_phones = self.dictionary or self.in_states
        return Phonetizer(self.kind, self.normalizer, self.dictionary) if makes_phones else None

    def __call__(self, utterance: Utterance) -> list[str]:
        if phonetizer := self.phonetizer:
            phones = phonetizer.phones(utterance.text, utterance.phones)
            return [x for phone in phones for x in states_of(phone)] if self.in_states else phones
        if self.pieces:
            return self.pieces.split(self.normalizer(utterance.text))
        return utterance.units(self.kind, self.normalizer)

    def each(self, utterances: Sequence[Utterance]) -> Iterator[list[str]]:
        """Characters need only the text, which a large corpus lists far more quickly."""
        if self.units != "chars" or self.in_states:
            return map(self, utterances)
        return map(
            split_units, column(utterances, "text"), repeat(self.kind), repeat(self.normalizer)
        )

    def chains(self, utterance: Utterance, unit_of: Mapping[str, int]) -> list[list[Chain]]:
        """For an HMM, the ways to say each word in those units."""
        if not (self.in_states and (phonetizer := self.phonetizer)):
            return []
        return [
            [
                Chain([unit_of[x] for phone in phones for x in states_of(phone)], math.log(odds))
                for phones, odds in ways
                if all(phone in unit_of for phone in phones)
            ]
            for ways in phonetizer.words(utterance.text, utterance.phones)
        ]

    def with_parts(self, wanted: bool | None, corpus: Corpus, initial: Pretrained) -> Tokenizer:
        """By ``text.tie_letters``. If that is None, a model that knows the script keeps its way."""
        if self.units != "chars" or wanted is False:
            return self
        sample = corpus.train[:: max(len(corpus.train) // _SAMPLED, 1)]
        letters = {letter for each in sample for letter in self(each)}
        parts, split = {*split_letters(letters)}, replace(self, in_parts=True)
        if not are_parts(parts):
            return self
        known = {token for token in initial.outputs if token}
        if wanted or (are_parts(known) and 2 * len(known & parts) > len(parts)):
            return split
        if 2 * len(known & letters) > len(letters) or len(parts) > _SMALLER_ALPHABET * len(letters):
            return self
        frame_seconds = initial.network.frame_seconds
        tight = sum(
            split._overflows(x, frame_seconds) > self._overflows(x, frame_seconds) for x in sample
        )
        if tight > (1 - _FITTING) * len(sample):
            _log.info("Letters stay whole, as their parts would need a lower encoder.stride.")
            return self
        return split

    def _overflows(self, utterance: Utterance, frame_seconds: float) -> bool:
        with suppress(InputError):  # training will name it
            return frames_to_spell(self(utterance)) * frame_seconds > utterance.seconds()
        return False
