# distutils: language = c++
# distutils: extra_compile_args = -std=c++17
# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Builds the automaton that _language.pxd describes."""

from libc.math cimport exp, log


cdef class Language:
    """The tables for a `WordList`. They hold no weights and never change: searches share them."""

    def __cinit__(self, word_list):
        cdef Unit unit
        self.rules.by_letters = word_list.bounded
        for spelling, lm_id, breaks, splits, ends in zip(
            word_list.unit_spellings, word_list.unit_lm_ids, word_list.unit_breaks,
            word_list.unit_splits, word_list.vocabulary.ends, strict=True,
        ):
            unit.symbols, unit.lm_id = self.symbols.size(), lm_id
            unit.breaks, unit.splits, unit.ends = breaks or splits, splits, ends
            unit.bit = bit_of(ord(spelling[0]) if spelling else MASKED)
            self.rules.by_letters &= len(spelling) + unit.breaks + unit.ends <= 1
            self.units.push_back(unit)
            for symbol in spelling:
                self.symbols.push_back(ord(symbol))
        unit.symbols, unit.lm_id = self.symbols.size(), NONE
        unit.breaks, unit.splits, unit.ends = True, False, False
        self.units.resize(self.units.size() + 2, unit)  # the utterance's end, and a sentinel

        cdef list unigrams = []
        for entry in word_list.entries:
            self.words.push_back(
                Word(entry.lm_id, entry.hot_id, entry.name is None, entry.unlisted)
            )
            unigrams.append(entry.unigram)
        self._grow_trie([entry.spelling for entry in word_list.entries])
        self._look_ahead(unigrams, word_list.unknown_unigram)
        self._add_hotwords(word_list.hotwords)

        if word_list.lm is not None:
            self.tables = word_list.lm._tables
            self.rules.lm = &self.tables.automaton
        self.rules.spots = self.spots.data()
        self.rules.words = self.words.data()
        self.rules.units = self.units.data()
        self.rules.symbols = self.symbols.data()
        self.rules.heats = self.heats.data()
        self.rules.phrases = self.phrases.data()
        self.rules.phrase_steps = &self.phrase_steps
        self.rules.loans = &self.loans
        self.rules.hot = self.phrases.size() > 1
        self.rules.word_lm = word_list.word_lm
        self.rules.bounded = word_list.bounded
        self.rules.closed = word_list.closed
        self.rules.stand_in = word_list.stand_in

    cdef int _grow_trie(self, list spellings) except -1:
        """`spellings` are in order of length, then of symbols, as the Spots that end them are."""
        cdef Spot spot = Spot(0, 0, 0, 0, 0, 0, 0)
        self.spots.resize(2, spot)
        # Each word walks down a level at a time, in order of symbols, making the Spots it needs.
        cdef vector[int32_t] walking = sorted(range(len(spellings)), key=spellings.__getitem__)
        cdef vector[int32_t] reached = vector[int32_t](walking.size(), ROOT)
        cdef vector[int32_t] parents = [NONE, NONE]
        cdef size_t at, kept
        cdef int32_t word, parent, symbol
        cdef str spelling
        while walking.size():
            kept = 0
            for at in range(walking.size()):
                word = walking[at]
                spelling, parent = spellings[word], reached[word]
                symbol = ord(spelling[spot.depth])
                if parents.back() != parent or self.spots.back().symbol != symbol:
                    self.spots[parent].symbols |= bit_of(symbol)
                    self.spots[parent].children += 1
                    self.spots.push_back(Spot(0, 0, 0, 0, symbol, spot.depth + 1, 0))
                    parents.push_back(parent)
                reached[word] = self.spots.size() - 1
                if len(spelling) == spot.depth + 1:
                    self.spots[reached[word]].words += 1
                else:
                    walking[kept] = word
                    kept += 1
            walking.resize(kept)
            spot.depth += 1

        # Turn the counts into offsets, with a sentinel to end the last Spot's.
        self.spots.push_back(Spot(0, 0, 0, 0, 0, 0, 0))
        cdef int32_t children = 2, words = 0
        for at in range(self.spots.size()):
            self.spots[at].children, children = children, children + self.spots[at].children
            self.spots[at].words, words = words, words + self.spots[at].words
        return 0

    cdef int _look_ahead(self, list unigrams, double unknown) except -1:
        if not unknown:  # no model over words
            return 0
        cdef vector[double] mass = vector[double](self.spots.size(), 1e-300)
        cdef int32_t spot, at
        for spot in range(self.spots.size() - 2, OUTSIDE, -1):
            for at in range(self.spots[spot].words, self.spots[spot + 1].words):
                mass[spot] += exp(unigrams[at])
            for at in range(self.spots[spot].children, self.spots[spot + 1].children):
                mass[spot] += mass[at]
            self.spots[spot].lookahead = log(mass[spot])
        self.spots[OUTSIDE].lookahead = unknown
        return 0

    cdef int _add_hotwords(self, hotwords) except -1:
        cdef int32_t spot, word
        cdef Heat *heat = NULL
        for shorter, earned in zip(hotwords.shorter, hotwords.earned, strict=True):
            self.phrases.push_back(Phrase(shorter, earned))
        for (phrase, hot_id), longer in hotwords.steps.items():
            self.phrase_steps[pair(phrase, hot_id)] = longer
        self.rules.greatest_weight = hotwords.greatest_weight
        self.heats.resize(1)
        for (phrase, spelling), loan in hotwords.loans.items():
            spot = ROOT
            for symbol in spelling:
                heat = self._heat_of(spot)
                heat.units |= bit_of(ord(symbol))
                spot = child(self.spots.data(), spot, ord(symbol))
            if phrase:
                self.loans[pair(phrase, spot)] = loan
            else:  # Its spelling is not empty, as nothing is lent for that.
                heat.hope = max(heat.hope, loan)
            heat = self._heat_of(spot)
            heat.loan = heat.loan if phrase else loan
            for word in range(self.spots[spot].words, self.spots[spot + 1].words):
                if self.words[word].hot_id != NONE:
                    heat.units |= bit_of(MASKED)
                    heat.hope = hotwords.greatest_weight
        return 0

    cdef Heat *_heat_of(self, int32_t spot) except NULL:
        if not self.spots[spot].heat:
            self.spots[spot].heat = self.heats.size()
            self.heats.push_back(Heat(0, 0, 0))
        return &self.heats[self.spots[spot].heat]
