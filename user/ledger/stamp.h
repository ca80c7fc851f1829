/* A stamp says when something was born, and on which side of the last loss.
 *
 * Stamps follow the time, in steps finer than a millisecond, and each loss takes one step of its
 * own. So one comparison tells exactly whether a block is in doubt, and a block needs no flag that
 * a loss would have to go round and set. Stamp 0 is before every loss. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define STAMPS_PER_MS 8
#define STAMP_BITS 42 /* 17 years */

struct stamp_clock {
    uint64_t now;  /* the stamp of what is born now */
    uint64_t loss; /* the first stamp after the last loss */
    uint64_t first_ms, latest_ms;
    bool started;
};

#define STAMP_CLOCK_INIT ((struct stamp_clock){.now = 1, .loss = 1})

static inline void stamp_clock_advance(struct stamp_clock *clock, uint64_t now_ms)
{
    if (!clock->started)
        clock->first_ms = now_ms;
    clock->started = true;
    clock->latest_ms = MAX(clock->latest_ms, now_ms);
    clock->now = MAX(clock->now, 1 + (clock->latest_ms - clock->first_ms) * STAMPS_PER_MS);
}

static inline void stamp_clock_mark_loss(struct stamp_clock *clock)
{
    clock->loss = ++clock->now;
}

static inline bool stamp_in_doubt(const struct stamp_clock *clock, uint64_t stamp)
{
    return stamp < clock->loss;
}

/* A burst of losses can push stamps ahead of the time, but nothing is born in the future. */
static inline uint64_t stamp_to_ms(const struct stamp_clock *clock, uint64_t stamp)
{
    return MIN(clock->first_ms + (stamp - 1) / STAMPS_PER_MS, clock->latest_ms);
}
