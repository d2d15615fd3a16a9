"""ctcasr and three other decoders behind one interface, for benchmark_decoder.py.

Only what users vary is varied: the language model's weight, the word bonus and the beam. All else
has each library's default, or torchaudio's for flashlight. Weights are in nats for all.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from ctcasr import BeamDecoder, NgramModel
from ctcasr.decoding.vocabulary import Vocabulary

Decode = Callable[[np.ndarray], str]

# Each ladder of values to search, and the rung to start from.
LM_WEIGHTS = [0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1.0, 1.2, 1.5], 6
WORD_BONUSES = [-4, -3, -2, -1, 0, 1, 2, 3, 4, 5], 5


class Contender:
    name: str
    widest = 256  # of the beams that are tried

    def __init__(self, tokens: list[str], blank: int, arpa: Path) -> None:
        self.vocabulary = vocabulary = Vocabulary(tokens, blank=blank)
        self.boundary = tokens.index(vocabulary.word_boundary)
        self.words = NgramModel.load(arpa)._words[3:]
        # The peers do not match letter case, so they get tokens in the language model's.
        recase = str.upper if "".join(self.words).isupper() else str.lower
        self.tokens = [recase(token) if len(token) == 1 else token for token in tokens]

    def prepare(self, log_probs: np.ndarray) -> np.ndarray:
        """Whatever can be done before the clock starts."""
        return log_probs

    def decoder(self, weights: list[float], beam: int) -> Decode:
        raise NotImplementedError


class Ctcasr(Contender):
    name = "ctcasr"

    def __init__(self, tokens: list[str], blank: int, arpa: Path) -> None:
        super().__init__(tokens, blank, arpa)
        self.base = BeamDecoder(tokens, blank=blank, lm=arpa)

    def decoder(self, weights: list[float], beam: int) -> Decode:
        decoder = self.base._reweighted(lm_weight=weights[0], word_bonus=weights[1], beam_size=beam)
        return lambda log_probs: decoder.decode(log_probs)[0].text


class Flashlight(Contender):
    """Its lexicon decoder, set up as torchaudio's ctc_decoder does, less the Python around it."""

    name = "flashlight"

    def __init__(self, tokens: list[str], blank: int, arpa: Path) -> None:
        from flashlight.lib.text import decoder, dictionary
        from flashlight.lib.text.decoder.kenlm import KenLM

        super().__init__(tokens, blank, arpa)
        self.library = decoder
        units = {token: unit for unit, token in enumerate(self.tokens)}
        self.words = [word for word in self.words if units.keys() >= set(word)] + ["<unk>"]
        self.lm = KenLM(str(arpa), dictionary.Dictionary(self.words))
        self.trie = decoder.Trie(len(tokens), self.boundary)
        start = self.lm.start(False)
        for index, word in enumerate(self.words[:-1]):
            spelling = [*(units[letter] for letter in word), self.boundary]
            self.trie.insert(spelling, index, self.lm.score(start, index)[1])
        self.trie.smear(decoder.SmearingMode.MAX)

    def prepare(self, log_probs: np.ndarray) -> np.ndarray:
        # It ends a word only at a boundary, which not every model emits after the last.
        last = np.full_like(log_probs[:1], -30)
        last[0, [self.boundary, self.vocabulary.blank]] = math.log(0.5)
        return np.concatenate([log_probs, last])

    def decoder(self, weights: list[float], beam: int) -> Decode:
        options = self.library.LexiconDecoderOptions(
            beam_size=beam,
            beam_threshold=50,
            beam_size_token=len(self.tokens),
            lm_weight=weights[0] * math.log(10),
            word_score=weights[1],
            log_add=False,
            unk_score=-math.inf,
            sil_score=0,
            criterion_type=self.library.CriterionType.CTC,
        )
        blank, unknown = self.vocabulary.blank, len(self.words) - 1
        decoder = self.library.LexiconDecoder(
            options, self.trie, self.lm, self.boundary, blank, unknown, [], False
        )

        def decode(log_probs: np.ndarray) -> str:
            decoder.decode_begin()
            decoder.decode_step(log_probs.ctypes.data, *log_probs.shape)
            decoder.decode_end()
            best = decoder.get_best_hypothesis(0)
            return " ".join([self.words[word] for word in best.words if word >= 0])

        return decode


class Pyctcdecode(Contender):
    name, widest = "pyctcdecode", 64

    def __init__(self, tokens: list[str], blank: int, arpa: Path) -> None:
        from pyctcdecode import build_ctcdecoder

        super().__init__(tokens, blank, arpa)
        logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
        labels = list(self.tokens)
        labels[self.vocabulary.blank] = ""
        self.base = build_ctcdecoder(labels, str(arpa), self.words)

    def decoder(self, weights: list[float], beam: int) -> Decode:
        self.base.reset_params(*map(float, weights))
        return lambda log_probs: self.base.decode(log_probs, beam)


class CtcBeamDecoder(Contender):
    """pyctcdecode's search in C++. Its weights are fixed when it is built."""

    name = "ctc-beam-decoder"

    def __init__(self, tokens: list[str], blank: int, arpa: Path) -> None:
        from ctc_beam_decoder import build_ctcdecoder

        super().__init__(tokens, blank, arpa)
        labels = ["" if unit == self.vocabulary.blank else x for unit, x in enumerate(self.tokens)]
        self.build = lru_cache(1)(partial(build_ctcdecoder, labels, str(arpa), self.words))

    def decoder(self, weights: list[float], beam: int) -> Decode:
        decoder = self.build(*map(float, weights))
        return lambda log_probs: decoder.decode(log_probs, beam)


CONTENDERS = [Ctcasr, Flashlight, Pyctcdecode, CtcBeamDecoder]
