/* Recordings: what goes in comes out, whatever happens to the file in between.
 * `test_recording FILE` records the specimen in FILE, to make the fixture of a new version. */
#include "analysis/rank.h"
#include "report/format.h"
#include "snapshot/scope_snapshot.h"
#include "store/rates.h"
#include "store/recorder.h"
#include "store/recording.h"
#include "store/row.h"
#include "support/specimen.h"

#include <glib/gstdio.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cmocka.h>

#define FIXTURE "tests/fixtures/version-1.nmt"
#define DRIFTING_CROWD 1000

static int set_up(void **state)
{
    g_autofree char *directory = g_dir_make_tmp("nmt-test-XXXXXX", NULL);
    *state = g_build_filename(directory, "test.nmt", NULL);
    return 0;
}

static int tear_down(void **state)
{
    g_autofree char *path = *state, *directory = g_path_get_dirname(path);
    g_autofree char *journal = g_strconcat(path, "-journal", NULL);
    g_unlink(path);
    g_unlink(journal);
    return g_rmdir(directory);
}

static void record_specimen(const char *path)
{
    struct recorder *recorder = recorder_open(path, NULL);
    assert_non_null(recorder);
    for (unsigned step = 0; step < SPECIMEN_STEPS; step++) {
        g_autoptr(Snapshot) snapshot = specimen_at(step);
        assert_true(recorder_add(recorder, snapshot, NULL));
    }
    recorder_close(recorder);
}

static char *render(report_writer *write, const struct snapshot *snapshot)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    write(out, snapshot, &(struct report_options){.top = 1000, .top_given = true});
    fclose(out);
    return text;
}

static struct snapshot *load(struct recording *recording, unsigned index, GError **error)
{
    assert_true(index < recording_moments(recording)->len);
    return recording_load(
        recording, &g_array_index(recording_moments(recording), struct moment, index), error);
}

static void assert_same_map(const struct process_snapshot *got,
                            const struct process_snapshot *wanted)
{
    assert_int_equal(got->map->len, wanted->map->len);
    for (guint i = 0; i < got->map->len; i++) {
        struct row left = {.entry = g_array_index(got->map, struct map_entry, i)};
        struct row right = {.entry = g_array_index(wanted->map, struct map_entry, i)};
        g_autoptr(GBytes) a = row_identity(&left, TABLE_MAP), b = row_identity(&right, TABLE_MAP);
        assert_true(g_bytes_equal(a, b));
    }
}

static void assert_holds(struct recording *recording, unsigned index, struct snapshot *expected)
{
    g_autoptr(Snapshot) owned = expected, loaded = load(recording, index, NULL);
    assert_non_null(loaded);
    report_writer *const writers[] = {json_write, nmt_write, text_write};
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        g_autofree char *got = render(writers[i], loaded), *wanted = render(writers[i], owned);
        assert_string_equal(got, wanted);
    }
    assert_same_map(loaded->processes->pdata[0], owned->processes->pdata[0]);
}

static void assert_holds_specimen(const char *path)
{
    g_autoptr(Recording) recording = recording_open(path, NULL);
    assert_non_null(recording);
    assert_int_equal(recording_moments(recording)->len, SPECIMEN_STEPS);
    for (unsigned step = 0; step < SPECIMEN_STEPS; step++)
        assert_holds(recording, step, specimen_at(step));
}

static void run_sql(const char *path, const char *sql, int *result)
{
    sqlite3 *database;
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    if (result) {
        g_autoptr(sqlite3_stmt) query = NULL;
        sqlite3_prepare_v2(database, sql, -1, &query, NULL);
        assert_int_equal(sqlite3_step(query), SQLITE_ROW);
        *result = sqlite3_column_int(query, 0);
    } else {
        assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    }
    sqlite3_close(database);
}

