# cython: cdivision=True, auto_pickle=False
"""The loss and gradient of a batch: its checks, its threads and its reduction.

`loss` shares utterances among threads, and leaves two small arrays. From them `gradient`, once
the loss's own gradient is known, writes the dense result in one pass, in memory order.

    records  (N, T, padded(W) + 2)    reals  each utterance's record, packed at its slab's start
    ledger   (N, UNITS + W)           int32  the fields below, then the K units

W is at least every K. One thread computes an utterance or a row from start to finish, so results
depend neither on the threads nor on the rest of the batch.
"""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memset

from ctcasr.lattice._jobs cimport Jobs, take_next
from ctcasr.lattice.kernel.interface cimport (
    BOUNDARY, GAP, WIDEST, WILDCARD, Kernel, Objective, Penalties, Utterance,
)

import numpy as np

from ctcasr.lattice.arguments import blank_index, label_fault


cdef extern from "cpu_features.h" nogil:
    bint cpu_has_avx2()
    bint cpu_has_avx512()


cdef enum:  # The ledger's fields.
    FRAMES  # how many frames have a gradient: none if the target is impossible
    LABELS
    USED  # K
    IS_NAN
    UNITS

cdef enum:
    # Waking a thread costs about as much as this many scores or lattice slots.
    WORK_PER_THREAD = 100_000
    # Up to this many units, recording them all as vectors beats picking out those that are used.
    FEW_UNITS = 96
    TILE_SCORES = 1000

cdef const Kernel* float32_kernel
cdef const Kernel* float64_kernel


def supported_instruction_sets():
    """The builds of the kernel that this CPU runs, the fastest first."""
    return ["avx512"] * cpu_has_avx512() + ["avx2"] * cpu_has_avx2() + ["portable"]


def use_kernels(float32, float64):
    """Compute with these builds' ENTRY_POINTS from now on."""
    global float32_kernel, float64_kernel
    float32_kernel = <const Kernel*>PyCapsule_GetPointer(float32, "ctcasr.Kernel")
    float64_kernel = <const Kernel*>PyCapsule_GetPointer(float64, "ctcasr.Kernel")


def saved_widths(C, labels, smaller=min, wildcards=False):
    """The last dimensions of `records` and `ledger`, for targets of at most so many labels.

    The sizes may be torch's symbolic ones, given its function for the `smaller` of two.
    """
    W = C if C <= FEW_UNITS else smaller(C, labels + 1)
    if wildcards:
        W = smaller(C, labels) + BOUNDARY + 1
    return (W + WIDEST - 1) // WIDEST * WIDEST + 2, UNITS + W


cdef struct Layout:  # A memoryview would do, but making one costs as much as a small lattice.
    char* data
    Py_ssize_t[3] shape
    Py_ssize_t[3] strides
    Py_ssize_t itemsize


cdef Layout layout_of(array) except *:
    """Of up to three dimensions, and valid for as long as the caller keeps the array."""
    cdef Py_buffer view
    cdef Layout layout
    cdef int axis
    memset(&layout, 0, sizeof(layout))
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    layout.data, layout.itemsize = <char*>view.buf, view.itemsize
    for axis in range(min(view.ndim, 3)):
        layout.shape[axis], layout.strides[axis] = view.shape[axis], view.strides[axis]
    PyBuffer_Release(&view)
    return layout


cdef inline int64_t integer_at(Layout* array, Py_ssize_t i, Py_ssize_t j=0) noexcept:
    return (<const int64_t*>(array.data + i * array.strides[0] + j * array.strides[1]))[0]


cdef void* zeros(Py_ssize_t count, size_t size) except NULL:
    cdef void* block = PyMem_Calloc(count + 1, size)
    if block == NULL:
        raise MemoryError
    return block


