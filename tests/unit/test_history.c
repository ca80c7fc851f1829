#include "analysis/categories.h"
#include "analysis/history.h"
#include "base/units.h"
#include "support/words.h"

#include <math.h>
#include <setjmp.h>

#include <cmocka.h>

/* A made-up process, whose figures a test changes between readings. */
struct scene {
    struct history *history;
    struct process_snapshot *process;
};

static void scene_clear(struct scene *scene)
{
    history_free(scene->history);
    process_snapshot_unref(scene->process);
}

static struct scene scene_new(void)
{
    struct process_snapshot *process = process_snapshot_new();
    process->pid = 4242;
    process->level = LEVEL_DETAIL;
    g_ptr_array_add(process->allocators, "glibc");
    return (struct scene){history_new(), process};
}

#define SCENE(name) __attribute__((cleanup(scene_clear))) struct scene name = scene_new()

static struct site *site_of(struct scene *scene, const char *function)
{
    GArray *sites = scene->process->sites;
    for (guint i = 0; i < sites->len; i++)
        if (g_str_equal(g_array_index(sites, struct site, i).backtrace->frames[0]->function,
                        function))
            return &g_array_index(sites, struct site, i);
    struct frame *frame = frame_new(&(struct frame){.function = function, .module = "server"});
    struct site site = {
        .id = sites->len, .category = "server", .backtrace = backtrace_new(&frame, 1, true)};
    frame_unref(frame);
    g_array_append_val(sites, site);
    return &g_array_index(sites, struct site, site.id);
}

static struct site *hold(struct scene *scene, const char *function, uint64_t count, uint64_t size)
{
    struct site *site = site_of(scene, function);
    site->live_count = count;
    site->live_bytes = site->usage.resident = site->usage.committed = count * size;
    return site;
}

static void set_category(struct scene *scene, const char *name, uint64_t resident)
{
    if (!process_snapshot_category(scene->process, name))
        g_array_append_val(scene->process->categories, ((struct category){.name = name}));
    process_snapshot_category(scene->process, name)->usage.resident = resident;
}

static const char *read_at(struct scene *scene, double seconds)
{
    struct process_snapshot *process = scene->process;
    uint64_t traced = 0;
    for (guint i = 0; i < process->sites->len; i++)
        traced += g_array_index(process->sites, struct site, i).usage.resident;
    set_category(scene, "server", traced);
    process->rss_bytes = 0;
    for (guint i = 0; i < process->categories->len; i++)
        process->rss_bytes += g_array_index(process->categories, struct category, i).usage.resident;
    process->watched_seconds = seconds;
    history_complete(scene->history, process);
    return process->conclusion;
}

static void
test_a_slow_leak_comes_before_larger_sites_that_only_look_like_one(G_GNUC_UNUSED void **state)
{
    SCENE(scene);
    for (uint64_t t = 0; t <= 60; t++) {
        hold(&scene, "pool", t ? 1000 : 0, 64 * KB);
        hold(&scene, "cache", MIN(t, 20) * 100, 8 * KB);
        hold(&scene, "sawtooth", t % 16 * 100, 8 * KB);
        hold(&scene, "old_values", t * 100, 4 * KB);
        hold(&scene, "old_keys", t * 100, 64);
        hold(&scene, "drip", t * 10, 100);
        set_category(&scene, CATEGORY_UNTRACED_HEAP, 100 * MB - t * 100 * (4 * KB + 64));
        scene.process->statistics.unknown_frees = t * 200;
        read_at(&scene, (double)t);
    }
    const struct site *sites = (struct site *)scene.process->sites->data;
    assert_ptr_equal(site_of(&scene, "drip"), &sites[0]);
    assert_int_equal(sites[0].verdict, VERDICT_GROWING);
    assert_float_equal(sites[0].growth_bytes_per_second, 1000, 1);
    assert_ptr_equal(site_of(&scene, "pool"), &sites[1]);
    for (int i = 1; i < 6; i++)
        assert_int_equal(sites[i].verdict, VERDICT_STEADY);
    assert_string_equal(
        scene.process->conclusion,
        "Likely leak: drip (server) is growing by 59 KB/min, to 59 KB in 600 blocks.");
    assert_int_equal(sites[1].resident_change, 64000 * KB);
    assert_int_equal(scene.process->rss_change, scene.process->rss_bytes - 100 * MB);
}

