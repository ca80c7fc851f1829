#include "snapshot/pacer.h"

#include <math.h>

#define ALLOWANCE_MS 500
/* The kernel can change an idle process too, as when it gathers huge pages. */
#define IDLE_PERCENT 0.1

static double debt_at(const struct pacer *pacer, uint64_t now_ms)
{
    return fmax(0, pacer->debt_ms - (double)(now_ms - pacer->read_ms) * PACE_PERCENT / 100);
}

bool pacer_is_due(const struct pacer *pacer, uint64_t now_ms, uint64_t activity)
{
    if (activity == pacer->activity &&
        (double)(now_ms - pacer->read_ms) * IDLE_PERCENT / 100 < pacer->cost_ms)
        return false;
    return debt_at(pacer, now_ms) <= ALLOWANCE_MS;
}

void pacer_record(struct pacer *pacer, uint64_t now_ms, uint64_t activity, double cost_ms)
{
    *pacer = (struct pacer){debt_at(pacer, now_ms) + cost_ms, cost_ms, now_ms, activity};
}