cdef class Batch(Jobs):
    """What both passes share."""

    cdef object arrays  # Keeps alive what the pointers point to.
    cdef const Objective* kernel
    cdef Py_ssize_t T, N, C, itemsize
    cdef Layout ledger
    cdef Utterance* utterances
    cdef double* values  # for each utterance, its loss or its weight

    cdef locate(self, scores, records, ledger, bint from_logits, bint wildcards):
        """Point each utterance at its part of the arrays. Their sizes are yet to be set."""
        cdef Layout source = layout_of(scores), record = layout_of(records)
        cdef Py_ssize_t n
        self.arrays, self.ledger = (scores, records, ledger), layout_of(ledger)
        self.T, self.N, self.C = source.shape[0], source.shape[1], source.shape[2]
        self.itemsize = source.itemsize
        cdef const Kernel* build = float32_kernel if source.itemsize == 4 else float64_kernel
        self.kernel = &build.wildcard if wildcards else &build.plain
        self.utterances = <Utterance*>zeros(self.N, sizeof(Utterance))
        self.values = <double*>zeros(self.N, sizeof(double))
        for n in range(self.N):
            self.utterances[n].C = self.C
            self.utterances[n].units = self.entry(n) + UNITS
            self.utterances[n].from_logits = from_logits
            self.utterances[n].scores = source.data + n * source.strides[1]
            self.utterances[n].stride = source.strides[0]
            self.utterances[n].record = record.data + n * record.strides[0]

    cdef int32_t* entry(self, Py_ssize_t n) noexcept:
        return <int32_t*>(self.ledger.data + n * self.ledger.strides[0])

    def __dealloc__(self):
        PyMem_Free(self.utterances)
        PyMem_Free(self.values)


cdef class LossPass(Batch):
    cdef int32_t* columns
    cdef bint with_gradient, out_of_memory, has_wildcards
    cdef Penalties penalties
    cdef int32_t boundary  # the blank, if there is none

    cdef read_targets(self, targets, input_lengths, target_lengths, int blank):
        """Check each utterance, and number the units that it uses."""
        cdef bint padded = targets.ndim == 2
        cdef Layout labels = layout_of(targets)
        cdef Layout frames = layout_of(input_lengths), sizes = layout_of(target_lengths)
        cdef Py_ssize_t n, u, unit, done = 0
        cdef Utterance* utterance
        self.columns = <int32_t*>zeros(targets.size + self.C, sizeof(int32_t))
        for n in range(self.N):
            utterance = &self.utterances[n]
            utterance.T = checked_length(n, "input", integer_at(&frames, n), self.T, "frames")
            utterance.U = checked_length(
                n, "target", integer_at(&sizes, n),
                labels.shape[1] if padded else labels.shape[0] - done,
                "labels in a row of targets" if padded else "labels left in targets",
            )
            for u in range(utterance.U):
                unit = integer_at(&labels, n, u) if padded else integer_at(&labels, done + u)
                if unit < 0 or unit >= self.C or unit == blank:
                    target = targets[n] if padded else targets[done:]
                    raise ValueError(f"utterance {n}: {label_fault(target, self.C, blank)}")
                self.columns[done + u] = unit
            labels_at, units = self.columns + done, self.entry(n) + UNITS
            if self.has_wildcards:
                utterance.wildcards = &self.penalties
                number_after_wildcards(utterance, blank, self.boundary, labels_at, units)
            else:
                number_units(utterance, blank, labels_at, units)
            done += utterance.U
        if not padded and done != labels.shape[0]:
            raise ValueError(
                f"target_lengths sum to {done}, but the concatenated targets hold "
                f"{labels.shape[0]} labels; padded targets need the shape (N, S)"
            )

    cdef void work(self) noexcept nogil:
        cdef Py_ssize_t n
        while (n := take_next(&self.next_job)) < self.N:
            if not self.kernel.loss(&self.utterances[n], self.with_gradient, &self.values[n]):
                self.out_of_memory = True

    def __dealloc__(self):
        PyMem_Free(self.columns)


