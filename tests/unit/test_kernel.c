/* The kernel's snapshots, from made-up events and a made-up /proc/slabinfo. Nothing is hooked. */
#include "base/units.h"
#include "kernel/caches.h"
#include "kernel/observer.h"
#include "kernel/sites.h"
#include "support/scratch.h"

#include <setjmp.h>
#include <unistd.h>

#include <cmocka.h>

#define OBJECT_SIZE 2048
#define OLDER_OBJECTS 100

#define SECONDS 14

struct rig {
    struct kernel_state state;
    struct ledger_budget budget;
    struct category_rules *rules;
    struct symbolizer *symbolizer;
    struct kernel_books *books;
    struct kernel_observer *observer;
    struct process_snapshot *kernel;
    uint64_t now_ms, next_address;
    uint64_t per_second; /* far more than slabinfo can lag by */
};

static void write_slabinfo(uint64_t objects)
{
    g_autofree char *text = g_strdup_printf(
        "slabinfo - version: 2.1\n# name <active_objs> <num_objs> <objsize> : tunables\n"
        "widget %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %d %d 1 : tunables 0 0 0\n"
        "kmalloc-cg-1k 10 64 1024 32 8 : tunables 0 0 0\nkmalloc-1k 5 32 1024 32 8\ncut short",
        objects, objects, OBJECT_SIZE, getpagesize() / OBJECT_SIZE);
    scratch_write("proc/slabinfo", text);
}

static void rig_open(struct rig *rig, bool whole_machine, bool sees_bulk_frees)
{
    *rig = (struct rig){.budget.limit = GB,
                        .rules = category_rules_load(NULL, NULL),
                        .symbolizer = symbolizer_new(),
                        .next_address = 0xffff888000000000,
                        .per_second = 256 * sysconf(_SC_NPROCESSORS_ONLN)};
    rig->books = kernel_books_new(&rig->state, &rig->budget, false);
    write_slabinfo(OLDER_OBJECTS);
    struct kernel_observer_options options = {rig->books,    &rig->state,     {.rules = rig->rules},
                                              whole_machine, sees_bulk_frees, "proc"};
    rig->observer = kernel_observer_new(&options, 0);
}

static void rig_close(struct rig *rig)
{
    process_snapshot_unref(rig->kernel);
    kernel_observer_free(rig->observer);
    kernel_books_free(rig->books);
    symbolizer_free(rig->symbolizer);
    category_rules_free(rig->rules);
}

/* Allocates widgets for SECONDS, of which the cache holds at most so many seconds' worth. */
static const struct site *run(struct rig *rig, uint64_t kept_seconds, bool loses_frees)
{
    for (uint64_t second = 1; second <= SECONDS; second++) {
        struct kernel_event event = {
            .memory = {.event = {.kind = EVENT_KERNEL_ALLOCATE, .heap = KERNEL_SLAB_CACHE},
                       .address = rig->next_address,
                       .size = OBJECT_SIZE},
            .count = rig->per_second,
            .stride = OBJECT_SIZE,
            .cache = "widget",
        };
        rig->next_address += rig->per_second * OBJECT_SIZE;
        kernel_books_enter(rig->books, &event.memory.event, NULL, NULL);
        rig->state.nobody.lost_calls += loses_frees;
        rig->state.nobody.last_loss = rig->state.nobody.lost_calls;
        kernel_books_flush(rig->books, rig->now_ms += 1000, rig->state.nobody.lost_calls);
        write_slabinfo(OLDER_OBJECTS + MIN(second, kept_seconds) * rig->per_second);
        g_clear_pointer(&rig->kernel, process_snapshot_unref);
        rig->kernel = kernel_observer_take(rig->observer, rig->symbolizer, rig->now_ms);
    }
    assert_int_equal(rig->kernel->sites->len, 1);
    return &g_array_index(rig->kernel->sites, struct site, 0);
}

static void test_growth_that_the_cache_confirms_is_a_leak(G_GNUC_UNUSED void **state)
{
    struct rig rig;
    rig_open(&rig, false, true);
    const struct site *site = run(&rig, SECONDS, false);
    assert_int_equal(site->verdict, VERDICT_GROWING);
    assert_int_equal(site->live_bytes, SECONDS * rig.per_second * OBJECT_SIZE);
    assert_false(site->estimated);
    assert_int_equal(rig.kernel->rss_bytes, site->live_bytes);
    assert_non_null(strstr(rig.kernel->conclusion, "leak"));
    rig_close(&rig);
}

static void test_growth_that_it_does_not_is_in_doubt(G_GNUC_UNUSED void **state)
{
    for (int sees_bulk_frees = 0; sees_bulk_frees < 2; sees_bulk_frees++) {
        struct rig rig;
        rig_open(&rig, false, sees_bulk_frees);
        const struct site *site = run(&rig, 0, false);
        assert_int_equal(site->verdict, VERDICT_UNKNOWN);
        assert_int_equal(site->doubtful_bytes, site->live_bytes);
        assert_true(site->estimated);
        assert_null(strstr(rig.kernel->conclusion, "leak"));
        rig_close(&rig);
    }
}

