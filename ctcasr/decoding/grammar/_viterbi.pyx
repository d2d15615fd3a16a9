# distutils: language = c++
# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Viterbi search through a decoding graph, by token passing, with CTC's topology and no beam.

A token is the best path so far with some words. Each arc holds the tokens that are now saying its
unit, and each state those that may leave it. With y the next frame, and u an arc's unit:

    arc'   = best(arc, the source's tokens whose last frame was not u) + y[u]
    state' = best(state + y[blank], the arcs' that lead to it, and those that come by epsilons)

To find the k best sentences, `best` keeps k tokens with different words. A state keeps up to
3k - 1, so that k remain when those that ended in any one unit are left out.

A filler's arc takes each frame's likeliest unit, and pays that frame's charge.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint64_t
from libcpp.vector cimport vector

import numpy as np

cpdef enum:
    NO_WORD = -1
    FILLER_ANYWHERE = -1    # an arc's unit: it begins at any frame that spells something
    FILLER_AFTER_WORD = -2  # only at one that also starts a word

cdef enum:
    NONE = -1
    UNKNOWN = 0             # the filler's word
    UNINTERRUPTED = 64      # frames between looks for Ctrl-C

cdef packed struct Arc:
    int32_t source
    int32_t target
    int32_t unit
    int32_t word

cdef struct Frame:
    double charge
    double floor            # tokens that score less after this frame are dropped
    int32_t likeliest
    int32_t filler          # the most demanding kind that may begin here, or 0
    int32_t restarts        # another sentence may begin after this frame

FRAME = np.dtype(
    [("charge", "f8"), ("floor", "f8"), ("likeliest", "i4"), ("filler", "i4"), ("restarts", "i4")],
    align=True,
)

cdef struct Step:           # an arc that a path has taken, over the frames from start to end
    int32_t earlier
    int32_t arc
    int32_t start
    int32_t end

cdef struct Token:
    double score
    double weight           # the part of the score that is not acoustic
    uint64_t words          # their hash, whose lowest bit says that the last is the filler
    int32_t unit            # of its last frame
    int32_t trace           # its last Step
    int32_t arc             # a later step, which is recorded only if the token goes on; or NONE
    int32_t start


