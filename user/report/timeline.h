/* Resident bytes by category over time, for charts. Its size is bounded: as it fills, neighbouring
 * points merge into the higher one, so a peak is never lost. For one thread's use. */
#pragma once

#include "snapshot/snapshot.h"

#define TIMELINE_POINTS 400

struct timeline_value {
    uint64_t serial;      /* of the process */
    const char *category; /* a GRefString */
    uint64_t resident;
};

struct timeline_point {
    double elapsed_seconds;
    uint64_t rss_bytes;
    GArray *values; /* struct timeline_value, of the processes that had not exited */
};

struct timeline {
    GArray *points;  /* struct timeline_point, oldest first */
    unsigned stride; /* snapshots per point */
    unsigned merged; /* into the last point so far */
};

struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline);

void timeline_add(struct timeline *timeline, const struct snapshot *snapshot);