static void test_every_snapshot_comes_back_and_only_changes_are_stored(void **state)
{
    record_specimen(*state);
    assert_holds_specimen(*state);
    int rows;
    run_sql(*state, "SELECT count(*) FROM figures WHERE process = 242 AND site = 3", &rows);
    assert_int_equal(rows, 3);
    run_sql(*state, "SELECT count(*) FROM stacks", &rows);
    assert_int_equal(rows, 8);
}

static void test_the_fixture_of_version_1_still_opens(G_GNUC_UNUSED void **state)
{
    assert_holds_specimen(FIXTURE);
}

static char *contents(const char *path)
{
    char *text;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

/* Only the source can tell of a member that the schema has never heard of. */
static void test_the_schema_has_every_member_of_a_snapshot(G_GNUC_UNUSED void **state)
{
    static const char *const kept_otherwise[] = {
        "processes", "allocators", "categories", "details",    "sites",        "map",
        "notes",     "backtrace",  "frames",     "depth",      "complete",     "serial",
        "strings",   "age_ms",     "blocks",     "size",       "bytes_by_age", "scope",
        "watched",   "cgroups",    "directory",  "recognised", NULL,
    };
    g_autofree char *schema = contents("user/store/schema.c");
    g_autofree char *snapshot = contents("user/snapshot/snapshot.h");
    g_autofree char *frame = contents("user/snapshot/frame.h");
    g_autofree char *scope = contents("user/snapshot/scope_snapshot.h");
    g_autofree char *kinds = contents("user/base/kinds.h");
    g_autofree char *source = g_strconcat(snapshot, frame, scope, kinds, NULL);
    g_autoptr(GRegex) noise = g_regex_new("(?s)/\\*.*?\\*/|\\n\\S[^\\n]*", 0, 0, NULL);
    g_autofree char *bodies = g_regex_replace(noise, source, -1, 0, "", 0, NULL);
    g_autoptr(GRegex) member = g_regex_new("(\\w+)(\\[\\w*\\])?[,;](?![^(;]*\\))", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int seen = 0;
    for (g_regex_match(member, bodies, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL), seen++) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        g_autofree char *use = g_strdup_printf("[.[]%s\\b", name);
        if (!g_strv_contains(kept_otherwise, name) && !g_regex_match_simple(use, schema, 0, 0))
            fail_msg("user/store/schema.c does not record `%s`", name);
    }
    assert_true(seen > 100);
}

static void test_every_column_is_documented(G_GNUC_UNUSED void **state)
{
    g_autofree char *manual = contents("docs/recordings.md");
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        for (const struct field *field = schema_tables[table].fields; field->column; field++) {
            g_autofree char *quoted = g_strdup_printf("`%s`", field->column);
            if (!strstr(manual, quoted) && !g_str_has_prefix(field->column, "common_"))
                fail_msg("docs/recordings.md lacks %s.%s", schema_tables[table].name, quoted);
        }
    }
}

/* A few sites change at every step, and in a large crowd every rate drifts. */
static struct snapshot *crowd_at(unsigned step, unsigned count)
{
    struct snapshot *snapshot = specimen_at(0);
    struct process_snapshot *process = snapshot->processes->pdata[0];
    struct site model = g_array_index(process->sites, struct site, 0);
    for (unsigned i = 0; i < count; i++) {
        struct site site = model;
        site.id = 100 + i;
        site.backtrace = backtrace_ref(model.backtrace);
        site.live_bytes = 1000 + (step + i) / 8;
        site.verdict = VERDICT_GROWING;
        site.growth_bytes_per_second = count >= DRIFTING_CROWD ? (i + 1.0) / (step + 1) : 1;
        g_array_append_val(process->sites, site);
    }
    rank_sites(process);
    return snapshot;
}

static void add_crowd(struct recorder *recorder, unsigned step, unsigned count)
{
    g_autoptr(Snapshot) snapshot = crowd_at(step, count);
    assert_true(recorder_add(recorder, snapshot, NULL));
}

