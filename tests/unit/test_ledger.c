/* The ledger on worked examples, at its limits, and under concurrent readers. */
#include "ledger/ledger.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define PAGE 4096ULL
#define GB (1ULL << 30)
#define FIXTURE_REPORTS ((uint64_t)SITE_COUNT * SITE_REPORT_COST)
#define BASE 0x7f0000000000ULL

/* The sites that every test starts with, by number. */
enum {
    HEAP_A,
    HEAP_B,
    POOL,
    MAP_A,
    MAP_B,
    PAGES_A,
    PAGES_B,
    SITE_COUNT,
};

struct fixture {
    struct ledger_budget budget;
    struct ledger *ledger;
    struct ledger_cut cut;
    uint64_t now_ms;
};

#define APPLY(f, what, ...) \
    ledger_apply((f)->ledger, &(struct ledger_event){.kind = (what), __VA_ARGS__}, 1, (f)->now_ms)

static int set_up(void **state)
{
    struct fixture *f = *state = g_new0(struct fixture, 1);
    f->ledger = ledger_new(&f->budget, PAGE);
    f->now_ms = 1700000000000;
    for (unsigned i = 0; i < SITE_COUNT; i++) {
        uint8_t kind = i < MAP_A ? SITE_MALLOC : i < PAGES_A ? SITE_MMAP : SITE_PAGES;
        struct site_key key = {.tid = i + 1, .kind = kind, .heap = i == POOL};
        assert_int_equal(ledger_site(f->ledger, &key), i);
    }
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    ledger_cut_clear(&f->cut);
    ledger_free(f->ledger);
    assert_int_equal(f->budget.used, 0);
    g_free(f);
    return 0;
}

static const struct ledger_cut *cut(struct fixture *f)
{
    ledger_cut_clear(&f->cut);
    ledger_cut(f->ledger, &f->cut);
    return &f->cut;
}

static struct site_totals totals(struct fixture *f, uint32_t site)
{
    return g_array_index(cut(f)->sites, struct site_totals, site);
}

static void collect_blocks(const struct block *blocks, size_t count, void *all)
{
    g_array_append_vals(all, blocks, count);
}

static struct block only_block(struct fixture *f)
{
    g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(struct block));
    ledger_visit_blocks(f->ledger, collect_blocks, blocks);
    assert_int_equal(blocks->len, 1);
    return g_array_index(blocks, struct block, 0);
}

static void realloc_keeps_one_block_and_counts_once(void **state)
{
    struct fixture *f = *state;
    APPLY(f, LEDGER_ALLOCATE, .site = HEAP_A, .address = BASE, .size = 101);
    APPLY(f, LEDGER_HOLD_BLOCK, .tid = 7, .address = BASE);
    assert_int_equal(only_block(f).size, 101);
    /* Another thread is handed the old address before the call returns. */
    APPLY(f, LEDGER_ALLOCATE, .site = HEAP_A, .address = BASE, .size = 13);
    APPLY(f, LEDGER_HOLD_BLOCK, .tid = 7, .address = BASE);
    APPLY(f, LEDGER_RELEASE_BLOCK, .tid = 7);
    APPLY(f, LEDGER_ALLOCATE, .site = HEAP_B, .address = BASE + 4096, .size = 307);
    assert_int_equal(totals(f, HEAP_A).live_bytes, 13);
    assert_int_equal(totals(f, HEAP_B).live_bytes, 307);
    assert_int_equal(totals(f, HEAP_B).total_count, 1);
    assert_int_equal(cut(f)->statistics.missed_frees, 0);
}

static void a_failed_realloc_keeps_the_birth(void **state)
{
    struct fixture *f = *state;
    APPLY(f, LEDGER_FREE, .address = BASE);
    uint64_t birth = f->now_ms += 1000ULL * 86400 * 365 * 10;
    APPLY(f, LEDGER_ALLOCATE, .site = HEAP_A, .address = BASE, .size = 101);
    f->now_ms += 5000;
    APPLY(f, LEDGER_HOLD_BLOCK, .tid = 7, .address = BASE);
    APPLY(f, LEDGER_RESTORE_BLOCK, .tid = 7);
    assert_int_equal(only_block(f).birth_ms, birth);
    assert_int_equal(totals(f, HEAP_A).total_count, 1);
}

static void a_pool_block_shares_an_address_with_its_arena(void **state)
{
    struct fixture *f = *state;
    APPLY(f, LEDGER_ALLOCATE, .site = HEAP_A, .address = BASE, .size = (5ULL << 40) + 3);
    APPLY(f, LEDGER_ALLOCATE, .site = POOL, .address = BASE, .size = 48);
    APPLY(f, LEDGER_FREE, .heap = 1, .address = BASE);
    assert_int_equal(only_block(f).size, (5ULL << 40) + 3);
    assert_int_equal(totals(f, POOL).live_bytes, 0);
    assert_int_equal(totals(f, POOL).peak_bytes, 48);
}

