#include "tracer/session.h"

#include "inject/injection.h"
#include "probe/trial.h"

#include <event2/thread.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* Of the spare memory, the events that wait to be booked may take one part in this many, and the
 * books another half. The rest is for reading heaps, and for what the largest formats need for a
 * site beyond SITE_REPORT_COST. */
#define BACKLOG_SHARE 8
#define MAX_BACKLOG (64UL << 20)
#define MAX_IDLE_HEAP (512 << 10)

static bool has_pid(const GPtrArray *targets, pid_t pid)
{
    for (guint i = 0; i < targets->len; i++) {
        if (target_pid(targets->pdata[i]) == pid)
            return true;
    }
    return false;
}

static bool open_target(GPtrArray *targets, pid_t pid, GError **error)
{
    if (pid == getpid())
        return fail(error, "pid %d is nmt-bpf itself; give the pid of another process", pid);
    if (has_pid(targets, pid))
        return true;
    struct target *target = target_open(pid, error);
    if (target)
        g_ptr_array_add(targets, target);
    return target;
}

static bool open_targets(struct session *session, GPtrArray *targets, GError **error)
{
    if (session->config->scope.kind != SCOPE_NONE)
        return (session->scout = scout_new(session->config, error));
    if (session->launch)
        return open_target(targets, launch_pid(session->launch), error);
    const GArray *pids = session->config->pids;
    for (guint i = 0; i < pids->len; i++) {
        if (!open_target(targets, g_array_index(pids, pid_t, i), error))
            return false;
    }
    return true;
}

static void prepare_own_process(void)
{
    /* Left alone, glibc raises this to twice the largest block ever freed, and malloc_trim() does
     * not reach the top of a thread's arena. So each thread would keep its largest peak. */
    mallopt(M_TRIM_THRESHOLD, MAX_IDLE_HEAP);
    /* Every module and, on older kernels, every probe takes a descriptor. */
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    evthread_use_pthreads();
}

static bool splits_threads(const struct session *session)
{
    return session->config->report.threads || category_rules_need_threads(session->rules);
}

static bool load_probes(struct session *session, struct trial *trial, GError **error)
{
    const struct config *config = session->config;
    struct probe_options options = {config->min_size,     config->max_size,
                                    config->ring_size,    splits_threads(session),
                                    config->sample_bytes, config->kernel};
    session->probes = probes_load(&options, error);
    bool needs_uprobes = config->level != LEVEL_MINIMAL && config_has_processes(config);
    return session->probes &&
           (trial_run(session->probes, trial, needs_uprobes ? error : NULL) || !needs_uprobes);
}

static bool open_web(struct session *session, GError **error)
{
    const struct config *config = session->config;
    return config->listen.any.sa_family == AF_UNSPEC ||
           (session->web = web_open(&config->listen, &config->report, error));
}

static bool is_for_whole_machine(const struct config *config)
{
    const struct scope_request *scope = &config->scope;
    return !config_has_processes(config) ||
           (scope->kind == SCOPE_HOST && !scope->comms->len && !scope->uids->len);
}

static void open_kernel_books(struct session *session, const struct observer_options *observer)
{
    const struct kernel_state *state = probes_kernel_state(session->probes);
    session->kernel_books = kernel_books_new(state, &session->budget, splits_threads(session));
    struct kernel_observer_options options = {
        .books = session->kernel_books,
        .state = state,
        .observer = *observer,
        .whole_machine = is_for_whole_machine(session->config),
        .sees_bulk_frees = probes_features(session->probes).bulk_free_hook,
        .proc = "/proc",
    };
    reporter_set_kernel(session->reporter,
                        kernel_observer_new(&options, g_get_monotonic_time() / 1000));
}

static bool start_threads(struct session *session, const struct trial *trial,
                          struct roster_options *options, GError **error)
{
    const struct config *config = session->config;
    session->registry = registry_new(config, trial->returns_pass_seccomp);
    if (config->inject && !(session->injector = injector_new(registry_modules(session->registry),
                                                             config->sample_bytes, error)))
        return false;
    session->budget.limit = config_spare_memory(config) / 2;
    struct observer_options observer = {session->rules, config->older_ms, config->list_blocks,
                                        config->sample_bytes};
    session->reporter = reporter_start(session->loop, session->outputs, &observer,
                                       session->budget.limit / SITE_REPORT_COST);
    if (config->kernel)
        open_kernel_books(session, &observer);

    options->probes = session->probes;
    options->reporter = session->reporter;
    options->injector = session->injector;
    options->level = config->level;
    options->follow_children = config->children || session->launch;
    options->booking = (struct booking_options){
        .registry = session->registry,
        .budget = &session->budget,
        .kernel = session->kernel_books,
        .max_backlog = MIN(config_spare_memory(config) / BACKLOG_SHARE, MAX_BACKLOG),
        .split_threads = splits_threads(session),
        .sample_bytes = config->sample_bytes,
        .event_log = config->print_events ? session->terminal : NULL,
        .loop = session->loop,
    };
    session->roster = roster_new(options, error);
    return session->roster;
}

bool session_open(struct session *session, const struct config *config,
                  void (*on_exit)(bool was_launched, void *context), void *context, GError **error)
{
    *session = (struct session){.config = config, .terminal = config->launch ? stderr : stdout};
    if (config->launch && !(session->launch = launch_prepare(config->launch, error)))
        return false;
    prepare_own_process();
    session->loop = event_base_new();

    g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func((GDestroyNotify)target_unref);
    struct trial trial = {0};
    session->leaks = config->fail_on_leak ? leak_tally_new(config->suppressions) : NULL;
    struct roster_options options = {
        .leaks = session->leaks, .on_exit = on_exit, .context = context};
    if (!(session->rules = category_rules_load(config->categories_path, error)) ||
        !open_targets(session, targets, error) || !load_probes(session, &trial, error) ||
        !(session->outputs = outputs_open(&config->report, session->terminal, error)) ||
        !open_web(session, error) || !start_threads(session, &trial, &options, error))
        return false;
    for (guint i = 0; i < targets->len; i++) {
        if (!(session->launch ? roster_add_launched : roster_add)(session->roster,
                                                                  targets->pdata[i], error))
            return false;
    }
    if (session->scout)
        scout_start(session->scout, session->loop, session->roster, session->reporter);
    return !config->kernel ||
           probes_hook_kernel(session->probes, is_for_whole_machine(config), error);
}

void session_close(struct session *session)
{
    if (session->roster)
        roster_stop(session->roster);
    g_clear_pointer(&session->reporter, reporter_stop);
    g_clear_pointer(&session->scout, scout_free);
    g_clear_pointer(&session->roster, roster_free);
    g_clear_pointer(&session->kernel_books, kernel_books_free);
    g_clear_pointer(&session->leaks, leak_tally_free);
    g_clear_pointer(&session->web, web_close);
    g_clear_pointer(&session->launch, launch_free);
    g_clear_pointer(&session->outputs, outputs_close);
    g_clear_pointer(&session->probes, probes_free);
    g_clear_pointer(&session->control, control_close);
    g_clear_pointer(&session->injector, injector_free);
    g_clear_pointer(&session->registry, registry_free);
    g_clear_pointer(&session->rules, category_rules_free);
    g_clear_pointer(&session->loop, event_base_free);
}
