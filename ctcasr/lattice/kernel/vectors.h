/* The vector primitives under the loss's kernel, in gcc's and clang's vector extensions.
 *
 * The compiler's flags decide the width: 64 bytes with AVX-512, 32 with AVX2 and otherwise 16,
 * which is SSE2 or NEON. Defining VECTOR_BYTES forces a width on any machine, for testing.
 * float64 has two lanes, unless KERNEL_ANY_WIDTH is defined.
 */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(KERNEL_FLOAT64) && !defined(KERNEL_ANY_WIDTH)
#undef VECTOR_BYTES
#define VECTOR_BYTES 16
#elif !defined(VECTOR_BYTES)
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#endif

#ifdef KERNEL_FLOAT64
typedef double real;
typedef int64_t whole;
typedef uint64_t raw;
#define REAL_BYTES 8
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
#define BY_PRECISION(float32, float64) (float64)
#else
typedef float real;
typedef int32_t whole;
typedef uint32_t raw;
#define REAL_BYTES 4
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
#define BY_PRECISION(float32, float64) (float32)
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)
#define GROUP (16 / REAL_BYTES) /* A few lanes: a number that divides LANES at every width. */
#define PRIMITIVE static inline __attribute__((always_inline))
#define EACH_LANE(i) _Pragma("GCC unroll 16") for (int i = 0; i < LANES; i++)
#define EACH_HALVING(d) _Pragma("GCC unroll 4") for (int d = LANES / 2; d; d /= 2)

/* From here up, neighbouring reals are 1 apart, and the low bits of one hold an integer. */
#define INTEGERS ((real)((raw)1 << FRACTION_BITS))

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef whole mask __attribute__((vector_size(VECTOR_BYTES)));
typedef raw bits __attribute__((vector_size(VECTOR_BYTES)));
typedef vec unaligned_vec __attribute__((aligned(REAL_BYTES)));
typedef mask unaligned_mask __attribute__((aligned(REAL_BYTES)));

/* Memory that begins on a cache line, or NULL. */
#ifdef _WIN32
#include <malloc.h>
#define new_block(bytes) _aligned_malloc(bytes, 64)
#define free_block _aligned_free
#else
PRIMITIVE void *new_block(size_t bytes) {
    void *block;
    return posix_memalign(&block, 64, bytes) ? NULL : block;
}
#define free_block free
#endif

PRIMITIVE ptrdiff_t vectors_for(size_t reals) { return (reals + LANES - 1) / LANES; }

PRIMITIVE vec splat(real x) { return x - (vec){0}; }
PRIMITIVE vec load(const real *from) { return *(const unaligned_vec *)from; }
PRIMITIVE void store(real *to, vec x) { *(unaligned_vec *)to = x; }
PRIMITIVE void prefetch(const void *address) { __builtin_prefetch(address); }

PRIMITIVE mask less(vec a, vec b) { return (mask)(a < b); }
PRIMITIVE mask same(const whole *a, const whole *b) {
    return (mask)(*(const unaligned_mask *)a == *(const unaligned_mask *)b);
}
PRIMITIVE vec minus_magnitude(vec x) { return (vec)((bits)x | (bits)splat(-0.0)); }
PRIMITIVE vec zero_unless(mask m, vec x) { return (vec)(m & (mask)x); }
PRIMITIVE vec choose(mask m, vec a, vec b) { return (vec)((m & (mask)a) | (~m & (mask)b)); }

/* The larger or smaller of each pair of lanes, and b's where a's is NaN. */
#if defined(__AVX512F__) && VECTOR_BYTES == 64
#define larger BY_PRECISION(_mm512_max_ps, _mm512_max_pd)
#define smaller BY_PRECISION(_mm512_min_ps, _mm512_min_pd)
#elif defined(__AVX2__) && VECTOR_BYTES == 32
#define larger BY_PRECISION(_mm256_max_ps, _mm256_max_pd)
#define smaller BY_PRECISION(_mm256_min_ps, _mm256_min_pd)
#elif defined(__SSE2__) && VECTOR_BYTES == 16
#define larger BY_PRECISION(_mm_max_ps, _mm_max_pd)
#define smaller BY_PRECISION(_mm_min_ps, _mm_min_pd)
#elif defined(__aarch64__) && VECTOR_BYTES == 16 && REAL_BYTES == 4
#define larger vmaxnmq_f32
#define smaller vminnmq_f32
#else
PRIMITIVE vec larger(vec a, vec b) { return choose(less(b, a), a, b); }
PRIMITIVE vec smaller(vec a, vec b) { return choose(less(a, b), a, b); }
#endif

PRIMITIVE mask lanes(void) {
    mask numbers = {0};
    EACH_LANE(i) numbers[i] = i;
    return numbers;
}
PRIMITIVE mask lanes_from(int first) { return (mask)(lanes() >= first); }

