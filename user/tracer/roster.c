#include "tracer/roster.h"

#include "base/text.h"

#include <signal.h>

/* A child that is about to exec needs no sweep, and a busy parent must not cause one per fork. */
#define SWEEP_DELAY_US 100000
/* Under a storm of short-lived children, their own snapshots are what gives way. */
#define MAX_BACKLOG_FOR_READINGS 4
#define MAX_BACKLOG_FOR_RETIRING 128

struct roster {
    struct roster_options options;
    struct shared_state *shared;
    struct booking *booking;
    GPtrArray *processes;
    struct process *by_slot[MAX_PROCESSES];
    struct event *sweep_timer;
    uint32_t arrivals;
    bool stopped;
    bool closing; /* the other threads take no more work */
};

static void subject_clear(void *subject)
{
    image_unref(((struct subject *)subject)->image);
}

static GArray *subjects_of(struct process *const *processes, guint count)
{
    GArray *subjects = g_array_sized_new(FALSE, FALSE, sizeof(struct subject), count);
    g_array_set_clear_func(subjects, subject_clear);
    for (guint i = 0; i < count; i++) {
        if (processes[i]->dismissed)
            continue;
        struct subject subject = process_as_subject(processes[i]);
        g_array_append_val(subjects, subject);
    }
    return subjects;
}

static void order_for(struct roster *roster, struct order order, struct process *process)
{
    reporter_order(roster->options.reporter, order, subjects_of(&process, 1), false);
}

static void process_free(void *data)
{
    struct process *process = data;
    event_free(process->exit_watch);
    g_clear_pointer(&process->injecting, injecting_free);
    attachment_free(process->attachment);
    image_unref(process->image);
    g_free(process);
}

static void unhook_unused(struct roster *roster)
{
    if (!roster->processes->len)
        probes_hook_every_call(roster->options.probes, false, NULL);
    bool needed = roster->processes->len && roster->options.level == LEVEL_MINIMAL;
    for (guint i = 0; i < roster->processes->len; i++)
        needed |= ((const struct process *)roster->processes->pdata[i])->level == LEVEL_MINIMAL;
    if (!needed)
        probes_hook_faults(roster->options.probes, false, NULL);
}

static void count_leaks(struct snapshot *snapshot, const GError *error G_GNUC_UNUSED, void *leaks)
{
    if (leaks)
        leak_tally_add_exited(leaks, snapshot->processes->pdata[0]);
}

static void see_off(void *data)
{
    struct process *process = data;
    struct roster *roster = process->roster;
    if (roster->stopped)
        return;
    bool launched = process->launched;
    struct leak_tally *leaks = roster->options.leaks;
    bool may_give_way = (process->is_child || process->is_member) && !leaks;
    if (!process->dismissed &&
        (!may_give_way || reporter_backlog(roster->options.reporter) < MAX_BACKLOG_FOR_RETIRING))
        order_for(roster, (struct order){PURPOSE_RETIRE, false, count_leaks, leaks}, process);
    roster->by_slot[process->slot] = NULL;
    booking_close(roster->booking, process->slot);
    g_ptr_array_remove(roster->processes, process);
    unhook_unused(roster);
    roster->options.on_exit(launched, roster->options.context);
}

static void on_process_exit(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct process *process = data;
    process->ended = true;
    process_stop(process);
    booking_catch_up(process->booking, see_off, process);
}

/* Takes over the reference to the image. */
static struct process *admit(struct roster *roster, int slot, struct image *image, bool launched)
{
    struct process *process = g_new(struct process, 1);
    struct process_state *state = &roster->shared->processes[slot];
    *process = (struct process){
        .roster = roster,
        .booking = roster->booking,
        .slot = slot,
        .state = state,
        .arrival = roster->arrivals++,
        .image = image,
        .level = roster->options.level,
        .attachment = attachment_new(roster->options.probes, state, launched),
        .launched = launched,
        .exit_watch = event_new(roster->options.booking.loop, target_pidfd(image->target), EV_READ,
                                on_process_exit, process),
    };
    if (roster->options.injector)
        process->injecting =
            injecting_new(roster->options.injector, process, roster->options.booking.loop);
    event_add(process->exit_watch, NULL);
    g_ptr_array_add(roster->processes, process);
    roster->by_slot[slot] = process;
    return process;
}

/* Changes are counted from this reading. */
static void order_first_reading(struct roster *roster, struct process *process)
{
    if (reporter_backlog(roster->options.reporter) < MAX_BACKLOG_FOR_READINGS)
        order_for(roster, (struct order){.purpose = PURPOSE_READING}, process);
}

