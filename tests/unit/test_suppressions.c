#include "analysis/leak_check.h"
#include "support/words.h"

#include <setjmp.h>

#include <cmocka.h>

static struct backtrace *new_stack(void)
{
    struct frame *frames[] = {
        frame_new(&(struct frame){.function = "Table::operator[](int)", .file = "/src/table.cc"}),
        frame_new(&(struct frame){.module = "libz.so.1", .module_path = "/lib/libz.so.1.2"}),
    };
    struct backtrace *stack = backtrace_new(frames, 2, true);
    frame_unref(frames[0]);
    frame_unref(frames[1]);
    return stack;
}

static void test_patterns_match_as_in_leaksanitizer(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *text;
        bool matches;
    } cases[] = {
        {"leak:operator", true},
        {"leak:^Table::*(int)$", true},
        {"leak:operator[]", true},
        {"leak:src/table", true},
        {"leak:^libz", true},
        {"leak:/lib/*.2$", true},
        {"# c\r\n\r\n  Leak: libz.so \r\n", true},
        {"leak:x\rleak:libz", true},
        {"", false},
        {"# leak:libz", false},
        {"leak:^operator", false},
        {"leak:Table$", false},
        {"leak:lib?.so", false},
        {"leak:LIBZ", false},
    };
    struct backtrace *stack = new_stack();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct suppressions *suppressions = suppressions_parse("s", cases[i].text, NULL);
        for (int again = 0; again < 2; again++)
            if (suppressions_match(suppressions, stack) != cases[i].matches)
                fail_msg("%s", cases[i].text);
        suppressions_free(suppressions);
    }
    backtrace_unref(stack);
}

static void test_errors_name_the_line(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"leak:a\n\nrace:b", "s:3: 'race:b' is not of the form leak:PATTERN"},
        {"malloc", "s:1: 'malloc' is not"},
        {"#\r\nleak: ", "s:2: there is no pattern"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(suppressions_parse("s", cases[i][0], &error));
        assert_says(error->message, cases[i][1]);
    }
}

static enum leak_check check(const struct snapshot *snapshot, uint64_t allowed, char **summary)
{
    struct leak_tally *tally = leak_tally_new(NULL);
    enum leak_check result = leak_tally_finish(tally, snapshot, allowed, summary);
    leak_tally_free(tally);
    return result;
}

static void test_what_counts_as_leaked(G_GNUC_UNUSED void **state)
{
    g_autoptr(Snapshot) snapshot = snapshot_new();
    struct process_snapshot *process = process_snapshot_new();
    g_ptr_array_add(snapshot->processes, process);
    const struct site sites[] = {
        {.live_bytes = 1, .verdict = VERDICT_UNKNOWN},
        {.live_bytes = 27, .verdict = VERDICT_GROWING, .doubtful_bytes = 7},
        {.live_bytes = 300, .verdict = VERDICT_STEADY},
        {.live_bytes = 4000, .verdict = VERDICT_GROWING, .kind = SITE_MMAP},
        {.live_bytes = 50000, .verdict = VERDICT_UNKNOWN, .kind = SITE_MMAP},
    };
    g_array_append_vals(process->sites, sites, G_N_ELEMENTS(sites));
    for (guint i = 0; i < process->sites->len; i++)
        g_array_index(process->sites, struct site, i).backtrace = new_stack();

    g_autofree char *running = NULL, *exited = NULL, *blind = NULL;
    process->pid = 4242;
    process->level = LEVEL_DETAIL;
    assert_int_equal(check(snapshot, 4021, &blind), LEAK_CHECK_BLIND);
    g_ptr_array_add(process->allocators, "glibc");
    assert_int_equal(check(snapshot, 4021, &running), LEAK_CHECK_PASSED);
    assert_says(running, "4,021 bytes leaked, 4,021 allowed, 7 not counted");
    process->exited = true;
    assert_int_equal(check(snapshot, 4320, &exited), LEAK_CHECK_FAILED);
    assert_says(exited, "4,321 bytes leaked");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_patterns_match_as_in_leaksanitizer),
        cmocka_unit_test(test_errors_name_the_line),
        cmocka_unit_test(test_what_counts_as_leaked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
