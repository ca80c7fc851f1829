/* Poisson sampling by bytes. Marks fall on the stream of allocated bytes at random distances, and a
 * block with a mark on it is sampled. So a block's chance is 1 - exp(-size / mean), whatever came
 * before it, and no pattern of sizes can hide from the sampler. */
#pragma once

#include <linux/types.h>

#define MAX_SAMPLE_BYTES (1U << 30)
#define LOG_FRACTION_BITS 24
#define LN_2_IN_32_BITS 2977044472ULL

/* From a uniform random number, the whole bytes that pass before the next mark: exponential, with
 * the given mean. It has no floating point, and no branch for the verifier to follow. */
static inline __attribute__((always_inline)) __u64 sample_distance(__u32 random, __u64 mean)
{
    __u64 number = random | 1, halvings = 0;
    for (__u64 shift = 16; shift; shift /= 2) {
        __u64 step = -(((number >> (32 - shift)) - 1) >> 63) & shift;
        number <<= step;
        halvings += step;
    }
    /* The number now reads as 1.xxx, and each squaring gives one more bit of its logarithm. */
    __u64 fraction = 0;
    for (int bit = 0; bit < LOG_FRACTION_BITS; bit++) {
        number = number * number >> 31;
        fraction = fraction * 2 + (number >> 32);
        number >>= number >> 32;
    }
    __u64 minus_log2 = ((halvings + 1) << LOG_FRACTION_BITS) - fraction;
    return (minus_log2 * LN_2_IN_32_BITS >> 32) * mean >> LOG_FRACTION_BITS;
}
