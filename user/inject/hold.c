#include "inject/hold.h"

#include "inject/seccomp.h"
#include "target/proc_text.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_US (5 * G_USEC_PER_SEC)
/* A thread that has not stopped by then is in the kernel or waits for a CPU, and will stop before
 * it runs any code of its own. The others need not wait for it. */
#define GRACE_US 2000
#define POLL_US 20
#define NICENESS (-20)

/* With the mark of PTRACE_O_TRACESYSGOOD it is no signal, so our death cannot deliver it. */
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

enum stop {
    STOP_GONE,
    STOP_NOT_YET,
    STOP_HELD,
    STOP_AT_CALL,
    STOP_FOR_SIGNAL,
};

struct held {
    struct waiter waiter;
    enum stop stop;
};

struct hold {
    struct target *target;
    GArray *waiters;
    bool all;
    GArray *threads; /* struct held */
    held_work *work;
    void *context;
    GError **error;
};

/* Collecting a stop would take its signal from the thread, should we die next. Hence WNOWAIT. */
static enum stop wait_for_stop(pid_t thread, int64_t deadline, int *signal)
{
    siginfo_t info = {0};
    for (int64_t start = g_get_monotonic_time(), now; !info.si_pid;) {
        if (waitid(P_PID, thread, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL))
            return STOP_GONE;
        if (!info.si_pid && (now = g_get_monotonic_time()) >= deadline)
            return STOP_NOT_YET;
        if (!info.si_pid)
            g_usleep(POLL_US + (now - start) / 8);
    }
    *signal = info.si_status;
    return info.si_code != CLD_TRAPPED                ? STOP_GONE
           : info.si_status >> 8 == PTRACE_EVENT_STOP ? STOP_HELD
           : info.si_status == SYSTEM_CALL_STOP       ? STOP_AT_CALL
                                                      : STOP_FOR_SIGNAL;
}

/* ERESTARTNOHAND makes the call again, unless a handler runs, which would have failed it anyway. */
static void hide_interruption(const struct waiter *waiter)
{
    struct thread_view view;
    if (!machine_view(waiter->thread, &view) || view.call.number < 0)
        return;
    /* The next hold may come before the thread has run, and take the wait for a new one. */
    if (view.result == -EINTR && waiter->disturbance == DISTURBS_TIMEOUT) {
        machine_end_call(waiter->thread);
        return;
    }
    bool repeats = view.result == -EINTR && waits_may_repeat(view.call.number);
    /* A sleep goes on through a call that the program never makes itself. */
    view.call.number = SYS_restart_syscall;
    repeats |= view.result == -ERESTART_RESTARTBLOCK && waiter->seccomp &&
               !seccomp_allows(waiter->thread, &view.call, view.pc);
    if (repeats)
        machine_set_result(waiter->thread, -ERESTARTNOHAND);
}

static bool resume_to_hold(pid_t thread, long signal)
{
    return !ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) &&
           !ptrace(PTRACE_CONT, thread, NULL, signal);
}

static void settle(struct held *held, int64_t deadline)
{
    for (int signal; held->stop == STOP_NOT_YET;) {
        held->stop = wait_for_stop(held->waiter.thread, deadline, &signal);
        if (held->stop == STOP_HELD || held->stop == STOP_FOR_SIGNAL)
            hide_interruption(&held->waiter);
        if (held->stop != STOP_FOR_SIGNAL)
            return;
        held->stop = resume_to_hold(held->waiter.thread, signal) ? STOP_NOT_YET : STOP_GONE;
    }
}

/* Signals are blocked meanwhile, so SIGSTOP is the only one that can come from outside. */
bool hold_step(pid_t thread)
{
    int64_t deadline = g_get_monotonic_time() + PATIENCE_US;
    for (int signal = 0; !ptrace(PTRACE_SYSCALL, thread, NULL, (long)signal);) {
        enum stop stop = wait_for_stop(thread, deadline, &signal);
        if (stop == STOP_HELD)
            signal = 0;
        else if (stop != STOP_FOR_SIGNAL || signal != SIGSTOP)
            return stop == STOP_AT_CALL;
    }
    return false;
}

bool hold_again(pid_t thread)
{
    int signal;
    return resume_to_hold(thread, 0) &&
           wait_for_stop(thread, g_get_monotonic_time() + PATIENCE_US, &signal) == STOP_HELD;
}

static enum outcome explain_denial(struct hold *hold, pid_t thread, int cause)
{
    g_autofree char *name = g_strdup_printf("task/%d/status", thread);
    g_autofree char *status = target_read_proc(hold->target, name);
    uint64_t debugger = proc_status_number(status, "TracerPid", STATUS_LAST);
    /* A thread that is on its way out has no memory left. */
    if (cause == ESRCH || !proc_status_number(status, "VmSize", STATUS_LAST))
        return OUTCOME_DONE;
    if (debugger)
        return postpone(hold->error, "pid %" G_GUINT64_FORMAT " is debugging it with ptrace",
                        debugger);
    return refuse(hold->error,
                  "ptrace is denied (%s); it needs CAP_SYS_PTRACE and a ptrace_scope "
                  "below 3",
                  g_strerror(cause));
}

