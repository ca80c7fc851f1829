/* Decides when a costly reading is due. Readings earn their CPU time at a fixed share of the time
 * that passes, and may save up a little, so that a small process is read for every report. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PACE_PERCENT 5

/* All zero before the first reading. */
struct pacer {
    double debt_ms; /* CPU time spent and not yet earned */
    double cost_ms; /* of the last reading */
    uint64_t read_ms, activity;
};

/* activity is any number that changes whenever the process or its books do. */
bool pacer_is_due(const struct pacer *pacer, uint64_t now_ms, uint64_t activity);
void pacer_record(struct pacer *pacer, uint64_t now_ms, uint64_t activity, double cost_ms);
