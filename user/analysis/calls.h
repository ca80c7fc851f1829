/* One call into a library may allocate at dozens of sites. Whoever made the call sees one thing. */
#pragma once

#include "snapshot/snapshot.h"

struct site_sum {
    struct site site; /* the first in rank, with the figures of all; it owns nothing */
    unsigned count;
};

void site_sum_add(struct site_sum *sum, const struct site *site);

/* Whether both lie inside the same library call, made from the same stack. */
bool calls_are_same(const struct site *a, const struct site *b);

/* From const struct site * in rank order to a new array of struct site_sum in rank order, in which
 * the sites of one call that have the same verdict are one. */
GArray *calls_merge(const GPtrArray *sites);
