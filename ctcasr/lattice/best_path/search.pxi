# The best path through the CTC lattice, in memory that grows far slower than the lattice.
#
# Notation: T frames and U labels. blanks[u] is the best score of a path that is now in the blank
# before label u (u = U is the last blank), and labels[u] of one that is in label u. With y the
# frame's log-probabilities and primes for the new row,
#
#     entering   = max(blanks[u], labels[u - 1])
#     blanks'[u] = y[blank] + entering
#     labels'[u] = y[target[u]] + max(labels[u], blanks[u] if u repeats u - 1 else entering)
#
# No back-pointers are kept. A path moves on by at most one label a frame, so the cells that can
# lead to a known state, K frames later, form a triangle K labels wide. The first pass keeps every
# K-th row; the way back refills one triangle at a time from the row at its base. Scores are
# float64, whose sums over an hour of frames are still good to 1e-9.

cdef extern from "tile.h" nogil:
    enum: LANES, TILE
    void* new_block(size_t size)
    void free_block(void* block)
    void advance_tiles(
        const double* table, const int64_t* columns, Py_ssize_t first, Py_ssize_t stop,
        double* blanks, double* labels,
    )

cdef enum:
    SMALL = 1 << 20  # cells, up to which K is as short as it can be

cdef enum Outcome:
    FOUND
    NOT_FINITE
    IMPOSSIBLE
    NO_MEMORY


cdef struct Job:
    const void* scores  # (T, C), of float64 if `wide` and else float32
    bint wide
    const int64_t* target
    Py_ssize_t T, C, U, blank
    int64_t* states  # (T,): the best path's, from 0 to 2U
    Outcome outcome
    Py_ssize_t faulty  # the frame that is NOT_FINITE


cdef struct Workspace:
    Py_ssize_t K
    Py_ssize_t width  # of the blanks or the labels of a row, with a tile of -inf before them
    Py_ssize_t used  # how many different units there are
    double* row  # the blanks, and then the labels
    double* bases  # every K-th row
    double* triangle  # (K + 1, 2, side)
    Py_ssize_t side
    double* table  # (used, LANES)
    int64_t* columns  # each label's place in `table`, padded at both ends with the blank's
    int64_t* units  # (used,)


cdef inline double larger_of(double a, double b) noexcept nogil:
    return a if a > b else b


cdef Py_ssize_t first_faulty(const floating* scores, Py_ssize_t T, Py_ssize_t C) noexcept nogil:
    """The first frame with a NaN or +inf, or -1."""
    cdef Py_ssize_t i
    cdef int faults = 0
    for i in range(T * C):
        faults |= not scores[i] < <floating>INFINITY
    for i in range(T * C if faults else 0):
        if not scores[i] < INFINITY:
            return i // C
    return -1