static void test_rates_lag_by_no_more_than_is_stated(void **state)
{
    struct recorder *recorder = recorder_open(*state, NULL);
    for (unsigned step = 0; step < 5; step++)
        add_crowd(recorder, step, 1000);
    recorder_close(recorder);
    g_autoptr(Recording) recording = recording_open(*state, NULL);
    assert_holds(recording, 4, crowd_at(4, 1000));

    int rows, bound;
    run_sql(*state, "SELECT count(*) FROM rates WHERE since = 4", &rows);
    assert_int_equal(rows, RATES_LEADING + RATES_FURTHEST);
    run_sql(*state, "SELECT rate_error + 1 FROM processes WHERE since <= 4 AND until > 4", &bound);
    g_autoptr(Snapshot) loaded = load(recording, 3, NULL), truth = crowd_at(3, 1000);
    const struct process_snapshot *process = loaded->processes->pdata[0];
    const struct process_snapshot *real = truth->processes->pdata[0];
    assert_non_null(strstr(process->notes->pdata[0], "Growth rates"));
    for (guint i = 0; i < 1000; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        double error = fabs(site->growth_bytes_per_second - (site->id - 99.0) / 4);
        assert_true(i < RATES_LEADING ? error == 0 : error <= bound);
        if (i < RATES_LEADING)
            assert_int_equal(site->id, g_array_index(real->sites, struct site, i).id);
    }
}

static void test_moments_are_found_by_name_and_by_time(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *when;
        uint32_t id;
    } cases[] = {{"first", 1}, {"LAST", 6}, {"peak", SPECIMEN_PEAK + 1},
                 {"0", 1},     {"9.9s", 2}, {"0.5m", 6},
                 {"2m", 0},    {"noon", 0}};
    g_autoptr(Recording) recording = recording_open(FIXTURE, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct moment *moment = recording_find(recording, cases[i].when, NULL);
        assert_int_equal(moment ? moment->id : 0, cases[i].id);
    }
}

static void test_a_full_disk_keeps_what_came_before_and_lets_it_go_on(void **state)
{
    struct recorder *recorder = recorder_open(*state, NULL);
    add_crowd(recorder, 0, 10);
    GStatBuf status;
    struct rlimit limit;
    g_stat(*state, &status);
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)status.st_size + 4096, limit.rlim_max});
    g_autoptr(Snapshot) large = crowd_at(1, 500);
    g_autoptr(GError) error = NULL;
    bool added = recorder_add(recorder, large, &error);
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_false(added);
    assert_non_null(strstr(error->message, "it keeps its first 1 snapshot"));

    add_crowd(recorder, 2, 20);
    recorder_close(recorder);
    g_autoptr(Recording) recording = recording_open(*state, NULL);
    assert_int_equal(recording_moments(recording)->len, 2);
    assert_holds(recording, 0, crowd_at(0, 10));
    assert_holds(recording, 1, crowd_at(2, 20));
}

static void record_until_killed(const char *path, int progress)
{
    struct recorder *recorder = recorder_open(path, NULL);
    for (unsigned step = 0;; step++) {
        add_crowd(recorder, step, 300);
        if (write(progress, "", 1) != 1)
            _exit(1);
    }
}

static void test_it_is_whole_after_sigkill_at_any_moment(void **state)
{
    for (unsigned round = 0; round < 12; round++) {
        int progress[2];
        char done[256];
        g_unlink(*state);
        assert_int_equal(pipe(progress), 0);
        pid_t child = fork();
        if (child == 0)
            record_until_killed(*state, progress[1]);
        close(progress[1]);
        assert_int_equal(read(progress[0], done, 1), 1);
        g_usleep(round * 1700UL);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        unsigned finished = 1 + (unsigned)read(progress[0], done, sizeof done);
        close(progress[0]);

        g_autoptr(Recording) recording = recording_open(*state, NULL);
        assert_non_null(recording);
        unsigned count = recording_moments(recording)->len;
        assert_true(count >= finished);
        assert_holds(recording, count - 1, crowd_at(count - 1, 300));
    }
}

