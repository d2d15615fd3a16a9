# The passes over a frame's units: from scores to outputs y, and from the record to the gradient.
#
# Outputs are relative to the frame's top score, y = exp(score - top), and so never overflow. A
# frame's row of the record holds, for each of the K units in turn,
#
#     score - top               after `read_scores`
#     y, or 0 for log-probs     after the last `prepare_outputs`
#     that - sum * occupancy    after `retreat`
#
# where `sum` is that of y over all C units for logits, and 1 for log-probs. The last, over `sum`,
# is the gradient. If K < C, the other units' part of it is computed from the scores again.
#
# A row of scores is read as whole vectors and then its last LANES units, which may overlap them.

cdef struct Normaliser:
    real top
    real sum


cdef inline real* record_of(const Utterance* utterance, Py_ssize_t t) noexcept nogil:
    return <real*>utterance.record + t * padded(utterance.K)


cdef inline Normaliser* normalisers_of(const Utterance* utterance) noexcept nogil:
    return <Normaliser*>record_of(utterance, utterance.T)


cdef inline const real* scores_of(const Utterance* utterance, Py_ssize_t t) noexcept nogil:
    return <const real*>(utterance.scores + t * utterance.stride)


cdef inline vec load_last(const real* row, Py_ssize_t C) noexcept nogil:
    """The row's last LANES values, with -inf for any that would lie before its start."""
    cdef real lanes[LANES]
    if C >= LANES:
        return load(row + C - LANES)
    store(lanes, splat(-INFINITY))
    memcpy(&lanes[LANES - C], row, C * sizeof(real))
    return load(lanes)


cdef inline void store_last(real* row, Py_ssize_t C, vec x) noexcept nogil:
    cdef real lanes[LANES]
    if C >= LANES:
        store(row + C - LANES, x)
    else:
        store(lanes, x)
        memcpy(row, &lanes[LANES - C], C * sizeof(real))


cdef inline real top_score(const real* row, Py_ssize_t C, const real* upcoming) noexcept nogil:
    """The largest score, or +inf if one is NaN."""
    cdef vec infinity = splat(INFINITY), x = load_last(row, C)
    cdef vec top = choose(less(x, infinity), x, infinity)
    cdef Py_ssize_t i
    prefetch(upcoming + C - 1)
    for i from 0 <= i < C - LANES by LANES:
        prefetch(upcoming + i)
        x = load(row + i)
        top = larger(top, choose(less(x, infinity), x, infinity))
    return largest_lane(top)


cdef inline real sum_of_exps(
    const real* row, Py_ssize_t C, real top, const real* upcoming
) noexcept nogil:
    """sum(exp(row - top)). The arithmetic hides the wait for the row that is `upcoming`."""
    cdef Py_ssize_t i = 0, stop
    cdef mask uncounted = lanes_from(-C & (LANES - 1))
    cdef vec total = zero_unless(uncounted, plain_exp(load_last(row, C) - splat(top))), part
    while i < C - LANES:
        # Summed in parts, or thousands of small terms would each be rounded against the largest.
        part, stop = splat(0), min(i + 32 * LANES, C - LANES)
        while i < stop:
            prefetch(upcoming + i)
            part = part + plain_exp(load(row + i) - splat(top))
            i += LANES
        total = total + part
    return sum_of_lanes(total)


cdef inline void write_exps(
    real* out, const real* row, Py_ssize_t C, real top, real scale
) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < C - LANES by LANES:
        prefetch(row + i + 512)
        prefetch(out + i + 512)
        store(out + i, splat(scale) * plain_exp(load(row + i) - splat(top)))
    store_last(out, C, splat(scale) * plain_exp(load_last(row, C) - splat(top)))