cdef void* allocate(const Job* job, Workspace* work) noexcept nogil:
    """Lay the workspace out in one block, which the caller frees. NULL if there is no room."""
    cdef Py_ssize_t T = job.T, U = job.U, most = min(U + 1, job.C), u
    # This spacing of the stored rows makes them and the refilled triangle smallest together.
    cdef Py_ssize_t K = 8 if T * U <= SMALL else <Py_ssize_t>cbrt(T * (U + 1.0) / 2) // 8 * 8
    cdef Py_ssize_t width = (U // TILE + 2) * TILE, side = min(K, U) + 2
    cdef Py_ssize_t rows = 2 * width * (T // K + 2), triangle = 2 * side * (K + 1)
    cdef void* block = new_block(8 * (rows + most * (LANES + 1) + triangle + width + job.C))
    if block == NULL:
        return NULL
    work.K, work.width, work.side = K, width, side
    work.row = <double*>block + <int>TILE
    work.bases = work.row + 2 * width
    work.table = <double*>block + rows
    work.triangle = work.table + most * LANES
    work.units = <int64_t*>(work.triangle + triangle)
    work.columns = work.units + most + <int>TILE

    cdef int64_t* column_of = work.units + most + width
    memset(work.units + most, 0, 8 * (width + job.C))
    work.units[0], work.used = job.blank, 1
    for u in range(U):
        if not column_of[job.target[u]]:
            work.units[work.used], column_of[job.target[u]] = job.target[u], work.used * LANES
            work.used += 1
        work.columns[u] = column_of[job.target[u]]
    return block


cdef inline void fill_table(
    const Job* job, const Workspace* work, const floating* y, Py_ssize_t frames
) noexcept nogil:
    """Frames past the end are certain blanks, so every path comes to rest in a blank."""
    cdef Py_ssize_t k, t
    for k in range(work.used):
        if frames >= LANES:
            for t in range(LANES):
                work.table[k * LANES + t] = y[t * job.C + work.units[k]]
        else:
            for t in range(LANES):
                work.table[k * LANES + t] = (
                    y[t * job.C + work.units[k]] if t < frames else -INFINITY if k else 0
                )


cdef int go_forward(
    const Job* job, const Workspace* work, const floating* scores, const bint* stopped
) except -1 nogil:
    cdef Py_ssize_t T = job.T, U = job.U, width = work.width, t, u, first, stop
    for u in range(-TILE, 2 * width - TILE):
        work.row[u] = -INFINITY
    work.row[0] = 0
    for t from 0 <= t < T by LANES:
        if t % work.K == 0:
            memcpy(work.bases + t // work.K * 2 * width - TILE, work.row - TILE, 16 * width)
            if T * U > 100 * SMALL:
                with gil:
                    PyErr_CheckSignals()
                if stopped[0]:
                    return 0
        fill_table(job, work, scores + t * job.C, T - t)
        # Only labels that can have been reached, and from which the end still can be.
        first, stop = max(U - (T - t) - 1, 0) // TILE * TILE, min(t + LANES, U) + 1
        advance_tiles(work.table, work.columns, first, stop, work.row, work.row + width)
    return 0


cdef void go_back(const Job* job, const Workspace* work, const floating* scores) noexcept nogil:
    """In the triangle, place i + 1 of the blanks and of the labels is slot first + i."""
    cdef Py_ssize_t K = work.K, side = work.side, start = (job.T - 1) // K * K
    cdef Py_ssize_t state = -1, frames, first, last, t, i
    cdef const int64_t* columns
    cdef const double* base
    cdef const floating* y
    cdef double* old
    cdef double* new
    cdef double entering, y_blank
    while start >= 0:
        frames, last = min(K, job.T - start), job.U if state < 0 else state // 2
        first = max(last - frames, 0)
        base, columns = work.bases + start // K * 2 * work.width + first - 1, work.columns + first
        memcpy(work.triangle, base, 8 * (last - first + 2))
        memcpy(work.triangle + side, base + work.width, 8 * (last - first + 2))
        for t in range(frames):
            old, y = work.triangle + 2 * side * t, scores + (start + t) * job.C
            new, y_blank = old + 2 * side, y[job.blank]
            new[side] = -INFINITY
            for i in range(max(last - first - (frames - t), 0), last - first + 1):
                entering = larger_of(old[i + 1], old[side + i])
                new[i + 1] = y_blank + entering
                new[side + i + 1] = y[work.units[<size_t>columns[i] // LANES]] + larger_of(
                    old[side + i + 1], old[i + 1] if columns[i] == columns[i - 1] else entering
                )
        if state < 0:
            new, i = work.triangle + 2 * side * frames, last - first
            state = 2 * last - (new[side + i] > new[i + 1])
        for t in range(frames - 1, -1, -1):
            job.states[start + t] = state
            old, i = work.triangle + 2 * side * t, state // 2 - first
            state -= step_back(
                state % 2, old[i + 1], old[side + i], old[side + i + 1],
                columns[i] == columns[i - 1],
            )
        start -= K


cdef inline int step_back(
    bint in_label, double blank, double label_before, double label, bint repeats
) noexcept nogil:
    """How many states back the best way into a state comes from. A tie stays put."""
    cdef bint skips = label_before > blank
    cdef bint moves = (blank > label) | ((label_before > label) & (not repeats))
    return moves << (skips & (not repeats)) if in_label else skips


cdef int search(Job* job, const floating* scores, const bint* stopped) except -1 nogil:
    """The labels have been checked, and that there are frames enough for them."""
    cdef Workspace work
    job.faulty = first_faulty(scores, job.T, job.C)
    if job.faulty >= 0 or not job.T:
        job.outcome = NOT_FINITE if job.T else FOUND
        return 0
    cdef void* block = allocate(job, &work)
    if block == NULL:
        return 0
    try:
        go_forward(job, &work, scores, stopped)
        job.outcome = IMPOSSIBLE
        if larger_of(work.row[job.U], work.row[work.width + job.U - 1]) > -INFINITY:
            if not stopped[0]:
                go_back(job, &work, scores)
                job.outcome = FOUND
    finally:
        free_block(block)
    return 0
