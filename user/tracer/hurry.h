/*
 * The booking thread's priority. Until it has learned the rules for a new stack, each allocation
 * there sends a copy of the stack, and a busy thread fills the ring with those in milliseconds. So
 * it runs at the lowest real-time priority while copies come, for a bounded share of its time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct hurry {
    int64_t wanted_until_us;
    int64_t period_start_us, spent_us;
    bool is_on;
};

/* Copies of stacks have come, or are about to. */
void hurry_ask(struct hurry *hurry, int64_t now_us);

/* Takes in the times of a piece of work, and sets `is_on`. Returns whether that changed. */
bool hurry_account(struct hurry *hurry, int64_t began_us, int64_t now_us);

/* Gives the calling thread the priority that `is_on` stands for. */
void hurry_apply(const struct hurry *hurry);
