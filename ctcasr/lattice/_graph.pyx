# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Forward-backward and Viterbi over any graph of states, each of which emits one unit.

With y the scores, u(s) the unit of state s, and w(r, s) the weight of an arc, all as logarithms:

    alpha[0, s] = initial[s] + y[0, u(s)]
    alpha[t, s] = y[t, u(s)] + log(exp(alpha[t-1, s]) + sum_r exp(alpha[t-1, r] + w(r, s)))

So every state may be stayed in, at no cost. Viterbi has a maximum in place of the sum. The way
back needs no beta: a state's posterior gamma[t, s] is shared among the terms of that sum,

    gamma[t-1, r] += gamma[t, s] * exp(alpha[t-1, r] + w(r, s) + y[t, u(s)] - alpha[t, s])

which can pass over the states whose posterior is negligible. Nothing is pruned by alpha.
The table alpha is (T, S) doubles, a frame to a row.
"""

import numpy as np

cimport cython
from libc.math cimport exp, log1p
from libc.stdint cimport int64_t

cdef enum:
    REACH = 20  # nats below the larger term, past which the smaller adds under 3e-9
    KNOTS = 256  # to a nat, between which the table is linear to within 5e-7

cdef double NEGLIGIBLE = 1e-12
cdef double SOFTPLUS[REACH * KNOTS + 2]  # log(1 + exp(-d)), which would take most of the time
for _knot in range(REACH * KNOTS + 2):
    SOFTPLUS[_knot] = log1p(exp(-<double>_knot / KNOTS))


cdef inline double log_add(double a, double b) noexcept nogil:
    cdef double high = a if a > b else b, low = b if a > b else a
    cdef double place = (high - low) * KNOTS
    if not place < REACH * KNOTS:  # or both are -inf
        return high
    cdef Py_ssize_t knot = <Py_ssize_t>place
    return high + SOFTPLUS[knot] + (place - knot) * (SOFTPLUS[knot + 1] - SOFTPLUS[knot])


@cython.final
cdef class Trellis:
    """The table alpha. ``graph.py`` has checked that every index is in range."""

    cdef const float[:, :] y
    cdef const int64_t[::1] units, sources, targets
    cdef const double[::1] weights
    cdef double[:, ::1] alpha
    cdef readonly object last  # alpha's last row

    def __init__(self, scores, units, sources, targets, weights, initial, bint best_only):
        self.y, self.units = scores, units
        self.sources, self.targets, self.weights = sources, targets, weights
        table = np.empty((len(scores), len(units)))
        table[0] = initial + scores[0, units]
        self.alpha, self.last = table, table[len(table) - 1]
        with nogil:
            self.forward(best_only)

    cdef void forward(self, bint best_only) noexcept nogil:
        cdef Py_ssize_t t, s, arc, states = self.alpha.shape[1], arcs = self.sources.shape[0]
        cdef double *before
        cdef double *row
        cdef double term
        for t in range(1, self.alpha.shape[0]):
            before, row = &self.alpha[t - 1, 0], &self.alpha[t, 0]
            for s in range(states):
                row[s] = before[s]
            for arc in range(arcs):
                s, term = self.targets[arc], before[self.sources[arc]] + self.weights[arc]
                row[s] = max(row[s], term) if best_only else log_add(row[s], term)
            for s in range(states):
                row[s] += self.y[t, self.units[s]]

    def add_posteriors(self, double[::1] gamma, const int64_t[::1] columns, float[:, :] totals):
        """From the last frame's ``gamma``, add each gamma[t, s] to totals[t, columns[s]]."""
        cdef double[::1] spare = np.empty(gamma.shape[0])
        cdef double *now = &gamma[0]
        cdef double *earlier = &spare[0]
        cdef Py_ssize_t t, s, r, arc
        with nogil:
            for t in range(self.alpha.shape[0] - 1, -1, -1):
                for s in range(gamma.shape[0]):
                    earlier[s] = 0
                    if now[s] > NEGLIGIBLE:
                        totals[t, columns[s]] += now[s]
                        if t:
                            earlier[s] = now[s] * self.share(t, s, s, 0)
                for arc in range(self.sources.shape[0] if t else 0):
                    r, s = self.sources[arc], self.targets[arc]
                    if now[s] > NEGLIGIBLE:
                        earlier[r] += now[s] * self.share(t, r, s, self.weights[arc])
                now, earlier = earlier, now

    cdef inline double share(
        self, Py_ssize_t t, Py_ssize_t r, Py_ssize_t s, double weight
    ) noexcept nogil:
        return exp(self.alpha[t - 1, r] + weight + self.y[t, self.units[s]] - self.alpha[t, s])

    def trace_back(self, int64_t[::1] path):
        """Fill in the best path's states, given its last."""
        cdef Py_ssize_t t, s, arc
        cdef double best, term
        with nogil:
            for t in range(self.alpha.shape[0] - 1, 0, -1):
                s = path[t]
                path[t - 1], best = s, self.alpha[t - 1, s]
                for arc in range(self.sources.shape[0]):
                    if self.targets[arc] == s:
                        term = self.alpha[t - 1, self.sources[arc]] + self.weights[arc]
                        if term > best:
                            path[t - 1], best = self.sources[arc], term
