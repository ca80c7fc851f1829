#include "tracer/overhead.h"

#include <glib.h>

/* Costs beyond the bare trap, as measured on a 2.6 GHz x86-64 virtual machine. */
#define TRAP_WORK_NS 60.0
#define FRAME_NS 10.0
#define RANGE_EVENT_NS 1500.0
#define PAGE_EVENT_NS 300.0
#define STACK_COPY_NS 2000.0

/* Where the probes take nearly all of the time, what is left is smaller than the error. */
#define LEAST_OWN_SHARE 0.01

double overhead_percent(const struct probe_work *work, double trap_ns, double cpu_ns,
                        double wall_ns)
{
    double cost = (double)work->traps * (trap_ns + TRAP_WORK_NS) + (double)work->frames * FRAME_NS +
                  (double)work->range_events * RANGE_EVENT_NS +
                  (double)work->page_events * PAGE_EVENT_NS +
                  (double)work->stack_copies * STACK_COPY_NS;
    /* A process that mostly waits is delayed only by the cost's share of the clock. */
    double total = MAX(cpu_ns, wall_ns);
    return total > 0 ? 100 * cost / MAX(total - cost, total * LEAST_OWN_SHARE) : 0;
}
