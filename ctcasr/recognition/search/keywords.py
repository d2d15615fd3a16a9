"""Keywords as people type them, spelt in a model's symbols."""

from __future__ import annotations

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from ctcasr.decoding.lexicon import Lexicon, spell_lexicon
from ctcasr.decoding.spelling import SymbolTable
from ctcasr.decoding.vocabulary import Vocabulary, is_unspaced
from ctcasr.errors import InputError, some
from ctcasr.models import AcousticModel
from ctcasr.recognition.alignment.readings import SPOKEN_SIGNS, UNSPOKEN, readings
from ctcasr.recognition.search.graph import GAP, Graph, GraphBuilder
from ctcasr.text import Normalizer, without_accents

WILDCARD = "*"
MAX_KEYWORDS = 20_000
MAX_CHARACTERS = 100  # of each
_MOST_WAYS = 32  # to say one
_CONTROLS = re.compile("[\0-\x08\x0e-\x1b\ud800-\udfff\ufffe\uffff]")


class Alphabet(NamedTuple):
    """How a model writes, which is all that spelling a keyword needs of it."""

    vocabulary: Vocabulary
    units: str  # as an ``AcousticModel`` has them
    normalizer: Normalizer

    @classmethod
    def of(cls, model: AcousticModel) -> Alphabet:
        return cls(model.vocabulary, model.units, model.normalizer)


class Keyword(NamedTuple):
    text: str  # as it was given
    letters: int  # or phones, in the usual way to say it
    words: int
    open_start: bool  # the word may begin earlier
    open_end: bool


def checked_keywords(keywords: str | Iterable[str]) -> list[str]:
    """Each different keyword."""
    if isinstance(keywords, str):
        keywords = [keywords]
    if not isinstance(keywords, Iterable):
        raise InputError(f"keywords must be a list of words or phrases, not {keywords!r}.")
    texts: dict[str, None] = {}
    for text in keywords:
        if fault := fault_of(text):
            raise InputError(f"The keyword {str(text)[:40]!r} {fault}.")
        texts[text] = None
        if len(texts) > MAX_KEYWORDS:
            raise InputError(f"There are over {MAX_KEYWORDS:,} keywords. Search for them in parts.")
    if not texts:
        raise InputError("There are no keywords. Give some words or phrases to search for.")
    return list(texts)


def fault_of(keyword: object) -> str | None:
    """Why no model could search for it, and what to do."""
    if not isinstance(keyword, str):
        return "is not text. Give words or phrases"
    if len(keyword) > MAX_CHARACTERS:
        return f"has over {MAX_CHARACTERS} characters. Shorten it"
    if _CONTROLS.search(keyword):
        return "has a control character, or bytes that are not UTF-8. Type it again"
    if not (inner := keyword.strip().strip(WILDCARD)).strip():
        return "has no letters. Remove it"
    if WILDCARD in inner or inner != inner.strip():
        return "may have a * only before its first letter or after its last"
    return None


def compile_keywords(
    texts: Iterable[str], alphabet: Alphabet, lexicon: Lexicon | None
) -> tuple[list[Keyword], Graph]:
    """Those that the model can spell, in the order in which the graph numbers them."""
    speller = _Speller(alphabet, lexicon)
    builder = GraphBuilder(alphabet.vocabulary, speller.symbols.units, speller.unspaced)
    keywords: list[Keyword] = []
    unspelt = []
    for text in texts:
        forms = [each for each in speller.forms(text) if builder.add(len(keywords), each)]
        if not forms:
            unspelt.append(repr(text))
            continue
        words, typed = forms[0].strip(GAP).split(GAP), text.strip()
        stem = typed.startswith(WILDCARD), typed.endswith(WILDCARD)
        keywords.append(Keyword(text, sum(map(len, words)), len(words), *stem))
    if unspelt:
        remedy = "Use the model's own letters, and write numbers and signs as words."
        if alphabet.units == "phones":
            remedy = "Give a lexicon that has the words, or their phones with spaces between."
        if not keywords:
            raise InputError(f"The model cannot spell {some(unspelt)}. {remedy}")
        message = f"Not searched for, as the model cannot spell them: {some(unspelt, 20)}. {remedy}"
        warnings.warn(message, stacklevel=4)
    return keywords, builder.graph()


class _Speller:
    def __init__(self, alphabet: Alphabet, lexicon: Lexicon | None) -> None:
        vocabulary, self._normalizer = alphabet.vocabulary, alphabet.normalizer
        self._in_phones, self._in_ipa = alphabet.units == "phones", alphabet.units == "ipa"
        self._gap = GAP * (vocabulary.word_boundary is not None)
        by_letters = not self._in_phones and not self._in_ipa
        self.symbols = SymbolTable(vocabulary, by_letters=by_letters, fold_case=by_letters)
        letters = filter(is_unspaced, {*"".join(vocabulary.spellings)})
        self.unspaced = {*"".join(self.symbols.of_word(each) or "" for each in letters)}
        self._listed: dict[str, list[str]] = defaultdict(list)
        for word, spelling in spell_lexicon(lexicon, vocabulary, self.symbols) if lexicon else ():
            if word:
                self._listed[word.casefold()].append(spelling)

    def forms(self, text: str) -> Iterator[str]:
        """Each way to say it, the usual one first."""
        text = text.strip()
        ways = product(*map(self._ways, text.strip(WILDCARD).split()))
        for way in islice(ways, _MOST_WAYS):
            form = "".join(x + self._gap_at(x[-1]) for words in way for x in words).rstrip(GAP)
            if form:
                before = "" if text.startswith(WILDCARD) else self._gap_at(form[0])
                yield before + form + ("" if text.endswith(WILDCARD) else self._gap_at(form[-1]))

    def _gap_at(self, symbol: str) -> str:
        return "" if symbol in self.unspaced else self._gap

    def _ways(self, typed: str) -> list[tuple[str, ...]]:
        """The spellings of the words that it is read as: several for a number, none for a dash."""
        if listed := self._listed.get(typed.casefold()):
            return [(each,) for each in listed]
        if self._in_phones and (unit := self.symbols.names.find(typed)) is not None:
            return [(self.symbols.units[unit],)]
        spoken = readings(typed, self._normalizer) if UNSPOKEN.search(typed) else []
        if not (SPOKEN_SIGNS.search(typed) or "#" in typed):  # which normalising would drop
            # Outside a transcript, a word in round brackets is spoken like any other.
            spoken.append(typed if self._in_ipa else re.sub("[()]", " ", typed))
        elif as_typed := self.symbols.of_typed_word(typed):
            return [(as_typed,)]
        said = [each for way in spoken for each in self._normalizer.readings(way)]
        ways = (product(*map(self._spellings, each.split())) for each in said)
        return list(dict.fromkeys(way for each in ways for way in islice(each, _MOST_WAYS)))

    def _spellings(self, word: str) -> list[str]:
        """Accents and apostrophes are left out if the model lacks them."""
        plain = without_accents(word)
        for each in (word, plain, plain.replace("'", "")):
            if listed := self._listed.get(each.casefold()):
                return listed
            if not self._in_phones and (spelling := self.symbols.of_typed_word(each)):
                return [spelling]
        return []
