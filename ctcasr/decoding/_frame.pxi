# One frame of log-probs, in either precision: checking it, and finding its likely units.

from libc.stdint cimport int32_t, uint32_t
from libcpp.algorithm cimport sort

cdef extern from "_scan.h" nogil:
    enum: BLOCK
    double block_maxima(const float *row, int size, double *peaks)
    double block_maxima(const double *row, int size, double *peaks)
    uint32_t at_least(const float *values, int size, double low)
    uint32_t at_least(const double *values, int size, double low)
    int lowest_bit "__builtin_ctz"(uint32_t bits)

cdef struct Frame:
    const char *row
    bint wide          # float64, not float32
    int32_t size
    double *peaks      # the maximum of each BLOCK of units
    double top

cdef struct Offer:
    double log_prob
    int32_t unit

cdef double ROUNDING = 1e-3  # how far above 0 a log-probability may stray
cdef double NOTHING = -1e200  # a score below this is log 0, so that no sum of scores overflows


cdef inline double log_prob(const Frame *frame, int32_t unit) noexcept nogil:
    if frame.wide:
        return (<const double *>frame.row)[unit]
    return (<const float *>frame.row)[unit]


cdef inline bint read_frame(Frame *frame, const char *row) noexcept nogil:
    """Point `frame` at a row, and say whether that can be a row of log-probabilities."""
    frame.row = row
    if frame.wide:
        frame.top = block_maxima(<const double *>row, frame.size, frame.peaks)
    else:
        frame.top = block_maxima(<const float *>row, frame.size, frame.peaks)
    if frame.top > 0:
        # Rounding can lift only a unit so certain that its neighbour is nowhere near.
        return frame.top < ROUNDING and (
            frame.size == 1 or min(log_prob(frame, 0), log_prob(frame, 1)) < 0
        )
    return frame.top > NOTHING


cdef inline void lower_maxima(Frame *frame, int32_t unit, double penalty) noexcept nogil:
    """Make `peaks` and `top` what they would be with `penalty` taken from one unit."""
    cdef int32_t other, block = unit // BLOCK
    cdef double peak = log_prob(frame, unit) - penalty
    for other in range(block * BLOCK, min((block + 1) * BLOCK, frame.size)):
        if other != unit:
            peak = max(peak, log_prob(frame, other))
    frame.peaks[block] = frame.top = peak
    for block in range((frame.size + BLOCK - 1) // BLOCK):
        frame.top = max(frame.top, frame.peaks[block])


cdef inline uint32_t likely_in(const Frame *frame, int32_t start, double low) noexcept nogil:
    """A bit for each unit of the block from `start`, set if its log-prob may reach `low`."""
    cdef int32_t size = min(frame.size - start, <int32_t>BLOCK)
    if frame.wide:
        return at_least(<const double *>frame.row + start, size, low)
    return at_least(<const float *>frame.row + start, size, low)


cdef inline int32_t sole_unit(const Frame *frame, double low) noexcept nogil:
    """The only unit whose log-prob reaches `low`, or -1 if there may be several."""
    cdef int32_t block, unit = -1
    cdef uint32_t likely
    for block in range((frame.size + BLOCK - 1) // BLOCK):
        if frame.peaks[block] >= low:
            likely = likely_in(frame, block * BLOCK, low)
            if unit >= 0 or likely & (likely - 1):
                return -1
            unit = block * BLOCK + lowest_bit(likely)
    return unit


cdef inline Py_ssize_t gather(
    const Frame *frame, double low, double high, int32_t blank, Offer *offers
) noexcept nogil:
    """List the labels with low <= log-prob < high, likeliest first. `offers` has room for all."""
    cdef Py_ssize_t count = 0
    cdef int32_t block, start, unit
    cdef uint32_t likely
    cdef double value
    for block in range((frame.size + BLOCK - 1) // BLOCK):
        if frame.peaks[block] < low:
            continue
        start = block * BLOCK
        likely = likely_in(frame, start, low)
        if blank // BLOCK == block:
            likely &= ~(<uint32_t>1 << (blank - start))
        while likely:
            unit = start + lowest_bit(likely)
            likely &= likely - 1
            value = log_prob(frame, unit)
            offers[count].log_prob, offers[count].unit = value, unit
            count += (value >= low) & (value < high)
    if count > 1:
        sort(offers, offers + count, _likelier)
    return count


cdef inline bint _likelier(const Offer &one, const Offer &other) noexcept nogil:
    if one.log_prob != other.log_prob:
        return one.log_prob > other.log_prob
    return one.unit < other.unit
