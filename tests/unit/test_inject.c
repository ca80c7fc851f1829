/* Injection into real processes, without the probes. The injector runs in a child, which can be
 * made to die before any one of the calls by which it acts on its target. */
#include "inject/hold.h"
#include "inject/injection.h"
#include "inject/machine.h"
#include "inject/waits.h"

#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define PROGRAM BUILD_DIR "/tests/programs/inject/waiting"
#define PATIENCE_MS 20000

static int calls_to_live = -1;

static void count_call(void)
{
    if (calls_to_live-- == 0)
        kill(getpid(), SIGKILL);
}

long ptrace(int request, pid_t thread, void *address, void *data)
{
    count_call();
    return syscall(SYS_ptrace, request, thread, address, data);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    count_call();
    return syscall(SYS_pwrite64, file, bytes, size, offset);
}

struct waiting {
    pid_t pid;
    int output;
};

static void expect_wait(const struct waiting *waiting)
{
    char line[sizeof "waiting\n"] = "";
    assert_int_equal(poll(&(struct pollfd){waiting->output, POLLIN, 0}, 1, PATIENCE_MS), 1);
    assert_int_equal(read(waiting->output, line, sizeof line - 1), sizeof line - 1);
    assert_string_equal(line, "waiting\n");
}

static char *read_proc(const struct waiting *waiting, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", waiting->pid, name);
    char *text;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

static void wait_until_asleep(const struct waiting *waiting)
{
    g_autoptr(Target) target = target_open(waiting->pid, NULL);
    assert_non_null(target);
    g_autoptr(GArray) threads = target_threads(target);
    for (guint i = 0; i < threads->len; i++) {
        while (waits_look_at(target, g_array_index(threads, pid_t, i)).disturbance == DISTURBS_WORK)
            g_usleep(200);
    }
}

static struct waiting start(const char *way, const char *sandbox)
{
    /* Yama lets only root trace a sibling, and only root can read a seccomp filter. */
    if (!machine_get() || geteuid() != 0) {
        print_message("this needs root on x86-64\n");
        skip();
    }
    struct waiting waiting;
    assert_true(g_spawn_async_with_pipes(
        NULL, (char *[]){PROGRAM, (char *)way, (char *)sandbox, NULL}, NULL,
        G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &waiting.pid, NULL, &waiting.output, NULL, NULL));
    for (int i = 0; i < (g_str_equal(way, "beside_sleepers") ? 3 : 1); i++)
        expect_wait(&waiting);
    if (!g_str_equal(way, "registers") && !g_str_equal(way, "long_reads"))
        wait_until_asleep(&waiting);
    return waiting;
}

static void assert_well(const struct waiting *waiting)
{
    kill(waiting->pid, SIGUSR1);
    expect_wait(waiting);
}

static void finish(const struct waiting *waiting)
{
    assert_well(waiting);
    kill(waiting->pid, SIGKILL);
    int status;
    waitpid(waiting->pid, &status, 0);
    assert_int_equal(status, SIGKILL);
    close(waiting->output);
}

static bool inject_and_restore(pid_t pid, GError **error)
{
    struct module_cache *modules = module_cache_new();
    struct injector *injector = injector_new(modules, 4096, NULL);
    g_autoptr(Target) target = target_open(pid, NULL);
    struct injection *injection = injection_new(injector, target);
    uint32_t thread;
    bool redirected, restored = false;
    bool done = injection_examine(injection, error) == OUTCOME_DONE &&
                injection_load(injection, &thread, error) &&
                injection_route(injection, TO_SAMPLER, &redirected, error) &&
                injection_route(injection, TO_ALLOCATOR, &restored, error);
    injection_free(injection);
    injector_free(injector);
    module_cache_free(modules);
    return done && restored;
}

static void assert_injects(const struct waiting *waiting)
{
    g_autoptr(GError) error = NULL;
    if (!inject_and_restore(waiting->pid, &error))
        fail_msg("%s", error ? error->message : "nothing was redirected");
}

/* Returns whether the injector got to the end. */
static bool inject_with_lives(pid_t pid, int calls)
{
    pid_t injector = fork();
    if (injector == 0) {
        calls_to_live = calls;
        _exit(!inject_and_restore(pid, NULL));
    }
    int status;
    waitpid(injector, &status, 0);
    assert_true(status == 0 || status == SIGKILL);
    return status == 0;
}

static void die_at_every_call(const char *way)
{
    int calls = 0;
    for (bool survived = false; !survived; calls++) {
        struct waiting waiting = start(way, NULL);
        survived = inject_with_lives(waiting.pid, calls);
        assert_well(&waiting);
        assert_injects(&waiting);
        finish(&waiting);
    }
    assert_in_range(calls, 60, 200);
}

static void test_death_at_any_step_leaves_a_sleep_going(G_GNUC_UNUSED void **state)
{
    die_at_every_call("poll");
}

static void test_death_at_any_step_leaves_the_registers_whole(G_GNUC_UNUSED void **state)
{
    die_at_every_call("registers");
}

static void test_no_wait_ends_early(G_GNUC_UNUSED void **state)
{
    static const char *const ways[] = {"read",        "suspend",         "epoll",
                                       "short_epoll", "beside_sleepers", "nested_coroutine"};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        struct waiting waiting = start(ways[i], NULL);
        assert_injects(&waiting);
        finish(&waiting);
    }
}

