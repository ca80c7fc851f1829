#include "tracer/hurry.h"

#include <sched.h>

#define PERIOD_US 1000000
#define BUDGET_US (PERIOD_US / 4)

void hurry_ask(struct hurry *hurry, int64_t now_us)
{
    hurry->wanted_until_us = now_us + PERIOD_US;
}

bool hurry_account(struct hurry *hurry, int64_t began_us, int64_t now_us)
{
    if (began_us - hurry->period_start_us >= PERIOD_US) {
        hurry->period_start_us = began_us;
        hurry->spent_us = 0;
    }
    bool was_on = hurry->is_on;
    if (was_on)
        hurry->spent_us += now_us - began_us;
    hurry->is_on = now_us < hurry->wanted_until_us && hurry->spent_us < BUDGET_US;
    return hurry->is_on != was_on;
}

void hurry_apply(const struct hurry *hurry)
{
    int policy = hurry->is_on ? SCHED_FIFO : SCHED_OTHER;
    sched_setscheduler(0, policy, &(struct sched_param){sched_get_priority_min(policy)});
}
