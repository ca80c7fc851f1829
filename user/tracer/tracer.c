#include "tracer/tracer.h"

#include "analysis/leak_check.h"
#include "base/text.h"
#include "tracer/governor.h"
#include "tracer/session.h"

#include <malloc.h>
#include <signal.h>
#include <unistd.h>

/* Verdicts need readings at least this often, however seldom reports are written. */
#define READING_INTERVAL_MS 5000
/* A few more at the start give the first two reports their verdicts. */
#define EARLY_READING_MS 1000
/* Ctrl-C reaches a launched command too. This is its time to end, so that its status is ours. */
#define COMMAND_GRACE_MS 500

struct tracer {
    struct session session;
    GPtrArray *watches; /* struct event */
    unsigned orders;    /* from timers, and not yet done */
    uint64_t reports;
    bool finishing, interrupted, command_ended;
    enum leak_check leak_check;
    GError *error;
};

static void keep_error(struct tracer *tracer, const GError *error)
{
    if (error && !tracer->error)
        tracer->error = g_error_copy(error);
}

static void check_for_leaks(struct tracer *tracer, const struct snapshot *snapshot)
{
    const struct config *config = tracer->session.config;
    g_autofree char *summary = NULL;
    tracer->leak_check =
        leak_tally_finish(tracer->session.leaks, snapshot, config->allowed_leak, &summary);
    text_message("%s", summary);
}

static void after_last_report(struct snapshot *snapshot, const GError *error, void *context)
{
    struct tracer *tracer = context;
    keep_error(tracer, error);
    if (tracer->session.leaks)
        check_for_leaks(tracer, snapshot);
    event_base_loopbreak(tracer->session.loop);
}

/* The probes come out first: the target need not wait for our report. */
static void finish(struct tracer *tracer)
{
    if (tracer->finishing)
        return;
    tracer->finishing = true;
    probes_unhook_kernel(tracer->session.probes);
    roster_stop(tracer->session.roster);
    roster_order(tracer->session.roster,
                 (struct order){PURPOSE_REPORT, true, after_last_report, tracer});
}

/* A file that cannot be written now may be writable next time; a closed terminal stays closed. */
static void after_order(struct snapshot *snapshot, const GError *error, void *context)
{
    struct tracer *tracer = context;
    tracer->orders--;
    if (tracer->session.web)
        web_publish(tracer->session.web, snapshot);
    if (error && ferror(tracer->session.terminal))
        finish(tracer);
    else if (error)
        text_message("nmt-bpf: %s", error->message);
}

static void order(struct tracer *tracer, enum purpose purpose, bool fresh)
{
    if (tracer->finishing)
        return;
    tracer->orders++;
    roster_order(tracer->session.roster, (struct order){purpose, fresh, after_order, tracer});
}

static void on_interval(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *context)
{
    struct tracer *tracer = context;
    /* Reports that take longer than the interval come as often as they can, and never queue. */
    if (tracer->orders > 1)
        return;
    if (++tracer->reports == tracer->session.config->report_count)
        finish(tracer);
    else
        order(tracer, PURPOSE_REPORT, false);
}

static void on_reading(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *context)
{
    struct tracer *tracer = context;
    if (!tracer->orders)
        order(tracer, tracer->session.web ? PURPOSE_ANSWER : PURPOSE_READING, false);
}

static void on_trigger_poll(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                            void *context)
{
    struct tracer *tracer = context;
    const GPtrArray *processes = roster_processes(tracer->session.roster);
    bool due = false;
    for (guint i = 0; !tracer->orders && !tracer->finishing && i < processes->len; i++) {
        struct process *process = processes->pdata[i];
        due |= triggers_poll(&process->triggers, process->image, tracer->session.config);
    }
    if (due)
        order(tracer, PURPOSE_REPORT, true);
}

static void on_meter_poll(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *context)
{
    const struct session *session = &((struct tracer *)context)->session;
    governor_poll(session->roster, session->config);
}

