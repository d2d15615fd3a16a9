/* Which vector instructions the CPU has and the system allows, as in Intel's manual, volume 1,
 * sections 14.3 and 15.2. __builtin_cpu_supports would need a runtime library that Zig lacks. */
#pragma once

#ifdef __x86_64__
#include <cpuid.h>

/* `features` are bits of leaf 7's EBX, and `states` the registers that the system must save. */
static int cpu_has(unsigned features, unsigned states) {
    const unsigned basics = bit_OSXSAVE | bit_AVX | bit_FMA;
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basics) != basics) return 0;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & states) != states) return 0;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & features) == features;
}
#define cpu_has_avx2() cpu_has(bit_AVX2, 0x06)
#define cpu_has_avx512() cpu_has(bit_AVX512F | bit_AVX512DQ, 0xe6)
#else
#define cpu_has_avx2() 0
#define cpu_has_avx512() 0
#endif
