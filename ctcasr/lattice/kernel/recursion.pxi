# Forward-backward for one utterance of T frames and U labels.
#
# The recurrence. The 2U+1 states are paired into U+1 slots, so that every slot does the same sums:
#
#     entering  = blank[u] + label[u - 1]
#     blank'[u] = y[blank]    * entering
#     label'[u] = y[label u]  * (label[u] + (blank[u] if label u repeats u - 1 else entering))
#
# In alpha, slot u is blank u and the label after it, label u. Beta is the mirror image: slot u is
# blank u and the label before it, and its neighbour is slot u + 1. A state's occupancy is alpha
# times beta, taken before beta has the frame's own output, over the frame's sum of such products.
#
# The layout. A row is an array of `Slots`, each a vector of LANES slots, with a spare one at either
# end. Alpha's row r is the state after r frames. Only slots that can be reached, and can still
# reach the end, are visited.
#
# The way back. Alpha is complete by then, so each slot's occupancy is known as beta passes it, and
# slots at the edge of beta's window with less than epsilon / (T + U) are dropped. That is the very
# share of p whose paths are lost. The window gains one slot a frame, so at most T + U are ever
# dropped, and no occupancy is off by more than the reals' epsilon. The loss drops nothing.
#
# Checkpoints. A large lattice keeps one row in every `span`, about sqrt(T). On the way back, the
# rows between two are computed again, but only in the slots that lead into beta's window.

cdef enum:
    KEEP_ALL_BYTES = 1 << 19  # A lattice up to this size is kept whole.


cdef inline void tidy(const Workspace* work, Slots* row, Window window) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(first_vector(window), vectors_for(window.high)):
        row[v] = slots(tidied(row[v].blank), tidied(row[v].label))
        if work.wild:
            row[work.wild + v].label = tidied(row[work.wild + v].label)


cdef inline Slots* alpha_row(
    const Workspace* work, Py_ssize_t start, Py_ssize_t offset, bint keep
) noexcept nogil:
    """Row start + offset, where `start` is a checkpoint. Rows not kept take turns in two places."""
    if offset == 0 or offset == work.span:
        return work.checkpoints + (start + offset) // work.span * work.row
    return work.between + (offset if keep else offset & 1) * work.row


cdef void advance_alpha(
    const Workspace* work, Py_ssize_t start, Py_ssize_t stop, Window goal, Py_ssize_t due, bint keep
) noexcept nogil:
    """Frames start to stop, from a checkpoint, in the slots that can be in `goal` at `due`."""
    cdef Py_ssize_t t, v, first, last
    cdef const whole* columns
    cdef const real* y
    cdef const Slots* old
    cdef Slots* new = alpha_row(work, start, 0, keep)
    cdef Split y_blank, before
    cdef Window band
    for t in range(start, stop):
        old = new
        new = alpha_row(work, start, t + 1 - start, keep)
        y = work.outputs + (t - start) * 2 * work.width
        y_blank = output_of(y, work.blank)
        band.low, band.high = max(goal.low - (due - t) - 1, 0), min(goal.high, t + 2)
        first, last = first_vector(band), vectors_for(band.high)
        columns = work.columns + first * LANES
        if work.wild:
            advance_with_wildcards(work, old, new, y, first, last)
        else:
            for v in range(first, last):
                before = slid(old[v - 1].label, old[v].label, LANES - 1)
                new[v] = emitting(arriving(old[v], before, columns), y_blank, y, columns)
                columns += LANES
        # The next frame reads just beyond each end.
        new[first - 1].label = zero()
        new[last] = slots(zero(), zero())
        if t % TIDY_EVERY == 0:
            tidy(work, new, band)


cdef inline Shares retreat_beta(
    const Workspace* work, const Slots* alpha, const real* y, Window window
) noexcept nogil:
    """Take beta back a frame, in place. Set the shares, and return their sums."""
    cdef const whole* columns = work.columns
    cdef Slots* beta = work.beta
    cdef real* blank_shares = work.blank_shares
    cdef real* label_shares = work.label_shares
    cdef vec blanks = splat(0), labels = splat(0), blank, label
    cdef Split y_blank = output_of(y, work.blank)
    cdef Slots onward
    cdef Py_ssize_t u, v
    for v in range(first_vector(window), vectors_for(window.high)):
        u = v * LANES
        onward = arriving(beta[v], slid(beta[v].label, beta[v + 1].label, 1), columns + u)
        beta[v] = emitting(onward, y_blank, y, columns + u - 1)
        blank = share(alpha[v].blank, onward.blank)
        label = share(slid(alpha[v - 1].label, alpha[v].label, LANES - 1), onward.label)
        store(blank_shares + u, blank)
        store(label_shares + u, label)
        blanks, labels = blanks + blank, labels + label
    return Shares(sum_of_lanes(blanks + labels), sum_of_lanes(blanks), 0)


