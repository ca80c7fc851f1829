#include "inject/waits.h"

#include "target/proc_text.h"

#include <sys/socket.h>
#include <sys/syscall.h>

/* A timed wait that began less than this long ago may start over. */
#define OBSERVATION_US 50000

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

struct waiter waits_look_at(struct target *target, pid_t thread)
{
    g_autofree char *call_file = g_strdup_printf("task/%d/syscall", thread);
    g_autofree char *status_file = g_strdup_printf("task/%d/status", thread);
    g_autofree char *call = target_read_proc(target, call_file);
    g_autofree char *status = target_read_proc(target, status_file);
    return (struct waiter){thread, disturbance_of(call ? call : ""),
                           (int)proc_status_number(status, "Seccomp", STATUS_LAST),
                           proc_status_number(status, "voluntary_ctxt_switches", STATUS_LAST)};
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
    bool any_timed = false;
    for (guint i = 0; i < threads->len; i++) {
        struct waiter waiter = waits_look_at(target, g_array_index(threads, pid_t, i));
        any_timed |= waiter.disturbance == DISTURBS_TIMEOUT;
        g_array_append_val(waiters, waiter);
    }
    if (any_timed)
        g_usleep(OBSERVATION_US);
    for (guint i = 0; any_timed && i < waiters->len; i++) {
        struct waiter *waiter = &g_array_index(waiters, struct waiter, i);
        uint64_t wakeups = waiter->wakeups;
        *waiter = waits_look_at(target, waiter->thread);
        if (waiter->disturbance == DISTURBS_TIMEOUT && waiter->wakeups != wakeups)
            waiter->disturbance = DISTURBS_WORK;
    }
    g_array_sort(waiters, compare_disturbance);
    return waiters;
}
