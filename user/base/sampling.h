/* From sampled blocks to estimates. A block that had the chance p of being sampled stands for 1 / p
 * blocks like it, which makes every sum unbiased. See bpf/sample_distance.h for the chance. */
#pragma once

#include "base/units.h"

/* How many blocks a sampled one stands for; 1 if sample_bytes is 0. */
double sampling_weight(uint64_t size, uint64_t sample_bytes);

/* A figure of the block, for all that it stands for. With a weight of 1 it stays exact. */
static inline uint64_t sampling_scale(uint64_t figure, double weight)
{
    return weight > 1 ? (uint64_t)((double)figure * weight + 0.5) : figure;
}

/* What the block adds to the variance of an estimate of bytes. */
static inline double sampling_variance(uint64_t size, double weight)
{
    return (double)size * (double)size * weight * (weight - 1);
}

/* The true bytes lie within this much of the estimate at least 19 times in 20. 0 if it is exact. */
uint64_t sampling_margin(uint64_t bytes, double variance);
/* " ±12%", to follow the figure; "" if it is exact. */
struct figure sampling_margin_text(uint64_t bytes, double variance);
