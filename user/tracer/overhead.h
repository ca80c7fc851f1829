/* Estimates how much tracing slows a process, from the time that the probes say they took. */
#pragma once

#include "events.h"
#include "target/target.h"

#define METER_POLL_MS 200
#define METER_MARKS 8

struct meter_mark {
    uint64_t wall_ns, cpu_ns, cost_ns;
};

struct meter {
    struct meter_mark start;
    struct meter_mark marks[METER_MARKS]; /* one from each poll, the newest first */
    bool warned;
};

struct meter_mark meter_read(const struct meter *meter, const struct process_state *state,
                             struct target *target);
/* From now on. The time before counts as a time of no cost. */
void meter_restart(struct meter *meter, struct meter_mark now);
void meter_add(struct meter *meter, struct meter_mark now);

/* 100 means twice as slow. It is at most MAX_SLOWDOWN_PERCENT. */
double overhead_percent(struct meter_mark from, struct meter_mark to);