static void doubt_is_exact_through_many_losses_in_one_millisecond(void **state)
{
    struct fixture *f = *state;
    for (uint64_t i = 0; i < 1000; i++) {
        APPLY(f, LEDGER_LOSS, .size = 0);
        APPLY(f, LEDGER_ALLOCATE, .site = HEAP_A, .address = BASE + i * 16, .size = 7);
    }
    assert_int_equal(totals(f, HEAP_A).doubtful_bytes, 999 * 7);
    for (uint64_t i = 0; i < 999; i++)
        APPLY(f, LEDGER_FREE, .address = BASE + i * 16);
    assert_int_equal(totals(f, HEAP_A).doubtful_bytes, 0);
    assert_int_equal(only_block(f).birth_ms, f->now_ms);
}

static void a_growing_break_is_one_stretch(void **state)
{
    struct fixture *f = *state;
    APPLY(f, LEDGER_MAP, .site = MAP_A, .address = BASE, .size = 100, .accessible = true);
    APPLY(f, LEDGER_TOUCH, .site = PAGES_A, .address = BASE + 9, .size = 1);
    APPLY(f, LEDGER_MAP, .site = MAP_A, .address = BASE + 100, .size = 50, .accessible = true);
    APPLY(f, LEDGER_MAP, .site = MAP_A, .address = BASE + 150, .size = PAGE, .accessible = true);
    assert_int_equal(cut(f)->regions->len, 1);
    f->now_ms += 60000;
    APPLY(f, LEDGER_MAP, .site = MAP_A, .address = BASE + 2 * PAGE, .size = PAGE);
    assert_int_equal(g_array_index(cut(f)->regions, struct span, 1).birth_ms, f->now_ms);
    assert_int_equal(totals(f, MAP_A).live_count, 1);
    assert_int_equal(totals(f, MAP_A).live_bytes, 3 * PAGE);
    assert_int_equal(totals(f, MAP_A).accessible_bytes, 2 * PAGE);
    assert_int_equal(totals(f, PAGES_A).live_count, 1);
}

static void a_refused_munmap_of_everything_changes_nothing(void **state)
{
    struct fixture *f = *state;
    APPLY(f, LEDGER_MAP, .site = MAP_A, .address = BASE, .size = GB);
    APPLY(f, LEDGER_TOUCH, .site = PAGES_A, .address = BASE, .size = 3 * PAGE);
    APPLY(f, LEDGER_HOLD_RANGE, .tid = 7, .address = BASE + 1, .size = UINT64_MAX);
    assert_int_equal(totals(f, MAP_A).live_count, 1);
    APPLY(f, LEDGER_RESTORE_RANGE, .tid = 7);
    assert_int_equal(cut(f)->regions->len, 1);
    assert_int_equal(totals(f, MAP_A).live_bytes, GB);
    assert_int_equal(totals(f, PAGES_A).live_count, 3);
}

static void a_region_splits_into_70000_and_merges_again(void **state)
{
    struct fixture *f = *state;
    APPLY(f, LEDGER_MAP, .site = MAP_A, .address = BASE, .size = 70000 * PAGE);
    for (uint64_t i = 0; i < 70000; i += 2)
        APPLY(f, LEDGER_PROTECT, .address = BASE + i * PAGE, .size = PAGE, .accessible = true);
    assert_int_equal(cut(f)->regions->len, 70000);
    assert_int_equal(totals(f, MAP_A).live_count, 1);
    assert_int_equal(totals(f, MAP_A).accessible_bytes, 35000 * PAGE);
    APPLY(f, LEDGER_PROTECT, .address = BASE, .size = 70000 * PAGE, .accessible = true);
    assert_int_equal(cut(f)->regions->len, 1);
}

static void follow_runs(const struct span *runs, size_t count, void *context)
{
    uint64_t *next = context;
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(runs[i].start, *next);
        *next = runs[i].end;
    }
}

static void pages_take_under_five_bytes_each(void **state)
{
    struct fixture *f = *state;
    uint64_t empty = f->budget.used, next = BASE;
    for (uint64_t offset = 0; offset < GB; offset += 2 * PAGE)
        APPLY(f, LEDGER_TOUCH, .site = PAGES_A, .address = BASE + offset, .size = PAGE);
    APPLY(f, LEDGER_TOUCH, .site = PAGES_B, .address = BASE, .size = 16 * GB);
    assert_int_equal(totals(f, PAGES_B).live_bytes, 16 * GB - GB / 2);
    assert_in_range(f->budget.used - empty, 1, 5 * 16 * GB / PAGE);
    ledger_visit_pages(f->ledger, follow_runs, &next);
    assert_int_equal(next, BASE + 16 * GB);
    APPLY(f, LEDGER_DISCARD, .address = BASE, .size = 16 * GB);
    assert_int_equal(f->budget.used, empty);
}

