# One build of a BiLSTM's time steps, for T frames of N utterances with a hidden size of H.
#
# gates (T, N, 2, 4, H): input, forget, candidate and output, in torch's order, for each direction.
# cells and outputs (T, N, 2, H): zero past an utterance's end, where the backward direction starts.
# weights (2, 4 H, H): from a step's output to the next one's gates.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t
from libc.string cimport memset

from ctcasr.lattice._jobs cimport Jobs, take_next
from ctcasr.lattice.kernel.vectors cimport *


cdef extern from "product.h" nogil:
    enum: PANEL
    void multiply(
        Py_ssize_t count, const real* rows, Py_ssize_t row_stride, Py_ssize_t depth,
        const real* panels, Py_ssize_t width, real* out,
    )


cdef struct Layer:
    Py_ssize_t T, N, H
    const int64_t* lengths
    const real* weights
    real* gates
    real* cells


cdef class Directions(Jobs):
    """Each direction is a job, which has its own half of `space`."""

    cdef Layer x
    cdef real* outputs  # or the derivatives by them, in a backward pass
    cdef real* by_gates  # NULL in a forward pass
    cdef real* space
    cdef Py_ssize_t half

    cdef run_with(self, Py_ssize_t reals, unsigned threads):
        self.half = vectors_for(reals) * LANES
        self.space = zeros(2 * self.half)
        self.run(threads, 2)

    cdef void work(self) noexcept nogil:
        cdef Py_ssize_t way
        cdef real* space
        while (way := take_next(&self.next_job)) < 2:
            space = self.space + way * self.half
            if self.by_gates == NULL:
                run_forward(&self.x, way, self.outputs, space)
            else:
                run_backward(&self.x, way, self.outputs, self.by_gates, space)

    def __dealloc__(self):
        free_block(self.space)


def forward(shape, lengths, weights, gates, cells, outputs, threads=1):
    """Turn `gates` from the inputs' share into activations, and fill `cells` and `outputs`."""
    cdef Layer x = layer_of(shape, lengths, weights, gates, cells)
    cdef Directions both = Directions()
    both.x, both.outputs = x, <real*>address(outputs, x.T * x.N * 2 * x.H * sizeof(real))
    both.run_with(4 * x.H * (x.H + x.N) + x.H, threads)


def backward(shape, lengths, weights, gates, cells, by_outputs, by_gates, threads=1):
    """From the derivatives by the outputs, fill in those by the gates before their activation."""
    cdef Layer x = layer_of(shape, lengths, weights, gates, cells)
    cdef Directions both = Directions()
    both.x, both.outputs = x, <real*>address(by_outputs, x.T * x.N * 2 * x.H * sizeof(real))
    both.by_gates = <real*>address(by_gates, x.T * x.N * 8 * x.H * sizeof(real))
    both.run_with((x.H + PANEL) * (4 * x.H + 2 * x.N + 1), threads)


cdef Layer layer_of(shape, lengths, weights, gates, cells) except *:
    T, N, H = shape  # Python's integers, whose products cannot overflow
    if min(T, N, H) < 1 or H % LANES:
        raise ValueError(f"Sizes must be positive, and H a multiple of {LANES}: {shape}")
    return Layer(
        T, N, H,
        <int64_t*>address(lengths, N * sizeof(int64_t)),
        <real*>address(weights, 8 * H * H * sizeof(real)),
        <real*>address(gates, T * N * 8 * H * sizeof(real)),
        <real*>address(cells, T * N * 2 * H * sizeof(real)),
    )


