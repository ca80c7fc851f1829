#include "snapshot/observer.h"

#include "analysis/categories.h"
#include "base/units.h"
#include "runtime/runtime.h"
#include "snapshot/notes.h"
#include "snapshot/pacer.h"

#include <time.h>

struct observer {
    struct target *target;
    struct symbolizer *symbolizer;
    struct observer_options options;
    GArray *origins;
    struct link_name *link; /* or NULL */
    struct pacer pacer;
    struct reading *reading; /* the last that worked, or NULL */
    struct census *census;
    enum level read_level;
    bool was_minimal;           /* calls to the allocator went unseen for a while */
    uint64_t least_unexplained; /* since the level last changed */
};

struct observer *observer_new(struct target *target, struct symbolizer *symbolizer,
                              const struct observer_options *options)
{
    struct observer *observer = g_new0(struct observer, 1);
    observer->target = target_ref(target);
    observer->symbolizer = symbolizer;
    observer->options = *options;
    observer->origins = origins_new();
    return observer;
}

void observer_free(struct observer *observer)
{
    g_clear_pointer(&observer->reading, reading_free);
    g_clear_pointer(&observer->census, census_free);
    g_clear_pointer(&observer->link, link_name_free);
    g_array_unref(observer->origins);
    target_unref(observer->target);
    g_free(observer);
}

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

/* The CPU time of a thread that is running lags by a tick, and the kernel may reclaim pages from
 * one that is not, so the sizes and the books count too. */
static uint64_t measure_activity(const struct observer *observer, const struct ledger_cut *cut)
{
    clockid_t clock;
    uint64_t activity =
        clock_getcpuclockid(target_pid(observer->target), &clock) == 0 ? clock_ns(clock) : 0;
    g_autofree char *sizes = target_read_proc(observer->target, "statm");
    activity = activity * 31 + g_str_hash(sizes ? sizes : "");
    for (guint i = 0; i < cut->sites->len; i++) {
        const struct site_totals *site = &g_array_index(cut->sites, struct site_totals, i);
        activity = (activity * 31 + site->total_count) * 31 + site->live_bytes;
    }
    return activity;
}

static void restart_census(struct observer *observer, const struct observation *observation,
                           const struct ledger_cut *cut)
{
    g_clear_pointer(&observer->census, census_free);
    observer->census = census_new(cut, &observer->options, observation->now_ms);
}

static bool read_process(struct observer *observer, const struct observation *observation,
                         const struct ledger_cut *cut, uint64_t activity)
{
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    restart_census(observer, observation, cut);
    struct reading_request request = {
        .target = observer->target,
        .rules = observer->options.rules,
        .observation = observation,
        .cut = cut,
        .origins = observer->origins,
        .census = observer->census,
        .previous = observer->reading,
        .saw_every_call = !observer->was_minimal && !observer->options.sample_bytes &&
                          !observation->lost_blocks && !cut->statistics.refused,
    };
    struct reading *reading = reading_take(&request, NULL);
    if (!reading)
        return false;

    uint64_t unexplained = notes_unexplained(reading, observation);
    if (!observer->reading || observer->read_level != observation->level ||
        unexplained < observer->least_unexplained)
        observer->least_unexplained = unexplained;
    g_clear_pointer(&observer->reading, reading_free);
    observer->reading = reading;
    observer->read_level = observation->level;
    pacer_record(&observer->pacer, observation->now_ms, activity,
                 (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) / 1e6);
    return true;
}

/* Brings the reading and the census up to date as far as is due. Returns whether the process may
 * have changed since the reading. */
static bool refresh(struct observer *observer, const struct observation *observation,
                    const struct ledger_cut *cut)
{
    if (!observation->ended) {
        uint64_t activity = measure_activity(observer, cut);
        /* Blocks come of age even in an idle process. */
        if (observer->options.older_ms || observer->options.list_blocks)
            activity += observation->now_ms;
        if (observer->reading && !observation->fresh &&
            observer->read_level == observation->level &&
            !pacer_is_due(&observer->pacer, observation->now_ms, activity))
            return activity != observer->pacer.activity;
        if (read_process(observer, observation, cut, activity))
            return false;
    }
    restart_census(observer, observation, cut);
    if (observation->ledger)
        ledger_visit_blocks(observation->ledger, census_add_blocks, observer->census);
    return true;
}

static void describe_process(const struct observer *observer, const struct observation *observation,
                             const struct ledger_statistics *books,
                             struct process_snapshot *process)
{
    process->pid = target_pid(observer->target);
    process->inner_pid = target_inner_pid(observer->target);
    process->level = observation->level;
    process->sample_bytes = observer->options.sample_bytes;
    process->exited = observation->ended;
    process->from_start = observation->from_start;
    process->statistics = (struct tracing_statistics){
        .lost_events = books->refused,
        .unknown_frees = books->unknown_frees,
        .missed_frees = books->missed_frees,
        .blocks = books->blocks,
        .block_slots = books->block_slots,
        .ledger_bytes = books->memory_bytes,
    };
    for (guint i = 0; observation->allocators && i < observation->allocators->len; i++) {
        const struct allocator *allocator = observation->allocators->pdata[i];
        const char *name = process_snapshot_string(process, allocator->name);
        if (!g_ptr_array_find(process->allocators, name, NULL))
            g_ptr_array_add(process->allocators, (char *)name);
    }
}

static void consult_runtimes(const struct observation *observation,
                             struct process_snapshot *process)
{
    const GPtrArray *runtimes = observation->runtimes;
    for (guint i = 0; runtimes && i < runtimes->len; i++) {
        struct runtime *runtime = runtimes->pdata[i];
        if (runtime->type->describe && !process->runtime)
            process->runtime = process_snapshot_string(process, runtime->type->describe(runtime));
        if (runtime->type->correct)
            runtime->type->correct(runtime, process, observation->ledger);
    }
}

static void cut_books(struct ledger *ledger, struct ledger_cut *cut)
{
    if (ledger)
        ledger_cut(ledger, cut);
    else
        *cut = (struct ledger_cut){.sites = g_array_new(FALSE, FALSE, sizeof(struct site_totals)),
                                   .regions = g_array_new(FALSE, FALSE, sizeof(struct span))};
}

struct process_snapshot *observer_take(struct observer *observer,
                                       const struct observation *observation)
{
    struct ledger_cut cut;
    cut_books(observation->ledger, &cut);
    if (!observer->census && !observation->ended)
        observer->link = link_name_find(observer->target, observation->modules);
    origins_update(observer->origins, &cut, observer->target, observer->symbolizer, observer->link,
                   observer->options.rules, observation);
    observer->was_minimal |= observation->level == LEVEL_MINIMAL;
    bool is_stale = refresh(observer, observation, &cut);

    struct figures_source source = {observation,       &cut,    observer->origins, observer->census,
                                    observer->reading, is_stale};
    struct process_snapshot *process = process_snapshot_new();
    describe_process(observer, observation, &cut.statistics, process);
    figures_fill(&source, process);
    uint64_t unexplained =
        observer->reading ? notes_unexplained(observer->reading, observation) : 0;
    notes_add(&source, minus_or_zero(unexplained, observer->least_unexplained), process);
    consult_runtimes(observation, process);
    if (observation->level == LEVEL_SUMMARY)
        g_array_set_size(process->sites, 0);
    categories_finish(process);
    ledger_cut_clear(&cut);
    return process;
}