/* Lanes picked from a and then b laid end to end. The picks are constants once this is inlined. */
PRIMITIVE vec shuffle(vec a, vec b, mask picks) {
#ifdef __clang__
    vec x = a;
    EACH_LANE(i) x[i] = picks[i] < LANES ? a[picks[i] % LANES] : b[picks[i] % LANES];
    return x;
#else
    return __builtin_shuffle(a, b, picks);
#endif
}

/* The LANES lanes of a and then b that begin at lane `first`. */
PRIMITIVE vec slide(vec a, vec b, int first) { return shuffle(a, b, lanes() + first); }

PRIMITIVE real sum_of_lanes(vec x) {
    EACH_HALVING(d) x += shuffle(x, x, lanes() ^ d);
    return x[0];
}

PRIMITIVE real largest_lane(vec x) {
    EACH_HALVING(d) x = larger(x, shuffle(x, x, lanes() ^ d));
    return x[0];
}

/* Store a[0], b[0], a[1], b[1] and so on. */
PRIMITIVE void store_pairs(real *to, vec a, vec b) {
    mask picks = (lanes() >> 1) + (lanes() & 1) * LANES;
    store(to, shuffle(a, b, picks));
    store(to + LANES, shuffle(a, b, picks + LANES / 2));
}

/* Lane i of *a and *b gets pair number indices[i]. The gather instructions are slower than plain
 * loads on many CPUs, so a pair of float32 is loaded as one float64. */
PRIMITIVE void gather_pairs(const real *table, const whole *indices, vec *a, vec *b) {
#if REAL_BYTES == 8
    vec first = load(table + 2 * indices[0]), second = load(table + 2 * indices[1]);
    mask picks = lanes() * 2;
#else
    typedef double pair __attribute__((may_alias));
    typedef double pairs __attribute__((vector_size(VECTOR_BYTES)));
    const volatile whole *index = indices; /* Or clang loads a vector and takes it apart. */
    /* Of every four lanes, two go to each half, so that sorting them crosses no 16-byte block. */
#define TWO(i) ((const pair *)table)[index[i]], ((const pair *)table)[index[i + 1]]
#if LANES == 16
#define HALF(i) (vec)(pairs){TWO(i), TWO(i + 4), TWO(i + 8), TWO(i + 12)}
#elif LANES == 8
#define HALF(i) (vec)(pairs){TWO(i), TWO(i + 4)}
#else
#define HALF(i) (vec)(pairs){TWO(i)}
#endif
    vec first = HALF(0), second = HALF(2);
    mask picks = (lanes() & ~3) + (lanes() & 1) * 2 + (lanes() & 2) * (LANES / 2);
#endif
    *a = shuffle(first, second, picks);
    *b = shuffle(first, second, picks + 1);
}

/* 2^f for |f| <= 1/2, exact at 0. */
PRIMITIVE vec exp2_near_zero(vec f) {
#if REAL_BYTES == 8
    /* Taylor's series, to within a tenth of the last bit. */
    vec x = splat(1);
    _Pragma("GCC unroll 13") for (int n = 13; n; n--) x = 1 + x * (f * (0.6931471805599453 / n));
    return x;
#else
    /* The quintic of least relative error, which is 1.1e-7. */
    vec x = 0.0555073358f + f * (0.00967151299f + f * 0.00132647273f);
    return 1 + f * (0.693147004f + f * (0.240222424f + f * x));
#endif
}

/* 2^n, for integers n within the range of normal numbers. */
PRIMITIVE vec power_of_two(vec n) {
    return (vec)((bits)(n + (INTEGERS + EXPONENT_BIAS)) << FRACTION_BITS);
}

/* e^x for x <= 0, -inf included. It is exactly 0 where it would be below the normal numbers. */
PRIMITIVE vec plain_exp(vec x) {
    const real log2_e = 1.4426950408889634, rounder = INTEGERS + EXPONENT_BIAS;
    x = larger(x, splat(-EXPONENT_BIAS / log2_e));
    vec rounded = x * log2_e + rounder;
    vec power = (vec)((bits)rounded << FRACTION_BITS);
    return power * exp2_near_zero(x * log2_e - (rounded - rounder));
}

/* A positive normal x is mantissa_of(x), in [1, 2), times 2^exponent_of(x). */
PRIMITIVE vec exponent_of(vec x) {
    return (vec)((bits)x >> FRACTION_BITS | (bits)splat(INTEGERS)) - (INTEGERS + EXPONENT_BIAS);
}
PRIMITIVE vec mantissa_of(vec x) {
    return (vec)(((bits)x & (((raw)1 << FRACTION_BITS) - 1)) | (bits)splat(1));
}