static void test_a_leak_into_free_heap_is_not_taken_for_turnover(G_GNUC_UNUSED void **state)
{
    SCENE(scene);
    for (uint64_t t = 0; t <= 20; t++) {
        hold(&scene, "leak", t * 100, KB);
        set_category(&scene, CATEGORY_UNTRACED_HEAP, 100 * MB - t * 100 * KB);
        read_at(&scene, (double)t);
    }
    assert_int_equal(site_of(&scene, "leak")->verdict, VERDICT_GROWING);
}

static void set_ages(struct site *site, double from_age, double to_age)
{
    site->bytes_by_age = g_new0(uint64_t, AGE_BUCKETS);
    for (int i = 0; i < 1000; i++) {
        double age = from_age + (to_age - from_age) * (i + 0.5) / 1000;
        site->bytes_by_age[age < 1 ? 0 : (int)log2(age) + 1] += site->live_bytes / 1000;
    }
}

static void test_the_ages_of_blocks_give_a_verdict_from_one_reading(G_GNUC_UNUSED void **state)
{
    for (int seconds = 4; seconds < 70; seconds++) {
        SCENE(scene);
        read_at(&scene, 0);
        set_ages(hold(&scene, "leak", 1000, 1000), 0, seconds);
        set_ages(hold(&scene, "pool", 1000, 9000), seconds - 0.5, seconds);
        set_ages(hold(&scene, "queue", 1000, 9000), 0, 1.5);
        read_at(&scene, seconds);
        assert_int_equal(site_of(&scene, "leak")->verdict, VERDICT_GROWING);
        assert_float_equal(site_of(&scene, "leak")->growth_bytes_per_second * seconds, 1e6, 3e4);
        assert_int_not_equal(site_of(&scene, "pool")->verdict, VERDICT_GROWING);
        assert_int_not_equal(site_of(&scene, "queue")->verdict, VERDICT_GROWING);
    }
}

static void test_lost_frees_make_no_leak_but_growth_after_them_does(G_GNUC_UNUSED void **state)
{
    SCENE(scene);
    for (uint64_t t = 0; t <= 30; t++) {
        hold(&scene, "suspect", t, MB)->doubtful_bytes = t * MB;
        assert_never_says(read_at(&scene, (double)t), "leak");
    }
    assert_int_equal(site_of(&scene, "suspect")->verdict, VERDICT_UNKNOWN);
    for (uint64_t t = 31; t <= 60; t++) {
        hold(&scene, "suspect", t, MB);
        read_at(&scene, (double)t);
    }
    assert_int_equal(site_of(&scene, "suspect")->verdict, VERDICT_GROWING);
}

static void test_a_leak_that_starts_after_weeks_is_seen_within_minutes(G_GNUC_UNUSED void **state)
{
    SCENE(scene);
    const double weeks = 3 * 7 * 86400;
    for (int step = 0; step * 60 < weeks; step++) {
        hold(&scene, "late", 100 + step % 3, MB);
        read_at(&scene, step * 60.0);
    }
    assert_says(scene.process->conclusion, "Nothing is growing");
    for (uint64_t step = 0; step < 36; step++) {
        hold(&scene, "late", 102 + step, MB);
        read_at(&scene, weeks + 5.0 * (double)step);
    }
    assert_says(scene.process->conclusion, "late (server) is growing by 12 MB/min");
}

