#include "serve/metrics.h"
#include "snapshot/scope_snapshot.h"
#include "support/specimen.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

#define LABEL "[a-z_]+=\"(?:[^\"\\\\\\p{C}]|\\\\[\"\\\\])*\""
#define SAMPLE "^(nmt_bpf_[a-z_]+(?:\\{" LABEL "(?:," LABEL ")*\\})?) ([-+.e0-9]+)$"

/* From each series to its value. Every line must be well formed, and no series come twice. */
static GHashTable *scrape(const struct snapshot *snapshot)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    metrics_write(out, snapshot, 0);
    fclose(out);
    assert_true(g_utf8_validate(text, (gssize)size, NULL));
    g_autoptr(GRegex) sample = g_regex_new(SAMPLE, 0, 0, NULL);
    GHashTable *series = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (char *rest = text, *line; *(line = strsep(&rest, "\n"));) {
        g_autoptr(GMatchInfo) match = NULL;
        if (g_str_has_prefix(line, "# "))
            continue;
        if (!g_regex_match(sample, line, 0, &match))
            fail_msg("malformed: %s", line);
        assert_true(g_hash_table_insert(series, g_match_info_fetch(match, 1),
                                        g_match_info_fetch(match, 2)));
    }
    free(text);
    return series;
}

struct tally {
    unsigned count;
    uint64_t sum;
};

static struct tally tally(GHashTable *series, const char *prefix)
{
    struct tally tally = {0};
    GHashTableIter each;
    g_hash_table_iter_init(&each, series);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);)
        if (g_str_has_prefix((char *)name + strlen("nmt_bpf_"), prefix))
            tally = (struct tally){tally.count + 1, tally.sum + strtoull(value, NULL, 10)};
    return tally;
}

static struct process_snapshot *add_process(struct snapshot *snapshot, const char *name)
{
    struct process_snapshot *process = process_snapshot_new();
    g_ptr_array_add(snapshot->processes, process);
    process->pid = (pid_t)snapshot->processes->len;
    process->name = process_snapshot_string(process, name);
    process->level = LEVEL_DETAIL;
    return process;
}

static void add_category(struct process_snapshot *process, const char *name, uint64_t resident)
{
    struct category category = {.name = process_snapshot_string(process, name),
                                .usage.resident = resident};
    g_array_append_val(process->categories, category);
    process->rss_bytes += resident;
}

static void add_leak(struct process_snapshot *process, const char *function, double rate)
{
    struct frame *frame = frame_new(&(struct frame){.function = function, .module = "app"});
    struct site site = {.backtrace = backtrace_new(&frame, 1, true),
                        .live_bytes = 100,
                        .usage.resident = 100,
                        .verdict = VERDICT_GROWING,
                        .growth_bytes_per_second = rate};
    g_array_append_val(process->sites, site);
    frame_unref(frame);
}