static void blocks_take_at_most_48_bytes_each_up_and_down(void **state)
{
    struct fixture *f = *state;
    const uint64_t count = 300000, fixed = (140 << 10) + FIXTURE_REPORTS;
    assert_in_range(f->budget.used - FIXTURE_REPORTS, 1, 4096);
    for (uint64_t i = 0; i < count; i++) {
        APPLY(f, LEDGER_ALLOCATE, .site = HEAP_A, .address = BASE + i * 32, .size = 3);
        assert_true(f->budget.used <= fixed + 48 * i);
    }
    for (uint64_t i = count; i-- > 0;) {
        APPLY(f, LEDGER_FREE, .address = BASE + i * 32);
        assert_true(f->budget.used <= fixed + 48 * i);
    }
    assert_int_equal(totals(f, HEAP_A).live_bytes, 0);
    assert_int_equal(totals(f, HEAP_A).peak_bytes, 3 * count);
}

static void note_largest_part(G_GNUC_UNUSED const struct block *blocks, size_t count, void *context)
{
    size_t *largest = context;
    *largest = MAX(*largest, count);
}

static void addresses_spread_at_any_stride(void **state)
{
    struct fixture *f = *state;
    const uint64_t count = 1 << 13;
    for (unsigned shift = 0; shift <= 51; shift += 3) {
        for (uint64_t i = 0; i < count; i++)
            APPLY(f, LEDGER_ALLOCATE, .site = HEAP_A, .address = i << shift, .size = 1);
        size_t largest = 0;
        ledger_visit_blocks(f->ledger, note_largest_part, &largest);
        assert_in_range(largest, 32, 128); /* of 256 shards; chance gives about 50 */
        for (uint64_t i = 0; i < count; i++)
            APPLY(f, LEDGER_FREE, .address = i << shift);
        assert_int_equal(cut(f)->statistics.blocks, 0);
    }
}

static void a_spent_budget_refuses_counts_and_recovers(void **state)
{
    struct fixture *f = *state;
    const uint64_t count = 40000;
    f->budget.limit = 400000 + FIXTURE_REPORTS;
    for (uint64_t i = 0; i < count; i++)
        APPLY(f, LEDGER_ALLOCATE, .site = HEAP_A, .address = BASE + i * 32, .size = 3);
    struct ledger_statistics full = cut(f)->statistics;
    assert_in_range(full.memory_bytes, 398000, 400000);
    assert_int_equal(full.blocks + full.refused, count);
    assert_int_equal(totals(f, HEAP_A).live_bytes, 3 * full.blocks);

    f->budget.limit = f->budget.used;
    APPLY(f, LEDGER_MAP, .site = MAP_A, .address = BASE, .size = PAGE);
    APPLY(f, LEDGER_TOUCH, .site = PAGES_A, .address = BASE, .size = 1ULL << 46);
    assert_int_equal(cut(f)->statistics.refused, full.refused + 2);
    assert_int_equal(totals(f, MAP_A).live_bytes + totals(f, PAGES_A).live_bytes, 0);

    for (uint64_t i = 0; i < count; i++)
        APPLY(f, LEDGER_FREE, .address = BASE + i * 32);
    APPLY(f, LEDGER_MAP, .site = MAP_A, .address = BASE, .size = PAGE);
    assert_int_equal(totals(f, MAP_A).live_bytes, PAGE);
    assert_int_equal(totals(f, HEAP_A).live_bytes, 0);
}

static void sites_differ_by_every_field_until_the_budget_is_spent(void **state)
{
    struct fixture *f = *state;
    const struct stack *stack = (const struct stack *)f;
    const struct site_key keys[] = {
        {.stack = stack},
        {.stack = stack, .tid = 1},
        {.stack = stack, .thread_name = "worker"},
        {.stack = stack, .kind = SITE_MMAP},
        {.stack = stack, .heap = 1},
        {.stack = stack, .allocator = 1},
        {.stack = stack, .tag = 1},
        {.stack = stack, .in_allocator = true},
    };
    for (unsigned i = 0; i < 2 * G_N_ELEMENTS(keys); i++)
        assert_int_equal(ledger_site(f->ledger, &keys[i % G_N_ELEMENTS(keys)]),
                         SITE_COUNT + i % G_N_ELEMENTS(keys));
    assert_false(cut(f)->statistics.sites_merged);

    f->budget.limit = f->budget.used;
    uint32_t shared = ledger_site(f->ledger, &(struct site_key){.stack = stack, .tid = 8});
    assert_null(totals(f, shared).key.stack);
    assert_int_equal(ledger_site(f->ledger, &(struct site_key){.tid = 9}), shared);
    assert_int_not_equal(ledger_site(f->ledger, &(struct site_key){.tid = 9, .heap = 1}), shared);
    assert_int_not_equal(ledger_site(f->ledger, &(struct site_key){.tid = 9, .tag = 1}), shared);
    assert_int_not_equal(ledger_site(f->ledger, &(struct site_key){.tid = 9, .cache = 1}), shared);
    assert_int_equal(ledger_site(f->ledger, &keys[0]), SITE_COUNT);
    assert_true(cut(f)->statistics.sites_merged);
}

