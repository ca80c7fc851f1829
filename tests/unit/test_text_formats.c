#include "base/units.h"
#include "report/format.h"
#include "support/specimen.h"
#include "support/words.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static char *render(report_writer *write, unsigned step, struct report_options options)
{
    g_autoptr(Snapshot) snapshot = specimen_at(step);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    write(out, snapshot, &options);
    fclose(out);
    return text;
}

static void
test_the_default_report_leads_with_the_leak_and_ends_with_the_conclusion(G_GNUC_UNUSED void **state)
{
    g_autofree char *text = render(text_write, 5, (struct report_options){.top = 5});
    assert_says(text, "pid 4242 server (HotSpot 17, glibc)   watched 30s   level detail");
    assert_says(text, "\nlibz.so.1                    2.9 MB    +2.9 MB     5.7 MB     5.7 MB\n");
    assert_says(text, "\n1. growing 11 MB/min: 2.9 MB resident, 60 B in swap, 5.7 MB in 60 blocks, "
                      "none freed  [libz.so.1]\n"
                      "     libz.so.1+0x3f20\n"
                      "     deflateInit2_ (libz.so.1)\n"
                      "     java.util.zip.Deflater.<init> (Deflater.java:204)\n");
    assert_says(text, "No events lost. 6 of 3,020 stacks may be incomplete.");
    assert_says(text, "~ marks");
    assert_never_says(text, "_start");
    assert_true(g_str_has_suffix(text, "\n\ndeflateInit2_ keeps growing.\n\n"));
}

static void test_top_shows_whole_stacks_and_ignore_free_ranks_by_totals(G_GNUC_UNUSED void **state)
{
    g_autofree char *text = render(
        text_write, 5,
        (struct report_options){.top = 2, .top_given = true, .ignore_free = true, .scale = 1});
    assert_says(text, "\n2. 5605600 B allocated in 2,800 blocks, 600600 B still live");
    assert_says(text, "     _start (server)\n");
    assert_never_says(text, "\n3. ");
}

static void test_hostile_names_stay_on_their_line(G_GNUC_UNUSED void **state)
{
    report_writer *const writers[] = {text_write, nmt_write, json_write};
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        g_autofree char *text =
            render(writers[i], 3, (struct report_options){.top = 99, .top_given = true});
        assert_says(text, "hacked=1");
        assert_true(g_utf8_validate(text, -1, NULL));
        assert_never_says(text, "\033");
        assert_never_says(text, "'\"\n");
    }
}

static void test_nmt_categories_add_up_to_the_total(G_GNUC_UNUSED void **state)
{
    g_autofree char *text = render(nmt_write, 5, (struct report_options){.scale = 1});
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    uint64_t total = 0, sum = 0;
    for (char **line = lines; *line; line++) {
        const char *committed = strstr(*line, "committed=");
        if (g_str_has_prefix(*line, "Total: reserved=") && committed)
            total = strtoull(committed + strlen("committed="), NULL, 10);
        if (**line == '-' && committed)
            sum += strtoull(committed + strlen("committed="), NULL, 10);
        assert_true(
            **line != '-' ||
            g_regex_match_simple("^- +[^(]+ \\(reserved=\\d+, committed=\\d+\\)$", *line, 0, 0));
    }
    assert_true(total > 16 * MB);
    assert_int_equal(sum, total);
    assert_says(text, "\n-                 libz.so.1 (reserved=6006000, committed=6006000)\n");
    assert_says(text, "(malloc=6006000 type=libz.so.1 #60) (at peak)\n");
    assert_says(
        text,
        "[0x00007f0000000000 - 0x00007f0000100000] reserved and committed 1048576 for server from\n"
        "    [0xffffffff81000100] do_mmap (kernel)\n");
    assert_says(text, "Tracing slows this process by about 0.4%.");
}

static void test_nmt_differences_list_only_what_changed(G_GNUC_UNUSED void **state)
{
    g_autoptr(Snapshot) baseline = specimen_at(1);
    g_autofree char *text = render(nmt_write, 5, (struct report_options){.baseline = baseline});
    assert_says(text, "libz.so.1 (reserved=5865KB +3910KB, committed=5865KB +3910KB)\n");
    assert_says(text, "Thread (reserved=16384KB, committed=16384KB)\n");
    assert_says(text, "(malloc=5865KB +3910KB type=libz.so.1 #60 +40)\n");
    assert_says(text, "(malloc=0KB -626KB type=server #0 -80)\n");
    assert_never_says(text, "#300");
    g_autofree char *with_child =
        render(nmt_write, 3, (struct report_options){.baseline = baseline});
    assert_says(strstr(with_child, "\n4243:\n"), "Not in the baseline");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_default_report_leads_with_the_leak_and_ends_with_the_conclusion),
        cmocka_unit_test(test_top_shows_whole_stacks_and_ignore_free_ranks_by_totals),
        cmocka_unit_test(test_hostile_names_stay_on_their_line),
        cmocka_unit_test(test_nmt_categories_add_up_to_the_total),
        cmocka_unit_test(test_nmt_differences_list_only_what_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
