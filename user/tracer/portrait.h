/* One traced process's snapshot: the observer's view, with what only the tracer knows. For the
 * report thread's use. */
#pragma once

#include "tracer/image.h"

/* A process as the event loop knew it when it asked for a snapshot. */
struct subject {
    struct image *image; /* a reference */
    uint32_t arrival;    /* reports list processes in this order */
    enum level level;
    bool ended, oom_killed;
    uint64_t stacks_dropped; /* as in struct process_state */
    double overhead_percent;
    uint64_t time_ms;
};

struct studio {
    struct symbolizer *symbolizer;
    struct observer_options observer;
};

/* Returns a new process snapshot, and adds it to the image's history. */
struct process_snapshot *portrait_take(const struct studio *studio, const struct subject *subject,
                                       bool fresh);