static void on_duration(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *context)
{
    finish(context);
}

static void on_signal(evutil_socket_t number, short what G_GNUC_UNUSED, void *context)
{
    struct tracer *tracer = context;
    if (number == SIGUSR1) {
        order(tracer, PURPOSE_REPORT, true);
    } else if (tracer->finishing && tracer->interrupted && number == SIGINT) {
        /* The probes are out, and the user will not wait for a slow or blocked report. */
        _exit(128 + SIGINT);
    } else {
        tracer->interrupted = true;
        finish(tracer);
    }
}

static void on_process_exit(bool was_launched, void *context)
{
    struct tracer *tracer = context;
    guint left = roster_processes(tracer->session.roster)->len;
    tracer->command_ended |= was_launched;
    if (!left && !tracer->session.scout)
        finish(tracer);
    else if (was_launched)
        text_message("nmt-bpf: the command has ended; tracing its children until they do, or "
                     "until Ctrl-C");
}

static void watch(struct tracer *tracer, int signal_number, short what, event_callback_fn callback,
                  uint64_t delay_ms)
{
    struct event *event = event_new(tracer->session.loop, signal_number, what, callback, tracer);
    struct timeval delay = {(time_t)(delay_ms / 1000), (suseconds_t)(delay_ms % 1000 * 1000)};
    event_add(event, delay_ms ? &delay : NULL);
    g_ptr_array_add(tracer->watches, event);
}

static void start_timers(struct tracer *tracer)
{
    const struct config *config = tracer->session.config;
    reporter_start_clock(tracer->session.reporter);
    /* First, so that at the same instant the last report takes the place of an interval's. */
    if (config->duration_ms)
        watch(tracer, -1, 0, on_duration, config->duration_ms);
    watch(tracer, -1, EV_PERSIST, on_interval, config->interval_ms);
    watch(tracer, -1, EV_PERSIST, on_meter_poll, METER_POLL_MS);
    for (uint64_t ms = EARLY_READING_MS; ms < 2 * READING_INTERVAL_MS; ms += EARLY_READING_MS)
        if (config->interval_ms > EARLY_READING_MS && ms % READING_INTERVAL_MS)
            watch(tracer, -1, 0, on_reading, ms);
    if (config->interval_ms > READING_INTERVAL_MS)
        watch(tracer, -1, EV_PERSIST, on_reading, READING_INTERVAL_MS);
    if (tracer->session.web) {
        text_message("Serving %s", web_url(tracer->session.web));
        order(tracer, PURPOSE_ANSWER, false);
    }
    if (config->dump_every || config->dump_at_rss)
        watch(tracer, -1, EV_PERSIST, on_trigger_poll, TRIGGER_POLL_MS);
}

static void deliver(struct snapshot *snapshot, const GError *error G_GNUC_UNUSED, void *context)
{
    control_deliver(((struct tracer *)context)->session.control, snapshot);
}

static void on_snapshot_request(void *context)
{
    struct tracer *tracer = context;
    roster_order(tracer->session.roster, (struct order){PURPOSE_ANSWER, true, deliver, tracer});
}

static bool on_level_request(void *context, pid_t pid, enum level level, GError **error)
{
    return roster_set_level(((struct tracer *)context)->session.roster, pid, level, error);
}

static void on_shutdown_request(void *context)
{
    finish(context);
}

static GArray *on_pids_request(void *context)
{
    const GPtrArray *processes = roster_processes(((struct tracer *)context)->session.roster);
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (guint i = 0; i < processes->len; i++)
        g_array_append_val(pids, ((const struct process *)processes->pdata[i])->state->pid);
    return pids;
}

