# distutils: language = c++
# distutils: extra_compile_args = -std=c++17
# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Reads hypotheses out of a search's prefixes."""

from heapq import heappop, heappush

from ctcasr.decoding.hypothesis import Hypothesis, deferred_hypothesis

from libc.math cimport INFINITY

from ctcasr.decoding._language cimport NONE, Unit
from ctcasr.decoding._prefixes cimport CUT_SHORT, Detour

cdef enum:
    # Homophones and detours can give the same units many times over, so looking for more stops
    # after this many tries for each hypothesis wanted, beyond one for each in the beam.
    TRIES = 50
    UNSETTLED = 32  # words at a stream's end, which are copied each time as they may yet change


cdef inline double total_of(Scores scores) noexcept:
    return -INFINITY if scores.acoustic == -INFINITY else scores.total


cdef class Transcript:
    """Turns steps into words. It keeps the last it read, as a stream's next mostly repeats it."""

    def __cinit__(self, Language language not None, Prefixes prefixes not None, word_list):
        self.language, self.prefixes = language, prefixes
        self.spellings, self.names = word_list.vocabulary.spellings, word_list.names
        self.units, self.words, self.spans = [], [], []

    cdef object best(self, Ending ending, bint is_partial):
        cdef int32_t shared = self.prefixes.show(ending.node)
        self.steps.resize(shared)
        self.prefixes.append_steps(self.steps, ending.node, shared)
        self._read(shared, ending.word)
        if is_partial and len(self.words) > max(2 * UNSETTLED, self.lent):
            return self._lend(ending.scores)
        return self._copy(ending.scores)

    cdef list ranked(self, vector[Ending] &endings, Py_ssize_t count):
        """The best `count` of different units, among the endings and all their detours.

        A route is a prefix and a tail to follow it. A tail is None, or (node, skipped, tail): the
        steps of that node but for the first `skipped`, then another tail. No detour gains, so
        routes leave the queue best first.
        """
        cdef Ending ending
        cdef Detour detour
        cdef int32_t node, at
        cdef Py_ssize_t serial = 0, tries = endings.size() + TRIES * count
        cdef list queue = []
        cdef dict found = {}
        for ending in endings:
            serial += 1
            heappush(queue, (
                -ending.scores.total, serial, ending.scores.acoustic, ending.scores.lm,
                ending.node, ending.detours, None, ending.word,
            ))
        self.prefixes.shown = 0
        while queue and len(found) < count and tries:
            tries -= 1
            cost, _, acoustic, lm, node, at, tail, word = heappop(queue)
            self.steps.clear()
            rest = (node, 0, tail)
            while rest is not None:
                self.prefixes.append_steps(self.steps, rest[0], rest[1])
                rest = rest[2]
            self._read(0, word)
            hypothesis = self._copy(Scores(-cost, acoustic, lm))
            found.setdefault(tuple(hypothesis.units), hypothesis)
            while at:
                detour = self.prefixes.detours[at]
                serial += 1
                heappush(queue, (
                    cost - detour.change.total, serial, acoustic + detour.change.acoustic,
                    lm + detour.change.lm, detour.loser, detour.detours,
                    (node, detour.length, tail), word,
                ))
                at = detour.earlier
        return list(found.values())

    cdef int _read(self, Py_ssize_t unchanged, int32_t last_word) except -1:
        """Spell self.steps, of which the first `unchanged` are as last time."""
        cdef Py_ssize_t at, resume = 0, start = NONE, end = 0
        while self.spans:
            if len(self.spans) == self.lent:
                self.units, self.words, self.spans = self.units[:], self.words[:], self.spans[:]
                self.lent = 0
            self.words.pop()
            at, end = self.spans.pop()
            if end < unchanged:  # read this word again too: what ended it may have changed
                resume = at
                break
        del self.units[resume:]

        cdef const Unit *unit
        cdef Step step
        for at in range(resume, <Py_ssize_t>self.steps.size()):
            step = self.steps[at]
            unit = self.language.rules.units + step.unit
            self.units.append(step.unit)
            if unit.breaks and not unit.splits and start != NONE:
                self._add_word(step.word, start, end)
                start = NONE
            if unit.symbols != unit[1].symbols:
                start, end = at if start == NONE else start, at + 1
                if unit.ends or (step.word != NONE and not self.language.rules.bounded):
                    self._add_word(step.word, start, end)
                    start = NONE
        if start != NONE and last_word != CUT_SHORT:
            self._add_word(last_word, start, end)
        return 0

    cdef object _copy(self, Scores scores):
        hypothesis = object.__new__(Hypothesis)  # A frozen dataclass's own __init__ is slow.
        hypothesis.__dict__.update(
            text=" ".join(self.words), units=self.units.copy(), words=self.words.copy(),
            spans=self.spans.copy(), score=total_of(scores), acoustic_score=scores.acoustic,
            lm_score=scores.lm,
        )
        return hypothesis

    cdef object _lend(self, Scores scores):
        """A Hypothesis that shares the lists' beginnings, which then stay as they are."""
        self.lent = max(self.lent, len(self.words) - UNSETTLED)
        units = self.spans[self.lent - 1][1]
        shared = (self.units, units), (self.words, self.lent), (self.spans, self.lent)
        parts = [(each, size, each[size:]) for each, size in shared]
        return deferred_hypothesis(parts, total_of(scores), scores.acoustic, scores.lm)

    cdef int _add_word(self, int32_t word, Py_ssize_t start, Py_ssize_t end) except -1:
        cdef Py_ssize_t at
        if self.names is None:
            name = "".join([self.spellings[self.steps[at].unit] for at in range(start, end)])
        else:
            name = self.names[word]
        if name is not None:  # a pause has none
            self.words.append(name)
            self.spans.append((start, end))
        return 0