static void test_a_recording_is_never_replaced_and_an_unused_one_is_removed(void **state)
{
    recorder_close(recorder_open(*state, NULL));
    assert_false(g_file_test(*state, G_FILE_TEST_EXISTS));
    record_specimen(*state);
    g_autoptr(GError) error = NULL;
    assert_null(recorder_open(*state, &error));
    assert_non_null(strstr(error->message, "never replaced"));
    assert_holds_specimen(*state);
}

/* Returns why it could not, or NULL. */
static char *report_from(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Recording) recording = recording_open(path, &error);
    for (guint i = 0; !error && i < recording_moments(recording)->len; i += 3) {
        g_autoptr(Snapshot) snapshot = load(recording, i, &error);
        report_writer *const writers[] = {text_write, json_write, pprof_write, collapsed_write};
        for (size_t j = 0; snapshot && j < G_N_ELEMENTS(writers); j++)
            free(render(writers[j], snapshot));
    }
    return error ? g_strdup(error->message) : NULL;
}

static char *copy_of_fixture(gsize *size)
{
    char *bytes;
    assert_true(g_file_get_contents(FIXTURE, &bytes, size, NULL));
    return bytes;
}

static void put_file(const char *path, const char *bytes, gsize size)
{
    g_unlink(path);
    assert_true(g_file_set_contents_full(path, bytes, (gssize)size, 0, 0600, NULL));
}

static void assert_refused(const char *path, const char *cause)
{
    g_autofree char *message = report_from(path);
    if (!message || !strstr(message, cause) || !strstr(message, path))
        fail_msg("expected \"%s\", got \"%s\"", cause, message ? message : "no error");
}

/* One process comes and goes, one is refused, one never changes, and at last the group is gone. */
static struct snapshot *specimen_in_scope(unsigned step)
{
    struct snapshot *snapshot = specimen_at(step);
    struct scope_snapshot *scope = snapshot->scope = scope_snapshot_new();
    const struct watched_process rows[] = {
        {4242, 1, "server", "/pod/app", "3f2a9c41d0be77", 1700000000000, .verdict = VERDICT_GROWING,
         .growth_bytes_per_second = 1000.5 + step},
        {7, 7, "idle", .rss_bytes = 70707},
        {8, 8, SPECIMEN_HOSTILE, SPECIMEN_HOSTILE, .rss_bytes = 80808, .rss_change = -(int)step,
         .refusal = SPECIMEN_HOSTILE},
    };
    const struct cgroup_snapshot group = {
        "/pod/app", "3f2a9c41d0be77", {100 + step, 11, 22, 33, 44, 5005, 6, {7007, 88}}, 9, 1010};
    scope->title = SPECIMEN_HOSTILE;
    scope->hunting = true;
    scope->gone = step == SPECIMEN_STEPS - 1;
    if (!scope->gone) {
        g_array_append_vals(scope->watched, rows, step % 2 ? 2 : 3);
        g_array_append_val(scope->cgroups, group);
    }
    scope_snapshot_merge(scope, snapshot->processes);
    return snapshot;
}

static void test_a_scope_comes_back_and_its_damage_is_named(void **state)
{
    struct recorder *recorder = recorder_open(*state, NULL);
    for (unsigned step = 0; step < SPECIMEN_STEPS; step++) {
        g_autoptr(Snapshot) snapshot = specimen_in_scope(step);
        assert_true(recorder_add(recorder, snapshot, NULL));
    }
    recorder_close(recorder);
    g_autoptr(Recording) recording = recording_open(*state, NULL);
    for (unsigned step = 0; step < SPECIMEN_STEPS; step++)
        assert_holds(recording, step, specimen_in_scope(step));
    int rows;
    run_sql(*state, "SELECT count(*) FROM watched WHERE pid = 7", &rows);
    assert_int_equal(rows, 1);
    run_sql(*state, "INSERT INTO scopes SELECT * FROM scopes", NULL);
    assert_refused(*state, "a scope is there twice");
    run_sql(*state, "DELETE FROM scopes", NULL);
    assert_refused(*state, "a scope is missing");
}