/* Tracing is worth having without it, as on a read-only file system. */
static void open_control(struct tracer *tracer)
{
    struct session *session = &tracer->session;
    struct control_handlers handlers = {on_snapshot_request, on_level_request, on_shutdown_request,
                                        on_pids_request, tracer};
    g_autoptr(GError) error = NULL;
    session->control = control_open(session->loop, &handlers, &session->config->report, &error);
    if (error)
        text_message("nmt-bpf: `nmt-bpf ctl` will not work: %s", error->message);
}

static void announce(const struct tracer *tracer, const struct snapshot *first)
{
    const struct config *config = tracer->session.config;
    if (tracer->session.scout) {
        scout_announce(tracer->session.scout);
        return;
    }
    if (!config_has_processes(config)) {
        text_message("Tracing the kernel's allocations. Ctrl-C ends with a last report.");
        return;
    }
    g_autoptr(GString) who = g_string_new(NULL);
    if (tracer->session.launch)
        g_string_printf(who, "pid %d (%s)", launch_pid(tracer->session.launch), config->launch[0]);
    for (guint i = 0; first && i < first->processes->len; i++) {
        const struct process_snapshot *process = first->processes->pdata[i];
        if (!process_is_kernel(process))
            g_string_append_printf(who, "%spid %d (%s)", i ? ", " : "", process->pid,
                                   process->name);
    }
    text_message("Tracing %s at level %s. Ctrl-C ends with a last report.", who->str,
                 level_name(config->level));
}

/* The first reading comes before the uprobes, so that every change since then is one we saw. */
static void after_first_reading(struct snapshot *snapshot, const GError *error G_GNUC_UNUSED,
                                void *context)
{
    struct tracer *tracer = context;
    if (tracer->finishing)
        return;
    if (!roster_start(tracer->session.roster, &tracer->error)) {
        event_base_loopbreak(tracer->session.loop);
        return;
    }
    open_control(tracer);
    announce(tracer, snapshot);
    start_timers(tracer);
}

static bool start(struct tracer *tracer, GError **error)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        /* Under nohup, a hang-up stays ignored. */
        struct sigaction action;
        if (signals[i] != SIGHUP || sigaction(SIGHUP, NULL, &action) ||
            action.sa_handler != SIG_IGN)
            watch(tracer, signals[i], EV_SIGNAL | EV_PERSIST, on_signal, 0);
    }
    /* The kernel's type information, which loading the probes needed, is tens of megabytes. */
    malloc_trim(0);
    if (!tracer->session.launch) {
        roster_order(tracer->session.roster,
                     (struct order){PURPOSE_READING, true, after_first_reading, tracer});
        return true;
    }
    if (!launch_go(tracer->session.launch, error))
        return false;
    open_control(tracer);
    announce(tracer, NULL);
    start_timers(tracer);
    return true;
}

static int command_status(const struct tracer *tracer)
{
    struct launch *launch = tracer->session.launch;
    int status = launch_status(launch, tracer->command_ended ? -1
                                       : tracer->interrupted ? COMMAND_GRACE_MS
                                                             : 0);
    if (status < 0 && !tracer->command_ended)
        text_message("nmt-bpf: pid %d runs on, untraced", launch_pid(launch));
    return MAX(status, 0);
}

int tracer_run(const struct config *config, GError **error)
{
    struct tracer tracer = {.watches = g_ptr_array_new_with_free_func((GDestroyNotify)event_free)};
    int status = 0;
    if (session_open(&tracer.session, config, on_process_exit, &tracer, &tracer.error) &&
        start(&tracer, &tracer.error)) {
        event_base_dispatch(tracer.session.loop);
        status = tracer.session.launch ? command_status(&tracer) : 0;
    }
    tracer.finishing = true;
    g_ptr_array_unref(tracer.watches);
    /* With the handlers gone, a late signal must not cost the exit status. */
    signal(SIGUSR1, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    session_close(&tracer.session);
    if (tracer.error)
        g_propagate_error(error, tracer.error);
    return status ? status : (int)tracer.leak_check;
}
