"""What an utterance should be recognised as, and how a hypothesis is compared with it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import groupby

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.utterance import Utterance
from ctcasr.models import AcousticModel
from ctcasr.models.folder import own_lexicon
from ctcasr.pronunciation import Dictionary, Phonetizer
from ctcasr.scoring.alternatives import Choice, resolve
from ctcasr.settings import Settings, setting
from ctcasr.text import Normalizer, fold_timit, ipa, unit_kind
from ctcasr.text.states import are_states

# sclite's alternatives, { a / b / @ }, and its optional word, (uh).
_CHOICE = re.compile(r"\{([^{}]*/[^{}]*)\}|(?<!\S)\(([^\s()]+)\)(?!\S)")
_SILENCES = {"sil", "h#", "pau", "epi"}


@dataclass
class ScoringSettings(Settings):
    PREFIX = "scoring."

    normalize: bool = setting(
        True, "compare words in lower case and without punctuation; false: as written"
    )
    ipa: bool | None = setting(
        None, "read both as IPA, and count segment and tone errors too; null: if text.units=ipa"
    )
    timit_phones: int = setting(
        39, "fold TIMIT's phones to 39 before counting, or keep all 61", choices=(39, 61)
    )
    silence: str = setting(
        "each",
        "silent phones: count each (Kaldi), merge runs (SpeechBrain), or drop them",
        choices=("each", "merge", "drop"),
    )


@dataclass(frozen=True)
class Scoring:
    """Turns both sides of a comparison into the tokens that are counted."""

    unit: str  # "word" or "phone"
    settings: ScoringSettings
    timit: bool = False  # the phones are TIMIT's
    normalizer: Normalizer = field(default_factory=Normalizer)
    ipa_model: bool = False
    phonetizer: Phonetizer | None = None  # makes the references' phones

    @classmethod
    def choose(
        cls,
        units: str,
        normalizer: Normalizer,
        corpus: Corpus,
        settings: ScoringSettings,
        *,
        has_lexicon: bool = False,
        phonetizer: Phonetizer | None = None,
    ) -> Scoring:
        """Phones for a phone model, unless a lexicon makes words of them."""
        if phonetizer and not has_lexicon and (phonetizer.dictionary or units != "phones"):
            return cls("phone", settings, phonetizer=phonetizer)
        if units != "phones" or has_lexicon:
            return cls("word", settings, normalizer=normalizer, ipa_model=units == "ipa")
        corpus.require_phones()
        return cls("phone", settings, corpus.timit_phones)

    @classmethod
    def of(
        cls, model: AcousticModel, corpus: Corpus, settings: ScoringSettings, *, has_lexicon: bool
    ) -> Scoring:
        """A model made for timing is scored on phones, which are made as in its training."""
        tokens, phonetizer = model.vocabulary.tokens, None
        if are_states(tokens):
            own = own_lexicon(model.folder)
            dictionary = Dictionary.read(own) if own else None
            phonetizer = Phonetizer(unit_kind(model.units, tokens), model.normalizer, dictionary)
        shared = model.units, model.normalizer, corpus, settings
        return cls.choose(*shared, has_lexicon=has_lexicon, phonetizer=phonetizer)

    @property
    def is_ipa(self) -> bool:
        return self.ipa_model if self.settings.ipa is None else self.settings.ipa

    def pair(self, utterance: Utterance, text: str) -> tuple[list[str], list[str]]:
        """The reference and the hypothesis. Of alternatives, the nearest to that is taken."""
        hypothesis = self.tokens(text)
        if self.phonetizer:
            return self.phonetizer.phones(utterance.text), hypothesis
        if self.unit == "phone":
            return self.tokens(" ".join(utterance.units("phones"))), hypothesis
        first, *rest = _CHOICE.split(utterance.text)
        if not rest:
            return self.tokens(first), hypothesis
        choices = [Choice([self.tokens(first)])]
        for either, optional, plain in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            if either:
                options = ("" if x.strip() == "@" else x for x in either.split("/"))
                choices.append(Choice(list(map(self.tokens, options))))
            else:  # A model that learnt from such text says it as a tag.
                choices.append(Choice([self.tokens(x) for x in (optional, f"({optional})")], True))
            choices.append(Choice([self.tokens(plain)]))
        return resolve(choices, hypothesis)

    def tokens(self, text: str) -> list[str]:
        if self.unit == "word" and self.is_ipa and self.settings.normalize:
            return ipa.comparable(text, self.normalizer.letters).split()
        if self.unit == "word":
            return (self.normalizer.comparable(text) if self.settings.normalize else text).split()
        phones = text.split()
        if self.timit and self.settings.timit_phones == 39:
            phones = fold_timit(phones)
        kept = {"each": None, "merge": 1, "drop": 0}[self.settings.silence]
        runs = groupby(phones, _SILENCES.__contains__)
        return [phone for silent, run in runs for phone in [*run][: kept if silent else None]]