static void test_newer_foreign_and_damaged_files_are_named_as_such(void **state)
{
    static const char *const cases[][2] = {
        {"PRAGMA user_version = 99", "version 99"},
        {"PRAGMA application_id = 7", "not a recording"},
        {"DELETE FROM snapshots", "holds no snapshot"},
        {"DELETE FROM snapshots WHERE id = 2", "damaged"},
        {"DROP TABLE map", "damaged"},
        {"ALTER TABLE figures DROP COLUMN live_bytes", "damaged"},
        {"DELETE FROM frames WHERE id = 1", "a row of frames is missing"},
        {"DELETE FROM processes", "a process is missing"},
        {"INSERT INTO processes SELECT * FROM processes", "there twice"},
        {"UPDATE sites SET kind = 'other'", "sites.kind"},
        {"UPDATE sites SET category = NULL", "sites.category"},
        {"UPDATE figures SET live_bytes = 'many'", "figures.live_bytes"},
        {"DELETE FROM figures WHERE site = 2", "do not match"},
        {"DELETE FROM sites WHERE site = 2", "has no site"},
        {"UPDATE rates SET bytes_per_second = 1e999", "rates.bytes_per_second"},
        {"UPDATE details SET category = 99", "no category"},
        {"UPDATE stacks SET frames = '[1,'", "stacks.frames"},
        {"DROP TABLE notes; CREATE VIEW notes AS WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT "
         "x FROM n) SELECT 1 since, 9 until, x process, x position, '' text FROM n",
         "damaged"},
    };
    gsize size;
    g_autofree char *bytes = copy_of_fixture(&size);
    assert_refused(*state, "No such file");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        put_file(*state, bytes, size);
        run_sql(*state, cases[i][0], NULL);
        assert_refused(*state, cases[i][1]);
    }
    put_file(*state, bytes, size / 2);
    assert_refused(*state, "damaged");
    put_file(*state, "", 0);
    assert_refused(*state, "not a recording");
    put_file(*state, "{\"schema\": 1}\n", 14);
    assert_refused(*state, "not a recording");
    assert_refused("tests/fixtures", "not a regular file");
}

static void test_random_damage_is_refused_or_harmless(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    unsigned refused = 0;
    for (int round = 0; round < 200; round++) {
        gsize size;
        g_autofree char *bytes = copy_of_fixture(&size);
        for (int changed = 0; changed < 3;) {
            char *at = bytes + g_rand_int_range(random, 0, (int)size);
            changed += *at != 0;
            *at = (char)(*at ? g_rand_int(random) : 0);
        }
        put_file(*state, bytes, size);
        g_autofree char *message = report_from(*state);
        refused += message != NULL;
    }
    assert_in_range(refused, 20, 199);
}

int main(int argc, char **argv)
{
    if (argc == 2) {
        record_specimen(argv[1]);
        return 0;
    }
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_every_snapshot_comes_back_and_only_changes_are_stored),
        TEST(test_the_fixture_of_version_1_still_opens),
        TEST(test_the_schema_has_every_member_of_a_snapshot),
        TEST(test_every_column_is_documented),
        TEST(test_rates_lag_by_no_more_than_is_stated),
        TEST(test_moments_are_found_by_name_and_by_time),
        TEST(test_a_full_disk_keeps_what_came_before_and_lets_it_go_on),
        TEST(test_it_is_whole_after_sigkill_at_any_moment),
        TEST(test_a_recording_is_never_replaced_and_an_unused_one_is_removed),
        TEST(test_a_scope_comes_back_and_its_damage_is_named),
        TEST(test_newer_foreign_and_damaged_files_are_named_as_such),
        TEST(test_random_damage_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
