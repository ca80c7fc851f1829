#include "report/file.h"
#include "support/scratch.h"
#include "support/words.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static void fill(FILE *out, void *text)
{
    fputs(text, out);
}

static void write_twice(const char *pattern)
{
    struct report_file *file = report_file_open(pattern, NULL);
    assert_non_null(file);
    assert_true(report_file_write(file, 86400007, fill, "one", NULL));
    assert_true(report_file_write(file, 86400500, fill, "two", NULL));
    report_file_close(file);
}

static void assert_holds(const char *path, const char *expected)
{
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    assert_string_equal(text, expected);
}

static int count_entries(void)
{
    g_autoptr(GDir) directory = g_dir_open(".", 0, NULL);
    int count = 0;
    while (g_dir_read_name(directory))
        count++;
    return count;
}

static void test_names_take_the_time_and_the_number(G_GNUC_UNUSED void **state)
{
    g_setenv("TZ", "UTC", TRUE);
    write_twice("%n-%t-%%n-%x%");
    assert_holds("1-19700102-000000.007-%n-%x%", "one");
    assert_holds("2-19700102-000000.500-%n-%x%", "two");
    assert_int_equal(count_entries(), 2);
}

static void test_our_own_links_are_followed_and_kept(G_GNUC_UNUSED void **state)
{
    scratch_write("real/report", "old");
    assert_int_equal(chmod("real/report", 0600), 0);
    assert_false(symlink("real/", "directory") || symlink("directory//report", "link"));
    write_twice("link");
    assert_holds("real/report", "two");
    assert_true(g_file_test("link", G_FILE_TEST_IS_SYMLINK));
    struct stat status;
    assert_int_equal(stat("link", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void test_a_failed_write_leaves_the_last_report(G_GNUC_UNUSED void **state)
{
    scratch_write("report", "old");
    struct report_file *file = report_file_open("report", NULL);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
    g_autoptr(GError) error = NULL;
    bool written = report_file_write(file, 0, fill, "too long", &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    report_file_close(file);
    assert_false(written);
    assert_says(error->message, "cannot write report: File too large");
    assert_holds("report", "old");
    assert_int_equal(count_entries(), 1);
}

static void test_streams_are_not_replaced(G_GNUC_UNUSED void **state)
{
    assert_int_equal(mkfifo("fifo", 0600), 0);
    int reader = open("fifo", O_RDONLY | O_NONBLOCK);
    char text[16] = "";
    write_twice("fifo");
    assert_int_equal(read(reader, text, sizeof text), 6);
    assert_string_equal(text, "onetwo");
    close(reader);

    int log = open("log", O_WRONLY | O_CREAT, 0600);
    g_autofree char *path = g_strdup_printf("/dev/fd/%d", log);
    assert_int_equal(write(log, "<", 1), 1);
    write_twice(path);
    assert_int_equal(write(log, ">", 1), 1);
    close(log);
    assert_holds("log", "<onetwo>");
}

static void fill_five_pieces(FILE *out, void *stream)
{
    for (long written = 0; written < 5L * REPORT_PIECE_SIZE; written += 8) {
        if (stream && written % 4096 == 0)
            assert_in_range(written - ftell(stream), 0, REPORT_PIECE_SIZE);
        fprintf(out, "%07ld\n", written);
    }
}

static void test_a_long_report_leaves_as_it_is_made(G_GNUC_UNUSED void **state)
{
    FILE *stream = fopen("log", "w+");
    g_assert(stream);
    assert_true(report_stream_write(stream, fill_five_pieces, stream, NULL));
    assert_int_equal(fseek(stream, 0, SEEK_SET), 0);
    char line[16];
    long offset = 0;
    for (; fgets(line, sizeof line, stream); offset += 8)
        assert_int_equal(g_ascii_strtoll(line, NULL, 10), offset);
    assert_int_equal(offset, 5L * REPORT_PIECE_SIZE);
    fclose(stream);
}

static void test_a_stream_that_fails_says_why(G_GNUC_UNUSED void **state)
{
    FILE *stream = fopen("/dev/full", "w");
    g_assert(stream);
    g_autoptr(GError) early = NULL, late = NULL;
    assert_false(report_stream_write(stream, fill_five_pieces, NULL, &early));
    assert_false(report_stream_write(stream, fill, "short", &late));
    assert_says(early->message, "No space left");
    assert_says(late->message, "No space left");
    fclose(stream);
}

static void test_unusable_paths_fail_at_once(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"missing/report", "directory 'missing': No such file"},
        {"file/report", "Not a directory"},
        {".", "it is a directory"},
        {"./", "it is a directory"},
        {"loop", "Too many levels"},
    };
    scratch_write("file", "");
    assert_int_equal(symlink("loop", "loop"), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(report_file_open(cases[i][0], &error));
        assert_says(error->message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_names_take_the_time_and_the_number, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test_setup_teardown(test_our_own_links_are_followed_and_kept, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test_setup_teardown(test_a_failed_write_leaves_the_last_report, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test_setup_teardown(test_streams_are_not_replaced, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test_setup_teardown(test_a_long_report_leaves_as_it_is_made, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test(test_a_stream_that_fails_says_why),
        cmocka_unit_test_setup_teardown(test_unusable_paths_fail_at_once, scratch_enter,
                                        scratch_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
