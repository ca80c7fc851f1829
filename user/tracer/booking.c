#include "tracer/booking.h"

#include "probe/drain.h"
#include "probe/samples.h"
#include "tracer/bookkeeper.h"
#include "tracer/event_log.h"
#include "tracer/hurry.h"

#include <sys/resource.h>
#include <unistd.h>

/* Until it has learned a hot site's rules, every call from there costs the target a stack copy. */
#define BOOKING_NICENESS (-10)

enum job_kind {
    JOB_BATCH,
    JOB_OPEN,
    JOB_LOAD_CODE,
    JOB_GAP,
    JOB_CLOSE,
    JOB_ERRAND,
    JOB_STOP,
};

struct job {
    enum job_kind kind;
    int slot;
    void *data;
    errand *run;
};

struct seat {
    struct bookkeeper *keeper;
    uint64_t lost_calls, lost_ranges, lost_children; /* as far as they are booked */
};

struct booking {
    struct booking_options options;
    struct probes *probes;
    struct shared_state *shared;
    struct drain *drain;
    GAsyncQueue *jobs;
    struct hurry hurry;
    GThread *thread;
    uint64_t losses;
    struct seat seats[MAX_PROCESSES];
};

struct letter {
    struct notice notice;
    void (*notify)(const struct notice *notice, void *context);
    void *context;
};

static void deliver(void *data)
{
    g_autofree struct letter *letter = data;
    letter->notify(&letter->notice, letter->context);
}

static void notify(const struct booking *booking, struct notice notice)
{
    struct letter letter = {notice, booking->options.notify, booking->options.context};
    errand_send(booking->options.loop, deliver, g_memdup2(&letter, sizeof letter));
}

static void ask_for_probes(const struct booking *booking, int slot)
{
    struct code_tracker *code = &booking->seats[slot].keeper->code;
    if (code->needs_probes)
        notify(booking, (struct notice){.kind = NOTICE_CODE, .slot = slot});
    code->needs_probes = false;
}

static struct image *new_image(const struct booking *booking, int slot, struct target *target,
                               uint32_t space)
{
    return image_new(target, &booking->shared->processes[slot], space, booking->options.budget);
}

static void dismiss_keeper(struct booking *booking, int slot)
{
    struct bookkeeper *keeper = g_steal_pointer(&booking->seats[slot].keeper);
    if (!keeper)
        return;
    bookkeeper_flush(keeper);
    if (keeper->sample_bytes)
        samples_forget(booking->probes, slot, keeper->image->execs, keeper->image->ledger);
    bookkeeper_free(keeper);
}

static struct bookkeeper *open_books(struct booking *booking, int slot, struct image *image)
{
    struct seat *seat = &booking->seats[slot];
    dismiss_keeper(booking, slot);
    seat->keeper = bookkeeper_new(image, booking->options.registry, booking->shared, slot,
                                  booking->options.split_threads);
    seat->keeper->sample_bytes = booking->options.sample_bytes;
    return seat->keeper;
}

static void close_books(struct booking *booking, int slot)
{
    dismiss_keeper(booking, slot);
    booking->seats[slot] = (struct seat){0};
    probes_release_slot(booking->probes, slot);
}

static void enter_fork(struct booking *booking, const struct life_event *life)
{
    const struct bookkeeper *parent = booking->seats[life->event.slot].keeper;
    if (parent && !life->shares_memory)
        notify(booking, (struct notice){.kind = NOTICE_FORK, .slot = life->event.slot});
    int slot = life->child_slot;
    if (slot == NO_SLOT)
        return;
    /* If it has not exited by now, then the pid that we opened was still its own. */
    g_autoptr(Target) target = target_open((pid_t)life->pid, NULL);
    if (!target || booking->shared->processes[slot].exited) {
        close_books(booking, slot);
        return;
    }
    struct bookkeeper *child =
        open_books(booking, slot, new_image(booking, slot, target, life->space));
    if (parent)
        code_tracker_inherit(&child->code, &parent->code);
    else
        code_tracker_reload(&child->code);
    notify(booking, (struct notice){.kind = NOTICE_CHILD,
                                    .slot = slot,
                                    .parent_slot = life->event.slot,
                                    .shares_memory = life->shares_memory,
                                    .image = image_ref(child->image)});
}

