#include "tracer/overhead.h"

#include "base/units.h"

#include <string.h>
#include <time.h>

#define NS_PER_MS 1000000

struct meter_mark meter_read(const struct meter *meter, const struct process_state *state,
                             struct target *target)
{
    struct meter_mark mark = {g_get_monotonic_time() * 1000, meter->marks[0].cpu_ns,
                              state->cost_ns};
    clockid_t clock;
    struct timespec time;
    /* Once it has exited, its pid may be another's. */
    if (!clock_getcpuclockid(target_pid(target), &clock) && !clock_gettime(clock, &time) &&
        !state->exited)
        mark.cpu_ns = time.tv_sec * 1000000000ULL + time.tv_nsec;
    return mark;
}

void meter_restart(struct meter *meter, struct meter_mark now)
{
    meter->start = now;
    for (int i = 0; i < METER_MARKS; i++) {
        meter->marks[i] = now;
        meter->marks[i].wall_ns -= (uint64_t)i * METER_POLL_MS * NS_PER_MS;
    }
}

void meter_add(struct meter *meter, struct meter_mark now)
{
    memmove(meter->marks + 1, meter->marks, sizeof meter->marks - sizeof now);
    meter->marks[0] = now;
}

double overhead_percent(struct meter_mark from, struct meter_mark to)
{
    double cost = (double)(to.cost_ns - from.cost_ns);
    /* A process that mostly waits is delayed only by the cost's share of the clock. */
    double total = (double)MAX(to.cpu_ns - from.cpu_ns, to.wall_ns - from.wall_ns);
    if (cost == 0)
        return 0;
    return total > cost ? MIN(100 * cost / (total - cost), MAX_SLOWDOWN_PERCENT)
                        : MAX_SLOWDOWN_PERCENT;
}