static void admit_child(struct roster *roster, const struct notice *notice)
{
    struct process *child = admit(roster, notice->slot, image_ref(notice->image), false);
    child->is_child = true;
    child->borrows_memory = notice->shares_memory;
    const struct process *parent = roster->by_slot[notice->parent_slot];
    process_set_level(child, parent ? parent->level : roster->options.level, NULL);
    order_first_reading(roster, child);
}

static void sweep(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct roster *roster = data;
    for (guint i = 0; i < roster->processes->len; i++) {
        struct process *process = roster->processes->pdata[i];
        if (process->has_forked)
            attachment_sweep(process->attachment);
        process->has_forked = false;
    }
}

static void continue_after_reading(struct snapshot *snapshot G_GNUC_UNUSED,
                                   const GError *error G_GNUC_UNUSED, void *pid)
{
    kill(GPOINTER_TO_INT(pid), SIGCONT);
}

static void warn_of_no_allocator(struct process *process)
{
    g_autoptr(GError) error = NULL;
    if (process->launched && process->level != LEVEL_MINIMAL &&
        !process_check_allocator(process, &error))
        text_message("nmt-bpf: %s", error->message);
}

static void release(struct roster *roster, struct process *process, const struct notice *notice)
{
    if (process && notice->exiting) {
        struct order order = {PURPOSE_READING, true, continue_after_reading,
                              GINT_TO_POINTER(notice->pid)};
        order_for(roster, order, process);
        return;
    }
    if (process) {
        process_prepare_to_run(process);
        warn_of_no_allocator(process);
    }
    kill(notice->pid, SIGCONT);
}

static void on_notice(const struct notice *notice, void *context)
{
    struct roster *roster = context;
    g_autoptr(Image) image G_GNUC_UNUSED = notice->image;
    struct process *process = roster->stopped ? NULL : roster->by_slot[notice->slot];
    if (notice->kind == NOTICE_HELD) {
        release(roster, process, notice);
    } else if (notice->kind == NOTICE_CHILD && !roster->stopped) {
        admit_child(roster, notice);
    } else if (process && notice->kind == NOTICE_FORK) {
        process->has_forked = true;
        if (!evtimer_pending(roster->sweep_timer, NULL))
            evtimer_add(roster->sweep_timer, &(struct timeval){.tv_usec = SWEEP_DELAY_US});
    } else if (process) {
        process_follow(process, notice);
        if (notice->kind == NOTICE_EXEC)
            order_first_reading(roster, process);
    }
}

struct roster *roster_new(const struct roster_options *options, GError **error)
{
    g_autofree struct roster *roster = g_new0(struct roster, 1);
    roster->options = *options;
    roster->options.booking.notify = on_notice;
    roster->options.booking.context = roster;
    roster->shared = probes_shared(options->probes);
    if (!probes_hook_faults(options->probes, options->level == LEVEL_MINIMAL, error))
        return NULL;
    roster->booking = booking_start(options->probes, &roster->options.booking, error);
    if (!roster->booking)
        return NULL;
    roster->processes = g_ptr_array_new_with_free_func(process_free);
    roster->sweep_timer = evtimer_new(options->booking.loop, sweep, roster);
    return g_steal_pointer(&roster);
}

void roster_stop(struct roster *roster)
{
    roster->stopped = true;
    roster->shared->may_hold = false;
    for (guint i = 0; i < roster->processes->len; i++) {
        struct process *process = roster->processes->pdata[i];
        event_del(process->exit_watch);
        process_stop(process);
    }
}

bool roster_has_stopped(const struct roster *roster)
{
    return roster->stopped;
}

void roster_free(struct roster *roster)
{
    roster_stop(roster);
    roster->closing = true;
    booking_stop(roster->booking);
    /* The last notices may be of processes that are held. */
    event_base_loop(roster->options.booking.loop, EVLOOP_NONBLOCK);
    if (roster->arrivals)
        registry_warn_of_unmatched(roster->options.booking.registry);
    event_free(roster->sweep_timer);
    g_ptr_array_unref(roster->processes);
    g_free(roster);
}

static struct process *follow(struct roster *roster, struct target *target, bool launched,
                              GError **error)
{
    if (!probes_hook_every_call(roster->options.probes, true, error))
        return NULL;
    int slot = probes_take_slot(roster->options.probes, target_pid(target));
    if (slot < 0) {
        fail(error, "cannot trace more than %d processes at once", MAX_PROCESSES);
        return NULL;
    }
    struct process *process =
        admit(roster, slot, booking_open(roster->booking, slot, target), launched);
    process->state->follow_children = roster->options.follow_children;
    process->state->hold = launched;
    process->state->watch = WATCH_RANGES;
    return probes_follow(roster->options.probes, slot, error) ? process : NULL;
}

