#include "inject/waits.h"

#include "target/proc_text.h"

#include <sys/socket.h>
#include <sys/syscall.h>

/* A timed wait that began less than this long ago may start over. */
#define OBSERVATION_US 50000
#define GLANCES 10
/* A stop never splits a transfer of one page. */
#define BULK_BYTES 8192
#define BUSY_TICKS 2 /* of the five in an observation */

#ifndef SYS_epoll_wait
#define SYS_epoll_wait SYS_epoll_pwait
#endif

enum condition {
    NEVER,
    ALWAYS,
    IF_POSITIVE, /* milliseconds */
    IF_GIVEN,    /* a pointer to a time */
    IF_WAITALL,  /* flags */
};

/* Those that are never disturbed fail with EINTR only on a socket with a timeout. */
static const struct wait {
    long number;
    enum disturbance disturbance;
    enum condition condition;
    int argument;
} waits[] = {
    {SYS_epoll_wait, DISTURBS_TIMEOUT, IF_POSITIVE, 3},
    {SYS_epoll_pwait, DISTURBS_TIMEOUT, IF_POSITIVE, 3},
    {SYS_epoll_pwait2, DISTURBS_TIMEOUT, IF_GIVEN, 3},
    {SYS_rt_sigtimedwait, DISTURBS_TIMEOUT, IF_GIVEN, 2},
    {SYS_semtimedop, DISTURBS_TIMEOUT, IF_GIVEN, 3},
    {SYS_io_getevents, DISTURBS_TIMEOUT, IF_GIVEN, 4},
    {SYS_io_pgetevents, DISTURBS_TIMEOUT, IF_GIVEN, 4},
    {SYS_io_uring_enter, DISTURBS_TIMEOUT, ALWAYS, 0},
    {SYS_write, DISTURBS_TRANSFER, ALWAYS, 0},
    {SYS_writev, DISTURBS_TRANSFER, ALWAYS, 0},
    {SYS_pwritev2, DISTURBS_TRANSFER, ALWAYS, 0},
    {SYS_sendto, DISTURBS_TRANSFER, ALWAYS, 0},
    {SYS_sendmsg, DISTURBS_TRANSFER, ALWAYS, 0},
    {SYS_sendmmsg, DISTURBS_TRANSFER, ALWAYS, 0},
    {SYS_sendfile, DISTURBS_TRANSFER, ALWAYS, 0},
    {SYS_splice, DISTURBS_TRANSFER, ALWAYS, 0},
    {SYS_recvmmsg, DISTURBS_TRANSFER, ALWAYS, 0},
    {SYS_recvfrom, DISTURBS_TRANSFER, IF_WAITALL, 3},
    {SYS_recvmsg, DISTURBS_TRANSFER, IF_WAITALL, 2},
    {.number = SYS_read},
    {.number = SYS_readv},
    {.number = SYS_accept},
    {.number = SYS_accept4},
    {.number = SYS_connect},
    {.number = SYS_semop},
};

static const struct wait *find_wait(long number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
        if (waits[i].number == number)
            return &waits[i];
    }
    return NULL;
}

bool waits_may_repeat(long number)
{
    return find_wait(number);
}

/* The text is "running", or the call's number and its arguments. */
static enum disturbance disturbance_of(const char *text)
{
    char *rest;
    const struct wait *wait = find_wait(g_ascii_strtoll(text, &rest, 10));
    if (rest == text)
        return DISTURBS_WORK;
    uint64_t argument = 0;
    for (int i = 0; wait && i <= wait->argument; i++)
        argument = g_ascii_strtoull(rest, &rest, 0);
    const bool holds[] = {[ALWAYS] = true,
                          [IF_POSITIVE] = (int)argument > 0,
                          [IF_GIVEN] = argument != 0,
                          [IF_WAITALL] = argument & MSG_WAITALL};
    return wait && holds[wait->condition] ? wait->disturbance : DISTURBS_NOTHING;
}

