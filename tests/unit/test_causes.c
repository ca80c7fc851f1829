/* From growing sites to the words on their cause. */
#include "analysis/conclusion.h"
#include "analysis/rank.h"
#include "base/units.h"
#include "snapshot/naming.h"
#include "support/words.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

/* From "function|module|line ...", innermost first. A frame's place in its function is its depth in
 * the text, counted from the outermost. */
static struct backtrace *backtrace_of(const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)frame_unref);
    for (char **word = words; *word; word++) {
        g_auto(GStrv) parts = g_strsplit(*word, "|", -1);
        struct frame fields = {
            .kind = strcmp(parts[1], "java") == 0 ? FRAME_JAVA : FRAME_NATIVE,
            .function = *parts[0] ? parts[0] : NULL,
            .module = parts[1],
            .address = g_strv_length(word),
            .file = parts[2] ? "source" : NULL,
            .line = parts[2] ? (uint32_t)g_ascii_strtoull(parts[2], NULL, 10) : 0,
        };
        g_ptr_array_add(frames, frame_new(&fields));
    }
    return backtrace_new((struct frame **)frames->pdata, frames->len, true);
}

static int start(void **state)
{
    struct process_snapshot *process = *state = process_snapshot_new();
    process->pid = 4242;
    process->level = LEVEL_DETAIL;
    process->rss_bytes = 100 * MB;
    return 0;
}

static int finish(void **state)
{
    process_snapshot_unref(*state);
    return 0;
}

/* 1,024 blocks of that size, all from the last minute. */
static struct site *grow(struct process_snapshot *process, uint64_t size, const char *stack)
{
    struct site site = {
        .id = process->sites->len,
        .category = "any",
        .backtrace = backtrace_of(stack),
        .live_bytes = size * KB,
        .live_count = KB,
        .total_bytes = size * KB,
        .total_count = KB,
        .usage = {size * KB, size * KB, size * KB, 0},
        .verdict = VERDICT_GROWING,
        .growth_bytes_per_second = (double)(size * KB) / 60,
    };
    g_array_append_val(process->sites, site);
    return &g_array_index(process->sites, struct site, site.id);
}

static const char *conclude(struct process_snapshot *process)
{
    rank_sites(process);
    g_autofree char *text = conclusion_of(process, &(struct findings){.seconds = 60});
    return process_snapshot_string(process, text);
}

static void a_site_is_named_by_the_frame_that_says_most(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"strdup|libc.so.6 xmalloc|app|3 parse|app|7 main|app|9", "parse (source:7)"},
        {"|app zmalloc|app dictAdd|app main|app", "dictAdd (app)"},
        {"preallocate|app main|app", "preallocate (app)"},
        {"leak_malloc|app|3 start_thread|libc.so.6", "leak_malloc (source:3)"},
        {"|app |app load|app main|app", "app+0x4 under load"},
        {"|libz.so.1 deflateInit|libz.so.1 main|app", "deflateInit (libz.so.1)"},
        {"load|libplugin.so|5 handle|libplugin.so|9 main|app", "load (source:5)"},
        {"resize|libpython.so Py_BytesMain|libpython.so main|app", "resize (libpython.so)"},
        {"fill|libdb.so work|libdb.so start_thread|libc.so.6", "fill (libdb.so)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct site site = {.backtrace = backtrace_of(cases[i][0])};
        g_autofree char *name = site_describe(&site);
        backtrace_unref(site.backtrace);
        assert_string_equal(name, cases[i][1]);
    }
}

static void the_sites_of_one_library_call_are_one_cause(void **state)
{
    struct process_snapshot *process = *state;
    grow(process, 3000, "other|app|4 main|app|2");
    grow(process, 8000, "|libdb.so plan|libdb.so prepare|libdb.so find|app|7 main|app|1");
    grow(process, 8384, "copy|libdb.so prepare|libdb.so find|app|7 main|app|1");
    process->heap.common_sizes[0] = (struct size_count){8008, 5000};
    process->heap.common_sizes[1] = (struct size_count){8024, 1000};
    assert_string_equal(conclude(process),
                        "Likely leak: prepare (libdb.so), called from find (source:7), is growing "
                        "by 16 MB/min, to 16 MB in 2,048 blocks; another 38 MB from before the "
                        "attach is in blocks of the same size.");
}