cdef void number_units(
    Utterance* utterance, int32_t blank, int32_t* labels, int32_t* units
) noexcept:
    """List the units to record, and turn the labels into columns. C spare integers follow them."""
    cdef int32_t* column_of = labels + utterance.U
    cdef Py_ssize_t u, unit, K = 0
    memset(column_of, 0, utterance.C * sizeof(int32_t))
    column_of[blank] = True
    for u in range(utterance.U):
        column_of[labels[u]] = True
    for unit in range(utterance.C):
        if column_of[unit] or utterance.C <= FEW_UNITS:
            units[K], column_of[unit] = unit, K
            K += 1
    for u in range(utterance.U):
        labels[u] = column_of[labels[u]]
    utterance.K, utterance.columns, utterance.blank = K, labels, column_of[blank]


cdef void number_after_wildcards(
    Utterance* utterance, int32_t blank, int32_t boundary, int32_t* labels, int32_t* units
) noexcept:
    """As `number_units`, with the columns that interface.pxd gives to wildcards."""
    cdef int32_t* column_of = labels + utterance.U
    cdef Py_ssize_t u, K = BOUNDARY + 1
    memset(column_of, 0, utterance.C * sizeof(int32_t))
    units[<int>WILDCARD], units[<int>GAP], units[<int>BOUNDARY] = blank, blank, boundary
    column_of[boundary] = BOUNDARY
    for u in range(utterance.U):
        if not column_of[labels[u]]:
            units[K], column_of[labels[u]] = labels[u], K
            K += 1
        labels[u] = column_of[labels[u]]
    utterance.K, utterance.columns, utterance.blank = K, labels, GAP


cdef Py_ssize_t checked_length(
    Py_ssize_t n, str kind, int64_t length, Py_ssize_t limit, str things
) except -1:
    if length < 0:
        raise ValueError(f"utterance {n}: its {kind} length, {length}, is negative")
    if length > min(limit, INT32_MAX):
        raise ValueError(
            f"utterance {n}: its {kind} length is {length}, but there are only {limit} {things}"
        )
    return length


