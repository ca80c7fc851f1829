#include "tracer/governor.h"

#include "base/text.h"
#include "base/units.h"

#define WARNING_PERCENT 25
/* The cost is averaged over this many polls: as long as may be, so that a brief burst passes, while
 * a warning still comes within a second and a step down within two. */
#define WARNING_POLLS 4
#define BUDGET_POLLS METER_MARKS

static void step_down(struct roster *roster, struct process *process, const char *slowdown,
                      double budget)
{
    pid_t pid = (pid_t)process->state->pid;
    g_autoptr(GError) error = NULL;
    if (!roster_set_level(roster, pid, LEVEL_MINIMAL, &error)) {
        /* With no page faults to go by there are still its mappings, and the budget comes first. */
        text_message("nmt-bpf: %s", error->message);
        process_set_level(process, LEVEL_MINIMAL, NULL);
    }
    uint64_t watched_ms = g_get_monotonic_time() / 1000 - process->image->start_ms;
    image_note(process->image,
               "Stepped down to level minimal after %s, when tracing slowed it by %s and the "
               "budget was %g%%. Malloc figures are as of then.",
               units_time((double)watched_ms / 1000).text, slowdown, budget);
    text_message("nmt-bpf: tracing slowed pid %d by %s, over the budget of %g%%; stepped down to "
                 "level minimal, keeping its malloc figures as of now",
                 pid, slowdown, budget);
}

static void warn(struct process *process, const char *slowdown, const struct config *config)
{
    process->meter.warned = true;
    const char *advice = "it faults on pages or maps memory very often, and no level costs less";
    if (process->level != LEVEL_MINIMAL)
        advice =
            config->inject
                ? "a larger --sample and --level minimal cost less, and --max-overhead sets a limit"
            : config->sample_bytes
                ? "--inject and --level minimal cost less, and --max-overhead sets a limit"
                : "--inject, --sample and --level minimal cost less, and --max-overhead sets a "
                  "limit";
    text_message("nmt-bpf: tracing slows pid %u by %s; %s", process->state->pid, slowdown, advice);
}

static void check(struct roster *roster, struct process *process, const struct config *config)
{
    struct meter *meter = &process->meter;
    struct meter_mark now = process_read_meter(process);
    double budget = config->max_overhead;
    int polls = budget > 0 ? BUDGET_POLLS : WARNING_POLLS;
    double average = overhead_percent(meter->marks[polls - 1], now);
    double latest = overhead_percent(meter->marks[0], now);
    meter_add(meter, now);
    if (average <= (budget > 0 ? budget : WARNING_PERCENT))
        return;

    struct figure slowdown = units_slowdown(MAX(average, latest));
    if (budget > 0 && process->level != LEVEL_MINIMAL)
        step_down(roster, process, slowdown.text, budget);
    else if (!meter->warned)
        warn(process, slowdown.text, config);
}

void governor_poll(struct roster *roster, const struct config *config)
{
    const GPtrArray *processes = roster_processes(roster);
    for (guint i = 0; i < processes->len; i++) {
        struct process *process = processes->pdata[i];
        if (process->started)
            check(roster, process, config);
    }
}