cdef inline real* lane_of(vec* x, Py_ssize_t slot) noexcept nogil:
    return <real*>x + slot % LANES


cdef inline bint dropped(const Workspace* work, Py_ssize_t u, real least) noexcept nogil:
    """Empty beta's slot u, if its share is below `least`."""
    if work.blank_shares[u] + work.label_shares[u] >= least:
        return False
    lane_of(&work.beta[u // LANES].blank.exponent, u)[0] = -INFINITY
    lane_of(&work.beta[u // LANES].label.exponent, u)[0] = -INFINITY
    lane_of(&work.beta[work.wild + u // LANES].label.exponent, u)[0] = -INFINITY
    return True


cdef Window retreat(
    const Utterance* utterance, const Workspace* work, Py_ssize_t start, Py_ssize_t stop,
    Window window,
) noexcept nogil:
    """Record the occupancies of frames stop - 1 down to start, and return beta's new window."""
    cdef const Normaliser* normalisers = normalisers_of(utterance)
    cdef const whole* columns = work.columns
    cdef const real* label_shares = work.label_shares
    cdef const real* y
    cdef const Slots* alpha
    cdef real* record
    cdef Shares shares
    cdef real scale, least
    cdef Py_ssize_t t, u, i
    cdef Py_ssize_t places[GROUP]
    for t in range(stop - 1, start - 1, -1):
        window.low, window.high = max(window.low - 1, 0), min(window.high, t + 2)
        y, record = work.outputs + (t - start) * 2 * work.width, record_of(utterance, t)
        alpha = alpha_row(work, start, t + 1 - start, True)
        if work.wild:
            shares = retreat_with_wildcards(work, alpha, y, window)
        else:
            shares = retreat_beta(work, alpha, y, window)
        # Each frame's own total is p but for rounding, which dividing by it cancels.
        scale = normalisers[t].sum / max(shares.total, <real>1e-9)
        for u from window.low & -<Py_ssize_t>GROUP <= u < window.high by GROUP:
            for i in range(GROUP):  # Knowing the addresses early keeps the stores from stalling.
                places[i] = columns[u + i - 1]
            for i in range(GROUP):
                record[places[i]] -= scale * label_shares[u + i]
        record[work.blank] -= scale * shares.blanks
        if work.wild:
            record[WILDCARD] -= scale * shares.wildcards
        if t % TIDY_EVERY == 0:
            tidy(work, work.beta, window)
            least = shares.total * BY_PRECISION(FLT_EPSILON, DBL_EPSILON)
            least /= utterance.T + utterance.U
            while window.high - window.low > 1 and dropped(work, window.low, least):
                window.low += 1
            while window.high - window.low > 1 and dropped(work, window.high - 1, least):
                window.high -= 1
    return window


cdef void start_in_blank(
    const Workspace* work, Slots* row, Py_ssize_t slot, real exponent
) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(-1, work.row - 1):
        row[v] = slots(zero(), zero())
    lane_of(&row[slot // LANES].blank.exponent, slot)[0] = exponent


cdef double forward(const Utterance* utterance, Workspace* work, bint keep) noexcept nogil:
    """Return ln p. Leave the checkpoints, and with `keep` every row after the last of them."""
    cdef Py_ssize_t T = utterance.T, U = utterance.U, start = 0, stop = 0
    start_in_blank(work, work.checkpoints, 0, 0)
    while stop < T:
        start, stop = stop, min(stop + work.span, T)
        prepare_outputs(utterance, start, stop, work.outputs, keep and stop == T)
        advance_alpha(work, start, stop, Window(U, U + 1), T, keep and stop == T)
    # Paths end in the last blank or the last label: just what enters slot U's blank.
    cdef const Slots* end = alpha_row(work, start, T - start, keep) + U // LANES
    cdef Split p = plus(end.blank, slid(end[-1].label, end.label, LANES - 1))
    if work.wild:
        p = plus(p, slid(end[work.wild - 1].label, end[work.wild].label, LANES - 1))
    p = tidied(p)
    work.p_exponent = lane_of(&p.exponent, U)[0]
    return log(lane_of(&p.mantissa, U)[0]) + M_LN2 * work.p_exponent + log_normaliser(utterance)


cdef void backward(const Utterance* utterance, const Workspace* work) noexcept nogil:
    cdef Py_ssize_t stop = utterance.T, start
    cdef Window window = Window(utterance.U, utterance.U + 1)
    start_in_blank(work, work.beta, utterance.U, -work.p_exponent)
    while stop > 0:
        start = (stop - 1) // work.span * work.span
        if stop < utterance.T:
            prepare_outputs(utterance, start, stop, work.outputs, True)
            advance_alpha(work, start, stop - 1, window, stop, True)
        window = retreat(utterance, work, start, stop, window)
        stop = start


cdef void* allocate(const Utterance* utterance, Workspace* work) noexcept nogil:
    """Lay the workspace out in one block, which the caller frees. NULL if there is no room."""
    cdef Py_ssize_t T = utterance.T, half = vectors_for(utterance.U + 1) + 2, u
    cdef Py_ssize_t wild = half if utterance.wildcards != NULL else 0, row = half + wild
    cdef Py_ssize_t width = vectors_for(utterance.K) * LANES, span = max(T, 2)
    if T * (row * sizeof(Slots) + 2 * width * sizeof(real)) > KEEP_ALL_BYTES:
        span = max(<Py_ssize_t>sqrt(T), 2)
    cdef Py_ssize_t reals = 3 * row * LANES + span * 2 * width, rows = T // span + 2 + span
    cdef void* block = new_block(reals * sizeof(real) + rows * row * sizeof(Slots))
    if block == NULL:
        return NULL
    work.row, work.span, work.width, work.blank = row, span, width, utterance.blank
    work.wild = wild
    work.columns = <whole*>block + LANES
    work.blank_shares = <real*>block + row * LANES
    work.label_shares = work.blank_shares + row * LANES
    work.outputs = work.label_shares + row * LANES
    work.beta = <Slots*>(<real*>block + reals) + 1
    work.checkpoints = work.beta + row
    work.between = work.checkpoints + (T // span + 1) * row
    for u in range(-LANES, (half - 1) * LANES):
        work.columns[u] = utterance.columns[u] if 0 <= u < utterance.U else utterance.blank
    if wild:  # in the second halves of the columns and of the blanks' shares
        work.words, work.prices = work.columns + wild * LANES, work.blank_shares + wild * LANES
        find_words(utterance, work)
    return block


cdef bint sum_paths(const Utterance* utterance, bint with_gradient, double* log_p) noexcept nogil:
    """Add the lattice's ln p to what the record's start gave. False if there is no memory."""
    cdef Workspace work
    if utterance.T < utterance.U:
        log_p[0] -= INFINITY
    if not isfinite(log_p[0]):
        return True
    cdef void* block = allocate(utterance, &work)
    if block == NULL:
        return False
    log_p[0] += forward(utterance, &work, with_gradient)
    if with_gradient and isfinite(log_p[0]):
        backward(utterance, &work)
    free_block(block)
    return True


cdef bint plain_loss(const Utterance* utterance, bint with_gradient, double* loss) noexcept nogil:
    cdef double log_p = read_scores(utterance)
    if not sum_paths(utterance, with_gradient, &log_p):
        return False
    if utterance.from_logits and log_p > 0:  # Rounding can take a near-certain p just past 1.
        log_p = 0
    loss[0] = 0 - log_p
    return True


cdef bint wildcard_loss(
    const Utterance* utterance, bint with_gradient, double* loss
) noexcept nogil:
    cdef Pools* pools = <Pools*>malloc(utterance.T * sizeof(Pools) + utterance.C * sizeof(real))
    if pools == NULL:
        return False
    cdef double log_p = pool_scores(utterance, pools, <real*>(pools + utterance.T))
    cdef Utterance pooled = utterance[0]
    pooled.from_logits = False
    cdef bint has_room = sum_paths(&pooled, with_gradient, &log_p)
    if with_gradient and has_room and isfinite(log_p):
        hand_back(utterance, pools)
    free(pools)
    loss[0] = 0 - log_p
    return has_room