/* Many are equal once they are escaped and cut. */
static char *hostile_name(GRand *random)
{
    static const char *const pieces[] = {"\"", "\\", "\n", "\\x0a", "\xff", "é", "} 1", "(other)"};
    g_autofree char *filler = g_strnfill(METRICS_MAX_LABEL_CHARACTERS - 2, 'a');
    GString *name = g_string_new(g_rand_boolean(random) ? filler : "");
    for (int i = g_rand_int_range(random, 0, 4); i > 0; i--)
        g_string_append(name, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    return g_string_free(name, FALSE);
}

static void test_any_names_give_few_sound_series_that_add_up(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    for (int round = 0; round < 60; round++) {
        g_autoptr(Snapshot) snapshot = snapshot_new();
        g_autofree char *own_name = hostile_name(random);
        struct process_snapshot *process = add_process(snapshot, own_name);
        for (int i = 0; i < 2 * round; i++) {
            g_autofree char *name = hostile_name(random);
            add_category(process, name, g_rand_int(random) * UINT64_C(1001));
            add_leak(process, name, 7);
        }
        g_autoptr(GHashTable) series = scrape(snapshot);
        assert_int_equal(tally(series, "category_resident").sum, process->rss_bytes);
        assert_in_range(tally(series, "category_resident").count, 0, METRICS_MAX_CATEGORIES);
        assert_in_range(tally(series, "site_growth").count, round > 0, METRICS_MAX_SITES);
        assert_int_equal(tally(series, "growth").sum, 14 * round);
    }
}

static void test_past_the_limit_the_growing_and_the_large_stay(G_GNUC_UNUSED void **state)
{
    g_autoptr(Snapshot) snapshot = snapshot_new();
    for (unsigned i = 1; i <= 1000; i++)
        add_category(add_process(snapshot, "p"), "heap", i);
    add_leak(snapshot->processes->pdata[0], "drip", 31);
    ((struct process_snapshot *)snapshot->processes->pdata[999])->exited = true;

    g_autoptr(GHashTable) series = scrape(snapshot);
    assert_int_equal(tally(series, "resident").count, METRICS_MAX_PROCESSES);
    assert_int_equal(tally(series, "processes").sum, 999);
    assert_int_equal(tally(series, "omitted_processes").sum, 999 - METRICS_MAX_PROCESSES);
    assert_int_equal(tally(series, "site_growth_bytes_per_second{pid=\"1\",").sum, 31);
    assert_int_equal(tally(series, "resident_bytes{pid=\"999\",").sum, 999);
    assert_int_equal(tally(series, "resident_bytes{pid=\"1000\",").count, 0);
}

static void test_watched_processes_fill_the_places_that_are_left(G_GNUC_UNUSED void **state)
{
    g_autoptr(Snapshot) snapshot = snapshot_new();
    add_category(add_process(snapshot, "p"), "heap", 1);
    snapshot->scope = scope_snapshot_new();
    for (pid_t pid = 1; pid <= 5000; pid++) {
        struct watched_process watched = {.pid = pid,
                                          .name = "p",
                                          .container = pid == 2 ? "0123456789abcdef" : NULL,
                                          .rss_bytes = pid,
                                          .verdict = pid == 2 ? VERDICT_GROWING : VERDICT_STEADY,
                                          .growth_bytes_per_second = 77};
        g_array_append_val(snapshot->scope->watched, watched);
    }
    g_autoptr(GHashTable) series = scrape(snapshot);
    assert_int_equal(tally(series, "processes").sum, 5000);
    assert_int_equal(tally(series, "resident").count, METRICS_MAX_PROCESSES);
    assert_int_equal(tally(series, "process_info{pid=\"1\",").count, 1);
    assert_int_equal(tally(series, "resident_bytes{pid=\"5000\",").sum, 5000);
    assert_int_equal(tally(series, "growth").sum, 77);
    assert_true(g_hash_table_contains(
        series, "nmt_bpf_resident_bytes{pid=\"2\",process=\"p\",container_id=\"0123456789ab\"}"));
}

static void test_stacks_from_one_line_are_one_series(G_GNUC_UNUSED void **state)
{
    g_autoptr(Snapshot) snapshot = snapshot_new();
    struct process_snapshot *process = add_process(snapshot, "a\"b\\c\n");
    add_leak(process, "drip", 300);
    add_leak(process, "drip", 21);
    g_autoptr(GHashTable) series = scrape(snapshot);
    assert_string_equal(g_hash_table_lookup(series, "nmt_bpf_site_growth_bytes_per_second{"
                                                    "pid=\"1\",process=\"a\\\"b\\\\c\\\\x0a\","
                                                    "site=\"drip (app)\"}"),
                        "321");
}

static void test_every_kind_of_site_and_name(G_GNUC_UNUSED void **state)
{
    g_autoptr(Snapshot) snapshot = specimen_at(SPECIMEN_PEAK);
    g_autoptr(GHashTable) series = scrape(snapshot);
    assert_true(tally(series, "resident").sum > 0);
    assert_int_equal(tally(series, "category_resident").sum, tally(series, "resident").sum);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_names_give_few_sound_series_that_add_up),
        cmocka_unit_test(test_past_the_limit_the_growing_and_the_large_stay),
        cmocka_unit_test(test_watched_processes_fill_the_places_that_are_left),
        cmocka_unit_test(test_stacks_from_one_line_are_one_series),
        cmocka_unit_test(test_every_kind_of_site_and_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