static enum outcome seize(struct hold *hold, const struct waiter *waiter)
{
    if (ptrace(PTRACE_SEIZE, waiter->thread, NULL, PTRACE_O_TRACESYSGOOD))
        return explain_denial(hold, waiter->thread, errno);
    struct held held = {*waiter, STOP_NOT_YET};
    if (!ptrace(PTRACE_INTERRUPT, waiter->thread, NULL, NULL))
        g_array_append_val(hold->threads, held);
    return OUTCOME_DONE;
}

static void settle_all(struct hold *hold, int64_t patience_us)
{
    int64_t deadline = g_get_monotonic_time() + patience_us;
    for (guint i = 0; i < hold->threads->len; i++)
        settle(&g_array_index(hold->threads, struct held, i), deadline);
}

/* Returns whether any thread has appeared since the survey. */
static bool add_new_threads(struct hold *hold)
{
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    guint count = hold->waiters->len;
    for (guint i = 0; i < count; i++)
        g_hash_table_add(known,
                         GINT_TO_POINTER(g_array_index(hold->waiters, struct waiter, i).thread));
    g_autoptr(GArray) threads = target_threads(hold->target);
    for (guint i = 0; i < threads->len; i++) {
        pid_t thread = g_array_index(threads, pid_t, i);
        if (g_hash_table_contains(known, GINT_TO_POINTER(thread)))
            continue;
        struct waiter waiter = waits_look_at(hold->target, thread);
        g_array_append_val(hold->waiters, waiter);
    }
    return hold->waiters->len > count;
}

static enum outcome stop_threads(struct hold *hold)
{
    int64_t deadline = g_get_monotonic_time() + PATIENCE_US;
    guint next = 0;
    do {
        for (; next < hold->waiters->len; next++) {
            const struct waiter *waiter = &g_array_index(hold->waiters, struct waiter, next);
            enum outcome outcome = hold->all && waiter->disturbance > DISTURBS_WORK
                                       ? OUTCOME_DONE
                                       : seize(hold, waiter);
            if (outcome != OUTCOME_DONE)
                return outcome;
        }
        settle_all(hold, hold->all ? GRACE_US : PATIENCE_US);
        if (g_get_monotonic_time() > deadline)
            return postpone(hold->error, "its threads do not stop");
    } while (hold->all && add_new_threads(hold));
    if (!hold->all &&
        (!hold->threads->len || g_array_index(hold->threads, struct held, 0).stop != STOP_HELD))
        return postpone(hold->error, "its threads end before they stop");
    return OUTCOME_DONE;
}

/* Returns whether any is still to stop. Those that were running go first. */
static bool release_stopped(struct hold *hold)
{
    bool any_left = false;
    for (guint i = hold->threads->len; i-- > 0;) {
        struct held *held = &g_array_index(hold->threads, struct held, i);
        settle(held, 0);
        any_left |= held->stop == STOP_NOT_YET;
        if (held->stop == STOP_HELD) {
            ptrace(PTRACE_DETACH, held->waiter.thread, NULL, NULL);
            held->stop = STOP_GONE;
        }
    }
    return any_left;
}

static void *run(void *data)
{
    struct hold *hold = data;
    setpriority(PRIO_PROCESS, gettid(), NICENESS);
    prctl(PR_SET_TIMERSLACK, 1);
    enum outcome outcome = stop_threads(hold);
    if (outcome == OUTCOME_DONE)
        outcome = hold->work(hold->context, hold->error);
    int64_t start = g_get_monotonic_time();
    for (int64_t waited = 0; release_stopped(hold) && waited < PATIENCE_US;
         waited = g_get_monotonic_time() - start)
        g_usleep(POLL_US + waited / 8);
    return GINT_TO_POINTER(outcome);
}

static enum outcome run_apart(struct hold hold)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(struct held));
    hold.threads = threads;
    return GPOINTER_TO_INT(g_thread_join(g_thread_new("hold", run, &hold)));
}

enum outcome hold_one(struct target *target, const struct waiter *waiter, held_work *work,
                      void *context, GError **error)
{
    g_autoptr(GArray) waiters = g_array_new(FALSE, FALSE, sizeof *waiter);
    g_array_append_vals(waiters, waiter, 1);
    return run_apart((struct hold){target, waiters, false, NULL, work, context, error});
}

enum outcome hold_all(struct target *target, held_work *work, void *context, GError **error)
{
    g_autoptr(GArray) waiters = waits_survey(target);
    return run_apart((struct hold){target, waiters, true, NULL, work, context, error});
}
