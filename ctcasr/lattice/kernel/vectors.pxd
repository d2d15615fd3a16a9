# Cython is told that a vector is a number, so that it hands + - * to the C compiler unchanged.

cdef extern from "vectors.h" nogil:
    ctypedef double real
    ctypedef int whole  # an integer as wide as a real
    ctypedef double vec
    ctypedef int mask

    enum: LANES, GROUP
    const real INTEGERS
    double BY_PRECISION(double float32, double float64)

    void* new_block(size_t size)
    void free_block(void* block)
    Py_ssize_t vectors_for(size_t reals)
    vec splat(real x)
    vec load(const real* source)
    void store(real* destination, vec x)
    void prefetch(const void* address)
    mask less(vec a, vec b)
    mask same(const whole* a, const whole* b)
    vec zero_unless(mask m, vec x)
    vec choose(mask m, vec a, vec b)
    vec minus_magnitude(vec x)
    vec larger(vec a, vec b)
    vec smaller(vec a, vec b)
    mask lanes_from(int first)
    vec slide(vec a, vec b, int first)
    real sum_of_lanes(vec x)
    real largest_lane(vec x)
    void store_pairs(real* destination, vec a, vec b)
    void gather_pairs(const real* table, const whole* indices, vec* a, vec* b)
    vec exp2_near_zero(vec f)
    vec power_of_two(vec n)
    vec plain_exp(vec x)
    vec exponent_of(vec x)
    vec mantissa_of(vec x)
