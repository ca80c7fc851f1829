/* The growing sites, gathered by their likely cause, with the evidence on it. */
#pragma once

#include "analysis/calls.h"

struct cause {
    struct site_sum sum;
    bool is_one_call;          /* all of its sites are inside one library call */
    const struct frame *under; /* else the nearest caller that they share; NULL for one site */
    const struct frame *adder; /* a function on their stacks that adds to a collection, or NULL */
    uint64_t older_bytes;      /* see causes_older_bytes() */
};

/* A new array of struct cause, fastest first. The sites must be in rank order. */
GArray *causes_of(const struct process_snapshot *process);

/* The untraced memory that has the very size of the site's blocks or mappings, and so was probably
 * made there before the attach. */
uint64_t causes_older_bytes(const struct process_snapshot *process, const struct site *site);