static void test_the_time_to_the_limit_follows_from_the_rate(G_GNUC_UNUSED void **state)
{
    SCENE(scene);
    scene.process->memory_limit = 512 * MB;
    for (uint64_t t = 0; t <= 12; t++) {
        hold(&scene, "leak", t, MB);
        scene.process->memory_charged = (200 + t) * MB;
        read_at(&scene, (double)t);
    }
    assert_says(scene.process->conclusion, "reaches the limit of 512 MB in about 5m.");
    scene.process->exited = scene.process->oom_killed = true;
    assert_says(read_at(&scene, 12), "killed this process for lack of memory");
    assert_says(scene.process->conclusion, "leak (server) held 12 MB");
}

static void test_unjoined_threads_are_named_as_such(G_GNUC_UNUSED void **state)
{
    SCENE(scene);
    scene.process->threads = 2;
    for (uint64_t t = 0; t <= 10; t++) {
        struct site *site = hold(&scene, "spawn", t * 3, 8 * MB);
        site->kind = SITE_MMAP;
        site->category = CATEGORY_THREAD;
        site->total_count = site->live_count;
        site->total_bytes = site->live_bytes;
        site->usage.resident = t * 24 * KB;
        read_at(&scene, (double)t);
    }
    assert_says(scene.process->conclusion,
                "thread leak: spawn (server) adds about 180 threads a minute, and 2 are now alive");
    categories_detail(scene.process, CATEGORY_THREAD, DETAIL_UNJOINED, 240 * MB, 30);
    assert_says(read_at(&scene, 10), "which exit but are never joined");
}

static void test_untraced_growth_outranks_a_trickle(G_GNUC_UNUSED void **state)
{
    SCENE(scene);
    for (uint64_t t = 0; t <= 10; t++) {
        hold(&scene, "trickle", t, KB);
        set_category(&scene, CATEGORY_UNTRACED_HEAP, t * MB);
        read_at(&scene, (double)t);
    }
    assert_says(scene.process->conclusion, "Untraced Heap is growing by 60 MB/min");
}

static void test_quiet_processes(G_GNUC_UNUSED void **state)
{
    SCENE(scene);
    set_category(&scene, CATEGORY_UNTRACED_HEAP, 10 * MB);
    hold(&scene, "pins", 100, 16)->pinned_bytes = 80 * MB;
    assert_says(read_at(&scene, 0), "too early");
    assert_int_equal(site_of(&scene, "pins")->verdict, VERDICT_UNKNOWN);
    assert_says(read_at(&scene, 5), "Nothing is growing");

    set_category(&scene, CATEGORY_ALLOCATOR_FREE, 90 * MB);
    assert_says(read_at(&scene, 10), "may be fragmentation: up to 90 MB");
    scene.process->heap = (struct heap_summary){.walked = true, .trimmable = 3 * MB};
    assert_string_equal(
        read_at(&scene, 15),
        "This is fragmentation, not a leak: 90 MB of the 100 MB resident is free memory that the "
        "allocator keeps; malloc_trim would give back 3.0 MB, and blocks from pins "
        "(server) pin 80 MB.");
    scene.process->exited = true;
    struct category *server = process_snapshot_category(scene.process, "server");
    server->malloc_bytes = 1600;
    server->malloc_count = 100;
    assert_says(read_at(&scene, 20), "It ended with 1.6 KB in 100 blocks never freed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_slow_leak_comes_before_larger_sites_that_only_look_like_one),
        cmocka_unit_test(test_a_leak_into_free_heap_is_not_taken_for_turnover),
        cmocka_unit_test(test_the_ages_of_blocks_give_a_verdict_from_one_reading),
        cmocka_unit_test(test_lost_frees_make_no_leak_but_growth_after_them_does),
        cmocka_unit_test(test_a_leak_that_starts_after_weeks_is_seen_within_minutes),
        cmocka_unit_test(test_the_time_to_the_limit_follows_from_the_rate),
        cmocka_unit_test(test_unjoined_threads_are_named_as_such),
        cmocka_unit_test(test_untraced_growth_outranks_a_trickle),
        cmocka_unit_test(test_quiet_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