cdef class Viterbi:
    """One utterance's search for the `count` best sentences. One thread at a time may use it."""

    cdef const int32_t[:, ::1] arcs, epsilons
    cdef const double[::1] weights
    cdef int32_t blank, units, final, frames
    cdef Py_ssize_t count, room, sweep_at
    # Arc a has its tokens from a * count, and state s from s * room, the best first.
    cdef vector[Token] on_arcs, in_states
    cdef vector[int32_t] arc_sizes, state_sizes
    cdef vector[Step] steps

    def __cinit__(self, graph, Py_ssize_t count):
        self.arcs, self.epsilons, self.weights = graph.arcs, graph.epsilons, graph.weights
        self.blank, self.units = graph.vocabulary.blank, len(graph.vocabulary)
        self.final, self.count, self.room = graph.final, count, 3 * count - 1
        for states in (graph.arcs[:, :2], graph.epsilons, np.array([graph.start, graph.final])):
            if not 0 <= states.min() <= states.max() < graph.states:
                raise ValueError("the graph names a state that it lacks")
        if count < 1 or graph.arcs[:, 2].max() >= self.units:
            raise ValueError("count must be at least 1, and each arc must have a unit")
        self.on_arcs.resize(self.arcs.shape[0] * count)
        self.in_states.resize(graph.states * self.room)
        self.arc_sizes.resize(self.arcs.shape[0])
        self.state_sizes.resize(graph.states)
        self.sweep_at = 4 * self.arcs.shape[0]
        cdef Token empty = Token(0, 0, 0, self.blank, NONE, NONE, 0)
        self._arrive(graph.start, &empty)
        self._follow_epsilons(False)

    def feed(self, const double[:, ::1] log_probs, const Frame[::1] frames):
        """Search on through (T, C) log-probs, which have no NaN, and as many FRAMEs."""
        cdef Py_ssize_t t
        if log_probs.shape[1] != self.units or log_probs.shape[0] != frames.shape[0]:
            raise ValueError("each frame must have a FRAME, and a log-prob for each unit")
        for t in range(frames.shape[0]):
            if not 0 <= frames[t].likeliest < self.units:
                raise ValueError("a frame's likeliest unit must be one of its units")
        with nogil:
            for t in range(frames.shape[0]):
                self._advance_arcs(&log_probs[t, 0], &frames[t])
                self._advance_states(log_probs[t, self.blank], frames[t].floor)
                self._follow_epsilons(frames[t].restarts)
                self.frames += 1
                if <Py_ssize_t>self.steps.size() > self.sweep_at:
                    self._sweep()
                if (t + 1) % UNINTERRUPTED == 0:
                    with gil:
                        PyErr_CheckSignals()

    def sentences(self):
        """The best complete paths, each as its score, its weight and its (arc, start, end)s."""
        cdef Token *tokens = &self.in_states[self.final * self.room]
        cdef Py_ssize_t at
        best = {}
        for at in range(self.state_sizes[self.final]):
            if tokens[at].words not in best:
                best[tokens[at].words] = self._path(tokens + at)
        return list(best.values())[:self.count]

    def leader(self):
        """A list of the best path, complete or not, or an empty one if no path is possible."""
        cdef Token *best = NULL
        cdef Token *token
        cdef size_t state
        for state in range(self.state_sizes.size()):
            token = &self.in_states[state * self.room]
            if self.state_sizes[state] and (best == NULL or token.score > best.score):
                best = token
        return [] if best == NULL else [self._path(best)]

    cdef tuple _path(self, const Token *token):
        cdef Step step
        cdef int32_t at = token.trace
        steps = [] if token.arc == NONE else [(token.arc, token.start, self.frames)]
        while at != NONE:
            step = self.steps[at]
            steps.append((step.arc, step.start, step.end))
            at = step.earlier
        return token.score, token.weight, steps[::-1]

    cdef int _advance_arcs(self, const double *row, const Frame *frame) except -1 nogil:
        cdef const Arc *arc
        cdef Token *tokens
        cdef Token *sources
        cdef Token token
        cdef int32_t unit, size, waiting
        cdef Py_ssize_t index, at, place
        cdef double charge, gain, bar
        for index in range(self.arcs.shape[0]):
            arc = <const Arc *>&self.arcs[index, 0]
            size, waiting = self.arc_sizes[index], self.state_sizes[arc.source]
            if not size | waiting:
                continue
            unit, charge = arc.unit, 0
            if unit < 0:
                waiting *= frame.filler <= unit
                unit, charge = frame.likeliest, frame.charge
            gain = row[unit] - charge
            tokens = &self.on_arcs[index * self.count]
            sources = &self.in_states[arc.source * self.room]
            while size and not tokens[size - 1].score + gain > frame.floor:
                size -= 1
            for at in range(size):
                tokens[at].score += gain
                tokens[at].weight -= charge
                tokens[at].unit = unit
            for at in range(waiting):
                token.score = sources[at].score + gain
                bar = tokens[size - 1].score if size == self.count else frame.floor
                if not token.score > bar:
                    break
                if sources[at].unit == unit:
                    continue
                token.weight, token.unit = sources[at].weight - charge, unit
                token.words = _with_word(sources[at].words, arc.word)
                token.arc, token.start, token.trace = index, self.frames, NONE
                place = _insert(tokens, &size, self.count, self.count, &token)
                if place != NONE:
                    self._record(sources + at)
                    tokens[place].trace = sources[at].trace
            self.arc_sizes[index] = size
        return 0

    cdef int _advance_states(self, double blank, double floor) except -1 nogil:
        cdef Token *tokens
        cdef Token token
        cdef int32_t size
        cdef Py_ssize_t index, at, place
        for index in range(<Py_ssize_t>self.state_sizes.size()):
            tokens, size = &self.in_states[index * self.room], 0
            for at in range(self.state_sizes[index]):
                token = tokens[at]
                token.score, token.unit = token.score + blank, self.blank
                if size == self.count or not token.score > floor:
                    break
                place = _insert(tokens, &size, self.count, self.count, &token)
                if place != NONE:
                    self._record(tokens + place)
            self.state_sizes[index] = size
        for index in range(self.arcs.shape[0]):
            for at in range(self.arc_sizes[index]):
                self._arrive(self.arcs[index, 1], &self.on_arcs[index * self.count + at])
        return 0

    cdef void _follow_epsilons(self, bint restarts) noexcept nogil:
        """They are in the order of the grammar's text, so only loops need another round."""
        cdef Token token
        cdef Py_ssize_t index, at
        cdef int32_t source
        cdef bint changed = True
        while changed:
            changed = False
            for index in range(self.epsilons.shape[0] - (not restarts)):
                source = self.epsilons[index, 0]
                for at in range(self.state_sizes[source]):
                    token = self.in_states[source * self.room + at]
                    token.score += self.weights[index]
                    token.weight += self.weights[index]
                    changed |= self._arrive(self.epsilons[index, 1], &token)

    cdef inline bint _arrive(self, Py_ssize_t state, const Token *token) noexcept nogil:
        cdef Token *tokens = &self.in_states[state * self.room]
        return _insert(tokens, &self.state_sizes[state], self.room, self.count, token) != NONE

    cdef inline int _record(self, Token *token) except -1 nogil:
        if token.arc != NONE:
            self.steps.push_back(Step(token.trace, token.arc, token.start, self.frames))
            token.trace, token.arc = self.steps.size() - 1, NONE
        return 0

    cdef int _sweep(self) except -1 nogil:
        """Forget the Steps of paths that have lost."""
        cdef vector[int32_t *] traces
        cdef vector[int32_t] moved
        cdef size_t index
        cdef int32_t at, kept = 0
        for index in range(self.arc_sizes.size()):
            for at in range(self.arc_sizes[index]):
                traces.push_back(&self.on_arcs[index * self.count + at].trace)
        for index in range(self.state_sizes.size()):
            for at in range(self.state_sizes[index]):
                traces.push_back(&self.in_states[index * self.room + at].trace)
        moved.resize(self.steps.size(), NONE)
        for index in range(traces.size()):
            at = traces[index][0]
            while at != NONE and moved[at] == NONE:
                moved[at], at = 0, self.steps[at].earlier
        for index in range(self.steps.size()):
            if moved[index] != NONE:
                self.steps[kept], moved[index] = self.steps[index], kept
                if self.steps[kept].earlier != NONE:
                    self.steps[kept].earlier = moved[self.steps[kept].earlier]
                kept += 1
        for index in range(traces.size()):
            if traces[index][0] != NONE:
                traces[index][0] = moved[traces[index][0]]
        self.steps.resize(kept)
        self.sweep_at = 2 * (kept + <Py_ssize_t>traces.size()) + 4 * self.arcs.shape[0]
        return 0