static char *read_task(struct target *target, pid_t thread, const char *name)
{
    g_autofree char *path = g_strdup_printf("task/%d/%s", thread, name);
    return target_read_proc(target, path);
}

/* A thread shows as running also in the middle of a long transfer. */
static uint64_t bulk_ticks(struct target *target, pid_t thread)
{
    g_autofree char *counts = read_task(target, thread, "io");
    g_autofree char *io = g_strconcat("\n", counts, NULL);
    if (proc_status_number(io, "rchar", 0) <= BULK_BYTES * proc_status_number(io, "syscr", 0) &&
        proc_status_number(io, "wchar", 0) <= BULK_BYTES * proc_status_number(io, "syscw", 0))
        return 0;
    g_autofree char *stat = read_task(target, thread, "stat");
    return proc_stat_number(stat, STAT_KERNEL_TICKS) + 1;
}

struct waiter waits_look_at(struct target *target, pid_t thread)
{
    g_autofree char *call = read_task(target, thread, "syscall");
    g_autofree char *status = read_task(target, thread, "status");
    enum disturbance disturbance = disturbance_of(call ? call : "");
    return (struct waiter){thread, disturbance,
                           (int)proc_status_number(status, "Seccomp", STATUS_LAST),
                           proc_status_number(status, "voluntary_ctxt_switches", STATUS_LAST),
                           disturbance == DISTURBS_WORK ? bulk_ticks(target, thread) : 0};
}

bool waits_is_frozen(struct target *target)
{
    g_autofree char *place = target_read_proc(target, "wchan");
    return place && (strstr(place, "freezer_trap") || strstr(place, "refrigerator"));
}

/* Marks the threads that are caught in a transfer meanwhile. */
static void observe(struct target *target, GArray *waiters)
{
    for (int glance = 0; glance < GLANCES; glance++) {
        g_usleep(OBSERVATION_US / GLANCES);
        for (guint i = 0; i < waiters->len; i++) {
            struct waiter *waiter = &g_array_index(waiters, struct waiter, i);
            if (waiter->bulk_ticks &&
                waits_look_at(target, waiter->thread).disturbance == DISTURBS_TRANSFER)
                waiter->disturbance = DISTURBS_TRANSFER;
        }
    }
}

static struct waiter look_again(struct target *target, const struct waiter *before)
{
    struct waiter now = waits_look_at(target, before->thread);
    if (now.disturbance == DISTURBS_TIMEOUT && now.wakeups != before->wakeups)
        now.disturbance = DISTURBS_WORK;
    if (before->bulk_ticks && (before->disturbance == DISTURBS_TRANSFER ||
                               bulk_ticks(target, now.thread) >= before->bulk_ticks + BUSY_TICKS))
        now.disturbance = DISTURBS_TRANSFER;
    return now;
}

static int compare_disturbance(const void *a, const void *b)
{
    return (int)((const struct waiter *)a)->disturbance -
           (int)((const struct waiter *)b)->disturbance;
}

GArray *waits_survey(struct target *target)
{
    g_autoptr(GArray) threads = target_threads(target);
    GArray *waiters = g_array_sized_new(FALSE, FALSE, sizeof(struct waiter), threads->len);
    bool in_doubt = false;
    for (guint i = 0; i < threads->len; i++) {
        struct waiter waiter = waits_look_at(target, g_array_index(threads, pid_t, i));
        in_doubt |= waiter.disturbance == DISTURBS_TIMEOUT || waiter.bulk_ticks;
        g_array_append_val(waiters, waiter);
    }
    if (in_doubt)
        observe(target, waiters);
    for (guint i = 0; in_doubt && i < waiters->len; i++) {
        struct waiter *waiter = &g_array_index(waiters, struct waiter, i);
        *waiter = look_again(target, waiter);
    }
    g_array_sort(waiters, compare_disturbance);
    return waiters;
}
