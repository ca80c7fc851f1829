/* Where probes go in the hand-written functions of tests/allocators/shapes.S. */
#include "support/probe_points.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

#define SHAPES ALLOCATOR_FIXTURE("libshapes.so")
#define THROWING_SHAPES ALLOCATOR_FIXTURE("libshapes-throwing.so")

static GPtrArray *shape(const char *path, const char *prefix)
{
    GPtrArray *found = allocators_in(path, &(struct allocator_search){.prefix = prefix});
    assert_int_equal(found->len, 1);
    return found;
}

static const struct probe_point *labelled(const GPtrArray *found, const char *prefix,
                                          const char *label)
{
    g_autofree char *name = g_strconcat(prefix, label, NULL);
    const struct probe_point *point = point_at(found->pdata[0], name, 0);
    if (!point)
        fail_msg("no probe at %s", name);
    return point;
}

static void test_entrances(void **state)
{
    (void)state;
    static const struct {
        const char *prefix;
        bool emulated;
        unsigned size;
    } rows[] = {
        {"moved_", true, REGISTER(r8)},
        {"half_copied_", false, REGISTER(rdi)},
        {"byte_written_", false, REGISTER(rdi)},
        {"implicit_write_", false, REGISTER(rsi)},
        {"unmodelled_", false, REGISTER(rdi)},
        {"call_first_", false, REGISTER(rdi)},
        {"rewrites_return_", false, REGISTER(rdi)},
        {"loop_", false, REGISTER(rdi)},
        {"loop_to_probe_", false, REGISTER(rdi)},
        {"cold_loop_", false, REGISTER(rdi)},
        {"handler_loop_", false, REGISTER(rdi)},
        {"switch_", false, REGISTER(rdi)},
        {"undecodable_", false, REGISTER(rdi)},
        {"marked_", false, REGISTER(rdi)},
        {"short_nop_", true, REGISTER(rdi)},
        {"wide_push_", false, REGISTER(rdi)},
        {"locked_", false, REGISTER(rdi)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GPtrArray) found = shape(SHAPES, rows[i].prefix);
        const struct probe_point *point = labelled(found, rows[i].prefix, "entrance");
        assert_int_equal(point->emulated, rows[i].emulated);
        assert_int_equal(point->call.size, rows[i].size);
        assert_true(point->call.has_return_probe);
    }
}

static void test_free_may_be_probed_inside_its_frame(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) found = shape(SHAPES, "call_first_");
    assert_true(labelled(found, "call_first_", "free_entrance")->emulated);
}

static void assert_only_note(const struct allocator *allocator, const char *text)
{
    assert_int_equal(allocator->notes->len, 1);
    assert_non_null(strstr(allocator->notes->pdata[0], text));
}

static void test_no_safe_place(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) found = shape(SHAPES, "trapping_");
    const struct allocator *allocator = found->pdata[0];
    assert_int_equal(allocator->points->len, 0);
    assert_only_note(allocator, "trapping_malloc in libshapes.so is not traced");
}

static void test_stubs_and_resolvers(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) found = shape(SHAPES, "stubs_");
    const struct allocator *allocator = found->pdata[0];
    labelled(found, "stubs_", "entrance");
    labelled(found, "stubs_", "pvalloc_entrance");
    assert_int_equal(allocator->points->len, 2);
    assert_int_equal(allocator->entries->len, 3);
    assert_only_note(allocator, "stubs_valloc in libshapes.so is not traced");
}

static void test_exits(void **state)
{
    (void)state;
    static const struct {
        const char *prefix;
        unsigned count, holder;
        bool emulated;
    } rows[] = {
        {"tail_", 2, REGISTER(rax), false},      {"settled_", 2, REGISTER(r9), true},
        {"one_sided_", 2, REGISTER(rax), false}, {"framed_", 1, REGISTER(rax), false},
        {"restoring_", 1, REGISTER(rax), false}, {"clashing_", 1, REGISTER(rax), false},
        {"clearing_", 1, REGISTER(rdi), true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GPtrArray) found = shape(THROWING_SHAPES, rows[i].prefix);
        const struct allocator *allocator = found->pdata[0];
        assert_false(labelled(found, rows[i].prefix, "entrance")->call.has_return_probe);
        assert_int_equal(allocator->points->len, 1 + rows[i].count);
        assert_int_equal(allocator->notes->len, 0);
        for (unsigned number = 1; number <= rows[i].count; number++) {
            g_autofree char *label = g_strdup_printf("exit%u", number);
            const struct probe_point *point = labelled(found, rows[i].prefix, label);
            assert_int_equal(point->call.kind, CALL_RESULT);
            assert_int_equal(point->call.pointer, rows[i].holder);
            assert_int_equal(point->call.condition, WHEN_ALWAYS);
            assert_int_equal(point->emulated, rows[i].emulated);
        }
    }
}