static void the_same_function_called_from_two_lines_is_two_causes(void **state)
{
    grow(*state, 2048, "prepare|libdb.so find|app|7 main|app|1");
    grow(*state, 1024, "prepare|libdb.so find|app|8 main|app|1");
    grow(*state, 1000, "prepare|libdb.so find|app|9 main|app|1");
    assert_says(conclude(*state),
                "(source:7), is growing by 2.0 MB/min, to 2.0 MB in 1,024 blocks. "
                "Likely leak: prepare (libdb.so), called from find (source:8)");
    assert_says(conclude(*state), "; other sites add 1.0 MB/min.");
}

static void a_buffer_that_is_being_touched_is_named(void **state)
{
    struct site *site = grow(*state, 8192, "fill|app|4 main|app|1");
    site->verdict = VERDICT_STEADY;
    site->growth_bytes_per_second = 0;
    site->resident_change = 5 * MB;
    struct category rising = {"any", .usage.resident = 6 * MB, .resident_change = 6 * MB};
    g_autofree char *text = conclusion_of(
        *state, &(struct findings){.seconds = 60, .rising = &rising, .rising_rate = MB});
    assert_says(text, "to 6.0 MB resident, mostly in the 8.0 MB that fill (source:4) holds.");
}

static void a_trickle_at_start_up_is_not_yet_a_leak(void **state)
{
    struct process_snapshot *process = *state;
    process->from_start = true;
    grow(process, 50, "load|app|4 main|app|1");
    g_autofree char *early = conclusion_of(process, &(struct findings){.seconds = 10});
    assert_says(early, "holds only 50 KB, and may still be warming up");
    assert_says(conclude(process), "Likely leak: load");
}

static void a_collection_is_not_simply_called_a_leak(void **state)
{
    grow(*state, 10240, "new_value|app handle|app loop|app main|app");
    grow(*state, 1024, "new_key|app store|app handle|app loop|app main|app");
    assert_says(conclude(*state), "Likely leak: new_value (app) and 1 more site under handle are");
    grow(*state, 24, "hash_table_insert|app store|app handle|app loop|app main|app");
    assert_says(conclude(*state), "A collection keeps filling: new_value (app) and 1 more site");
    assert_says(conclude(*state), "as hash_table_insert adds entries");
}

static void a_mapping_that_is_trimmed_to_align_it_is_not_partly_leaked(void **state)
{
    struct process_snapshot *process = *state;
    struct site *site = grow(process, 256 * KB, "reserve|app|3 main|app|1");
    site->kind = SITE_MMAP;
    site->total_bytes = 508 * KB * site->total_count;
    struct map_entry entry = {.start = GB, .page_size = 4 * KB, .category = "any"};
    g_array_append_val(process->map, entry);
    assert_never_says(conclude(process), "only a part");
    entry.start = 2 * GB + 4 * KB;
    g_array_append_val(process->map, entry);
    assert_says(conclude(process), "only a part of each mapping is unmapped");
}

static void a_kill_is_not_blamed_on_a_trickle(void **state)
{
    struct process_snapshot *process = *state;
    process->exited = process->oom_killed = true;
    grow(process, 10, "drip|app|3 main|app|1");
    grow(process, 90 * KB, "burst|app|5 main|app|2")->verdict = VERDICT_UNKNOWN;
    assert_says(conclude(process), "; burst (source:5) held 90 MB.");
}

static void the_loaders_mappings_rank_last(void **state)
{
    struct process_snapshot *process = *state;
    struct site *code = grow(process, MB, "map|ld-linux.so");
    code->kind = SITE_MMAP;
    code->category = CATEGORY_EXECUTABLES;
    code->verdict = VERDICT_STEADY;
    grow(process, 1, "main|app")->verdict = VERDICT_STEADY;
    rank_sites(process);
    assert_int_equal(g_array_index(process->sites, struct site, 0).kind, SITE_MALLOC);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)
    const struct CMUnitTest tests[] = {
        TEST(a_site_is_named_by_the_frame_that_says_most),
        TEST(the_sites_of_one_library_call_are_one_cause),
        TEST(the_same_function_called_from_two_lines_is_two_causes),
        TEST(a_collection_is_not_simply_called_a_leak),
        TEST(a_trickle_at_start_up_is_not_yet_a_leak),
        TEST(a_buffer_that_is_being_touched_is_named),
        TEST(a_mapping_that_is_trimmed_to_align_it_is_not_partly_leaked),
        TEST(a_kill_is_not_blamed_on_a_trickle),
        TEST(the_loaders_mappings_rank_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