cdef void* address(array, Py_ssize_t size) except NULL:
    """Where a contiguous array of `size` bytes lies, for as long as the caller holds it."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE)
    start, length = view.buf, view.len
    PyBuffer_Release(&view)
    if length != size:
        raise ValueError(f"An array has {length} bytes, where its shape needs {size}")
    return start


cdef real* zeros(size_t count) except NULL:
    cdef void* space = new_block(count * sizeof(real))
    if space == NULL:
        raise MemoryError
    return <real*>memset(space, 0, count * sizeof(real))


cdef inline vec sigmoid(vec x) noexcept nogil:
    cdef vec small = plain_exp(minus_magnitude(x))
    # The last term hands a NaN on, which plain_exp would not.
    return choose(less(x, splat(0)), small, splat(1)) / (splat(1) + small) + (x - x)


cdef inline vec tanh(vec x) noexcept nogil:
    return splat(2) * sigmoid(x + x) - splat(1)


cdef void run_forward(const Layer* x, int way, real* outputs, real* space) noexcept nogil:
    cdef Py_ssize_t N = x.N, H = x.H, step, t, n, j, k, at
    cdef Py_ssize_t earlier = (2 if way else -2) * N * H  # from a step's cells to the last one's
    cdef const real* weights = x.weights + way * 4 * H * H
    cdef real* sums = space + 4 * H * H
    cdef real* nothing = sums + N * 4 * H
    cdef const real* summed
    cdef const real* before
    cdef real* gates
    cdef vec enter, keep, candidate, leave, cell

    for j in range(4 * H):
        for k in range(H):
            space[(j // PANEL * H + k) * PANEL + j % PANEL] = weights[j * H + k]
    memset(sums, 0, N * 4 * H * sizeof(real))
    for step in range(x.T):
        t = x.T - 1 - step if way else step
        if step:
            multiply(N, outputs + (t * N * 2 + way) * H + earlier, 2 * H, H, space, 4 * H, sums)
        for n in range(N):
            at = ((t * N + n) * 2 + way) * H
            if t >= x.lengths[n]:
                memset(x.cells + at, 0, H * sizeof(real))
                memset(outputs + at, 0, H * sizeof(real))
                continue
            before = x.cells + at + earlier if step else nothing
            for j from 0 <= j < H by LANES:
                gates, summed = x.gates + 4 * at + j, sums + n * 4 * H + j
                if step + 1 < x.T:
                    for k in range(4):
                        prefetch(gates - 4 * earlier + k * H)
                enter = sigmoid(load(gates) + load(summed))
                keep = sigmoid(load(gates + H) + load(summed + H))
                candidate = tanh(load(gates + 2 * H) + load(summed + 2 * H))
                leave = sigmoid(load(gates + 3 * H) + load(summed + 3 * H))
                cell = keep * load(before + j) + enter * candidate
                store(gates, enter)
                store(gates + H, keep)
                store(gates + 2 * H, candidate)
                store(gates + 3 * H, leave)
                store(x.cells + at + j, cell)
                store(outputs + at + j, leave * tanh(cell))


cdef void run_backward(
    const Layer* x, int way, const real* by_outputs, real* by_gates, real* space
) noexcept nogil:
    cdef Py_ssize_t N = x.N, H = x.H, step, t, n, j, k, at
    cdef Py_ssize_t earlier = (2 if way else -2) * N * H
    cdef Py_ssize_t width = (H + PANEL - 1) // PANEL * PANEL
    cdef const real* weights = x.weights + way * 4 * H * H
    cdef real* via_gates = space + 4 * H * width  # (N, width): what the next step wants of outputs
    cdef real* via_cells = via_gates + N * width  # and of cells
    cdef real* nothing = via_cells + N * width
    cdef const real* gates
    cdef const real* before
    cdef real* found
    cdef vec enter, keep, candidate, leave, squashed, by_output, by_cell, one = splat(1)

    for k in range(4 * H):
        for j from 0 <= j < H by LANES:
            store(space + (j // PANEL * 4 * H + k) * PANEL + j % PANEL, load(weights + k * H + j))
    memset(via_gates, 0, 2 * N * width * sizeof(real))
    for step in range(x.T - 1, -1, -1):
        t = x.T - 1 - step if way else step
        for n in range(N):
            at = ((t * N + n) * 2 + way) * H
            if t >= x.lengths[n]:
                memset(by_gates + 4 * at, 0, 4 * H * sizeof(real))
                continue
            before = x.cells + at + earlier if step else nothing
            for j from 0 <= j < H by LANES:
                gates, found = x.gates + 4 * at + j, by_gates + 4 * at + j
                if step:
                    prefetch(by_outputs + at + earlier + j)
                    for k in range(4):
                        prefetch(gates + 4 * earlier + k * H)
                        prefetch(found + 4 * earlier + k * H)
                enter, keep = load(gates), load(gates + H)
                candidate, leave = load(gates + 2 * H), load(gates + 3 * H)
                squashed = tanh(load(x.cells + at + j))
                by_output = load(by_outputs + at + j) + load(via_gates + n * width + j)
                by_cell = by_output * leave * (one - squashed * squashed)
                by_cell = by_cell + load(via_cells + n * width + j)
                store(found, by_cell * candidate * enter * (one - enter))
                store(found + H, by_cell * load(before + j) * keep * (one - keep))
                store(found + 2 * H, by_cell * enter * (one - candidate * candidate))
                store(found + 3 * H, by_output * squashed * leave * (one - leave))
                store(via_cells + n * width + j, by_cell * keep)
        if step:
            multiply(N, by_gates + (t * N * 2 + way) * 4 * H, 8 * H, 4 * H, space, width, via_gates)