cdef inline uint64_t _with_word(uint64_t words, int32_t word) noexcept nogil:
    """Fillers in a row count as one."""
    if word <= UNKNOWN:
        return words | (word == UNKNOWN)
    words = (words + 2 * <uint64_t>word) * 0x9E3779B97F4A7C15ULL
    words = (words ^ words >> 32) * 0xD6E8FEB86659FD93ULL
    return (words ^ words >> 32) << 1


cdef inline Py_ssize_t _insert(
    Token *tokens, int32_t *size, Py_ssize_t room, Py_ssize_t count, const Token *new
) noexcept nogil:
    """Returns the token's place in the sorted list, or NONE if no best path can need it.

    The list keeps `count` tokens for each unit, two for the same words, and one for both.
    """
    cdef Py_ssize_t at, kept, place = 0, by_unit = 1, by_words = 1
    cdef bint same_unit, same_words
    if size[0] == room and tokens[room - 1].score >= new.score:
        return NONE
    while place < size[0] and tokens[place].score >= new.score:
        same_unit, same_words = tokens[place].unit == new.unit, tokens[place].words == new.words
        by_unit, by_words, place = by_unit + same_unit, by_words + same_words, place + 1
        if (same_unit and same_words) or by_unit > count or by_words > 2:
            return NONE
    cdef Token other, carried = new[0]
    kept = place
    for at in range(place, size[0]):
        other = tokens[at]
        same_unit, same_words = other.unit == new.unit, other.words == new.words
        if (same_unit and same_words) or by_unit + same_unit > count or by_words + same_words > 2:
            continue
        by_unit, by_words = by_unit + same_unit, by_words + same_words
        tokens[kept], carried, kept = carried, other, kept + 1
    if kept < room:
        tokens[kept], kept = carried, kept + 1
    size[0] = kept
    return place