cdef real read_scores(const Utterance* utterance) noexcept nogil:
    """Start the record. Return 0, or else ln p: NaN after a NaN or +inf, -inf after only -inf."""
    cdef Py_ssize_t T = utterance.T, C = utterance.C, K = utterance.K, ahead = 1 + 256 // C, t, k
    cdef bint needs_sum = utterance.from_logits and K < C
    cdef Normaliser* normalisers = normalisers_of(utterance)
    cdef const int32_t* units = utterance.units
    cdef const real* row
    cdef const real* upcoming
    cdef real* record
    cdef real top, verdict = 0
    for t in range(T):
        row, record = scores_of(utterance, t), record_of(utterance, t)
        upcoming = scores_of(utterance, min(t + ahead, T - 1))
        top = top_score(row, C, row if needs_sum else upcoming)
        if top == INFINITY:
            return NAN
        if top == -INFINITY:
            verdict = -INFINITY
        store(record + (vectors_for(K) - 1) * LANES, splat(-INFINITY))
        if K == C:
            for k from 0 <= k < C - LANES by LANES:
                store(record + k, load(row + k) - splat(top))
            store_last(record, C, load_last(row, C) - splat(top))
        else:
            for k in range(K):
                record[k] = row[units[k]] - top
        normalisers[t].top = top
        normalisers[t].sum = sum_of_exps(row, C, top, upcoming) if needs_sum else 1
    return verdict


cdef void prepare_outputs(
    const Utterance* utterance, Py_ssize_t start, Py_ssize_t stop, real* y, bint last
) noexcept nogil:
    """Write these frames' outputs as (mantissa, exponent) pairs, and finish their sums."""
    cdef Py_ssize_t vectors = vectors_for(utterance.K), t, v
    cdef bint has_sum = utterance.from_logits and utterance.K == utterance.C
    cdef mask kept = lanes_from(0 if utterance.from_logits else LANES)
    cdef Normaliser* normalisers = normalisers_of(utterance)
    cdef real* record
    cdef Split output
    cdef vec total, plain
    for t in range(start, stop):
        record, total = record_of(utterance, t), splat(0)
        for v in range(vectors):
            output = split_exp(load(record + v * LANES))
            store_pairs(y, output.mantissa, output.exponent)
            y += 2 * LANES
            plain = zero_unless(kept, as_plain(output))
            total = total + plain
            if last:
                store(record + v * LANES, plain)
        if has_sum:
            normalisers[t].sum = sum_of_lanes(total)


cdef double log_normaliser(const Utterance* utterance) noexcept nogil:
    """What ln p lacks when it is computed from the outputs y."""
    cdef const Normaliser* normalisers = normalisers_of(utterance)
    cdef double total = 0, product = 1
    cdef Py_ssize_t t
    for t in range(utterance.T):
        if utterance.from_logits:
            product *= normalisers[t].sum
            if product > 1e200:  # One logarithm serves many frames.
                total -= log(product)
                product = 1
        else:
            total += normalisers[t].top
    return total - log(product)


cdef void write_gradient(
    const Utterance* utterance, Py_ssize_t start, Py_ssize_t stop, double weight,
    char* rows, Py_ssize_t stride,
) noexcept nogil:
    """weight * (softmax - occupancy) for logits, and otherwise weight * -occupancy."""
    cdef Py_ssize_t C = utterance.C, K = utterance.K, t, i, k
    cdef const Normaliser* normalisers = normalisers_of(utterance)
    cdef const int32_t* units = utterance.units
    cdef const real* record
    cdef real* gradient
    cdef real scale
    for t in range(start, stop):
        gradient, record = <real*>(rows + t * stride), record_of(utterance, t)
        scale = <real>weight / normalisers[t].sum
        if K == C:
            for i from 0 <= i < C - LANES by LANES:  # Nothing but memory limits this loop.
                prefetch(record + 8 * C + i)
                prefetch(gradient + 2 * C + i)
                store(gradient + i, splat(scale) * load(record + i))
            store_last(gradient, C, splat(scale) * load_last(record, C))
            continue
        for k from 0 <= k < K by WIDEST:
            prefetch(record + k)
        if utterance.from_logits:
            write_exps(gradient, scores_of(utterance, t), C, normalisers[t].top, scale)
        else:
            memset(gradient, 0, C * sizeof(real))
        for k in range(K):
            gradient[units[k]] = scale * record[k]