static void enter_exec(struct booking *booking, const struct life_event *life)
{
    int slot = life->event.slot;
    struct seat *seat = &booking->seats[slot];
    struct image *image = new_image(booking, slot, seat->keeper->image->target, life->space);
    image->from_start = life->will_hold;
    g_strlcpy(image->name, life->name, sizeof image->name);
    image->execs = life->execs;
    open_books(booking, slot, image);
    notify(booking, (struct notice){.kind = NOTICE_EXEC,
                                    .slot = slot,
                                    .image = image_ref(image),
                                    .by_other_thread = life->by_other_thread});
}

static void enter_life(struct booking *booking, const struct life_event *life)
{
    struct notice notice = {
        .slot = life->event.slot, .pid = (pid_t)life->pid, .exiting = life->exiting};
    bool is_open = booking->seats[notice.slot].keeper;
    if (life->event.kind == EVENT_FORK) {
        enter_fork(booking, life);
    } else if (life->event.kind == EVENT_EXEC && is_open) {
        enter_exec(booking, life);
    } else if (life->event.kind == EVENT_HELD) {
        notice.kind = NOTICE_HELD;
        notify(booking, notice);
    } else if (is_open) {
        notice.kind = NOTICE_ANCHOR_EXIT;
        notify(booking, notice);
    }
}

/* Among the lost events may have been an exec, or code coming and going. */
static void recover_code(struct booking *booking, int slot)
{
    const struct process_state *state = &booking->shared->processes[slot];
    if (state->execs != booking->seats[slot].keeper->image->execs)
        enter_exec(booking, &(struct life_event){.event.slot = slot,
                                                 .space = state->space,
                                                 .execs = state->execs,
                                                 .by_other_thread = true});
    code_tracker_reload(&booking->seats[slot].keeper->code);
    booking->seats[slot].keeper->code.needs_probes = true;
    ask_for_probes(booking, slot);
    notify(booking, (struct notice){.kind = NOTICE_FORK, .slot = slot});
}

static uint64_t take_increase(uint64_t *booked, uint64_t now)
{
    uint64_t increase = now - *booked;
    *booked = now;
    return increase;
}

static void enter_losses(struct booking *booking, int slot)
{
    struct seat *seat = &booking->seats[slot];
    const struct process_state *state = &booking->shared->processes[slot];
    uint64_t lost_ranges = take_increase(&seat->lost_ranges, state->lost_ranges);
    if (lost_ranges)
        recover_code(booking, slot);
    struct image_counters *counters = &seat->keeper->image->counters;
    counters->lost_ranges += lost_ranges;
    counters->lost_calls += take_increase(&seat->lost_calls, state->lost_calls);
    counters->lost_children += take_increase(&seat->lost_children, state->lost_children);
    if (counters->lost_calls)
        bookkeeper_enter_loss(seat->keeper);
}

static void enter_kernel(const struct booking *booking, const struct event_header *event)
{
    struct bookkeeper *keeper = event->slot == NO_SLOT ? NULL : booking->seats[event->slot].keeper;
    kernel_books_enter(booking->options.kernel, event, keeper ? keeper->code.unwinder : NULL,
                       keeper ? keeper->image->target : NULL);
    if (booking->options.event_log)
        event_log_write(booking->options.event_log, 0, event);
}

static void enter_batch(struct booking *booking, const struct batch *batch)
{
    struct bookkeeper *current = NULL;
    for (const char *place = batch->bytes; place < batch->bytes + batch->size;) {
        const struct event_header *event = (const void *)(place + sizeof(uint64_t));
        place += sizeof(uint64_t) + ((*(const uint64_t *)place + 7) & ~7UL);
        if (event->kind == EVENT_SITE && ((const struct site_event *)event)->copy_size)
            hurry_ask(&booking->hurry, (int64_t)batch->time_ms * 1000);
        if (is_kernel_event(event)) {
            enter_kernel(booking, event);
            continue;
        }

        struct bookkeeper *keeper =
            event->kind <= EVENT_CODE_GONE ? booking->seats[event->slot].keeper : NULL;
        if (current && keeper != current)
            bookkeeper_flush(current);
        current = keeper;
        if (event->kind > EVENT_CODE_GONE)
            enter_life(booking, (const void *)event);
        if (!keeper)
            continue;
        keeper->now_ms = batch->time_ms;
        bookkeeper_enter(keeper, event);
        if (keeper->code.needs_probes)
            ask_for_probes(booking, event->slot);
        if (booking->options.event_log)
            event_log_write(booking->options.event_log, target_pid(keeper->image->target), event);
    }
    if (current)
        bookkeeper_flush(current);
    if (booking->options.kernel)
        kernel_books_flush(booking->options.kernel, batch->time_ms, batch->losses);
    if (booking->options.event_log)
        fflush(booking->options.event_log);

    for (int slot = 0; batch->losses != booking->losses && slot < MAX_PROCESSES; slot++) {
        if (booking->seats[slot].keeper &&
            booking->shared->processes[slot].last_loss > booking->losses)
            enter_losses(booking, slot);
    }
    booking->losses = batch->losses;
}

