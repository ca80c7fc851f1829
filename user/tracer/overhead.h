/* Estimates how much tracing slows a process, from what the probes did and what a trap costs. */
#pragma once

#include <stdint.h>

struct probe_work {
    uint64_t traps, frames;
    uint64_t range_events, page_events;
    uint64_t stack_copies;
};

/* The times cover the same period as the work. 100 means twice as slow. */
double overhead_percent(const struct probe_work *work, double trap_ns, double cpu_ns,
                        double wall_ns);
