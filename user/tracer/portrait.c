#include "tracer/portrait.h"

#include "base/units.h"

#include <inttypes.h>

static struct process_snapshot *observe(const struct subject *subject, bool fresh)
{
    struct image *image = subject->image;
    g_autoptr(GArray) parts = image_mapped_parts(image);
    g_autoptr(GArray) modules = g_array_new(FALSE, FALSE, sizeof(struct loaded_module));
    g_autoptr(GPtrArray) runtimes = g_ptr_array_new();
    for (guint i = 0; i < parts->len; i++) {
        const struct part *part = &g_array_index(parts, struct part, i);
        g_array_append_val(modules, part->loaded);
        if (part->runtime)
            g_ptr_array_add(runtimes, part->runtime);
    }
    g_mutex_lock(&image->lock);
    g_autoptr(GPtrArray) allocators = g_ptr_array_copy(image->allocators, NULL, NULL);
    g_mutex_unlock(&image->lock);

    struct observation observation = {
        .ledger = image->ledger,
        .now_ms = subject->time_ms,
        .level = subject->level,
        .modules = modules,
        .allocators = allocators,
        .runtimes = runtimes,
        .ended = subject->ended,
        .from_start = image->from_start,
        .lost_blocks = image->counters.lost_calls || image->counters.gaps,
        .lost_ranges = image->counters.lost_ranges,
        .fresh = fresh,
    };
    struct process_snapshot *process = observer_take(image->observer, &observation);
    if (image->unsampled)
        g_ptr_array_set_size(process->allocators, 0);
    return process;
}

static void read_name(struct image *image)
{
    g_autofree char *name = target_read_proc(image->target, "comm");
    if (name && *name)
        g_strlcpy(image->name, name, MIN(strlen(name), sizeof image->name));
}

static void add_statistics(const struct subject *subject, struct process_snapshot *process)
{
    const struct image *image = subject->image;
    struct image_counters counters = image->counters;
    struct tracing_statistics *statistics = &process->statistics;
    statistics->events = counters.events;
    statistics->lost_events += counters.lost_calls + counters.lost_ranges;
    statistics->stacks_missed = counters.stacks_missed;
    statistics->stacks_dropped = subject->stacks_dropped - image->dropped_at_start;
    statistics->stacks_walked =
        minus_or_zero(counters.stacks, counters.stacks_missed + statistics->stacks_dropped);
    statistics->rules = counters.rules;
    process->overhead_percent = subject->overhead_percent;
}

static void add_notes(struct image *image, struct process_snapshot *process)
{
    if (image->counters.gaps)
        process_snapshot_note(process,
                              "The allocator's probes were out for a while (%" PRIu64
                              " times), so some calls went unseen.",
                              image->counters.gaps);
    if (image->counters.lost_children)
        process_snapshot_note(process, "%" PRIu64 " of its children could not be followed.",
                              image->counters.lost_children);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&image->lock);
    for (guint i = 0; i < image->notes->len; i++)
        process_snapshot_note(process, "%s", (const char *)image->notes->pdata[i]);
}

static void add_memory_limit(struct image *image, struct process_snapshot *process)
{
    cgroup_follow(image->cgroup, image->target);
    struct cgroup_memory memory = cgroup_read(image->cgroup);
    process->container = process_snapshot_string(process, cgroup_container(image->cgroup));
    process->memory_limit = memory.limit;
    process->memory_charged = memory.charged;
}

struct process_snapshot *portrait_take(const struct studio *studio, const struct subject *subject,
                                       bool fresh)
{
    struct image *image = subject->image;
    if (!image->observer) {
        image->observer = observer_new(image->target, studio->symbolizer, &studio->observer);
        image->history = history_new();
        image->cgroup = cgroup_new();
    }
    if (!subject->ended)
        read_name(image);

    struct process_snapshot *process = observe(subject, fresh);
    process->name = process_snapshot_string(process, image->name);
    process->serial = image->serial;
    process->oom_killed = subject->oom_killed;
    process->watched_seconds = (double)(subject->time_ms - image->start_ms) / 1000;
    add_statistics(subject, process);
    add_notes(image, process);
    add_memory_limit(image, process);
    history_complete(image->history, process);
    return process;
}