cdef class GradientPass(Batch):
    cdef Layout destination
    cdef bint batch_first
    cdef Py_ssize_t jobs

    cdef void work(self) noexcept nogil:
        """A job is a stretch of the result's memory, in tiles of one utterance's frames."""
        cdef Py_ssize_t frames = 1 + TILE_SCORES // self.C, job, tile
        cdef Py_ssize_t blocks = (self.T + frames - 1) // frames, tiles = blocks * self.N
        while (job := take_next(&self.next_job)) < self.jobs:
            for tile in range(tiles * job // self.jobs, tiles * (job + 1) // self.jobs):
                if self.batch_first:
                    self.write(tile // blocks, tile % blocks * frames, frames)
                else:
                    self.write(tile % self.N, tile // self.N * frames, frames)

    cdef void write(self, Py_ssize_t n, Py_ssize_t start, Py_ssize_t frames) noexcept nogil:
        cdef const Utterance* utterance = &self.utterances[n]
        cdef char* rows = self.destination.data + n * self.destination.strides[1]
        cdef Py_ssize_t stride = self.destination.strides[0], stop = min(start + frames, self.T), t
        self.kernel.gradient(
            utterance, start, min(stop, utterance.T), self.values[n], rows, stride
        )
        for t in range(max(start, utterance.T), stop):
            memset(rows + t * stride, 0, self.C * self.itemsize)


cdef inline double share_of(str reduction, Py_ssize_t N, Py_ssize_t U) noexcept:
    """An utterance's weight in the reduction. As in torch, the mean is of losses per label."""
    return 1.0 / (N * max(U, 1)) if reduction == "mean" else 1.0


cdef check_shapes(tuple shape, targets, input_lengths, target_lengths):
    cdef Py_ssize_t N = shape[1]
    if len(input_lengths) != N or len(target_lengths) != N:
        raise ValueError(
            f"log_probs of shape {shape} is (T, N, C) with N={N} utterances, but there are "
            f"{len(input_lengths)} input_lengths and {len(target_lengths)} target_lengths; "
            "pass a batch-first tensor as .transpose(0, 1)"
        )
    if targets.ndim != 1 and (targets.ndim != 2 or len(targets) != N):
        raise ValueError(
            f"targets must be padded to ({N}, S) or concatenated, not of shape {targets.shape}"
        )


def check(tuple shape, targets, input_lengths, target_lengths, blank):
    """Make `loss`'s checks for scores that are on another device. Return the blank's index."""
    _, N, C = shape
    check_shapes(shape, targets, input_lengths, target_lengths)
    blank = blank_index(blank, C)
    ledger = np.empty((N, saved_widths(C, targets.shape[targets.ndim - 1])[1]), np.int32)
    absent = np.broadcast_to(np.float32(0), shape)
    cdef LossPass batch = LossPass()
    batch.locate(absent, absent, ledger, False, False)
    batch.read_targets(targets, input_lengths, target_lengths, blank)
    return blank


def loss(
    scores, targets, input_lengths, target_lengths, blank, str reduction, bint zero_infinity,
    bint from_logits, bint with_gradient, wildcards, Py_ssize_t threads,
):
    """Return the reduced loss of (T, N, C) scores, `records` and `ledger`.

    The scores are float32 or float64 in contiguous rows, and the three other arrays are int64.
    `wildcards` is None, or the word boundary and the two penalties.
    """
    cdef Py_ssize_t T, N, C, n, work = 0
    T, N, C = scores.shape
    check_shapes(scores.shape, targets, input_lengths, target_lengths)
    blank = blank_index(blank, C)
    longest = targets.shape[targets.ndim - 1]
    record_size, ledger_size = saved_widths(C, longest, min, wildcards is not None)
    records = np.empty((N, T, record_size), scores.dtype)
    ledger = np.zeros((N, ledger_size), np.int32)

    cdef LossPass batch = LossPass()
    batch.locate(scores, records, ledger, from_logits, wildcards is not None)
    if wildcards is not None:
        boundary, batch.penalties.insertion, batch.penalties.substitution = wildcards
        batch.has_wildcards = True
        batch.boundary = blank if boundary is None else range(C)[boundary]
    batch.read_targets(targets, input_lengths, target_lengths, blank)
    batch.with_gradient = with_gradient
    for n in range(N):
        work += batch.utterances[n].T * (C + 4 * batch.utterances[n].U)
    batch.run(threads, min(N, work // WORK_PER_THREAD))
    if batch.out_of_memory:
        raise MemoryError("no memory for the lattice's checkpoints")

    cdef double total = NAN if N == 0 and reduction == "mean" else 0
    cdef const Utterance* utterance
    for n in range(N):
        utterance = &batch.utterances[n]
        batch.entry(n)[FRAMES] = 0 if batch.values[n] == INFINITY else utterance.T
        batch.entry(n)[LABELS], batch.entry(n)[USED] = utterance.U, utterance.K
        batch.entry(n)[IS_NAN] = isnan(batch.values[n])
        if zero_infinity and batch.values[n] == INFINITY:
            batch.values[n] = 0
        total += share_of(reduction, N, utterance.U) * batch.values[n]
    result = [batch.values[n] for n in range(N)] if reduction == "none" else total
    return np.array(result, scores.dtype), records, ledger


def gradient(
    scores, records, ledger, upstream, str reduction, bint from_logits, bint wildcards,
    result, Py_ssize_t threads,
):
    """Carry `upstream`, the reduced loss's gradient, back to the scores, in an array like them.

    The other arguments must be those that `loss` took and gave. Scores may be read again.
    """
    cdef GradientPass batch = GradientPass()
    cdef Py_ssize_t n
    batch.locate(scores, records, ledger, from_logits, wildcards)
    batch.destination = layout_of(result)
    for n in range(batch.N):
        batch.utterances[n].T = batch.entry(n)[FRAMES]
        batch.utterances[n].K = batch.entry(n)[USED]
        batch.values[n] = upstream[n] if reduction == "none" else upstream
        batch.values[n] *= share_of(reduction, batch.N, batch.entry(n)[LABELS])
        if batch.entry(n)[IS_NAN]:
            batch.values[n] = NAN
    batch.batch_first = batch.destination.strides[1] > batch.destination.strides[0]
    batch.jobs = 4 * threads
    batch.run(threads, batch.T * batch.N * batch.C // WORK_PER_THREAD)


include "_rows.pxi"
