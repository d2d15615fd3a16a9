"""The words that a decoder knows, gathered from its lexicon, language model and hotwords."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import compress

from ctcasr.decoding.hotwords import PhraseMatcher
from ctcasr.decoding.lexicon import Lexicon, spell_lexicon
from ctcasr.decoding.lm_words import UNK, LmWords
from ctcasr.decoding.spelling import SymbolTable, cases, is_tag
from ctcasr.decoding.vocabulary import Vocabulary, is_unspaced
from ctcasr.errors import InputError
from ctcasr.ngram import NgramModel


@dataclass(slots=True)
class Entry:
    """One spelling of one word."""

    name: str | None  # None for a pause
    spelling: str  # in a SymbolTable's symbols
    lm_id: int = UNK
    unigram: float = 0.0
    hot_id: int = -1
    unlisted: bool = False


class WordList:
    """All that ``Language`` builds its tables from. See _language.pxd for what they mean."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        lm: NgramModel | None,
        lexicon: Lexicon | None,
        phrases: dict[str, float],
    ) -> None:
        self.vocabulary, self.lm = vocabulary, lm
        self.bounded = vocabulary.word_boundary is not None
        self.closed = lexicon is not None or not self.bounded
        lm_words = None if lm is None else LmWords(lm)
        symbols = self._symbol_table(lexicon is not None, lm_words)
        self.unit_spellings = symbols.units
        self.unit_breaks = [breaks and self.bounded for breaks in vocabulary.breaks]
        self.unit_lm_ids = [-1] * len(vocabulary)

        if lexicon is not None:
            self.entries = [Entry(*word) for word in spell_lexicon(lexicon, vocabulary, symbols)]
        elif self.bounded:
            self.entries = []
        else:
            spelt = dict(zip(symbols.units, vocabulary.spellings, strict=True))
            self.entries = [Entry(name, spelling) for spelling, name in spelt.items() if name]

        self.word_lm = False
        self.unknown_unigram = self.stand_in = 0.0
        if lm_words is not None:
            listed = {entry.name for entry in self.entries if entry.name and lexicon is not None}
            if lm_words.are_units(vocabulary, symbols.names, listed):
                self.unit_lm_ids = lm_words.unit_ids(vocabulary)
            else:
                self.word_lm = True
                self.unknown_unigram, self.stand_in = lm_words.unigrams[UNK], lm_words.stand_in
                if lexicon is None:
                    self._list_words_of(lm_words, symbols)
                else:
                    self._look_up_in(lm_words)

        self.unit_splits = [False] * len(vocabulary)
        if self.bounded and lexicon is None and not self.word_lm:
            self._split_unspaced(phrases)
        self.hotwords = self._add_hotwords(
            phrases, symbols, lm_words if self.word_lm else None, has_lexicon=lexicon is not None
        )
        if lm_words is not None and self.word_lm:
            for entry in self.entries:
                entry.unigram = lm_words.unigram(entry.lm_id) if entry.name else 0.0
        self.entries.sort(key=lambda entry: (len(entry.spelling), entry.spelling, entry.unlisted))
        # Without a lexicon, words are written as the acoustic model spells them.
        self.names = None if lexicon is None else [entry.name for entry in self.entries]

    def _symbol_table(self, has_lexicon: bool, lm_words: LmWords | None) -> SymbolTable:
        vocabulary = self.vocabulary
        return SymbolTable(
            vocabulary,
            by_letters=self.bounded and (vocabulary.has_pieces or not has_lexicon),
            fold_case=lm_words is not None and cases(lm_words.words) != cases(vocabulary.spellings),
        )

    def _split_unspaced(self, phrases: dict[str, float]) -> None:
        """A Chinese hotword lies inside the model's words, so each character counts as one."""
        spellings = self.vocabulary.spellings
        unspaced = [any(map(is_unspaced, each)) for each in spellings]
        singly = all(len(each) == 1 for each in compress(spellings, unspaced))
        if singly and any(map(is_unspaced, "".join(phrases))):
            self.unit_splits = [
                x and not y for x, y in zip(unspaced, self.unit_breaks, strict=True)
            ]

    def _list_words_of(self, lm_words: LmWords, symbols: SymbolTable) -> None:
        for lm_id in lm_words.ids:
            if spelling := symbols.of_word(word := lm_words.words[lm_id]):
                self.entries.append(Entry(word, spelling, lm_id))
        usable = [entry.lm_id for entry in self.entries]
        if lm_words.share(usable) < 0.5:
            lm_words.warn(
                usable, "can be spelt with the model's units",
                "Build it from text in the model's own alphabet, or give a lexicon",
            )  # fmt: skip
        # A tag such as [noise] is seldom in a language model's text, and is no misspelling.
        spelt = {entry.spelling for entry in self.entries}
        for tag, spelling in zip(self.vocabulary.spellings, symbols.units, strict=True):
            if is_tag(tag) and "unk" not in tag.lower() and spelling not in spelt:
                self.entries.append(Entry(tag, spelling, lm_words.find(tag)))

    def _look_up_in(self, lm_words: LmWords) -> None:
        words = [entry for entry in self.entries if entry.name]
        for entry in words:
            entry.lm_id = lm_words.find(entry.name or "")
        usable = [entry.lm_id for entry in words if entry.lm_id != UNK]
        if 2 * len(usable) < len(words) and lm_words.share(usable) < 0.5:
            lm_words.warn(usable, "are in the lexicon", "Check that both spell words alike")

    def _add_hotwords(
        self,
        phrases: dict[str, float],
        symbols: SymbolTable,
        lm_words: LmWords | None,
        *,
        has_lexicon: bool,
    ) -> PhraseMatcher:
        # A lexicon tells homophones apart by name. Without one, a word is its spelling.
        by_key = defaultdict(list)
        for entry in self.entries if phrases else ():
            if entry.name:
                by_key[entry.name.casefold() if has_lexicon else entry.spelling].append(entry)

        hot_ids: dict[str, int] = {}
        weights: dict[tuple[int, ...], float] = {}
        for phrase, weight in phrases.items():
            keys = []
            for word in self._words_of(phrase, symbols, has_lexicon):
                spelling = symbols.of_typed_word(word)
                key = word.casefold() if has_lexicon else spelling
                if key is None or key not in by_key:
                    if key is None or spelling is None or not self.bounded:
                        remedy = "add it to the lexicon" if has_lexicon else "respell it"
                        raise InputError(
                            f"the hotword {phrase!r} cannot be recognised, as the model's units "
                            f"do not spell {word!r}: {remedy}"
                        )
                    lm_id = lm_words.find(word) if lm_words else UNK
                    by_key[key].append(Entry(word, spelling, lm_id, unlisted=True))
                    self.entries += by_key[key]
                for entry in by_key[key]:
                    entry.hot_id = hot_ids.setdefault(key, len(hot_ids))
                    entry.unlisted &= weight < 0
                keys.append(key)
            weights[tuple(hot_ids[key] for key in keys)] = weight
        return PhraseMatcher(
            weights, [[entry.spelling for entry in by_key[key]] for key in hot_ids]
        )

    def _words_of(self, phrase: str, symbols: SymbolTable, has_lexicon: bool) -> list[str]:
        if any(self.unit_splits):
            return "".join(f" {x} " if is_unspaced(x) else x for x in phrase).split()
        if self.bounded or has_lexicon:
            return phrase.split()
        # Each unit is a word, and Chinese, say, is typed with no spaces between them.
        return [
            name
            for word in phrase.split()
            for name in (word if symbols.names.find(word) is None else [word])
        ]
