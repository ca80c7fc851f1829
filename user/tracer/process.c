#include "tracer/process.h"

static bool wants_uprobes(const struct process *process)
{
    return process->started && process->level != LEVEL_MINIMAL;
}

struct meter_mark process_read_meter(const struct process *process)
{
    return meter_read(&process->meter, process->state, process->image->target);
}

static bool put_probes_in(struct process *process, GError **error)
{
    return attachment_update(process->attachment, process->image, error) &&
           (!process->injecting || injecting_update(process->injecting, error));
}

static void take_probes_out(struct process *process)
{
    if (process->injecting)
        injecting_withdraw(process->injecting);
    attachment_remove_all(process->attachment);
}

bool process_set_level(struct process *process, enum level level, GError **error)
{
    bool had_uprobes = wants_uprobes(process), was_started = process->started;
    process->level = level;
    process->started = true;
    process->state->watch = WATCH_RANGES | (level == LEVEL_MINIMAL ? WATCH_PAGES : WATCH_CALLS);
    if (was_started && had_uprobes != wants_uprobes(process))
        process->image->from_start = false;
    if (!was_started || had_uprobes != wants_uprobes(process))
        meter_restart(&process->meter, process_read_meter(process));
    if (!wants_uprobes(process)) {
        process->has_missed_calls |= had_uprobes;
        take_probes_out(process);
        return true;
    }
    bool attached = put_probes_in(process, error);
    if (process->has_missed_calls)
        booking_enter_gap(process->booking, process->slot);
    process->has_missed_calls = false;
    return attached;
}

void process_stop(struct process *process)
{
    process->started = false;
    process->state->watch = 0;
    take_probes_out(process);
}

void process_follow(struct process *process, const struct notice *notice)
{
    if (notice->kind == NOTICE_EXEC) {
        image_unref(process->image);
        process->image = image_ref(notice->image);
        process->has_missed_calls = false;
        process->borrows_memory = false;
        if (process->injecting)
            injecting_forget(process->injecting);
        if (notice->by_other_thread || !attachment_survives_exec(process->attachment))
            attachment_remove_all(process->attachment);
    }
    if (!wants_uprobes(process))
        return;
    if (notice->kind != NOTICE_ANCHOR_EXIT)
        put_probes_in(process, NULL);
    else if (attachment_replace_anchor(process->attachment, process->image))
        booking_enter_gap(process->booking, process->slot);
}

/* Others, such as su, take a child's stop as a reason to stop themselves. */
static bool tolerates_stopped_children(const char *program)
{
    static const char *const tolerant[] = {"sh",  "ash",  "bash",    "dash", "ksh",
                                           "zsh", "make", "busybox", NULL};
    return g_strv_contains(tolerant, program);
}

void process_prepare_to_run(struct process *process)
{
    g_autoptr(GArray) parts = image_mapped_parts(process->image);
    process->state->hold_children =
        parts->len &&
        tolerates_stopped_children(module_name(g_array_index(parts, struct part, 0).loaded.module));
    if (process->injecting && wants_uprobes(process))
        injecting_update(process->injecting, NULL);
}

void process_verify(struct process *process)
{
    /* After an exec that we have yet to hear of, its memory is another image's. */
    if (!wants_uprobes(process) || process->state->execs != process->image->execs)
        return;
    attachment_update(process->attachment, process->image, NULL);
    bool has_missed_calls = attachment_verify(process->attachment, process->image);
    if ((process->injecting && injecting_verify(process->injecting)) || has_missed_calls)
        booking_enter_gap(process->booking, process->slot);
}

bool process_check_allocator(const struct process *process, GError **error)
{
    g_autoptr(GArray) parts = image_mapped_parts(process->image);
    bool is_go = false;
    for (guint i = 0; i < parts->len; i++) {
        const struct part *part = &g_array_index(parts, struct part, i);
        if (part->entry->points->len || g_str_has_prefix(module_name(part->loaded.module), "ld-"))
            return true;
        is_go |= module_is_go(part->loaded.module);
    }
    pid_t pid = target_pid(process->image->target);
    if (is_go)
        return fail(error,
                    "cannot trace the allocations of pid %d: it is a static Go program with no "
                    "malloc; try --level minimal",
                    pid);
    return fail(error,
                "cannot trace the allocations of pid %d: no allocator found, so it may be static "
                "and stripped; try --level minimal, or name its functions with -O, "
                "--symbols-prefix or --pool",
                pid);
}

struct subject process_as_subject(const struct process *process)
{
    const struct process_state *state = process->state;
    return (struct subject){
        .image = image_ref(process->image),
        .arrival = process->arrival,
        .level = process->level,
        .ended = process->ended || state->exited || state->execs != process->image->execs,
        .oom_killed = state->oom_killed,
        .stacks_dropped = state->stacks_dropped,
        .overhead_percent =
            process->meter.start.wall_ns
                ? overhead_percent(process->meter.start, process_read_meter(process))
                : 0,
        .time_ms = g_get_monotonic_time() / 1000,
    };
}
