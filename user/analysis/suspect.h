/* One watched process's RSS over time, and whom among many to trace. docs/hosts.md gives the rules.
 * Times are in seconds, on any one clock. */
#pragma once

#include "analysis/trend.h"

enum stage {
    STAGE_WATCHED,
    STAGE_MINIMAL,
    STAGE_FULL, /* at the level that the user asked for */
};

/* Zeroed, it has had no reading. */
struct suspect {
    double first_reading;
    uint64_t first_rss;
    struct calendar calendar;
    struct series series;
    struct trend trend;
    double pace, window; /* of the last trend that was growing */
    double grew_at;      /* when it was last growing, or clearly above... */
    uint64_t height;     /* ...this, its RSS then */

    enum stage stage;
    double staged_at;
    bool barred; /* it cannot be traced now, so its place goes to another */
};

void suspect_record(struct suspect *suspect, double now, uint64_t rss_bytes);

/* Sets the stage of each struct suspect, so that no more than `places` are traced. */
void suspects_review(const GPtrArray *suspects, unsigned places, double now);