bool roster_add(struct roster *roster, struct target *target, GError **error)
{
    struct process *process = follow(roster, target, false, error);
    if (process)
        booking_load_code(roster->booking, process->slot);
    return process;
}

bool roster_add_launched(struct roster *roster, struct target *target, GError **error)
{
    roster->shared->may_hold = true;
    struct process *process = follow(roster, target, true, error);
    return process && process_set_level(process, roster->options.level, error);
}

bool roster_start(struct roster *roster, GError **error)
{
    enum level level = roster->options.level;
    bool has_seen_code = false;
    for (guint i = 0; i < roster->processes->len; i++) {
        struct process *process = roster->processes->pdata[i];
        if (process->started || process->ended || process->is_member)
            continue;
        if ((level != LEVEL_MINIMAL && !process_check_allocator(process, error)) ||
            !process_set_level(process, level, error))
            return false;
        has_seen_code = true;
    }
    unhook_unused(roster);
    if (has_seen_code)
        registry_warn_of_unmatched(roster->options.booking.registry);
    return true;
}

static void dismiss(struct process *process)
{
    process->dismissed = true;
    event_del(process->exit_watch);
    process_stop(process);
    booking_catch_up(process->booking, see_off, process);
}

static void start_member(void *data)
{
    struct process *process = data;
    if (process->roster->stopped || process->ended || process->dismissed)
        return;
    g_autoptr(GError) error = NULL;
    if (process->level != LEVEL_MINIMAL && !process_check_allocator(process, &error))
        image_note(process->image, "nmt-bpf %s.", error->message);
    process_set_level(process, process->level, NULL);
    order_first_reading(process->roster, process);
}

bool roster_enlist(struct roster *roster, struct target *target, enum level level, GError **error)
{
    guint count = roster->processes->len;
    if (level == LEVEL_MINIMAL && !probes_hook_faults(roster->options.probes, true, error))
        return false;
    bool followed = roster_add(roster, target, error);
    if (roster->processes->len == count)
        return false;
    struct process *process = roster->processes->pdata[count];
    process->is_member = true;
    process->level = level;
    if (followed)
        booking_catch_up(roster->booking, start_member, process);
    else
        dismiss(process);
    return followed;
}

struct process *roster_find(const struct roster *roster, pid_t pid)
{
    for (guint i = 0; i < roster->processes->len; i++) {
        struct process *process = roster->processes->pdata[i];
        if (target_pid(process->image->target) == pid && !process->ended && !process->dismissed)
            return process;
    }
    return NULL;
}

/* One that is exiting stays until it has, so that the reports keep its last state. */
void roster_dismiss(struct roster *roster, pid_t pid)
{
    struct process *process = roster->stopped ? NULL : roster_find(roster, pid);
    if (process && !target_has_exited(process->image->target) &&
        target_living_thread(process->image->target))
        dismiss(process);
}

enum level roster_level(const struct roster *roster)
{
    return roster->options.level;
}

bool roster_set_level(struct roster *roster, pid_t pid, enum level level, GError **error)
{
    if (level == LEVEL_MINIMAL && !probes_hook_faults(roster->options.probes, true, error))
        return false;
    if (!pid)
        roster->options.level = level;
    bool succeeded = true;
    for (guint i = 0; i < roster->processes->len; i++) {
        struct process *process = roster->processes->pdata[i];
        if (process->started && (!pid || pid == (pid_t)process->state->pid))
            succeeded &= process_set_level(process, level, succeeded ? error : NULL);
    }
    unhook_unused(roster);
    return succeeded;
}

const GPtrArray *roster_processes(const struct roster *roster)
{
    return roster->processes;
}

struct pending_order {
    struct roster *roster;
    struct order order;
};

static void place_order(void *data)
{
    g_autofree struct pending_order *pending = data;
    struct roster *roster = pending->roster;
    if (!roster->closing)
        reporter_order(
            roster->options.reporter, pending->order,
            subjects_of((struct process **)roster->processes->pdata, roster->processes->len), true);
}

/* A gap that the check finds must be booked before the snapshot, hence a second catch-up. */
static void verify_and_order(void *data)
{
    struct roster *roster = ((struct pending_order *)data)->roster;
    if (roster->closing) {
        g_free(data);
        return;
    }
    for (guint i = 0; i < roster->processes->len; i++)
        process_verify(roster->processes->pdata[i]);
    booking_catch_up(roster->booking, place_order, data);
}

void roster_order(struct roster *roster, struct order order)
{
    struct pending_order pending = {roster, order};
    if (!roster->closing)
        booking_catch_up(roster->booking, verify_and_order, g_memdup2(&pending, sizeof pending));
}