static void test_exit_on_a_branch_not_taken(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) found = shape(THROWING_SHAPES, "untaken_");
    const struct call_probe *fast = &labelled(found, "untaken_", "exit1")->call;
    assert_int_equal(fast->condition, WHEN_NOT_EQUAL);
    assert_int_equal(fast->pointer, REGISTER(r9));
    assert_int_equal(labelled(found, "untaken_", "exit2")->call.condition, WHEN_ALWAYS);
    assert_int_equal(((struct allocator *)found->pdata[0])->points->len, 3);
}

static GPtrArray *pool(const char *path, const char *text, struct allocator_search search)
{
    struct pool_spec pools[2];
    assert_true(pool_spec_parse("absent,missing", &pools[0], NULL));
    assert_true(pool_spec_parse(text, &pools[1], NULL));
    search.pools = pools;
    search.pool_count = 2;
    GPtrArray *found = allocators_in(path, &search);
    pool_spec_clear(&pools[0]);
    pool_spec_clear(&pools[1]);
    return found;
}

static void test_pool_prefers_exits(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) found =
        pool(SHAPES, "tail_malloc:3,helper:2", (struct allocator_search){0});
    const struct allocator *allocator = found->pdata[0];
    const struct call_probe *get = &entrance_of(allocator, "tail_malloc")->call;
    assert_string_equal(allocator->name, "tail_malloc");
    assert_int_equal(get->heap, 2);
    assert_int_equal(get->size, REGISTER(rdx));
    assert_false(get->has_return_probe);
    assert_int_equal(entrance_of(allocator, "helper")->call.pointer, REGISTER(rsi));
    assert_int_equal(allocator->points->len, 4);
}

static void test_pool_with_hidden_exits(void **state)
{
    (void)state;
    static const char *const names[] = {"computed_get", "inside_get", "endless_get"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *text = g_strconcat(names[i], ",helper", NULL);
        g_autoptr(GPtrArray) plain = pool(SHAPES, text, (struct allocator_search){0});
        assert_true(entrance_of(plain->pdata[0], names[i])->call.has_return_probe);

        g_autoptr(GPtrArray) throwing = pool(THROWING_SHAPES, text, (struct allocator_search){0});
        assert_null(entrance_of(throwing->pdata[0], names[i]));
        assert_only_note(throwing->pdata[0], "a return probe could harm");

        g_autoptr(GPtrArray) filtered =
            pool(SHAPES, text, (struct allocator_search){.no_return_probes = true});
        assert_null(entrance_of(filtered->pdata[0], names[i]));
    }
}

static void test_pool_that_is_already_an_allocator(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) found =
        pool(SHAPES, "moved_malloc,helper", (struct allocator_search){.prefix = "moved_"});
    assert_int_equal(entrance_of(found->pdata[0], "moved_malloc")->call.heap, 0);
    assert_only_note(found->pdata[1], "already traced");
}

static void test_pool_specs(void **state)
{
    (void)state;
    struct pool_spec spec;
    assert_true(pool_spec_parse(" get : 6, put ", &spec, NULL));
    assert_string_equal(spec.allocate, "get");
    assert_string_equal(spec.release, "put");
    assert_int_equal(spec.size_argument, 6);
    assert_int_equal(spec.pointer_argument, 1);
    pool_spec_clear(&spec);

    static const char *const refusals[][2] = {
        {"", "not a pair"},           {"get", "not a pair"},  {"a,b,c", "not a pair"},
        {"get,", "no name"},          {":2,put", "no name"},  {"get:0,put", "1 to 6"},
        {"get,put:7", "1 to 6"},      {"get:,put", "1 to 6"}, {"Pool::get,put", "mangled"},
        {"get,get", "two functions"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        g_autoptr(GError) error = NULL;
        assert_false(pool_spec_parse(refusals[i][0], &spec, &error));
        assert_non_null(strstr(error->message, refusals[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_entrances),
        cmocka_unit_test(test_free_may_be_probed_inside_its_frame),
        cmocka_unit_test(test_no_safe_place),
        cmocka_unit_test(test_stubs_and_resolvers),
        cmocka_unit_test(test_exits),
        cmocka_unit_test(test_exit_on_a_branch_not_taken),
        cmocka_unit_test(test_pool_prefers_exits),
        cmocka_unit_test(test_pool_with_hidden_exits),
        cmocka_unit_test(test_pool_that_is_already_an_allocator),
        cmocka_unit_test(test_pool_specs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
