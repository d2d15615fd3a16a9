# Utterances that threads take in turn: their checks, and their results as Python objects.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_SET_ITEM
from cython cimport floating
from libc.math cimport INFINITY, cbrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ctcasr.lattice._jobs cimport take_next

import numpy as np

from ctcasr.lattice.arguments import label_fault

include "search.pxi"

cdef extern from *:
    object PyType_GenericAlloc(PyTypeObject* kind, Py_ssize_t items)
    void PyObject_GC_UnTrack(void* container)


cdef struct Span:
    int64_t unit, start, end
    double log_prob


cdef void* data_of(array) except? NULL:
    """Valid for as long as the caller keeps the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


cdef class Batch:
    cdef Job* jobs
    cdef Py_ssize_t room, size, next_job
    cdef list arrays  # for each job: its scores, its labels and its path
    cdef bint stopped

    def __cinit__(self, Py_ssize_t size):
        self.jobs, self.room, self.arrays = <Job*>PyMem_Calloc(size + 1, sizeof(Job)), size, []
        if self.jobs == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.jobs)

    def add(self, scores, labels, Py_ssize_t blank):
        """C-ordered (T, C) float32 or float64, (U,) int64, and one of the C units."""
        if self.size == self.room:
            raise IndexError("the batch is full")
        cdef Job* job = &self.jobs[self.size]
        job.T, job.C = scores.shape
        job.U, job.blank, job.wide = len(labels), blank, scores.itemsize == 8
        job.scores, job.target = data_of(scores), <const int64_t*>data_of(labels)
        cdef Py_ssize_t u, needed = job.U
        for u in range(job.U):
            if not 0 <= job.target[u] < job.C or job.target[u] == blank:
                raise ValueError(label_fault(labels, job.C, blank))
            needed += u > 0 and job.target[u] == job.target[u - 1]
        if job.T < needed:
            raise ValueError(
                f"the target is too long to align: its {job.U} labels need {needed} frames, "
                f"with a blank between repeats, and there are {job.T}"
            )
        path = np.empty(job.T, np.int64)
        job.states, job.outcome = <int64_t*>data_of(path), NO_MEMORY
        self.arrays.append((scores, labels, path))
        self.size += 1

    def work(self):
        """Do jobs until none is left. Any number of threads may call it."""
        cdef Py_ssize_t n
        try:
            with nogil:
                while not self.stopped and (n := take_next(&self.next_job)) < self.size:
                    if self.jobs[n].wide:
                        search(&self.jobs[n], <const double*>self.jobs[n].scores, &self.stopped)
                    else:
                        search(&self.jobs[n], <const float*>self.jobs[n].scores, &self.stopped)
        except BaseException:
            self.stopped = True
            raise

    def result(self, Py_ssize_t index):
        """A job's path, its score, and the bytes that `unpack_spans` reads. Ask once."""
        cdef const Job* job = &self.jobs[range(self.size)[index]]
        if job.outcome == NO_MEMORY:
            raise MemoryError("no memory for the lattice's checkpoints")
        if job.outcome == NOT_FINITE:
            raise ValueError(f"log_probs has NaN or +inf at frame {job.faulty}")
        if job.outcome == IMPOSSIBLE:
            raise ValueError("every path that spells the target passes through a -inf in log_probs")
        cdef Py_ssize_t t = 0, start, state, unit
        cdef double part, score = 0
        packed = PyByteArray_FromStringAndSize(NULL, job.U * sizeof(Span))
        cdef Span* spans = <Span*>data_of(packed)
        while t < job.T:
            start, state, part = t, job.states[t], 0
            unit = job.target[state // 2] if state % 2 else job.blank
            while t < job.T and job.states[t] == state:
                job.states[t] = unit
                part += score_at(job, t * job.C + unit)
                t += 1
            score += part
            if state % 2:
                spans[state // 2] = Span(unit, start, t, part)
        return self.arrays[index][2], score, packed


def unpack_spans(bytearray packed not None, type kind not None):
    """A named tuple of that kind for each label."""
    cdef const Span* spans = <const Span*>data_of(packed)
    cdef Py_ssize_t u
    return [
        new_span(kind, spans[u].unit, spans[u].start, spans[u].end, spans[u].log_prob)
        for u in range(len(packed) // <Py_ssize_t>sizeof(Span))
    ]


cdef inline double score_at(const Job* job, Py_ssize_t at) noexcept:
    return (<const double*>job.scores)[at] if job.wide else (<const float*>job.scores)[at]


cdef inline object new_span(type kind, unit, start, end, log_prob):
    """Calling the type would take longer than the search, and the collector's visits as long."""
    span = PyType_GenericAlloc(<PyTypeObject*>kind, 4)
    put(span, 0, unit)
    put(span, 1, start)
    put(span, 2, end)
    put(span, 3, log_prob)
    PyObject_GC_UnTrack(<void*>span)
    return span


cdef inline void put(span, Py_ssize_t place, item) noexcept:
    Py_INCREF(item)
    PyTuple_SET_ITEM(span, place, item)