static void do_job(struct booking *booking, const struct job *job)
{
    struct bookkeeper *keeper = booking->seats[job->slot].keeper;
    switch (job->kind) {
    case JOB_BATCH:
        enter_batch(booking, job->data);
        drain_give_back(booking->drain, job->data);
        break;
    case JOB_OPEN:
        open_books(booking, job->slot, job->data);
        hurry_ask(&booking->hurry, g_get_monotonic_time());
        break;
    case JOB_LOAD_CODE:
        code_tracker_reload(&keeper->code);
        break;
    case JOB_GAP:
        keeper->image->counters.gaps++;
        bookkeeper_enter_loss(keeper);
        break;
    case JOB_CLOSE:
        close_books(booking, job->slot);
        break;
    default:
        errand_send(booking->options.loop, job->run, job->data);
    }
}

static void *work(void *data)
{
    struct booking *booking = data;
    setpriority(PRIO_PROCESS, gettid(), BOOKING_NICENESS);
    for (;;) {
        g_autofree struct job *job = g_async_queue_pop(booking->jobs);
        if (job->kind == JOB_STOP)
            return NULL;
        int64_t began = g_get_monotonic_time();
        do_job(booking, job);
        if (hurry_account(&booking->hurry, began, g_get_monotonic_time()))
            hurry_apply(&booking->hurry);
    }
}

static void push(struct booking *booking, struct job job)
{
    g_async_queue_push(booking->jobs, g_memdup2(&job, sizeof job));
}

static void push_batch(struct batch *batch, void *booking)
{
    push(booking, (struct job){.kind = JOB_BATCH, .data = batch});
}

static void request(struct booking *booking, struct job job)
{
    drain_now(booking->drain);
    push(booking, job);
}

struct booking *booking_start(struct probes *probes, const struct booking_options *options,
                              GError **error)
{
    struct booking *booking = g_new0(struct booking, 1);
    booking->options = *options;
    booking->probes = probes;
    booking->shared = probes_shared(probes);
    booking->jobs = g_async_queue_new();
    booking->drain = drain_start(probes, options->max_backlog, push_batch, booking, error);
    if (!booking->drain) {
        g_async_queue_unref(booking->jobs);
        g_free(booking);
        return NULL;
    }
    booking->thread = g_thread_new("booking", work, booking);
    return booking;
}

void booking_stop(struct booking *booking)
{
    drain_stop(booking->drain);
    request(booking, (struct job){.kind = JOB_STOP});
    g_thread_join(booking->thread);
    for (int slot = 0; slot < MAX_PROCESSES; slot++) {
        if (booking->seats[slot].keeper)
            close_books(booking, slot);
    }
    drain_free(booking->drain);
    g_async_queue_unref(booking->jobs);
    g_free(booking);
}

struct image *booking_open(struct booking *booking, int slot, struct target *target)
{
    struct image *image = new_image(booking, slot, target, booking->shared->processes[slot].space);
    request(booking, (struct job){.kind = JOB_OPEN, .slot = slot, .data = image_ref(image)});
    return image;
}

void booking_load_code(struct booking *booking, int slot)
{
    request(booking, (struct job){.kind = JOB_LOAD_CODE, .slot = slot});
}

void booking_enter_gap(struct booking *booking, int slot)
{
    request(booking, (struct job){.kind = JOB_GAP, .slot = slot});
}

void booking_close(struct booking *booking, int slot)
{
    request(booking, (struct job){.kind = JOB_CLOSE, .slot = slot});
}

void booking_catch_up(struct booking *booking, errand *run, void *context)
{
    request(booking, (struct job){.kind = JOB_ERRAND, .data = context, .run = run});
}
