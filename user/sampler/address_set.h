/* A set of addresses with no lock. Only a block's owner adds or removes its address. The filter is
 * raised first and lowered last, so a fork or a signal in between can only cost a search. */
#pragma once

#include "sampler/state.h"

#include <stdbool.h>

#define GOLDEN_RATIO 0x9e3779b97f4a7c15
/* Short of 255, since threads may pass the test together. */
#define FILTER_LIMIT 192

static inline uint64_t spread(uint64_t number, unsigned bits)
{
    return number * GOLDEN_RATIO >> (64 - bits);
}

/* Neighbouring blocks share a cache line of the filter. */
static inline uint8_t *filter_of(struct address_set *set, uint64_t address)
{
    return &set->filter[(address ^ address >> FILTER_BITS) >> 4 & ((1 << FILTER_BITS) - 1)];
}

static inline bool address_set_may_hold(struct address_set *set, uint64_t address)
{
    return __atomic_load_n(filter_of(set, address), __ATOMIC_RELAXED);
}

static inline bool bucket_replace(struct bucket *bucket, uint64_t old, uint64_t new)
{
    for (int i = 0; i < BUCKET_SIZE; i++) {
        if (__atomic_load_n(&bucket->addresses[i], __ATOMIC_RELAXED) == old &&
            __sync_bool_compare_and_swap(&bucket->addresses[i], old, new))
            return true;
    }
    return false;
}

/* False if there is no room. */
static inline bool address_set_add(struct address_set *set, uint64_t address)
{
    uint8_t *count = filter_of(set, address);
    if (__atomic_load_n(count, __ATOMIC_RELAXED) >= FILTER_LIMIT)
        return false;
    __sync_fetch_and_add(count, 1);
    uint64_t near = spread(address, NEAR_BITS);
    if (bucket_replace(&set->near[near], 0, address))
        return true;
    __atomic_store_n(&set->overflowed[near], true, __ATOMIC_RELAXED);
    if (bucket_replace(&set->far[spread(address, FAR_BITS)], 0, address))
        return true;
    __sync_fetch_and_sub(count, 1);
    return false;
}

/* False if it was not there. */
static inline bool address_set_remove(struct address_set *set, uint64_t address)
{
    uint64_t near = spread(address, NEAR_BITS);
    bool found = address && (bucket_replace(&set->near[near], address, 0) ||
                             (__atomic_load_n(&set->overflowed[near], __ATOMIC_RELAXED) &&
                              bucket_replace(&set->far[spread(address, FAR_BITS)], address, 0)));
    if (found)
        __sync_fetch_and_sub(filter_of(set, address), 1);
    return found;
}