static void sites_leave_room_for_blocks(void **state)
{
    struct fixture *f = *state;
    f->budget.limit = 8 << 20;
    for (uint32_t tid = 1; tid <= 10000; tid++) {
        uint32_t site = ledger_site(f->ledger, &(struct site_key){.tid = tid});
        APPLY(f, LEDGER_ALLOCATE, .site = site, .address = BASE + tid * 32ULL, .size = 3);
    }
    struct ledger_statistics full = cut(f)->statistics;
    assert_in_range(full.sites, 2500, (6 << 20) / SITE_REPORT_COST);
    assert_int_equal(full.blocks, 10000);
    assert_int_equal(full.refused, 0);
}

#define STEADY_BLOCKS 5000
#define WAVE_BLOCKS 20000

struct churn {
    struct fixture *fixture;
    gint waves, stop;
};

/* Grows and shrinks every shard, while steady blocks go in and out of holds. */
static gpointer write_waves(gpointer context)
{
    struct churn *churn = context;
    struct fixture *f = churn->fixture;
    for (unsigned wave = 0; !g_atomic_int_get(&churn->stop); wave++) {
        uint8_t kind = wave % 2 ? LEDGER_FREE : LEDGER_ALLOCATE;
        for (uint64_t i = 0; i < WAVE_BLOCKS; i++) {
            APPLY(f, kind, .site = HEAP_B, .address = BASE + i * 16, .size = 11);
            APPLY(f, LEDGER_RESTORE_BLOCK, .tid = i % 50);
            APPLY(f, LEDGER_HOLD_BLOCK, .tid = i % 50, .address = i % STEADY_BLOCKS);
        }
        g_atomic_int_inc(&churn->waves);
    }
    return NULL;
}

static void tally_steady(const struct block *blocks, size_t count, void *context)
{
    unsigned *seen = context;
    for (size_t i = 0; i < count; i++)
        if (blocks[i].site == HEAP_A)
            seen[blocks[i].address]++;
}

static void a_reader_sees_each_steady_block_once(void **state)
{
    struct fixture *f = *state;
    for (uint64_t i = 0; i < STEADY_BLOCKS; i++)
        APPLY(f, LEDGER_ALLOCATE, .site = HEAP_A, .address = i, .size = 5);
    struct churn churn = {.fixture = f};
    GThread *writer = g_thread_new("writer", write_waves, &churn);

    unsigned wrong = 0;
    do {
        unsigned seen[STEADY_BLOCKS] = {0};
        ledger_visit_blocks(f->ledger, tally_steady, seen);
        for (unsigned i = 0; i < STEADY_BLOCKS; i++)
            wrong += seen[i] != 1;
        struct site_totals wave = totals(f, HEAP_B);
        wrong += wave.live_bytes != 11 * wave.live_count;
        wrong += f->cut.statistics.blocks != STEADY_BLOCKS + wave.live_count;
    } while (g_atomic_int_get(&churn.waves) < 6);
    g_atomic_int_set(&churn.stop, true);
    g_thread_join(writer);
    assert_int_equal(wrong, 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(realloc_keeps_one_block_and_counts_once),
        TEST(a_failed_realloc_keeps_the_birth),
        TEST(a_pool_block_shares_an_address_with_its_arena),
        TEST(doubt_is_exact_through_many_losses_in_one_millisecond),
        TEST(a_growing_break_is_one_stretch),
        TEST(a_refused_munmap_of_everything_changes_nothing),
        TEST(a_region_splits_into_70000_and_merges_again),
        TEST(pages_take_under_five_bytes_each),
        TEST(blocks_take_at_most_48_bytes_each_up_and_down),
        TEST(addresses_spread_at_any_stride),
        TEST(a_spent_budget_refuses_counts_and_recovers),
        TEST(sites_leave_room_for_blocks),
        TEST(sites_differ_by_every_field_until_the_budget_is_spent),
        TEST(a_reader_sees_each_steady_block_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
