/* The sampler's memory, which follows its code in the process. It starts as zeros. The tracer fills
 * in the settings, and touches the rest only to clear the countdowns. */
#pragma once

#include "sampler/hooks.h"

#include <stdint.h>

#define SAMPLER_NAME "nmt-bpf-sampler"

#define COUNTDOWN_BITS 11
#define FILTER_BITS 16
#define NEAR_BITS 12
#define FAR_BITS 16
#define BUCKET_SIZE 8

/* What a process's allocator is. It never changes once the hooks are in use. */
struct sampler_allocator {
    uint64_t functions[HOOK_COUNT];
    /* A call from one of these ranges serves an outer call, which is the one that counts. */
    struct {
        uint64_t start, size;
    } insides[HOOK_COUNT];
};

struct sampler_settings {
    uint64_t active; /* else every call only passes through */
    uint64_t mean_bytes;
    uint64_t seed;
};

struct countdown {
    uint64_t left; /* the bytes before the next mark, plus 1; 0 if that is yet to be drawn */
    uint64_t random;
} __attribute__((aligned(64)));

struct bucket {
    uint64_t addresses[BUCKET_SIZE];
} __attribute__((aligned(64)));

/* The sampled blocks that are live. The far buckets stay untouched, and so take no memory, until
 * near ones overflow. */
struct address_set {
    uint8_t filter[1 << FILTER_BITS]; /* counts the addresses that share an index */
    uint8_t overflowed[1 << NEAR_BITS];
    struct bucket near[1 << NEAR_BITS], far[1 << FAR_BITS];
};

struct sampler_state {
    struct sampler_allocator allocator;
    struct sampler_settings settings;
    uint64_t dropped; /* samples for which the set had no room */
    struct countdown countdowns[1 << COUNTDOWN_BITS];
    struct address_set sampled;
};
