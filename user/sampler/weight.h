/* The bytes that a sampled block stands for: size / (1 - exp(-size / mean)). Floating point would
 * change the program's exception flags, so this is size + mean / h(size / mean) in fixed point,
 * where h(x) = (exp(x) - 1) / x has a series with no negative term. */
#pragma once

#include <stdint.h>

#define WEIGHT_FRACTION_BITS 20
/* A block of this many means is as good as certain to be sampled. */
#define CERTAIN_MEANS 16

static inline uint64_t weighted_bytes(uint64_t size, uint64_t mean)
{
    if (size >= CERTAIN_MEANS * mean)
        return size;
    uint64_t x = (size << WEIGHT_FRACTION_BITS) / mean, sum = 0;
    for (uint64_t term = 1 << WEIGHT_FRACTION_BITS, n = 2; term; n++) {
        sum += term;
        term = (term * x >> WEIGHT_FRACTION_BITS) / n;
    }
    return size + (mean << WEIGHT_FRACTION_BITS) / sum;
}
