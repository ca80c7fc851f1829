#include "tracer/reporter.h"

#include "snapshot/scope_snapshot.h"

#include <malloc.h>
#include <unistd.h>

/* A build runs thousands of short programs. Those that held the most stay in the reports. */
#define MAX_RETIRED 64

struct reporter {
    struct event_base *loop;
    struct outputs *outputs;
    struct studio studio;
    GThreadPool *thread;
    struct target *self;
    int64_t start_us;
    GArray *retired;                 /* struct entry */
    uint64_t max_retired_sites;      /* without those of the last to exit */
    scope_describer *describe_scope; /* or NULL */
    void *scope_context;
    struct kernel_observer *kernel; /* or NULL */
};

struct entry {
    uint32_t arrival;
    struct process_snapshot *process;
};

struct job {
    struct order order;
    GArray *subjects;
    struct scope_snapshot *scope;
    double elapsed_seconds;
    struct kernel_observer *kernel; /* or NULL */
    struct snapshot *snapshot;
    GError *error;
};

static uint64_t bytes_held(const struct process_snapshot *process)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < process->categories->len; i++)
        bytes += g_array_index(process->categories, struct category, i).malloc_bytes;
    return process->oom_killed ? UINT64_MAX : bytes;
}

static void entry_clear(void *entry)
{
    process_snapshot_unref(((struct entry *)entry)->process);
}

static uint64_t count_sites(const GArray *entries)
{
    uint64_t sites = 0;
    for (guint i = 0; i < entries->len; i++)
        sites += g_array_index(entries, struct entry, i).process->sites->len;
    return sites;
}

static uint64_t bytes_held_per_site(const struct process_snapshot *process)
{
    return process->sites->len ? bytes_held(process) / process->sites->len : UINT64_MAX;
}

static void drop_least(GArray *retired, uint64_t (*worth)(const struct process_snapshot *))
{
    const struct entry *entries = (const void *)retired->data;
    guint least = 0;
    for (guint i = 1; i < retired->len; i++) {
        if (worth(entries[i].process) < worth(entries[least].process))
            least = i;
    }
    g_array_remove_index(retired, least);
}

static void retire(struct reporter *reporter, struct entry entry)
{
    GArray *retired = reporter->retired;
    while (count_sites(retired) > reporter->max_retired_sites)
        drop_least(retired, bytes_held_per_site);
    if (retired->len == MAX_RETIRED)
        drop_least(retired, bytes_held);
    process_snapshot_ref(entry.process);
    g_array_append_val(retired, entry);
}

static int compare_arrival(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static void complete_scope(struct snapshot *snapshot, const GArray *subjects)
{
    scope_snapshot_merge(snapshot->scope, snapshot->processes);
    if (scope_snapshot_add_own_cgroup(snapshot->scope))
        return;
    for (guint i = 0; i < subjects->len; i++)
        scope_snapshot_add_cgroup(snapshot->scope,
                                  g_array_index(subjects, struct subject, i).image->cgroup);
}

static struct snapshot *take_snapshot(struct reporter *reporter, const struct job *job)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    for (guint i = 0; i < job->subjects->len; i++) {
        const struct subject *subject = &g_array_index(job->subjects, struct subject, i);
        struct entry entry = {subject->arrival,
                              portrait_take(&reporter->studio, subject, job->order.fresh)};
        g_array_append_val(entries, entry);
        if (job->order.purpose == PURPOSE_RETIRE)
            retire(reporter, entry);
    }
    for (guint i = 0; job->order.purpose >= PURPOSE_ANSWER && i < reporter->retired->len; i++) {
        const struct entry *entry = &g_array_index(reporter->retired, struct entry, i);
        process_snapshot_ref(entry->process);
        g_array_append_vals(entries, entry, 1);
    }
    g_array_sort(entries, compare_arrival);

    struct snapshot *snapshot = snapshot_new();
    snapshot->elapsed_seconds = job->elapsed_seconds;
    snapshot->unix_time_ms = g_get_real_time() / 1000;
    if (reporter->self)
        snapshot->tracer_rss_bytes = target_status_number(reporter->self, "VmRSS") * 1024;
    for (guint i = 0; i < entries->len; i++)
        g_ptr_array_add(snapshot->processes, g_array_index(entries, struct entry, i).process);
    if (job->kernel)
        g_ptr_array_add(snapshot->processes,
                        kernel_observer_take(job->kernel, reporter->studio.symbolizer,
                                             g_get_monotonic_time() / 1000));
    snapshot->scope = job->scope;
    if (snapshot->scope)
        complete_scope(snapshot, job->subjects);
    return snapshot;
}

static void finish_job(void *data)
{
    g_autofree struct job *job = data;
    if (job->order.done)
        job->order.done(job->snapshot, job->error, job->order.context);
    snapshot_unref(job->snapshot);
    g_clear_error(&job->error);
}

static void do_job(void *data, void *context)
{
    struct job *job = data;
    struct reporter *reporter = context;
    job->snapshot = take_snapshot(reporter, job);
    g_array_unref(job->subjects);
    if (job->order.purpose == PURPOSE_REPORT) {
        outputs_write(reporter->outputs, job->snapshot, &job->error);
        /* A report's peak is not ours to keep while we wait for the next. */
        malloc_trim(0);
    }
    errand_send(reporter->loop, finish_job, job);
}

struct reporter *reporter_start(struct event_base *loop, struct outputs *outputs,
                                const struct observer_options *options, uint64_t max_retired_sites)
{
    struct reporter *reporter = g_new(struct reporter, 1);
    *reporter = (struct reporter){
        .loop = loop,
        .outputs = outputs,
        .studio = {symbolizer_new(), *options},
        .thread = g_thread_pool_new(do_job, reporter, 1, TRUE, NULL),
        .self = target_open(getpid(), NULL),
        .retired = g_array_new(FALSE, FALSE, sizeof(struct entry)),
        .max_retired_sites = max_retired_sites,
    };
    g_array_set_clear_func(reporter->retired, entry_clear);
    reporter_start_clock(reporter);
    return reporter;
}

void reporter_stop(struct reporter *reporter)
{
    g_thread_pool_free(reporter->thread, FALSE, TRUE);
    g_clear_pointer(&reporter->kernel, kernel_observer_free);
    symbolizer_free(reporter->studio.symbolizer);
    g_clear_pointer(&reporter->self, target_unref);
    g_array_unref(reporter->retired);
    g_free(reporter);
}

void reporter_order(struct reporter *reporter, struct order order, GArray *subjects, bool are_all)
{
    struct job job = {
        .order = order,
        .subjects = subjects,
        .kernel = are_all ? reporter->kernel : NULL,
        .elapsed_seconds = (double)(g_get_monotonic_time() - reporter->start_us) / G_USEC_PER_SEC,
    };
    if (reporter->describe_scope && order.purpose >= PURPOSE_ANSWER)
        job.scope = reporter->describe_scope(reporter->scope_context);
    g_thread_pool_push(reporter->thread, g_memdup2(&job, sizeof job), NULL);
}

unsigned reporter_backlog(const struct reporter *reporter)
{
    return g_thread_pool_unprocessed(reporter->thread);
}

void reporter_set_scope(struct reporter *reporter, scope_describer *describe, void *context)
{
    reporter->describe_scope = describe;
    reporter->scope_context = context;
}

void reporter_set_kernel(struct reporter *reporter, struct kernel_observer *kernel)
{
    reporter->kernel = kernel;
}

void reporter_start_clock(struct reporter *reporter)
{
    reporter->start_us = g_get_monotonic_time();
}
