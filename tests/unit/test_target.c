#include "support/jail.h"

#include "target/files.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_refused(pid_t pid, const char *cause)
{
    g_autoptr(GError) error = NULL;
    assert_null(target_open(pid, &error));
    assert_non_null(strstr(error->message, cause));
}

static void what_is_no_living_process_is_refused_with_the_cause(void **state G_GNUC_UNUSED)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    assert_refused(child, "zombie");
    waitpid(child, NULL, 0);
    assert_refused(child, "no such process");
}

static void *wait_for_ever(void *unused)
{
    pause();
    return unused;
}

static void a_process_is_read_after_its_main_thread_has_exited(void **state G_GNUC_UNUSED)
{
    static const char planted[] = "planted";
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pthread_create(&(pthread_t){0}, NULL, wait_for_ever, NULL);
        syscall(SYS_exit, 0);
    }
    g_autoptr(Target) target = target_open(child, NULL);
    assert_non_null(target);
    while (target_living_thread(target) == child)
        g_thread_yield();
    g_autoptr(GArray) threads = target_threads(target);
    assert_int_equal(threads->len, 1);
    assert_refused(g_array_index(threads, pid_t, 0), "it is a thread of process");
    g_autoptr(GArray) mappings = maps_read(target, NULL);
    assert_non_null(maps_find(mappings, (uint64_t)planted));
    char copy[sizeof planted];
    assert_true(target_read_memory(target, (uint64_t)planted, copy, sizeof copy));
    assert_string_equal(copy, planted);
    assert_true(target_status_number(target, "VmRSS") > 0);
    assert_in_range(target_start_time(target), time(NULL) - 60, time(NULL) + 2);

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_true(target_has_exited(target));
    assert_null(maps_read(target, NULL));
    assert_false(target_read_memory(target, (uint64_t)planted, copy, sizeof copy));
}

static bool opens(struct target *target, const char *path)
{
    autoclose int fd = target_open_file(target, path);
    return fd >= 0;
}

static void only_stored_files_inside_the_root_open(void **state)
{
    struct jail *jail = jail_get(state);
    jail_run(jail, "touch file; mkfifo fifo; ln -s /file in; ln -s /bin/sh out; ln -s loop loop");
    assert_true(opens(jail->target, "/../../in"));
    const char *const refused[] = {"/fifo", "/out", "/../../bin/sh", "/loop", "/"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_false(opens(jail->target, refused[i]));
    jail_end_process(jail);
    assert_true(opens(jail->target, "/file"));

    g_autoptr(Target) self = target_open(getpid(), NULL);
    assert_true(opens(self, "/bin/sh"));
    assert_false(opens(self, "/dev/null"));
    assert_false(opens(self, "/proc/self/status"));
}

static void mappings_match_what_was_planted(void **state G_GNUC_UNUSED)
{
    const size_t page = getpagesize();
    autoclose int fd = memfd_create("two\nlines", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, (off_t)(9 * page)), 0);
    char *start = mmap(NULL, 7 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)(2 * page));
    assert_int_equal(madvise(start, 7 * page, MADV_NOHUGEPAGE), 0);
    memset(start, 1, 3 * page);
    g_autoptr(Target) self = target_open(getpid(), NULL);
    g_autoptr(GArray) mappings = maps_read_with_usage(self, NULL);
    const struct mapping *mapping = maps_find(mappings, (uint64_t)start + 7 * page - 1);
    assert_int_equal(mapping->start, (uint64_t)start);
    assert_int_equal(mapping->end - mapping->start, 7 * page);
    assert_int_equal(mapping->offset, 2 * page);
    assert_int_equal(mapping->protection, PROT_READ | PROT_WRITE);
    assert_true(mapping->shared && mapping->deleted && mapping->huge_forbidden);
    assert_string_equal(mapping->path, "/memfd:two\nlines");
    assert_int_equal(mapping->resident, 3 * page);
    assert_int_equal(mapping->page_size, page);
    assert_null(maps_find(mappings, 0));
    munmap(start, 7 * page);
}

static void a_mapping_that_grew_between_reads_counts_once(void **state G_GNUC_UNUSED)
{
    char text[] = "1000-2000 rw-p 00000000 00:00 0 \nRss: 4 kB\n"
                  "1000-3000 rw-p 00000000 00:00 0 \nRss: 8 kB\nSwapPss: 4 kB\n";
    FILE *stream = fmemopen(text, strlen(text), "r");
    g_autoptr(GArray) mappings = maps_parse(stream);
    fclose(stream);
    assert_int_equal(mappings->len, 1);
    assert_int_equal(maps_find(mappings, 0x2fff)->resident, 8192);
    assert_int_equal(maps_find(mappings, 0x2fff)->swap, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_no_living_process_is_refused_with_the_cause),
        cmocka_unit_test(a_process_is_read_after_its_main_thread_has_exited),
        jail_test(only_stored_files_inside_the_root_open),
        cmocka_unit_test(mappings_match_what_was_planted),
        cmocka_unit_test(a_mapping_that_grew_between_reads_counts_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