static void test_a_slow_loop_is_caught_as_it_wakes_at_any_phase(G_GNUC_UNUSED void **state)
{
    for (gulong delay_ms = 0; delay_ms < 700; delay_ms += 140) {
        struct waiting waiting = start("slow_epoll", NULL);
        g_usleep(delay_ms * 1000);
        assert_injects(&waiting);
        finish(&waiting);
    }
}

static void test_a_lone_long_wait_fails_and_never_starts_over(G_GNUC_UNUSED void **state)
{
    struct waiting waiting = start("long_epoll", NULL);
    assert_injects(&waiting);
    expect_wait(&waiting);
    finish(&waiting);
}

static enum outcome keep_from_running(void *pid, G_GNUC_UNUSED GError **error)
{
    return kill(*(pid_t *)pid, SIGSTOP) ? OUTCOME_REFUSED : OUTCOME_DONE;
}

static void test_a_second_hold_does_not_revive_a_failed_wait(G_GNUC_UNUSED void **state)
{
    struct waiting waiting = start("long_epoll", NULL);
    g_autoptr(Target) target = target_open(waiting.pid, NULL);
    static const enum disturbance looks[] = {DISTURBS_TIMEOUT, DISTURBS_WORK};
    for (size_t i = 0; i < G_N_ELEMENTS(looks); i++) {
        struct waiter waiter = {.thread = waiting.pid, .disturbance = looks[i]};
        assert_int_equal(hold_one(target, &waiter, keep_from_running, &waiting.pid, NULL),
                         OUTCOME_DONE);
    }
    kill(waiting.pid, SIGCONT);
    expect_wait(&waiting);
    finish(&waiting);
}

static void test_a_stopped_process_stays_stopped(G_GNUC_UNUSED void **state)
{
    struct waiting waiting = start("read", NULL);
    kill(waiting.pid, SIGSTOP);
    waitpid(waiting.pid, NULL, WUNTRACED);
    assert_injects(&waiting);
    wait_until_asleep(&waiting);
    g_autofree char *status = read_proc(&waiting, "status");
    assert_non_null(strstr(status, "T (stopped)"));
    kill(waiting.pid, SIGCONT);
    finish(&waiting);
}

/* Each signal is answered before the next is sent, so one that is lost ends the exchange. */
static void test_no_signal_is_lost(G_GNUC_UNUSED void **state)
{
    for (int round = 0; round < 10; round++) {
        struct waiting waiting = start("suspend", NULL);
        pid_t injector = fork();
        if (injector == 0)
            _exit(!inject_and_restore(waiting.pid, NULL));
        int status;
        while (waitpid(injector, &status, WNOHANG) == 0)
            assert_well(&waiting);
        assert_int_equal(status, 0);
        finish(&waiting);
    }
}

static void test_filters_that_allow_the_calls_are_no_obstacle(G_GNUC_UNUSED void **state)
{
    struct waiting waiting = start("poll", "no_restart");
    assert_injects(&waiting);
    finish(&waiting);
}

static void test_a_refusal_changes_nothing(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *way, *sandbox, *cause;
    } cases[] = {
        {"poll", "no_memfd", "seccomp filter is not known to allow memfd_create"},
        {"read", "no_code", "seccomp filter is not known to allow mmap"},
        {"read", "no_files", "memfd_create failed: Too many open files"},
        {"write", NULL, "in the middle of a write"},
        {"long_reads", NULL, "in the middle of a write or a read"},
        {"coroutine", NULL, "on a stack of its own"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct waiting waiting = start(cases[i].way, cases[i].sandbox);
        g_autofree char *before = read_proc(&waiting, "maps");
        g_autoptr(GError) error = NULL;
        assert_false(inject_and_restore(waiting.pid, &error));
        if (!strstr(error->message, cases[i].cause))
            fail_msg("%s", error->message);
        g_autofree char *after = read_proc(&waiting, "maps");
        assert_string_equal(before, after);
        finish(&waiting);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_death_at_any_step_leaves_a_sleep_going),
        cmocka_unit_test(test_death_at_any_step_leaves_the_registers_whole),
        cmocka_unit_test(test_no_wait_ends_early),
        cmocka_unit_test(test_a_slow_loop_is_caught_as_it_wakes_at_any_phase),
        cmocka_unit_test(test_a_lone_long_wait_fails_and_never_starts_over),
        cmocka_unit_test(test_a_second_hold_does_not_revive_a_failed_wait),
        cmocka_unit_test(test_a_stopped_process_stays_stopped),
        cmocka_unit_test(test_no_signal_is_lost),
        cmocka_unit_test(test_filters_that_allow_the_calls_are_no_obstacle),
        cmocka_unit_test(test_a_refusal_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
