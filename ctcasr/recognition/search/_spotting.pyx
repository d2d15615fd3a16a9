# distutils: language = c++
# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Keyword spotting: CTC's forward algorithm with a free start and end, for many keywords at once.

y[t, k] is the probability of unit k at frame t. A state s of the keywords' graph emits the unit
k(s), and alpha[t, s] is the probability of the paths that began a keyword at any frame and are
in s at frame t:

    alpha[t, s] = y[t, k(s)] * (enter[t, s] + the sum of alpha[t-1, r] over the arcs r -> s)

enter[t, s] is 0 unless s begins a keyword. It is then the probability that frame t-1 has another
unit than k(s) and, for a whole word, that no word is under way. Leaving a keyword is the mirror
image. What leaves, summed over the frames of one place, is the expected number of times that the
labelling has the keyword there: its posterior. All are plain probabilities in float64, as a state
is dropped long before it could underflow.

A frame lists only its likely units: entries offsets[t] to offsets[t+1] of `units` and `deficits`.
y is in proportion to weights[deficit], and is `floor` for a unit that is not listed.
"""

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libcpp.vector cimport vector

import numpy as np

cdef enum:  # what a unit does to words, as in graph.py
    SILENT = 1
    OPENS = 2
    CLOSES = 4


cdef struct Token:  # a state that is alive at a frame
    int32_t state
    int32_t start  # the frame at which its likeliest way in began the keyword
    double alpha
    double likeliest


cdef struct Arc:
    int32_t state
    int32_t unit
    double least  # a way in that brings less is dropped


cdef struct Place:
    int64_t keyword
    int64_t start
    int64_t end
    double posterior  # 0 once it is part of another
    double peak  # the most that left the keyword at one frame
    int64_t previous  # the same keyword's place before it, or -1


cdef class Frames:
    """A recording's probabilities, and what follows from them for any keyword.

    Attributes:
        entropy: of each frame, in nats.
        speech: each frame's probability of a unit that is not silent.
    """

    cdef const int64_t[::1] offsets
    cdef const uint32_t[::1] units
    cdef const uint8_t[::1] deficits, roles
    cdef const double[::1] weights
    cdef double floor
    cdef Py_ssize_t length
    cdef double[::1] scale  # makes a frame's weights sum to 1
    cdef double[::1] before, after  # that no word runs into frame t, and none goes on from it
    cdef readonly object entropy, speech

    def __init__(self, offsets, units, deficits, roles, weights, double floor):
        if not (
            len(weights) == 256
            and offsets[0] == 0
            and offsets[len(offsets) - 1] == len(units) == len(deficits)
            and (np.diff(offsets) > 0).all()
            and units.max(initial=0) < len(roles)
        ):
            raise ValueError("the frames' lists of units do not fit together")
        self.offsets, self.units, self.deficits, self.roles = offsets, units, deficits, roles
        self.weights, self.floor, self.length = weights, floor, len(offsets) - 1
        self.scale, self.entropy, self.speech = np.empty((3, self.length))
        self.before, self.after = np.ones((2, self.length + 1))
        cdef double[::1] entropy = self.entropy, speech = self.speech, logs = np.log(weights)
        with nogil:
            self._sum_up(logs, entropy, speech)

    cdef void _sum_up(
        self, const double[::1] logs, double[::1] entropy, double[::1] speech
    ) noexcept nogil:
        cdef Py_ssize_t t, at
        cdef double weight, total, information, silent, opens, closes
        cdef uint8_t role
        for t in range(self.length):
            total = information = silent = opens = closes = 0
            for at in range(self.offsets[t], self.offsets[t + 1]):
                weight, role = self.weights[self.deficits[at]], self.roles[self.units[at]]
                total += weight
                information -= weight * logs[self.deficits[at]]
                silent += weight * (role & SILENT != 0)
                opens += weight * (role & OPENS != 0)
                closes += weight * (role & CLOSES != 0)
            self.scale[t] = 1 / total
            entropy[t] = information / total + log(total)
            speech[t] = 1 - silent / total
            self.before[t + 1] = (self.before[t] * silent + closes) / total
            self.after[t] = opens / total
        for t in reversed(range(self.length)):
            self.after[t] += self.after[t + 1] * (1 - speech[t])

    cdef inline void _load(self, Py_ssize_t t, double* y) noexcept nogil:
        cdef Py_ssize_t at
        for at in range(self.offsets[t], self.offsets[t + 1]):
            y[self.units[at]] = self.weights[self.deficits[at]] * self.scale[t]

    cdef inline void _unload(self, Py_ssize_t t, double* y) noexcept nogil:
        cdef Py_ssize_t at
        for at in range(self.offsets[t], self.offsets[t + 1]):
            y[self.units[at]] = self.floor


cdef class Spotter:
    """A ``Graph`` in the form that the search reads. Threads may share one.

    ``least`` is the smallest alpha that is worth keeping, for each state.
    """

    cdef vector[Arc] states, arcs
    cdef const int32_t[::1] first_arc, first_exit
    cdef const int32_t[:, ::1] entries, exits
    cdef Py_ssize_t keywords, units

    def __init__(self, graph, least):
        cdef int32_t state
        for state, (unit, alpha) in enumerate(zip(graph.units.tolist(), least.tolist())):
            self.states.push_back(Arc(state, unit, alpha))
        for state in graph.arcs[:, 1].tolist():
            self.arcs.push_back(self.states.at(state))
        every = np.arange(len(graph.units) + 1)
        self.first_arc = graph.arcs[:, 0].searchsorted(every).astype(np.int32)
        self.first_exit = graph.exits[:, 0].searchsorted(every).astype(np.int32)
        self.entries, self.exits = graph.entries, graph.exits
        self.keywords, self.units = graph.exits[:, 2].max() + 1, graph.units.max() + 1

    def spot(self, Frames frames not None):
        """Each place's keyword, first frame and last frame plus 1, ``(N, 3)``, and its posterior.

        A keyword's places are in order, and do not overlap.
        """
        if self.units > len(frames.roles):
            raise ValueError("the keywords have units that the frames lack")
        cdef vector[Place] found
        with nogil:
            self._forward(frames, found)
        spans, posteriors = np.empty((found.size(), 3), np.int64), np.empty(found.size())
        cdef int64_t[:, ::1] span = spans
        cdef double[::1] posterior = posteriors
        cdef size_t i
        for i in range(found.size()):
            span[i, 0], span[i, 1], span[i, 2] = found[i].keyword, found[i].start, found[i].end
            posterior[i] = found[i].posterior
        return spans[posteriors > 0], posteriors[posteriors > 0]

    cdef int _forward(self, Frames frames, vector[Place]& found) except -1 nogil:
        cdef vector[double] probabilities, previous
        cdef vector[Token] tokens
        cdef vector[int32_t] slots
        cdef vector[int64_t] latest  # each keyword's last place in `found`
        probabilities.resize(frames.roles.shape[0], frames.floor)
        previous.resize(self.entries.shape[0], 0)  # y[t-1] of each entry's unit
        tokens.resize(2 * self.states.size())
        slots.resize(self.states.size(), -1)  # where each state is in `new`
        latest.resize(self.keywords, -1)
        cdef double* y = probabilities.data()
        cdef Token* old = tokens.data()
        cdef Token* new = old + self.states.size()
        cdef Token token
        cdef Arc arc
        cdef Place place
        cdef Py_ssize_t t, i, at
        cdef int32_t alive = 0, born
        cdef double alpha, edge

        for t in range(frames.length + 1):
            born = 0
            if t < frames.length:
                frames._load(t, y)
            for i in range(alive):
                token = old[i]
                for at in range(self.first_exit[token.state], self.first_exit[token.state + 1]):
                    arc = self.states[token.state]
                    edge = 1 if t == frames.length else _edge(
                        self.exits[at, 1], frames.after[t], frames.roles[arc.unit] & OPENS,
                        y[arc.unit], frames.floor,
                    )
                    alpha = token.alpha * edge
                    if alpha > arc.least:
                        place = Place(self.exits[at, 2], token.start, t, alpha, alpha, -1)
                        _note(found, latest, place)
                for at in range(self.first_arc[token.state], self.first_arc[token.state + 1]):
                    arc = self.arcs[at]
                    alpha = token.alpha * y[arc.unit]
                    if alpha > arc.least:
                        born = _add(new, born, slots.data(), arc.state, token.start, alpha)
            if t == frames.length:
                break
            for i in range(self.entries.shape[0]):
                arc = self.states[self.entries[i, 0]]
                alpha = y[arc.unit] * _edge(
                    self.entries[i, 1], frames.before[t], frames.roles[arc.unit] & CLOSES,
                    previous[i], frames.floor,
                )
                if alpha > arc.least:
                    born = _add(new, born, slots.data(), arc.state, <int32_t>t, alpha)
                previous[i] = y[arc.unit]
            frames._unload(t, y)
            for i in range(born):
                slots[new[i].state] = -1
            old, new, alive = new, old, born
        return 0


cdef inline double _edge(
    bint needs_boundary, double boundary, bint is_boundary, double same, double floor
) noexcept nogil:
    """The probability that a keyword's outermost unit stops here, beside a boundary if need be.

    ``same`` is that of the same unit in the next frame outwards. ``boundary`` includes it, if the
    unit itself marks one on its other side.
    """
    if not needs_boundary:
        return 1 - same
    return max(boundary - same if is_boundary else boundary, floor)


cdef inline int32_t _add(
    Token* tokens, int32_t count, int32_t* slots, int32_t state, int32_t start, double alpha
) noexcept nogil:
    """Add a way into a state, and return how many are now alive."""
    if slots[state] < 0:
        slots[state] = count
        tokens[count] = Token(state, start, alpha, alpha)
        return count + 1
    cdef Token* token = tokens + slots[state]
    token.alpha += alpha
    token.start = start if alpha > token.likeliest else token.start
    token.likeliest = max(token.likeliest, alpha)
    return count


cdef inline int _note(vector[Place]& found, vector[int64_t]& latest, Place place) except -1 nogil:
    """Places that overlap are one, which lies where the likeliest of them does."""
    cdef int64_t last = latest[place.keyword], vacant = -1
    while last >= 0 and place.start < found[last].end:
        if found[last].peak >= place.peak:
            found[last].posterior += place.posterior
            latest[place.keyword] = last
            return 0
        place.posterior += found[last].posterior
        found[last].posterior = 0
        vacant, last = last, found[last].previous
    place.previous = last
    if vacant < 0:
        vacant = found.size()
        found.push_back(place)
    found[vacant], latest[place.keyword] = place, vacant
    return 0