static void test_a_backlog_that_has_stopped_growing_is_no_leak(G_GNUC_UNUSED void **state)
{
    for (uint64_t backlog = 1; backlog <= SECONDS * 3 / 4; backlog++) {
        struct rig rig;
        rig_open(&rig, false, false);
        assert_int_equal(run(&rig, backlog, false)->verdict, VERDICT_UNKNOWN);
        assert_null(strstr(rig.kernel->conclusion, "leak"));
        rig_close(&rig);
    }
}

static void test_lost_frees_are_no_leak(G_GNUC_UNUSED void **state)
{
    struct rig rig;
    rig_open(&rig, false, true);
    assert_int_equal(run(&rig, SECONDS, true)->verdict, VERDICT_UNKNOWN);
    assert_int_equal(rig.kernel->statistics.lost_events, SECONDS);
    rig_close(&rig);
}

static void test_a_machines_caches_are_the_kernels_totals(G_GNUC_UNUSED void **state)
{
    struct rig rig;
    rig_open(&rig, true, true);
    uint64_t traced = run(&rig, SECONDS, false)->live_bytes;
    const struct category *widgets = process_snapshot_category(rig.kernel, "widget");
    assert_int_equal(widgets->usage.committed, traced + (uint64_t)OLDER_OBJECTS * OBJECT_SIZE);
    assert_int_equal(widgets->malloc_bytes, traced);
    const struct category *merged = process_snapshot_category(rig.kernel, "kmalloc-1k");
    assert_int_equal(merged->usage.committed, 15 * KB);
    assert_int_equal(merged->usage.resident, 3 * 8 * getpagesize());
    assert_int_equal(rig.kernel->rss_bytes, widgets->usage.resident + merged->usage.resident);
    rig_close(&rig);
}

/* Each word is FUNCTION or FUNCTION:MODULE, innermost first. */
static struct backtrace *kernel_stack(const char *words)
{
    g_auto(GStrv) names = g_strsplit(words, " ", -1);
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)frame_unref);
    for (char **name = names; *name; name++) {
        g_auto(GStrv) parts = g_strsplit(*name, ":", 2);
        struct frame frame = {
            .kind = FRAME_KERNEL, .function = parts[0], .module = parts[1] ?: "kernel"};
        g_ptr_array_add(frames, frame_new(&frame));
    }
    return backtrace_new((struct frame **)frames->pdata, frames->len, true);
}

static void test_what_a_stack_says(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *stack, *cache, *first, *module, *category;
        bool feeds_allocator;
    } cases[] = {
        {"__kmalloc_noprof alloc_pipe_info", "kmalloc-1k", "alloc_pipe_info", NULL, "Pipes", false},
        {"kmem_cache_alloc d_alloc look:xfs on:overlay", "dentry", "d_alloc", "xfs", "dentry",
         false},
        {"__alloc_pages alloc_pages vmap", CATEGORY_KERNEL_PAGES, "vmap", NULL,
         CATEGORY_KERNEL_PAGES, false},
        {"__alloc_pages ___slab_alloc kmem_cache_alloc", CATEGORY_KERNEL_PAGES, "___slab_alloc",
         NULL, CATEGORY_KERNEL_PAGES, true},
        {"__alloc_pages __kmalloc_large_node f", CATEGORY_KERNEL_PAGES, "f", NULL,
         CATEGORY_KERNEL_PAGES, true},
        {"kmalloc_large f", CATEGORY_LARGE_KMALLOC, "f", NULL, CATEGORY_LARGE_KMALLOC, false},
        {"__kmalloc", "kmalloc-8", "__kmalloc", NULL, "kmalloc-8", false},
    };
    scratch_write("rules", "[Pipes]\nkind = kernel\nfunction = *_pipe_*\n");
    struct category_rules *rules = category_rules_load("rules", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct kernel_origin origin =
            kernel_origin_of(kernel_stack(cases[i].stack), cases[i].cache, NULL, rules);
        assert_string_equal(origin.backtrace->frames[0]->function, cases[i].first);
        assert_int_equal(g_strcmp0(origin.module, cases[i].module), 0);
        assert_string_equal(origin.category, cases[i].category);
        assert_int_equal(origin.feeds_allocator, cases[i].feeds_allocator);
        backtrace_unref(origin.backtrace);
    }
    category_rules_free(rules);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_growth_that_the_cache_confirms_is_a_leak),
        TEST(test_growth_that_it_does_not_is_in_doubt),
        TEST(test_a_backlog_that_has_stopped_growing_is_no_leak),
        TEST(test_lost_frees_are_no_leak),
        TEST(test_a_machines_caches_are_the_kernels_totals),
        TEST(test_what_a_stack_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
